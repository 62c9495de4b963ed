"""Each check yields a description of each violation that it finds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Protocol

from cluster.history.events import (
    DIGIT_BASE,
    INITIAL_VALUE,
    AtomicBatch,
    Call,
    Cas,
    CounterRead,
    Increment,
    IndexQuery,
    Outcome,
    Read,
    SerialRead,
    Write,
)


class Keyed(Protocol):
    @property
    def key(self) -> bytes: ...


def group_by_key[T: Keyed](events: Iterable[T]) -> defaultdict[bytes, list[T]]:
    groups = defaultdict(list)
    for event in events:
        groups[event.key].append(event)
    return groups


def find_visible_versions(writes: list[Write], read: Call) -> set[tuple[bytes | None, int | None]]:
    """Returns each value and timestamp that a QUORUM read of one column may return."""
    acknowledged = [write.timestamp for write in writes if write.call.must_precede(read)]
    min_timestamp = max(acknowledged, default=None)
    versions = {
        (write.value, None if write.value is None else write.timestamp)
        for write in writes
        if write.call.may_precede(read)
        and (min_timestamp is None or write.timestamp >= min_timestamp)
    }
    return versions if acknowledged else versions | {(None, None)}


def check_reads(writes: Iterable[Write], reads: Iterable[Read]) -> Iterator[str]:
    """No acknowledged write or deletion is lost, and no rejected one is applied."""
    writes_by_key = group_by_key(writes)
    for read in reads:
        versions = find_visible_versions(writes_by_key[read.key], read.call)
        if (read.value, read.timestamp) not in versions:
            yield f"{read} must return one of {versions}"


def check_index_queries(writes: Iterable[Write], queries: Iterable[IndexQuery]) -> Iterator[str]:
    """A query returns each row that must have its value, and no row that cannot have it."""
    writes_by_key = group_by_key(writes)
    for query in queries:
        for key in query.keys | writes_by_key.keys():
            values = {value for value, _ in find_visible_versions(writes_by_key[key], query.call)}
            if key in query.keys and query.value not in values:
                yield f"{query} returns {key!r}, whose value is one of {values}"
            elif key not in query.keys and values == {query.value}:
                yield f"{query} omits {key!r}"


def check_index(values: Mapping[bytes, bytes], index: Mapping[bytes, set[bytes]]) -> Iterator[str]:
    """`values` has the indexed column by key, and `index` the keys by value, with no writer."""
    rows = set(values.items())
    entries = {(key, value) for value, keys in index.items() for key in keys}
    yield from (f"the index of {value!r} omits {key!r}" for key, value in rows - entries)
    yield from (f"the index of {value!r} returns {key!r}" for key, value in entries - rows)


def check_cas(cas_calls: Iterable[Cas], reads: Iterable[SerialRead]) -> Iterator[str]:
    """Each register is linearizable."""
    calls_by_key, reads_by_key = group_by_key(cas_calls), group_by_key(reads)
    for key in calls_by_key.keys() | reads_by_key.keys():
        yield from check_register(calls_by_key[key], reads_by_key[key])


def check_register(cas_calls: list[Cas], serial_reads: list[SerialRead]) -> Iterator[str]:
    """Values are unique, so the applied calls must form one chain, and no search is needed."""
    reads = list(serial_reads)
    for cas in cas_calls:
        if cas.current == cas.expected:
            yield f"{cas} was not applied, although its condition held"
        if cas.current is not None:
            reads.append(SerialRead(cas.call, cas.key, cas.current))
    writers = {
        cas.new: cas
        for cas in cas_calls
        if cas.current is None and cas.call.outcome is not Outcome.REJECTED
    }

    # A call with an unknown outcome was applied if its value was read or replaced.
    stored = {cas.new for cas in writers.values() if cas.call.outcome is Outcome.ACKNOWLEDGED}
    stored |= {read.value for read in reads}
    successors: dict[bytes, Cas] = {}
    pending = sorted(stored)
    while pending:
        if (value := pending.pop()) == INITIAL_VALUE:
            continue
        if (writer := writers.get(value)) is None:
            yield f"{value!r} was stored, but no call can have applied it"
            return
        if (other := successors.setdefault(writer.expected, writer)) is not writer:
            yield f"both {other} and {writer} were applied"
            return
        if writer.expected not in stored:
            stored.add(writer.expected)
            pending.append(writer.expected)

    ranks, value = {INITIAL_VALUE: 0}, INITIAL_VALUE
    while value in successors:
        value = successors[value].new
        ranks[value] = 2 * len(ranks)
    if ranks.keys() != stored:
        yield f"{stored - ranks.keys()} do not follow from the initial value"
        return
    ranked: list[tuple[int, Cas | SerialRead]] = [(ranks[c.new], c) for c in successors.values()]
    yield from check_real_time_order(ranked + [(ranks[read.value] + 1, read) for read in reads])


def check_real_time_order(ranked: list[tuple[int, Cas | SerialRead]]) -> Iterator[str]:
    """No call may end before one of a lower rank starts."""
    last_started: Cas | SerialRead | None = None
    for _, group in groupby(sorted(ranked, key=lambda pair: pair[0]), key=lambda pair: pair[0]):
        events = [event for _, event in group]
        if last_started is not None:
            for event in events:
                if event.call.must_precede(last_started.call):
                    yield f"{event} ended before {last_started} started, but follows it"
            events.append(last_started)
        last_started = max(events, key=lambda event: event.call.start)


def check_counters(increments: Iterable[Increment], reads: Iterable[CounterRead]) -> Iterator[str]:
    """An increment counts once if acknowledged, never if rejected, and otherwise at most once."""
    increments_by_key = group_by_key(increments)
    for read in reads:
        remainder = read.total
        for increment in increments_by_key[read.key]:
            amount = DIGIT_BASE**increment.digit
            count = read.total // amount % DIGIT_BASE
            remainder -= count * amount
            call = increment.call
            if not call.must_precede(read.call) <= count <= call.may_precede(read.call):
                yield f"{read} counts {increment} {count} times"
        if remainder:
            yield f"{read} includes {remainder}, which no increment added"


def check_batches(batches: Iterable[AtomicBatch], cell_counts: Mapping[int, int]) -> Iterator[str]:
    """`cell_counts` has how many cells of each batch are stored in the end, by its number."""
    for batch in batches:
        allowed_counts = {
            Outcome.ACKNOWLEDGED: {batch.cell_count},
            Outcome.REJECTED: {0},
            Outcome.UNKNOWN: {0, batch.cell_count},
        }
        if cell_counts[batch.number] not in allowed_counts[batch.call.outcome]:
            yield f"{batch} has {cell_counts[batch.number]} cells stored"

"""The checks accept correct histories, and find each planted fault."""

import pytest

from cluster.history import checks
from cluster.history.events import (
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

KEY = b"key"
ACKNOWLEDGED, REJECTED, UNKNOWN = Outcome
WRITES = [
    Write(Call(0, 1), KEY, b"a", 10),
    Write(Call(2, 4), KEY, b"b", 20),
    Write(Call(5, 6), KEY, b"older", 15),
    Write(Call(5, 6, REJECTED), KEY, b"rejected", 30),
    Write(Call(8, 9, UNKNOWN), KEY, b"c", 40),
    Write(Call(12, 13), KEY, None, 50),
]


def build_call(time):
    return Call(time, time + 0.1)


@pytest.mark.parametrize(
    ("time", "value", "timestamp", "is_valid"),
    [
        pytest.param(0.5, None, None, True, id="before the first acknowledgement"),
        pytest.param(3, b"a", 10, True, id="concurrent, old"),
        pytest.param(3, b"b", 20, True, id="concurrent, new"),
        pytest.param(10, b"b", 20, True, id="unknown, not applied"),
        pytest.param(10, b"c", 40, True, id="unknown, applied"),
        pytest.param(14, None, None, True, id="deleted"),
        pytest.param(7, b"a", 10, False, id="lost overwrite"),
        pytest.param(7, None, None, False, id="lost column"),
        pytest.param(7, b"older", 15, False, id="lower timestamp wins"),
        pytest.param(7, b"rejected", 30, False, id="rejected write"),
        pytest.param(7, b"c", 40, False, id="future write"),
        pytest.param(7, b"a", 20, False, id="wrong value"),
        pytest.param(14, b"c", 40, False, id="lost deletion"),
    ],
)
def test_reads(time, value, timestamp, is_valid):
    read = Read(build_call(time), KEY, value, timestamp)
    assert any(checks.check_reads(WRITES, [read])) != is_valid


@pytest.mark.parametrize(
    ("time", "value", "keys", "is_valid"),
    [
        pytest.param(7, b"b", {KEY}, True, id="current"),
        pytest.param(3, b"b", set(), True, id="concurrent"),
        pytest.param(10, b"c", {KEY}, True, id="unknown, applied"),
        pytest.param(7, b"b", set(), False, id="missing entry"),
        pytest.param(7, b"a", {KEY}, False, id="stale entry"),
        pytest.param(7, b"b", {KEY, b"other"}, False, id="unwritten row"),
    ],
)
def test_index_queries(time, value, keys, is_valid):
    query = IndexQuery(build_call(time), value, keys)
    assert any(checks.check_index_queries(WRITES, [query])) != is_valid


@pytest.mark.parametrize(
    ("index", "is_valid"),
    [
        ({b"a": {KEY}, b"b": set()}, True),
        ({b"a": set()}, False),
        ({b"a": {KEY}, b"b": {KEY}}, False),
    ],
)
def test_final_index(index, is_valid):
    assert any(checks.check_index({KEY: b"a"}, index)) != is_valid


def build_cas(time, expected, new, current=None, outcome=ACKNOWLEDGED):
    return Cas(Call(time, time + 1, outcome), KEY, expected, new, current)


@pytest.mark.parametrize(
    ("cas_calls", "reads", "is_valid"),
    [
        pytest.param([], {0.2: b"a", 0.5: b"a", 2: b"a"}, True, id="concurrent read"),
        pytest.param([build_cas(2, b"a", b"b", None, UNKNOWN)], {9: b"a"}, True, id="never"),
        pytest.param(
            [build_cas(2, b"a", b"b", None, UNKNOWN)], {5: b"a", 9: b"b"}, True, id="late"
        ),
        pytest.param(
            [build_cas(2, b"a", b"b", None, UNKNOWN), build_cas(4, b"b", b"c")],
            {9: b"c"},
            True,
            id="unknown, then replaced",
        ),
        pytest.param([build_cas(2, INITIAL_VALUE, b"b", b"a")], {}, True, id="failed condition"),
        pytest.param([], {2: INITIAL_VALUE}, False, id="stale read"),
        pytest.param([], {0.2: b"a", 0.5: INITIAL_VALUE}, False, id="non-monotonic reads"),
        pytest.param([], {-1: b"a"}, False, id="read before the write"),
        pytest.param([build_cas(0, INITIAL_VALUE, b"b")], {}, False, id="two winners"),
        pytest.param(
            [build_cas(0, INITIAL_VALUE, b"b", None, UNKNOWN)], {9: b"b"}, False, id="late winner"
        ),
        pytest.param([build_cas(2, b"a", b"b", b"a")], {}, False, id="spurious failure"),
        pytest.param([build_cas(2, b"a", b"b", INITIAL_VALUE)], {}, False, id="stale condition"),
        pytest.param([build_cas(2, b"a", b"b", b"b")], {}, False, id="resent after success"),
        pytest.param([build_cas(2, b"a", b"b", None, REJECTED)], {9: b"b"}, False, id="rejected"),
        pytest.param([build_cas(2, b"x", b"y"), build_cas(2, b"y", b"x")], {}, False, id="cycle"),
    ],
)
def test_cas(cas_calls, reads, is_valid):
    serial_reads = [SerialRead(build_call(time), KEY, value) for time, value in reads.items()]
    violations = checks.check_cas([build_cas(0, INITIAL_VALUE, b"a"), *cas_calls], serial_reads)
    assert any(violations) != is_valid


def test_only_totals_with_each_increment_at_most_once_are_accepted():
    increments = [Increment(Call(0, 1, outcome), KEY, n) for n, outcome in enumerate(Outcome)]

    def find_valid_totals(time):
        reads = (CounterRead(build_call(time), KEY, total) for total in range(-300, 300))
        return [read.total for read in reads if not any(checks.check_counters(increments, [read]))]

    assert find_valid_totals(-1) == [0]
    assert find_valid_totals(0.5) == [0, 1, 16, 17]
    assert find_valid_totals(2) == [1, 17]


@pytest.mark.parametrize(
    ("outcome", "expected_counts"), [(ACKNOWLEDGED, [3]), (REJECTED, [0]), (UNKNOWN, [0, 3])]
)
def test_batches(outcome, expected_counts):
    batches = [AtomicBatch(Call(0, 1, outcome), 7, 3)]
    valid = [count for count in range(4) if not any(checks.check_batches(batches, {7: count}))]
    assert valid == expected_counts

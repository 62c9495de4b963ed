"""Reads what is stored once the faults and the writes have stopped."""

import itertools
from functools import partial

from generated.cassandra import ttypes as api

from cluster.client import Client, Level
from cluster.history import events
from cluster.history.connection import Connection
from cluster.history.workloads import (
    REGISTER_KEYS,
    STATUS,
    STATUSES,
    TOKEN,
    TOTAL,
    Workloads,
    build_batch_rows,
    read_columns,
)


def record_final_reads(connection: Connection, workloads: Workloads) -> None:
    """Adds a read of each row, register and counter, and a query of each value, to the history."""
    history = workloads.history
    for keys in itertools.batched({write.key for write in history.writes}, 500, strict=False):
        workloads.record_reads(*connection.read(partial(read_columns, list(keys))))
    for value in STATUSES:
        query = partial(Client.keys_where, family="Rows", name=STATUS, value=value)
        call, found_keys = connection.read(query)
        history.index_queries.append(events.IndexQuery(call, value, found_keys))
    call, rows = connection.read(lambda c: c.read("Registers", REGISTER_KEYS, Level.SERIAL))
    history.serial_reads += [
        events.SerialRead(call, key, row.get(TOKEN, b"")) for key, row in rows.items()
    ]
    for key in {increment.key for increment in history.increments}:
        call, counters = connection.read(partial(Client.counters, family="Counters", key=key))
        history.counter_reads.append(events.CounterRead(call, key, counters.get(TOTAL, 0)))


def count_stored_cells(connection: Connection, batch: events.AtomicBatch) -> int:
    """Counts the cells of `batch` that are stored with the right value."""
    expected = build_batch_rows(batch.number)
    _, rows = connection.read(lambda client: client.read("Batches", expected))
    return sum(len(row.items() & expected[key].items()) for key, row in rows.items())


def list_indexed_keys(history: events.History, family: str) -> set[bytes]:
    """Returns each key of `family` to which a call may have written the indexed column."""
    if family == "Batches":
        batches = (build_batch_rows(batch.number) for batch in history.batches)
        return {key for rows in batches for key, row in rows.items() if STATUS in row}
    return {write.key for write in history.writes} if family == "Rows" else set(REGISTER_KEYS)


def read_values_and_index(
    connection: Connection, history: events.History, family: str
) -> tuple[dict[bytes, bytes], dict[bytes, set[bytes]]]:
    """Returns the indexed column by key, and the keys that the index gives for each value."""
    keys, parent = list(list_indexed_keys(history, family)), api.ColumnParent(family)

    def read_values(client: Client) -> dict[bytes, bytes]:
        # ALL repairs each write that has reached only one replica.
        predicate = api.SlicePredicate(column_names=[STATUS])
        rows = client.thrift.multiget_slice(keys, parent, predicate, Level.ALL)
        return {key: items[0].column.value for key, items in rows.items() if items}

    def read_index(client: Client) -> dict[bytes, set[bytes]]:
        return {value: client.keys_where(family, STATUS, value) for value in STATUSES}

    # A hint or a replayed batch can still arrive, so the values must be the same on both sides.
    _, values = connection.read(read_values)
    while True:
        _, index = connection.read(read_index)
        previous_values, (_, values) = values, connection.read(read_values)
        if values == previous_values:
            return values, index

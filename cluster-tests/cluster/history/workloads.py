"""The calls of a history. Each `step_` method makes one, and is called from several threads."""

import itertools
from functools import partial
from random import Random
from typing import Any

from generated.cassandra import ttypes as api

from cluster.client import (
    COUNTER_FAMILY,
    Client,
    Level,
    Row,
    build_batch,
    columns,
    define_index,
    now,
)
from cluster.history import events
from cluster.history.connection import Connection

STATUS, TOKEN, TOTAL = b"status", b"token", b"total"
FAMILIES = {
    "Rows": define_index(STATUS),
    "Registers": define_index(STATUS),
    "Batches": define_index(STATUS),
    "Counters": COUNTER_FAMILY,
}
HOT_KEYS = [b"hot %d" % number for number in range(8)]
REGISTER_KEYS = [b"register %d" % number for number in range(3)]
STATUSES = [b"status %d" % number for number in range(12)]
# Few, so that a row often returns to an earlier value.
HOT_STATUSES = STATUSES[:3]
# No cell expires during a history.
TTLS = [None, None, 30 * 86_400]


def build_batch_rows(number: int) -> dict[bytes, Row]:
    """One in four is a row of 768 KiB. The others are 240 rows with 60 KiB in all."""
    row_count, column_count, value_bytes = (1, 24, 32 << 10) if number % 4 == 0 else (240, 1, 256)
    value = (b"%08d" % number) * (value_bytes // 8)
    row = {b"%d" % column: value for column in range(column_count)}
    rows = {b"%d %d" % (number, index): row for index in range(row_count)}
    indexed_keys = itertools.islice(rows, 0, None, 40)
    return rows | {key: row | {STATUS: STATUSES[number % len(STATUSES)]} for key in indexed_keys}


class Workloads:
    def __init__(self) -> None:
        self.history = events.History()
        self.sequence = itertools.count()
        self.increment_numbers = itertools.count()
        self.batch_numbers = itertools.count()
        self.last_values = dict.fromkeys(REGISTER_KEYS, events.INITIAL_VALUE)

    def step_write(self, connection: Connection, random: Random) -> None:
        """Half go to a new key, where no later write hides their loss."""
        number = next(self.sequence)
        key, value = b"row %d" % number, random.choice(STATUSES)
        if random.random() < 0.5:
            key, value = random.choice(HOT_KEYS), random.choice(HOT_STATUSES)
        # Unique, and not always in the order of sending.
        timestamp = (now() // 1000 - random.randrange(200)) * 1000 + number % 1000
        is_deletion = key in HOT_KEYS and random.random() < 0.2
        if is_deletion:
            path = api.ColumnPath("Rows", column=random.choice([STATUS, None]))
            call, _ = connection.send(lambda c: c.thrift.remove(key, path, timestamp, Level.QUORUM))
        else:
            batch = build_batch("Rows", {key: {STATUS: value}}, timestamp, random.choice(TTLS))
            call, _ = connection.send(lambda c: c.thrift.batch_mutate(batch, Level.QUORUM))
        self.history.writes.append(
            events.Write(call, key, None if is_deletion else value, timestamp)
        )

    def step_read(self, connection: Connection, random: Random) -> None:
        if random.random() < 0.1:
            value = random.choice(random.choice([STATUSES, HOT_STATUSES]))
            call, keys = connection.send(lambda client: client.keys_where("Rows", STATUS, value))
            if keys is not None:
                self.history.index_queries.append(events.IndexQuery(call, value, keys))
            return
        recent_keys = [write.key for write in self.history.writes[-3:]]
        call, rows = connection.send(partial(read_columns, [*recent_keys, random.choice(HOT_KEYS)]))
        self.record_reads(call, rows or {})

    def record_reads(self, call: events.Call, rows: dict[bytes, list[Any]]) -> None:
        for key, items in rows.items():
            version = (items[0].column.value, items[0].column.timestamp) if items else (None, None)
            self.history.reads.append(events.Read(call, key, *version))

    def step_cas(self, connection: Connection, random: Random) -> None:
        key = random.choice(REGISTER_KEYS)
        if random.random() < 0.25:
            call, rows = connection.send(lambda c: c.read("Registers", [key], Level.SERIAL))
            if rows is not None:
                self.last_values[key] = rows[key].get(TOKEN, b"")
                self.history.serial_reads.append(
                    events.SerialRead(call, key, rows[key].get(TOKEN, b""))
                )
            return
        expected, new = self.last_values[key], b"%d" % next(self.sequence)
        row, ttl = {TOKEN: new, STATUS: random.choice(HOT_STATUSES)}, random.choice(TTLS)
        call, result = connection.send(
            lambda client: client.cas("Registers", key, {TOKEN: expected}, row, ttl)
        )
        current = None
        if result is not None:
            if not result.success:
                current = b"".join(column.value for column in result.current_values or [])
            self.last_values[key] = new if current is None else current
        self.history.cas_calls.append(events.Cas(call, key, expected, new, current))

    def step_counter(self, connection: Connection, random: Random) -> None:
        if random.random() < 0.25 and self.history.increments:
            key = self.history.increments[-1].key
            call, row = connection.send(lambda client: client.counters("Counters", key))
            if row is not None:
                self.history.counter_reads.append(events.CounterRead(call, key, row.get(TOTAL, 0)))
            return
        number, digit = divmod(next(self.increment_numbers), events.DIGITS_PER_COUNTER)
        key, amount = b"%d" % number, events.DIGIT_BASE**digit
        call, _ = connection.send(lambda client: client.add("Counters", key, TOTAL, amount))
        self.history.increments.append(events.Increment(call, key, digit))

    def step_batch(self, connection: Connection, random: Random) -> None:
        number = next(self.batch_numbers)
        rows = build_batch_rows(number)
        batch = build_batch("Batches", rows, ttl=random.choice(TTLS))
        connection.gateway.is_sending_batch.set()
        call, _ = connection.send(lambda c: c.thrift.atomic_batch_mutate(batch, Level.QUORUM))
        connection.gateway.is_sending_batch.clear()
        if call.outcome is events.Outcome.ACKNOWLEDGED:
            connection.gateway.last_batch_seconds = call.end - call.start
        cell_count = sum(map(len, rows.values()))
        self.history.batches.append(events.AtomicBatch(call, number, cell_count))


def read_columns(keys: list[bytes], client: Client) -> Any:
    return client.thrift.multiget_slice(keys, api.ColumnParent("Rows"), columns(), Level.QUORUM)

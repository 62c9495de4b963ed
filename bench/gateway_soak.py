"""Runs a token store, a job queue and a time series through a gateway, one after another.

One client repeats the job's step, and then makes the same writes to an ordinary CQL table. Each
interval's rate counts only the time spent in the gateway's calls. The rate of the CQL writes shows
whether the machine's speed has changed. At the end both keyspaces are flushed and compacted, and
the sizes of their SSTables, indexes included, are compared. Both have the default gc_grace_seconds.
It needs the tools that compat-tests/install installs.
"""

import argparse
import json
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from cluster.client import Client, Level, Row, build_batch, columns, connect, define_index, now
from cluster.cql import cql_session, create_keyspace, list_tables
from cluster.nodes import nodes, started
from generated.cassandra import ttypes as api

FAMILY = "Data"
ROWS_PER_STEP = 20
TTL_SECONDS = 30

# Each item makes one step's calls, and is the batches of CQL statements with the same writes.
type Steps = Iterator[list[list[str]]]


@dataclass(frozen=True)
class Job:
    family_fields: dict[str, object]
    cql_schema: list[str]
    generate_steps: Callable[[Client], Steps]
    # As nodetool names them. A compaction of their keyspace leaves them out.
    cql_indexes: tuple[str, ...] = ()


def write_rows(client: Client, rows: dict[bytes, Row], ttl: int | None = None) -> None:
    client.thrift.batch_mutate(build_batch(FAMILY, rows, ttl=ttl), Level.ONE)


def format_updates(rows: dict[bytes, Row], ttl: int = 0) -> list[str]:
    def format_assignments(row: Row) -> str:
        return ", ".join(f"{name.decode()} = 0x{value.hex()}" for name, value in row.items())

    return [
        f"UPDATE data USING TTL {ttl} SET {format_assignments(row)} WHERE key = 0x{key.hex()}"
        for key, row in rows.items()
    ]


def generate_token_steps(client: Client) -> Steps:
    """Issues tokens, renews as many recent ones, and reads both."""
    recent: deque[tuple[bytes, Row]] = deque(maxlen=50 * ROWS_PER_STEP)
    while True:
        rows = dict(random.sample(recent, min(len(recent), ROWS_PER_STEP)))
        for _ in range(ROWS_PER_STEP):
            key = random.randbytes(16)
            rows[key] = {b"owner": b"%d" % random.randrange(10**6), b"secret": random.randbytes(32)}
            recent.append((key, rows[key]))
        write_rows(client, rows, TTL_SECONDS)
        assert client.read(FAMILY, rows) == rows
        yield [format_updates(rows, TTL_SECONDS)]


def generate_queue_steps(client: Client) -> Steps:
    """Adds jobs, finds waiting ones by the index, and sets them to running and then to done."""

    def add_jobs(count: int) -> list[str]:
        keys = (random.randbytes(16) for _ in range(count))
        rows = {key: {b"status": b"waiting", b"payload": random.randbytes(100)} for key in keys}
        write_rows(client, rows)
        return format_updates(rows)

    yield [add_jobs(5 * ROWS_PER_STEP)]
    while True:
        batches = [add_jobs(ROWS_PER_STEP)]
        keys = client.keys_where(FAMILY, b"status", b"waiting", ROWS_PER_STEP)
        assert len(keys) == ROWS_PER_STEP
        for status in (b"running", b"done"):
            rows = {key: {b"status": status} for key in keys}
            write_rows(client, rows)
            batches.append(format_updates(rows))
        yield batches


def generate_series_steps(client: Client) -> Steps:
    """Appends 8-byte samples with a TTL to one of ten rows, and reads the latest."""
    latest = columns(reverse=True, count=ROWS_PER_STEP)
    while True:
        key, start = b"sensor %d" % random.randrange(10), now()
        samples = {start + offset: random.randbytes(8) for offset in range(ROWS_PER_STEP)}
        row = {micros.to_bytes(8): value for micros, value in samples.items()}
        write_rows(client, {key: row}, TTL_SECONDS)
        items = client.thrift.get_slice(key, api.ColumnParent(FAMILY), latest, Level.ONE)
        assert [item.column.name for item in items] == list(row)[::-1]
        statements = [
            f"UPDATE data USING TTL {TTL_SECONDS} SET value = 0x{value.hex()} "
            f"WHERE key = 0x{key.hex()} AND time = {micros}"
            for micros, value in samples.items()
        ]
        yield [statements]


JOBS = {
    "tokens": Job(
        {},
        ["CREATE TABLE data (key blob PRIMARY KEY, owner blob, secret blob)"],
        generate_token_steps,
    ),
    "queue": Job(
        define_index(b"status"),
        [
            "CREATE TABLE data (key blob PRIMARY KEY, status blob, payload blob)",
            "CREATE INDEX status_index ON data (status)",
        ],
        generate_queue_steps,
        ("data.status_index",),
    ),
    "series": Job(
        {"comparator_type": "LongType"},
        ["CREATE TABLE data (key blob, time bigint, value blob, PRIMARY KEY (key, time))"],
        generate_series_steps,
    ),
}


def run_interval(steps: Steps, cql: Callable[[str], Any], seconds: float) -> str:
    deadline, step_count, gateway_seconds = time.monotonic() + seconds, 0, 0.0
    while (start := time.monotonic()) < deadline:
        batches = next(steps)
        gateway_seconds += time.monotonic() - start
        step_count += 1
        for statements in batches:
            cql(f"BEGIN UNLOGGED BATCH {'; '.join(statements)} APPLY BATCH")
    cql_seconds = start - (deadline - seconds) - gateway_seconds
    return f"{step_count / gateway_seconds:.1f} steps/s; CQL writes {step_count / cql_seconds:.1f}"


def measure_keyspace(keyspace: str) -> int:
    """Returns the bytes of its SSTables."""
    stats = json.loads(nodes("nodetool", "1", "tablestats", "--format", "json", keyspace))
    return sum(int(table["space_used_live"]) for table in stats[keyspace]["tables"].values())


def run_job(name: str, client: Client, cql: Callable[[str], Any], options: Any) -> None:
    job, other_tables = JOBS[name], list_tables(cql)
    client.create_keyspace(name, {FAMILY: job.family_fields})
    [gateway_keyspace] = {table.split('"')[1] for table in list_tables(cql) - other_tables}
    create_keyspace(cql, name, datacenter1=1)
    for statement in [f"USE {name}", *job.cql_schema]:
        cql(statement)

    steps = job.generate_steps(client)
    for number in range(1, options.intervals + 1):
        summary = run_interval(steps, cql, options.interval_seconds)
        print(f"{name}, to {number * options.interval_seconds} s: {summary}", flush=True)
    nodes("nodetool", "1", "flush")
    # The gateway's is first, when it has the most cells that have yet to expire.
    for target in [[gateway_keyspace], [name], *([name, index] for index in job.cql_indexes)]:
        nodes("nodetool", "1", "compact", *target)
    gateway_bytes, cql_bytes = measure_keyspace(gateway_keyspace), measure_keyspace(name)
    ratio = gateway_bytes / cql_bytes
    print(f"{name}: {gateway_bytes:,} bytes, {ratio:.2f} times the CQL table's {cql_bytes:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=JOBS, help="all by default")
    parser.add_argument("--intervals", type=int, default=8)
    parser.add_argument("--interval-seconds", type=int, default=15)
    options = parser.parse_args()
    with (
        started("datacenter1") as cluster,
        cql_session(cluster) as cql,
        cluster.gateway() as server,
        connect(server.address) as client,
    ):
        for name in options.jobs or JOBS:
            run_job(name, client, cql, options)


if __name__ == "__main__":
    main()

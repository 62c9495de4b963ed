"""The calls of the upgrade test. A change here needs a new recording of the fixture."""

import re
import time
from typing import Any

from generated.cassandra import ttypes as api

from cluster.client import COUNTER_FAMILY, Client, Level, Row, build_batch, columns, define_index

KEYSPACE = "Upgraded"
# The fixture's tombstones and TTLs last this long from its recording.
DECADE_SECONDS = 10 * 365 * 86_400
MAX_TTL_SECONDS = 2 * DECADE_SECONDS
TTLS = {b"plain": None, b"decade": DECADE_SECONDS, b"longest": MAX_TTL_SECONDS, b"expired": 1}

GRACE = {"gc_grace_seconds": DECADE_SECONDS}
FAMILIES: dict[str, dict[str, Any]] = {
    "Rows": GRACE,
    "Tokens": {},
    "Integers": {"comparator_type": "IntegerType"},
    "Supers": GRACE | {"column_type": "Super"},
    "Counters": GRACE | COUNTER_FAMILY,
    "Indexed": GRACE | define_index(b"status"),
}
LONG_STATUS, LONG_NAME = b"s" * 2000, b"n" * 65_530
STATUSES = [b"new", b"done", b"rare", b"conditional", LONG_STATUS, *TTLS]
# Whether a scan returns this row as a range ghost depends on the time since it expired.
EXPIRED_KEY = b"wholly expired"

CQL_WRITES = [
    f"""CREATE TABLE events (owner text, id int, note text, kind text, tags set<text>,
        steps list<int>, sizes map<text, int>, PRIMARY KEY (owner, id))
        WITH CLUSTERING ORDER BY (id DESC) AND gc_grace_seconds = {DECADE_SECONDS}""",
    "CREATE INDEX ON events (kind)",
    "CREATE TABLE totals (name text PRIMARY KEY, total counter)",
    *(
        f"""INSERT INTO events (owner, id, note, kind, tags, steps, sizes)
            VALUES ('o{n % 3}', {n}, 'n{n}', 'k{n % 2}', {{'t{n % 4}', 'all'}}, [{n}, 1],
            {{'a': {n}}}) USING TTL {[0, DECADE_SECONDS, 0, 1, 0][n % 5]}"""
        for n in range(20)
    ),
    "UPDATE events SET steps = steps + [9], tags = tags - {'all'} WHERE owner = 'o0' AND id = 0",
    "UPDATE events SET kind = 'k1' WHERE owner = 'o2' AND id = 2 IF kind = 'k0'",
    f"""INSERT INTO events (owner, id, kind) VALUES ('o3', 1, 'k1') IF NOT EXISTS
        USING TTL {DECADE_SECONDS}""",
    "DELETE FROM events WHERE owner = 'o1' AND id = 4",
    "UPDATE totals SET total = total + 5 WHERE name = 'views'",
    "CREATE USER ann WITH PASSWORD 'secret'",
]
CQL_READS = [
    "SELECT * FROM events",
    "SELECT owner, id FROM events WHERE kind = 'k1'",
    "SELECT * FROM totals",
    "LIST USERS",
]


def execute_cql(client: Client, statement: str) -> Any:
    return client.thrift.execute_cql3_query(statement.encode(), api.Compression.NONE, Level.QUORUM)


def write_row(
    client: Client, family: str, key: bytes, row: Row, timestamp: int, ttl: int | None = None
) -> None:
    client.thrift.batch_mutate(build_batch(family, {key: row}, timestamp, ttl), Level.QUORUM)


def write_subcolumn(
    client: Client, key: bytes, super_column: bytes, name: bytes, timestamp: int
) -> None:
    column = api.Column(name, b"%d" % timestamp, timestamp, TTLS.get(name))
    client.thrift.insert(key, api.ColumnParent("Supers", super_column), column, Level.QUORUM)


def remove_path(client: Client, family: str, key: bytes, **path: bytes) -> None:
    client.thrift.remove(key, api.ColumnPath(family, **path), 200, Level.QUORUM)


def write_data(client: Client) -> None:
    """Ordinary cells have timestamp 100, and deletions 200."""
    client.create_keyspace(KEYSPACE, FAMILIES)
    write_standard_rows(client)
    write_expiring_cells(client)
    write_indexed_rows(client)
    for key in (b"whole", b"subcolumn deleted", b"super column deleted", b"row deleted"):
        for super_column in (b"a", b"b"):
            for name in TTLS:
                write_subcolumn(client, key, super_column, name, 100)
    remove_path(client, "Supers", b"subcolumn deleted", super_column=b"a", column=b"plain")
    remove_path(client, "Supers", b"super column deleted", super_column=b"a")
    remove_path(client, "Supers", b"row deleted")

    for key in (b"whole", b"reset", b"column deleted", b"row deleted"):
        client.add("Counters", key, b"a", 2**40)
        client.add("Counters", key, b"b", -3)
    for key, column in [(b"reset", b"a"), (b"column deleted", b"a"), (b"row deleted", None)]:
        client.thrift.remove_counter(key, api.ColumnPath("Counters", column=column), Level.QUORUM)
    client.add("Counters", b"reset", b"a", 7)

    for statement in CQL_WRITES:
        execute_cql(client, statement)
    # The TTLs of 1 s must have ended.
    time.sleep(2)


def write_standard_rows(client: Client) -> None:
    values = {
        b"empty": b"",
        b"bytes": bytes(range(256)),
        b"eight": b"8" * 8,
        b"\0": b"\0" * 200_000,
    }
    write_row(client, "Rows", b"values", values, 100)
    write_row(client, "Rows", b"values", {b"negative timestamp": b"v"}, -5)
    write_row(client, "Rows", b"wide", {b"%04d" % n: b"v" for n in range(5500)}, 100)
    for name, ttl in TTLS.items():
        write_row(client, "Rows", b"long names", {LONG_NAME + name[:5]: name}, 100, ttl)
    # The second name has a redundant byte, which replies must keep.
    write_row(client, "Integers", b"key", {b"\xff": b"-1", b"\0\1": b"1"}, 100)
    write_row(client, "Integers", b"key", {b"\0\2": b"2"}, 100, DECADE_SECONDS)

    for key in (b"column deleted", b"range deleted", b"row deleted"):
        write_row(client, "Rows", key, {b"a": b"v", b"b": b"v", b"d": b"v"}, 100)
        write_row(client, "Rows", key, {b"c": b"v"}, 100, DECADE_SECONDS)
    remove_path(client, "Rows", b"column deleted", column=b"b")
    remove_path(client, "Rows", b"column deleted", column=b"c")
    remove_path(client, "Rows", b"row deleted")
    remove_path(client, "Rows", b"never written")
    predicate = api.SlicePredicate(slice_range=api.SliceRange(b"b", b"c", False, 100))
    deletion = api.Mutation(deletion=api.Deletion(200, predicate=predicate))
    client.thrift.batch_mutate({b"range deleted": {"Rows": [deletion]}}, Level.QUORUM)


def write_expiring_cells(client: Client) -> None:
    write_row(client, "Rows", EXPIRED_KEY, {b"b": b"v"}, 200, 1)
    write_row(client, "Tokens", b"default grace", {b"a": b"v"}, 100, DECADE_SECONDS)
    for value in (b"b", b"c", b"a"):
        write_row(client, "Tokens", b"constant timestamp", {b"a": value}, 100, DECADE_SECONDS)
    for name, ttl in TTLS.items():
        assert client.cas("Rows", b"conditional", {name: None}, {name: b"v"}, ttl).success
        # Each pair of kinds, with the second write older than the first, tied with it, and newer.
        for second_name, second_ttl in TTLS.items():
            for timestamp in (199, 200, 201):
                cell_name = b"%s %s %d" % (name, second_name, timestamp)
                write_row(client, "Rows", b"pairs", {cell_name: name}, 200, ttl)
                write_row(client, "Rows", b"pairs", {cell_name: second_name}, timestamp, second_ttl)


def write_indexed_rows(client: Client) -> None:
    rows = {b"%04d" % n: {b"status": b"new"} for n in range(1200)}
    client.thrift.batch_mutate(build_batch("Indexed", rows, 100), Level.QUORUM)
    for key in list(rows)[::50]:
        write_row(client, "Indexed", key, {b"status": b"done"}, 101)
    write_row(client, "Indexed", b"long", {b"status": LONG_STATUS}, 100)
    for name, ttl in TTLS.items():
        write_row(client, "Indexed", name, {b"other": b"v"}, 100)
        write_row(client, "Indexed", name, {b"status": name}, 200, ttl)
        key, row = b"cas " + name, {b"status": b"conditional"}
        write_row(client, "Indexed", key, {b"other": b"v"}, 100)
        assert client.cas("Indexed", key, {b"status": None}, row, ttl).success
    remove_path(client, "Indexed", b"0001")
    remove_path(client, "Indexed", b"0002", column=b"status")


def write_after_upgrade(client: Client) -> None:
    """Most of these have timestamp 150, and must lose to the tombstones and expired cells."""
    for key in (b"column deleted", b"range deleted", b"row deleted", b"never written", EXPIRED_KEY):
        write_row(client, "Rows", key, {b"a": b"late", b"b": b"late"}, 150)
        write_row(client, "Rows", key, {b"c": b"late", b"d": b"late"}, 150, DECADE_SECONDS)
    write_row(client, "Rows", b"pairs", {b"expired expired 200": b"late"}, 150)
    write_row(client, "Rows", b"pairs", {b"decade decade 200": b"late"}, 150, DECADE_SECONDS)
    write_row(client, "Rows", b"pairs", {b"decade decade 199": b"newer"}, 250)
    write_row(client, "Rows", b"conditional", dict.fromkeys(TTLS, b"late"), 150)
    remove_path(client, "Rows", b"pairs", column=b"longest longest 200")
    remove_path(client, "Rows", b"pairs", column=b"longest longest 201")
    for key in (b"subcolumn deleted", b"super column deleted", b"row deleted"):
        write_subcolumn(client, key, b"a", b"plain", 150)
    for key in (b"0001", b"0002", b"0003", b"expired", b"decade"):
        write_row(client, "Indexed", key, {b"status": b"rare"}, 150)
    write_row(client, "Indexed", b"longest", {b"status": b"rare"}, 250)
    for key in (b"cas plain", b"cas decade"):
        assert client.cas("Indexed", key, {b"status": b"conditional"}, {b"status": b"rare"}).success
        assert not client.cas("Indexed", key, {}, {b"status": b"new"}).success
    for key in (b"whole", b"reset", b"column deleted", b"row deleted"):
        client.add("Counters", key, b"a", 1)
    execute_cql(
        client, "UPDATE events SET kind = 'k0' WHERE owner = 'o3' AND id = 1 IF kind = 'k1'"
    )
    execute_cql(client, "UPDATE totals SET total = total + 1 WHERE name = 'views'")


def read_replies(client: Client) -> dict[str, list[str]]:
    """Returns the items of each reply as text, by a description of its call."""
    replies: dict[str, Any] = {"families": sorted(client.families(KEYSPACE))}
    for family in FAMILIES:
        rows = client.scan(family)
        rows.pop(EXPIRED_KEY, None)
        replies[f"keys of {family}"] = list(rows)
        replies[f"scan of {family}"] = [(key, item) for key in rows for item in rows[key]]
        for key in [*(key for key in rows if not key.isdigit()), EXPIRED_KEY]:
            replies[f"reversed slice of {family} {key!r}"] = client.thrift.get_slice(
                key, api.ColumnParent(family), columns(reverse=True, count=100), Level.QUORUM
            )
    for status in STATUSES:
        replies[f"index of {status[:20]!r}"] = sorted(
            client.keys_where("Indexed", b"status", status)
        )
    for statement in CQL_READS:
        cql_rows = execute_cql(client, statement).rows
        replies[statement] = [[column.value for column in row.columns] for row in cql_rows]
    return {call: [repr(item) for item in items] for call, items in replies.items()}


def mask_server_timestamps(replies: dict[str, list[str]]) -> dict[str, list[str]]:
    """A conditional write has another timestamp in each run."""
    pattern = re.compile(r"timestamp=\d{16}")
    return {call: [pattern.sub("", item) for item in items] for call, items in replies.items()}


def run_after_upgrade(client: Client) -> dict[str, dict[str, list[str]]]:
    """Returns the replies before and after more writes."""
    first_replies = read_replies(client)
    write_after_upgrade(client)
    return {"first": first_replies, "second": mask_server_timestamps(read_replies(client))}

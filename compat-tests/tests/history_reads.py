"""Reads everything that history_writes stores, in a form that does not depend on the release."""

import random
import struct
import time
from contextlib import suppress

from history_writes import CITIES, FAMILIES, KEYS, TABLES, WIDE_KEY, build_slice_range, encode_long
from wire import binary

from harness.cassandra.connection import CallTimedOut

MAX_ATTEMPT_COUNT = 10
COLLECTION_COLUMNS = {"tags", "steps", "scores", "roles"}
# The primary key of each table, and the columns whose ttl() every release has.
EXPIRING_COLUMNS = {
    '"Standard"': ("key, column1", ["value"]),
    '"Composite"': ("key, column1, column2, column3", ["value"]),
    "events": ("site, day, at, kind", ["city", "size"]),
    "sessions": ("id", ["city"]),
    "samples": ("id, at", ["reading"]),
    "profiles": ("id", ["age", "name"]),
}
DEFINITION_FIELDS = [
    "column_type",
    "comparator_type",
    "subcomparator_type",
    "default_validation_class",
    "key_validation_class",
    "comment",
    "gc_grace_seconds",
]


def read_replies(connection, keyspace, series=None):
    """Returns each reply by its request. series is Cassandra's, and None for ilion."""
    connection.call("set_keyspace", keyspace=keyspace)
    # Now and then a read on a ring of 1.2 times out although every node is up.
    for _ in range(MAX_ATTEMPT_COUNT):
        with suppress(CallTimedOut):
            return {
                **read_definitions(connection, keyspace),
                **read_slices(connection, series),
                **read_cql_rows(connection, series),
                **read_expiry_times(connection),
            }
    raise TimeoutError(f"each of {MAX_ATTEMPT_COUNT} attempts to read {keyspace} timed out")


def read_definitions(connection, keyspace):
    description = connection.call("describe_keyspace", keyspace=keyspace)
    replies = {"replication": (description["strategy_class"], description["strategy_options"])}
    for family in description["cf_defs"]:
        if family["name"] in FAMILIES:
            fields = {name: family.get(name) for name in DEFINITION_FIELDS}
            # 3.x lists internal columns for a super column family.
            columns = family["column_metadata"] if family["column_type"] == "Standard" else []
            fields["columns"] = {
                column["name"]: (column["validation_class"], column.get("index_name"))
                for column in columns
            }
            replies[f"definition of {family['name']}"] = fields
    return replies


def clean_rows(rows, series):
    """Removes the rows without columns, which deleted rows are until they are purged."""
    if series and series >= (3, 0):
        # When 3.x merges replicas, it can repeat the declared columns after the others.
        for row in rows:
            row["columns"] = list({str(cell): cell for cell in row["columns"]}.values())
    return [row for row in rows if row["columns"]]


def read_slices(connection, series):
    replies, level, generator = {}, connection.level, random.Random(0)
    for family in [*FAMILIES, *TABLES]:
        rows = connection.call(
            "get_range_slices",
            parent={"column_family": family},
            predicate=build_slice_range(),
            range={"start_key": "", "end_key": "", "count": 100_000},
            cl=level,
        )
        rows = clean_rows(rows, series)
        assert rows, family
        replies[f"keys of {family}"] = [row["key"] for row in rows]
        for row in rows:
            # 3.x returns a CQL row's collections after its other columns.
            cells = sorted(row["columns"], key=str) if family in TABLES else row["columns"]
            if family == "hits":
                # 1.2 has row markers among the counters, which are not counters themselves.
                cells = [cell for cell in cells if not is_row_marker(cell)]
            replies[f"row {row['key']} of {family}"] = cells
    for key in [*KEYS, WIDE_KEY]:
        start, finish = map(encode_long, sorted(generator.sample(range(-8, 8), 2)))
        for family, method, predicate in [
            ("Standard", "get_slice", build_slice_range(start, finish, count=4)),
            ("Standard", "get_slice", build_slice_range(finish, start, is_reversed=True)),
            ("Composite", "get_count", build_slice_range()),
            ("Super", "get_slice", {"column_names": ["a", "c"]}),
            ("Counter", "get_slice", {"column_names": ["a", "c"]}),
        ]:
            replies[f"{method} {key} of {family} {predicate}"] = connection.call(
                method, key=key, parent={"column_family": family}, predicate=predicate, cl=level
            )
    for city in CITIES:
        expression = {"column_name": "city", "op": 0, "value": city}
        rows = connection.call(
            "get_indexed_slices",
            parent={"column_family": "Indexed"},
            clause={"expressions": [expression], "start_key": "", "count": 1000},
            predicate=build_slice_range(),
            cl=level,
        )
        replies[f"rows of Indexed in {city}"] = clean_rows(rows, series)
    return replies


def is_row_marker(cell):
    [column] = cell.values()
    return binary(column["name"]).endswith(b"\0\0\0")


def select_rows(connection, query):
    rows = connection.execute(query)["rows"]
    return [{column["name"]: column.get("value") for column in row["columns"]} for row in rows]


def unpack_collection(value, length_format):
    data, items = binary(value), []
    offset = width = struct.calcsize(length_format)
    while offset < len(data):
        (length,) = struct.unpack_from(length_format, data, offset)
        items.append(data[offset + width :][:length])
        offset += width + length
    return items


def read_cql_rows(connection, series):
    queries = [
        *(f"SELECT * FROM {table}" for table in TABLES),
        *(f"SELECT * FROM sessions WHERE city = '{city}'" for city in CITIES),
        "SELECT at, kind, writetime(size) FROM events WHERE site = 'wide' AND day = 0 AND at > 3",
        "SELECT * FROM events WHERE site = 'a' AND day = 1 ORDER BY at ASC LIMIT 5",
    ]
    # In an index query, 1.2 returns cells that a range tombstone has deleted.
    if series != (1, 2):
        queries += [f"SELECT * FROM events WHERE city = '{city}'" for city in CITIES]
    length_format = ">i" if series and series >= (3, 0) else ">H"
    replies = {query: select_rows(connection, query) for query in queries}
    for row in (row for rows in replies.values() for row in rows):
        for name in COLLECTION_COLUMNS & row.keys():
            row[name] = unpack_collection(row[name] or "", length_format)
    return replies


def select_within_one_second(connection, query):
    """Returns the rows, and the Unix second in which the query started and ended."""
    for _ in range(MAX_ATTEMPT_COUNT):
        second = int(time.time())
        rows = select_rows(connection, query)
        if second == int(time.time()):
            return rows, second
    raise TimeoutError(f"each of {MAX_ATTEMPT_COUNT} attempts spanned two seconds: {query}")


def read_expiry_times(connection):
    replies = {}
    for table, (primary_key, columns) in EXPIRING_COLUMNS.items():
        for column in columns:
            query = f"SELECT {primary_key}, ttl({column}) FROM {table}"
            rows, second = select_within_one_second(connection, query)
            replies[query] = [
                (key, second + int.from_bytes(binary(ttl)))
                for *key, ttl in (row.values() for row in rows)
                if ttl
            ]
            assert replies[query], query
    return replies


def assert_same_replies(actual, expected):
    differences = [
        f"{request}:\n{describe_difference(actual.get(request), reply)}"
        for request, reply in expected.items()
        if actual.get(request) != reply
    ]
    assert not differences, f"{len(differences)} replies differ:\n" + "\n".join(differences[:5])


def describe_difference(actual, expected):
    if isinstance(actual, list) and isinstance(expected, list):
        extra = [item for item in actual if item not in expected]
        missing = [item for item in expected if item not in actual]
        if extra or missing:
            return f"  only ilion has {extra[:2]}\n  only Cassandra has {missing[:2]}"
    return f"  ilion has {actual!s:.1000}\n  Cassandra has {expected!s:.1000}"

"""The scenario through Python 3 bindings generated from the IDL."""

import argparse
import struct
import time
from collections.abc import Callable, Iterable, Iterator

from generated.cassandra import Cassandra
from generated.cassandra import ttypes as api
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TFramedTransport

ONE = api.ConsistencyLevel.ONE
PAGE = 3


def report(step: str, words: Iterable[bytes]) -> None:
    print(f"{step}: {b' '.join(words).decode()}")


def pairs(columns: Iterable[api.Column]) -> list[bytes]:
    return [column.name + b"=" + column.value for column in columns]


def now() -> int:
    return time.time_ns() // 1000


def between(start=b"", finish=b"", reverse=False, count=100) -> api.SlicePredicate:
    return api.SlicePredicate(slice_range=api.SliceRange(start, finish, reverse, count))


def paged(page_from: Callable[[bytes], list[bytes]]) -> Iterator[bytes]:
    """A start is inclusive, so each page repeats the last name of the one before."""
    page = page_from(b"")
    yield from page
    while len(page) == PAGE:
        page = page_from(page[-1])
        yield from page[1:]


def component(value: bytes, end=0) -> bytes:
    return struct.pack(f">H{len(value)}sb", len(value), value, end)


class Scenario:
    def __init__(self, client: Cassandra.Client, keyspace: str) -> None:
        self.client = client
        self.keyspace = keyspace

    def family(self, name: str, **options: object) -> api.CfDef:
        types = ["key_validation_class", "comparator_type", "default_validation_class"]
        return api.CfDef(self.keyspace, name, **(dict.fromkeys(types, "UTF8Type") | options))

    def write(self, family: str, key: bytes, values: dict[bytes, bytes]) -> None:
        columns = [api.Column(name, value, now()) for name, value in values.items()]
        mutations = [api.Mutation(api.ColumnOrSuperColumn(column)) for column in columns]
        self.client.batch_mutate({key: {family: mutations}}, ONE)

    def read(self, family: str, key: bytes, predicate: api.SlicePredicate) -> list[api.Column]:
        found = self.client.get_slice(key, api.ColumnParent(family), predicate, ONE)
        return [item.column for item in found]

    def schema(self) -> None:
        city = api.ColumnDef(b"city", "UTF8Type", api.IndexType.KEYS)
        families = [
            self.family("users", column_metadata=[city]),
            self.family("letters"),
            self.family("hits", default_validation_class="CounterColumnType"),
            self.family("events", comparator_type="CompositeType(UTF8Type,LongType)"),
        ]
        options = {"replication_factor": "1"}
        self.client.system_add_keyspace(
            api.KsDef(self.keyspace, "SimpleStrategy", options, cf_defs=families)
        )
        self.client.set_keyspace(self.keyspace)
        described = self.client.describe_keyspace(self.keyspace)
        report("schema", sorted(family.name.encode() for family in described.cf_defs))

    def rows(self) -> None:
        users = api.ColumnParent("users")

        def keys_from(start: bytes) -> list[bytes]:
            keys = api.KeyRange(start_key=start, end_key=b"", count=PAGE)
            return [row.key for row in self.client.get_range_slices(users, between(), keys, ONE)]

        for n in range(1, 8):
            city = b"Oslo" if n % 2 else b"Lima"
            self.write("users", b"u%d" % n, {b"name": b"user%d" % n, b"city": city})
        report("row", pairs(self.read("users", b"u3", between())))
        report("row pages", paged(keys_from))
        in_oslo = api.IndexClause(
            [api.IndexExpression(b"city", api.IndexOperator.EQ, b"Oslo")], b""
        )
        found = self.client.get_indexed_slices(users, in_oslo, between(), ONE)
        report("index", [row.key for row in found])

    def slices(self) -> None:
        def letters(**bounds: object) -> list[api.Column]:
            return self.read("letters", b"row", between(**bounds))

        def names_from(start: bytes) -> list[bytes]:
            return [column.name for column in letters(start=start, count=PAGE)]

        self.write("letters", b"row", {name: name.upper() for name in b"a b c d e f g".split()})
        report("slice", pairs(letters(start=b"b", finish=b"d")))
        report("reversed slice", pairs(letters(reverse=True, count=2)))
        report("column pages", paged(names_from))
        self.client.remove(b"row", api.ColumnPath("letters", column=b"c"), now(), ONE)
        count = self.client.get_count(b"row", api.ColumnParent("letters"), between(), ONE)
        report("count after delete", [b"%d" % count])
        try:
            letters(start=b"d", finish=b"b")
        except api.InvalidRequestException as refusal:
            report("error", [refusal.why.encode()])

    def counters(self) -> None:
        for amount in (5, -2):
            self.client.add(
                b"site", api.ColumnParent("hits"), api.CounterColumn(b"home", amount), ONE
            )
        found = self.client.get(b"site", api.ColumnPath("hits", column=b"home"), ONE)
        report("counter", [b"%d" % found.counter_column.value])

    def composites(self) -> None:
        for kind, number in [(b"a", 1), (b"b", 10), (b"b", 2), (b"c", 1)]:
            name = component(kind) + component(number.to_bytes(8))
            self.write("events", b"log", {name: b"%s%d" % (kind, number)})
        found = self.read("events", b"log", between(component(b"b"), component(b"b", end=1)))
        report("composite", [column.value for column in found])

    def super_columns(self) -> None:
        self.client.system_add_column_family(
            self.family("scores", column_type="Super", subcomparator_type="UTF8Type")
        )
        for level, name, value in [
            (b"level1", b"gold", b"3"),
            (b"level2", b"time", b"37"),
            (b"level2", b"gold", b"8"),
        ]:
            parent = api.ColumnParent("scores", level)
            self.client.insert(b"u1", parent, api.Column(name, value, now()), ONE)
        found = self.client.get(b"u1", api.ColumnPath("scores", b"level2"), ONE)
        report("super column", pairs(found.super_column.columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unframed", action="store_true", help="send no frame lengths")
    parser.add_argument("--unversioned", action="store_true", help="send non-strict headers")
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("keyspace")
    arguments = parser.parse_args()

    wrap = TBufferedTransport if arguments.unframed else TFramedTransport
    transport = wrap(TSocket(arguments.host, arguments.port))
    strict = not arguments.unversioned
    protocol = TBinaryProtocol(transport, strictRead=strict, strictWrite=strict)
    transport.open()

    scenario = Scenario(Cassandra.Client(protocol), arguments.keyspace)
    scenario.schema()
    scenario.rows()
    scenario.slices()
    scenario.counters()
    scenario.composites()
    scenario.super_columns()


if __name__ == "__main__":
    main()

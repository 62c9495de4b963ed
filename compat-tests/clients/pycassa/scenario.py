"""The scenario through pycassa, on Python 2.7. Arguments: HOST PORT KEYSPACE."""

import sys

from pycassa import ColumnFamily, ConnectionPool, InvalidRequestException
from pycassa.index import create_index_clause, create_index_expression
from pycassa.system_manager import SIMPLE_STRATEGY, SystemManager
from pycassa.types import CompositeType, CounterColumnType, LongType, UTF8Type

PAGE = 3


def report(step, words):
    sys.stdout.write("%s: %s\n" % (step, " ".join(words)))


def pairs(columns):
    return ["%s=%s" % column for column in columns.items()]


def create_family(manager, keyspace, name, **options):
    for setting in ("key_validation_class", "comparator_type", "default_validation_class"):
        options.setdefault(setting, UTF8Type())
    manager.create_column_family(keyspace, name, **options)


def create_schema(manager, keyspace):
    manager.create_keyspace(keyspace, SIMPLE_STRATEGY, {"replication_factor": "1"})
    create_family(manager, keyspace, "users")
    manager.create_index(keyspace, "users", "city", UTF8Type(), index_name=keyspace + "_city")
    create_family(manager, keyspace, "letters")
    create_family(manager, keyspace, "hits", default_validation_class=CounterColumnType())
    composite = CompositeType(UTF8Type(), LongType())
    create_family(manager, keyspace, "events", comparator_type=composite)
    report("schema", sorted(manager.get_keyspace_column_families(keyspace)))


def rows(users):
    with users.batch() as batch:
        for n in range(1, 8):
            batch.insert("u%d" % n, {"name": "user%d" % n, "city": "Oslo" if n % 2 else "Lima"})
    report("row", pairs(users.get("u3")))
    report("row pages", [key for key, _ in users.get_range(buffer_size=PAGE)])
    in_oslo = create_index_clause([create_index_expression("city", "Oslo")])
    report("index", [key for key, _ in users.get_indexed_slices(in_oslo, buffer_size=PAGE)])


def slices(letters):
    letters.insert("row", {letter: letter.upper() for letter in "abcdefg"})
    report("slice", pairs(letters.get("row", column_start="b", column_finish="d")))
    report("reversed slice", pairs(letters.get("row", column_reversed=True, column_count=2)))
    report("column pages", [name for name, _ in letters.xget("row", buffer_size=PAGE)])
    letters.remove("row", ["c"])
    report("count after delete", [str(letters.get_count("row"))])
    try:
        letters.get("row", column_start="d", column_finish="b")
    except InvalidRequestException as refusal:
        report("error", [refusal.why])


def counters(hits):
    hits.add("site", "home", 5)
    hits.add("site", "home", -2)
    report("counter", [str(hits.get("site")["home"])])


def composites(events):
    events.insert("log", {("a", 1): "a1", ("b", 10): "b10", ("b", 2): "b2", ("c", 1): "c1"})
    report("composite", events.get("log", column_start=("b",), column_finish=("b",)).values())


def super_columns(scores):
    scores.insert("u1", {"level1": {"gold": "3"}, "level2": {"time": "37", "gold": "8"}})
    report("super column", pairs(scores.get("u1", super_column="level2")))


def main(host, port, keyspace):
    server = "%s:%s" % (host, port)
    manager = SystemManager(server)
    create_schema(manager, keyspace)
    pool = ConnectionPool(keyspace, [server], timeout=30)
    rows(ColumnFamily(pool, "users"))
    slices(ColumnFamily(pool, "letters"))
    counters(ColumnFamily(pool, "hits"))
    composites(ColumnFamily(pool, "events"))
    create_family(manager, keyspace, "scores", super=True, subcomparator_type=UTF8Type())
    super_columns(ColumnFamily(pool, "scores"))


if __name__ == "__main__":
    main(*sys.argv[1:])

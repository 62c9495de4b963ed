"""The keyspace that the drivers work in, and how they must describe it."""

from contextlib import closing, contextmanager
from pathlib import Path

from generated.cassandra import Cassandra
from generated.cassandra import ttypes as api
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TFramedTransport

CQL_SCRIPT = Path(__file__).with_name("driver_tables.cql").read_text()

# For each column of shop.kinds: its type, a literal, and the JSON of the driver's value.
TIME_UUID = "50554d6e-29bb-11e5-b345-feff819cdc9f"
RANDOM_UUID = "f47ac10b-58cc-4372-a567-0e02b2c3d479"
KINDS = {
    "c_ascii": ("ascii", "'plain'", "plain"),
    "c_bigint": ("bigint", "-9223372036854775808", -(2**63)),
    "c_blob": ("blob", "0x00ff10", "00ff10"),
    "c_boolean": ("boolean", "true", True),
    "c_decimal": ("decimal", "-1234.5600", "-1234.5600"),
    "c_double": ("double", "1.1e100", 1.1e100),
    "c_float": ("float", "-0.25", -0.25),
    "c_inet": ("inet", "'192.0.2.7'", "192.0.2.7"),
    "c_int": ("int", "2147483647", 2**31 - 1),
    "c_text": ("text", "'Tromsø 雪'", "Tromsø 雪"),
    "c_timestamp": ("timestamp", "1356998400123", "2013-01-01T00:00:00.123Z"),
    "c_timeuuid": ("timeuuid", TIME_UUID, TIME_UUID),
    "c_uuid": ("uuid", RANDOM_UUID, RANDOM_UUID),
    "c_varint": ("varint", str(-(10**30)), -(10**30)),
    "c_list": ("list<int>", "[3, 1, 3]", [3, 1, 3]),
    "c_set": ("set<text>", "{'b', 'a'}", ["a", "b"]),
    "c_map": ("map<text, bigint>", "{'x': 1, 'y': -2}", {"x": 1, "y": -2}),
}


def table(key_names, clustering, /, compact=False, indexes=None, **columns):
    return {
        "key": key_names,
        "clustering": clustering,
        "columns": columns,
        "indexes": indexes or {},
        "compact": compact,
    }


CQL_TABLES = {
    "events": table(
        ["site", "day"],
        ["at DESC", "seq ASC"],
        site="text",
        day="int",
        at="int",
        seq="int",
        what="text",
        tags="set<text>",
    ),
    "items": table(
        ["id"], ["n ASC"], indexes={"by_colour": "colour"}, id="int", n="int", colour="text"
    ),
    "notes": table(["id"], [], id="text", Body="text"),
    "hits": table(["id"], [], id="text", total="counter"),
    "fixed": table(["id"], [], compact=True, id="int", a="text", b="int"),
    "wide": table(["id"], ["a ASC", "b ASC"], compact=True, id="int", a="int", b="text", v="text"),
    "names": table(["id"], ["name ASC"], compact=True, id="int", name="text"),
    "kinds": table(["id"], [], id="int", **{name: kind[0] for name, kind in KINDS.items()}),
}

CITY = api.ColumnDef(b"city", "UTF8Type", api.IndexType.KEYS, "by_city")
# For each: the settings of its CfDef, and the table.
THRIFT_FAMILIES = {
    "Users": (
        {"comparator_type": "UTF8Type", "column_metadata": [CITY]},
        table(["key"], [], compact=True, indexes={"by_city": "city"}, key="blob", city="text"),
    ),
    "Timeline": (
        {"comparator_type": "LongType(reversed=true)", "default_validation_class": "UTF8Type"},
        table(["key"], ["column1 DESC"], compact=True, key="blob", column1="bigint", value="text"),
    ),
    "Pairs": (
        {
            "key_validation_class": "CompositeType(UTF8Type,Int32Type)",
            "comparator_type": "CompositeType(DateType,UTF8Type)",
        },
        table(
            ["key", "key2"],
            ["column1 ASC", "column2 ASC"],
            compact=True,
            key="text",
            key2="int",
            column1="timestamp",
            column2="text",
            value="blob",
        ),
    ),
    "Scores": (
        {
            "column_type": "Super",
            "comparator_type": "Int32Type",
            "subcomparator_type": "UTF8Type",
            "default_validation_class": "CounterColumnType",
        },
        table(
            ["key"],
            ["column1 ASC", "column2 ASC"],
            compact=True,
            key="blob",
            column1="int",
            column2="text",
            value="counter",
        ),
    ),
}
THRIFT_TABLES = {name: described for name, (_, described) in THRIFT_FAMILIES.items()}


@contextmanager
def thrift_client(address):
    with closing(TFramedTransport(TSocket(*address))) as transport:
        transport.open()
        yield Cassandra.Client(TBinaryProtocol(transport))


def add_thrift_keyspace(address, keyspace):
    families = [
        api.CfDef(keyspace, name, **settings) for name, (settings, _) in THRIFT_FAMILIES.items()
    ]
    options = {"replication_factor": "1"}
    with thrift_client(address) as client:
        client.system_add_keyspace(api.KsDef(keyspace, "SimpleStrategy", options, cf_defs=families))

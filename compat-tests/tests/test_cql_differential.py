"""Sends the same random CQL to a real Cassandra and to ilion, and compares the replies."""

import re
import subprocess
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from zlib import crc32

import pytest
import wire
from history_reads import assert_same_replies, select_rows
from history_writes import build_slice_range
from random_cql import RandomTable, Statement
from random_cql_history import generate_history

from harness.cassandra.cluster import ClusterOptions, run_cluster
from harness.cassandra.connection import NO_COMPRESSION, ONE, Connection
from harness.cassandra.native import NativeConnection, RequestFailed, Rows
from harness.cassandra.node import Node
from harness.cassandra.release import Release
from harness.server import BINARY, ilion

pytestmark = pytest.mark.ilion_only

KEYSPACE = "fuzz"
# That of Cassandra 2.2. Without it, ilion answers over Thrift as 1.2 does.
CQL_VERSION = "3.3.1"
STATEMENT_COUNT = 150
INDEX_TIMEOUT_SECONDS = 60
# A statement is not sent to ilion if Cassandra fails on it with an internal error, or refuses it
# for a limit that ilion does not have.
INTERNAL_ERROR_KINDS = {0x0000, 0x1300, 0x1500, "Application", "Disconnected", "TimedOut"}
CASSANDRA_LIMITS = re.compile(
    r"IN relations when a collection is selected|when selecting only static columns"
    r"|Cannot page queries with both|Multi-column slice restrictions cannot be used for filtering"
    r"|Cannot mix IF|Duplicate and incompatible conditions"
    r"|IN restrictions are not supported on indexed columns"
    r"|more than one relation if it includes an Equal|strict bound .* over a range of partitions"
    r"|Cannot re-add previously dropped column"
    # These are about a descending clustering column.
    r"|literal for c\d of type|selection: c\d of type"
)
SETTINGS = {
    "commitlog_sync": "batch",
    "commitlog_sync_batch_window_in_ms": 1,
    "commitlog_sync_period_in_ms": None,
}


@dataclass(frozen=True)
class ScriptedTable:
    """A table that a live import must read in a special way, and that few seeds generate."""

    name: str
    statements: list
    has_list: bool = False
    has_simple_names: bool = False


SCRIPTED_TABLES = [
    # Cassandra 2.2 counts the cells of a dropped column in a page, and then omits them.
    ScriptedTable(
        "gone",
        [
            "CREATE TABLE gone (k int, c int, s int static, a set<int>, v int, PRIMARY KEY (k, c))",
            *(
                f"UPDATE gone SET a = {set(range(100))}, v = {c} WHERE k = {k} AND c = {c}"
                for k in range(2)
                for c in range(4)
            ),
            "UPDATE gone SET s = 1 WHERE k = 1",
            "ALTER TABLE gone DROP a",
        ],
    ),
    # Cassandra 3.11 repeats the static cells in each page.
    ScriptedTable(
        "hits",
        [
            "CREATE TABLE hits (k int, c int, s counter static, v counter, PRIMARY KEY (k, c))",
            *(f"UPDATE hits SET s = s + 1, v = v + 1 WHERE k = 0 AND c = {c}" for c in range(60)),
        ],
    ),
    # Cassandra refuses an open slice of names that cannot be empty.
    ScriptedTable(
        "days",
        [
            "CREATE TABLE days (k int, c date, v int, PRIMARY KEY (k, c)) WITH COMPACT STORAGE",
            *(f"INSERT INTO days (k, c, v) VALUES ({n % 3}, {n}, {n})" for n in range(1, 60)),
        ],
        has_simple_names=True,
    ),
]


@dataclass
class Run:
    """What a killed node and ilion replied."""

    node: Node
    tables: list
    differences: list = field(default_factory=list)
    # Of statements: compared over each protocol, accepted by Cassandra, and skipped.
    counts: Counter = field(default_factory=Counter)
    # The results of read_tables, by server.
    contents: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """Failures are equal if their kinds are: a native error code, or a Thrift exception's name."""

    kind: int | str
    message: str = field(compare=False)


class CqlClient:
    """Sends statements to one server, each over its own protocol."""

    def __init__(self, native, thrift_port):
        self.native, self.thrift_port, self.thrift = native, thrift_port, None

    def close(self):
        if self.thrift:
            self.thrift.close()
        self.thrift = None

    def execute(self, statement):
        """Returns a result or a Failure."""
        try:
            if statement.uses_thrift:
                return self.execute_over_thrift(statement)
            return self.native.execute(statement.text, statement.values, statement.page_size)
        except RequestFailed as error:
            return Failure(error.code, str(error))
        except ConnectionError as error:
            self.close()
            return Failure("Disconnected", str(error))

    def execute_over_thrift(self, statement):
        if not self.thrift:
            self.thrift = wire.Client(self.thrift_port, timeout=120)
            assert self.thrift.call("set_cql_version", version=CQL_VERSION) == {}
            assert self.thrift.call("set_keyspace", keyspace=KEYSPACE) == {}
        query = {"query": wire.text(statement.text.encode()), "compression": NO_COMPRESSION}
        if statement.values:
            reply = self.thrift.call("prepare_cql3_query", **query)
            if prepared := reply.get("ok"):
                arguments = {"id": prepared.pop("itemId"), "cl": ONE}
                arguments["values"] = [wire.text(value) for value in statement.values]
                reply = self.thrift.call("execute_prepared_cql3_query", **arguments)
                # Cassandra 2.2 names a marker with a debug dump of its column.
                names = prepared["variable_names"]
                names[:] = (re.sub(r"Column\w+\{name=(.+?), .*", r"\1", name) for name in names)
                reply["prepared"] = prepared
        else:
            reply = self.thrift.call("execute_cql3_query", **query, cl=ONE)
        return Failure(reply["throws"], reply.get("why", "")) if "throws" in reply else reply


def summarize_value(value):
    return f"{crc32(value) % 999}" if value else f"{value}"


def summarize_reply(reply):
    """Returns the metadata and the rows. Each value is a checksum, except for JSON."""
    if isinstance(reply, Rows):
        metadata, rows = reply.columns, reply.rows
    elif isinstance(reply, dict) and "rows" in reply["ok"]:
        metadata = reply.get("prepared"), reply["ok"]["schema"]["value_types"]
        rows = [
            [wire.binary(cell["value"]) if "value" in cell else None for cell in row["columns"]]
            for row in reply["ok"]["rows"]
        ]
    else:
        return reply, None
    if "[json]" in str(metadata):
        return metadata, rows
    return metadata, [" ".join(map(summarize_value, row)) for row in rows]


def describe_difference(statement, expected, actual):
    summaries = summarize_reply(expected), summarize_reply(actual)
    metadata, rows = zip(*summaries, strict=True)
    expected, actual = rows if metadata[0] == metadata[1] else metadata
    return f"{statement}\n  Cassandra: {expected!s:.1500}\n  ilion: {actual!s:.1500}"


def compare_statement(run, clients, statement):
    """Returns whether the replies are equal."""
    # A conditional write has the timestamp of its ballot, which is rounded to milliseconds.
    # So is the time at which Cassandra drops a column.
    delay = 0.002 if " IF " in statement.text or " DROP " in statement.text else 0
    time.sleep(delay)
    # Cassandra 2.2 loses and repeats static cells between pages.
    expected = clients[0].execute(replace(statement, page_size=5000))
    if isinstance(expected, Failure) and (
        expected.kind in INTERNAL_ERROR_KINDS or CASSANDRA_LIMITS.search(expected.message)
    ):
        run.counts["skipped"] += 1
        return True
    actual = clients[1].execute(statement)
    time.sleep(delay)
    run.counts["thrift" if statement.uses_thrift else "native"] += 1
    run.counts["accepted"] += not isinstance(expected, Failure)
    if expected != actual:
        run.differences.append(describe_difference(statement, expected, actual))
    return expected == actual


def generate_json_inserts(connection, table):
    """Inserts rows again from their JSON."""
    for [json] in connection.execute(f"SELECT JSON * FROM {table.name} LIMIT 3").rows:
        literal = json.decode().replace("'", "''")
        for term, values in (("?", [json]), (f"'{literal}'", [])):
            text = f"INSERT INTO {table.name} JSON {term}"
            yield table.wrap_statement(text, values, table.types.values())


def wait_for_indexes(connection, table):
    """Cassandra builds an index after it has replied."""
    deadline = time.monotonic() + INDEX_TIMEOUT_SECONDS
    query = f"SELECT index_name FROM system.\"IndexInfo\" WHERE table_name = '{KEYSPACE}'"
    while True:
        names = [name.decode().split(".")[-1] for [name] in connection.execute(query).rows]
        if sum(name.startswith(f"{table.name}_") for name in names) == len(table.indexes):
            return
        assert time.monotonic() < deadline, (table.indexes, names)
        time.sleep(0.02)


def compare_table(run, clients, table):
    connection = clients[0].native
    history = generate_history(table, STATEMENT_COUNT, lambda: wait_for_indexes(connection, table))
    for statement in chain(history, generate_json_inserts(connection, table)):
        if not compare_statement(run, clients, statement):
            run.differences[-1] += f"\n  in {table.format_definition()}, {table.indexes}"
            # The servers may now hold different data.
            if not statement.text.startswith("SELECT"):
                return


def read_cells(connection, table):
    arguments = {"range": {"start_key": "", "end_key": "", "count": 10_000}, "cl": connection.level}
    # Only this call takes an open slice of names that cannot be empty.
    if table.has_simple_names:
        rows = connection.call("get_paged_slice", cf=table.name, start_column="", **arguments)
    else:
        arguments |= {"parent": {"column_family": table.name}, "predicate": build_slice_range()}
        rows = connection.call("get_range_slices", **arguments)
    # The name of a list's cell has the time of the write.
    return [
        (row["key"], None if table.has_list else cell["name"], cell["value"])
        for row in rows
        for union in row["columns"]
        for cell in union.values()
    ]


def read_tables(tables, thrift_port, native_port, has_thrift_replies=True):
    replies = {}
    with NativeConnection(native_port) as native, Connection(thrift_port) as thrift:
        thrift.call("set_keyspace", keyspace=KEYSPACE)
        for table in SCRIPTED_TABLES + tables:
            query = f"SELECT * FROM {KEYSPACE}.{table.name}"
            result = native.execute(query)
            replies |= {f"columns of {table.name}": result.columns, query: result.rows}
            if has_thrift_replies:
                replies[f"{query} over Thrift"] = select_rows(thrift, query)
                replies[f"cells of {table.name}"] = read_cells(thrift, table)
    return replies


def read_server(tables, server):
    return read_tables(tables, server.address.port, server.native.port)


def run_tool(server, *arguments):
    command = [BINARY, *arguments, "--port", str(server.address.port)]
    result = subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stderr[-1000:]


@pytest.fixture(scope="module", params=["2.2.19", "3.11.19"])
def run(request, pytestconfig, tmp_path_factory):
    release, directory = Release(request.param), tmp_path_factory.mktemp("cql")
    seeds = range(*map(int, pytestconfig.getoption("cql_seeds").split(":")))
    with (
        run_cluster(directory, ClusterOptions(release, settings=SETTINGS)) as [node],
        ilion("--ephemeral", "--native-port", "0") as server,
        NativeConnection(node.native_port) as expected,
        NativeConnection(server.native.port) as actual,
        closing(CqlClient(expected, node.thrift_port)) as cassandra_client,
        closing(CqlClient(actual, server.address.port)) as ilion_client,
    ):
        run = Run(node, [RandomTable(seed, release.series) for seed in seeds])
        replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
        for connection in (expected, actual):
            connection.execute(f"CREATE KEYSPACE {KEYSPACE} WITH replication = {replication}")
            connection.execute(f"USE {KEYSPACE}")
        for text in (text for table in SCRIPTED_TABLES for text in table.statements):
            compare_statement(run, (cassandra_client, ilion_client), Statement(text))
        for index, table in enumerate(run.tables):
            compare_table(run, (cassandra_client, ilion_client), table)
            if index == len(run.tables) // 2:
                node.run_nodetool("flush", KEYSPACE)

        ports = node.thrift_port, node.native_port
        run.contents["Cassandra"] = read_tables(run.tables, *ports, release.series < (3, 0))
        run.contents["ilion"] = read_server(run.tables, server)
        run_tool(server, "export", directory / "export")
        for name, flags in {
            "exported": [directory / "export"],
            "imported": ["--from", f"127.0.0.1:{node.thrift_port}"],
        }.items():
            with ilion("--ephemeral", "--native-port", "0") as target:
                run_tool(target, "import", *flags)
                run.contents[name] = read_server(run.tables, target)
    return run


def test_statements_get_the_same_replies(run):
    print(f"{len(run.tables)} tables, statements: {dict(run.counts)}")
    if run.differences:
        pytest.fail(f"{len(run.differences)} replies differ:\n" + "\n".join(run.differences[:60]))
    assert run.counts["accepted"] > 0.6 * STATEMENT_COUNT * len(run.tables)


@pytest.mark.parametrize("server", ["ilion", "exported", "imported"])
def test_tables_have_the_same_contents(run, server):
    assert_same_replies(run.contents[server], run.contents["Cassandra"])


def test_converted_tables_have_the_same_contents(run):
    with ilion("--config", run.node.config_path, "--native-port", "0") as server:
        assert_same_replies(read_server(run.tables, server), run.contents["Cassandra"])

"""Writes a history on real Cassandra nodes, converts and imports it, and compares the replies."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from history_reads import assert_same_replies, read_replies, select_rows
from history_writes import DEFAULT_TTL, History
from wire import binary

from harness.cassandra.cluster import SUPERUSER, ClusterOptions, run_cluster, wait_until_ready
from harness.cassandra.connection import ALL, QUORUM, CallFailed, Connection
from harness.cassandra.native import NativeConnection
from harness.cassandra.node import Node
from harness.cassandra.release import Release
from harness.server import BINARY, ilion

pytestmark = pytest.mark.ilion_only

FLUSH_COUNT = 3
# With their replication factors. No node has all rows of `partial`.
RING_KEYSPACES = {"partial": 2, "complete": 3}
# A write is acknowledged once a replay would find it, so a kill loses none.
SETTINGS = {
    "commitlog_sync": "batch",
    "commitlog_sync_batch_window_in_ms": 1,
    "commitlog_sync_period_in_ms": None,
    "auto_snapshot": False,
    "hinted_handoff_enabled": False,
}
ACCOUNT_STATEMENTS = [
    "CREATE USER ann WITH PASSWORD 'it''s secret' NOSUPERUSER",
    "CREATE USER root WITH PASSWORD 'root secret' SUPERUSER",
    "CREATE USER former WITH PASSWORD 'former secret'",
    "DROP USER former",
    "GRANT MODIFY ON shop.edges TO ann",
    "GRANT SELECT ON shop.samples TO ann",
    "REVOKE SELECT ON shop.samples FROM ann",
]
ROLE_STATEMENTS = [
    "CREATE ROLE readers",
    "CREATE ROLE 'Night shift' WITH PASSWORD = 'night secret'",
    "CREATE ROLE admins WITH SUPERUSER = true",
    "CREATE ROLE bob WITH LOGIN = true AND PASSWORD = 'bob secret'",
    "CREATE ROLE dropped",
    "GRANT readers TO 'Night shift'",
    "GRANT 'Night shift' TO ann",
    "GRANT admins TO bob",
    "GRANT admins TO ann",
    "REVOKE admins FROM ann",
    "GRANT dropped TO ann",
    "GRANT ALTER ON ROLE dropped TO ann",
    "DROP ROLE dropped",
    "GRANT DESCRIBE ON ALL ROLES TO readers",
    "GRANT AUTHORIZE ON ROLE readers TO ann",
]
ROLE_QUERIES = [
    "LIST USERS",
    "LIST ROLES",
    "LIST ROLES OF ann",
    "LIST ROLES OF ann NORECURSIVE",
    "LIST ALL OF ann",
]
# The first series that has each definition, its name, and the statement that creates it.
UNSUPPORTED_DEFINITIONS = [
    ((1, 2), "typed", """TABLE later.typed (id 'EmptyType' PRIMARY KEY, a int)"""),
    ((3, 11), "periods", "TABLE later.periods (id int PRIMARY KEY, period duration)"),
]


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        versions = metafunc.config.getoption("cassandra").split(",")
        releases = [Release(version) for version in versions]
        metafunc.parametrize("release", releases, ids=versions, scope="module")


def run_import(server, *flags, expected_status=0):
    """Returns what the import printed to stderr."""
    command = [BINARY, "import", "--port", str(server.address.port), *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == expected_status, result.stderr
    return result.stderr


def import_node(node, server, *flags, expected_status=0):
    source_flags = ["--from", f"127.0.0.1:{node.thrift_port}", *flags]
    return run_import(server, *source_flags, expected_status=expected_status)


def format_login_flags(login):
    return ["--from-username", login[0], "--from-password", login[1]]


def read_roles(native_port):
    with NativeConnection(native_port, ("bob", "bob secret")) as connection:
        replies = {query: connection.execute(query).rows for query in ROLE_QUERIES}
    # An import leaves out the superuser that has the stock password.
    return {
        query: [row for row in rows if row[0] != b"cassandra"] for query, rows in replies.items()
    }


@dataclass(frozen=True)
class Migration:
    """A node that was imported into import_directory, and then killed."""

    node: Node
    expected_replies: dict
    # None before 2.2.
    expected_roles: dict | None
    import_directory: Path
    import_log: str
    # Of an import while the node had UNSUPPORTED_DEFINITIONS.
    refusal_log: str
    keyspaces_after_refusal: list

    @contextmanager
    def serve(self, method):
        flags = {
            "converted": ["--config", self.node.config_path],
            "imported": ["--data-dir", self.import_directory, "--users", "--grants"],
        }
        with ilion(*flags[method]) as server:
            yield server


def import_unsupported_definitions(node, connection, series):
    replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
    connection.execute(f"CREATE KEYSPACE later WITH replication = {replication}")
    for first_series, _, statement in UNSUPPORTED_DEFINITIONS:
        if series >= first_series:
            connection.execute(f"CREATE {statement}")
    with ilion("--ephemeral") as server, Connection(server.address.port) as target:
        log = import_node(node, server, *format_login_flags(SUPERUSER), expected_status=1)
        keyspaces = [keyspace["name"] for keyspace in target.call("describe_keyspaces")]
    connection.execute("DROP KEYSPACE later")
    return log, keyspaces


@pytest.fixture(scope="module")
def migration(release, pytestconfig, tmp_path_factory):
    directory = tmp_path_factory.mktemp(release.version)
    options = ClusterOptions(release, requires_login=True, settings=SETTINGS)
    with (
        run_cluster(directory, options) as [node],
        Connection(node.thrift_port, SUPERUSER) as connection,
    ):
        history = History(release.series, "shop", pytestconfig.getoption("history_seed"))
        history.create_schema(connection, replication_factor=1)
        if release.series >= (2, 0):
            history.write_dropped_column()
        refusal = import_unsupported_definitions(node, connection, release.series)
        for _ in range(FLUSH_COUNT):
            history.write_round(connection)
            node.run_nodetool("flush", "shop")
        has_roles = release.series >= (2, 2)
        for statement in ACCOUNT_STATEMENTS + (ROLE_STATEMENTS if has_roles else []):
            connection.execute(statement)
        connection.execute(f"GRANT SELECT ON shop.events TO {'readers' if has_roles else 'ann'}")
        roles = read_roles(node.native_port) if has_roles else None
        history.write_round(connection)
        history.wait_for_short_ttls()

        expected_replies = read_replies(connection, "shop", release.series)
        with ilion("--data-dir", directory / "imported") as server:
            import_log = import_node(node, server, *format_login_flags(SUPERUSER))
    return Migration(node, expected_replies, roles, directory / "imported", import_log, *refusal)


@pytest.fixture(params=["converted", "imported"])
def port(request, migration):
    with migration.serve(request.param) as server:
        yield server.address.port


def test_replies_and_expiry_times_match(migration, port):
    with Connection(port, ("root", "root secret")) as connection:
        assert_same_replies(read_replies(connection, "shop"), migration.expected_replies)


def test_users_keep_their_passwords_and_grants(port):
    with Connection(port, ("ann", "it's secret")) as connection:
        assert select_rows(connection, "SELECT * FROM shop.events")
        connection.execute("DELETE FROM shop.edges WHERE source = 1000")
        for query in ("SELECT * FROM shop.edges", "SELECT * FROM shop.samples"):
            with pytest.raises(CallFailed, match="permission"):
                connection.execute(query)
    for login in [("ann", "other"), ("former", "former secret")]:
        with pytest.raises(CallFailed, match="Authentication"), Connection(port, login):
            pass


@pytest.mark.parametrize("method", ["converted", "imported"])
def test_roles_keep_their_members_and_grants(migration, method):
    if migration.expected_roles is None:
        pytest.skip("roles are from Cassandra 2.2")
    with migration.serve(method) as server:
        assert read_roles(server.native.port) == migration.expected_roles
        login = ("Night shift", "night secret")
        with (
            pytest.raises(CallFailed, match="not permitted"),
            Connection(server.address.port, login),
        ):
            pass


def test_the_default_ttl_is_kept(release, port):
    with Connection(port, ("root", "root secret")) as connection:
        query = "SELECT default_time_to_live FROM system.schema_columnfamilies"
        query += " WHERE keyspace_name = 'shop' AND columnfamily_name = 'samples'"
        [row] = select_rows(connection, query)
    default_ttl = int.from_bytes(binary(row["default_time_to_live"] or ""))
    assert default_ttl == (DEFAULT_TTL if release.series >= (2, 0) else 0)


def test_an_import_names_every_unsupported_definition_and_writes_nothing(release, migration):
    for first_series, name, _ in UNSUPPORTED_DEFINITIONS:
        assert (f"--skip later.{name}" in migration.refusal_log) == (release.series >= first_series)
    assert not {"shop", "later"} & set(migration.keyspaces_after_refusal)


def export_server(migration, method):
    """Returns the definitions by table, and the expiry times by table and cell."""
    with migration.serve(method) as server:
        login_flags = ["--username", "root", "--password", "root secret"]
        command = [BINARY, "export", "-", "--port", str(server.address.port), *login_flags]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    definitions, expiry_times = {}, {}
    for line in map(json.loads, output.splitlines()):
        if family := line.get("family"):
            table = family["name"]
            definitions[table] = family
        row = line.get("row", {})
        for name, _value, _timestamp, *expiry in row.get("cells", []):
            if expiry:
                expiry_times[table, row["key"], row.get("super"), name] = expiry[1]
    return definitions, expiry_times


def test_an_import_and_a_conversion_agree_on_what_no_query_shows(release, migration):
    expected_definitions, expected_times = export_server(migration, "converted")
    definitions, expiry_times = export_server(migration, "imported")
    assert definitions == expected_definitions

    # These tables have cells that ttl() cannot select, whose TTL starts again.
    inexact_tables = {"Indexed", "events", "edges"} | (
        {"Super"} if release.series < (2, 0) else set()
    )
    late_cells = [cell for cell, time in expected_times.items() if expiry_times[cell] > time]
    assert [cell for cell, time in expected_times.items() if expiry_times[cell] < time] == []
    assert {table for table, *_ in late_cells} == inexact_tables
    assert not {binary(f"0x{name}") for *_, name in late_cells} & {b"city", b"zip"}
    for table in definitions:
        is_reported = f"shop.{table}: the source cannot report the expiry" in migration.import_log
        assert is_reported == (table in inexact_tables), migration.import_log


def test_the_last_round_is_converted_from_the_commit_log(migration, tmp_path):
    config_path = tmp_path / "cassandra.yaml"
    commit_log_directory = str(migration.node.directory / "commitlog")
    config = migration.node.config_path.read_text()
    config_path.write_text(config.replace(commit_log_directory, str(tmp_path / "commitlog")))
    flags = ["--config", config_path, "--no-native", "--data-dir", tmp_path / "data"]
    with ilion(*flags) as server, Connection(server.address.port, SUPERUSER) as connection:
        replies = read_replies(connection, "shop")
    assert replies["SELECT * FROM hits"] != migration.expected_replies["SELECT * FROM hits"]


@dataclass(frozen=True)
class Ring:
    """Three killed nodes. The third missed the last round of writes to the keyspace `complete`."""

    nodes: list[Node]
    # By keyspace.
    expected_replies: dict
    # Those of an import from the running nodes and the nodes' own, before that round.
    imported_replies: dict
    replies_at_import: dict


def read_keyspaces(connection, series=None):
    return {keyspace: read_replies(connection, keyspace, series) for keyspace in RING_KEYSPACES}


def import_ring(*flags):
    """Returns the replies of a new server after an import with flags."""
    with ilion("--ephemeral") as server, Connection(server.address.port) as connection:
        run_import(server, *flags)
        return read_keyspaces(connection)


@pytest.fixture(scope="module")
def ring(pytestconfig, tmp_path_factory):
    release, seed = Release(pytestconfig.getoption("ring")), pytestconfig.getoption("history_seed")
    timeouts = {f"{kind}_request_timeout_in_ms": 10_000 for kind in ("read", "range", "write")}
    options = ClusterOptions(release, node_count=3, settings=SETTINGS | timeouts)
    with (
        run_cluster(tmp_path_factory.mktemp("ring"), options) as nodes,
        Connection(nodes[0].thrift_port, level=ALL) as connection,
    ):
        histories = {name: History(release.series, name, seed) for name in RING_KEYSPACES}
        for name, history in histories.items():
            history.create_schema(connection, RING_KEYSPACES[name])
        wait_until_ready(nodes[0], options)
        # Each node coordinates a round, so that the counters have shards of each.
        for node in nodes:
            with Connection(node.thrift_port, level=ALL) as coordinator:
                for history in histories.values():
                    history.write_round(coordinator)
            node.run_nodetool("flush")
        history = histories["complete"]
        history.wait_for_short_ttls()
        replies = read_keyspaces(connection, release.series)
        imported_replies = import_ring("--from", f"127.0.0.1:{nodes[0].thrift_port}")

        # A drain tells the other nodes at once that this one is down.
        nodes[2].run_nodetool("drain")
        nodes[2].kill()
        connection.level = QUORUM
        history.write_round(connection)
        history.wait_for_short_ttls()
        final_replies = replies | {"complete": read_replies(connection, "complete", release.series)}
    return Ring(nodes, final_replies, imported_replies, replies)


def test_a_running_ring_is_imported(ring):
    for keyspace, replies in ring.replies_at_import.items():
        assert_same_replies(ring.imported_replies[keyspace], replies)


@pytest.mark.parametrize("indexes", [(0, 1, 2), (2, 1)], ids=["all", "stale_and_current"])
def test_the_directories_of_a_ring_are_merged(ring, indexes):
    actual = import_ring("--from-directory", *(ring.nodes[index].directory for index in indexes))
    for keyspace, replies in ring.expected_replies.items():
        assert_same_replies(actual[keyspace], replies)


def test_one_node_of_a_ring_is_taken_only_when_that_is_meant(ring):
    node = ring.nodes[0]
    with ilion("--ephemeral") as server:
        log = run_import(server, "--from-directory", node.directory, expected_status=1)
        assert "--allow-partial-ring" in log
    flags = ["--config", node.config_path, "--no-native", "--allow-partial-ring"]
    with ilion(*flags) as server, Connection(server.address.port) as connection:
        assert_same_replies(read_replies(connection, "complete"), ring.expected_replies["complete"])

"""An old application, and its data, can move to a cluster."""

import sys

from generated.cassandra import ttypes as api

from cluster.client import Level, connect, now
from harness.paths import COMPAT_TESTS
from harness.programs import output_of
from harness.server import BINARY, ilion

FAMILIES = {
    "Users": {"column_metadata": [api.ColumnDef(b"city", "UTF8Type", api.IndexType.KEYS)]},
    "Scores": {"column_type": "Super"},
    "Hits": {"default_validation_class": "CounterColumnType"},
}


def test_java_sample_passes_its_tests(gateway):
    tests = COMPAT_TESTS / "tests/test_java_sample.py"
    server = f"--server={gateway.host}:{gateway.port}"
    assert " passed" in output_of(sys.executable, "-m", "pytest", tests, server)


def fill(client):
    for n in range(30):
        key = b"u%d" % n
        client.write("Users", {key: {b"city": b"Oslo" if n < 3 else b"Lima"}})
        expiring = api.Column(b"session", key, now(), ttl=3600)
        client.thrift.insert(key, api.ColumnParent("Users"), expiring, Level.ONE)
        gold = api.Column(b"gold", b"%d" % n, now())
        client.thrift.insert(key, api.ColumnParent("Scores", b"level1"), gold, Level.ONE)
        client.add("Hits", key, b"home", n - 10)


def test_import_copies_an_embedded_store(gateway, client, keyspace):
    with ilion("--ephemeral") as embedded, connect(embedded.address) as source:
        source.create_keyspace(keyspace, FAMILIES)
        fill(source)
        expected = {family: source.scan(family) for family in FAMILIES}
        origin = f"--from={embedded.address.host}:{embedded.address.port}"
        output_of(BINARY, "import", origin, "--port", gateway.port)
        output_of(BINARY, "import", origin, "--port", gateway.port, "--verify-only")

    client.thrift.set_keyspace(keyspace)
    assert [len(rows) for rows in expected.values()] == [30, 30, 30]
    assert {family: client.scan(family) for family in FAMILIES} == expected
    assert client.keys_where("Users", b"city", b"Oslo") == {b"u0", b"u1", b"u2"}

"""A gateway keeps nothing, so another can take its place."""

import signal

import pytest
from generated.cassandra import ttypes as api

from cluster.client import Level, connect

CITY = api.ColumnDef(b"city", "UTF8Type", api.IndexType.KEYS)
USERS = {"comparator_type": "UTF8Type", "comment": "people", "column_metadata": [CITY]}
ROWS = {b"ann": {b"city": b"Oslo"}, b"bob": {b"city": b"Lima"}}


def kill(server):
    server.process.send_signal(signal.SIGKILL)
    assert server.process.wait() == -signal.SIGKILL


@pytest.fixture(autouse=True)
def nothing_is_left_on_the_disk(tmp_path, monkeypatch):
    """The default data directory would be here."""
    monkeypatch.chdir(tmp_path)
    yield
    assert list(tmp_path.iterdir()) == []


def test_replacement_has_the_schema_and_the_data(cluster, keyspace):
    with cluster.gateway() as first, connect(first.address) as client:
        client.create_keyspace(keyspace, {"Users": USERS})
        client.write("Users", ROWS)
        schema = client.thrift.describe_keyspace(keyspace)
        kill(first)

    with cluster.gateway() as second, connect(second.address, keyspace) as client:
        assert client.thrift.describe_keyspace(keyspace) == schema
        assert client.read("Users", ROWS) == ROWS
        assert client.keys_where("Users", b"city", b"Oslo") == {b"ann"}


def test_replacement_has_the_users_and_their_roles(cluster):
    with cluster.gateway("--users") as first, connect(first.address) as client:
        client.log_in("cassandra", "cassandra")
        for statement in (
            b"CREATE USER ann WITH PASSWORD 'secret'",
            b"CREATE ROLE admins WITH SUPERUSER = true AND PASSWORD = 'shared'",
            b"GRANT admins TO ann",
            b"ALTER USER cassandra WITH PASSWORD 'changed'",
        ):
            client.thrift.execute_cql3_query(statement, api.Compression.NONE, Level.QUORUM)
        kill(first)

    with cluster.gateway("--users") as second, connect(second.address) as client:
        for username, wrong_password in [("ann", "guess"), ("cassandra", "cassandra")]:
            with pytest.raises(api.AuthenticationException):
                client.log_in(username, wrong_password)
        with pytest.raises(api.AuthenticationException, match="not permitted"):
            client.log_in("admins", "shared")
        client.log_in("ann", "secret")
        client.thrift.execute_cql3_query(b"CREATE ROLE staff", api.Compression.NONE, Level.QUORUM)
        client.log_in("cassandra", "changed")

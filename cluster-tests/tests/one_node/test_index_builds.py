"""A new index has every row, however long the writes that overlap its creation take."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from generated.cassandra import ttypes as api

from cluster.client import Level, columns, connect
from cluster.cql import cql_session
from cluster.waiting import assert_becomes, retried

CITY = api.ColumnDef(b"city", "UTF8Type", api.IndexType.KEYS)


def has_any_row(client, family):
    first_key = api.KeyRange(start_key=b"", end_key=b"", count=1)
    parent = api.ColumnParent(family)
    return bool(client.thrift.get_range_slices(parent, columns(), first_key, Level.ONE))


def test_index_has_the_rows_of_a_write_that_outlasts_its_build(cluster, client, keyspace):
    client.create_keyspace(keyspace, {"Users": {}})
    rows = {b"%d" % n: {b"name" if n % 400 else b"city": b"Oslo"} for n in range(20_000)}
    with (
        cluster.gateway() as slow_gateway,
        connect(slow_gateway.address, keyspace) as writer,
        ThreadPoolExecutor() as executor,
    ):
        write = executor.submit(writer.write, "Users", rows)
        assert_becomes(lambda: has_any_row(client, "Users"), True)
        slow_gateway.process.send_signal(signal.SIGSTOP)
        try:
            users = client.families(keyspace)["Users"]
            users.column_metadata = [CITY]
            client.thrift.system_update_column_family(users)
            assert len(client.keys_where("Users", b"city", b"Oslo")) < 50, "the write had ended"
        finally:
            slow_gateway.process.send_signal(signal.SIGCONT)
        write.result()
    expected = {key for key, row in rows.items() if b"city" in row}
    assert client.keys_where("Users", b"city", b"Oslo") == expected


def test_gateway_that_cannot_read_the_catalog_serves_reads_but_no_writes(cluster, keyspace):
    rows = {b"ann": {b"city": b"Oslo"}}
    with (
        cluster.gateway("--cluster-keyspace", "unreadable") as gateway,
        connect(gateway.address) as client,
        cql_session(cluster) as cql,
    ):
        client.create_keyspace(keyspace, {"Users": {}})
        client.write("Users", rows)
        cql("DROP TABLE unreadable.catalog")

        def assert_write_is_unavailable():
            with pytest.raises(api.UnavailableException):
                client.write("Users", rows)

        retried(assert_write_is_unavailable, pytest.fail.Exception, api.TimedOutException)
        assert client.read("Users", rows) == rows

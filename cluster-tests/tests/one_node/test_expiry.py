"""Cells with a TTL use the cluster's own expiry."""

import json
import random
import time

import pytest
from generated.cassandra import ttypes as api

from cluster.client import Level, build_batch, columns, define_index, now
from cluster.cql import list_tables
from cluster.waiting import assert_becomes

PARENT = api.ColumnParent("Tokens")


@pytest.fixture
def measure_live_data(cql, client, keyspace):
    """Creates a family, and gives a function for the size of its live data as JSON."""
    other_tables = list_tables(cql)
    client.create_keyspace(keyspace, {"Tokens": define_index(b"owner")})
    tables = list_tables(cql) - other_tables
    return lambda: sum(len(json.dumps(cql(f"SELECT JSON * FROM {table}"))) for table in tables)


def write_row(client, key, row, timestamp=None, ttl=None):
    client.thrift.batch_mutate(build_batch("Tokens", {key: row}, timestamp, ttl), Level.ONE)


def read_ttls(client, key):
    items = client.thrift.get_slice(key, PARENT, columns(), Level.ONE)
    return {item.column.name: item.column.ttl for item in items}


@pytest.mark.parametrize("is_conditional", [False, True], ids=["insert", "cas"])
def test_expired_cells_leave_the_live_data(client, measure_live_data, is_conditional):
    def write_token(key, ttl):
        row = {b"owner": random.randbytes(1000), b"secret": random.randbytes(4000)}
        if is_conditional:
            assert client.cas("Tokens", key, {}, row, ttl).success
        else:
            write_row(client, key, row, ttl=ttl)

    write_token(b"kept", 3600)
    token_size = measure_live_data()
    assert token_size > 5000
    for number in range(20):
        write_token(b"%d" % number, 1)
    assert_becomes(lambda: measure_live_data() // token_size, 1)
    assert [key for key, items in client.scan("Tokens").items() if items] == [b"kept"]


def test_rewrites_at_a_constant_timestamp_store_no_more(client, measure_live_data):
    row = {b"owner": b"ann", b"secret": random.randbytes(100)}
    write_row(client, b"key", row, timestamp=1, ttl=3600)
    first_size = measure_live_data()
    for _ in range(200):
        write_row(client, b"key", row, timestamp=1, ttl=3600)
    assert 100 < measure_live_data() < 2 * first_size
    assert client.read("Tokens", [b"key"]) == {b"key": row}


def test_ttl_is_returned_as_written(client, keyspace):
    """The cluster reports only the time that remains."""
    client.create_keyspace(keyspace, {"Tokens": {}})
    expected = {b"none": None, b"hour": 3600, b"years": 5 * 365 * 86_400, b"longest": 630_720_000}
    for name, ttl in expected.items():
        write_row(client, b"insert", {name: b"earlier"}, ttl=600)
        write_row(client, b"insert", {name: b"value"}, ttl=ttl)
        assert client.cas("Tokens", b"cas", {name: None}, {name: b"value"}, ttl).success
    time.sleep(2)
    assert read_ttls(client, b"insert") == read_ttls(client, b"cas") == expected
    for items in client.scan("Tokens").values():
        assert {item.column.name: item.column.ttl for item in items} == expected


def test_expired_cell_shadows_older_writes(client, keyspace):
    client.create_keyspace(keyspace, {"Tokens": {}})
    timestamp = now()
    write_row(client, b"key", {b"before": b"older"}, timestamp - 1)
    write_row(client, b"key", {b"before": b"newer", b"after": b"newer"}, timestamp, ttl=1)
    assert_becomes(lambda: read_ttls(client, b"key"), {})
    write_row(client, b"key", {b"after": b"older"}, timestamp - 1)
    assert read_ttls(client, b"key") == {}

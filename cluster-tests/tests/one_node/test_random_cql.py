"""Random CQL gets the same replies through a gateway as from the embedded store."""

import time

import pytest
from random_cql import RandomTable
from random_cql_history import generate_history

from harness.cassandra.native import NativeConnection, RequestFailed
from harness.server import ilion

STATEMENT_COUNT = 120


def execute_statement(connection, statement):
    try:
        return connection.execute(statement.text, statement.values, statement.page_size)
    except RequestFailed as error:
        return str(error)


# Seed 14 has a compact table and 15 has counters. The others have static columns, and indexes on
# collections, frozen collections and parts of the primary key.
@pytest.mark.parametrize(
    ("seed", "series"), [(3, (3, 11)), *((seed, (2, 2)) for seed in (6, 8, 14, 15, 17))]
)
def test_replies_are_those_of_the_embedded_store(cluster, seed, series):
    table = RandomTable(seed, series)
    replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
    with (
        cluster.gateway() as gateway,
        ilion("--ephemeral") as embedded,
        NativeConnection(gateway.native.port) as actual,
        NativeConnection(embedded.native.port) as expected,
    ):
        for connection in (actual, expected):
            connection.execute(f"CREATE KEYSPACE random{seed} WITH replication = {replication}")
            connection.execute(f"USE random{seed}")
        for statement in generate_history(table, STATEMENT_COUNT):
            # A conditional write's timestamp is rounded to milliseconds.
            time.sleep(0.002)
            assert execute_statement(actual, statement) == execute_statement(expected, statement)
        query = f"SELECT * FROM {table.name}"
        rows = actual.execute(query)
        assert rows.rows
        assert rows == expected.execute(query)

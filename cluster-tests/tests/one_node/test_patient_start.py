"""A gateway starts although its node does not have the whole catalog table at first."""

from threading import Timer

from cluster.client import connect
from cluster.cql import cql_session


def test_start_waits_for_the_schema_of_the_catalog(cluster):
    replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
    columns = "revision bigint, format int, catalog text, placement text"
    with cql_session(cluster) as cql:
        cql(f"CREATE KEYSPACE late WITH replication = {replication}")
        cql("CREATE TABLE late.catalog (id int PRIMARY KEY) WITH comment = 'The catalog of ilion'")
        completion = Timer(1.5, cql, [f"ALTER TABLE late.catalog ADD ({columns})"])
        completion.start()
        try:
            with (
                cluster.gateway("--cluster-keyspace", "late") as server,
                connect(server.address) as client,
            ):
                assert "system" in [each.name for each in client.thrift.describe_keyspaces()]
        finally:
            completion.join()

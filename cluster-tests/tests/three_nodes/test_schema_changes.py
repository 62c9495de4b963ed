"""A schema change shows in the very next call on another gateway, and spares others' tables."""

import pytest
from generated.cassandra import ttypes as api

from cluster.client import connect
from cluster.cql import cql_session, create_keyspace, replicas_of
from cluster.waiting import assert_becomes

from . import EVERY_NODE

ROWS = {b"ann": {b"city": b"Oslo"}, b"bob": {b"city": b"Lima"}}
LATER = {b"cy": {b"city": b"Oslo"}}


def test_each_change_shows_on_the_other_gateway(gateways, keyspace):
    with connect(gateways[0]) as changer, connect(gateways[1]) as other:
        with pytest.raises(api.InvalidRequestException):
            other.thrift.set_keyspace(keyspace)
        changer.create_keyspace(keyspace, {}, datacenter1=2, datacenter2=1)
        other.thrift.set_keyspace(keyspace)

        changer.thrift.system_add_column_family(api.CfDef(keyspace, "Users"))
        other.write("Users", ROWS)

        users = changer.families(keyspace)["Users"]
        users.column_metadata = [api.ColumnDef(b"city", "UTF8Type", api.IndexType.KEYS)]
        changer.thrift.system_update_column_family(users)
        # A gateway that had not heard of the index would leave this row out of it.
        other.write("Users", LATER)
        for client in (other, changer):
            assert client.keys_where("Users", b"city", b"Oslo") == {b"ann", b"cy"}

        changer.thrift.truncate("Users")
        assert other.scan("Users") == {}
        other.write("Users", LATER)
        assert changer.keys_where("Users", b"city", b"Oslo") == {b"cy"}

        changer.thrift.system_drop_column_family("Users")
        with pytest.raises(api.InvalidRequestException):
            other.write("Users", ROWS)
        assert other.families(keyspace) == {}

        changer.thrift.system_drop_keyspace(keyspace)
        with pytest.raises(api.NotFoundException):
            other.thrift.describe_keyspace(keyspace)


def test_catalog_keeps_its_replicas_beside_a_foreign_table(cluster, capfd):
    with cql_session(cluster) as cql:
        create_keyspace(cql, "mixed", datacenter1=1)
        cql("CREATE TABLE mixed.theirs (id int PRIMARY KEY)")
        with (
            cluster.gateway("--cluster-keyspace", "mixed") as server,
            connect(server.address) as client,
        ):
            client.create_keyspace("Wide", {}, **EVERY_NODE)
            warning = "mixed also has a table that ilion did not make"
            assert_becomes(lambda: warning in capfd.readouterr().err, True)
        assert replicas_of(cql, "mixed") == {"datacenter1": 1}

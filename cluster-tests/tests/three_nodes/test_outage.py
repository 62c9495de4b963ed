"""Node 2, one of the two in datacenter1, is killed under writes and comes back.

The tests must run in this order, and leave the cluster with one node.
"""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from generated.cassandra import ttypes as api
from thrift.Thrift import TApplicationException

from cluster.client import Level, connect
from cluster.cql import cql_session, create_keyspace, replicas_of
from cluster.nodes import GOSSIP_PORT, nodes
from cluster.waiting import assert_becomes, retried

from . import EVERY_NODE, FAILURES

PROBE = {b"probe": {b"name": b"value"}}
# Longer than the driver's longest pause before it connects to a node again.
RECONNECTION_SECONDS = 12


class Writer:
    """Writes new rows at QUORUM. One that fails is sent again, as an application would."""

    def __init__(self, client, name):
        self.client = client
        self.keys = (b"%s %d" % (name, number) for number in itertools.count())
        self.acknowledged = {}

    def write(self, count):
        for key in itertools.islice(self.keys, count):
            row = {key: {b"name": key}}
            retried(partial(self.client.write, "Rows", row, Level.QUORUM), *FAILURES)
            self.acknowledged |= row

    def write_until(self, event):
        while not event.is_set():
            self.write(1)


@pytest.fixture(scope="module", autouse=True)
def narrow_catalog(cluster):
    """Gives the flags for a catalog that only node 3 had when it was last written."""
    flags = ["--cluster-keyspace", "narrow"]
    with cql_session(cluster) as cql:
        create_keyspace(cql, "narrow", datacenter2=1)
        with cluster.gateway(*flags) as server, connect(server.address) as client:
            client.create_keyspace("Wide", {"Rows": {}}, **EVERY_NODE)
            client.write("Rows", PROBE, Level.ALL)
            assert_becomes(lambda: replicas_of(cql, "narrow"), EVERY_NODE)
            # The last replica is filled just after it is added.
            time.sleep(2)
    return flags


@pytest.fixture(scope="module")
def acknowledged(clients):
    """Kills the node while both gateways take writes, and returns all the rows they accepted."""
    first, second = writers = [Writer(client, b"%d" % n) for n, client in enumerate(clients)]
    is_dead = threading.Event()

    for writer in writers:
        writer.write(100)
    with ThreadPoolExecutor() as threads:
        writing = [threads.submit(writer.write_until, is_dead) for writer in writers]
        try:
            nodes("kill", "2")
        finally:
            is_dead.set()
    for thread in writing:
        thread.result()
    for writer in writers:
        writer.write(100)
    return first.acknowledged | second.acknowledged


def assert_unavailable(call):
    """The other nodes wait for a dead one, and time out, until they have given it up."""
    with pytest.raises(api.UnavailableException):
        retried(call, api.TimedOutException)


def test_no_acknowledged_write_is_lost(clients, acknowledged):
    for client in clients:
        read = partial(client.read, "Rows", acknowledged, Level.QUORUM)
        assert retried(read, api.TimedOutException) == acknowledged


@pytest.mark.usefixtures("acknowledged")
def test_all_is_unavailable(clients):
    for client in clients:
        assert_unavailable(partial(client.write, "Rows", PROBE, Level.ALL))
        assert_unavailable(partial(client.read, "Rows", PROBE, Level.ALL))


@pytest.mark.usefixtures("acknowledged")
def test_local_quorum_needs_only_the_data_centre_of_the_gateway(clients):
    in_damaged_centre, in_whole_centre = clients
    assert_unavailable(partial(in_damaged_centre.write, "Rows", PROBE, Level.LOCAL_QUORUM))
    assert_unavailable(partial(in_whole_centre.write, "Rows", PROBE, Level.EACH_QUORUM))

    rows = {b"local": {b"name": b"value"}}
    in_whole_centre.write("Rows", rows, Level.LOCAL_QUORUM)
    assert in_whole_centre.read("Rows", rows, Level.LOCAL_QUORUM) == rows


@pytest.mark.usefixtures("acknowledged")
def test_partly_applied_increments_are_not_reported_as_unavailable(gateways, keyspace):
    """A client would take that to mean that it can send them all again."""
    with connect(gateways[0]) as client:
        counters = {"default_validation_class": "CounterColumnType"}
        client.create_keyspace(keyspace, {"Hits": counters}, datacenter1=1)
        increment = api.ColumnOrSuperColumn(counter_column=api.CounterColumn(b"views", 1))
        batch = {b"%d" % number: {"Hits": [api.Mutation(increment)]} for number in range(30)}
        with pytest.raises(api.TimedOutException):
            client.thrift.batch_mutate(batch, Level.ONE)


@pytest.mark.usefixtures("acknowledged")
def test_no_index_is_built_while_a_replica_is_down(clients, replicated_keyspace):
    """That replica could hold the only copy of a row."""
    rows = clients[0].families(replicated_keyspace)["Rows"]
    rows.column_metadata = [api.ColumnDef(b"name", "BytesType", api.IndexType.KEYS)]
    with pytest.raises(TApplicationException, match="replicas"):
        clients[0].thrift.system_update_column_family(rows)
    assert not clients[1].families(replicated_keyspace)["Rows"].column_metadata


@pytest.mark.usefixtures("acknowledged")
def test_returned_node_that_lacks_a_new_family_is_passed_over(gateways, keyspace, monkeypatch):
    """The family's one replica is in datacenter2, so node 2 would only pass requests on."""
    with connect(gateways[0]) as client:
        counters = {"default_validation_class": "CounterColumnType"}
        client.create_keyspace(keyspace, {"Rows": {}, "Hits": counters}, datacenter2=1)
        # A node takes a moment to fetch the schema when it returns. This makes the moment last.
        others = f"127.0.0.1:{GOSSIP_PORT},127.0.0.3:{GOSSIP_PORT}"
        deaf = f"-Dcassandra.skip_schema_check_for_endpoints={others}"
        monkeypatch.setenv("JAVA_TOOL_OPTIONS", deaf)
        nodes("restart", "2")

        end, added = time.monotonic() + RECONNECTION_SECONDS, 0
        while time.monotonic() < end:
            added += 1
            row = {b"%d" % added: {b"a": b"1", b"b": b"2"}}
            client.write("Rows", row)
            assert client.read("Rows", row) == row
            client.add("Hits", b"page", b"views", 1)
        assert client.counters("Hits", b"page") == {b"views": added}


def test_returned_node_serves_the_writes_that_it_missed(clients, acknowledged):
    read = partial(clients[0].read, "Rows", acknowledged)
    nodes("restart", "2")
    # Hints come in their own time, whereas this read repairs the node before it returns.
    assert retried(partial(read, Level.ALL), *FAILURES) == acknowledged

    nodes("kill", "1")
    nodes("kill", "3")
    assert retried(partial(read, Level.ONE), *FAILURES) == acknowledged


def test_catalog_that_began_on_another_node_is_on_the_last_one(cluster, clients, narrow_catalog):
    assert_unavailable(partial(clients[0].read, "Rows", PROBE, Level.QUORUM))
    with cluster.gateway(*narrow_catalog) as server, connect(server.address, "Wide") as client:
        assert client.read("Rows", PROBE, Level.ONE) == PROBE

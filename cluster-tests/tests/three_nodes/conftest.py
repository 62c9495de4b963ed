import pytest

from cluster.client import connect, new_keyspace_name
from cluster.cql import cql_session, replicas_of
from cluster.nodes import started
from cluster.waiting import assert_becomes

from . import EVERY_NODE

FAMILIES = {"Rows": {}, "Hits": {"default_validation_class": "CounterColumnType"}}


@pytest.fixture(scope="package")
def cluster():
    """With periodic sync, SIGKILL would lose a node's last 100 ms of acknowledged writes."""
    durability = {"commitlog_sync": "batch", "commitlog_sync_period": "0ms"}
    with started("datacenter1", "datacenter1", "datacenter2", **durability) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def gateways(cluster):
    """One in each data centre."""
    with (
        cluster.gateway("--datacenter", "datacenter1") as first,
        cluster.gateway("--datacenter", "datacenter2") as second,
    ):
        yield first.address, second.address


@pytest.fixture(scope="package")
def replicated_keyspace(cluster, gateways):
    """Every node has a copy of each of its rows, and of the catalog."""
    name = new_keyspace_name()
    with connect(gateways[0]) as client:
        client.create_keyspace(name, FAMILIES, **EVERY_NODE)
    # The first gateway may have started before its node knew of all the others.
    with cql_session(cluster) as cql:
        assert_becomes(lambda: replicas_of(cql, "ilion"), EVERY_NODE)
    return name


@pytest.fixture(scope="module")
def clients(gateways, replicated_keyspace):
    """One for each gateway, in the replicated keyspace."""
    with (
        connect(gateways[0], replicated_keyspace) as first,
        connect(gateways[1], replicated_keyspace) as second,
    ):
        yield first, second


def pytest_collection_modifyitems(items):
    """The outage comes last, because it leaves no cluster for other tests."""
    items.sort(key=lambda item: item.path.name == "test_outage.py")

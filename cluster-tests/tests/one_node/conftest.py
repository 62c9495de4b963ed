import pytest

from cluster.client import connect
from cluster.cql import cql_session
from cluster.nodes import started


@pytest.fixture(scope="package")
def tombstone_limit(pytestconfig):
    return pytestconfig.option.tombstone_limit


@pytest.fixture(scope="package")
def cluster(tombstone_limit):
    """It takes only TLS and logins, so every test here shows that a gateway does both."""
    with started(
        "datacenter1",
        secure=True,
        tombstone_failure_threshold=tombstone_limit,
        # ScyllaDB's default limits for IN. Cassandra does not apply them to a superuser.
        in_select_cartesian_product_fail_threshold=100,
        partition_keys_in_select_fail_threshold=100,
    ) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def cql(cluster):
    with cql_session(cluster) as execute:
        yield execute


@pytest.fixture(scope="package")
def gateway(cluster):
    with cluster.gateway() as server:
        yield server.address


@pytest.fixture
def client(gateway):
    with connect(gateway) as client:
        yield client

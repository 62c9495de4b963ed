import pytest

from cluster.client import new_keyspace_name


def pytest_addoption(parser):
    parser.addoption("--history-seconds", type=float, default=40, help="duration of the faults")
    parser.addoption("--history-seed", type=int, default=1, help="seed of the calls and the faults")
    parser.addoption("--format-1-binary", help="records the upgrade's fixture with this ilion")
    parser.addoption(
        "--tombstone-limit",
        type=int,
        default=2000,
        help="the single node's tombstone_failure_threshold, which its tests scale with",
    )


@pytest.fixture
def keyspace():
    """An unused name, so that tests can share a cluster."""
    return new_keyspace_name()

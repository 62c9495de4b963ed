import os
import secrets

import pytest

from harness.server import BINARY, Address, ilion


def pytest_addoption(parser):
    parser.addoption(
        "--server",
        type=Address.parse,
        metavar="HOST:PORT",
        help="test this running server in place of ilion; the tests leave their keyspaces in it",
    )
    parser.addoption(
        "--cassandra",
        default="1.2.19,2.2.19,3.11.19",
        metavar="VERSION,...",
        help="the releases from 1.2 on whose history is converted and imported",
    )
    parser.addoption("--ring", default="1.2.19", metavar="VERSION", help="that of the three nodes")
    parser.addoption("--history-seed", default="1", metavar="SEED")
    parser.addoption(
        "--cql-seeds",
        default="0:24",
        metavar="START:END",
        help="the seeds of the random CQL tables that are compared with Cassandra's",
    )


def pytest_configure():
    # The helpers in rigs read it too, from other directories.
    os.environ["ILION_BINARY"] = str(BINARY)


def pytest_collection_modifyitems(config, items):
    if config.getoption("server"):
        dropped = [item for item in items if item.get_closest_marker("ilion_only")]
        config.hook.pytest_deselected(items=dropped)
        items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="module")
def address(pytestconfig, tmp_path_factory):
    """The server under test: a fresh ilion for each file, unless --server names another."""
    if given := pytestconfig.getoption("server"):
        yield given
    else:
        with ilion("--data-dir", tmp_path_factory.mktemp("data")) as server:
            yield server.address


@pytest.fixture(scope="class")
def keyspace():
    """An unused name, so that clients and runs can share a server."""
    return f"compat_{secrets.token_hex(6)}"

"""What a gateway of format 1 wrote comes across whole, although the migration is killed twice.

The fixture has the SSTables that such a gateway left, and its replies. `--format-1-binary` records
it again, and then upgrades the live tables in place of a copy.
"""

import json
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from generated.cassandra import ttypes as api

from cluster.client import connect
from cluster.cql import list_tables
from cluster.nodes import CLUSTER_TESTS
from cluster.upgrade.archive import load_keyspaces, save_keyspaces
from cluster.upgrade.data import KEYSPACE, read_replies, run_after_upgrade, write_data
from harness.programs import TIMEOUT_SECONDS
from harness.server import BINARY

FIXTURE = CLUSTER_TESTS / "fixtures/format-1"
FLAGS = ["--users", "--cluster-keyspace", "format1"]


@contextmanager
def log_in_to_new_gateway(cluster):
    with cluster.gateway(*FLAGS) as server, connect(server.address) as client:
        client.log_in("cassandra", "cassandra")
        yield client


def list_keyspaces(cql):
    return {table.split('"')[1] for table in list_tables(cql)}


def record_fixture(cluster, cql, directory):
    """Returns the expected replies for a second copy of the data, which it leaves on the node."""
    other_keyspaces = list_keyspaces(cql)
    with log_in_to_new_gateway(cluster) as client:
        write_data(client)
        keyspaces = list_keyspaces(cql) - other_keyspaces
        save_keyspaces(keyspaces, directory / "keyspaces")
        replies = run_after_upgrade(client)
    (directory / "replies.json").write_text(json.dumps(replies))
    shutil.make_archive(FIXTURE, "xztar", directory)

    for keyspace in keyspaces:
        cql(f"DROP KEYSPACE {keyspace}")
    with log_in_to_new_gateway(cluster) as client:
        write_data(client)
        return replies | {"first": read_replies(client)}


@pytest.fixture(scope="module")
def expected_replies(cluster, cql, pytestconfig, tmp_path_factory):
    """Puts the data of format 1 on the node."""
    directory = tmp_path_factory.mktemp("format-1")
    if binary := pytestconfig.option.format_1_binary:
        with patch("harness.server.BINARY", Path(binary)):
            return record_fixture(cluster, cql, directory)
    shutil.unpack_archive(f"{FIXTURE}.tar.xz", directory)
    load_keyspaces(cql, directory / "keyspaces")
    return json.loads((directory / "replies.json").read_text())


def kill_migration(cluster, is_point_reached):
    """Runs a starting gateway a few milliseconds at a time, until `is_point_reached`."""
    command = [BINARY, "serve", "--port", "0", *cluster.flags, *FLAGS]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            while not is_point_reached():
                assert process.poll() is None
                assert time.monotonic() < deadline
                process.send_signal(signal.SIGCONT)
                time.sleep(0.005)
                process.send_signal(signal.SIGSTOP)
        finally:
            process.kill()
        assert process.stdout.read() == b"", "the migration ended before the kill"


@pytest.fixture(scope="module")
def upgraded_client(cluster, cql, expected_replies):
    def count_writes():
        """Returns the node's count of writes to each table of the data."""
        rows = cql("SELECT JSON * FROM system_views.local_write_latency")
        rows = [row for row in rows if KEYSPACE.lower() in row["keyspace_name"]]
        return Counter({row["table_name"]: row["count"] for row in rows})

    initial_counts = count_writes()

    def list_written_tables():
        return (count_writes() - initial_counts).keys()

    # First while it rewrites a table in place, and then while it fills a new one.
    kill_migration(cluster, list_written_tables)
    kill_migration(cluster, lambda: list_written_tables() - initial_counts.keys())
    with log_in_to_new_gateway(cluster) as client:
        client.thrift.set_keyspace(KEYSPACE)
        yield client


def test_replies_are_those_of_format_1(upgraded_client, expected_replies, subtests):
    for phase, replies in run_after_upgrade(upgraded_client).items():
        assert replies.keys() == expected_replies[phase].keys()
        for call, items in replies.items():
            with subtests.test(phase=phase, call=call):
                assert items == expected_replies[phase][call]


@pytest.mark.usefixtures("upgraded_client")
def test_users_keep_their_passwords(cluster):
    with log_in_to_new_gateway(cluster) as client:
        client.log_in("ann", "secret")
        with pytest.raises(api.AuthenticationException):
            client.log_in("ann", "guess")

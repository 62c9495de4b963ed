"""`--schema` takes effect whole, and once, whatever other gateways do."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from cluster.client import connect
from harness.server import BINARY

FIRST_SCRIPT = "create keyspace First; use First; create column family Users;"
SECOND_SCRIPT = "create keyspace Second;"


def list_user_keyspaces(server):
    with connect(server.address) as client:
        names = {keyspace.name for keyspace in client.thrift.describe_keyspaces()}
    return {name for name in names if not name.startswith("system")}


def test_gateways_that_start_together_run_the_scripts_once(cluster, tmp_path):
    script = tmp_path / "schema.txt"
    script.write_text(FIRST_SCRIPT + SECOND_SCRIPT)
    catalog_flags = ["--cluster-keyspace", "together"]
    with ExitStack() as stack, ThreadPoolExecutor() as executor:
        stack.enter_context(cluster.gateway(*catalog_flags))
        gateways = [cluster.gateway(*catalog_flags, "--schema", script) for _ in range(3)]
        for server in executor.map(stack.enter_context, gateways):
            assert list_user_keyspaces(server) == {"First", "Second"}


def test_scripts_of_a_killed_gateway_are_hidden_and_then_run_again(cluster, tmp_path):
    first, second = tmp_path / "first.txt", tmp_path / "second.txt"
    first.write_text(FIRST_SCRIPT)
    os.mkfifo(second)
    catalog_flags = ["--cluster-keyspace", "interrupted"]
    schema_flags = [*catalog_flags, "--schema", first, "--schema", second]
    command = [BINARY, "serve", "--port", "0", *cluster.flags, *schema_flags]
    # The FIFO opens when the gateway, having run the first script, reads the second.
    with subprocess.Popen(command) as killed, second.open("w"):
        killed.kill()
    second.unlink()
    second.write_text(SECOND_SCRIPT)

    with cluster.gateway(*catalog_flags) as other:
        assert list_user_keyspaces(other) == set()
        with cluster.gateway(*schema_flags) as restarted:
            assert list_user_keyspaces(restarted) == {"First", "Second"}
        assert list_user_keyspaces(other) == {"First", "Second"}

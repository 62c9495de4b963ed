"""Configures and starts a ring of nodes."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.cassandra.connection import CallFailed, Connection
from harness.cassandra.node import Node
from harness.cassandra.release import Release

START_TIMEOUT_SECONDS = 300
SUPERUSER = ("cassandra", "cassandra")


@dataclass(frozen=True)
class ClusterOptions:
    release: Release
    node_count: int = 1
    requires_login: bool = False
    heap_size: str = "512m"
    uses_full_jit: bool = False
    # These replace the generated entries of cassandra.yaml. None removes an entry.
    settings: dict[str, Any] = field(default_factory=dict)


def get_node(directory: Path, number: int) -> Node:
    return Node(directory.resolve() / f"node{number}")


def list_nodes(directory: Path) -> list[Node]:
    return [Node(path) for path in sorted(directory.resolve().glob("node[0-9]*"))]


def start_cluster(directory: Path, options: ClusterOptions) -> list[Node]:
    """Starts nodes on the data in directory, if any, and waits until they serve as one ring."""
    if any(node.is_running() for node in list_nodes(directory)):
        raise RuntimeError(f"nodes are already running in {directory}")
    options.release.install()
    nodes = [get_node(directory, index + 1) for index in range(options.node_count)]
    jvm_flags = [f"-Xms{options.heap_size}", f"-Xmx{options.heap_size}"]
    if not options.uses_full_jit:
        jvm_flags.append("-XX:TieredStopAtLevel=1")
    with ExitStack() as ports, ExitStack() as on_failure:
        storage_port = ports.enter_context(_reserve_port())
        for index, node in enumerate(nodes):
            settings = _build_settings(options, index, node.directory)
            settings |= {
                "storage_port": storage_port,
                "rpc_port": ports.enter_context(_reserve_port()),
            }
            if options.release.series >= (1, 2):
                settings["native_transport_port"] = ports.enter_context(_reserve_port())
            jmx_port = ports.enter_context(_reserve_port())
            node.launch(options.release, settings | options.settings, jmx_port, jvm_flags)
            on_failure.callback(node.kill)
        for node in nodes:
            wait_until_ready(node, options)
        on_failure.pop_all()
    return nodes


@contextmanager
def run_cluster(directory: Path, options: ClusterOptions) -> Iterator[list[Node]]:
    """Runs the nodes until the block ends, and then kills them."""
    nodes = start_cluster(directory, options)
    try:
        yield nodes
    finally:
        for node in nodes:
            node.kill()


@contextmanager
def _reserve_port() -> Iterator[int]:
    """Yields a free port. Until the block ends, only a socket with SO_REUSEADDR can bind it."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


def _build_settings(options: ClusterOptions, index: int, directory: Path) -> dict[str, Any]:
    """Returns the entries of cassandra.yaml for the node at index, without its ports."""
    series = options.release.series
    addresses = [f"127.0.0.{number + 1}" for number in range(options.node_count)]
    partitioner = "Murmur3Partitioner" if series >= (1, 2) else "RandomPartitioner"
    settings: dict[str, Any] = {
        "cluster_name": "ilion tests",
        "partitioner": f"org.apache.cassandra.dht.{partitioner}",
        "endpoint_snitch": "org.apache.cassandra.locator.SimpleSnitch",
        "auto_bootstrap": False,
        "listen_address": addresses[index],
        "rpc_address": "127.0.0.1",
        "data_file_directories": [str(directory / "data")],
        "commitlog_directory": str(directory / "commitlog"),
        "saved_caches_directory": str(directory / "saved_caches"),
        "commitlog_sync": "periodic",
        "commitlog_sync_period_in_ms": 10_000,
    }
    if options.node_count > 1:
        first_token, token_count = (-(2**63), 2**64) if series >= (1, 2) else (0, 2**127)
        settings["initial_token"] = str(first_token + 1 + token_count // len(addresses) * index)
    if series >= (0, 8):
        provider = "org.apache.cassandra.locator.SimpleSeedProvider"
        parameters = [{"seeds": ",".join(addresses)}]
        settings["seed_provider"] = [{"class_name": provider, "parameters": parameters}]
    else:
        settings["seeds"] = addresses
    if series >= (1, 2):
        # The default timeouts are too short for a JVM that shares its cores.
        timeouts = ["read_request", "range_request", "write_request", "request"]
        settings |= {f"{name}_timeout_in_ms": 60_000 for name in timeouts}
        # Late releases of 3.11 accept no counter writes without the native transport.
        settings |= {"start_rpc": True, "start_native_transport": True}
    else:
        settings["rpc_timeout_in_ms"] = 60_000
    if series >= (2, 1):
        settings["counter_write_request_timeout_in_ms"] = 60_000
    if options.requires_login:
        settings["authenticator"] = "org.apache.cassandra.auth.PasswordAuthenticator"
        settings["authorizer"] = "org.apache.cassandra.auth.CassandraAuthorizer"
    return settings


def wait_until_ready(node: Node, options: ClusterOptions) -> None:
    """Waits until node accepts a login, and sees every node with its own schema version."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not _is_ready(node, options):
        if not node.is_running() or time.monotonic() > deadline:
            log_tail = "\n".join(node.log_path.read_text().splitlines()[-30:])
            raise RuntimeError(f"the node did not start; {node.log_path} ends with:\n{log_tail}")
        time.sleep(0.2)


def _is_ready(node: Node, options: ClusterOptions) -> bool:
    try:
        with Connection(
            node.thrift_port, SUPERUSER if options.requires_login else None
        ) as connection:
            versions = connection.call("describe_schema_versions")
    except OSError, CallFailed:
        return False
    node_counts = [len(addresses) for addresses in versions.values()]
    return "UNREACHABLE" not in versions and node_counts == [options.node_count]

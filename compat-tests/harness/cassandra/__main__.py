"""Runs real Cassandra nodes of any release from 0.7 to 3.11, on loopback."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness.cassandra.cluster import ClusterOptions, get_node, list_nodes, start_cluster
from harness.cassandra.release import Release


def parse_setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    try:
        return key, json.loads(value)
    except json.JSONDecodeError:
        return key, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cassandra", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    start = commands.add_parser("start", help="start nodes, and print their Thrift addresses")
    start.add_argument("release", type=Release, help="a version of cassandra-all, such as 2.2.19")
    start.add_argument("directory", type=Path, help="holds node1, node2...; their data is kept")
    start.add_argument("--nodes", type=int, default=1, choices=range(1, 10), metavar="COUNT")
    start.add_argument("--auth", action="store_true", help="require logins; from 1.2")
    start.add_argument("--heap", default=ClusterOptions.heap_size, metavar="SIZE")
    start.add_argument("--full-jit", action="store_true", help="for benchmarks; starts slower")
    start.add_argument(
        "--set",
        type=parse_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an entry of cassandra.yaml; VALUE is JSON or a string",
    )

    nodetool = commands.add_parser("nodetool", help="run the release's own nodetool")
    nodetool.add_argument("--node", type=int, default=1, metavar="NUMBER")
    nodetool.add_argument("directory", type=Path)
    nodetool.add_argument("arguments", nargs=argparse.REMAINDER)

    kill = commands.add_parser("kill", help="send SIGKILL to the nodes")
    kill.add_argument("directory", type=Path)
    return parser.parse_args()


def run_command(arguments: argparse.Namespace) -> None:
    match arguments.command:
        case "start":
            options = ClusterOptions(
                arguments.release,
                node_count=arguments.nodes,
                requires_login=arguments.auth,
                heap_size=arguments.heap,
                uses_full_jit=arguments.full_jit,
                settings=dict(arguments.set),
            )
            for node in start_cluster(arguments.directory, options):
                print(f"127.0.0.1:{node.thrift_port}")
        case "nodetool":
            get_node(arguments.directory, arguments.node).run_nodetool(*arguments.arguments)
        case "kill":
            for node in list_nodes(arguments.directory):
                node.kill()


try:
    run_command(parse_arguments())
except (OSError, RuntimeError) as error:
    sys.exit(f"cassandra: {error}")
except subprocess.CalledProcessError as error:
    sys.exit(error.returncode)

#!/usr/bin/env python3.15
"""Compares the rates of two ilion binaries. docs/performance.md has the method."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from signal import SIGCONT, SIGSTOP, Signals

TURN_SECONDS = 0.025
WARM_UP_SECONDS = 0.5
MIN_ROUND_COUNT = 3
# A workload gets more rounds while this ratio is within two standard errors of its own.
THRESHOLD_RATIO = 0.97


@dataclass
class Server:
    process: subprocess.Popen[str]
    stress_flags: list[str]
    result_path: Path


@dataclass
class Workload:
    group: str
    name: str
    ratios: list[float] = field(default_factory=list)

    def get_standard_error(self) -> float:
        return float(statistics.stdev(self.ratios) / len(self.ratios) ** 0.5)

    def needs_round(self) -> bool:
        if len(self.ratios) < MIN_ROUND_COUNT:
            return True
        return abs(statistics.mean(self.ratios) - THRESHOLD_RATIO) < 2 * self.get_standard_error()


def run_quietly(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@contextmanager
def run_loaded_server(arguments: argparse.Namespace, side: str, group: str) -> Iterator[Server]:
    binary = getattr(arguments, side)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command = [binary, "serve", "--port", "0"]
        if arguments.cluster:
            command += ["--cluster", arguments.cluster, "--cluster-keyspace", f"ilion_{side}"]
        else:
            command += ["--data-dir", directory / "data", "--commitlog-sync", arguments.sync]
        log = stack.enter_context((directory / "log").open("w"))
        process = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        )
        stack.callback(process.kill)
        assert process.stdout is not None
        port, native_port = (word.split(":")[-1] for word in process.stdout.readline().split()[2:])
        flags = ["--port", port, "--native-port", native_port, "--scale", arguments.scale]
        run_quietly(arguments.new, "stress", "load", group, *flags)
        if not arguments.cluster:
            for operation in "flush", "compact":
                run_quietly(binary, "nodetool", "--port", port, operation)
        yield Server(process, flags, directory / "result.json")


def signal_pairs(pairs: list[tuple[Server, subprocess.Popen[bytes]]], signal: Signals) -> None:
    for server, client in pairs:
        server.process.send_signal(signal)
        client.send_signal(signal)


def measure_rates(arguments: argparse.Namespace, name: str, servers: list[Server]) -> list[float]:
    """Each server and its client are frozen during the other's turns."""
    command = [arguments.new, "stress", "run", name]
    command += ["--warm-up", str(WARM_UP_SECONDS), "--duration", arguments.seconds]
    clients = [
        subprocess.Popen(
            [*command, *server.stress_flags, "--json", server.result_path],
            stdout=subprocess.DEVNULL,
        )
        for server in servers
    ]
    pairs = list(zip(servers, clients, strict=True))
    try:
        signal_pairs(pairs, SIGSTOP)
        while any(client.poll() is None for client in clients):
            for pair in pairs:
                signal_pairs([pair], SIGCONT)
                time.sleep(TURN_SECONDS)
                signal_pairs([pair], SIGSTOP)
    finally:
        signal_pairs(pairs, SIGCONT)
    if any(client.returncode for client in clients):
        raise RuntimeError(f"workload {name} failed")
    return [json.loads(server.result_path.read_text())["results"][0]["rate"] for server in servers]


def run_round(arguments: argparse.Namespace, workloads: list[Workload], is_swapped: bool) -> None:
    """Runs workloads of one group on new processes. Two of one binary differ by a few percent."""
    sides = ["new", "old"] if is_swapped else ["old", "new"]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(run_loaded_server(arguments, side, workloads[0].group))
            for side in sides
        ]
        for workload in workloads:
            rates = dict(zip(sides, measure_rates(arguments, workload.name, servers), strict=True))
            workload.ratios.append(rates["new"] / rates["old"])
            print(f"{workload.name}: {workload.ratios[-1]:.3f}", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path, help="also the client of both")
    parser.add_argument("names", nargs="*", metavar="workload", help="or a group; default: all")
    parser.add_argument("--max-rounds", type=int, default=12)
    parser.add_argument("--seconds", default="2", help="of each round, for both together")
    parser.add_argument("--scale", default="0.1")
    parser.add_argument("--sync", default="periodic")
    parser.add_argument("--cluster", metavar="HOST:PORT", help="compare gateways to this node")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    listed = (line.split() for line in run_quietly(arguments.new, "stress", "list").splitlines())
    workloads = [
        Workload(group, name)
        for group, name, *_ in listed
        if not arguments.names or {group, name} & set(arguments.names)
    ]
    for round_index in range(max(arguments.max_rounds, MIN_ROUND_COUNT)):
        undecided = [workload for workload in workloads if workload.needs_round()]
        for _, members in groupby(undecided, key=lambda workload: workload.group):
            run_round(arguments, list(members), is_swapped=round_index % 2 == 1)
    for workload in workloads:
        ratio, error = statistics.mean(workload.ratios), workload.get_standard_error()
        print(f"{workload.name:24}{ratio:.3f} ± {error:.3f}  {len(workload.ratios)} rounds")


if __name__ == "__main__":
    main()

"""Measures the conversion of Cassandra's files, against `nodetool upgradesstables -a`."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from conversion_data import GIBIBYTE, KEYSPACE, generate_node, load_node, run_node

from harness.cassandra.cluster import get_node
from harness.cassandra.release import Release
from harness.server import BINARY


def list_data_files(directory: Path) -> set[Path]:
    return set((get_node(directory, 1).directory / "data" / KEYSPACE).glob("*/*-Data.db"))


def read_data_files(directory: Path) -> set[Path]:
    os.sync()
    paths = list_data_files(directory)
    for path in paths:
        # Cassandra deletes a replaced file some time after the rewrite.
        with suppress(FileNotFoundError):
            path.read_bytes()
    return paths


def print_input(directory: Path) -> None:
    paths = list_data_files(directory)
    size = sum(path.stat().st_size for path in paths)
    print(f"input: {size / GIBIBYTE:.2f} GiB in {len(paths)} data files", flush=True)


def time_conversion(directory: Path) -> float:
    """Returns the seconds from the start of the process to its ready line."""
    with tempfile.TemporaryDirectory(dir=directory) as output_directory:
        command: list[str | Path] = [BINARY, "serve", "--port", "0", "--data-dir", output_directory]
        command += ["--config", get_node(directory, 1).config_path]
        start_time = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                if not process.stdout.readline().startswith("ilion ready"):
                    raise RuntimeError("the conversion failed")
                seconds = time.monotonic() - start_time
                [peak] = re.findall(
                    r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()
                )
            finally:
                process.kill()
    print(f"conversion: {seconds:.1f} s, peak resident memory {int(peak) >> 10} MiB", flush=True)
    return seconds


def compare_tools(release: Release, directory: Path, round_count: int) -> None:
    """The tools take turns, because the speed of a virtual machine drifts.

    Cassandra runs on hard links to the loaded files, which so stay as they are.
    """
    ratios, file_count = [], len(list_data_files(directory))
    with tempfile.TemporaryDirectory(dir=directory) as copy_name:
        copy = Path(copy_name)
        source, destination = (get_node(path, 1).directory / "data" for path in (directory, copy))
        shutil.copytree(source, destination, copy_function=os.link)
        with run_node(release, copy) as node:
            for _ in range(round_count):
                # Both tools start with their input in the page cache, and nothing to write back.
                read_data_files(directory)
                conversion_seconds = time_conversion(directory)
                old_files = read_data_files(copy)
                start_time = time.monotonic()
                node.run_nodetool("upgradesstables", "-a", KEYSPACE)
                upgrade_seconds = time.monotonic() - start_time
                if len(list_data_files(copy) - old_files) != file_count:
                    raise RuntimeError("upgradesstables did not rewrite every data file")
                ratios.append(upgrade_seconds / conversion_seconds)
                print(f"upgradesstables: {upgrade_seconds:.1f} s, {ratios[-1]:.1f}x", flush=True)
    print(f"median ratio: {statistics.median(ratios):.1f}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="conversion", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    load = commands.add_parser("load", help="write 1 GiB through a real node")
    compare = commands.add_parser("compare", help="time both tools on the loaded files")
    compare.add_argument("--rounds", type=int, default=3)
    generate = commands.add_parser("generate", help="write large data files directly")
    generate.add_argument("--rows", type=int, default=0, metavar="GIB", help="of small rows")
    generate.add_argument("--wide-row", type=int, default=0, metavar="GIB", help="of one row")
    convert = commands.add_parser("convert", help="measure the conversion alone")
    for command in load, compare:
        command.add_argument("release", type=Release, help="a version of cassandra-all")
    for command in load, compare, generate, convert:
        command.add_argument("directory", type=Path)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    directory = arguments.directory
    if arguments.command == "load":
        load_node(arguments.release, directory)
    elif arguments.command == "generate":
        generate_node(directory, arguments.rows, arguments.wide_row)
    print_input(directory)
    if arguments.command == "convert":
        time_conversion(directory)
    elif arguments.command == "compare":
        compare_tools(arguments.release, directory, arguments.rounds)


if __name__ == "__main__":
    main()

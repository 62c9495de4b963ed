"""What a start checks before it converts Cassandra's files, and where it looks for them."""

import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from test_data_directories import (
    CONFIG_FLAGS,
    OUTPUT_DIRECTORY,
    assert_same_replies,
    name,
    run_failing_start,
)

from harness.server import ilion

__all__ = ["name"]
pytestmark = pytest.mark.ilion_only


def encode_short_bytes(value):
    return struct.pack(">H", len(value)) + value


def encode_composite(*components):
    return b"".join(encode_short_bytes(component.encode()) + b"\0" for component in components)


def write_sstable(path, key, cells):
    """Writes one row in the format of 0.7 to 1.1, with an empty bloom filter and column index."""
    body = struct.pack(">iiiqi", 0, 0, -(2**31), -(2**63), len(cells))
    for cell_name, value in cells.items():
        body += encode_short_bytes(cell_name) + struct.pack(">Bqi", 0, 2**62, len(value)) + value
    Path(path).write_bytes(encode_short_bytes(key.encode()) + struct.pack(">q", len(body)) + body)


def test_a_writer_of_the_commit_log_stops_the_start_but_a_reader_does_not(name):
    segment = max(Path("commitlog").iterdir())
    with segment.open("r+b"):
        assert re.search(f"still running: process .* has .*{segment} open", run_failing_start())
    assert not OUTPUT_DIRECTORY.exists()
    with segment.open("rb"):
        assert_same_replies(name)


def test_a_drained_cassandra_that_only_reads_stops_the_start(name):
    command = [
        sys.executable,
        "-c",
        "import signal; signal.pause()",
        "org.apache.cassandra.service.CassandraDaemon",
    ]
    with (
        max(Path("data").rglob("*-Data.db")).open("rb") as sstable,
        subprocess.Popen(command, stdin=sstable) as process,
    ):
        try:
            assert f"still running: process {process.pid} " in run_failing_start()
        finally:
            process.kill()


def test_a_writer_in_another_mount_namespace_stops_the_start(name):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], check=False).returncode:
        pytest.skip("this user cannot create a mount namespace")
    Path("volume").mkdir()
    segment_name = max(Path("commitlog").iterdir()).name
    script = f"mount --bind commitlog volume && exec 3>>volume/{segment_name} && echo && read line"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert f"still running: process {process.pid} " in run_failing_start()


def test_a_listener_on_the_storage_port_stops_only_the_conversion(name):
    def listen_on_storage_port():
        listener = socket.create_server(("127.0.0.1", 0))
        with Path("cassandra.yaml").open("a") as config:
            config.write(f"\nstorage_port: {listener.getsockname()[1]}\n")
        return listener

    with listen_on_storage_port():
        assert re.search(r"still running.* storage_port \d+ has a listener", run_failing_start())
    with ilion(*CONFIG_FLAGS):
        pass
    with listen_on_storage_port():
        assert_same_replies(name)


@pytest.mark.parametrize("name", ["0.7.10-drained"], indirect=True)
def test_part_of_a_ring_needs_the_flag(name):
    peers = {bytes([index]): bytes([192, 0, 2, index]) for index in range(1, 6)}
    write_sstable("data/system/LocationInfo-f-99-Data.db", "Ring", peers)
    assert re.search("one of 6 in its ring.* Main_.*--allow-partial-ring", run_failing_start())
    assert not OUTPUT_DIRECTORY.exists()
    with ilion(*CONFIG_FLAGS, "--allow-partial-ring"):
        pass
    assert_same_replies(name)


@pytest.mark.parametrize("name", ["1.1.12-drained"], indirect=True)
def test_every_unsupported_table_is_named_before_anything_is_written(name):
    [keyspace] = Path("data").glob("Main_*")
    tables = sorted(
        path.name for pattern in ["Indexed_*", "Plain_*"] for path in keyspace.glob(pattern)
    )
    cells = {
        encode_composite(table, "00", "validator"): b"com.example.PointType" for table in tables
    }
    write_sstable(
        "data/system/schema_columns/system-schema_columns-hf-99-Data.db", keyspace.name, cells
    )
    assert (
        re.findall(r"table Main_\w+\.(\w+): column 00 has .*PointType", run_failing_start())
        == tables
    )
    assert not OUTPUT_DIRECTORY.exists()


@pytest.mark.parametrize("name", ["3.11.5-killed"], indirect=True)
@pytest.mark.parametrize("source", ["variable", "property", "config_path"])
def test_unset_directories_are_under_the_cassandra_home(name, source, monkeypatch):
    storage_directory = Path("home/data")
    storage_directory.mkdir(parents=True)
    for directory in ["data", "commitlog"]:
        Path(directory).rename(storage_directory / directory)
    config = re.sub(
        r"data_file_directories:\n.*|commitlog_directory:.*", "", Path("cassandra.yaml").read_text()
    )
    config_path = Path(
        "home/conf/cassandra.yaml" if source == "config_path" else "etc/cassandra/cassandra.yaml"
    )
    config_path.parent.mkdir(parents=True)
    config_path.write_text(config)
    monkeypatch.setenv("CASSANDRA_HOME", "home" if source == "variable" else "")
    flags = ["-Dcassandra.storagedir=home/data"] if source == "property" else []
    with ilion("--config", config_path, "--no-native", *flags):
        pass
    (storage_directory / "data").rename("data")
    assert (OUTPUT_DIRECTORY / "CONVERSION").exists()
    assert_same_replies(name)

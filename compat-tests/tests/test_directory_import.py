"""Imports the files of real Cassandra nodes into a running ilion, and compares the replies."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from test_conversion_preconditions import encode_composite, write_sstable
from test_data_directories import SAMPLE_NAMES, SAMPLES

from harness.server import BINARY, ilion

pytestmark = pytest.mark.ilion_only

# One for each layout of directories and file names.
LAYOUT_NAMES = [
    "0.7.10-drained",
    "1.0.12-drained",
    "1.2.19-drained",
    "2.1.21-drained",
    "3.11.5-drained",
]


@pytest.fixture
def name(request, tmp_path, monkeypatch):
    """Extracts a node into the directory `node` of the working directory."""
    sample_name = getattr(request, "param", "1.2.19-killed")
    with tarfile.open(SAMPLES / f"{sample_name}.tar.xz") as archive:
        archive.extractall(tmp_path / "node")
    monkeypatch.chdir(tmp_path)
    return sample_name


def start_target(name):
    with gzip.open(SAMPLES / f"{name}.jsonl.gz", "rt") as file:
        return ilion("--ephemeral", "--partitioner", json.loads(file.readline())["partitioner"])


@pytest.fixture
def target(name):
    with start_target(name) as server:
        yield server


def run_command(command, expected_status=0):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert result.returncode == expected_status, result.stdout
    return result.stdout


def run_import(server, *arguments, expected_status=0):
    command = [BINARY, "import", "--port", str(server.address.port), "--from-directory", *arguments]
    return run_command(command, expected_status)


def export_lines(server, *flags):
    command = [BINARY, "export", "-", "--port", str(server.address.port), *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def export_rows(server, *flags):
    return [line for line in export_lines(server, *flags) if line.startswith('{"row"')]


def create_schema(server, source):
    """Gives `server` the definitions of `source`, and no rows."""
    lines = [line for line in export_lines(source) if not line.startswith(('{"row"', '{"end"'))]
    Path("schema.jsonl").write_text("\n".join([*lines, '{"end":{"cells":0}}']))
    run_command([BINARY, "import", "schema.jsonl", "--port", str(server.address.port)])


def assert_same_replies(server, name):
    flags = ["--port", str(server.address.port), "--expiry", SAMPLES / f"{name}.json"]
    run_command([sys.executable, "-B", SAMPLES / "check.py", *flags, SAMPLES / f"{name}.jsonl.gz"])


def assert_is_empty(server):
    assert len(export_lines(server)) == 2


def find_table_directory(prefix):
    (directory,) = Path("node/data").glob(f"Main_*/{prefix}_*")
    return directory, f"{directory.parent.name}.{directory.name.partition('-')[0]}"


def list_sstable_files(directory):
    return sorted(directory.glob("*.*"))


@pytest.mark.parametrize("name", SAMPLE_NAMES, indirect=True)
def test_replies_match(name, target):
    assert "The target is verified" in run_import(target, "node")
    assert_same_replies(target, name)


@pytest.mark.parametrize("name", ["1.0.12-killed", "3.11.5-killed"], indirect=True)
def test_definitions_and_deletion_times_are_those_of_a_conversion(name, target, monkeypatch):
    run_import(target, "node")
    monkeypatch.chdir("node")
    with ilion("--config", "cassandra.yaml", "--no-native") as converted:
        assert export_lines(target) == export_lines(converted)


@pytest.mark.parametrize("name", ["1.0.12-killed", "2.1.21-killed"], indirect=True)
def test_copies_of_a_node_and_a_repeated_import_count_nothing_twice(name, target):
    shutil.copytree("node", "copy")
    run_import(target, "node/data", "copy", "node")
    run_import(target, "copy")
    run_import(target, "node", "--verify-only")
    assert_same_replies(target, name)


def test_a_stale_replica_changes_nothing(name, target):
    # It has only the first flush of each table: cells that were deleted since, and lower counters.
    for path in Path("node/data").glob("Main_*/*/snapshots/backup/*"):
        if not path.parts[3].startswith(("Truncated", "Recreated", "Dropped")):
            destination = Path("stale", *path.parts[2:4])
            destination.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, destination)
    run_import(target, "stale", "node")
    assert_same_replies(target, name)


@pytest.mark.parametrize("name", ["1.2.19-drained"], indirect=True)
def test_nodes_with_different_rows_are_merged(name, target):
    shutil.copytree("node", "other")
    for path in Path("node/data").glob("Main_*/*/*-ic-*"):
        if "Counter" not in path.name:
            (path if "-ic-2-" in path.name else Path("other", *path.parts[1:])).unlink()
    run_import(target, "node", "other")
    assert_same_replies(target, name)


@pytest.mark.parametrize("name", ["edge-cases/3.11.19-killed"], indirect=True)
def test_a_user_keeps_its_password_and_its_grants(name):
    with ilion("--ephemeral", "--users", "--grants") as server:
        run_import(server, "node", "--username", "cassandra", "--password", "cassandra")
        login = ["--username", "ann", "--password", "secret"]
        assert export_rows(server, "--only", "shop.ranges", *login)
        command = [BINARY, "export", "-", "--port", str(server.address.port), *login]
        assert "ann has no SELECT permission" in run_command([*command, "--only", "shop.dense1"], 1)


def test_a_killed_import_resumes(name, target):
    command = [BINARY, "import", "--port", str(target.address.port), "--from-directory", "node"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("Count" in line and "copied" in line for line in process.stderr)
        process.kill()
    assert "resuming" in run_import(target, "node")
    assert_same_replies(target, name)


@pytest.mark.parametrize("name", ["1.2.19-killed", "3.11.5-killed"], indirect=True)
def test_the_directories_of_one_node_are_joined_with_commas(name, target):
    for path in Path("node/data").glob("*/*/*[-]2-*"):
        destination = Path("disk2", *path.parts[2:])
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.rename(destination)
    Path("node/commitlog").rename("log")
    run_import(target, "node/data,disk2,log")
    assert_same_replies(target, name)


def test_parts_of_one_node_are_refused_as_replicas(name, target):
    directory, _ = find_table_directory("Counter")
    copy = Path("part", *directory.parts[2:])
    copy.mkdir(parents=True)
    for path in directory.glob("*-ic-1-*"):
        path.rename(copy / path.name)
    assert "join them with a comma" in run_import(target, directory, copy, expected_status=1)
    assert_is_empty(target)


def test_a_parent_of_several_nodes_is_refused(name, target):
    shutil.copytree("node", "copy")
    assert "several data directories" in run_import(target, ".", expected_status=1)


def test_a_corrupt_file_writes_nothing(name, target):
    path = max(Path("node/data").glob("Main_*/Super*/*-Data.db"))
    contents = bytearray(path.read_bytes())
    contents[10] ^= 1
    path.write_bytes(contents)
    assert f"{path.name} is corrupt at offset" in run_import(target, "node", expected_status=1)
    assert_is_empty(target)


def test_live_files_that_a_process_writes_are_refused_but_a_snapshot_is_not(name, target):
    _, table_name = find_table_directory("Plain")
    with max(Path("node/commitlog").iterdir()).open("r+b"):
        assert "still running" in run_import(target, "node", expected_status=1)
        run_import(target, "node", "--snapshot", "backup", "--only", table_name)


@pytest.mark.parametrize("name", ["0.7.10-drained"], indirect=True)
def test_too_few_nodes_of_a_ring_need_the_flag(name, target):
    shutil.copytree("node", "other")
    for node, peer in [("node", 1), ("other", 2)]:
        peers = {bytes([peer]): bytes([192, 0, 2, peer])}
        write_sstable(f"{node}/data/system/LocationInfo-f-99-Data.db", "Ring", peers)
    for directories in [["node"], ["node", "node"]]:
        assert "1 of the 2 nodes" in run_import(target, *directories, expected_status=1)
    assert_is_empty(target)
    run_import(target, "node", "--allow-partial-ring")
    run_import(target, "node", "other")


@pytest.mark.parametrize("name", ["1.1.12-drained"], indirect=True)
def test_every_unsupported_table_is_named_before_anything_is_written(name, target):
    directories, table_names = zip(*map(find_table_directory, ["Indexed", "Plain"]), strict=True)
    cells = {
        encode_composite(path.name, "00", "validator"): b"com.example.Point" for path in directories
    }
    path = "node/data/system/schema_columns/system-schema_columns-hf-99-Data.db"
    write_sstable(path, directories[0].parent.name, cells)
    printed = run_import(target, "node", expected_status=1)
    assert re.findall(r"table (\S+): column 00 has .*Point", printed) == list(table_names)
    assert_is_empty(target)
    run_import(target, "node", "--skip", ",".join(table_names))


@pytest.mark.parametrize("name", ["1.1.12-drained"], indirect=True)
def test_names_in_another_order_are_sorted(name, target):
    directory, table_name = find_table_directory("Bytes")
    path = directory / f"{directory.parent.name}-{directory.name}-hf-99-Data.db"
    write_sstable(path, "unsorted", {b"b": b"2", b"a": b"1"})
    run_import(target, "node", "--only", table_name)
    [row] = (line for line in export_rows(target) if b"unsorted".hex() in line)
    assert [cell[:2] for cell in json.loads(row)["row"]["cells"]] == [["61", "31"], ["62", "32"]]


def test_another_partitioner_is_refused(name):
    with ilion("--ephemeral", "--partitioner", "RandomPartitioner") as server:
        assert "--partitioner Murmur3Partitioner" in run_import(server, "node", expected_status=1)
        assert_is_empty(server)


@pytest.mark.parametrize("name", ["1.2.19-drained", "3.11.5-drained"], indirect=True)
def test_a_copied_snapshot_of_all_keyspaces_has_its_own_schema(name, target):
    for directory in Path("node/data").glob("*/*"):
        snapshot = Path("copy", *directory.parts[2:], "snapshots", "all")
        snapshot.mkdir(parents=True)
        for path in list_sstable_files(directory):
            if path.is_file():
                shutil.copy(path, snapshot)
    run_import(target, "copy")
    assert_same_replies(target, name)


@pytest.mark.parametrize("name", LAYOUT_NAMES, indirect=True)
def test_a_snapshot_takes_the_schema_of_its_data_directory(name, target):
    printed = run_import(target, "node", "--snapshot", "backup", expected_status=1)
    skip_flags = printed[printed.index("--skip") :].splitlines()[0].split()
    assert [flag.partition(".")[2][:7] for flag in skip_flags[1::2]] == ["Dropped"]
    assert_is_empty(target)
    run_import(target, "node", "--snapshot", "backup", *skip_flags)
    snapshot_rows = export_rows(target)

    with start_target(name) as other:
        create_schema(other, target)
        assert_rows_of_moved_snapshot(other, snapshot_rows, skip_flags)


def assert_rows_of_moved_snapshot(server, expected_rows, skip_flags):
    """Puts the snapshot's files in place of the live ones, and leaves their schema to `server`."""
    for snapshot in Path("node/data").glob("**/snapshots/*backup"):
        destination = Path("moved", *snapshot.parts[2:-2])
        shutil.copytree(snapshot, destination, dirs_exist_ok=True)
    run_import(server, "moved", *skip_flags)
    assert expected_rows
    assert export_rows(server) == expected_rows


@pytest.mark.parametrize("name", ["1.2.19-drained"], indirect=True)
def test_backups_add_to_a_snapshot_and_older_ones_are_left_out(name, target):
    directory, table_name = find_table_directory("Counter")
    run_import(target, "node", "--only", table_name)
    (directory / "backups").mkdir()
    for path in list_sstable_files(directory):
        shutil.copy(path, directory / "backups")
    # The snapshot has the first flush under a later generation, as after a compaction.
    for path in (directory / "backups").glob("*-ic-1-*"):
        path.rename(path.with_name(path.name.replace("-ic-1-", "-ic-0-")))
    with start_target(name) as other:
        run_import(other, directory, "--snapshot", "backup", "--backups")
        assert export_rows(other) == export_rows(target) != []

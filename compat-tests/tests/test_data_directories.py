"""Starts ilion on the files of real Cassandra nodes, and compares its replies with theirs."""

import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from harness.paths import COMPAT_TESTS
from harness.server import BINARY, ilion

pytestmark = pytest.mark.ilion_only

SAMPLES = COMPAT_TESTS / "data-directories"
SAMPLE_NAMES = sorted(path.name.removesuffix(".tar.xz") for path in SAMPLES.glob("*.tar.xz"))
CONFIG_FLAGS = ("--config", "cassandra.yaml", "--no-native")
OUTPUT_DIRECTORY = Path("data/ilion-data")


@pytest.fixture
def name(request, tmp_path, monkeypatch):
    """Extracts a node into the working directory, to which its cassandra.yaml is relative."""
    sample_name = getattr(request, "param", "1.2.19-killed")
    with tarfile.open(SAMPLES / f"{sample_name}.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return sample_name


def read_cassandra_files():
    paths = (path for path in Path().rglob("*") if not path.is_relative_to(OUTPUT_DIRECTORY))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths if path.is_file()}


def assert_same_replies(name):
    with ilion(*CONFIG_FLAGS) as server:
        flags = ["--port", str(server.address.port), "--expiry", SAMPLES / f"{name}.json"]
        command = [sys.executable, "-B", SAMPLES / "check.py", *flags, SAMPLES / f"{name}.jsonl.gz"]
        subprocess.run(command, check=True)


def run_failing_start(flags=CONFIG_FLAGS):
    command = [BINARY, "serve", "--port", "0", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def flip_bit(path, offset):
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 1
    path.write_bytes(contents)


def test_every_sample_is_present():
    assert len(SAMPLE_NAMES) == 13


@pytest.mark.parametrize("name", SAMPLE_NAMES, indirect=True)
def test_replies_match_and_files_are_unchanged(name):
    original_files = read_cassandra_files()
    assert_same_replies(name)
    assert read_cassandra_files() == original_files


@pytest.mark.parametrize("name", ["1.2.19-killed", "3.11.5-killed"], indirect=True)
def test_a_killed_conversion_resumes(name):
    # Each start is killed once the output directory has file_count files.
    command = [BINARY, "serve", "--port", "0", *CONFIG_FLAGS]
    interrupted_count = 0
    for file_count in range(1, 25, 2):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            deadline = time.monotonic() + 10
            while len(list(OUTPUT_DIRECTORY.glob("*"))) < file_count:
                assert process.poll() is None
                if time.monotonic() > deadline:
                    break
            process.kill()
        state_file = OUTPUT_DIRECTORY / "CONVERSION"
        interrupted_count += state_file.exists() and '"is_complete":false' in state_file.read_text()
    assert interrupted_count > 0
    assert_same_replies(name)


def test_a_corrupt_file_stops_the_conversion_until_it_is_restored(name):
    path = max(Path("data").glob("Main_*/LZ4_*/*-Data.db"))
    flip_bit(path, 100)
    assert f"{path} is corrupt at offset 0" in run_failing_start()
    assert "unfinished conversion" in run_failing_start(["--data-dir", OUTPUT_DIRECTORY])
    flip_bit(path, 100)
    assert_same_replies(name)


def test_an_unfinished_conversion_restarts_if_the_files_changed(name):
    # The first attempt lacks the commit log, and fails at one of the last tables.
    Path("commitlog").rename("moved")
    path = max(Path("data").glob("Main_*/Super*/*-Data.db"))
    flip_bit(path, 10)
    run_failing_start()
    flip_bit(path, 10)
    Path("moved").rename("commitlog")
    assert_same_replies(name)


def test_newer_files_are_refused_and_old_files_may_be_deleted(name):
    with ilion(*CONFIG_FLAGS):
        pass
    segment = Path("commitlog/CommitLog-2-1900000000000.log")
    segment.write_bytes(bytes(16))
    assert f"Cassandra wrote {segment.name} after" in run_failing_start()
    for directory in [Path("commitlog"), *Path("data").iterdir()]:
        if directory != OUTPUT_DIRECTORY:
            shutil.rmtree(directory)
    assert_same_replies(name)


def test_a_write_within_a_preallocated_segment_is_refused(name):
    with ilion(*CONFIG_FLAGS):
        pass
    segment = max(Path("commitlog").iterdir())
    flip_bit(segment, -1)
    assert f"Cassandra wrote {segment.name} after" in run_failing_start()


def test_the_binary_linked_as_cassandra_converts(name):
    Path("cassandra").symlink_to(BINARY)
    command = ["./cassandra", "-f", "-Dcassandra.config=cassandra.yaml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("ilion ready") for line in process.stdout)
        process.kill()
    shutil.rmtree("commitlog")
    assert_same_replies(name)

"""The binary linked as sstableloader loads the tables of real Cassandra nodes."""

import shutil
from pathlib import Path

import pytest
from test_directory_import import (
    LAYOUT_NAMES,
    assert_same_replies,
    create_schema,
    export_rows,
    find_table_directory,
    name,
    run_command,
    run_import,
    start_target,
    target,
)

from harness.server import BINARY

__all__ = ["name", "target"]
pytestmark = pytest.mark.ilion_only


def run_loader(server, *arguments, expected_status=0):
    link = Path("sstableloader").absolute()
    if not link.exists():
        link.symlink_to(BINARY)
    return run_command(
        [link, "-d", "127.0.0.1", "-p", str(server.address.port), *arguments], expected_status
    )


def list_keyspace_directories():
    return [path for path in Path("node/data").iterdir() if not path.name.startswith("system")]


@pytest.mark.parametrize("name", LAYOUT_NAMES, indirect=True)
def test_sstableloader_loads_into_existing_tables(name, target):
    with start_target(name) as source:
        run_import(source, "node")
        create_schema(target, source)
    shutil.rmtree("node/data/system")
    for keyspace_directory in list_keyspace_directories():
        is_flat = any(keyspace_directory.glob("*-Data.db"))
        directories = {
            path.parent
            for path in keyspace_directory.glob("*-Data.db" if is_flat else "*/*-Data.db")
        }
        for directory in directories:
            run_loader(
                target, "-v", "--no-progress", "-i", "10.0.0.9", "-t", "800", "-cph", "2", directory
            )
    assert_same_replies(target, name)


@pytest.mark.parametrize("name", ["1.2.19-drained"], indirect=True)
def test_sstableloader_does_not_overwrite_other_totals_unless_asked(name, target):
    directory, _ = find_table_directory("Counter")
    run_loader(target, directory)
    run_loader(target, directory)
    rows = export_rows(target)
    snapshot = directory / "snapshots/backup"
    assert "counters with other totals" in run_loader(target, snapshot, expected_status=1)
    assert export_rows(target) == rows
    run_loader(target, "--overwrite-counters", snapshot)
    assert export_rows(target) != rows

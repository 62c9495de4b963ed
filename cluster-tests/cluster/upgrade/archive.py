"""Copies keyspaces between nodes as SSTables, which unlike CQL rows have the tombstones too."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cluster.cql import create_keyspace
from cluster.nodes import STATE, nodes

DATA_DIRECTORY = STATE / "node1/data"


def save_keyspaces(keyspaces: set[str], output_directory: Path) -> None:
    """Writes a snapshot of each table of node 1 to `output_directory`/KEYSPACE/TABLE."""
    nodes("nodetool", "1", "snapshot", "--tag", "upgrade", *keyspaces)
    for snapshot in DATA_DIRECTORY.glob("*/*/snapshots/upgrade"):
        keyspace, table = snapshot.parts[-4], snapshot.parts[-3].partition("-")[0]
        shutil.copytree(snapshot, output_directory / keyspace / table)


def load_keyspaces(cql: Callable[[str], Any], input_directory: Path) -> None:
    """Creates on node 1 the keyspaces that `save_keyspaces` wrote, with one replica."""
    for keyspace in input_directory.iterdir():
        create_keyspace(cql, keyspace.name, datacenter1=1)
        for table in keyspace.iterdir():
            cql((table / "schema.cql").read_text().replace("\n", " "))
            if any(table.glob("*-Data.db")):
                nodes(
                    "nodetool", "1", "import", "--copy-data", keyspace.name, table.name, str(table)
                )

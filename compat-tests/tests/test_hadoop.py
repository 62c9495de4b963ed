"""A MapReduce job reads each cell once through Cassandra's ColumnFamilyInputFormat."""

from itertools import batched

import pytest

from harness.cassandra.connection import Connection
from harness.paths import CLIENTS
from harness.programs import java_8, output_of
from harness.server import ilion

pytestmark = pytest.mark.ilion_only

CELLS = [(f"k{row}", f"c{column}", f"v{row}") for row in range(1000) for column in range(3)]
DELETED_KEY = "k7"


@pytest.fixture(scope="module", params=["Murmur3Partitioner", "RandomPartitioner"])
def partitioner(request):
    return request.param


@pytest.fixture(scope="module")
def address(partitioner):
    with (
        ilion("--ephemeral", "--partitioner", partitioner) as server,
        Connection(server.address.port) as connection,
    ):
        connection.execute(
            "CREATE KEYSPACE jobs "
            "WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
        )
        connection.execute(
            "CREATE TABLE jobs.cells (key text, name text, value text, PRIMARY KEY (key, name)) "
            "WITH COMPACT STORAGE"
        )
        for cells in batched(CELLS, 500, strict=True):
            inserts = [f"INSERT INTO jobs.cells (key, name, value) VALUES {cell}" for cell in cells]
            connection.execute(f"BEGIN BATCH {'; '.join(inserts)} APPLY BATCH")
        connection.execute(f"DELETE FROM jobs.cells WHERE key = '{DELETED_KEY}'")
        yield server.address


@pytest.mark.parametrize("has_wide_rows", [False, True], ids=["range_slices", "paged_slice"])
def test_splits_cover_each_cell_once(address, partitioner, has_wide_rows, tmp_path):
    job = java_8(CLIENTS / "jvm/hadoop", "ilion.compat.HadoopJob")
    output_of(*job, *address, "jobs", "cells", partitioner, has_wide_rows, tmp_path)

    splits = [path.read_text().splitlines() for path in tmp_path.glob("output/part-*")]
    expected = [f"{key}\t{name}={value}" for key, name, value in CELLS if key != DELETED_KEY]
    assert sorted(line for lines in splits for line in lines) == sorted(expected)
    # The job asks for splits of 256 rows.
    assert max(len(lines) for lines in splits) < len(expected) / 2

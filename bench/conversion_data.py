"""The data sets of the conversion benchmark."""

import random
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

from wire import Client, Reader, encode, read_frame

from harness.cassandra.cluster import ClusterOptions, run_cluster
from harness.cassandra.node import Node
from harness.cassandra.release import Release

KEYSPACE = "bench"
GIBIBYTE = 1 << 30
FIRST_TIMESTAMP = 1_700_000_000_000_000
COLUMN_NAMES = [b"C0", b"C1", b"C2", b"C3", b"C4"]
VALUE_BYTES = 34
SMALL_ROW_COUNT = 4_200_000
WIDE_ROW_COUNT = 50
WIDE_ROW_COLUMN_COUNT = 100_000
BATCH_COLUMN_COUNT = 2000
GENERATED_SSTABLE_COUNT = 10

# The key, and the names of the columns.
type Row = tuple[bytes, list[bytes]]


@contextmanager
def run_node(release: Release, directory: Path, **settings: Any) -> Iterator[Node]:
    settings["compaction_throughput_mb_per_sec"] = 0
    options = ClusterOptions(release, heap_size="6g", uses_full_jit=True, settings=settings)
    with run_cluster(directory, options) as [node]:
        yield node


def create_schema(client: Client, **rows_table_fields: Any) -> None:
    """The thresholds keep Cassandra from compacting, so that it does nothing but the timed work."""
    common = {
        "keyspace": KEYSPACE,
        "min_compaction_threshold": 999,
        "max_compaction_threshold": 999,
    }
    keyspace = {
        "name": KEYSPACE,
        "strategy_class": "SimpleStrategy",
        "strategy_options": {"replication_factor": "1"},
        "durable_writes": False,
        "cf_defs": [
            {**common, "name": "Rows", "comparator_type": "UTF8Type", **rows_table_fields},
            {**common, "name": "Wide", "comparator_type": "LongType"},
        ],
    }
    if "throws" in (reply := client.call("system_add_keyspace", ks_def=keyspace)):
        raise RuntimeError(f"cannot create keyspace {KEYSPACE}: {reply}")
    client.call("set_keyspace", keyspace=KEYSPACE)


def list_batches() -> Iterator[tuple[str, list[Row]]]:
    batch_row_count = BATCH_COLUMN_COUNT // len(COLUMN_NAMES)
    for numbers in batched(range(SMALL_ROW_COUNT), batch_row_count, strict=True):
        yield "Rows", [(b"user%010d" % number, COLUMN_NAMES) for number in numbers]
    for row_number in range(WIDE_ROW_COUNT):
        for numbers in batched(range(WIDE_ROW_COLUMN_COUNT), BATCH_COLUMN_COUNT, strict=True):
            yield "Wide", [(b"series%d" % row_number, [number.to_bytes(8) for number in numbers])]


def encode_batch(table: str, rows: list[Row], timestamp: int, rng: random.Random) -> bytes:
    """Encodes a batch_mutate call, for which Client.call is too slow."""
    parts = [struct.pack(">I", 0x80010001), encode("str", "batch_mutate"), bytes(4)]
    parts.append(struct.pack(">bhbbi", 13, 1, 11, 13, len(rows)))
    table_header = struct.pack(">bbi", 11, 15, 1) + encode("str", table)
    # The headers of the fields column_or_supercolumn, column and name.
    name_header = struct.pack(">bhbhbhi", 12, 1, 12, 1, 11, 1, len(rows[0][1][0]))
    value_header = struct.pack(">bhi", 11, 2, VALUE_BYTES)
    for row_index, (key, names) in enumerate(rows):
        parts += len(key).to_bytes(4), key, table_header, struct.pack(">bi", 12, len(names))
        trailer = struct.pack(">bhq3x", 10, 3, timestamp + row_index)
        for name in names:
            value = rng.randbytes(VALUE_BYTES // 2).hex().encode()
            parts += name_header, name, value_header, value, trailer
    return b"".join([*parts, struct.pack(">bhix", 8, 2, 1)])


def load_node(release: Release, directory: Path) -> None:
    """Writes about 1 GiB of SSTables through a real node, with its default compression."""
    rng = random.Random(1)
    with run_node(release, directory) as node, closing(Client(node.thrift_port, 600)) as client:
        create_schema(client)
        for index, (table, rows) in enumerate(list_batches()):
            call = encode_batch(table, rows, FIRST_TIMESTAMP + index * 10_000, rng)
            client.sock.sendall(len(call).to_bytes(4) + call)
            reader = Reader(read_frame(client.sock))
            if reader.header()[1] != 2 or reader.read("batch_mutate.result"):
                raise RuntimeError(f"batch {index} failed; see {node.log_path}")
        node.run_nodetool("flush")
        node.run_nodetool("drain")


def encode_cell(name: bytes, value: bytes) -> bytes:
    fields = struct.pack(">bqi", 0, FIRST_TIMESTAMP, len(value))
    return len(name).to_bytes(2) + name + fields + value


def encode_row_header(key: bytes, cell_count: int, cells_length: int) -> bytes:
    fields = struct.pack(">qiqi", 16 + cells_length, 2**31 - 1, -(2**63), cell_count)
    return len(key).to_bytes(2) + key + fields


def generate_node(directory: Path, rows_gibibytes: int, wide_row_gibibytes: int) -> None:
    """Gives a node of 1.2 uncompressed data files: indexed rows, and one wide row."""
    partitioner = "org.apache.cassandra.dht.ByteOrderedPartitioner"
    with (
        run_node(Release("1.2.19"), directory, partitioner=partitioner) as node,
        closing(Client(node.thrift_port)) as client,
    ):
        indexed_column = {"name": "C0", "validation_class": "UTF8Type", "index_type": 0}
        create_schema(client, column_metadata=[indexed_column])
        node.run_nodetool("drain")

    rng = random.Random(1)
    bodies = [
        b"".join(
            encode_cell(name, rng.randbytes(8 if name == b"C0" else 100).hex().encode())
            for name in COLUMN_NAMES
        )
        for _ in range(1001)
    ]
    row_count = rows_gibibytes * GIBIBYTE // len(bodies[0])
    cell_length = len(encode_cell(bytes(8), bytes(VALUE_BYTES)))
    cell_count = wide_row_gibibytes * GIBIBYTE // cell_length
    for generation in range(GENERATED_SSTABLE_COUNT):
        rows_path, wide_path = (
            node.directory / f"data/{KEYSPACE}/{table}/{KEYSPACE}-{table}-ic-{generation}-Data.db"
            for table in ("Rows", "Wide")
        )
        with rows_path.open("wb") as file:
            for number in range(generation, row_count, GENERATED_SSTABLE_COUNT):
                body = bodies[number % len(bodies)]
                file.write(encode_row_header(b"user%010d" % number, len(COLUMN_NAMES), len(body)))
                file.write(body)
        with wide_path.open("wb") as file:
            if numbers := range(generation, cell_count, GENERATED_SSTABLE_COUNT):
                file.write(encode_row_header(b"series", len(numbers), len(numbers) * cell_length))
            for number in numbers:
                file.write(encode_cell(number.to_bytes(8), b"%0*d" % (VALUE_BYTES, number)))

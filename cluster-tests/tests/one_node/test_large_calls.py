"""Calls far beyond a CQL batch's 50 KiB, one page of a read, and the cluster's longest name."""

import random

from generated.cassandra import ttypes as api

from cluster.client import Level, as_row, columns, now


def test_batch_of_2_mib_is_written_whole(client, keyspace):
    client.create_keyspace(keyspace, {"Blobs": {}})
    rows = {
        b"row%d" % row: {b"column%d" % column: random.randbytes(1024) for column in range(8)}
        for row in range(256)
    }
    client.write("Blobs", rows)
    assert client.read("Blobs", rows) == rows


def test_row_of_100_000_columns_is_read_whole_and_in_parts(client, keyspace):
    client.create_keyspace(keyspace, {"Wide": {}})
    row = {b"%06d" % n: b"%d" % n for n in range(100_000)}
    pairs, parent = list(row.items()), api.ColumnParent("Wide")
    client.write("Wide", {b"row": row})

    def sliced(predicate):
        return list(as_row(client.thrift.get_slice(b"row", parent, predicate, Level.ONE)).items())

    assert client.thrift.get_count(b"row", parent, columns(), Level.ONE) == 100_000
    assert sliced(columns()) == pairs
    assert sliced(columns(b"070000", reverse=True, count=12_000)) == pairs[70_000:58_000:-1]


def test_names_too_long_for_the_cluster_keep_their_bytes_and_order(client, keyspace):
    client.create_keyspace(keyspace, {"Long": {}})
    # They differ only past the part that the cluster's own name holds.
    stem = b"n" * 65_530
    row = {b"a": b"first", **{stem + b"%05d" % n: b"%d" % n for n in range(20)}, b"z": b"last"}
    pairs, parent = list(row.items()), api.ColumnParent("Long")
    client.write("Long", {b"row": row})

    def sliced(predicate):
        return list(as_row(client.thrift.get_slice(b"row", parent, predicate, Level.ONE)).items())

    assert sliced(columns()) == pairs
    assert sliced(columns(pairs[5][0], count=3)) == pairs[5:8]
    assert sliced(columns(pairs[5][0], reverse=True)) == pairs[5::-1]

    client.thrift.remove(b"row", api.ColumnPath("Long", column=pairs[7][0]), now(), Level.ONE)
    assert sliced(columns()) == pairs[:7] + pairs[8:]

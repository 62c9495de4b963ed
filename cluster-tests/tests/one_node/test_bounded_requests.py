"""A gateway's requests and memory stay bounded, however much data a call covers."""

import itertools
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from generated.cassandra import ttypes as api

from cluster.client import (
    COUNTER_FAMILY,
    EVERYTHING,
    Level,
    as_row,
    columns,
    connect,
    define_index,
    new_keyspace_name,
    now,
)
from cluster.nodes import PASSWORD, count_bytes_sent

MEBIBYTE = 1 << 20
LARGE_VALUE_COUNT, SMALL_VALUE_COUNT = 150, 3000


@pytest.fixture(scope="module")
def blob_keyspace(gateway):
    """Its one row has small values, and then values of 1 MiB."""
    name = new_keyspace_name()
    with connect(gateway) as client:
        client.create_keyspace(name, {"Blobs": {}})
        client.write("Blobs", {b"key": {b"a%d" % n: b"v" for n in range(SMALL_VALUE_COUNT)}})
        for number in range(LARGE_VALUE_COUNT):
            client.write("Blobs", {b"key": {b"b%d" % number: random.randbytes(MEBIBYTE)}})
        yield name
        client.thrift.system_drop_keyspace(name)


@pytest.mark.parametrize(
    ("start", "expected_count"),
    [(b"b", LARGE_VALUE_COUNT), (b"a", SMALL_VALUE_COUNT + LARGE_VALUE_COUNT)],
    ids=["large values", "small values first"],
)
def test_count_of_large_values_takes_little_memory(cluster, blob_keyspace, start, expected_count):
    with cluster.gateway() as server, connect(server.address, blob_keyspace) as client:
        count = client.thrift.get_count(
            b"key", api.ColumnParent("Blobs"), columns(start), Level.ONE
        )
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert count == expected_count
    peak_mebibytes = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) // 1024
    assert peak_mebibytes < 100


def test_describe_splits_does_not_read_every_key(client, keyspace):
    key_count, keys_per_split = 100_000, 10_000
    client.create_keyspace(keyspace, {"Rows": {}})
    for numbers in itertools.batched(range(key_count), 5000, strict=True):
        client.write("Rows", {b"%d" % number: {b"name": b"value"} for number in numbers})

    ring_start = str(-(2**63))
    bytes_before = count_bytes_sent(1)
    splits = client.thrift.describe_splits_ex("Rows", ring_start, ring_start, keys_per_split)
    # A token alone has 8 bytes.
    assert count_bytes_sent(1) - bytes_before < 8 * key_count

    assert [split.start_token for split in splits] == [ring_start] + [
        split.end_token for split in splits[:-1]
    ]
    assert splits[-1].end_token == ring_start
    assert key_count / 2 < sum(split.row_count for split in splits) < key_count * 2
    assert 5 <= len(splits) <= 20
    keys = api.KeyRange(None, None, splits[1].start_token, splits[1].end_token, count=EVERYTHING)
    rows = client.thrift.get_range_slices(api.ColumnParent("Rows"), columns(), keys, Level.ONE)
    assert keys_per_split / 2 < len(rows) < keys_per_split * 2


def test_no_in_has_more_than_100_values(cluster, cql, keyspace):
    """The node enforces that limit on an ordinary role."""
    cql(f"CREATE ROLE ordinary WITH LOGIN = true AND PASSWORD = '{PASSWORD}'")
    names = [b"%03d" % number for number in range(350)]
    by_name, row = api.SlicePredicate(column_names=names), dict.fromkeys(names, b"value")
    families = {"Rows": define_index(b"000"), "Hits": COUNTER_FAMILY}
    with (
        replace(cluster, username="ordinary").gateway() as server,
        connect(server.address) as client,
    ):
        client.create_keyspace(keyspace, families)
        narrow_rows = {name: {b"000": b"value"} for name in names}
        client.write("Rows", narrow_rows | {b"wide": row})
        assert client.read("Rows", names) == narrow_rows
        assert client.keys_where("Rows", b"000", b"value") == {*names, b"wide"}

        keys, parent = [b"wide", *names[:20]], api.ColumnParent("Rows")
        rows = client.thrift.multiget_slice(keys, parent, by_name, Level.ONE)
        assert as_row(rows[b"wide"]) == row
        assert client.cas("Rows", b"wide", row, {b"000": b"changed"}).success

        counters = (api.ColumnOrSuperColumn(counter_column=api.CounterColumn(n, 1)) for n in names)
        increments = [api.Mutation(counter) for counter in counters]
        client.thrift.batch_mutate({b"key": {"Hits": increments}}, Level.ONE)
        assert client.counters("Hits", b"key") == dict.fromkeys(names, 1)
        deletion = api.Mutation(deletion=api.Deletion(now(), predicate=by_name))
        client.thrift.batch_mutate({b"key": {"Hits": [deletion]}}, Level.ONE)
        assert client.counters("Hits", b"key") == {}

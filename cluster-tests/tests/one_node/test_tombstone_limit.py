"""No call fails on the node's limit of tombstones in one read."""

import itertools
import time

import pytest
from generated.cassandra import ttypes as api

from cluster.client import COUNTER_FAMILY, Level, as_row, build_batch, columns, define_index, now

BATCH_SIZE = 200


@pytest.fixture
def excess_count(tombstone_limit):
    return tombstone_limit * 11 // 10


def generate_batches(count):
    return itertools.batched((b"%06d" % n for n in range(count)), BATCH_SIZE, strict=False)


def build_deletion(names=None, super_column=None):
    predicate = names and api.SlicePredicate(column_names=list(names))
    return api.Mutation(deletion=api.Deletion(now(), super_column, predicate))


@pytest.mark.parametrize("change", ["overwrite", "delete column", "delete row"])
def test_index_is_read_after_many_changes_of_a_value(client, keyspace, excess_count, change):
    client.create_keyspace(keyspace, {"Jobs": define_index(b"status")})
    client.write("Jobs", {b"first": {b"status": b"new"}})
    for keys in generate_batches(excess_count):
        client.write("Jobs", {key: {b"status": b"new"} for key in keys})
        if change == "overwrite":
            client.write("Jobs", {key: {b"status": b"done"} for key in keys})
        else:
            deletion = build_deletion([b"status"] if change == "delete column" else None)
            client.thrift.batch_mutate({key: {"Jobs": [deletion]} for key in keys}, Level.ONE)
    client.write("Jobs", {b"last": {b"status": b"new"}})
    assert client.keys_where("Jobs", b"status", b"new") == {b"first", b"last"}


def test_row_is_read_after_many_super_columns_are_deleted(client, keyspace, tombstone_limit):
    def build_insert(name):
        super_column = api.SuperColumn(name, [api.Column(b"name", b"value", now())])
        return api.Mutation(api.ColumnOrSuperColumn(super_column=super_column))

    def mutate_row(mutations):
        client.thrift.batch_mutate({b"key": {"Supers": list(mutations)}}, Level.ONE)

    client.create_keyspace(keyspace, {"Supers": {"column_type": "Super"}})
    mutate_row([build_insert(b"-first"), build_insert(b"last")])
    for names in generate_batches(tombstone_limit * 51 // 100):
        mutate_row(map(build_insert, names))
        mutate_row(build_deletion(super_column=name) for name in names)

    parent = api.ColumnParent("Supers")
    for is_reversed, expected in [(False, [b"-first", b"last"]), (True, [b"last", b"-first"])]:
        items = client.thrift.get_slice(b"key", parent, columns(reverse=is_reversed), Level.ONE)
        assert [item.super_column.name for item in items] == expected
    assert [item.super_column.name for item in client.scan("Supers")[b"key"]] == expected[::-1]


def test_cas_on_a_named_column_passes_no_other_tombstone(client, keyspace, excess_count):
    client.create_keyspace(keyspace, {"Rows": {}})
    for names in generate_batches(excess_count):
        client.thrift.batch_mutate({b"key": {"Rows": [build_deletion(names)]}}, Level.ONE)
    assert client.cas("Rows", b"key", {b"owner": None}, {b"owner": b"ann"}).success
    assert client.cas("Rows", b"key", {b"owner": b"ann"}, {b"owner": b"bob"}).success
    result = client.cas("Rows", b"key", {b"owner": b"ann"}, {b"owner": b"cy"})
    assert (result.success, result.current_values[0].value) == (False, b"bob")


def test_counter_is_used_after_many_resets(client, keyspace, excess_count):
    client.create_keyspace(keyspace, {"Hits": COUNTER_FAMILY})
    paths = [api.ColumnPath("Hits", column=b"views"), api.ColumnPath("Hits")]
    for path in itertools.islice(itertools.cycle(paths), excess_count):
        client.add("Hits", b"page", b"views", 1)
        client.thrift.remove_counter(b"page", path, Level.ONE)
    assert client.counters("Hits", b"page") == {}
    client.add("Hits", b"page", b"views", 7)
    assert client.counters("Hits", b"page") == {b"views": 7}


@pytest.mark.parametrize("cause", ["deleted", "expired"])
def test_slice_passes_more_tombstones_than_the_limit(client, keyspace, excess_count, cause):
    client.create_keyspace(keyspace, {"Rows": {}})
    row = {b"-first": b"value", b"last": b"value"}
    client.write("Rows", {b"key": row})
    for names in generate_batches(excess_count):
        batch = {b"key": {"Rows": [build_deletion(names)]}}
        if cause == "expired":
            batch = build_batch("Rows", {b"key": dict.fromkeys(names, b"value")}, ttl=1)
        client.thrift.batch_mutate(batch, Level.ONE)
    time.sleep(2 if cause == "expired" else 0)

    parent = api.ColumnParent("Rows")
    assert client.read("Rows", [b"key"]) == {b"key": row}
    assert as_row(client.scan("Rows")[b"key"]) == row
    [item] = client.thrift.get_slice(b"key", parent, columns(b"l", reverse=True), Level.ONE)
    assert item.column.name == b"-first"


@pytest.mark.parametrize("cause", ["deleted", "expired"])
def test_scan_passes_more_dead_rows_than_the_limit(client, keyspace, excess_count, cause):
    client.create_keyspace(keyspace, {"Rows": {}})
    live_rows = {b"live %d" % number: {b"name": b"value"} for number in range(5)}
    client.write("Rows", live_rows)
    for keys in generate_batches(excess_count):
        rows = {key: {b"a": b"value", b"b": b"value"} for key in keys}
        ttl = 1 if cause == "expired" else None
        client.thrift.batch_mutate(build_batch("Rows", rows, ttl=ttl), Level.ONE)
        if cause == "deleted":
            client.thrift.batch_mutate(
                {key: {"Rows": [build_deletion()]} for key in keys}, Level.ONE
            )
    # An expired row is a range ghost for 5 s, and only then has no live CQL row.
    time.sleep(7 if cause == "expired" else 0)
    assert {key: as_row(items) for key, items in client.scan("Rows").items() if items} == live_rows

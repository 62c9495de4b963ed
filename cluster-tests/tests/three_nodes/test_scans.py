"""A scan of several replicas takes a request for each page, and not for each row."""

import json

from generated.cassandra import ttypes as api

from cluster.client import EVERYTHING, Level, as_row, columns, connect
from cluster.nodes import nodes

from . import EVERY_NODE


def test_scan_of_narrow_rows_reads_few_single_partitions(gateways, keyspace):
    """Under PER PARTITION LIMIT, Cassandra's short read protection reads each row again."""
    rows = {b"%d" % number: {b"name": b"value"} for number in range(2000)}
    with connect(gateways[0]) as client:
        client.create_keyspace(keyspace, {"Rows": {}}, **EVERY_NODE)
        client.write("Rows", rows, Level.ALL)
        keys = api.KeyRange(b"", b"", count=EVERYTHING)
        found = client.thrift.get_range_slices(api.ColumnParent("Rows"), columns(), keys, Level.ALL)
    assert {row.key: as_row(row.columns) for row in found} == rows

    stats = json.loads(nodes("nodetool", "1", "tablestats", "--format", "json"))
    [read_count] = [
        entry["read_count"] for name, entry in stats.items() if keyspace.lower() in name
    ]
    assert read_count < len(rows) / 4

"""Converts nodes whose counters were deleted and then incremented."""

import gzip
import json
from contextlib import closing

import pytest
from test_conversion_edge_cases import WIRE
from test_data_directories import CONFIG_FLAGS, SAMPLES, name

from harness.server import ilion

__all__ = ["name"]
pytestmark = pytest.mark.ilion_only


@pytest.mark.parametrize(
    "name", ["edge-cases/1.1.12-counters", "edge-cases/2.0.17-counters"], indirect=True
)
def test_totals_match(name):
    steps = json.loads(gzip.decompress((SAMPLES / f"{name}.jsonl.gz").read_bytes()))["steps"]
    with ilion(*CONFIG_FLAGS) as server, closing(WIRE["Client"](server.address.port)) as client:
        for step in steps:
            assert client.call(step["call"], **step["args"]) == step["reply"], step["args"]

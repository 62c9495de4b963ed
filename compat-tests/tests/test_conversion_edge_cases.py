"""Converts a node of 3.11.19 that has users and unusual tables."""

import gzip
import json
import runpy
import struct
from contextlib import closing, contextmanager

import pytest
from test_data_directories import CONFIG_FLAGS, OUTPUT_DIRECTORY, SAMPLES, name

from harness.paths import COMPAT_TESTS
from harness.server import ilion

__all__ = ["name"]
pytestmark = [
    pytest.mark.ilion_only,
    pytest.mark.parametrize("name", ["edge-cases/3.11.19-killed"], indirect=True),
]

WIRE = runpy.run_path(str(COMPAT_TESTS / "conformance/wire.py"))


@contextmanager
def start_and_log_in(username, password):
    with ilion(*CONFIG_FLAGS) as server, closing(WIRE["Client"](server.address.port)) as client:
        assert (
            client.call(
                "login", request={"credentials": {"username": username, "password": password}}
            )
            == {}
        )
        yield client


def execute_query(client, query):
    return client.call("execute_cql3_query", query=query, compression=2, cl=1)


def shorten_lengths(collection):
    """Converts a collection from the four-byte lengths of 3.11 to the two-byte lengths of 1.2."""
    encoded = WIRE["binary"](collection)
    shortened, offset = encoded[2:4], 4
    while offset < len(encoded):
        end_offset = offset + 4 + struct.unpack_from(">i", encoded, offset)[0]
        shortened += encoded[offset + 2 : end_offset]
        offset = end_offset
    return WIRE["text"](shortened)


def test_replies_match(name):
    steps = json.loads(gzip.decompress((SAMPLES / f"{name}.jsonl.gz").read_bytes()))["steps"]
    [collection_step] = (
        step for step in steps if step["args"].get("query") == "SELECT * FROM mixed"
    )
    for row in collection_step["reply"]["ok"]["rows"]:
        for column in row["columns"]:
            if column["name"] in ("a", "c"):
                column["value"] = shorten_lengths(column["value"])
    with start_and_log_in("cassandra", "cassandra") as client:
        for step in steps:
            reply = client.call(step["call"], **step["args"])
            if "query" in step["args"]:
                del reply["ok"]["schema"]
            assert reply == step["reply"], step["args"]


def test_a_user_keeps_its_password_and_its_own_and_inherited_grants(name):
    with start_and_log_in("ann", "secret") as client:
        assert "ok" in execute_query(client, "SELECT * FROM shop.ranges")
        assert "ok" in execute_query(client, "INSERT INTO shop.dense1 (k, a, v) VALUES (9, 9, 'v')")
        assert "throws" in execute_query(client, "SELECT * FROM shop.dense1")
        assert "throws" in client.call(
            "login", request={"credentials": {"username": "readers", "password": ""}}
        )


def test_the_default_ttl_and_the_data_center_are_kept(name):
    with start_and_log_in("cassandra", "cassandra") as client:
        execute_query(client, "INSERT INTO shop.expiring (k, v) VALUES (99, 1)")
        [row] = execute_query(client, "SELECT ttl(v) FROM shop.expiring WHERE k = 99")["ok"]["rows"]
        assert int.from_bytes(WIRE["binary"](row["columns"][0]["value"])) == pytest.approx(
            300_000_000, abs=600
        )
    state_path = OUTPUT_DIRECTORY / "CONVERSION"
    state_path.write_text(state_path.read_text().replace('"datacenter1"', '"east"'))
    with start_and_log_in("cassandra", "cassandra") as client:
        [row] = execute_query(client, "SELECT data_center FROM system.local")["ok"]["rows"]
        assert row["columns"][0]["value"] == "east"

#!/usr/bin/env python3
"""Replays calls recorded from Apache Cassandra against a local server and compares the replies.

Every keyspace that is not a system keyspace is dropped before each case: use a scratch server.
"""

import argparse
import gzip
import json
import re
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wire import Client

ANY = "<any>"
Json = dict[str, Any]
# Cassandra 1.2 omits these from its replies. Older clients need them, so a server may send them.
OLD_FIELDS = {
    "id",
    "row_cache_size",
    "key_cache_size",
    "row_cache_save_period_in_seconds",
    "key_cache_save_period_in_seconds",
    "memtable_flush_after_mins",
    "memtable_throughput_in_mb",
    "memtable_operations_in_millions",
    "merge_shards_chance",
    "row_cache_provider",
    "row_cache_keys_to_save",
}
ALIASES = re.compile(r"(?<=DynamicCompositeType\()(?:[^()]|\([^()]*\))+")


def load(path: Path) -> list[Json]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def is_system(keyspace: str) -> bool:
    return keyspace == "system" or keyspace.startswith("system_")


def canonical(value: Any) -> Any:
    """Sorts schema lists and type aliases, whose order is unspecified, and drops OLD_FIELDS."""
    if isinstance(value, str):
        return ALIASES.sub(lambda found: ",".join(sorted(found[0].split(","))), value)
    if isinstance(value, list):
        return [canonical(v) for v in value]
    if not isinstance(value, dict):
        return value
    optional = (
        {"replication_factor"}
        if "cf_defs" in value
        else OLD_FIELDS
        if "comparator_type" in value
        else set()
    )
    value = {k: v for k, v in value.items() if k not in optional}
    unordered = ("cf_defs", "column_metadata")
    return {
        k: sorted(canonical(v), key=lambda d: d["name"]) if k in unordered else canonical(v)
        for k, v in value.items()
    }


def run(case: Json, port: int) -> Iterator[Json]:
    """Yields the server's reply to each step of the case."""
    admin = Client(port)
    for keyspace in admin.call("describe_keyspaces").get("ok", []):
        if not is_system(keyspace["name"]):
            admin.call("system_drop_keyspace", keyspace=keyspace["name"])
    admin.close()
    clients: dict[int, Client] = {}
    prepared: list[int] = []
    for step in case["steps"]:
        time.sleep(step.get("sleep", 0))
        method, args, link = step["call"], step["args"], step.get("connection", 0)
        try:
            if link not in clients:
                clients[link] = Client(port)
            if method.startswith("execute_prepared"):  # "id" counts the case's prepared statements
                args = {
                    **args,
                    "id": prepared[args["id"]] if args["id"] < len(prepared) else args["id"],
                }
            reply = canonical(clients[link].call(method, **args))
        except (OSError, ValueError, KeyError, struct.error) as error:
            reply = {"throws": "Transport", "why": repr(error)}
            if link in clients:
                clients.pop(link).close()
        if method.startswith("prepare_") and "ok" in reply:
            prepared.append(reply["ok"].pop("itemId", 0))
        if method == "describe_keyspaces" and "ok" in reply:
            reply["ok"] = sorted(
                (k for k in reply["ok"] if not is_system(k["name"])), key=lambda k: k["name"]
            )
        yield reply
    for client in clients.values():
        client.close()


def difference(expected: Any, actual: Any, at: str = "") -> str:
    """Describes the first difference between expected and actual, or returns ""."""
    if expected == ANY:
        return ""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        return next(
            filter(None, (difference(expected[k], actual[k], f"{at}.{k}") for k in expected)), ""
        )
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return next(
            filter(
                None,
                (
                    difference(w, g, f"{at}[{i}]")
                    for i, (w, g) in enumerate(zip(expected, actual, strict=True))
                ),
            ),
            "",
        )
    return (
        ""
        if expected == actual
        else f"{at or 'reply'}: expected {json.dumps(expected)[:400]},"
        f" got {json.dumps(actual)[:400]}"
    )


def judge(expected: Json, actual: Json) -> str:
    """An error must have the recorded type and a message that contains all of `why_has`."""
    if "throws" not in expected or expected["throws"] != actual.get("throws"):
        return difference(canonical(expected), actual)
    if "why" in expected and not actual.get("why"):
        return "the error has no message"
    missing = [part for part in expected.get("why_has", []) if part not in actual["why"]]
    return f"clients look for {missing} in {actual['why']!r}" if missing else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--port", type=int, default=9160)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    parser.add_argument("--show", type=int, default=1, help="differences to print for each case")
    options = parser.parse_args()
    partitioner = Client(options.port).call("describe_partitioner")["ok"].rsplit(".", 1)[-1]
    passed = failed = skipped = calls = wrong = 0
    for case in (c for path in options.files for c in load(path) if options.only in c["name"]):
        if case["partitioner"] != partitioner:
            skipped += 1
            continue
        replies = zip(case["steps"], run(case, options.port), strict=True)
        faults = [
            (i, s, fault)
            for i, (s, actual) in enumerate(replies)
            if (fault := judge(s["reply"], actual))
        ]
        for index, step, fault in faults[: options.show]:
            print(
                f"FAIL {case['name']} step {index}: {step['call']}"
                f" {json.dumps(step['args'])[:600]}\n     {fault}"
            )
        calls, wrong = calls + len(case["steps"]), wrong + len(faults)
        passed, failed = passed + (not faults), failed + bool(faults)
    print(f"{calls - wrong} of {calls} replies match under {partitioner}")
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())

"""What `cas` reports is what the cluster has stored."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from generated.cassandra import ttypes as api

from cluster.client import Level, connect, now

PATH = api.ColumnPath("Rows", column=b"owner")


def test_cas_that_may_have_been_applied_reports_a_timeout(gateway, client, keyspace):
    """One replica accepts the proposal, but cannot commit it at TWO. A SERIAL read then does."""
    client.create_keyspace(keyspace, {"Rows": {}})
    keys, is_done = [b"first"], threading.Event()

    def read_until_done():
        with connect(gateway, keyspace) as reader:
            while not is_done.is_set():
                with suppress(api.TimedOutException):
                    reader.read("Rows", keys[-1:], Level.SERIAL)

    outcomes = {}
    with ThreadPoolExecutor() as executor:
        reading = executor.submit(read_until_done)
        try:
            for key in (b"%d" % number for number in range(40)):
                keys.append(key)
                update = [api.Column(b"owner", b"me", now())]
                try:
                    result = client.thrift.cas(key, "Rows", [], update, Level.SERIAL, Level.TWO)
                    outcomes[key] = "applied" if result.success else "not applied"
                except api.TimedOutException:
                    outcomes[key] = "unknown"
                except api.UnavailableException:
                    outcomes[key] = "not applied"
        finally:
            is_done.set()
        reading.result()

    stored = {key for key in outcomes if client.read("Rows", [key], Level.SERIAL)[key]}
    assert stored, "no proposal was accepted, so the test shows nothing"
    assert {key for key in stored if outcomes[key] == "not applied"} == set()


def test_cas_with_a_ttl_reports_the_timestamp_that_a_remove_must_reach(client, keyspace):
    client.create_keyspace(keyspace, {"Rows": {}})
    for key in (b"%d" % number for number in range(10)):
        update = [api.Column(b"owner", b"me", now(), ttl=600)]
        assert client.thrift.cas(key, "Rows", [], update, Level.SERIAL, Level.QUORUM).success
        column = client.thrift.get(key, PATH, Level.QUORUM).column
        assert (column.value, column.ttl) == (b"me", 600)

        client.thrift.remove(key, PATH, column.timestamp - 1, Level.QUORUM)
        assert client.read("Rows", [key]) == {key: {b"owner": b"me"}}
        client.thrift.remove(key, PATH, column.timestamp + 1, Level.QUORUM)
        assert client.read("Rows", [key]) == {key: {}}

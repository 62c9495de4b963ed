"""Two gateways take concurrent calls while nodes and gateways are killed and paused.

The seed fixes each thread's random choices, but not how the threads interleave.
"""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import pytest

from cluster.client import Client, Level, connect
from cluster.cql import cql_session, replicas_of
from cluster.history import checks
from cluster.history.connection import Connection
from cluster.history.events import INITIAL_VALUE, Outcome
from cluster.history.faults import Gateway, disrupt_gateways, disrupt_nodes
from cluster.history.final_state import (
    count_stored_cells,
    read_values_and_index,
    record_final_reads,
)
from cluster.history.workloads import FAMILIES, REGISTER_KEYS, TOKEN, Workloads
from cluster.waiting import assert_becomes, retried

from . import EVERY_NODE, FAILURES

# With a catalog of their own, no third gateway replays their batches.
CATALOG, KEYSPACE = "history", "History"
# Each gateway has a thread for each entry, which waits so many seconds on average between calls.
STEPS = [
    (Workloads.step_write, 0.04),
    (Workloads.step_write, 0.04),
    (Workloads.step_read, 0.1),
    (Workloads.step_cas, 0.1),
    (Workloads.step_cas, 0.1),
    (Workloads.step_counter, 0.04),
    (Workloads.step_batch, 1.5),
]


@pytest.fixture(scope="module")
def history_gateways(cluster, clients):
    flags = ["--cluster-keyspace", CATALOG]
    with Gateway(cluster, *flags) as first, Gateway(cluster, *flags) as second:
        with connect(first.server.address) as client:
            client.create_keyspace(KEYSPACE, FAMILIES, **EVERY_NODE)
            for key in REGISTER_KEYS:
                assert client.cas("Registers", key, {}, {TOKEN: INITIAL_VALUE}).success
        with cql_session(cluster) as cql:
            assert_becomes(lambda: replicas_of(cql, CATALOG), EVERY_NODE)
        yield [first, second]
    # The gateways of later tests must have reconnected.
    for client in clients:
        retried(partial(Client.read, client, "Rows", [b"probe"], Level.ALL), *FAILURES)


@pytest.fixture(scope="module")
def connection(history_gateways):
    with Connection(history_gateways[0], KEYSPACE) as connection:
        yield connection


@pytest.fixture(scope="module")
def history(history_gateways, connection, pytestconfig):
    seeds = Random(pytestconfig.option.history_seed)
    deadline = time.monotonic() + pytestconfig.option.history_seconds
    workloads, is_done = Workloads(), threading.Event()

    def repeat_step(gateway, step, interval_seconds, random):
        with Connection(gateway, KEYSPACE) as own_connection:
            while not is_done.wait(random.uniform(0, 2 * interval_seconds)):
                step(workloads, own_connection, random)

    with ThreadPoolExecutor(len(history_gateways) * len(STEPS) + 2) as executor:
        callers = [
            executor.submit(repeat_step, gateway, step, seconds, Random(seeds.random()))
            for gateway in history_gateways
            for step, seconds in STEPS
        ]
        injectors = [
            executor.submit(disrupt_nodes, Random(seeds.random()), deadline),
            executor.submit(disrupt_gateways, Random(seeds.random()), deadline, history_gateways),
        ]
        try:
            for injector in injectors:
                print(*injector.result(), sep="\n")
        finally:
            is_done.set()
    for caller in callers:
        caller.result()
    record_final_reads(connection, workloads)
    for name, events in vars(workloads.history).items():
        print(name, dict(Counter(event.call.outcome.name for event in events)))
    return workloads.history


def count_acknowledged(events):
    return sum(event.call.outcome is Outcome.ACKNOWLEDGED for event in events)


def test_no_acknowledged_write_is_lost(history):
    assert count_acknowledged(history.writes) > 100
    assert list(checks.check_reads(history.writes, history.reads)) == []


def test_cas_is_linearizable(history):
    assert count_acknowledged(cas for cas in history.cas_calls if cas.current is None) > 10
    assert list(checks.check_cas(history.cas_calls, history.serial_reads)) == []


def test_no_increment_is_doubled_or_lost(history):
    assert count_acknowledged(history.increments) > 50
    assert list(checks.check_counters(history.increments, history.counter_reads)) == []


def test_index_queries_agree_with_concurrent_writes(history):
    assert any(query.keys for query in history.index_queries)
    assert list(checks.check_index_queries(history.writes, history.index_queries)) == []


def test_large_atomic_batches_are_applied_whole_or_not_at_all(history, connection):
    def find_violations(batches):
        cell_counts = {batch.number: count_stored_cells(connection, batch) for batch in batches}
        return list(checks.check_batches(batches, cell_counts))

    assert count_acknowledged(history.batches) > 4
    unknown = [batch for batch in history.batches if batch.call.outcome is Outcome.UNKNOWN]
    assert find_violations([batch for batch in history.batches if batch not in unknown]) == []
    # Only these may have to wait for the replay of the batch log.
    assert_becomes(lambda: find_violations(unknown), [], interval_seconds=3)


@pytest.mark.parametrize("family", ["Rows", "Registers", "Batches"])
def test_index_agrees_with_the_final_data(history, connection, family):
    values, index = read_values_and_index(connection, history, family)
    assert values
    assert list(checks.check_index(values, index)) == []

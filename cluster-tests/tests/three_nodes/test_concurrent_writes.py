"""Writes that depend on what is there stay exact when two gateways race."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from generated.cassandra import ttypes as api

from cluster.client import Level, connect, now


@pytest.fixture
def race(gateways, replicated_keyspace):
    """Runs a function on two connections to each gateway at once, and returns the four results."""

    def run(work):
        def connected(address):
            with connect(address, replicated_keyspace) as client:
                return work(client)

        with ThreadPoolExecutor(4) as threads:
            return list(threads.map(connected, gateways * 2))

    return run


def test_counter_increments_sum_exactly(race, clients):
    race(lambda client: [client.add("Hits", b"sum", b"home", n) for n in range(1, 51)])
    for client in clients:
        assert client.counters("Hits", b"sum") == {b"home": 4 * 1275}


@pytest.mark.parametrize("deleted_column", [b"home", None], ids=["column", "row"])
def test_counter_restarts_from_zero_after_a_delete(race, clients, deleted_column):
    first, second = clients
    key = b"restart %r" % deleted_column
    race(lambda client: client.add("Hits", key, b"home", 1000))

    first.thrift.remove_counter(key, api.ColumnPath("Hits", column=deleted_column), Level.QUORUM)
    assert second.counters("Hits", key) == {}

    race(lambda client: [client.add("Hits", key, b"home", 1) for _ in range(5)])
    for client in clients:
        assert client.counters("Hits", key) == {b"home": 20}


def test_cas_increments_lose_nothing(race, clients):
    def holding(number):
        return [api.Column(b"number", b"%d" % number, now())]

    def increment_ten_times(client):
        """Returns the numbers that it set, and those that it may have set before a timeout."""
        seen, won, in_doubt = 0, [], []
        while len(won) < 10:
            assert len(in_doubt) < 20
            try:
                result = client.thrift.cas(
                    b"cas", "Rows", holding(seen), holding(seen + 1), Level.SERIAL, Level.QUORUM
                )
            except api.TimedOutException:
                in_doubt.append(seen + 1)
                continue
            if result.success:
                seen += 1
                won.append(seen)
            else:
                current = int(result.current_values[0].value)
                assert current > seen
                seen = current
        return won, in_doubt

    assert clients[0].thrift.cas(b"cas", "Rows", [], holding(0), Level.SERIAL, Level.QUORUM).success
    results = race(increment_ten_times)

    won = {number for numbers, _ in results for number in numbers}
    in_doubt = {number for _, numbers in results for number in numbers}
    assert len(won) == 40, "two calls made the same increment"
    for client in clients:
        last = int(client.read("Rows", [b"cas"])[b"cas"][b"number"])
        assert won <= set(range(1, last + 1)) <= won | in_doubt

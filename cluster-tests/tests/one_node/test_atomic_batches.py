"""A large atomic batch is completed by another gateway if its own is killed midway."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from generated.cassandra import ttypes as api
from thrift.transport.TTransport import TTransportException

from cluster.client import Level, build_batch, columns, connect, define_index, new_keyspace_name
from cluster.waiting import assert_becomes

BATCHES = {
    "ManyRows": {b"%d" % n: {b"status": b"new", b"body": b"%d" % n} for n in range(2000)},
    "WideRow": {b"key": {b"%05d" % n: b"%0400d" % n for n in range(20_000)} | {b"status": b"new"}},
}


def kill_during_batch(cluster, keyspace, observer, family):
    """Runs a gateway 1 ms at a time, and kills it once `observer` sees a cell of its batch."""

    def is_any_cell_stored():
        keys, parent = api.KeyRange(b"", b"", count=1), api.ColumnParent(family)
        rows = observer.thrift.get_range_slices(parent, columns(count=1), keys, Level.ONE)
        return any(row.columns for row in rows)

    batch = build_batch(family, BATCHES[family])
    with (
        ThreadPoolExecutor() as executor,
        cluster.gateway() as server,
        connect(server.address, keyspace) as client,
    ):
        call = executor.submit(client.thrift.atomic_batch_mutate, batch, Level.QUORUM)
        while not call.done() and not is_any_cell_stored():
            server.process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
            server.process.send_signal(signal.SIGSTOP)
        server.process.kill()
        with pytest.raises(TTransportException):
            call.result()


@pytest.fixture(scope="module")
def observer(cluster, gateway):
    """A client of the remaining gateway. Both batches then wait for the same replay."""
    keyspace = new_keyspace_name()
    with connect(gateway) as client:
        client.create_keyspace(keyspace, dict.fromkeys(BATCHES, define_index(b"status")))
        for family in BATCHES:
            kill_during_batch(cluster, keyspace, client, family)
        yield client


@pytest.mark.parametrize("family", BATCHES)
def test_interrupted_batch_is_completed(observer, family):
    rows, parent = BATCHES[family], api.ColumnParent(family)

    def count_cells():
        return sum(
            observer.thrift.multiget_count(list(rows), parent, columns(), Level.ONE).values()
        )

    assert_becomes(count_cells, sum(map(len, rows.values())), interval_seconds=2)
    assert observer.read(family, rows) == rows
    assert observer.keys_where(family, b"status", b"new") == rows.keys()

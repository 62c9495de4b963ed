"""With every node up, each consistency level is met."""

import pytest

from cluster.client import Level


@pytest.mark.parametrize("level", ["LOCAL_QUORUM", "EACH_QUORUM", "ALL"])
def test_each_data_centre_reads_its_own_write(clients, level):
    for number, client in enumerate(clients):
        rows = {f"{level} {number}".encode(): {b"name": b"value"}}
        client.write("Rows", rows, getattr(Level, level))
        assert client.read("Rows", rows, Level.LOCAL_QUORUM) == rows
        assert clients[1 - number].read("Rows", rows, Level.ALL) == rows

"""Tests of pycassa code, on Python 2.7."""

import pycassa
import pytest

HOUR = 3600


@pytest.fixture
def sessions(ilion):
    pool = pycassa.ConnectionPool("Shop", [str(ilion.address)], pool_size=1)
    yield pycassa.ColumnFamily(pool, "Sessions")
    pool.dispose()


@pytest.mark.parametrize("device", ["phone", "tablet"])
def test_each_test_starts_empty(sessions, device):
    sessions.insert("ann", {device: "open"})
    assert sessions.get("ann") == {device: "open"}


def test_a_session_lasts_an_hour(ilion, sessions):
    sessions.insert("bob", {"desk": "open"}, ttl=HOUR)
    ilion.advance_clock(HOUR // 2)
    assert sessions.get_count("bob") == 1
    ilion.advance_clock(HOUR // 2)
    assert sessions.get_count("bob") == 0

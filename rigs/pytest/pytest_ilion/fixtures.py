"""The fixtures, which pytest finds once this package is installed."""

from contextlib import closing
from typing import Iterator, Sequence

import pytest

from pytest_ilion.server import Ilion

CHECKPOINT = "before the test"


@pytest.fixture(scope="session")
def ilion_flags():
    # type: () -> Sequence[object]
    """More flags for `ilion serve`. Override it in conftest.py."""
    return []


@pytest.fixture(scope="session")
def ilion_server(ilion_flags):
    # type: (Sequence[object]) -> Iterator[Ilion]
    """One server for the whole run. What wider fixtures write to it stays."""
    with closing(Ilion(*ilion_flags)) as server:
        yield server


@pytest.fixture
def ilion(ilion_server):
    # type: (Ilion) -> Iterator[Ilion]
    """The server, whose data, schema and clock are put back after the test."""
    ilion_server.checkpoint(CHECKPOINT)
    yield ilion_server
    ilion_server.rollback(CHECKPOINT)

"""Waits for what a cluster does in its own time, such as noticing that a node has gone."""

import time
from collections.abc import Callable

from harness.programs import TIMEOUT_SECONDS


def retried[T](
    call: Callable[[], T], *passing_errors: type[Exception], interval_seconds: float = 0.2
) -> T:
    """Repeats the call for as long as it raises one of these errors."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return call()
        except passing_errors:
            if time.monotonic() > deadline:
                raise
            time.sleep(interval_seconds)


def assert_becomes(
    call: Callable[[], object], expected: object, interval_seconds: float = 0.2
) -> None:
    def check() -> None:
        assert call() == expected

    retried(check, AssertionError, interval_seconds=interval_seconds)

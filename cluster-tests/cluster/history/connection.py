"""Times calls to a gateway that may be killed, and classifies their outcomes."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from generated.cassandra import ttypes as api
from thrift.transport.TTransport import TTransportException

from cluster.client import Client, connect
from cluster.history.events import Call, Outcome
from cluster.history.faults import Gateway
from cluster.waiting import retried


class Connection(ExitStack):
    """Reconnects after a transport error. An exception that the docs do not list propagates."""

    def __init__(self, gateway: Gateway, keyspace: str) -> None:
        super().__init__()
        self.gateway = gateway
        self.keyspace = keyspace
        self.client: Client | None = None

    def open_client(self) -> Client:
        return self.enter_context(connect(self.gateway.server.address, self.keyspace))

    def send[T](self, request: Callable[[Client], T]) -> tuple[Call, T | None]:
        """Returns the result of `request` too, if it is acknowledged."""
        self.client = self.client or retried(self.open_client, TTransportException)
        start, result = time.monotonic(), None
        try:
            result, outcome = request(self.client), Outcome.ACKNOWLEDGED
        except api.UnavailableException:
            outcome = Outcome.REJECTED
        except api.TimedOutException:
            outcome = Outcome.UNKNOWN
        except TTransportException:
            outcome, self.client = Outcome.UNKNOWN, None
            self.close()
        return Call(start, time.monotonic(), outcome), result

    def read[T](self, request: Callable[[Client], T]) -> tuple[Call, T]:
        """Repeats `request` until it is acknowledged."""

        def send_once() -> tuple[Call, T]:
            call, result = self.send(request)
            if result is None:
                raise TimeoutError(f"the read did not succeed: {call}")
            return call, result

        return retried(send_once, TimeoutError)

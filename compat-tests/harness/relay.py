"""A second address for a server, which the server itself knows nothing about."""

import select
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from harness.server import Address


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True


@contextmanager
def relay(target: Address, count: Callable[[int], None] = lambda _: None) -> Iterator[Address]:
    """Forwards connections from 127.0.0.2 to the target until the block ends.

    The port is the target's, because clients use one port for their seeds and for the ring.
    `count` is told the size of everything that passes, either way.
    """

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(target) as upstream, suppress(ConnectionError):
                _copy_both_ways(self.request, upstream, count)

    address = Address("127.0.0.2", target.port)
    with _Listener(address, Forwarder) as listener:
        threading.Thread(target=listener.serve_forever).start()
        try:
            yield address
        finally:
            listener.shutdown()


def _copy_both_ways(
    left: socket.socket, right: socket.socket, count: Callable[[int], None]
) -> None:
    opposite = {left: right, right: left}
    while True:
        readable, _, _ = select.select(opposite, [], [])
        for source in readable:
            data = source.recv(65536)
            if not data:
                return
            count(len(data))
            opposite[source].sendall(data)

"""A Thrift connection whose failed calls raise."""

from typing import Any, Self

from wire import Client

ONE, QUORUM, ALL = 1, 2, 5
NO_COMPRESSION = 2


class CallFailed(Exception):
    """The server replied with an exception."""


class CallTimedOut(CallFailed):
    """The coordinator gave up on a replica. A write may still be applied."""


class Connection:
    def __init__(self, port: int, login: tuple[str, str] | None = None, level: int = ONE) -> None:
        """login is a username and a password, and level the consistency level of statements."""
        self._client = Client(port, timeout=120)
        self._login = login
        self.level = level

    def __enter__(self) -> Self:
        try:
            if self._login:
                credentials = dict(zip(("username", "password"), self._login, strict=True))
                self.call("login", request={"credentials": credentials})
        except BaseException:
            self._client.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def call(self, method: str, **arguments: Any) -> Any:
        reply = self._client.call(method, **arguments)
        if "throws" in reply:
            error_type = CallTimedOut if reply["throws"] == "TimedOut" else CallFailed
            raise error_type(f"{method} {str(arguments)[:500]}: {reply}")
        return reply.get("ok")

    def execute(self, statement: str) -> Any:
        arguments = {"query": statement, "compression": NO_COMPRESSION, "cl": self.level}
        return self.call("execute_cql3_query", **arguments)

"""Runs the ilion binary as a child process."""

import os
import random
import re
import select
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from harness.paths import REPOSITORY

BINARY = REPOSITORY / os.environ.get("ILION_BINARY", "target/release/ilion")
READY_LINE = re.compile(r"ilion ready(( \w+=\S+)+)\n")
READY_TIMEOUT_SECONDS = 30


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, port = text.rsplit(":", 1)
        return cls(host, int(port))


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    # By the names that the ready line gives them.
    addresses: dict[str, Address]

    @property
    def address(self) -> Address:
        return self.addresses["thrift"]

    @property
    def native(self) -> Address:
        return self.addresses["native"]


@contextmanager
def ilion(*flags: str | Path, port: int = 0) -> Iterator[Server]:
    """Serves until the block ends, by default on a free port. The log goes to stderr."""
    command = [BINARY, "serve", "--port", str(port), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process, _await_addresses(process))
        finally:
            process.kill()


def serve_on_default_port(*flags: str | Path) -> AbstractContextManager[Server]:
    """Serves on port 9160 of a random loopback address, for a client that takes no other port."""
    host = "127." + ".".join(str(random.randrange(2, 255)) for _ in range(3))
    return ilion("--listen", host, "--no-native", *flags, port=9160)


def _await_addresses(process: subprocess.Popen[str]) -> dict[str, Address]:
    assert process.stdout is not None
    readable, _, _ = select.select([process.stdout], [], [], READY_TIMEOUT_SECONDS)
    line = process.stdout.readline() if readable else ""
    ready = READY_LINE.fullmatch(line)
    if ready is None:
        raise RuntimeError(f"expected ilion's ready line, got {line!r}")
    fields = (field.split("=") for field in ready[1].split())
    return {name: Address.parse(address) for name, address in fields}

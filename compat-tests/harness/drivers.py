"""Works the drivers of the native protocol, through the calls of clients/README.md."""

import json
import select
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

from harness.paths import CLIENTS, TOOLS
from harness.programs import TIMEOUT_SECONDS, java
from harness.server import Address

type Json = dict[str, Any]

# Without the first two, the JVM adds its own warnings about the drivers to their logs.
JAVA_FLAGS = (
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dstdin.encoding=UTF-8",
    "-Dstdout.encoding=UTF-8",
    "-XX:TieredStopAtLevel=1",
)
JAVA_DRIVER_3 = (*java(CLIENTS / "jvm/driver3", *JAVA_FLAGS, "ilion.compat.Driver3"),)
JAVA_DRIVER_4 = (*java(CLIENTS / "jvm/driver4", *JAVA_FLAGS, "ilion.compat.Driver4"),)
PYTHON_DRIVER = (str(TOOLS / "python-driver/bin/python"), str(CLIENTS / "python-driver/remote.py"))


class DriverError(Exception):
    """An exception in the driver. `kind` is the name of its class."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def query(cql: str, *values: object, values_of: str | None = None) -> Json:
    return {"cql": cql, "values": values, "valuesOf": values_of, "prepared": False}


def prepared(cql: str, *values: object, values_of: str | None = None) -> Json:
    return query(cql, *values, values_of=values_of) | {"prepared": True}


@dataclass(frozen=True)
class Driver:
    process: subprocess.Popen[str]
    log: IO[str]
    unreported: list[str] = field(default_factory=list)

    def call(self, name: str, session: int = 0, argument: object = None) -> Any:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        call = {"name": name, "session": session, "argument": argument}
        print(json.dumps(call), file=self.process.stdin, flush=True)
        readable, _, _ = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)
        line = self.process.stdout.readline() if readable else ""
        if not line:
            raise RuntimeError(f"no answer to {name}; the driver logged {self.log.read()}")
        reply = json.loads(line)
        if "error" in reply:
            raise DriverError(reply["error"], reply["message"])
        return reply["answer"]

    def warnings(self, apart_from: str | None = None) -> list[str]:
        """The lines that it has logged since the last call of this."""
        lines = self.unreported + self.log.read().splitlines()
        self.unreported.clear()
        return [line for line in lines if apart_from is None or apart_from not in line]

    @contextmanager
    def connect(self, address: Address, **settings: object) -> Iterator[Session]:
        session = Session(self, self.call("connect", argument=address._asdict() | settings))
        try:
            yield session
        finally:
            self.unreported.extend(self.warnings())
            session.call("close")
            # Drivers are closed with no quiet period, and complain of the work that is cut short.
            self.log.read()


@dataclass(frozen=True)
class Session:
    driver: Driver
    number: int

    def call(self, name: str, argument: object = None) -> Any:
        return self.driver.call(name, self.number, argument)

    def execute(self, *queries: str | Json, **options: object) -> Any:
        all_queries = [query(each) if isinstance(each, str) else each for each in queries]
        return self.call("execute", {"queries": all_queries, **options})

    def rows(self, *queries: str | Json, **options: object) -> list[list[Any]]:
        return [row for page in self.execute(*queries, **options)["pages"] for row in page]

    def run_script(self, script: str) -> None:
        for statement in filter(str.strip, script.split(";")):
            self.execute(statement)


@contextmanager
def started(command: tuple[str, ...]) -> Iterator[Driver]:
    pipe = subprocess.PIPE
    with (
        tempfile.NamedTemporaryFile() as written,
        open(written.name, encoding="utf-8") as log,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=written, encoding="utf-8"
        ) as process,
    ):
        try:
            yield Driver(process, log)
        finally:
            process.kill()

"""The stock cassandra-cli of 1.2.19 runs a script, and `ilion cli` prints what it prints."""

import os
import pty
import re
import select
import socket
import subprocess
from string import Template

import pytest

from harness.paths import CLIENTS
from harness.programs import ProgramFailed, java, output_of
from harness.server import BINARY

PROJECT = CLIENTS / "jvm/cli"


@pytest.fixture
def closed_port():
    """Nothing answers on it. `describe` asks for JMX, and goes on without."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def cli(address, tmp_path, closed_port):
    # The cli keeps its history and assumptions in the home directory.
    properties = [f"-Duser.home={tmp_path}", "-Dstdout.encoding=UTF-8"]
    stock = java(PROJECT, *properties, "org.apache.cassandra.cli.CliMain")

    def run(statements, program=stock):
        script = tmp_path / "script.txt"
        script.write_text(statements)
        flags = ["-h", address.host, "-p", address.port, "--jmxport", closed_port, "-f", script]
        return output_of(*program, *flags)

    return run


def test_script(cli, keyspace):
    script = Template((PROJECT / "script.txt").read_text()).substitute(keyspace=keyspace)
    output = re.sub(r", timestamp=\d+", "", cli(script))

    assert re.findall(r"^(?:=> .*|RowKey: .*|\d+ cells)$", output, re.MULTILINE) == [
        "=> (name=city, value=Lima)",
        # The index
        *("RowKey: u3", "=> (name=city, value=Oslo)"),
        *("RowKey: u1", "=> (name=city, value=Oslo)"),
        # The list
        *("RowKey: u3", "=> (name=city, value=Oslo)"),
        *("RowKey: u2", "=> (name=city, value=Lima)"),
        "0 cells",
        "=> (counter=home, value=3)",
        *("=> (name=2, value=two)", "=> (name=10, value=ten)"),
    ]


def test_refusal_stops_the_script(cli, capfd):
    with pytest.raises(ProgramFailed, match="exit status 4"):
        cli("create keyspace system;")
    assert "system keyspace is not user-modifiable" in capfd.readouterr().err


def without_times(output):
    """Schema versions and the trace's session are new each time too."""
    output = re.sub(
        r"(?<=timestamp=)\d{16}\b|(?<=^Elapsed time: )[\d.]+", "N", output, flags=re.MULTILINE
    )
    return re.sub(r"(^\t?|ID: )[0-9a-f-]{36}", r"\1UUID", output, flags=re.MULTILINE).splitlines()


def test_ilion_cli_prints_the_same(cli, keyspace, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    script = Template((PROJECT / "tour.txt").read_text()).substitute(keyspace=f"{keyspace}_tour")
    stock = without_times(cli(script))

    assert "=> (name=day, value=2013-02-02 22:05:00-0500, timestamp=N)" in stock
    assert without_times(cli(script, [BINARY, "cli"])) == stock


def type_at_terminal(command, home, lines):
    """Types each line at a prompt. The last must end the program."""
    terminal, device = pty.openpty()
    environment = os.environ | {"HOME": str(home), "TERM": "xterm"}
    streams = {"stdin": device, "stdout": device, "stderr": device}
    with subprocess.Popen(command, env=environment, start_new_session=True, **streams) as process:
        try:
            screen = b""
            for count, line in enumerate(lines, 1):
                # The editor turns on bracketed paste each time it starts to read.
                while screen.count(b"\x1b[?2004h") < count:
                    assert select.select([terminal], [], [], 30)[0], screen
                    screen += os.read(terminal, 4096)
                os.write(terminal, f"{line}\r".encode())
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(terminal)
            os.close(device)
    return screen.decode()


def test_terminal_completes_and_keeps_history_without_passwords(address, keyspace, tmp_path):
    command = [BINARY, "cli", "-h", address.host, "-p", str(address.port)]
    name = f"{keyspace}_typed"
    typed = [
        f"create k\t {name};",
        f"use {name} ann 'secret';",
        f"ues {name} ann 'secret';",
        "create column family",
        "  Visitors;",
        "count Vis\t[01];",
        "exit",
    ]
    screen = type_at_terminal(command, tmp_path, typed)

    assert f"[ann@{name}]" in screen
    assert "0 cells" in screen
    assert (tmp_path / ".ilion_cli_history").read_text().splitlines()[1:] == [
        f"create keyspace {name};",
        "create column family Visitors;",
        "count Visitors[01];",
        "exit;",
    ]
    up = "\x1b[A"
    assert "0 cells" in type_at_terminal([*command, "-k", name], tmp_path, [up * 2, "quit;"])

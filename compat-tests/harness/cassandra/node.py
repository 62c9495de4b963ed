"""One Cassandra process. Its state is in its directory, so a later command can control it."""

import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cassandra.release import Release


@dataclass(frozen=True)
class Node:
    directory: Path

    @property
    def config_path(self) -> Path:
        return self.directory / "cassandra.yaml"

    @property
    def log_path(self) -> Path:
        return self.directory / "log"

    @property
    def thrift_port(self) -> int:
        return int(self._read_state()["thrift_port"])

    @property
    def native_port(self) -> int:
        return int(self._read_state()["native_port"])

    @property
    def _state_path(self) -> Path:
        return self.directory / "node.json"

    @property
    def _config_flag(self) -> str:
        return f"-Dcassandra.config={self.config_path.as_uri()}"

    def _read_state(self) -> dict[str, Any]:
        return dict(json.loads(self._state_path.read_text()))

    def launch(
        self, release: Release, settings: dict[str, Any], jmx_port: int, jvm_flags: list[str]
    ) -> None:
        """Writes settings to cassandra.yaml and starts the process, without waiting for it."""
        self.directory.mkdir(parents=True, exist_ok=True)
        entries = ((key, value) for key, value in settings.items() if value is not None)
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in entries)
        self.config_path.write_text("".join(lines))
        command = release.build_daemon_command(
            [
                *jvm_flags,
                self._config_flag,
                f"-Dcassandra.storagedir={self.directory}",
                f"-Dcassandra.triggers_dir={self.directory}",
                f"-Dcom.sun.management.jmxremote.port={jmx_port}",
                f"-Dcom.sun.management.jmxremote.rmi.port={jmx_port}",
            ]
        )
        log_flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        file_actions = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, str(self.log_path), log_flags, 0o644),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        pid = os.posix_spawn(command[0], command, os.environ, file_actions=file_actions)
        state = {
            "version": release.version,
            "pid": pid,
            "start_time": _read_start_time(pid),
            "thrift_port": settings["rpc_port"],
            "native_port": settings.get("native_transport_port"),
            "jmx_port": jmx_port,
        }
        self._state_path.write_text(json.dumps(state))

    def is_running(self) -> bool:
        """Compares the start time as well, because a process id can be reused."""
        if not self._state_path.exists():
            return False
        state = self._read_state()
        start_time = _read_start_time(state["pid"])
        return start_time is not None and start_time == state["start_time"]

    def kill(self) -> None:
        """Sends SIGKILL if the node is running, and waits until it has closed its files."""
        if not self.is_running():
            return
        os.kill(self._read_state()["pid"], signal.SIGKILL)
        while self.is_running():
            time.sleep(0.05)

    def run_nodetool(self, *arguments: str) -> None:
        state = self._read_state()
        command = Release(state["version"]).build_nodetool_command([self._config_flag])
        address = ["-h", "127.0.0.1", "-p", str(state["jmx_port"])]
        subprocess.run([*command, *address, *arguments], check=True)


def _read_start_time(pid: int) -> int | None:
    """Returns the start time in clock ticks of process pid, or None if it has exited."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except FileNotFoundError, ProcessLookupError:
        return None
    state, thread_count, start_time = fields[0], int(fields[17]), int(fields[19])
    # The files of a zombie stay open until its last thread has exited.
    return None if state == "Z" and thread_count == 1 else start_time

"""The server as a child process."""

import subprocess
from typing import Dict, NamedTuple, Optional, Text

from pytest_ilion.binary import find_binary
from pytest_ilion.controls import (
    Controls,
    IlionError,
    login_argument,
    number_argument,
    text_argument,
)

READY = "ilion ready "
OWN_FLAGS = ["--ephemeral", "--free-ports", "--test-controls", "--exit-with-parent"]


class Address(NamedTuple("Address", [("host", str), ("port", int)])):
    def __str__(self):
        # type: () -> str
        return ("[%s]:%d" if ":" in self.host else "%s:%d") % self


class Ilion(object):
    """A server in memory, on a free port. It ends with this process at the latest."""

    def __init__(self, *flags):
        # type: (*object) -> None
        """Starts the binary of find_binary(), with more flags of `ilion serve`."""
        binary = find_binary()
        command = [binary, "serve"] + OWN_FLAGS + ["%s" % (flag,) for flag in flags]
        self._controls = None  # type: Optional[Controls]
        try:
            self._process = subprocess.Popen(
                command, stdout=subprocess.PIPE, universal_newlines=True, close_fds=True
            )
        except OSError as error:
            raise IlionError("cannot run %s (%s); set ILION_BINARY" % (binary, error))
        assert self._process.stdout is not None
        with self._process.stdout as output:
            line = output.readline()
        if not line.startswith(READY):
            status = self._process.wait()
            raise IlionError("ilion ended with status %d, and said why on stderr" % status)

        #: Each listener by its name in the ready line, such as "thrift".
        self.addresses = {}  # type: Dict[str, Address]
        for listener in line[len(READY) :].split():
            name, address = listener.split("=")
            host, port = address.rsplit(":", 1)
            self.addresses[name] = Address(host.strip("[]"), int(port))
        self.address = self.addresses["thrift"]

    def _call(self, method, arguments):
        # type: (str, bytes) -> None
        self._controls = self._controls or Controls(self.address)
        self._controls.call(method, arguments)

    def login(self, user, password):
        # type: (Text, Text) -> None
        """Where the server requires logins, the calls below need one."""
        self._call("login", login_argument(user, password))

    def checkpoint(self, name):
        # type: (Text) -> None
        """Keeps all data, the schema and the clock under a name."""
        self._call("ilion_checkpoint", text_argument(name))

    def rollback(self, name):
        # type: (Text) -> None
        """Returns to a checkpoint, which can be used again."""
        self._call("ilion_rollback", text_argument(name))

    def advance_clock(self, seconds):
        # type: (int) -> None
        """Moves the clock by which cells expire."""
        self._call("ilion_advance_clock", number_argument(seconds))

    def close(self):
        # type: () -> None
        if self._process.poll() is None:
            self._process.terminate()
            self._process.wait()
        if self._controls:
            self._controls.close()

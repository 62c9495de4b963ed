"""Thrift calls that return nothing, made by hand so as not to clash with a rig's own thrift."""

import socket
import struct
from contextlib import closing
from typing import Text, Tuple

TIMEOUT_SECONDS = 60
CALL, REPLY = 0x80010001, 0x80010002
STOP, I64, STRING, STRUCT, MAP = 0, 10, 11, 12, 13


class IlionError(Exception):
    """The server did not start, or refused a call."""


def _text(value):
    # type: (Text) -> bytes
    encoded = value if isinstance(value, bytes) else value.encode("utf-8")
    return struct.pack(">I", len(encoded)) + encoded


def _first_field(kind, value):
    # type: (int, bytes) -> bytes
    """A struct with only field 1."""
    return struct.pack(">Bh", kind, 1) + value + struct.pack("B", STOP)


def text_argument(value):
    # type: (Text) -> bytes
    return _first_field(STRING, _text(value))


def number_argument(value):
    # type: (int) -> bytes
    return _first_field(I64, struct.pack(">q", value))


def login_argument(user, password):
    # type: (Text, Text) -> bytes
    pairs = b"".join(_text(word) for word in ("username", user, "password", password))
    return _first_field(STRUCT, _first_field(MAP, struct.pack(">BBI", STRING, STRING, 2) + pairs))


class Controls(object):
    """One connection to the server."""

    def __init__(self, address):
        # type: (Tuple[str, int]) -> None
        with closing(socket.create_connection(address, TIMEOUT_SECONDS)) as connection:
            self._stream = connection.makefile("rwb")

    def call(self, method, arguments):
        # type: (str, bytes) -> None
        message = struct.pack(">I", CALL) + _text(method) + struct.pack(">I", 0) + arguments
        self._stream.write(struct.pack(">I", len(message)) + message)
        self._stream.flush()

        reply = self._read(struct.unpack(">I", self._read(4))[0])
        body = reply[12 + len(method) :]
        if struct.unpack_from(">I", reply)[0] == REPLY:
            if body == struct.pack("B", STOP):
                return
            body = body[3:]
        # In every exception, the first field is its text.
        (length,) = struct.unpack_from(">I", body, 3)
        raise IlionError("%s: %s" % (method, body[7 : 7 + length].decode("utf-8")))

    def _read(self, length):
        # type: (int) -> bytes
        data = self._stream.read(length)
        if len(data) < length:
            raise IlionError("the server closed the connection")
        return data

    def close(self):
        # type: () -> None
        self._stream.close()

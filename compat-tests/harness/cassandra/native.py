"""A client of native protocol 4 that leaves types and values as bytes, for exact comparison."""

import io
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

ERROR, STARTUP, QUERY, PREPARE, EXECUTE, AUTH_RESPONSE = 0, 1, 7, 9, 10, 15
ROWS = 2
CONSISTENCY_ONE = 1
CUSTOM, LIST, MAP, SET, USER_TYPE, TUPLE = 0x00, 0x20, 0x21, 0x22, 0x30, 0x31

type Value = bytes | None
type TypeSpec = tuple[int | bytes | TypeSpec, ...]


class RequestFailed(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"error {code:#06x}: {message}")
        self.code = code


@dataclass(frozen=True)
class Rows:
    columns: list[tuple[bytes, TypeSpec]]
    rows: list[list[Value]]


class Body(io.BytesIO):
    def read_int(self) -> int:
        return int.from_bytes(self.read(4), signed=True)

    def read_short(self) -> int:
        return int.from_bytes(self.read(2))

    def read_string(self) -> bytes:
        return self.read(self.read_short())

    def read_value(self) -> Value:
        return None if (length := self.read_int()) < 0 else self.read(length)

    def read_type(self) -> TypeSpec:
        code = self.read_short()
        if code == CUSTOM:
            return code, self.read_string()
        if code == USER_TYPE:
            names = self.read_string(), self.read_string()
            fields = ((self.read_string(), self.read_type()) for _ in range(self.read_short()))
            return code, *names, *fields
        count = self.read_short() if code == TUPLE else {LIST: 1, SET: 1, MAP: 2}.get(code, 0)
        return code, *(self.read_type() for _ in range(count))

    def read_page(self) -> tuple[Rows, Value]:
        """Returns the rows and the paging state."""
        flags, column_count = self.read_int(), self.read_int()
        paging_state = self.read_value() if flags & 2 else None
        columns = []
        for index in range(column_count):
            if index == 0 or not flags & 1:
                _keyspace, _table = self.read_string(), self.read_string()
            columns.append((self.read_string(), self.read_type()))
        rows = [[self.read_value() for _ in columns] for _ in range(self.read_int())]
        return Rows(columns, rows), paging_state


def encode_value(value: Value) -> bytes:
    return struct.pack(">i", -1) if value is None else struct.pack(">i", len(value)) + value


class NativeConnection:
    def __init__(self, port: int, login: tuple[str, str] | None = None) -> None:
        self._login = login
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self._reader = self._socket.makefile("rb")

    def __enter__(self) -> Self:
        try:
            self._send_request(STARTUP, b"\0\x01\0\x0bCQL_VERSION\0\x053.0.0")
            if self._login:
                token = "\0".join(("", *self._login)).encode()
                self._send_request(AUTH_RESPONSE, encode_value(token))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()
        self._socket.close()

    def execute(
        self, statement: str, values: Sequence[Value] = (), page_size: int = 5000
    ) -> Rows | bytes:
        """Returns all pages of rows, or the body of any other result.

        A statement with values is prepared first.
        """
        opcode, subject = QUERY, encode_value(statement.encode())
        if values:
            statement_id = Body(self._send_request(PREPARE, subject).getvalue()[4:]).read_string()
            opcode, subject = EXECUTE, struct.pack(">H", len(statement_id)) + statement_id
        parameters = struct.pack(">H", len(values)) + b"".join(map(encode_value, values))
        parameters += struct.pack(">i", page_size)
        rows, paging_state = [], None
        while True:
            header = struct.pack(">HB", CONSISTENCY_ONE, 0x0D if paging_state else 0x05)
            suffix = encode_value(paging_state) if paging_state else b""
            body = self._send_request(opcode, subject + header + parameters + suffix)
            if body.read_int() != ROWS:
                return body.getvalue()
            page, paging_state = body.read_page()
            rows += page.rows
            if paging_state is None:
                return Rows(page.columns, rows)

    def _send_request(self, opcode: int, body: bytes) -> Body:
        self._socket.sendall(struct.pack(">BBHBI", 4, 0, 0, opcode, len(body)) + body)
        _, flags, _, reply_opcode, length = struct.unpack(">BBHBI", self._reader.read(9))
        reply = Body(self._reader.read(length))
        warning_count = reply.read_short() if flags & 8 else 0
        for _ in range(warning_count):
            reply.read_string()
        if reply_opcode == ERROR:
            raise RequestFailed(reply.read_int(), reply.read_string().decode())
        return Body(reply.read())

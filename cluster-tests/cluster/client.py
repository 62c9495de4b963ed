"""Thrift calls in the short forms that the tests need. Keys, names and values are bytes."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from generated.cassandra import Cassandra
from generated.cassandra import ttypes as api
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.Thrift import TException
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TFramedTransport

from harness.programs import TIMEOUT_SECONDS
from harness.server import Address

type Row = dict[bytes, bytes]

Level = api.ConsistencyLevel
EVERYTHING = 2**31 - 1
COUNTER_FAMILY = {"default_validation_class": "CounterColumnType"}

# The generated exceptions are frozen, so one that passed through a context manager would turn into
# a TypeError when Python set its traceback.
for exception in TException.__subclasses__():
    if exception.__module__ == api.__name__:
        del exception.__setattr__


def now() -> int:
    return time.time_ns() // 1000


def new_keyspace_name() -> str:
    return f"Ks{secrets.token_hex(4)}"


def columns(start: bytes = b"", *, reverse: bool = False, count: int = EVERYTHING) -> Any:
    return api.SlicePredicate(slice_range=api.SliceRange(start, b"", reverse, count))


def as_row(found: Iterable[Any]) -> Row:
    return {item.column.name: item.column.value for item in found}


def build_batch(
    family: str, rows: Mapping[bytes, Row], timestamp: int | None = None, ttl: int | None = None
) -> dict[bytes, dict[str, list[Any]]]:
    """Returns the mutation map that writes `rows`, by default at the current time."""
    timestamp = now() if timestamp is None else timestamp

    def build_mutations(row: Row) -> list[Any]:
        cells = (api.Column(name, value, timestamp, ttl) for name, value in row.items())
        return [api.Mutation(api.ColumnOrSuperColumn(cell)) for cell in cells]

    return {key: {family: build_mutations(row)} for key, row in rows.items()}


def define_index(name: bytes) -> dict[str, object]:
    """Returns the fields of a family that has an index on the column `name`."""
    return {"column_metadata": [api.ColumnDef(name, "BytesType", api.IndexType.KEYS)]}


@dataclass(frozen=True)
class Client:
    thrift: Any

    def create_keyspace(
        self, name: str, families: Mapping[str, Mapping[str, object]], **replicas: int
    ) -> None:
        """Makes it the connection's keyspace too. `replicas` are by data centre."""
        strategy = "NetworkTopologyStrategy" if replicas else "SimpleStrategy"
        options = {key: str(n) for key, n in (replicas or {"replication_factor": 1}).items()}
        definitions = [api.CfDef(name, family, **fields) for family, fields in families.items()]
        self.thrift.system_add_keyspace(api.KsDef(name, strategy, options, cf_defs=definitions))
        self.thrift.set_keyspace(name)

    def families(self, keyspace: str) -> dict[str, Any]:
        return {family.name: family for family in self.thrift.describe_keyspace(keyspace).cf_defs}

    def write(self, family: str, rows: Mapping[bytes, Row], level: int = Level.QUORUM) -> None:
        """Sends all the rows in one call."""
        self.thrift.batch_mutate(build_batch(family, rows), level)

    def read(
        self, family: str, keys: Iterable[bytes], level: int = Level.QUORUM
    ) -> dict[bytes, Row]:
        found = self.thrift.multiget_slice(list(keys), api.ColumnParent(family), columns(), level)
        return {key: as_row(items) for key, items in found.items()}

    def scan(self, family: str) -> dict[bytes, Any]:
        """Every row as Thrift gives it, with timestamps and TTLs."""
        keys = api.KeyRange(start_key=b"", end_key=b"", count=EVERYTHING)
        rows = self.thrift.get_range_slices(api.ColumnParent(family), columns(), keys, Level.QUORUM)
        return {row.key: row.columns for row in rows}

    def keys_where(
        self, family: str, name: bytes, value: bytes, count: int = EVERYTHING
    ) -> set[bytes]:
        """Asks the index."""
        expression = api.IndexExpression(name, api.IndexOperator.EQ, value)
        clause, parent = api.IndexClause([expression], b"", count), api.ColumnParent(family)
        rows = self.thrift.get_indexed_slices(parent, clause, columns(), Level.QUORUM)
        return {row.key for row in rows}

    def cas(
        self,
        family: str,
        key: bytes,
        expected: Mapping[bytes, bytes | None],
        updates: Row,
        ttl: int | None = None,
    ) -> Any:
        conditions = [api.Column(name, value, 0) for name, value in expected.items()]
        cells = [api.Column(name, value, now(), ttl) for name, value in updates.items()]
        return self.thrift.cas(key, family, conditions, cells, Level.SERIAL, Level.QUORUM)

    def add(self, family: str, key: bytes, name: bytes, amount: int) -> None:
        increment = api.CounterColumn(name, amount)
        self.thrift.add(key, api.ColumnParent(family), increment, Level.QUORUM)

    def counters(self, family: str, key: bytes) -> dict[bytes, int]:
        found = self.thrift.get_slice(key, api.ColumnParent(family), columns(), Level.QUORUM)
        return {item.counter_column.name: item.counter_column.value for item in found}

    def log_in(self, username: str, password: str) -> None:
        self.thrift.login(api.AuthenticationRequest({"username": username, "password": password}))


@contextmanager
def connect(address: Address, keyspace: str | None = None) -> Iterator[Client]:
    socket = TSocket(*address)
    socket.setTimeout(TIMEOUT_SECONDS * 1000)
    with closing(TFramedTransport(socket)) as transport:
        transport.open()
        client = Client(Cassandra.Client(TBinaryProtocolAccelerated(transport)))
        if keyspace is not None:
            client.thrift.set_keyspace(keyspace)
        yield client

"""A small Thrift client for the Cassandra API that shares no code with the server under test.

Values are plain JSON: a struct is a dict by field name, and a binary is its own text when that is
printable ASCII, otherwise "0x" and hex digits.
"""

import socket
import struct
from typing import Any

Fields = dict[int, tuple[str, str]]

# name: "id:field:type ..."; [T] is a list and {K,V} a map.
_STRUCTS = {
    "Column": "1:name:bin 2:value:bin 3:timestamp:i64 4:ttl:i32",
    "SuperColumn": "1:name:bin 2:columns:[Column]",
    "CounterColumn": "1:name:bin 2:value:i64",
    "CounterSuperColumn": "1:name:bin 2:columns:[CounterColumn]",
    "Cosc": (
        "1:column:Column 2:super_column:SuperColumn 3:counter_column:CounterColumn"
        " 4:counter_super_column:CounterSuperColumn"
    ),
    "ColumnParent": "3:column_family:str 4:super_column:bin",
    "ColumnPath": "3:column_family:str 4:super_column:bin 5:column:bin",
    "SliceRange": "1:start:bin 2:finish:bin 3:reversed:bool 4:count:i32",
    "SlicePredicate": "1:column_names:[bin] 2:slice_range:SliceRange",
    "IndexExpression": "1:column_name:bin 2:op:i32 3:value:bin",
    "IndexClause": "1:expressions:[IndexExpression] 2:start_key:bin 3:count:i32",
    "KeyRange": (
        "1:start_key:bin 2:end_key:bin 3:start_token:str 4:end_token:str 5:count:i32"
        " 6:row_filter:[IndexExpression]"
    ),
    "KeySlice": "1:key:bin 2:columns:[Cosc]",
    "Deletion": "1:timestamp:i64 2:super_column:bin 3:predicate:SlicePredicate",
    "Mutation": "1:column_or_supercolumn:Cosc 2:deletion:Deletion",
    "EndpointDetails": "1:host:str 2:datacenter:str 3:rack:str",
    "TokenRange": (
        "1:start_token:str 2:end_token:str 3:endpoints:[str] 4:rpc_endpoints:[str]"
        " 5:endpoint_details:[EndpointDetails]"
    ),
    "AuthenticationRequest": "1:credentials:{str,str}",
    "ColumnDef": (
        "1:name:bin 2:validation_class:str 3:index_type:i32 4:index_name:str"
        " 5:index_options:{str,str}"
    ),
    "CfDef": (
        "1:keyspace:str 2:name:str 3:column_type:str 5:comparator_type:str"
        " 6:subcomparator_type:str 8:comment:str 9:row_cache_size:f64 11:key_cache_size:f64"
        " 12:read_repair_chance:f64 13:column_metadata:[ColumnDef] 14:gc_grace_seconds:i32"
        " 15:default_validation_class:str 16:id:i32 17:min_compaction_threshold:i32"
        " 18:max_compaction_threshold:i32 19:row_cache_save_period_in_seconds:i32"
        " 20:key_cache_save_period_in_seconds:i32 21:memtable_flush_after_mins:i32"
        " 22:memtable_throughput_in_mb:i32 23:memtable_operations_in_millions:f64"
        " 24:replicate_on_write:bool 25:merge_shards_chance:f64 26:key_validation_class:str"
        " 27:row_cache_provider:str 28:key_alias:bin 29:compaction_strategy:str"
        " 30:compaction_strategy_options:{str,str} 31:row_cache_keys_to_save:i32"
        " 32:compression_options:{str,str} 33:bloom_filter_fp_chance:f64 34:caching:str"
        " 37:dclocal_read_repair_chance:f64 38:populate_io_cache_on_flush:bool"
    ),
    "KsDef": (
        "1:name:str 2:strategy_class:str 3:strategy_options:{str,str} 4:replication_factor:i32"
        " 5:cf_defs:[CfDef] 6:durable_writes:bool"
    ),
    "CqlRow": "1:key:bin 2:columns:[Column]",
    "CqlMetadata": (
        "1:name_types:{bin,str} 2:value_types:{bin,str} 3:default_name_type:str"
        " 4:default_value_type:str"
    ),
    "CqlResult": "1:type:i32 2:rows:[CqlRow] 3:num:i32 4:schema:CqlMetadata",
    "CqlPreparedResult": "1:itemId:i32 2:count:i32 3:variable_types:[str] 4:variable_names:[str]",
    "CfSplit": "1:start_token:str 2:end_token:str 3:row_count:i64",
    "CasResult": "1:success:bool 2:current_values:[Column]",
    "ColumnSlice": "1:start:bin 2:finish:bin",
    "MultiSliceRequest": (
        "1:key:bin 2:column_parent:ColumnParent 3:column_slices:[ColumnSlice] 4:reversed:bool"
        " 5:count:i32 6:cl:i32"
    ),
    "Error": "1:why:str",
}

_DATA = "InvalidRequest Unavailable TimedOut"
_SCHEMA = "InvalidRequest SchemaDisagreement"
_CQL = _DATA + " SchemaDisagreement"
_SLICE = "parent:ColumnParent predicate:SlicePredicate"
_SPLITS = "cf:str start_token:str end_token:str keys_per_split:i32"

# name: (arguments from id 1, result type, exceptions from id 1)
_METHODS = {
    "login": ("request:AuthenticationRequest", "", "Authentication Authorization"),
    "set_keyspace": ("keyspace:str", "", "InvalidRequest"),
    "get": (
        "key:bin path:ColumnPath cl:i32",
        "Cosc",
        "InvalidRequest NotFound Unavailable TimedOut",
    ),
    "get_slice": (f"key:bin {_SLICE} cl:i32", "[Cosc]", _DATA),
    "get_count": (f"key:bin {_SLICE} cl:i32", "i32", _DATA),
    "multiget_slice": (f"keys:[bin] {_SLICE} cl:i32", "{bin,[Cosc]}", _DATA),
    "multiget_count": (f"keys:[bin] {_SLICE} cl:i32", "{bin,i32}", _DATA),
    "get_range_slices": (f"{_SLICE} range:KeyRange cl:i32", "[KeySlice]", _DATA),
    "get_paged_slice": ("cf:str range:KeyRange start_column:bin cl:i32", "[KeySlice]", _DATA),
    "get_indexed_slices": (
        "parent:ColumnParent clause:IndexClause predicate:SlicePredicate cl:i32",
        "[KeySlice]",
        _DATA,
    ),
    "get_multi_slice": ("request:MultiSliceRequest", "[Cosc]", _DATA),
    "insert": ("key:bin parent:ColumnParent column:Column cl:i32", "", _DATA),
    "add": ("key:bin parent:ColumnParent column:CounterColumn cl:i32", "", _DATA),
    "cas": (
        "key:bin cf:str expected:[Column] updates:[Column] serial_cl:i32 cl:i32",
        "CasResult",
        _DATA,
    ),
    "remove": ("key:bin path:ColumnPath timestamp:i64 cl:i32", "", _DATA),
    "remove_counter": ("key:bin path:ColumnPath cl:i32", "", _DATA),
    "batch_mutate": ("mutations:{bin,{str,[Mutation]}} cl:i32", "", _DATA),
    "atomic_batch_mutate": ("mutations:{bin,{str,[Mutation]}} cl:i32", "", _DATA),
    "truncate": ("cf:str", "", _DATA),
    "describe_schema_versions": ("", "{str,[str]}", "InvalidRequest"),
    "describe_keyspaces": ("", "[KsDef]", "InvalidRequest"),
    "describe_cluster_name": ("", "str", ""),
    "describe_version": ("", "str", ""),
    "describe_ring": ("keyspace:str", "[TokenRange]", "InvalidRequest"),
    "describe_local_ring": ("keyspace:str", "[TokenRange]", "InvalidRequest"),
    "describe_token_map": ("", "{str,str}", "InvalidRequest"),
    "describe_partitioner": ("", "str", ""),
    "describe_snitch": ("", "str", ""),
    "describe_keyspace": ("keyspace:str", "KsDef", "NotFound InvalidRequest"),
    "describe_splits": (_SPLITS, "[str]", "InvalidRequest"),
    "describe_splits_ex": (_SPLITS, "[CfSplit]", "InvalidRequest"),
    "trace_next_query": ("", "bin", ""),
    "system_add_column_family": ("cf_def:CfDef", "str", _SCHEMA),
    "system_drop_column_family": ("cf:str", "str", _SCHEMA),
    "system_update_column_family": ("cf_def:CfDef", "str", _SCHEMA),
    "system_add_keyspace": ("ks_def:KsDef", "str", _SCHEMA),
    "system_drop_keyspace": ("keyspace:str", "str", _SCHEMA),
    "system_update_keyspace": ("ks_def:KsDef", "str", _SCHEMA),
    "execute_cql_query": ("query:bin compression:i32", "CqlResult", _CQL),
    "execute_cql3_query": ("query:bin compression:i32 cl:i32", "CqlResult", _CQL),
    "prepare_cql_query": ("query:bin compression:i32", "CqlPreparedResult", "InvalidRequest"),
    "prepare_cql3_query": ("query:bin compression:i32", "CqlPreparedResult", "InvalidRequest"),
    "execute_prepared_cql_query": ("id:i32 values:[bin]", "CqlResult", _CQL),
    "execute_prepared_cql3_query": ("id:i32 values:[bin] cl:i32", "CqlResult", _CQL),
    "set_cql_version": ("version:str", "", "InvalidRequest"),
}

STRUCTS: dict[str, Fields] = {
    name: {int(i): (field, kind) for i, field, kind in (f.split(":") for f in spec.split())}
    for name, spec in _STRUCTS.items()
}
for _name, (_args, _result, _throws) in _METHODS.items():
    STRUCTS[f"{_name}.args"] = {
        i: (a.split(":")[0], a.split(":")[1]) for i, a in enumerate(_args.split(), 1)
    }
    STRUCTS[f"{_name}.result"] = {i: (e, "Error") for i, e in enumerate(_throws.split(), 1)}
    if _result:
        STRUCTS[f"{_name}.result"][0] = ("ok", _result)

_FIXED = {"bool": (2, ">?"), "f64": (4, ">d"), "i32": (8, ">i"), "i64": (10, ">q")}
_FIXED_SIZE = {2: 1, 3: 1, 4: 8, 6: 2, 8: 4, 10: 8}


def text(raw: bytes) -> str:
    plain = all(32 <= b < 127 for b in raw) and not raw.startswith(b"0x")
    return raw.decode() if plain else "0x" + raw.hex()


def binary(value: str) -> bytes:
    return bytes.fromhex(value[2:]) if value.startswith("0x") else value.encode()


def _code(kind: str) -> int:
    if kind in _FIXED:
        return _FIXED[kind][0]
    return 11 if kind in ("bin", "str") else {"[": 15, "{": 13}.get(kind[0], 12)


def encode(kind: str, value: Any) -> bytes:
    if kind in _FIXED:
        return struct.pack(_FIXED[kind][1], value)
    if kind in ("bin", "str"):
        raw = binary(value) if kind == "bin" else value.encode()
        return struct.pack(">i", len(raw)) + raw
    if kind[0] == "[":
        return struct.pack(">bi", _code(kind[1:-1]), len(value)) + b"".join(
            encode(kind[1:-1], v) for v in value
        )
    if kind[0] == "{":
        key, item = kind[1:-1].split(",", 1)
        pairs = b"".join(encode(key, k) + encode(item, v) for k, v in value.items())
        return struct.pack(">bbi", _code(key), _code(item), len(value)) + pairs
    fields = STRUCTS[kind]
    if unknown := set(value) - {name for name, _ in fields.values()}:
        raise KeyError(f"{kind} has no field {unknown}")
    return (
        b"".join(
            struct.pack(">bh", _code(k), i) + encode(k, value[n])
            for i, (n, k) in fields.items()
            if n in value
        )
        + b"\0"
    )


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return values

    def raw(self) -> bytes:
        return bytes(self.unpack(f"{self.unpack('>i')[0]}s")[0])

    def header(self) -> tuple[str, int, int]:
        """Returns the method, message type and sequence id of a strict or non-strict header."""
        if self.data[0] & 0x80:
            kind = self.unpack(">I")[0] & 0xFF
            return self.raw().decode(), kind, self.unpack(">i")[0]
        method = self.raw().decode()
        kind, sequence = self.unpack(">bi")
        return method, kind, sequence

    def skip(self, code: int) -> None:
        if code in _FIXED_SIZE:
            self.at += _FIXED_SIZE[code]
        elif code == 11:
            self.raw()
        elif code == 12:
            while inner := self.unpack(">b")[0]:
                self.at += 2
                self.skip(inner)
        else:
            *codes, count = self.unpack(">bbi" if code == 13 else ">bi")
            for inner in codes * count:
                self.skip(inner)

    def read(self, kind: str) -> Any:
        if kind in _FIXED:
            return self.unpack(_FIXED[kind][1])[0]
        if kind in ("bin", "str"):
            return text(self.raw()) if kind == "bin" else self.raw().decode(errors="replace")
        if kind[0] in "[{":
            kinds = kind[1:-1].split(",", 1) if kind[0] == "{" else [kind[1:-1]]
            *codes, count = self.unpack(">" + "b" * len(kinds) + "i")
            if count and codes != [_code(k) for k in kinds]:
                raise ValueError(f"{kind} arrived with element types {codes}")
            items = [[self.read(k) for k in kinds] for _ in range(count)]
            return dict(items) if kind[0] == "{" else [item for (item,) in items]
        value = {}
        while code := self.unpack(">b")[0]:
            name, inner = STRUCTS[kind].get(self.unpack(">h")[0], ("", ""))
            if name and code == _code(inner):
                value[name] = self.read(inner)
            else:
                self.skip(code)
        return value


def read_frame(sock: socket.socket) -> bytes:
    def exactly(size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := sock.recv(min(size - len(data), 1 << 20))):
                raise ConnectionError("connection closed")
            data += chunk
        return bytes(data)

    return exactly(struct.unpack(">i", exactly(4))[0])


class Client:
    """One connection to a server on this machine."""

    def __init__(self, port: int, timeout: float = 30) -> None:
        self.sock = socket.create_connection(("127.0.0.1", port), timeout)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sequence = 0

    def call(self, method: str, **args: Any) -> dict[str, Any]:
        """Returns {"ok": value}, {} for a void result, or {"throws": name, "why": text}."""
        self.sequence += 1
        body = (
            struct.pack(">I", 0x80010001) + encode("str", method) + struct.pack(">i", self.sequence)
        )
        body += encode(f"{method}.args", args)
        self.sock.sendall(struct.pack(">i", len(body)) + body)
        reader = Reader(read_frame(self.sock))
        name, kind, sequence = reader.header()
        if (name, sequence) != (method, self.sequence):
            raise ValueError(f"the reply to {method} #{self.sequence} is headed {name} #{sequence}")
        if kind == 3:
            return {"throws": "Application", **reader.read("Error")}
        reply = reader.read(f"{method}.result")
        return next(({"throws": n, **e} for n, e in reply.items() if n != "ok"), reply)

    def close(self) -> None:
        self.sock.close()

"""Random CQL types, and values of them as literals and as bytes."""

import struct
import uuid
from dataclasses import dataclass
from ipaddress import ip_address

from harness.cassandra.native import Body, encode_value


def pack_integers(width, *numbers):
    return [(str(number), number.to_bytes(width, signed=True)) for number in numbers]


def pack_uuids(*texts):
    return [(text, uuid.UUID(text).bytes) for text in texts]


# Each type has few values, so that statements meet the same rows and elements.
SAMPLES = {
    "int": pack_integers(4, -7, 0, 1, 300),
    "bigint": pack_integers(8, -(2**40), 2, 5),
    "smallint": pack_integers(2, -32768, -1, 3, 32767),
    "tinyint": pack_integers(1, -128, 0, 7, 127),
    "varint": [*pack_integers(1, -3, 9), *pack_integers(2, 1000)],
    "text": [(f"'{text}'", text.encode()) for text in ("a", "ab", "b:@", "é")],
    "blob": [(f"0x{text}", bytes.fromhex(text)) for text in ("00", "0000", "ff", "ffff01")],
    "ascii": [(f"'{text}'", text.encode()) for text in ("A", "b", 'c"\\')],
    "inet": [(f"'{text}'", ip_address(text).packed) for text in ("10.0.0.1", "200.1.2.3", "::1")],
    "float": [(str(number), struct.pack(">f", number)) for number in (-2.5, 0.125, 4.0)],
    "boolean": [("false", b"\0"), ("true", b"\1")],
    "double": [(str(number), struct.pack(">d", number)) for number in (-1.5, 0.25, 8.0)],
    "decimal": [("-0.5", b"\0\0\0\1\xfb"), ("1.25", b"\0\0\0\2\x7d"), ("3", b"\0\0\0\0\3")],
    "timestamp": pack_integers(8, -86_400_001, 0, 86_400_001, 1_400_000_000_000),
    "date": [
        ("'1969-12-31'", b"\x7f\xff\xff\xff"),
        ("'1970-01-01'", b"\x80\0\0\0"),
        ("2147483904", b"\x80\0\x01\0"),
    ],
    "time": [
        ("'00:00:00'", bytes(8)),
        ("'00:00:01.5'", (1_500_000_000).to_bytes(8)),
        ("'23:59:59.999999999'", (86_399_999_999_999).to_bytes(8)),
    ],
    "timeuuid": pack_uuids(
        "f0000000-0000-11e0-8000-000000000001", "10000000-0001-11e0-8000-000000000001"
    ),
    "uuid": pack_uuids(
        "f0000000-0000-11e0-8000-000000000001", "10000000-0001-41e0-8000-000000000001"
    ),
}
NUMERIC_TYPES = {"int", "bigint", "smallint", "tinyint", "varint", "double", "float", "decimal"}
BYTE_ORDERED_TYPES = {"ascii", "blob", "date", "inet", "text", "time"}
COLLECTION_KINDS = ["list", "set", "map"]


@dataclass(frozen=True)
class CqlType:
    # A key of SAMPLES, one of COLLECTION_KINDS, "tuple", or the name of a user type.
    kind: str
    parameters: tuple = ()
    is_frozen: bool = True

    @property
    def is_collection(self):
        return self.kind in COLLECTION_KINDS

    @property
    def is_sorted_as_bytes(self):
        """Cassandra 2.2 sorts such a set or map by its packed bytes, unless it is descending."""
        if self.kind not in ("set", "map"):
            return False
        return (
            self.parameters[0].kind in BYTE_ORDERED_TYPES or self.parameters[0].is_sorted_as_bytes
        )

    @property
    def has_frozen_items(self):
        """Whether it holds a tuple or a frozen collection."""
        has_own_items = self.kind == "tuple" or (self.is_collection and self.is_frozen)
        return has_own_items or any(t.has_frozen_items for t in self.parameters)

    @property
    def has_nested_collection(self):
        return any(
            t.has_nested_collection or (self.is_collection and t.is_collection)
            for t in self.parameters
        )

    @property
    def is_user_type(self):
        return bool(self.parameters) and self.kind not in [*COLLECTION_KINDS, "tuple"]

    @property
    def has_sorted_items(self):
        return self.kind in ("set", "map") or any(t.has_sorted_items for t in self.parameters)

    @property
    def max_entry_count(self):
        """Keys with different literals can be equal if they hold sets."""
        return 1 if self.parameters[0].has_sorted_items else 3

    def __str__(self):
        if not self.parameters:
            return self.kind
        parameters = "" if self.is_user_type else f"<{', '.join(map(str, self.parameters))}>"
        return f"frozen<{self.kind}{parameters}>" if self.is_frozen else self.kind + parameters

    def generate_value(self, generator):
        """Returns a literal and its bytes. A set's or a map's items are in no order."""
        if not self.parameters:
            return generator.choice(SAMPLES[self.kind])
        if not self.is_collection:
            fields = [
                ("null", None) if generator.random() < 0.15 else field.generate_value(generator)
                for field in self.parameters
            ]
            data = b"".join(encode_value(data) for _, data in fields)
            if self.is_user_type:
                pairs = (f"f{index}: {text}" for index, (text, _) in enumerate(fields))
                return f"{{{', '.join(pairs)}}}", data
            return f"({', '.join(text for text, _ in fields)})", data
        entries = [
            [parameter.generate_value(generator) for parameter in self.parameters]
            for _ in range(generator.randrange(1, 4))
        ]
        if self.kind == "map":
            # Which of two equal keys Cassandra keeps depends on hash codes.
            entries = list({entry[0]: entry for entry in entries}.values())[: self.max_entry_count]
        text = ", ".join(": ".join(text for text, _ in entry) for entry in entries)
        items = b"".join(encode_value(data) for entry in entries for _, data in entry)
        brackets = "[{}]" if self.kind == "list" else "{{{}}}"
        return brackets.format(text), struct.pack(">i", len(entries)) + items


def pack_for_thrift(data_type, data):
    """Over Thrift, the outermost collection of a value has 16-bit lengths."""
    if not data_type.is_collection:
        return data
    body = Body(data)
    count = body.read_int()
    items = [body.read_value() for _ in range(count * len(data_type.parameters))]
    return count.to_bytes(2) + b"".join(len(item).to_bytes(2) + item for item in items)


def generate_type(generator, user_types, depth=2, is_frozen=True):
    """Returns a type with at most depth levels. Unless is_frozen, it is a collection."""
    if is_frozen and (depth == 0 or generator.random() < 0.6):
        return CqlType(generator.choice(list(SAMPLES)))
    kind = generator.choice(COLLECTION_KINDS + ["tuple", "user"] * is_frozen)
    if kind == "user" and user_types:
        return generator.choice(user_types)
    count = {"list": 1, "set": 1, "map": 2}.get(kind) or generator.randrange(1, 4)
    parameters = tuple(generate_type(generator, user_types, depth - 1) for _ in range(count))
    return CqlType("tuple" if kind == "user" else kind, parameters, is_frozen)

"""A random CQL table, and the terms and relations that statements on it share."""

import random
from dataclasses import dataclass

from random_cql_types import CqlType, generate_type, pack_for_thrift


@dataclass(frozen=True)
class Statement:
    text: str
    values: list = ()
    page_size: int = 5000
    uses_thrift: bool = False


class RandomTable:
    def __init__(self, seed, series):
        self.series = series
        self.random = generator = random.Random(seed)
        self.name = f"t{seed}"
        self.is_compact, self.is_counter = self.has_chance(0.2), self.has_chance(0.08)
        self.user_types = []
        for index in range(2):
            fields = tuple(generate_type(generator, self.user_types, 1) for _ in range(2))
            self.user_types.append(CqlType(f"{self.name}_type{index}", fields))
        self.types = {}
        self.key = self.add_key_columns("k", generator.choice([1, 1, 2]))
        self.clustering = self.add_key_columns("c", generator.randrange(4))
        for name in self.clustering:
            # Cassandra 2.2 fails to flush a table that has one of these and a static column.
            if self.types[name].kind in ("tinyint", "smallint"):
                self.types[name] = CqlType("int")
        self.descending = [
            name
            for name in self.clustering
            if self.has_chance(0.4) or (series < (3, 0) and self.types[name].is_sorted_as_bytes)
        ]
        self.is_dense = self.is_compact and bool(self.clustering)
        static_count = generator.randrange(3) if self.clustering and not self.is_compact else 0
        self.static = self.add_value_columns("s", static_count)
        self.regular = self.add_value_columns("v", 1 if self.is_dense else generator.randint(1, 3))
        self.has_list = any(t.kind == "list" and not t.is_frozen for t in self.types.values())
        self.has_simple_names = self.is_compact and len(self.clustering) == 1
        self.samples = {
            name: [data_type.generate_value(generator) for _ in range(3)]
            for name, data_type in self.types.items()
            if data_type.is_frozen and data_type.kind != "counter"
        }
        # Each is a column and the kind of its index.
        self.indexes = [self.choose_index(name) for name in self.choose_some(self.list_indexable())]
        # Of the statement that is being generated. values is None if it has only literals.
        self.values, self.uses_thrift = None, False

    def add_key_columns(self, prefix, count):
        names = [f"{prefix}{index}" for index in range(count)]
        self.types |= {name: generate_type(self.random, self.user_types) for name in names}
        return names

    def add_value_columns(self, prefix, count):
        names = self.add_key_columns(prefix, count)
        for name in names:
            if self.is_counter:
                self.types[name] = CqlType("counter")
            elif not self.is_compact and self.has_chance(0.4):
                self.types[name] = generate_type(self.random, self.user_types, is_frozen=False)
        return names

    def list_indexable(self):
        if self.is_counter or self.is_dense:
            return []
        # Cassandra refuses a FULL index on a descending column.
        clustering = [
            name
            for name in self.clustering
            if name not in self.descending or not self.types[name].is_collection
        ]
        # An index of 3.11 can miss a partition that has only static cells.
        misses_partitions = self.static and self.series >= (3, 0)
        has_key_indexes = len(self.key) > 1 and not (self.is_compact or misses_partitions)
        return self.regular + clustering + self.key * has_key_indexes

    def choose_index(self, name):
        data_type = self.types[name]
        if data_type.is_collection and data_type.is_frozen:
            return name, "FULL"
        return name, self.random.choice(["", "KEYS", "ENTRIES"]) if data_type.kind == "map" else ""

    def format_definition(self):
        columns = (f"{n} {t}{' static' * (n in self.static)}" for n, t in self.types.items())
        primary_key = ", ".join([f"({', '.join(self.key)})", *self.clustering])
        orders = [f"{n} {'DESC' if n in self.descending else 'ASC'}" for n in self.clustering]
        options = [f"CLUSTERING ORDER BY ({', '.join(orders)})"] * bool(orders)
        options += ["COMPACT STORAGE"] * self.is_compact
        text = f"CREATE TABLE {self.name} ({', '.join(columns)}, PRIMARY KEY ({primary_key}))"
        return text + f" WITH {' AND '.join(options)}" * bool(options)

    def generate_schema(self):
        for user_type in self.user_types:
            fields = (f"f{index} {field}" for index, field in enumerate(user_type.parameters))
            yield f"CREATE TYPE {user_type.kind} ({', '.join(fields)})"
        yield self.format_definition()

    def generate_indexes(self):
        for name, kind in self.indexes:
            yield f"CREATE INDEX ON {self.name} ({f'{kind}({name})' if kind else name})"

    def generate_alterations(self):
        name = self.regular[-1]
        if name not in dict(self.indexes) and len(self.regular) > 1 and not self.is_counter:
            yield f"ALTER TABLE {self.name} DROP {name}"
            yield f"ALTER TABLE {self.name} ADD {name} {self.types[name]}"

    def choose_thrift(self):
        """Over Thrift, 3.11 packs collections differently from 2.2."""
        return self.series < (3, 0) and self.has_chance(0.7)

    def wrap_statement(self, text, values=(), value_types=()):
        uses_thrift = self.choose_thrift() and all(map(is_stored_intact_over_thrift, value_types))
        return Statement(text, values, uses_thrift=uses_thrift)

    def generate_statement(self, format_text):
        """Chooses the protocol, and whether format_text gets bind markers."""
        self.values, self.uses_thrift = [] if self.has_chance(0.3) else None, self.choose_thrift()
        text, page_size = format_text(), self.random.choice([1, 2, 5000])
        values = [
            pack_for_thrift(data_type, data) if self.uses_thrift else data
            for data_type, data in self.values or []
        ]
        return Statement(text, values, page_size, self.uses_thrift)

    def has_chance(self, probability):
        return self.random.random() < probability

    def choose_some(self, names):
        return self.random.sample(names, self.random.randint(1, len(names))) if names else []

    def format_term(self, data_type, samples=None, is_cell_value=False):
        self.uses_thrift &= is_stored_intact_over_thrift(data_type, is_cell_value)
        text, data = self.random.choice(samples or [data_type.generate_value(self.random)])
        # Cassandra stores a bound frozen value as it is, so only a literal may be unsorted.
        if self.values is None or data_type.has_sorted_items:
            return text
        self.values.append((data_type, data))
        return "?"

    def format_value(self, name):
        return self.format_term(self.types[name], self.samples.get(name))

    def format_nullable_value(self, name):
        if name in self.key + self.clustering:
            return self.format_value(name)
        if self.has_chance(0.1):
            return "null"
        return self.format_term(self.types[name], self.samples.get(name), is_cell_value=True)

    def format_equalities(self, names):
        return [f"{name} = {self.format_value(name)}" for name in names]

    def format_tuple(self, names):
        return f"({', '.join(map(self.format_nullable_value, names))})"

    def format_list_relation(self, name):
        is_missorted = name in self.key and self.types[name].is_sorted_as_bytes
        count = (
            1 if is_missorted and self.series < (3, 0) else self.random.choice([0, 1, 2, 2, 3, 3])
        )
        values = (self.format_value(name) for _ in range(count))
        return f"{name} IN ({', '.join(values)})"

    def format_point_relations(self, names, list_share):
        """Restricts each of names by = or IN, alone or in a tuple with its successors."""
        relations = []
        while names:
            name, group = names[0], names[: self.random.randint(1, len(names))]
            is_list = self.has_chance(list_share)
            if name in self.clustering and self.has_chance(0.2):
                tuples = ", ".join(self.format_tuple(group) for _ in range(3 if is_list else 1))
                test = f"IN ({tuples})" if is_list else f"= {tuples}"
                relations.append(f"({', '.join(group)}) {test}")
                names = names[len(group) :]
            else:
                relations += (
                    [self.format_list_relation(name)] if is_list else self.format_equalities([name])
                )
                names = names[1:]
        return relations

    def format_range_relations(self, names):
        """Bounds the first of names, alone or in a tuple with its successors."""
        relations, is_tuple = [], self.has_chance(0.5)
        for operators in self.choose_some([(">", ">="), ("<", "<=")]):
            operator, group = self.random.choice(operators), names[: self.random.randint(1, 3)]
            # Beside a tuple, Cassandra takes the fields of a single value for several columns.
            if self.types[names[0]].kind != "tuple":
                is_tuple = self.has_chance(0.5)
            if names[0] in self.clustering and is_tuple:
                relations.append(f"({', '.join(group)}) {operator} {self.format_tuple(group)}")
            else:
                relations.append(f"{names[0]} {operator} {self.format_value(names[0])}")
        return relations

    def format_clustering_relations(self, list_share):
        prefix_length = self.random.randint(0, len(self.clustering))
        relations = self.format_point_relations(self.clustering[:prefix_length], list_share)
        rest = self.clustering[prefix_length:]
        # After an IN with a repeated value, Cassandra 2.2 misplaces the ends of a range of tuples.
        if self.series < (3, 0) and any(" IN " in relation for relation in relations):
            rest = rest[:1]
        return relations + (
            self.format_range_relations(rest) if rest and self.has_chance(0.7) else []
        )


def is_stored_intact_over_thrift(data_type, is_cell_value=False):
    """Over Thrift, Cassandra 2.2 stores a frozen key or element with 16-bit lengths.

    It then fails to read or flush the table.
    """
    is_frozen_collection = data_type.is_collection and data_type.is_frozen
    return not data_type.has_nested_collection and (is_cell_value or not is_frozen_collection)


def format_where(relations):
    return f" WHERE {' AND '.join(relations)}" * bool(relations)

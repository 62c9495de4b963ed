"""Random INSERT, UPDATE, DELETE and BATCH statements."""

from random_cql import format_where
from random_cql_types import CqlType


class RandomWrites:
    def __init__(self, table):
        self.table, self.random = table, table.random
        # 3.0 adds range deletions, and changes which columns a failed condition reports.
        self.has_range_deletions = table.series >= (3, 0)
        self.has_conditions = table.series < (3, 0) and not table.is_counter
        # Of the write that is being generated. batch_kind is None outside a batch.
        self.has_condition, self.batch_kind = False, None

    def list_formatters(self):
        """Returns functions that format a statement, each as often as its weight."""
        if self.table.is_counter:
            # A counter's total after a deletion is a documented difference.
            return [self.format_update] * 6 + [self.format_batch]
        formatters = [self.format_insert] * 4 + [self.format_update] * 3
        formatters += [self.format_delete, self.format_batch]
        return formatters + [self.format_range_deletion] * self.has_range_deletions

    def choose_target(self):
        """Returns the primary key columns that a write names, and the columns that it may use."""
        table = self.table
        if table.static and table.has_chance(0.3):
            return table.key, table.static
        return table.key + table.clustering, table.regular + table.static

    def start_write(self):
        """Sets has_condition for a write, and returns its USING clause."""
        table = self.table
        shares = {None: 0.15, "conditional": 0.6, "plain": 0}
        self.has_condition = self.has_conditions and table.has_chance(shares[self.batch_kind])
        has_timestamp = not (table.is_counter or self.has_condition) and table.has_chance(0.1)
        # These are older than the server's timestamps, and tie with one another.
        return f" USING TIMESTAMP {self.random.randint(1, 3)}" * has_timestamp

    def format_primary_key(self, names):
        table = self.table
        relations = []
        for name in names:
            if name == table.key[-1] and not self.has_condition and table.has_chance(0.1):
                relations.append(table.format_list_relation(name))
            else:
                relations += table.format_equalities([name])
        return format_where(relations)

    def format_element(self, name):
        """Returns an element of a list or a map, and the type of its value."""
        data_type = self.table.types[name]
        if data_type.kind == "list":
            return f"{name}[{self.random.randrange(3)}]", data_type.parameters[0]
        return f"{name}[{self.table.format_term(data_type.parameters[0])}]", data_type.parameters[1]

    def format_column_condition(self, name):
        table, data_type = self.table, self.table.types[name]
        subject, samples = name, table.samples.get(name)
        if data_type.kind in ("list", "map") and table.has_chance(0.4):
            (subject, data_type), samples = self.format_element(name), None
        operator = self.random.choice(["=", "=", "!=", "<", "<=", ">", ">=", "IN"])
        # Cassandra rejects a range test of null only if hash order puts it before a failed test.
        null_share = 0.15 if operator in ("=", "!=", "IN") else 0
        values = [
            "null" if table.has_chance(null_share) else table.format_term(data_type, samples)
            for _ in range(2 if operator == "IN" else 1)
        ]
        return f"{subject} {operator} {f'({", ".join(values)})' if operator == 'IN' else values[0]}"

    def format_condition(self, names):
        if not self.has_condition:
            return ""
        # In a batch, Cassandra 2.2 lets IF EXISTS replace the earlier conditions on its row.
        if self.table.has_chance(0.3) and not self.batch_kind:
            return " IF EXISTS"
        conditions = map(self.format_column_condition, self.table.choose_some(names)[:2])
        return f" IF {' AND '.join(conditions)}"

    def format_insert(self):
        table, (primary_key, columns) = self.table, self.choose_target()
        names = primary_key + table.choose_some(columns)
        text = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {table.format_tuple(names)}"
        using = self.start_write()
        return text + " IF NOT EXISTS" * self.has_condition + using

    def can_read_list(self, name):
        """Whether a write may change a list by index or by value."""
        table = self.table
        # Cassandra 2.2 misses a list that is static, or in a row that no condition tests.
        may_miss_list = name in table.static or (self.has_condition and table.static)
        # What such a change sees in a batch is a documented difference.
        return table.types[name].kind == "list" and not (may_miss_list or self.batch_kind)

    def format_assignment(self, name):
        table, data_type = self.table, self.table.types[name]
        if table.is_counter:
            return (
                f"{name} = {name} {self.random.choice('+-')} {table.format_term(CqlType('bigint'))}"
            )
        if data_type.is_frozen or table.has_chance(0.3):
            return f"{name} = {table.format_nullable_value(name)}"
        if (data_type.kind == "map" or self.can_read_list(name)) and table.has_chance(0.3):
            element, value_type = self.format_element(name)
            return f"{element} = {table.format_term(value_type)}"
        if (data_type.kind != "list" or self.can_read_list(name)) and table.has_chance(0.3):
            keys_type = CqlType("set", data_type.parameters[:1], is_frozen=False)
            removed = table.format_term(data_type if data_type.kind == "list" else keys_type)
            return f"{name} = {name} - {removed}"
        if data_type.kind == "list" and table.has_chance(0.3):
            return f"{name} = {table.format_term(data_type)} + {name}"
        return f"{name} = {name} + {table.format_term(data_type)}"

    def format_update(self):
        primary_key, columns = self.choose_target()
        using = self.start_write()
        assignments = ", ".join(map(self.format_assignment, self.table.choose_some(columns)))
        where = self.format_primary_key(primary_key)
        condition = self.format_condition(columns)
        return f"UPDATE {self.table.name}{using} SET {assignments}{where}{condition}"

    def format_deleted_column(self, name):
        data_type = self.table.types[name]
        has_elements = data_type.kind == "map" or self.can_read_list(name)
        if has_elements and not data_type.is_frozen and self.table.has_chance(0.5):
            return self.format_element(name)[0]
        return name

    def format_delete(self):
        table, (primary_key, columns) = self.table, self.choose_target()
        using = self.start_write()
        if table.has_chance(0.4):
            targets = ""
            primary_key = table.key + table.clustering[: self.random.choice([0, 1, 2, 3, 3])]
        else:
            targets = ", ".join(map(self.format_deleted_column, table.choose_some(columns)))
        where = self.format_primary_key(primary_key)
        condition = self.format_condition(columns)
        return f"DELETE {targets} FROM {table.name}{using}{where}{condition}"

    def format_range_deletion(self):
        table = self.table
        relations = table.format_equalities(table.key) + table.format_clustering_relations(0.1)
        return f"DELETE FROM {table.name}{format_where(relations)}"

    def format_batch(self):
        table = self.table
        kind = "COUNTER" if table.is_counter else self.random.choice(["", "UNLOGGED"])
        formatters = [self.format_update]
        formatters += [self.format_insert, self.format_delete] * (not table.is_counter)
        self.batch_kind, all_samples = self.random.choice(["conditional", "plain"]), table.samples
        # A batch with conditions has one partition.
        if table.has_chance(0.9 if self.batch_kind == "conditional" else 0.3):
            table.samples = all_samples | {name: all_samples[name][:1] for name in table.key}
        parts = [self.random.choice(formatters)() for _ in range(self.random.randint(1, 3))]
        self.batch_kind, table.samples = None, all_samples
        return f"BEGIN {kind} BATCH {'; '.join(parts)} APPLY BATCH"

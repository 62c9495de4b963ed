"""Random SELECT statements."""

from random_cql import format_where
from random_cql_types import NUMERIC_TYPES

TIME_FUNCTIONS = {
    "timeuuid": ["toDate", "toTimestamp", "toUnixTimestamp", "dateOf", "unixTimestampOf"],
    "timestamp": ["toDate", "toUnixTimestamp", "minTimeuuid", "maxTimeuuid"],
    "date": ["toTimestamp", "toUnixTimestamp"],
}


class RandomQueries:
    def __init__(self, table):
        self.table, self.random = table, table.random

    def list_formatters(self, has_indexes):
        """Returns functions that format a statement, each as often as its weight."""
        formatters = [self.format_select] * 6 + [self.format_aggregate, self.format_distinct]
        return formatters + [self.format_index_query] * 4 * (
            has_indexes and bool(self.table.indexes)
        )

    def format_token(self):
        return f"token({', '.join(self.table.key)})"

    def format_selector(self, name):
        table, data_type = self.table, self.table.types[name]
        if table.has_chance(0.5):
            return name
        if data_type.is_user_type:
            return f"{name}.f{self.random.randrange(2)}"
        if data_type.kind in TIME_FUNCTIONS:
            return f"{self.random.choice(TIME_FUNCTIONS[data_type.kind])}({name})"
        selectors = [f"toJson({name})", f'{name} AS "Alias of {name}"', self.format_token()]
        selectors += [f"system.{data_type.kind}AsBlob({name})"] * (not data_type.parameters)
        return self.random.choice(selectors)

    def format_key_relations(self):
        table = self.table
        if table.has_chance(0.75):
            return table.format_point_relations(table.key, 0.15)
        if table.has_chance(0.6):
            return []
        operators = map(self.random.choice, table.choose_some([(">", ">="), ("<", "<=")]))
        return [
            f"{self.format_token()} {o} token{table.format_tuple(table.key)}" for o in operators
        ]

    def format_source(self, has_limit=False):
        table = self.table
        relations = self.format_key_relations()
        is_scan = not relations or relations[0].startswith("token")
        if table.has_chance(0.3 if is_scan else 0.7):
            relations += table.format_clustering_relations(0.2)
        text = f"FROM {table.name}{format_where(relations)}"
        if table.clustering and not is_scan and table.has_chance(0.3):
            text += f" ORDER BY c0 {self.random.choice(['ASC', 'DESC'])}"
        text += f" LIMIT {self.random.randint(1, 4)}" * has_limit
        return text + " ALLOW FILTERING" * (is_scan and table.has_chance(0.8))

    def format_select(self):
        table, selectors = self.table, ["*"]
        if table.has_chance(0.4):
            names = [self.random.choice(table.regular), *table.choose_some(list(table.types))]
            selectors = [names[0], *map(self.format_selector, names[1:])]
        json_keyword = "JSON " * table.has_chance(0.2)
        if json_keyword or any(selector.startswith("toJson") for selector in selectors):
            # Over Thrift, Cassandra 2.2 parses frozen items as if they had 16-bit lengths.
            table.uses_thrift &= not any(t.has_frozen_items for t in table.types.values())
        source = self.format_source(has_limit=table.has_chance(0.3))
        return f"SELECT {json_keyword}{', '.join(selectors)} {source}"

    def format_index_relation(self, name, kind):
        table, data_type = self.table, self.table.types[name]
        if kind == "FULL" or not data_type.is_collection:
            return table.format_equalities([name])[0]
        if kind == "ENTRIES":
            key, value = map(table.format_term, data_type.parameters)
            return f"{name}[{key}] = {value}"
        if kind == "KEYS":
            return f"{name} CONTAINS KEY {table.format_term(data_type.parameters[0])}"
        return f"{name} CONTAINS {table.format_term(data_type.parameters[-1])}"

    def format_filter_relations(self, name):
        """Returns relations on the column that need no index on it."""
        table, data_type = self.table, self.table.types[name]
        # Cassandra does not take a descending column for a collection.
        if data_type.is_collection and name not in table.descending and table.has_chance(0.8):
            kind = self.random.choice(["", "KEYS"]) if data_type.kind == "map" else ""
            return [self.format_index_relation(name, kind)]
        # In Cassandra 2.2, a range can match a regular column's deleted cell.
        if table.has_chance(0.5) and (name in table.clustering or table.series >= (3, 0)):
            is_clustering = name in table.clustering
            names = table.clustering[table.clustering.index(name) :] if is_clustering else [name]
            return table.format_range_relations(names)
        return table.format_point_relations([name], 0)

    def can_match_deleted_cells(self, name):
        """A filter of Cassandra 2.2 also tests deleted cells, whose values are times."""
        table, data_type = self.table, self.table.types[name]
        is_affected = name in table.regular and table.series < (3, 0)
        return is_affected and (not data_type.is_frozen or data_type.kind == "boolean")

    def format_index_query(self):
        table = self.table
        indexes = table.choose_some(table.indexes)[:2]
        others = [name for name in table.clustering + table.regular if name not in dict(indexes)]
        others = [name for name in others if not self.can_match_deleted_cells(name)]
        # Cassandra may use any index, and filter by the other columns.
        if any(self.can_match_deleted_cells(name) for name, _ in indexes):
            indexes, others = indexes[:1], [n for n in others if n not in dict(table.indexes)]
        relations = [self.format_index_relation(*index) for index in indexes]
        has_filter = others and table.has_chance(0.5)
        if has_filter:
            relations += self.format_filter_relations(self.random.choice(others))
        # With the whole key, 3.11 can filter without an index. That is a documented difference.
        needs_no_index = (
            has_filter and table.series >= (3, 0) and indexes[0][0] not in table.regular
        )
        if table.has_chance(0.3) and not needs_no_index:
            relations += table.format_equalities(sorted(set(table.key) - set(dict(indexes))))
        filtering = " ALLOW FILTERING" * table.has_chance(0.85)
        return f"SELECT * FROM {table.name}{format_where(relations)}{filtering}"

    def format_aggregate(self):
        table, selectors = self.table, ["count(*)", "count(v0)"]
        for name, data_type in table.types.items():
            # Cassandra 2.2 compares counters as unsigned bytes.
            if not (
                data_type.parameters or (data_type.kind == "counter" and table.series < (3, 0))
            ):
                selectors += [f"min({name})", f"max({name})"]
            if data_type.kind in NUMERIC_TYPES:
                selectors.append(f"sum({name})")
                # The sum in Cassandra 2.2's average of the smaller types overflows.
                # 3.11 rounds the average of decimals after each value.
                inexact = ("tinyint", "smallint", *["decimal"] * (table.series >= (3, 0)))
                selectors += [f"avg({name})"] * (data_type.kind not in inexact)
        chosen = [self.random.choice(selectors[:2]), *table.choose_some(selectors)[:2]]
        if table.has_chance(0.2):
            chosen[1] = f"toJson({chosen[1]})"
        return f"SELECT {', '.join(chosen[: self.random.randint(1, 3)])} {self.format_source()}"

    def format_distinct(self):
        table = self.table
        where = format_where(self.format_key_relations())
        return f"SELECT DISTINCT {', '.join(table.key + table.static)} FROM {table.name}{where}"

"""The order of a random table's statements."""

from random_cql_queries import RandomQueries
from random_cql_writes import RandomWrites


def generate_history(table, statement_count, wait_for_indexes=lambda: None):
    """Creates the table, indexes it halfway and at last alters it."""
    writes, queries = RandomWrites(table), RandomQueries(table)
    for has_indexes in (False, True):
        texts = table.generate_indexes() if has_indexes else table.generate_schema()
        yield from map(table.wrap_statement, texts)
        if has_indexes:
            wait_for_indexes()
        formatters = writes.list_formatters() + queries.list_formatters(has_indexes)
        for _ in range(statement_count // 2):
            yield table.generate_statement(table.random.choice(formatters))
    yield from map(table.wrap_statement, table.generate_alterations())

# coding: utf-8
"""The `cql` package on Python 2.7. Arguments: HOST PORT KEYSPACE MODE [COMPRESSION].

MODE is 2 or 3 for that CQL over Thrift, or `native`. It prints `step: answer` for each step.
"""

import json
import sys
from decimal import Decimal
from uuid import UUID

import cql

CQL_2_SCHEMA = [
    """CREATE KEYSPACE {0} WITH strategy_class = SimpleStrategy
       AND strategy_options:replication_factor = 1""",
    "USE {0}",
    "CREATE TABLE hits (id text PRIMARY KEY) WITH default_validation = counter",
]
CQL_3_SCHEMA = [
    "CREATE KEYSPACE {0} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 1}}",
    "USE {0}",
    """CREATE TABLE notes (id int, at int, tags set<text>, marks map<text, int>, steps list<int>,
       PRIMARY KEY (id, at))""",
    "CREATE TABLE hits (id text PRIMARY KEY, total counter)",
]
COMMON_SCHEMA = [
    "CREATE TABLE users (id text PRIMARY KEY, city text, age bigint, cash decimal, badge uuid)",
    "CREATE INDEX ON users (city)",
]
INSERT = "INSERT INTO users (id, city, age, cash, badge) VALUES (:id, :city, :age, :cash, :badge)"
SELECT = "SELECT city, age, cash, badge FROM users WHERE id = :id"


def report(step, answer):
    plain = json.dumps(answer, default=lambda v: sorted(v) if isinstance(v, set) else str(v))
    sys.stdout.write("%s: %s\n" % (step, plain))


def user(n):
    city = "Tromsø".decode("utf-8") if n % 2 else "Bergen"
    return {"id": "u%d" % n, "city": city, "age": n, "cash": Decimal("1.50"), "badge": UUID(int=n)}


def rows(cursor, query, **values):
    cursor.execute(query, values)
    return cursor.fetchall()


def common_steps(cursor):
    for n in range(1, 8):
        cursor.execute(INSERT, user(n))
    report("row", rows(cursor, SELECT, id="u3"))
    report("columns", [column[0] for column in cursor.description])
    report("index", rows(cursor, "SELECT id FROM users WHERE city = :city", city="Bergen"))
    report("count", rows(cursor, "SELECT COUNT(*) FROM users"))
    cursor.execute(
        "BEGIN BATCH UPDATE users SET age = 10 WHERE id = 'u1';"
        " UPDATE users SET age = 20 WHERE id = 'u2'; APPLY BATCH"
    )
    report("batch", sorted(rows(cursor, "SELECT age FROM users WHERE id IN ('u1', 'u2')")))
    for change in ("+ 5", "- 2"):
        cursor.execute("UPDATE hits SET total = total %s WHERE id = 'home'" % change)
    report("counter", rows(cursor, "SELECT total FROM hits WHERE id = 'home'"))
    try:
        cursor.execute("SELECT * FROM missing")
    except cql.ProgrammingError as error:
        report("error", str(error))


def collections(cursor):
    cursor.execute(
        "INSERT INTO notes (id, at, tags, marks, steps) VALUES (1, 2, {'b', 'a'}, {'x': 1}, [3, 1])"
    )
    report("collections", rows(cursor, "SELECT at, tags, marks, steps FROM notes WHERE id = 1"))


def prepared(cursor):
    cursor.execute_prepared(cursor.prepare_query(INSERT), user(9))
    cursor.execute_prepared(cursor.prepare_query(SELECT), {"id": "u9"})
    report("prepared", cursor.fetchall())


def main(host, port, keyspace, mode, compression=None):
    version = {"2": "2.0.0", "3": "3.0.0", "native": None}[mode]
    connection = cql.connect(
        host, int(port), cql_version=version, native=mode == "native", compression=compression
    )
    cursor = connection.cursor()
    for statement in (CQL_2_SCHEMA if mode == "2" else CQL_3_SCHEMA) + COMMON_SCHEMA:
        cursor.execute(statement.format(keyspace))
    common_steps(cursor)
    if mode != "2":
        collections(cursor)
    # It prepares only CQL 3, and its native PREPARE follows a draft that no Cassandra released.
    if mode == "3":
        prepared(cursor)
    connection.close()


main(*sys.argv[1:])

"""Sends random statements about roles to ilion and to Cassandra 2.2, and compares the replies."""

import random
import re
from contextlib import ExitStack

import pytest

from harness.cassandra.cluster import SUPERUSER, ClusterOptions, run_cluster
from harness.cassandra.connection import CallFailed, Connection
from harness.cassandra.native import NativeConnection, RequestFailed, Rows
from harness.cassandra.release import Release
from harness.server import ilion

pytestmark = pytest.mark.ilion_only

STATEMENT_COUNT = 1200
VOID = b"\0\0\0\1"
UNCACHED = {"roles_validity_in_ms": 0, "permissions_validity_in_ms": 0}
REPLICATION = "replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
USERS = ["ann", "bob"]
ROLES = ["readers", "Writers", "'Quoted role'", '"Quoted role"', "admins", "role"]
PERMISSIONS = ["ALL", "CREATE", "ALTER", "DROP", "SELECT", "MODIFY", "AUTHORIZE", "DESCRIBE"]
OPTIONS = ["LOGIN = true", "LOGIN = false", "SUPERUSER = false", "SUPERUSER = true", "OPTIONS = {}"]
SETUP = [
    f"CREATE KEYSPACE shop WITH {REPLICATION}",
    "CREATE TABLE shop.items (id int PRIMARY KEY)",
    "CREATE USER ann WITH PASSWORD 'ann'",
    "CREATE ROLE bob WITH PASSWORD = 'bob' AND LOGIN = true",
    "CREATE ROLE locked WITH PASSWORD = 'locked'",
    "CREATE USER passwordless",
    "CREATE ROLE ''",
    "ALTER ROLE locked",
    "DROP ROLE cassandra",
    "ALTER ROLE cassandra WITH SUPERUSER = false",
    "GRANT EXECUTE ON KEYSPACE shop TO ann",
    "LIST EXECUTE",
    "LIST USERS",
]


def generate_statement(rng, index):
    """Returns the statement, and whether Cassandra 1.2 lacks its syntax."""
    role, name, other = rng.choice(ROLES), *rng.choices(ROLES + USERS, k=2)
    options = " AND ".join(rng.choices(OPTIONS, [4, 4, 4, 2, 1], k=rng.choice([1, 1, 2])))
    data_resources = ["ALL KEYSPACES", "KEYSPACE shop", "shop.items", "TABLE shop.missing"]
    resource = rng.choice([*data_resources, "ALL ROLES", "ALL ROLES", f"ROLE {other}"])
    permission = rng.choice(PERMISSIONS)

    def maybe(clause):
        return rng.choice(["", clause])

    role_statements = [
        (4, f"CREATE ROLE {maybe('IF NOT EXISTS')} {role} {maybe(f'WITH {options}')}"),
        (3, f"ALTER ROLE {role} WITH {options}"),
        (1, f"ALTER ROLE {rng.choice(USERS)} WITH {rng.choice(OPTIONS[:3:2])}"),
        (2, f"DROP ROLE {maybe('IF EXISTS')} {role}"),
        (5, f"GRANT {name} TO {other}"),
        (5, f"REVOKE {name} FROM {other}"),
        (4, f"LIST ROLES {maybe(f'OF {name}')} {maybe('NORECURSIVE')}"),
    ]
    filters = f"{maybe(f'ON {resource}')} {maybe(f'OF {name}')} {maybe('NORECURSIVE')}"
    other_statements = [
        (6, f"GRANT {permission} ON {resource} TO {name}"),
        (6, f"REVOKE {permission} ON {resource} FROM {name}"),
        (5, f"LIST {rng.choice(['ALL PERMISSIONS', permission])} {filters}"),
        (2, "SELECT * FROM shop.items"),
        (2, "DELETE FROM shop.items WHERE id = 1"),
        (0.3, f"CREATE TABLE shop.table{index} (id int PRIMARY KEY)"),
        (0.2, f"CREATE KEYSPACE keyspace{index} WITH {REPLICATION}"),
    ]
    weights, statements = zip(*role_statements, *other_statements, strict=True)
    [position] = rng.choices(range(len(statements)), weights)
    return statements[position], position < len(role_statements)


def execute_native(connection, statement):
    try:
        reply = connection.execute(statement)
    except RequestFailed as error:
        # Of several missing permissions, Cassandra names the first in a hash set.
        if re.match(r"(GRANT|REVOKE) ALL ", statement):
            return re.sub(r"has no (?!AUTHORIZE)\w+", "has no", str(error))
        # Cassandra adds the statement's position or class to a syntax error.
        cause = re.search(r"Resource type .* permissions|Multiple definition .*?'\w+'", str(error))
        return (error.code, cause[0]) if cause else str(error)
    if not isinstance(reply, Rows) or not statement.startswith("LIST"):
        return reply
    # The creator of a keyspace gets permissions on its functions, which ilion lacks.
    rows = [row for row in reply.rows if not any(b"functions" in value for value in row)]
    return Rows(reply.columns, rows) if rows else VOID


def execute_thrift(connection, statement):
    try:
        rows = connection.execute(statement).get("rows", [])
    except CallFailed as error:
        return "repeated option" if "Multiple definition" in str(error) else str(error)
    # The fourth column is an empty map, whose count Cassandra 2.2 gives four bytes.
    return [[column["value"] for column in row["columns"][:3]] for row in rows]


def try_login(port, login):
    try:
        with NativeConnection(port, login):
            return None
    except RequestFailed as error:
        return str(error)


def test_replies_are_those_of_cassandra(pytestconfig, tmp_path):
    rng = random.Random(pytestconfig.getoption("history_seed"))
    options = ClusterOptions(Release("2.2.19"), requires_login=True, settings=UNCACHED)
    with ExitStack() as stack:
        [node] = stack.enter_context(run_cluster(tmp_path, options))
        server = stack.enter_context(ilion("--ephemeral", "--users", "--grants"))
        ports = {
            NativeConnection: (server.native.port, node.native_port),
            Connection: (server.address.port, node.thrift_port),
        }
        connections = {}

        def compare_replies(user, client, statement):
            if (user, client) not in connections:
                pair = [stack.enter_context(client(port, (user, user))) for port in ports[client]]
                connections[user, client] = pair
            execute = execute_native if client is NativeConnection else execute_thrift
            actual, expected = (execute(one, statement) for one in connections[user, client])
            assert actual == expected, f"{user}: {statement}"

        for statement in SETUP:
            compare_replies(SUPERUSER[0], NativeConnection, statement)
        for login in [("locked", "locked"), ("locked", "wrong"), ("passwordless", "any")]:
            actual, expected = (try_login(port, login) for port in ports[NativeConnection])
            assert expected is not None
            assert actual == expected
        for index in range(STATEMENT_COUNT):
            statement, is_role_statement = generate_statement(rng, index)
            # Over Thrift, the statements of 1.2 get the replies of 1.2.
            client = Connection if is_role_statement and rng.random() < 0.3 else NativeConnection
            compare_replies(rng.choice([SUPERUSER[0], *USERS]), client, statement)
        for statement in ("LIST USERS", "LIST ROLES", "LIST ALL"):
            compare_replies(SUPERUSER[0], NativeConnection, statement)

"""A direct look at a node, through the Java driver that Cassandra brings."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cluster.nodes import CLUSTER_TESTS, KEYSTORE, PASSWORD, USERNAME, Cluster

JAVA = [
    "java",
    "-XX:TieredStopAtLevel=1",
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    f"-Djavax.net.ssl.trustStore={KEYSTORE}",
    "-Djavax.net.ssl.trustStorePassword=cassandra",
    f"-Dlogback.configurationFile={CLUSTER_TESTS}/node/logback.xml",
    f"--class-path={CLUSTER_TESTS}/.tools/cassandra/*",
]


@contextmanager
def cql_session(cluster: Cluster) -> Iterator[Callable[[str], Any]]:
    """Gives a function that runs one statement, and returns the rows of a SELECT JSON."""
    program = f"{CLUSTER_TESTS}/cluster/Cql.java"
    host, port = cluster.first_node
    login = [USERNAME, PASSWORD] if cluster.is_secure else []
    command = [*JAVA, program, host, str(port), *login]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def execute(statement: str) -> Any:
            assert process.stdin is not None
            assert process.stdout is not None
            print(statement, file=process.stdin, flush=True)
            if answer := process.stdout.readline():
                return json.loads(answer)
            raise RuntimeError(f"this failed, and stderr has the reason: {statement}")

        try:
            yield execute
        finally:
            process.kill()


def create_keyspace(cql: Callable[[str], Any], name: str, **replicas: int) -> None:
    replication = {"class": "NetworkTopologyStrategy", **replicas}
    cql(f"CREATE KEYSPACE {name} WITH replication = {replication}")


def list_tables(cql: Callable[[str], Any]) -> set[str]:
    """Returns the quoted name of each table in the cluster, with its keyspace."""
    rows = cql("SELECT JSON keyspace_name, table_name FROM system_schema.tables")
    return {'"{keyspace_name}"."{table_name}"'.format_map(row) for row in rows}


def replicas_of(cql: Callable[[str], Any], keyspace: str) -> dict[str, int]:
    """By data centre."""
    query = "SELECT JSON replication FROM system_schema.keyspaces WHERE keyspace_name"
    [row] = cql(f"{query} = '{keyspace}'")
    return {name: int(count) for name, count in row["replication"].items() if name != "class"}

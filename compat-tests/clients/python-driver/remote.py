"""The Python driver, worked by the tests. clients/README.md describes the calls."""

import json
import logging
import ssl
import sys
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.metadata import TableMetadata
from cassandra.policies import ConstantReconnectionPolicy, DCAwareRoundRobinPolicy, TokenAwarePolicy
from cassandra.query import (
    BatchStatement,
    BatchType,
    PreparedStatement,
    SimpleStatement,
    Statement,
    tuple_factory,
)

type Json = dict[str, Any]


def cluster_options(settings: Json) -> Json:
    policy = TokenAwarePolicy(DCAwareRoundRobinPolicy("datacenter1"))
    profile = ExecutionProfile(policy, row_factory=tuple_factory)
    options: Json = {
        "execution_profiles": {EXEC_PROFILE_DEFAULT: profile},
        "compression": settings.get("compression") or False,
        "reconnection_policy": ConstantReconnectionPolicy(0.1, max_attempts=None),
        # Without the window, only a single thread keeps the events in order.
        "schema_event_refresh_window": 0,
        "executor_threads": 1,
        # After a restart, the server must then ask for its statements.
        "reprepare_on_up": False,
    }
    if version := settings.get("version"):
        options["protocol_version"] = version
    if user := settings.get("user"):
        login = {"username": user, "password": settings["password"]}
        is_first = version == 1
        options["auth_provider"] = (lambda _: login) if is_first else PlainTextAuthProvider(**login)
    if certificate := settings.get("certificate"):
        options["ssl_context"] = ssl.create_default_context(cafile=certificate)
    return options


class Session:
    def __init__(self, settings: Json) -> None:
        self.cluster = Cluster([settings["host"]], settings["port"], **cluster_options(settings))
        # With versions 1 and 2 the driver can count the pool that it is closing as a sign of life,
        # and then never connects again.
        self.cluster._discount_down_events = False
        self.session = self.cluster.connect(wait_for_all_pools=True)
        self.prepared: dict[str, PreparedStatement] = {}

    def node(self) -> Json:
        [host] = self.cluster.metadata.all_hosts()
        return {
            "version": self.cluster.protocol_version,
            "release": host.release_version,
            "cluster": self.cluster.metadata.cluster_name,
            "datacenter": host.datacenter,
        }

    def execute(self, request: Json) -> Json:
        queries = [self._statement(query) for query in request["queries"]]
        statement, values = queries[0]
        if kind := request.get("batch"):
            statement, values = BatchStatement(getattr(BatchType, kind)), None
            statement.add_all(*zip(*queries, strict=True))
        if size := request.get("pageSize"):
            statement.fetch_size = size
        if level := request.get("consistency"):
            statement.consistency_level = ConsistencyLevel.name_to_value[level]
        result = self.session.execute(statement, values, trace=request.get("trace", False))
        answer: Json = {"pages": [result.current_rows]}
        if request.get("trace"):
            trace = result.get_query_trace()
            answer["trace"] = {
                "request": trace.request_type,
                "coordinator": trace.coordinator,
                "events": [event.description for event in trace.events],
            }
        while result.has_more_pages:
            result.fetch_next_page()
            answer["pages"].append(result.current_rows)
        return answer

    def _statement(self, query: Json) -> tuple[Statement, Any]:
        """With the values that are still to be bound."""
        cql, source = query["cql"], query["valuesOf"]
        values = self.session.execute(source).one() if source else query["values"]
        if not query["prepared"]:
            return SimpleStatement(cql.replace("?", "%s")), values
        if cql not in self.prepared:
            self.prepared[cql] = self.session.prepare(cql)
        return self.prepared[cql].bind(values), None

    def route(self, query: Json) -> Json:
        statement, _ = self._statement(query)
        metadata, key = self.cluster.metadata, statement.routing_key
        return {
            "token": str(metadata.token_map.token_class.from_key(key).value),
            "replicas": [host.address for host in metadata.get_replicas(statement.keyspace, key)],
        }

    def tables(self, keyspace: str) -> Json:
        known = self.cluster.metadata.keyspaces.get(keyspace)
        return {table.name: described(table) for table in [*known.tables.values()]} if known else {}

    def export(self, keyspace: str) -> str:
        return str(self.cluster.metadata.keyspaces[keyspace].export_as_string())

    def close(self) -> None:
        self.cluster.shutdown()


def described(table: TableMetadata) -> Json:
    return {
        "key": [column.name for column in table.partition_key],
        "clustering": [
            f"{column.name} {'DESC' if column.is_reversed else 'ASC'}"
            for column in table.clustering_key
        ],
        "columns": {name: column.cql_type for name, column in table.columns.items()},
        "indexes": {name: index.index_options["target"] for name, index in table.indexes.items()},
        "compact": table.is_compact_storage,
    }


def as_json(value: Any) -> object:
    match value:
        case bytes():
            return value.hex()
        case datetime():
            return value.isoformat(timespec="milliseconds") + "Z"
        case Decimal() | UUID():
            return str(value)
        case Mapping():
            return dict(value.items())
        case _:
            return list(value)


def answer(sessions: list[Session], call: Json) -> object:
    if call["name"] == "connect":
        sessions.append(Session(call["argument"]))
        return len(sessions) - 1
    arguments = [] if call["argument"] is None else [call["argument"]]
    return getattr(sessions[call["session"]], call["name"])(*arguments)


def main() -> None:
    logging.basicConfig(level=logging.WARNING)
    sessions: list[Session] = []
    for line in sys.stdin:
        try:
            reply = {"answer": answer(sessions, json.loads(line))}
        except Exception as error:  # noqa: BLE001 - the test judges it
            reply = {"error": type(error).__name__, "message": repr(error)}
        print(json.dumps(reply, default=as_json), flush=True)


main()

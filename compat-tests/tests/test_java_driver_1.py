"""The DataStax Java driver for Cassandra 1.2 works, although it does not know TimestampType."""

import pytest

from harness.paths import CLIENTS
from harness.programs import java, play
from harness.server import ilion

pytestmark = pytest.mark.ilion_only


def test_schema_metadata_prepared_statements_and_tracing():
    command = java(CLIENTS / "jvm/driver1", "ilion.compat.Driver1Scenario")
    with ilion("--ephemeral") as server:
        answers = play(*command, *server.native, "logs")
    assert answers == {
        "columns": "source text; at timestamp; level int; seen map<text, timestamp>; "
        "tags list<text>",
        "primary key": "source at",
        "rows": "3000 3 [b, a] 3000; 2000 2 [b, a] 2000",
        "trace": "SELECT * FROM events WHERE source = 'disk' LIMIT 2",
        "duplicate table": "events",
    }

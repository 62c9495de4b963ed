"""Kundera starts again on its own schema, where it compares the texts of the server's errors."""

import pytest

from harness.paths import CLIENTS, LOGBACK_FLAG
from harness.programs import java_8, play
from harness.server import serve_on_default_port

pytestmark = pytest.mark.ilion_only


def run_kundera(data_directory, cql_version, step):
    command = java_8(CLIENTS / "jvm/kundera", LOGBACK_FLAG, "ilion.compat.KunderaScenario")
    # Kundera's schema manager ignores the property kundera.port.
    with serve_on_default_port("--data-dir", data_directory) as server:
        return play(*command, *server.address, "library", cql_version, step)


# With CQL 2.0.0, Kundera uses Thrift's calls for its schema and entities.
@pytest.mark.parametrize("cql_version", ["2.0.0", "3.0.0"])
def test_entities_survive_a_restart_of_client_and_server(tmp_path, cql_version):
    assert run_kundera(tmp_path, cql_version, "insert") == {
        "find": "b1/Ann/100",
        "scan": "b1/Ann/100 b2/Bob/200 b3/Ann/300",
        "index": "b1/Ann/100 b3/Ann/300",
    }
    assert run_kundera(tmp_path, cql_version, "change") == {
        "find": "b1/Ann/100",
        "scan": "b1/Ann/100 b2/Ann/200",
        "index": "b1/Ann/100 b2/Ann/200",
    }

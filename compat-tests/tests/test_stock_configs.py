"""Starts ilion on the settings of each release's stock cassandra.yaml."""

import re
from pathlib import Path

import pytest

from harness.cassandra.connection import Connection
from harness.server import ilion

pytestmark = pytest.mark.ilion_only

SETTINGS = Path(__file__).with_name("stock_settings.yaml").read_text()
SECTIONS = re.findall(
    r"^--- # (\S+) to (\S+)\n(.*?)(?=^---|\Z)", SETTINGS, re.MULTILINE | re.DOTALL
)


def parse_version(version):
    return tuple(map(int, version.split(".")))


VERSIONS = sorted({version for *bounds, _ in SECTIONS for version in bounds}, key=parse_version)


def build_config(version):
    return "".join(
        entries
        for first, last, entries in SECTIONS
        if parse_version(first) <= parse_version(version) <= parse_version(last)
    )


def test_every_series_is_covered():
    series = {version.rpartition(".")[0] for version in VERSIONS}
    assert series == {"0.7", "0.8", "1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "3.0", "3.11"}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stock_file_starts(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CASSANDRA_HOME", str(tmp_path))
    config_path = tmp_path / "cassandra.yaml"
    config_path.write_text(build_config(version).replace("/var/lib/cassandra", str(tmp_path)))
    with (
        ilion("--config", config_path, "-Dcassandra.native_transport_port=0") as server,
        Connection(server.address.port) as connection,
    ):
        partitioner = "Murmur3" if parse_version(version) >= (1, 2) else "Random"
        assert connection.call("describe_partitioner").endswith(f".{partitioner}Partitioner")
        assert connection.call("describe_cluster_name") == "Test Cluster"

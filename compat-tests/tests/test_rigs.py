"""The helpers in rigs: their examples on the old runtimes, and the fixture on this Python."""

import shutil
from contextlib import closing
from xml.etree import ElementTree

import pytest
from generated.cassandra import Cassandra
from generated.cassandra import ttypes as api
from pytest_ilion import Ilion, IlionError
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TFramedTransport

from harness.paths import JAVA_8, REPOSITORY, TOOLS
from harness.programs import output_of

pytestmark = pytest.mark.ilion_only

RIGS = REPOSITORY / "rigs"


def test_junit_examples_on_java_8():
    reports = RIGS / "junit/target/surefire-reports"
    shutil.rmtree(reports, ignore_errors=True)
    output_of("mvn", "--batch-mode", "--file", RIGS / "junit", f"-Djvm={JAVA_8}/java", "test")

    suites = [ElementTree.parse(report).getroot() for report in reports.glob("TEST-*.xml")]
    assert {suite.get("name"): suite.get("tests") for suite in suites} == {
        "ilion.rig.ExtensionExampleTest": "2",
        "ilion.rig.IlionTest": "4",
        "ilion.rig.RuleExampleTest": "2",
        "ilion.rig.internal.BinaryCacheTest": "8",
    }
    version = "properties/property[@name='java.specification.version']"
    assert {suite.find(version).get("value") for suite in suites} == {"1.8"}


def test_pytest_example_on_python_2():
    output = output_of(TOOLS / "python2/bin/python", "-m", "pytest", RIGS / "pytest/example")
    assert "Python 2.7" in output
    assert " 3 passed" in output


@pytest.fixture(scope="session")
def ilion_flags():
    return ["--schema", REPOSITORY / "examples/schema.txt", "--metrics-port", 0]


@pytest.mark.parametrize("device", [b"phone", b"tablet"])
def test_fixture_undoes_each_test_and_moves_the_clock(ilion, device):
    with closing(TFramedTransport(TSocket(*ilion.address))) as transport:
        transport.open()
        client = Cassandra.Client(TBinaryProtocol(transport))
        client.set_keyspace("Shop")
        family, one = api.ColumnParent("Sessions"), api.ConsistencyLevel.ONE
        everything = api.SlicePredicate(slice_range=api.SliceRange(b"", b""))

        client.insert(b"ann", family, api.Column(device, b"open", 1), one)
        client.insert(b"ann", family, api.Column(b"guest", b"open", 1, ttl=3600), one)
        assert client.get_count(b"ann", family, everything, one) == 2
        ilion.advance_clock(3600)
        assert client.get_count(b"ann", family, everything, one) == 1


def test_fixture_offers_every_listener(ilion):
    assert ilion.addresses["thrift"] == ilion.address != ilion.addresses["metrics"]


def test_ports_of_the_config_file_beat_free_ports(tmp_path):
    (tmp_path / "cassandra.yaml").write_text("rpc_port: 9171\nnative_transport_port: 9142")
    with closing(Ilion("--config", tmp_path / "cassandra.yaml")) as server:
        assert (server.address.port, server.addresses["native"].port) == (9171, 9142)


def test_controls_log_in_and_pass_refusals_on(tmp_path):
    (tmp_path / "users").write_text("zoë=secret")
    with closing(Ilion("--passwd-file", tmp_path / "users")) as server:
        server.login("zoë", "secret")
        server.checkpoint("one")
        with pytest.raises(IlionError, match="there is no checkpoint 'two'"):
            server.rollback("two")


def test_failed_start_is_an_error(capfd):
    with pytest.raises(IlionError, match="status 1"):
        Ilion("--schema", "missing.txt")
    assert "missing.txt" in capfd.readouterr().err

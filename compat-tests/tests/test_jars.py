"""The jars that rigs/build-jars writes: their binary, and the cassandra-unit drop-in."""

import os
import re
import socket
import subprocess
import time
import tomllib
from contextlib import ExitStack, contextmanager
from zipfile import ZipFile

import pytest
from generated.cassandra import Cassandra
from generated.cassandra import ttypes as api
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TFramedTransport

from harness.paths import JAVA_8, REPOSITORY
from harness.programs import output_of
from harness.server import BINARY

pytestmark = pytest.mark.ilion_only

RIGS = REPOSITORY / "rigs"
PROBES = RIGS / "cassandra-unit/probes"
ORIGINALS = RIGS / "packager/target/upstream"
VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["version"]
HELPER = "org/cassandraunit/utils/EmbeddedCassandraServerHelper"
RANDOM_PORTS = "start-resource cu-cassandra-rndport.yaml"
CREATE_KEYSPACE = (
    "execute CREATE KEYSPACE shop"
    " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    directory = tmp_path_factory.mktemp("maven")
    system = {"Linux": "linux", "Darwin": "macos"}[os.uname().sysname]
    platform = f"{system}-{os.uname().machine.replace('arm64', 'aarch64')}"
    output_of(RIGS / "build-jars", directory, f"{platform}={BINARY}", timeout_seconds=600)
    return directory


@pytest.fixture(scope="module")
def releases(repository):
    versions = (repository / "org/cassandraunit/cassandra-unit").iterdir()
    names = sorted(path.name.removesuffix(f"-ilion-{VERSION}") for path in versions)
    assert {"1.1.0.1", "1.2.0.1", "2.1.9.2", "3.5.0.1", "3.11.2.0"} <= set(names)
    return names


def get_drop_in(repository, release, suffix=".jar"):
    version = f"{release}-ilion-{VERSION}"
    directory = repository / "org/cassandraunit/cassandra-unit" / version
    return directory / f"cassandra-unit-{version}{suffix}"


def compile_probe(repository, output_directory, source, release, *maven_flags):
    """Returns the class path that Maven gives a rig on `release`, with `source` compiled for it."""
    listing = output_directory / "classpath"
    output_of(
        *("mvn", "--batch-mode", "--file", PROBES, f"-Dmaven.repo.local.tail={repository}"),
        *(f"-Dunit.release={release}", f"-Dunit.version={release}-ilion-{VERSION}", *maven_flags),
        *("dependency:3.11.0:build-classpath", f"-Dmdep.outputFile={listing}"),
        timeout_seconds=600,
    )
    jars = listing.read_text()
    output_of(JAVA_8 / "javac", "-cp", jars, "-d", output_directory, PROBES / source)
    return [str(output_directory), str(PROBES), *jars.split(":")]


@pytest.fixture(scope="module")
def class_path(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    flag = "-Ddriver.version=3.5.0"
    return compile_probe(repository, directory, "HelperProbe.java", "3.5.0.1", flag)


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("ILION_BINARY")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


class Probe:
    """A JVM that runs HelperProbe."""

    def __init__(self, process):
        self.process = process

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def read_result(self):
        line = next(line for line in self.process.stdout if line.startswith("result: "))
        return line.removeprefix("result: ").strip()

    def call(self, command):
        self.send(command)
        return self.read_result()

    def run_all(self, *commands):
        for command in commands:
            assert self.call(command) in ("ok", "[]"), command

    def get_ports(self):
        return tuple(int(port) for port in self.call("address").split()[1:])


@pytest.fixture
def open_probe(repository, class_path, shared_home, tmp_path):
    """Starts a probe on a release's jar. Its working directory is on its class path."""

    @contextmanager
    def open_on_release(release="3.5.0.1", *flags, java=JAVA_8 / "java"):
        entries = ":".join([str(tmp_path), *class_path]).replace(
            str(get_drop_in(repository, "3.5.0.1")), str(get_drop_in(repository, release))
        )
        command = [java, f"-Duser.home={shared_home}", *flags, "-cp", entries, "probes.HelperProbe"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(command, **pipes) as process:
            yield Probe(process)
            process.communicate()

    return open_on_release


@contextmanager
def connect_thrift(port):
    transport = TFramedTransport(TSocket("127.0.0.1", port))
    transport.open()
    try:
        yield Cassandra.Client(TBinaryProtocol(transport))
    finally:
        transport.close()


def add_keyspace(client, name):
    client.system_add_keyspace(
        api.KsDef(name, "SimpleStrategy", {"replication_factor": "1"}, cf_defs=[])
    )


def list_user_keyspaces(client):
    return [ks.name for ks in client.describe_keyspaces() if not ks.name.startswith("system")]


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def list_helper_members(jars):
    """Returns a set for each jar, with the public declarations that javap prints."""
    urls = [f"jar:file:{jar}!/{HELPER}.class" for jar in jars]
    listing = output_of("javap", "-public", "-constants", *urls).replace(" synchronized", "")
    return [set(members.splitlines()) for members in listing.split("Compiled from")[1:]]


def test_each_helper_has_the_originals_methods_exceptions_and_constants(repository, releases):
    originals = list_helper_members(ORIGINALS / r / f"cassandra-unit-{r}.jar" for r in releases)
    drop_ins = list_helper_members(get_drop_in(repository, release) for release in releases)
    for release, expected, actual in zip(releases, originals, drop_ins, strict=True):
        assert expected <= actual, release
        assert ("datastax" in str(expected)) == ("datastax" in str(actual)), release


@pytest.mark.parametrize("suffix", [".jar", "-sources.jar"])
def test_each_jar_keeps_the_other_files_and_has_the_licences(repository, releases, suffix):
    for release in releases:
        with (
            ZipFile(ORIGINALS / release / f"cassandra-unit-{release}{suffix}") as original,
            ZipFile(get_drop_in(repository, release, suffix)) as drop_in,
        ):
            for name in original.namelist():
                if not name.startswith(HELPER):
                    assert drop_in.read(name) == original.read(name), name
            [helper] = [name for name in drop_in.namelist() if name.startswith(HELPER)]
            assert b"EmbeddedServer" in drop_in.read(helper)
            assert f"modified version of cassandra-unit {release}".encode() in drop_in.read(
                "META-INF/NOTICE"
            )
            assert b"LESSER GENERAL PUBLIC" in drop_in.read("META-INF/licenses/LGPL-3")


def test_each_release_starts_on_9171_and_frees_it_before_the_jvm_exits(open_probe, releases):
    for release in releases:
        with open_probe(release) as probe:
            probe.run_all("start", "start")
            host, rpc_port, native_port = probe.call("address").split()
            assert (host, rpc_port) == ("localhost", "9171")
            # The files of 1.1 have no native port.
            if not release.startswith("1.1."):
                assert native_port == "9142"
                assert is_listening(9142)
        assert not is_listening(9171)


def test_hector_rig_passes_in_either_class_path_order(repository, shared_home, tmp_path):
    entries = compile_probe(repository, tmp_path, "HectorRigTest.java", "1.2.0.1")
    assert [entry for entry in entries if re.search(r"/cassandra-unit-\d", entry)] == [
        str(get_drop_in(repository, "1.2.0.1"))
    ]
    unit = [entry for entry in entries if "/ilion-junit-" in entry or "/cassandra-unit-" in entry]
    others = [entry for entry in entries if entry not in unit]
    for order in (unit + others, others + unit[::-1]):
        java = (JAVA_8 / "java", f"-Duser.home={shared_home}", "-cp", ":".join(order))
        assert "OK (3 tests)" in output_of(
            *java, "org.junit.runner.JUnitCore", "probes.HectorRigTest"
        )


def test_concurrent_jvms_unpack_one_binary_and_get_their_own_ports(open_probe, tmp_path):
    with ExitStack() as stack:
        probes = [
            stack.enter_context(open_probe("3.5.0.1", f"-Duser.home={tmp_path}", java=java))
            for java in [JAVA_8 / "java", "java"] * 2
        ]
        for probe in probes:
            probe.send(RANDOM_PORTS)
        assert [probe.read_result() for probe in probes] == ["ok"] * 4
        assert len({port for probe in probes for port in probe.get_ports()} - {9171, 9142}) == 8
        for probe in probes:
            with open(probe.call("property cassandra.config").removeprefix("file:")) as config:
                assert f"\nrpc_port: {probe.get_ports()[0]}\n" in config.read()
    [binary] = (tmp_path / ".cache/ilion").iterdir()
    assert binary.read_bytes() == BINARY.read_bytes()


def test_a_user_without_a_home_unpacks_below_the_temporary_directory(open_probe, tmp_path):
    with open_probe("3.5.0.1", "-Duser.home=?", f"-Djava.io.tmpdir={tmp_path}") as probe:
        probe.run_all(RANDOM_PORTS)
    assert len(list(tmp_path.glob(f"ilion-cache-{os.geteuid()}/ilion-*"))) == 1


def test_server_exits_when_the_jvm_is_killed(open_probe):
    with open_probe() as probe:
        probe.run_all(RANDOM_PORTS)
        port, _ = probe.get_ports()
        assert is_listening(port)
        probe.process.kill()
    deadline = time.monotonic() + 60
    while is_listening(port):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("command", ["start-resource", "start-file"])
def test_rigs_own_yaml_and_properties_apply(open_probe, tmp_path, command):
    (tmp_path / "conf").mkdir()
    yaml = "cluster_name: Own\nrpc_port: 9172\nnative_transport_port: 9143\n"
    (tmp_path / "conf/own.yaml").write_text(yaml)
    with open_probe("3.5.0.1", "-Dcassandra.partitioner=RandomPartitioner") as probe:
        probe.run_all(f"{command} conf/own.yaml")
        assert (probe.call("cluster-name"), probe.get_ports()) == ("Own", (9172, 9143))
        with connect_thrift(9172) as client:
            assert client.describe_partitioner().endswith("RandomPartitioner")


def test_clean_works_with_thrift_off_and_with_logins(open_probe, tmp_path):
    yaml = "start_rpc: true\nstart_rpc: False # off\r\nrpc_port: 9171\nnative_transport_port: 0\n"
    (tmp_path / "own.yaml").write_text(yaml + "authenticator: PasswordAuthenticator\n")
    with open_probe("2.1.9.2") as probe:
        probe.run_all("start-resource own.yaml")
        assert not is_listening(9171)
        with connect_thrift(probe.get_ports()[0]) as client:
            credentials = {"username": "cassandra", "password": "cassandra"}
            client.login(api.AuthenticationRequest(credentials))
            add_keyspace(client, "Shop")
            probe.run_all("clean")
            assert list_user_keyspaces(client) == []


def test_failed_starts_name_the_cause_and_allow_a_retry(open_probe, tmp_path):
    (tmp_path / "misspelt.yaml").write_text("rpc_prot: 9171\n")
    with open_probe() as probe:
        assert "call startEmbeddedCassandra" in probe.call("address")
        assert "no resource absent.yaml" in probe.call("start-resource absent.yaml")
        assert re.search("misspelt.yaml: .*rpc_prot", probe.call("start-resource misspelt.yaml"))
        with socket.create_server(("127.0.0.1", 9171)):
            assert "cannot listen on 127.0.0.1:9171" in probe.call("start")
        probe.run_all("start")


def test_start_timeout_stops_the_process(open_probe, tmp_path):
    binary = tmp_path / "never-ready"
    binary.write_text("#!/bin/sh\nexec sleep 600\n")
    binary.chmod(0o700)
    with open_probe("3.5.0.1", f"-Dilion.binary={binary}") as probe:
        expected = "java.lang.AssertionError: ilion did not start within 50 ms"
        assert probe.call("start-timeout 50").startswith(expected)
        parent_ids = output_of("ps", "-A", "-o", "ppid=").split()
        assert str(probe.process.pid) not in parent_ids


@pytest.mark.parametrize(("release", "is_stopped"), [("3.1.3.2", False), ("3.3.0.1", True)])
def test_stop_follows_the_release(open_probe, release, is_stopped):
    with open_probe(release) as probe:
        probe.run_all("start", "stop")
        assert is_listening(9171) != is_stopped
        probe.run_all("start")
        assert is_listening(9171)


@pytest.mark.parametrize(("release", "expected"), [("3.5.0.1", []), ("3.11.2.0", ["Shop"])])
def test_clean_without_a_session_follows_the_release(open_probe, release, expected):
    with open_probe(release) as probe:
        probe.run_all(RANDOM_PORTS)
        with connect_thrift(probe.get_ports()[0]) as client:
            add_keyspace(client, "Shop")
            probe.run_all("clean")
            assert list_user_keyspaces(client) == expected
            probe.run_all(CREATE_KEYSPACE.replace("shop", "other"), "clean")
            assert list_user_keyspaces(client) == []


def test_shared_session_sees_both_kinds_of_clean(open_probe):
    with open_probe() as probe:
        probe.run_all(RANDOM_PORTS, CREATE_KEYSPACE)
        for table in ('shop."Orders"', "shop.users"):
            probe.run_all(
                f"execute CREATE TABLE {table} (k int PRIMARY KEY)",
                f"execute INSERT INTO {table} (k) VALUES (1)",
            )
        probe.run_all("clean-data shop users")
        assert probe.call('execute SELECT k FROM shop."Orders"') == "[]"
        assert probe.call("execute SELECT k FROM shop.users") == "[Row[1]]"
        assert probe.call("has-metadata shop") == "true"
        probe.run_all("clean")
        assert probe.call("has-metadata shop") == "false"

"""The drivers of the native protocol, each with every version of it that it speaks.

Whatever a driver logs as a warning fails the test, unless the test expects it.
"""

import functools
import time
from contextlib import ExitStack
from typing import ClassVar

import pytest
from driver_schema import (
    CQL_SCRIPT,
    CQL_TABLES,
    KINDS,
    THRIFT_TABLES,
    add_thrift_keyspace,
    thrift_client,
)

from harness import drivers
from harness.drivers import DriverError, prepared, query
from harness.programs import output_of
from harness.relay import relay
from harness.server import ilion

pytestmark = pytest.mark.ilion_only

PATIENCE_SECONDS = 20
RELEASES = {1: "2.0.17", 2: "2.0.17", 3: "2.1.21", 4: "2.2.19"}
ADD_NOTE = 'INSERT INTO shop.notes (id, "Body") VALUES (?, ?)'
NOTE = 'SELECT "Body" FROM shop.notes WHERE id = ?'
ADD_ITEM = "INSERT INTO shop.items (id, n, colour) VALUES (?, ?, ?)"
# The keys 1 to 3 are in this order on the Murmur3 ring.
ITEMS = [[key, n, "red" if n % 2 else "blue"] for key in (1, 2, 3) for n in range(5)]


def await_answer(ask, expected):
    """For what a driver learns in the background."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while ask() != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert ask() == expected


def let_refreshes_end():
    """After each event a driver reads the schema in the background, with several queries.

    A drop among them makes it warn, or keep what was dropped. None says when it is done.
    """
    time.sleep(0.5)


def refusal(action, *arguments, **options):
    with pytest.raises(DriverError) as refused:
        action(*arguments, **options)
    return refused.value


@pytest.fixture(scope="module")
def running():
    """Starts a driver's program, once for all of its tests."""
    with ExitStack() as programs:
        yield functools.cache(lambda command: programs.enter_context(drivers.started(command)))


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Its key is beside it, in key.pem."""
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    names = ["-subj", "/CN=ilion", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", path, "-keyout", path.with_name("key.pem")]
    output_of("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", *names, *files)
    return path


class WithDriver:
    command: tuple
    # None leaves it to the driver.
    version: int | None = None
    # The driver's exception for each kind of failure.
    errors: ClassVar[dict]

    @pytest.fixture(scope="class")
    @classmethod
    def driver(cls, running):
        return running(cls.command)

    @pytest.fixture(scope="class")
    @classmethod
    def connect(cls, driver):
        return functools.partial(driver.connect, version=cls.version)

    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        with ilion("--ephemeral") as server:
            yield server

    @pytest.fixture(autouse=True)
    def no_warnings(self, driver):
        yield
        logged = driver.warnings()
        assert not logged, "\n".join(logged)


class Negotiation(WithDriver):
    def test_it_steps_down_to_version_4(self, driver, connect, server):
        with connect(server.native) as session:
            assert session.call("node")["version"] == 4
        assert driver.warnings(apart_from="Downgrading core protocol") == []


class Version1(WithDriver):
    @pytest.fixture(scope="class")
    @classmethod
    def session(cls, connect, server):
        with connect(server.native) as session:
            session.run_script(CQL_SCRIPT)
            for item in ITEMS:
                session.execute(prepared(ADD_ITEM, *item))
            yield session

    def test_node(self, session):
        assert session.call("node") == {
            "version": self.version,
            "release": RELEASES[self.version],
            "cluster": "Test Cluster",
            "datacenter": "datacenter1",
        }

    def test_local_row_has_the_port(self, session, server):
        local = session.rows("SELECT rpc_address, rpc_port FROM system.local")
        assert local == [list(server.native)]

    def test_metadata_of_tables(self, session):
        await_answer(lambda: session.call("tables", "shop"), CQL_TABLES)

    def test_metadata_of_the_system(self, session):
        assert session.call("tables", "system")["local"]["columns"]["tokens"] == "set<text>"

    def test_exported_schema_loads_again(self, session, connect, server):
        add_thrift_keyspace(server.address, "legacy")
        with connect(server.native) as fresh:
            exports = {name: fresh.call("export", name) for name in ("shop", "legacy")}
        let_refreshes_end()
        with thrift_client(server.address) as client:
            client.system_drop_keyspace("legacy")
        assert "it''s busy" in exports["shop"]

        with ilion("--ephemeral") as other, connect(other.native) as copy:
            for name, tables in {"shop": CQL_TABLES, "legacy": THRIFT_TABLES}.items():
                copy.run_script(exports[name])
                await_answer(functools.partial(copy.call, "tables", name), tables)
                lines = sorted(copy.call("export", name).splitlines())
                assert lines == sorted(exports[name].splitlines())

    def test_changes_over_thrift_reach_it(self, session, server):
        add_thrift_keyspace(server.address, "added")
        await_answer(lambda: session.call("tables", "added"), THRIFT_TABLES)
        let_refreshes_end()
        with thrift_client(server.address) as client:
            client.system_drop_keyspace("added")
        await_answer(lambda: session.call("tables", "added"), {})

    def test_changes_reach_a_second_session(self, session, connect, server):
        with connect(server.native) as second:

            def columns():
                return second.call("tables", "shop").get("extra", {}).get("columns")

            session.execute("CREATE TABLE shop.extra (id int PRIMARY KEY)")
            await_answer(columns, {"id": "int"})
            session.execute("ALTER TABLE shop.extra ADD tags list<text>")
            await_answer(columns, {"id": "int", "tags": "list<text>"})
            let_refreshes_end()
            session.execute("DROP TABLE shop.extra")
            await_answer(columns, None)

    def test_every_type_is_read_and_bound(self, session):
        names = ", ".join(KINDS)
        _, literals, values = zip(*KINDS.values(), strict=True)
        insert = f"INSERT INTO shop.kinds (id, {names}) VALUES"
        select = f"SELECT {names} FROM shop.kinds WHERE id ="
        session.execute(f"{insert} (1, {', '.join(literals)})")
        session.execute(prepared(f"{insert} (2{', ?' * len(KINDS)})", values_of=f"{select} 1"))
        session.execute(prepared(f"{insert} (3{', ?' * len(KINDS)})", *[None] * len(KINDS)))

        assert session.rows(f"{select} 1") == [list(values)]
        assert session.rows(prepared(f"{select} ?", 2)) == [list(values)]
        assert session.rows(f"{select} 3") == [[None] * len(KINDS)]

    def test_counter(self, session):
        for change in ("+ 5", "- 2"):
            session.execute(f"UPDATE shop.hits SET total = total {change} WHERE id = 'home'")
        assert session.rows("SELECT total FROM shop.hits WHERE id = 'home'") == [[3]]

    def test_use(self, connect, server, session):
        with connect(server.native) as second:
            second.execute("USE shop")
            assert second.rows(prepared("SELECT count(*) FROM items WHERE id = ?", 1)) == [[5]]

    def test_routing_key_has_the_token_of_its_row(self, session):
        # The markers are not in the order of the key.
        insert = "INSERT INTO shop.events (day, at, seq, site) VALUES (?, ?, 0, ?)"
        statement = prepared(insert, -7, 1, "Tromsø")
        session.execute(statement)
        [[token]] = session.rows("SELECT token(site, day) FROM shop.events")
        assert session.call("route", statement) == {"token": str(token), "replicas": ["127.0.0.1"]}

    def test_prepared_batch_in_text(self, session):
        batch = f"BEGIN BATCH {ADD_NOTE}; {ADD_NOTE}; APPLY BATCH"
        session.execute(prepared(batch, "text 1", "a", "text 2", "b"))
        assert [session.rows(prepared(NOTE, f"text {n}")) for n in (1, 2)] == [[["a"]], [["b"]]]

    def test_tracing(self, session):
        trace = session.execute("SELECT * FROM shop.items WHERE id = 1", trace=True)["trace"]
        assert (trace["request"], trace["coordinator"]) == ("Execute CQL3 query", "127.0.0.1")
        assert any("items" in event for event in trace["events"])

    @pytest.mark.parametrize(
        ("kind", "statement", "level", "words"),
        [
            ("syntax", "SELECT * FORM shop.items", "ONE", "line 1:9"),
            ("invalid", "SELECT * FROM shop.missing", "ONE", "unconfigured"),
            ("exists", "CREATE TABLE shop.items (id int PRIMARY KEY)", "ONE", "shop.items"),
            ("unavailable", "SELECT * FROM shop.items WHERE id = 1", "TWO", "TWO"),
        ],
    )
    def test_error(self, session, kind, statement, level, words):
        error = refusal(session.execute, statement, consistency=level)
        assert error.kind == self.errors[kind]
        assert words in str(error)

    @pytest.mark.parametrize("compression", [None, "lz4", "snappy"])
    def test_compression(self, session, connect, server, compression):
        body, sizes = "long " * 200_000, []
        with (
            relay(server.native, sizes.append) as address,
            connect(address, compression=compression) as relayed,
        ):
            relayed.execute(prepared(ADD_NOTE, f"packed {compression}", body))
            assert relayed.rows(prepared(NOTE, f"packed {compression}")) == [[body]]
        assert sum(sizes) < len(body) if compression else sum(sizes) > 2 * len(body)

    def test_prepared_statement_outlives_the_server(self, driver, connect, tmp_path):
        def read():
            try:
                return session.rows(prepared(NOTE, "kept"))
            except DriverError as error:
                return error

        with ExitStack() as stack:
            with ilion("--data-dir", tmp_path) as first:
                session = stack.enter_context(connect(first.native))
                session.run_script(CQL_SCRIPT)
                session.execute(prepared(ADD_NOTE, "kept", "safe"))
                assert read() == [["safe"]]
            ports = ["--port", str(first.address.port), "--native-port", str(first.native.port)]
            with ilion("--data-dir", tmp_path, *ports):
                await_answer(read, [["safe"]])
                stack.close()
        # They are about the lost connections.
        driver.warnings()

    def test_login_and_rights_over_tls(self, driver, connect, certificate):
        tls = ["--tls-cert", certificate, "--tls-key", certificate.with_name("key.pem")]
        with ilion("--ephemeral", "--users", "--grants", *tls) as server:
            login = functools.partial(connect, server.native, certificate=str(certificate))
            with login(user="cassandra", password="cassandra") as superuser:
                superuser.run_script(CQL_SCRIPT)
                superuser.execute("CREATE USER ann WITH PASSWORD 'secret'")
                superuser.execute("GRANT SELECT ON shop.notes TO ann")
            with login(user="ann", password="secret") as ann:
                assert ann.call("tables", "shop") == CQL_TABLES
                assert ann.rows("SELECT * FROM shop.notes") == []
                assert refusal(ann.execute, "TRUNCATE shop.notes").kind == self.errors["forbidden"]
            # The Python driver says this of the READY that ends every login of version 1.
            expected = "challenge was not sent" if self.version == 1 else None
            assert driver.warnings(apart_from=expected) == []

            wrong = refusal(login(user="ann", password="wrong").__enter__)
            assert "Authentication" in str(wrong)
            driver.warnings()


class Version2(Version1):
    @pytest.mark.parametrize(
        ("clauses", "expected"),
        [
            ("", ITEMS),
            ("LIMIT 7", ITEMS[:7]),
            ("WHERE id = 2", ITEMS[5:10]),
            ("WHERE id = 2 AND n > 0 ORDER BY n DESC", ITEMS[9:5:-1]),
            ("WHERE id IN (1, 3)", ITEMS[:5] + ITEMS[10:]),
            ("WHERE token(id) > token(1)", ITEMS[5:]),
            ("WHERE colour = 'blue'", [item for item in ITEMS if item[2] == "blue"]),
        ],
    )
    @pytest.mark.parametrize("form", [query, prepared])
    def test_paging(self, session, form, clauses, expected):
        pages = session.execute(form(f"SELECT * FROM shop.items {clauses}"), pageSize=2)["pages"]
        # A server need not know that a full page is the last.
        assert list(filter(None, pages)) == [
            expected[at : at + 2] for at in range(0, len(expected), 2)
        ]

    @pytest.mark.parametrize("kind", ["LOGGED", "UNLOGGED"])
    def test_batch(self, session, kind):
        first, second = f"{kind} 1", f"{kind} 2"
        session.execute(prepared(ADD_NOTE, first, "a"), query(ADD_NOTE, second, "b"), batch=kind)
        assert [session.rows(query(NOTE, key)) for key in (first, second)] == [[["a"]], [["b"]]]

    def test_counter_batch(self, session):
        add = prepared("UPDATE shop.hits SET total = total + 2 WHERE id = ?", "twice")
        session.execute(add, add, batch="COUNTER")
        assert session.rows("SELECT total FROM shop.hits WHERE id = 'twice'") == [[4]]

    def test_lightweight_transactions(self, session):
        insert = f"{ADD_NOTE} IF NOT EXISTS"
        update = 'UPDATE shop.notes SET "Body" = ? WHERE id = ? IF "Body" = ?'
        assert session.rows(prepared(insert, "lock", "a")) == [[True]]
        assert session.rows(prepared(insert, "lock", "b")) == [[False, "lock", "a"]]
        assert session.rows(prepared(update, "c", "lock", "b")) == [[False, "a"]]
        assert session.rows(prepared(update, "c", "lock", "a")) == [[True]]
        assert session.rows(prepared(NOTE, "lock"), consistency="SERIAL") == [["c"]]

    def test_conditional_batch(self, session):
        insert = "INSERT INTO shop.wide (id, a, b, v) VALUES (1, ?, 'b', 'v')"
        batch = prepared(f"{insert} IF NOT EXISTS", 1), prepared(insert, 2)
        assert session.rows(*batch, batch="LOGGED") == [[True]]
        assert session.rows(*batch, batch="LOGGED") == [[False, 1, 1, "b", "v"]]
        assert session.rows("SELECT a FROM shop.wide") == [[1], [2]]


class Java3:
    command = drivers.JAVA_DRIVER_3
    errors: ClassVar = {
        "syntax": "SyntaxError",
        "invalid": "InvalidQueryException",
        "exists": "AlreadyExistsException",
        "unavailable": "NoHostAvailableException",
        "forbidden": "UnauthorizedException",
    }


class Java4:
    command = drivers.JAVA_DRIVER_4
    errors: ClassVar = Java3.errors | {"unavailable": "AllNodesFailedException"}


class Python:
    command = drivers.PYTHON_DRIVER
    errors: ClassVar = {
        "syntax": "SyntaxException",
        "invalid": "InvalidRequest",
        "exists": "AlreadyExists",
        "unavailable": "NoHostAvailable",
        "forbidden": "Unauthorized",
    }


class TestJava3(Java3, Negotiation):
    pass


class TestJava3V1(Java3, Version1):
    version = 1


class TestJava3V2(Java3, Version2):
    version = 2


class TestJava3V3(Java3, Version2):
    version = 3


class TestJava3V4(Java3, Version2):
    version = 4


class TestJava4(Java4, Negotiation):
    pass


class TestJava4V3(Java4, Version2):
    version = 3


class TestJava4V4(Java4, Version2):
    version = 4


class TestPython(Python, Negotiation):
    pass


class TestPythonV1(Python, Version1):
    version = 1


class TestPythonV2(Python, Version2):
    version = 2


class TestPythonV3(Python, Version2):
    version = 3


class TestPythonV4(Python, Version2):
    version = 4

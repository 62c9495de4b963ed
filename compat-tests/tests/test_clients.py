"""Every client plays the scenario of clients/README.md and must report the same answers."""

import sys

import pytest

from harness.paths import CLIENTS, TOOLS
from harness.programs import java, play
from harness.relay import relay


class Scenario:
    command: tuple

    @pytest.fixture(scope="class")
    @classmethod
    def answers(cls, address, keyspace):
        return play(*cls.command, *address, keyspace)

    def test_schema(self, answers):
        assert answers["schema"] == "events hits letters users"

    def test_row(self, answers):
        assert answers["row"] == "city=Oslo name=user3"

    def test_slice(self, answers):
        assert answers["slice"] == "b=B c=C d=D"

    def test_reversed_slice(self, answers):
        assert answers["reversed slice"] == "g=G f=F"

    def test_column_pages(self, answers):
        assert answers["column pages"] == "a b c d e f g"

    def test_row_pages_come_in_murmur3_order(self, answers):
        assert answers["row pages"] == "u3 u7 u5 u4 u2 u1 u6"

    def test_index_finds_rows_in_murmur3_order(self, answers):
        assert answers["index"] == "u3 u7 u5 u1"

    def test_count_after_delete(self, answers):
        assert answers["count after delete"] == "6"

    def test_counter(self, answers):
        assert answers["counter"] == "3"

    def test_composite_prefix_in_numeric_order(self, answers):
        assert answers["composite"] == "b2 b10"

    def test_error(self, answers):
        assert answers["error"] == "range finish must come after start in the order of traversal"


class SuperColumns:
    def test_super_column(self, answers):
        assert answers["super column"] == "gold=8 time=37"


class RingDiscovery:
    """The client's only seed is a relay, so the server's address must come from the ring."""

    @pytest.fixture(scope="class")
    @classmethod
    def answers(cls, address, keyspace):
        with relay(address) as seed:
            return play(*cls.command, *seed, keyspace)

    def test_discovery(self, answers, address):
        assert f"{address.host}:{address.port}" in answers["hosts"].split()


class TestPycassa(Scenario, SuperColumns):
    command = (TOOLS / "python2/bin/python", CLIENTS / "pycassa/scenario.py")


class TestHector(RingDiscovery, Scenario, SuperColumns):
    command = (*java(CLIENTS / "jvm/hector", "ilion.compat.HectorScenario"),)


class TestAstyanax(RingDiscovery, Scenario):
    command = (*java(CLIENTS / "jvm/astyanax", "ilion.compat.AstyanaxScenario"),)


class TestHelenus(Scenario):
    command = (TOOLS / "node6/bin/node", CLIENTS / "helenus/scenario.js")


class TestGo(Scenario, SuperColumns):
    command = (TOOLS / "go-scenario",)


class TestPerl(Scenario, SuperColumns):
    command = ("perl", CLIENTS / "perl/scenario.pl")


class TestPython3(Scenario, SuperColumns):
    command = (sys.executable, CLIENTS / "python3/scenario.py")


@pytest.mark.ilion_only
class TestPython3Unframed(Scenario, SuperColumns):
    command = (*TestPython3.command, "--unframed")


@pytest.mark.ilion_only
class TestPython3Unversioned(Scenario, SuperColumns):
    command = (*TestPython3.command, "--unversioned")


@pytest.mark.ilion_only
class TestPython3UnframedAndUnversioned(Scenario, SuperColumns):
    command = (*TestPython3.command, "--unframed", "--unversioned")

"""The `cql` package, which cqlsh 1.2 is built on, in each of its modes."""

import json

import pytest

from harness.paths import CLIENTS, TOOLS
from harness.programs import play
from harness.server import ilion

pytestmark = pytest.mark.ilion_only


def user(n):
    return [["Tromsø", n, "1.50", f"00000000-0000-0000-0000-{n:012}"]]


class Cql2:
    mode = ("2",)

    @pytest.fixture(scope="class")
    @classmethod
    def answers(cls):
        with ilion("--ephemeral") as server:
            address = server.native if "native" in cls.mode else server.address
            program = TOOLS / "python2/bin/python", CLIENTS / "cql/scenario.py"
            printed = play(*program, *address, "shop", *cls.mode)
        return {step: json.loads(answer) for step, answer in printed.items()}

    def test_row(self, answers):
        assert answers["columns"] == ["city", "age", "cash", "badge"]
        assert answers["row"] == user(3)

    def test_index_finds_rows_in_murmur3_order(self, answers):
        assert answers["index"] == [["u4"], ["u2"], ["u6"]]

    def test_count(self, answers):
        assert answers["count"] == [[7]]

    def test_batch(self, answers):
        assert answers["batch"] == [[10], [20]]

    def test_counter(self, answers):
        assert answers["counter"] == [[3]]

    def test_error(self, answers):
        assert "unconfigured columnfamily missing" in answers["error"]


class Cql3(Cql2):
    def test_collections(self, answers):
        assert answers["collections"] == [[2, ["a", "b"], {"x": 1}, [3, 1]]]


class TestCql2(Cql2):
    pass


class TestCql2Compressed(Cql2):
    mode = ("2", "GZIP")


class TestCql3(Cql3):
    mode = ("3",)

    def test_prepared(self, answers):
        assert answers["prepared"] == user(9)


class TestCql3Compressed(TestCql3):
    mode = ("3", "GZIP")


class TestNative(Cql3):
    mode = ("native",)

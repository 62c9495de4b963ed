"""The Java samples get the right answers, and the first gets them again after a crash."""

import re
import signal

import pytest

from harness.paths import REPOSITORY
from harness.programs import java, output_of
from harness.server import ilion


def run_sample(address, *flags, name="CassandraTest"):
    """Returns the answer of each step by its name, without the timings."""
    sample = java(REPOSITORY / "java-client-samples", f"ilion.samples.{name}")
    output = output_of(*sample, *flags, *address)
    return dict(re.findall(r"^\d\. (\w+) +\d+ ms  (.*)$", output, re.MULTILINE))


@pytest.fixture(scope="module")
def answers(address):
    return run_sample(address)


def test_get_finds_the_first_map(answers):
    assert answers["get"] == "MapID_1=1"


def test_slice_follows_textual_order(answers):
    assert re.sub(r"=\d{1,3}\b", "", answers["slice"]) == "Score_1 Score_10 Score_100 Score_1000"


def test_scan_counts_the_high_scores_that_were_written(answers):
    assert re.fullmatch(r"100 rows, \d\d with Score_1000 >= 500", answers["write"])
    assert answers["scan"] == answers["write"]


@pytest.mark.usefixtures("answers")
def test_second_run_keeps_the_schema_and_replaces_the_scores(address):
    again = run_sample(address)
    assert again["schema"] == "found testdb.col1"
    assert again["scan"] == again["write"]


@pytest.mark.ilion_only
def test_answers_survive_sigkill(tmp_path):
    with ilion("--data-dir", tmp_path) as server:
        before = run_sample(server.address)
        server.process.send_signal(signal.SIGKILL)
        assert server.process.wait() == -signal.SIGKILL
    with ilion("--data-dir", tmp_path) as server:
        after = run_sample(server.address, "--read-only")

    assert before["schema"] == "created testdb.col1"
    assert after == {"get": before["get"], "slice": before["slice"], "scan": before["write"]}


@pytest.mark.ilion_only
def test_the_copy_of_a_table_is_whole(tmp_path):
    with ilion("--data-dir", tmp_path) as server:
        answers = run_sample(server.native, name="CopyTable")
    assert answers["copy"] == "100000 rows, by 4 threads"
    assert answers["check"] == "100000 rows, each as it was written"

"""Runs schemas, settings and dumps of the kinds that public projects have."""

import subprocess
import sys

import pytest

from harness.paths import COMPAT_TESTS
from harness.server import BINARY

pytestmark = pytest.mark.ilion_only


def test_each_file_gives_the_result_that_cassandra_gives():
    command = [sys.executable, "-B", COMPAT_TESTS / "user-files" / "check.py", BINARY]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr

"""JanusGraph's own tests of its Thrift back end pass."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.paths import CLIENTS, LOGBACK_FLAG
from harness.programs import java_8, output_of
from harness.server import serve_on_default_port

pytestmark = pytest.mark.ilion_only

MURMUR3, BYTE_ORDERED = "Murmur3Partitioner", "ByteOrderedPartitioner"
CATEGORY = "org.janusgraph.testcategory"
# JanusGraph's own build excludes BrittleTests too.
CATEGORY_FILTERS = {
    MURMUR3: f"ExcludeCategories={CATEGORY}.OrderedKeyStoreTests,{CATEGORY}.BrittleTests",
    BYTE_ORDERED: f"IncludeCategories={CATEGORY}.OrderedKeyStoreTests",
}
EXPECTED_TEST_COUNTS = {
    ("ThriftStoreTest", MURMUR3): 34,
    ("ThriftStoreTest", BYTE_ORDERED): 3,
    ("ThriftLockStoreTest", MURMUR3): 13,
    ("ThriftMultiWriteStoreTest", MURMUR3): 3,
}


def run_suite(suite, partitioner):
    """Returns JUnit's output."""
    # The suites have a property for the host, and none for the port.
    with serve_on_default_port("--ephemeral", "--partitioner", partitioner) as server:
        command = java_8(
            CLIENTS / "jvm/janusgraph",
            LOGBACK_FLAG,
            f"-Dstorage.hostname={server.address.host}",
            "org.junit.runner.JUnitCore",
            f"--filter=org.junit.experimental.categories.{CATEGORY_FILTERS[partitioner]}",
            f"org.janusgraph.diskstorage.cassandra.thrift.{suite}",
        )
        return output_of(*command, timeout_seconds=600)


@pytest.fixture(scope="module")
def suite_runs():
    """The suites run concurrently, because they sleep for much of their time."""
    with ThreadPoolExecutor(len(EXPECTED_TEST_COUNTS)) as executor:
        yield {case: executor.submit(run_suite, *case) for case in EXPECTED_TEST_COUNTS}


@pytest.mark.parametrize("case", EXPECTED_TEST_COUNTS, ids="-".join)
def test_suite_passes(suite_runs, case):
    summary = re.findall(r"^OK \((\d+) tests\)$", suite_runs[case].result(), re.MULTILINE)
    assert summary == [str(EXPECTED_TEST_COUNTS[case])]

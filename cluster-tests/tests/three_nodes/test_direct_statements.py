"""The statements that bench/gateway compares a gateway with must fit the gateway's tables."""

import pytest

from harness.programs import output_of
from harness.server import BINARY


@pytest.fixture(scope="module", autouse=True)
def loaded_data(gateways):
    target = ["standard", "bulk", "--port", gateways[0].port, "--scale", 0.001]
    output_of(BINARY, "stress", "load", *target)
    yield
    output_of(BINARY, "stress", "drop", *target)


@pytest.mark.parametrize(
    "arguments",
    [
        "row-read",
        "multiget",
        "multiget --combined",
        "range-page",
        "wide-slice",
        "row-write",
        "super-write",
        "batch-write",
        "batch-write --combined",
    ],
)
def test_direct_workload_runs(cluster, arguments):
    """It fails if a statement is refused, or returns the wrong number of cells."""
    flags = ["--cluster", cluster.addresses.split(",")[0], "--warm-up", 0, "--duration", 0]
    assert "calls/s" in output_of(BINARY, "stress", "direct", *arguments.split(), *flags)

"""Works the `nodes` script, and starts gateways to its nodes."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from harness.paths import REPOSITORY
from harness.server import Address, Server, ilion

CLUSTER_TESTS = REPOSITORY / "cluster-tests"
STATE = Path(os.environ.get("NODES_DIR", CLUSTER_TESTS / ".nodes")).resolve()
GOSSIP_PORT = int(os.environ.get("NODES_PORT", "19042")) + 1
AUTHORITY = STATE / "ca.pem"
KEYSTORE = STATE / "tls.p12"
# Cassandra's first superuser.
USERNAME = PASSWORD = "cassandra"


def nodes(*arguments: str) -> str:
    return subprocess.check_output([CLUSTER_TESTS / "nodes", *arguments], text=True).strip()


def count_bytes_sent(number: int) -> int:
    """Returns how many bytes node `number` has sent to all its CQL clients."""
    bean = "org.apache.cassandra.metrics:type=ClientMessageSize,name=BytesSent"
    output = nodes("nodetool", str(number), "sjk", "mx", "--get", "--bean", bean, "-f", "Count")
    return int(output.split()[-1])


@dataclass(frozen=True)
class Cluster:
    addresses: str
    is_secure: bool
    username: str = USERNAME

    @property
    def first_node(self) -> Address:
        return Address.parse(self.addresses.split(",")[0])

    @property
    def flags(self) -> list[str | Path]:
        """What `ilion serve` needs to be a gateway to it."""
        security: list[str | Path] = [
            "--cluster-username",
            self.username,
            "--cluster-tls-ca",
            AUTHORITY,
        ]
        return ["--cluster", self.addresses, *(security if self.is_secure else [])]

    def gateway(self, *flags: str | Path) -> AbstractContextManager[Server]:
        return ilion(*self.flags, *flags)


@contextmanager
def started(*datacenters: str, secure: bool = False, **settings: object) -> Iterator[Cluster]:
    """Runs an empty node for each of the data centres until the block ends.

    `settings` are entries of cassandra.yaml.
    """
    flags = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    addresses = nodes("start", *(["--secure"] if secure else []), *flags, *datacenters)
    try:
        with patch.dict(os.environ, {"ILION_CLUSTER_PASSWORD": PASSWORD} if secure else {}):
            yield Cluster(addresses, secure)
    finally:
        nodes("stop")

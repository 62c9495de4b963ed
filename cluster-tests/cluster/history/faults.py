"""Kills and pauses nodes and gateways: at most one node and one gateway at a time."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from random import Random

from cluster.nodes import Cluster, nodes

# On both sides of the request timeouts, the catalog's lease and the failure detector's limit.
PAUSE_SECONDS = [0.5, 3, 6, 13]
# Long enough for the other gateway to replay a batch that the paused one then goes on with.
LONG_PAUSE_SECONDS = 45


class Gateway(ExitStack):
    """A gateway that can be replaced, with a new address."""

    def __init__(self, cluster: Cluster, *flags: str) -> None:
        super().__init__()
        self.cluster = cluster
        self.flags = flags
        self.is_sending_batch = threading.Event()
        self.last_batch_seconds = 0.0
        self.start()

    def start(self) -> None:
        self.server = self.enter_context(self.cluster.gateway(*self.flags))


def generate_kinds(random: Random) -> Iterator[str]:
    """Each pair has both kinds, so that a short history has them too."""
    while True:
        yield from random.sample(["kill", "pause"], 2)


def disrupt_nodes(random: Random, deadline: float) -> list[str]:
    """Returns a description of each fault, once all nodes run again."""
    faults: list[str] = []
    for kind in generate_kinds(random):
        if time.monotonic() > deadline and len(faults) >= 2:
            break
        time.sleep(random.uniform(2, 5))
        number, seconds = random.choice("123"), random.choice(PAUSE_SECONDS)
        faults.append(f"{time.monotonic():.1f}: {kind} node {number}")
        nodes(kind, number)
        if kind == "pause":
            time.sleep(seconds)
        nodes("resume" if kind == "pause" else "restart", number)
    return faults


def disrupt_gateways(random: Random, deadline: float, gateways: list[Gateway]) -> list[str]:
    """Returns a description of each fault, once all gateways run again."""
    faults: list[str] = []
    for kind in generate_kinds(random):
        if time.monotonic() > deadline and len(faults) >= 2:
            break
        time.sleep(random.uniform(0.5, 2))
        index, seconds = random.randrange(len(gateways)), random.choice(PAUSE_SECONDS)
        if random.random() < 0.15 and time.monotonic() + LONG_PAUSE_SECONDS < deadline:
            seconds = LONG_PAUSE_SECONDS
        gateway = gateways[index]
        # The fault comes in the middle of a batch, if it can.
        gateway.is_sending_batch.wait(timeout=5)
        time.sleep(random.uniform(0.1, 0.8) * min(gateway.last_batch_seconds, 0.5))
        faults.append(f"{time.monotonic():.1f}: {kind} gateway {index}")
        if kind == "pause":
            gateway.server.process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            gateway.server.process.send_signal(signal.SIGCONT)
        else:
            gateway.close()
            gateway.start()
    return faults

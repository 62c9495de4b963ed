"""The calls that a history records. A read is recorded only if it succeeded."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

# The value of a `cas` register before the history starts.
INITIAL_VALUE = b"initial"
# Increment N of a counter adds DIGIT_BASE ** N, so a total shows how often each one was applied.
DIGIT_BASE = 4
DIGITS_PER_COUNTER = 31


class Outcome(Enum):
    ACKNOWLEDGED = auto()
    # The reply promises that nothing was applied.
    REJECTED = auto()
    # It may be applied at any time after its start, or never.
    UNKNOWN = auto()


@dataclass(frozen=True)
class Call:
    """The times are seconds of one monotonic clock."""

    start: float
    end: float
    outcome: Outcome = Outcome.ACKNOWLEDGED

    @property
    def deadline(self) -> float:
        """The time by which it has been applied."""
        return self.end if self.outcome is Outcome.ACKNOWLEDGED else math.inf

    def must_precede(self, other: Call) -> bool:
        return self.deadline < other.start

    def may_precede(self, other: Call) -> bool:
        return self.outcome is not Outcome.REJECTED and self.start < other.end


@dataclass(frozen=True)
class Write:
    """A `value` of None is a deletion. No two writes have the same timestamp."""

    call: Call
    key: bytes
    value: bytes | None
    timestamp: int


@dataclass(frozen=True)
class Read:
    """An absent column has neither a value nor a timestamp."""

    call: Call
    key: bytes
    value: bytes | None
    timestamp: int | None


@dataclass(frozen=True)
class IndexQuery:
    call: Call
    value: bytes
    keys: set[bytes] = field(repr=False)


@dataclass(frozen=True)
class Cas:
    """No two have the same `new`. One whose condition failed has the `current` value."""

    call: Call
    key: bytes
    expected: bytes
    new: bytes
    current: bytes | None = None


@dataclass(frozen=True)
class SerialRead:
    call: Call
    key: bytes
    value: bytes


@dataclass(frozen=True)
class Increment:
    call: Call
    key: bytes
    digit: int


@dataclass(frozen=True)
class CounterRead:
    call: Call
    key: bytes
    total: int


@dataclass(frozen=True)
class AtomicBatch:
    """No other call writes its cells."""

    call: Call
    number: int
    cell_count: int


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    index_queries: list[IndexQuery] = field(default_factory=list)
    cas_calls: list[Cas] = field(default_factory=list)
    serial_reads: list[SerialRead] = field(default_factory=list)
    increments: list[Increment] = field(default_factory=list)
    counter_reads: list[CounterRead] = field(default_factory=list)
    batches: list[AtomicBatch] = field(default_factory=list)

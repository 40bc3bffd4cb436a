"""Accesses to buffers, and the ways in which a protocol can fail to order them."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from typing import NamedTuple, TypeAlias

from verifier.ir.module import Op

Agent: TypeAlias = int  # a warp group; the one that starts the kernel is 0
Box: TypeAlias = tuple[tuple[int, int], ...]


class Extent(NamedTuple):
    """A box of an allocation: a start and a stop on the first axes, and all of any others."""

    allocation: Hashable
    box: Box = ()

    def overlaps(self, other: Extent) -> bool:
        pairs = zip(self.box, other.box, strict=False)
        return self.allocation == other.allocation and all(
            mine[0] < theirs[1] and theirs[0] < mine[1] for mine, theirs in pairs
        )

    def covers(self, other: Extent) -> bool:
        pairs = zip(self.box, other.box, strict=False)
        return (
            self.allocation == other.allocation
            and len(self.box) <= len(other.box)
            and all(mine[0] <= theirs[0] and theirs[1] <= mine[1] for mine, theirs in pairs)
        )


class Actor(NamedTuple):
    """One execution of an op. `tag` is the caller's own: the machine only hands it back."""

    agent: Agent
    op: Op
    tag: object = None


class Fault(Enum):
    """What is wrong. Each value is what the later op may do, and `{}` stands for the earlier."""

    READS_PENDING = "may read before {} has finished"
    OVERWRITES_SOURCE = "may overwrite a buffer that {} still reads"
    OVERWRITES_PENDING = "may write a buffer that {} still writes"
    FREES_PENDING = "frees a buffer that {} may still access"
    ENDS_PENDING = "ends the kernel while {} may still access a buffer"
    USES_PENDING_RESULT = "uses the result of {} before a wait covers it"
    USES_RELEASED_SLOT = "uses a slot that {} handed over"
    HANGS = "may never return"
    # With these, the schedule decides which phase an arrival or a wait belongs to.
    UNINITIALISED = "uses a barrier that is not initialised"
    ENDS_BARRIER = "may end a barrier before a wait on it or an arrival at it"
    ARRIVES_EARLY = "may arrive at a barrier before its last phase is complete"
    ARRIVES_TOO_OFTEN = "arrives more often than its barrier expects"
    PASSES_EARLY = "may pass on an earlier phase of its barrier"
    OUTRUNS_WAIT = "may complete another phase before {} has seen the last"


class Violation(NamedTuple):
    """One failure of the protocol.

    `actor` does not know that `earlier` is complete. `extent` is where they meet.
    """

    fault: Fault
    actor: Actor
    earlier: Actor | None = None
    extent: Extent | None = None

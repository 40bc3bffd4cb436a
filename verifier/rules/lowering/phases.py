"""Runs of accesses of one kind to shared memory, and the bytes on which two of them conflict."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from verifier.ir.module import Op
from verifier.ops.instructions import Barrier
from verifier.rules.lowering.faults import RACE_RULE, Fault
from verifier.rules.lowering.labels import MOST_THREADS
from verifier.rules.lowering.shared_memory import Touch
from verifier.rules.lowering.values import Array


@dataclass(eq=False)
class Phase:
    """The `touches` of an op that follow each other with no barrier, `shift` bytes further on.

    They go to the buffer of `allocation`, or else to scratch. They are not `certain` if they stand
    for all the views that the buffer can be.
    """

    touches: list[Touch]
    op: Op | None = None
    allocation: Op | None = None
    certain: bool = True
    shift: int = 0

    @property
    def kind(self) -> str:
        return self.touches[0].kind

    @cached_property
    def addresses(self) -> Array:
        return np.concatenate([touch.addresses.ravel() + self.shift for touch in self.touches])

    @cached_property
    def threads(self) -> Array:
        """The thread that accesses each of `addresses`."""
        return np.concatenate([t.threads.repeat(t.addresses.shape[1]) for t in self.touches])

    @cached_property
    def extent(self) -> range:
        return range(int(self.addresses.min()), int(self.addresses.max()) + 1)

    def line_of(self, position: int) -> int:
        """The line of the access at a position of `addresses`."""
        ends = np.cumsum([touch.addresses.size for touch in self.touches])
        return self.touches[int(np.searchsorted(ends, position, side="right"))].line

    def overlaps(self, other: Phase) -> bool:
        return self.extent.start < other.extent.stop and other.extent.start < self.extent.stop


class ByteConflict(NamedTuple):
    """Two threads' accesses to one byte, by their positions in the addresses of their phases."""

    first: int
    second: int


def phases_of(trace: Sequence[Touch | Barrier]) -> Iterator[Phase | Barrier]:
    for kind, events in groupby(trace, key=lambda e: e.kind if isinstance(e, Touch) else None):
        run = list(events)
        if kind is None:
            yield from (event for event in run if isinstance(event, Barrier))
        elif touches := [e for e in run if isinstance(e, Touch) and e.addresses.size]:
            yield Phase(touches)


def conflict(first: Phase, second: Phase, unit: int) -> ByteConflict | None:
    """Where `second` races with `first`, if threads are in step only within groups of `unit`."""
    if (first.kind == second.kind and first.kind != "store") or not first.overlaps(second):
        return None
    earlier, later = first.threads // unit, second.threads // unit
    owner = np.full(max(first.extent.stop, second.extent.stop), -1)
    owner[first.addresses] = earlier
    owner[first.addresses[owner[first.addresses] != earlier]] = -2  # several
    found = owner[second.addresses]
    positions = np.flatnonzero((found != -1) & (found != later))
    if len(positions) and (first.kind, second.kind) == ("store", "load") and first.certain:
        # The writers of one byte store copies, so a reader among them gets the right value.
        readers = second.addresses[positions] * MOST_THREADS + later[positions]
        positions = positions[~np.isin(readers, first.addresses * MOST_THREADS + earlier)]
    if not len(positions):
        return None
    at = int(positions[0])
    is_rival = (first.addresses == second.addresses[at]) & (earlier != later[at])
    return ByteConflict(int(is_rival.argmax()), at)


def race_between(first: Phase, second: Phase, found: ByteConflict) -> Fault:
    threads = int(first.threads[found.first]), int(second.threads[found.second])
    verbs = [
        {"load": "reads", "store": "writes", "atomic": "updates"}[p.kind] for p in (first, second)
    ]
    byte = int(second.addresses[found.second])
    message = (
        f"thread {threads[0]} {verbs[0]} byte {byte} of shared memory and thread {threads[1]}"
        f" {verbs[1]} {'another value to ' * (first is second)}it, with no barrier between"
    )
    lines = (
        (second.line_of(found.second), f"thread {threads[1]} {verbs[1]} it here"),
        (first.line_of(found.first), f"thread {threads[0]} {verbs[0]} it here"),
    )
    other = first.op if first.op is not second.op else None
    facts = {"threads": list(threads), "accesses": [first.kind, second.kind], "byte": byte}
    return Fault(RACE_RULE, message, lines, facts, other=other)


def rival_writers(
    trace: Sequence[Touch | Barrier], are_copies: Callable[[Array, Array], Array], keeps_bytes: bool
) -> Fault | None:
    """Two threads that store different things to one byte at once.

    That does no harm to a byte that the op does not read again, unless it `keeps_bytes`.
    """
    phases = [phase for phase in phases_of(trace) if isinstance(phase, Phase)]
    for n, phase in enumerate(phases):
        if phase.kind != "store":
            continue
        addresses, last = phase.addresses, np.zeros(phase.extent.stop, np.intp)
        last[addresses] = np.arange(len(addresses))
        winners = last[addresses]
        is_contested = np.zeros(len(last), bool)
        is_contested[addresses[phase.threads[winners] != phase.threads]] = True
        if not is_contested.any():
            continue
        # The winner's own earlier stores count too, since another writer may read them.
        rivals = np.flatnonzero(is_contested[addresses])
        labels = np.concatenate([t.labels.ravel() for t in phase.touches if t.labels is not None])
        rivals = rivals[~are_copies(labels[rivals], labels[winners[rivals]])]
        if len(rivals) and not keeps_bytes:
            read = [later.addresses for later in phases[n:] if later.kind != "store"]
            rivals = rivals[np.isin(addresses[rivals], np.concatenate([[], *read]))]
        if len(rivals):
            at = int(rivals[0])
            others = np.flatnonzero(
                (addresses == addresses[at]) & (phase.threads != phase.threads[at])
            )
            return race_between(phase, phase, ByteConflict(at, int(others[-1])))
    return None

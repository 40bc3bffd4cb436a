"""What a function does to memory, as a graph of events, and the checks that run over it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple, TypeAlias

from verifier.ir.module import Op
from verifier.ops.conduct import INERT, SIGNALLED, Conduct, Use
from verifier.ops.meanings.asynchronous import Issue, Queue
from verifier.rules.shared_memory.extents import Allocation, BufferPart
from verifier.rules.shared_memory.numbers import Number

Partition: TypeAlias = tuple[Op, int] | None  # a fork, and the index of one of its regions
_OLDEST = 64


@dataclass(eq=False, slots=True)
class Access:
    """A use of a view by a group of `warps`.

    If it `is_exact`, it happens, to all of the view. It `is_sure` if it is exact; or, in a graph of
    all runs, if a single run could show it to be.
    An access to global memory has the byte `offsets` of its elements, and its `mask`.
    Unless it `happens`, it has a predicate whose value is not known.
    """

    op: Op
    use: Use
    view: BufferPart
    warps: int
    partition: Partition
    is_exact: bool
    is_sure: bool
    offsets: Number = None
    mask: Number = -1
    happens: bool = True


class Event(NamedTuple):
    """One step of an op. It `leaves` a partition whose warps do not go on with the function.

    An allocation has `outdated` the buffers that its last run made, and that a loop still carries.
    """

    op: Op
    conduct: Conduct = INERT
    accesses: tuple[Access, ...] = ()
    allocated: tuple[Allocation, ...] = ()
    freed: tuple[Access, ...] = ()
    kept: tuple[Access, ...] = ()
    partition: Partition = None
    leaves: bool = False
    outdated: tuple[Access, ...] = ()


@dataclass(eq=False, slots=True)
class Stage:
    """Events that follow each other, and the stages that may come next."""

    number: int
    events: list[Event] = field(default_factory=list)
    successors: list[Stage] = field(default_factory=list)


class Fact(NamedTuple):
    """Something that a check remembers of an earlier access. Each check has its own `state`s.

    `age` counts the newer entries of the access's queue, or is None until it has an entry.
    """

    state: Hashable
    access: Access
    is_sure: bool = True
    age: int | None = None
    other: Access | None = None


Facts: TypeAlias = frozenset[Fact]


class Conflict(NamedTuple):
    """Two accesses that break a rule at `address`; if `is_sure`, as a single run can show.

    `threads` are those of a race, as a warp and a lane, where the layouts give them. `reader` is
    the access that finds an overwritten buffer. The first access may be `is_in_flight` still.
    """

    first: Access
    second: Access
    address: int
    is_sure: bool
    threads: tuple[tuple[int, int], tuple[int, int]] | None = None
    reader: Access | None = None
    is_in_flight: bool = False

    @property
    def place(self) -> tuple[int, ...]:
        """For sorting: by the second op, and then the nearest first op."""
        distance = self.second.op.line - self.first.op.line
        reader = self.reader.op.line if self.reader else 0
        threads = (number for thread in self.threads or () for number in thread)
        return self.second.op.line, distance <= 0, distance, reader, self.address, *threads


class Check:
    """Carries facts forward along every path, and gathers the conflicts that it meets."""

    def __init__(self) -> None:
        self.conflicts: set[Conflict] = set()

    def step(self, facts: Facts, event: Event) -> Facts:
        raise NotImplementedError

    def end(self, facts: Facts) -> None:
        """Takes the facts with which the function ends."""

    def run(self, stages: list[Stage]) -> list[Conflict]:
        """`stages` starts with the entry, and is in the order of their numbers."""
        self._solve(stages)
        return sorted(self.conflicts, key=lambda conflict: conflict.place)

    def _solve(self, stages: list[Stage]) -> None:
        # Each fact is carried on its own, so only those that are new to a stage go through it.
        seen: dict[int, Facts] = {}
        fresh: dict[int, Facts] = {0: frozenset()}
        waiting = [0]
        while waiting:
            stage = stages[heappop(waiting)]
            facts = fresh.pop(stage.number)
            seen[stage.number] = seen.get(stage.number, facts) | facts
            for event in stage.events:
                if event.leaves:
                    facts = frozenset(f for f in facts if _is_from(f, event.partition))
                facts = self.step(facts, event)
            if not stage.successors:
                self.end(facts)
            for number in (successor.number for successor in stage.successors):
                new = facts - seen[number] if number in seen else facts
                if number in fresh:
                    fresh[number] |= new
                elif new or number not in seen:
                    fresh[number] = new
                    heappush(waiting, number)


def _is_from(fact: Fact, partition: Partition) -> bool:
    return (fact.other or fact.access).partition == partition


IN_FLIGHT = "in flight"


def issued(event: Event) -> set[Fact]:
    """The facts of the asynchronous accesses that the event starts.

    If only one mbarrier reports their end, their `other` is the access to that.
    """
    meaning = event.op.form.meaning
    position = meaning.barrier if isinstance(meaning, Issue) else None
    barriers = [access for access in event.accesses if access.use.position == position]
    other = barriers[0] if len(barriers) == 1 and barriers[0].view.allocation.is_sized else None
    started = (access for access in event.accesses if access.use.queue)
    return {Fact(IN_FLIGHT, access, access.is_sure, other=other) for access in started}


def after_queues(facts: Facts, event: Event) -> tuple[Facts, list[Fact]]:
    """The facts once the event has counted or waited, and those in flight that it may complete."""
    conduct = event.conduct
    if not (conduct.advances or conduct.wait or conduct.signals_copies):
        return facts, []
    kept, completed = [], []
    for fact in facts:
        if fact.state is not IN_FLIGHT:
            kept.append(fact)
            continue
        queue, age = fact.access.use.queue, fact.age
        # A thread counts and waits for its own work alone, but for what an mbarrier reports.
        is_own = queue is SIGNALLED or _warps_of(fact.access.partition) == _warps_of(
            event.partition
        )
        if queue is Queue.COPIES and conduct.signals_copies and is_own:
            continue  # whoever waits on the mbarrier sees the copies of all threads
        if queue is conduct.advances and is_own:
            age = 0 if age is None else min(age + 1, _OLDEST)
        fact = fact._replace(age=age)
        if conduct.wait is None or conduct.wait.queue is not queue:
            kept.append(fact)
        elif fact.other and all(
            a.view.allocation is not fact.other.view.allocation for a in event.accesses
        ):
            kept.append(fact._replace(is_sure=False))
        elif conduct.wait.spared is None or not is_own:
            kept.append(fact._replace(is_sure=False))
            completed.append(fact._replace(is_sure=False))
        elif conduct.wait.ends_open_group or (age is not None and age >= conduct.wait.spared):
            completed.append(fact)
        else:
            kept.append(fact)
    return frozenset(kept), completed


def _warps_of(partition: Partition) -> Partition:
    """The first region of a fork runs on the warps of the function."""
    return partition if partition and partition[1] else None


def events_of(stages: list[Stage]) -> Iterator[Event]:
    return (event for stage in stages for event in stage.events)


def are_side_by_side(one: Partition, other: Partition) -> bool:
    """Whether they are two regions of one fork."""
    return one is not None and other is not None and one[0] is other[0] and one != other

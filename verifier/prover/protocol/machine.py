"""The machine that says which work is pending, and which warp group knows it complete.

Each access is a *fact*, with one bit. A *holder* has the bits of the facts that it knows complete:
a warp group, an open or closed group of a queue, or a phase of a barrier. A wait only moves bits to
its warp group. A read must know the writes that it overlaps, and a write all that it overlaps.

Work reports to its barrier as soon as it is issued. That is one schedule, but what a warp group
knows is the same in all of them, as long as each arrival and each wait is tied to one phase. The
machine reports those that are not. So a run without a violation has no race and no deadlock under
any schedule. (Sharma, Bauer and Aiken argue so for named barriers: WEFT, PLDI 2015.)

An access takes the bit of the last one of its kind, which is complete whenever it is. That keeps
the state finite.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from verifier.ir.module import Op
from verifier.ops.meanings.asynchronous import Queue
from verifier.prover.protocol.violations import Actor, Agent, Extent, Fault, Violation

_LAST_BARRIER, _BOTH_HALVES = "at the last thread barrier", "to both halves of the warps"
_USUAL_GROUPS = 64  # no wait leaves more pending


class Token(NamedTuple):
    """The `number`-th group of a warp group's queue, from 1."""

    agent: Agent
    queue: Queue
    number: int


class Barrier(NamedTuple):
    """An mbarrier. `arrived` has the facts of this phase's arrivals, and `waits` of the last's."""

    expected: int
    missing: int
    bytes: int = 0
    parity: int = 0
    arrived: int = 0
    waits: int = 0


class Skew(NamedTuple):
    """`test` picks the warps that run one thread barrier behind. They do no work of `led_queue`."""

    test: Op
    led_queue: Queue | None


@dataclass(slots=True)
class _Access:
    """One kind of access, with the facts that it must know and those that it replaces."""

    bit: int
    extent: Extent
    writes: bool
    lane: tuple[Agent, Hashable]  # accesses of one lane become known complete in order
    conflicts: int = 0
    covers: int = 0

    def meet(self, earlier: _Access) -> None:
        is_ordered = self.lane[1] is Queue.TENSOR_CORE and earlier.lane == self.lane
        if (self.writes or earlier.writes) and self.extent.overlaps(earlier.extent):
            self.conflicts |= 0 if is_ordered else earlier.bit
            self.covers |= earlier.bit if self.writes and self.extent.covers(earlier.extent) else 0


class _Facts:
    """The bit of each fact. The copies of a machine share it."""

    def __init__(self) -> None:
        self.bits: dict[Hashable, int] = {}
        self.accesses: dict[Hashable, list[_Access]] = {}
        self.lanes: dict[tuple[Agent, Hashable], int] = {}
        self.reads = self.phases = 0
        self._kinds: dict[Hashable, _Access] = {}

    def bit(self, *name: Hashable) -> int:
        return self.bits.get(name) or self.bits.setdefault(name, 1 << len(self.bits))

    def access(self, extent: Extent, writes: bool, lane: tuple[Agent, Hashable]) -> _Access:
        if (new := self._kinds.get(name := (extent, writes, lane))) is None:
            new = self._kinds[name] = _Access(self.bit(*name), extent, writes, lane)
            self.lanes[lane] = self.lanes.get(lane, 0) | new.bit
            self.reads |= 0 if writes else new.bit
            self.accesses.setdefault(extent.allocation, []).append(new)
            for other in self.accesses[extent.allocation]:
                new.meet(other)
                other.meet(new)
        return new


class Protocol:
    """The state of one program. Each step appends what it finds wrong to `violations`, and goes on.

    A barrier is named by any hashable value. `turns` is where each user of an aref stands.
    """

    def __init__(self, facts: _Facts | None = None) -> None:
        self.violations: list[Violation] = []
        self.barriers: dict[Hashable, Barrier] = {}
        self.turns: dict[tuple[Op, int], int] = {}
        self.skew: Skew | None = None
        self.owes_barrier = False
        self._facts = facts or _Facts()
        self._live = 0
        self._actors: dict[int, Actor] = {}
        self._known: dict[Hashable, int] = {}
        self._groups: dict[tuple[Agent, Queue], tuple[int, ...]] = {}
        self._closed: dict[tuple[Agent, Queue], int] = {}

    def copy(self) -> Protocol:
        twin = Protocol(self._facts)
        twin._live, twin.barriers = self._live, self.barriers.copy()
        twin._actors, twin._known = self._actors.copy(), self._known.copy()
        twin._groups, twin._closed = self._groups.copy(), self._closed.copy()
        twin.turns, twin.skew, twin.owes_barrier = self.turns.copy(), self.skew, self.owes_barrier
        return twin

    def outline(self) -> Hashable:
        """All of the state but who knows what, and the tokens' numbers."""
        groups = frozenset([(name, len(groups)) for name, groups in self._groups.items() if groups])
        skew = self.skew, self.owes_barrier
        return groups, frozenset(self.barriers.items()), frozenset(self.turns.items()), skew

    def ignorance(self) -> dict[Hashable, int]:
        """The facts that each holder lacks. To wait for a group adds it to what one knows."""
        lacking = {holder: self._live & ~known for holder, known in self._known.items()}
        for name, groups in self._groups.items():
            rest = lacking.get(name[0], self._live)
            for position, group in enumerate(groups):
                lacking[name, position] = rest = rest & ~group
            lacking[name] = rest & lacking.get(name, self._live)
        return lacking | {None: self._live}

    def weaken(self, other: Protocol) -> bool:
        """Keeps only what is known in both machines, which are copies with one `outline`.

        A violation of either is then one of this machine. Says whether `other` knew more.
        """
        if (self._live, self._known, self._groups) == (other._live, other._known, other._groups):
            self._actors = other._actors | self._actors
            return False
        mine, theirs = self.ignorance(), other.ignorance()
        both = {h: mine.get(h, self._live) | theirs.get(h, other._live) for h in mine | theirs}
        live = self._live = both[None]
        self._known = {holder: live & ~both[holder] for holder in self._known | other._known}
        for name, groups in self._groups.items():
            self._groups[name] = tuple([live & ~both[name, n] for n in range(len(groups))])
        self._actors = other._actors | self._actors
        return any(lacking != theirs.get(holder, other._live) for holder, lacking in both.items())

    # Accesses

    def access(self, actor: Actor, reads: Iterable[Extent], writes: Iterable[Extent]) -> None:
        """An op that is complete when it ends."""
        self._learn(actor.agent, self._touch(actor, reads, writes, None))

    def issue(
        self, actor: Actor, reads: Iterable[Extent], writes: Iterable[Extent], queue: Queue
    ) -> Token:
        """Work that joins a queue. The token names the group that has it."""
        name = actor.agent, queue
        self._learn(name, self._touch(actor, reads, writes, queue))
        if queue in (Queue.COPIES, Queue.TENSOR_CORE):
            return Token(*name, self._closed.get(name, 0) + 1)
        return self.commit(*name)

    def copy_in(
        self,
        actor: Actor,
        reads: Iterable[Extent],
        writes: Iterable[Extent],
        barrier: Hashable,
        size: int,
    ) -> None:
        """Work that takes `size` bytes off a barrier when it is complete."""
        self._arrive(actor, barrier, 0, -size, self._touch(actor, reads, writes, barrier), "bytes")

    def free(self, actor: Actor, allocation: Hashable, fault: Fault = Fault.FREES_PENDING) -> None:
        """Ends the life of a buffer, and forgets its accesses."""
        unknown, freed = self._live & ~self._known.get(actor.agent, 0), 0
        for earlier in self._facts.accesses.get(allocation, ()):
            freed |= earlier.bit
            if earlier.bit & unknown:
                self._report(fault, actor, earlier.bit, earlier.extent)
        self._forget(freed)

    def _touch(
        self, actor: Actor, reads: Iterable[Extent], writes: Iterable[Extent], via: Hashable
    ) -> int:
        """Checks and records accesses, and returns their facts."""
        facts, lane = self._facts, (actor.agent, via)
        if self.owes_barrier:
            self.meet(actor.agent)
        unknown = self._live & ~self._known.get(_BOTH_HALVES if self.skew else actor.agent, 0)
        new = covered = 0
        for is_write, extents in ((False, reads), (True, writes)):
            for extent in extents:
                access = facts.access(extent, is_write, lane)
                racing = access.conflicts & unknown
                for earlier in facts.accesses[extent.allocation] if racing else ():
                    if earlier.bit & racing:
                        self._report(_RACES[is_write, earlier.writes], actor, earlier.bit, extent)
                covered |= access.covers & ~racing
                new |= access.bit
                self._actors[access.bit] = actor
        self._forget(new | covered)
        self._live |= new
        return new

    # Queues

    def commit(self, agent: Agent, queue: Queue = Queue.COPIES) -> Token:
        name = agent, queue
        groups = (*self._groups.get(name, ()), self._known.pop(name, 0))
        # A loop with no wait adds groups without end. With one less, a wait only covers less.
        if len(groups) > _USUAL_GROUPS and queue is not Queue.DOTS and 0 in groups[:-1]:
            empty = groups.index(0)
            groups = groups[:empty] + groups[empty + 1 :]
        # Nothing is learnt from an empty group with none before it. A dot's still has its result.
        is_idle = len(groups) == 1 and not groups[0] & ~self._known.get(agent, 0)
        self._groups[name] = () if is_idle and queue is not Queue.DOTS else groups
        self._closed[name] = self._closed.get(name, 0) + 1
        return Token(agent, queue, self._closed[name])

    def wait(self, agent: Agent, queue: Queue, pending: int, only_reads: bool = False) -> None:
        """Waits for all but the newest `pending` groups."""
        groups, unflushed = self._groups.get((agent, queue), ()), (agent, queue, "unflushed")
        count, complete = max(len(groups) - pending, 0), 0
        for group in groups[:count]:
            complete |= group
        self._groups[agent, queue] = groups[count:]
        if only_reads:
            self._learn(unflushed, complete & ~self._facts.reads)
            complete &= self._facts.reads
        elif pending <= len(groups):
            complete |= self._known.pop(unflushed, 0)
        self._learn(agent, complete)

    def wait_for(self, agent: Agent, queue: Queue, tokens: Sequence[Token]) -> None:
        """Waits for the groups up to the newest that a token names."""
        ages = [self.age(token) for token in tokens if token[:2] == (agent, queue)]
        if (age := min((age for age in ages if age is not None), default=None)) is not None:
            if age < 0:
                self.commit(agent, queue)
            self.wait(agent, queue, max(age, 0))

    def age(self, token: Token) -> int | None:
        """How many groups were closed after the token's: -1 if it is open, None if complete."""
        name = token.agent, token.queue
        age = self._closed.get(name, 0) - token.number
        return age if age < len(self._groups.get(name, ())) else None

    def is_overfull(self) -> bool:
        """Whether a queue has far more groups than any wait leaves."""
        return any(len(groups) > 2 * _USUAL_GROUPS for groups in self._groups.values())

    def finish_queue(self, agent: Agent, queue: Queue) -> None:
        """Waits for all that is in the queue, in a group or not."""
        self._learn(agent, self._queued(agent, queue))
        self._groups.pop((agent, queue), None)
        self._known.pop((agent, queue), None)

    def _queued(self, agent: Agent, queue: Queue) -> int:
        facts = self._known.get((agent, queue), 0)
        for group in self._groups.get((agent, queue), ()):
            facts |= group
        return facts

    # Barriers

    def init_barrier(self, actor: Actor, name: Hashable, count: int) -> None:
        """A fresh barrier is in its first phase, as if two had gone before."""
        phases = self._phase(name, 0) | self._phase(name, 1)
        self._facts.phases |= phases if isinstance(name, Extent) else 0
        if phases & self._live & ~self._known.get(actor.agent, 0):
            self._report(Fault.ARRIVES_EARLY, actor)
        self.invalidate_barrier(actor, name)
        self._forget(phases)
        self._live |= phases
        self._learn(actor.agent, phases)
        self.barriers[name] = Barrier(count, count)

    def invalidate_barrier(self, actor: Actor, name: Hashable) -> None:
        if barrier := self.barriers.pop(name, None):
            uses = barrier.arrived | barrier.waits
            if uses & self._live & ~self._known.get(actor.agent, 0):
                self._report(Fault.ENDS_BARRIER, actor)
            self._forget(uses)
        self._known.pop((name, "open"), None)
        self._known.pop((name, "complete"), None)

    def check_all_arrived(self, actor: Actor, name: Hashable) -> None:
        """The actor, which has invalidated the barrier, must know its phases complete by now."""
        phases = self._phase(name, 0) | self._phase(name, 1)
        if phases & self._live & ~self._known.get(actor.agent, 0):
            self._report(Fault.ENDS_BARRIER, actor)

    def drop_barriers(self, actor: Actor, allocation: Hashable) -> None:
        """Ends each barrier in the allocation that nothing has invalidated."""
        for name in list(self.barriers):
            if isinstance(name, Extent) and name.allocation is allocation:
                self.invalidate_barrier(actor, name)
                self.check_all_arrived(actor, name)

    def has_pending_arrival(self, agent: Agent) -> bool:
        """Whether a barrier in memory, even an invalidated one, has an unseen arrival."""
        arrivals = self._facts.phases
        for name, barrier in self.barriers.items():
            arrivals |= barrier.arrived if isinstance(name, Extent) else 0
        return bool(arrivals & self._live & ~self._known.get(agent, 0))

    def arrive(
        self,
        actor: Actor,
        name: Hashable,
        count: int = 1,
        expected_bytes: int = 0,
        after: Sequence[Queue] = (),
    ) -> None:
        """Publishes what the warp group knows complete, and all that is in the queues `after`."""
        work = 0
        for queue in after:
            work |= self._queued(actor.agent, queue)
        self._arrive(actor, name, count, expected_bytes, work, after[0] if after else None)

    def _arrive(
        self, actor: Actor, name: Hashable, count: int, size: int, work: int, via: Hashable
    ) -> None:
        if (barrier := self.barriers.get(name)) is None:
            self._report(Fault.UNINITIALISED, actor)
            return
        arrival = self._facts.bit(name, "arrival", actor.agent, via)
        self._forget(arrival)
        self._live |= arrival
        if via is None:
            self._learn(actor.agent, arrival)
        elif isinstance(via, Queue):
            self._learn((actor.agent, via), arrival)
        known = self._known.get(actor.agent, 0) | work | arrival
        if not known & self._phase(name, 1 - barrier.parity):
            self._report(Fault.ARRIVES_EARLY, actor)
        if count > barrier.missing:
            self._report(Fault.ARRIVES_TOO_OFTEN, actor)
        self._learn((name, "open"), known)
        missing, size = barrier.missing - count, barrier.bytes + size
        self.barriers[name] = Barrier(
            barrier.expected,
            missing,
            size,
            barrier.parity,
            barrier.arrived | arrival,
            barrier.waits,
        )
        if not missing and not size:
            self._complete_phase(actor, name)

    def _complete_phase(self, actor: Actor, name: Hashable) -> None:
        expected, _, _, parity, arrived, waits = self.barriers[name]
        phase = self._phase(name, parity)
        self._learn((name, "complete"), self._known.pop((name, "open")))
        if unseen := waits & ~self._known[name, "complete"]:
            self._report(Fault.OUTRUNS_WAIT, actor, unseen & -unseen)
        # Whoever knows of every arrival knows that the phase is complete.
        holders = [holder for holder, known in self._known.items() if known & arrived == arrived]
        self._forget(phase | arrived | waits)
        self._live |= phase
        for holder in holders:
            self._known[holder] |= phase
        self.barriers[name] = Barrier(expected, expected, 0, 1 - parity)

    def can_pass(self, name: Hashable, parity: int) -> bool:
        """Whether a wait returns now. If no other warp group can run, one that cannot hangs."""
        return name not in self.barriers or self.barriers[name].parity != parity & 1

    def pass_barrier(self, actor: Actor, name: Hashable) -> None:
        """Ends a wait that `can_pass`. One that may pass on an earlier phase learns nothing."""
        if (barrier := self.barriers.get(name)) is None:
            self._report(Fault.UNINITIALISED, actor)
            return
        either = self._phase(name, 0) | self._phase(name, 1)
        if not self._known.get(actor.agent, 0) & either:
            self._report(Fault.PASSES_EARLY, actor)
            return
        wait = self._facts.bit(name, "wait", actor.agent)
        self._forget(wait)
        self._live |= wait
        self._actors[wait] = actor
        self._learn(actor.agent, self._known.get((name, "complete"), 0) | wait)
        self.barriers[name] = Barrier(*barrier[:-1], barrier.waits | wait)

    def _phase(self, name: Hashable, parity: int) -> int:
        """The fact that the barrier's last phase of this parity is complete."""
        return self._facts.bit(name, parity)

    # Warp groups

    def meet(self, agent: Agent) -> None:
        """A thread barrier. Under a skew, the other half has only come to the one before."""
        known = self._known.get(agent, 0)
        shared = known
        if self.skew:
            led = (
                self._facts.lanes.get((agent, self.skew.led_queue), 0) if self.skew.led_queue else 0
            )
            shared = self._known.get(_LAST_BARRIER, 0) | known & led
        self._known[_BOTH_HALVES] = shared
        self._known[_LAST_BARRIER], self.owes_barrier = known, False

    def fork(self, parent: Agent, children: Iterable[Agent]) -> None:
        for child in children:
            self._known[child] = self._known.get(parent, 0)

    def join(self, parent: Agent, children: Iterable[Agent]) -> None:
        """What a child left pending stays pending."""
        for child in children:
            self._learn(parent, self._known.pop(child, 0))

    def _learn(self, holder: Hashable, facts: int) -> None:
        self._known[holder] = self._known.get(holder, 0) | facts

    def _forget(self, facts: int) -> None:
        if not facts & self._live:
            return
        kept = self._live = self._live & ~facts
        for holder, known in self._known.items():
            if known & facts:
                self._known[holder] = known & kept
        for name, groups in self._groups.items():
            if groups:
                self._groups[name] = tuple([group & kept for group in groups])

    def _report(
        self, fault: Fault, actor: Actor, earlier: int = 0, extent: Extent | None = None
    ) -> None:
        self.violations.append(Violation(fault, actor, self._actors.get(earlier), extent))


# By whether the later access writes, and whether the earlier does
_RACES = {
    (False, True): Fault.READS_PENDING,
    (True, False): Fault.OVERWRITES_SOURCE,
    (True, True): Fault.OVERWRITES_PENDING,
}

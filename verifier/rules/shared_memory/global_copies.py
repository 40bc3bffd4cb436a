"""Finds the copies from or to global memory whose wait may have sunk below a barrier.

A thread waits only for its own copies. So a barrier orders a copy before the loads and stores of
other threads only if the wait stands above it, which the comparison of values does not see.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from verifier.core.findings import Finding
from verifier.ir.module import Module, Op
from verifier.ops.conduct import Orders
from verifier.ops.meanings.asynchronous import Issue, Queue
from verifier.ops.meanings.on_memory import Read
from verifier.rules.registry import Context
from verifier.rules.shared_memory.analysis import Entry, analysis_of
from verifier.rules.shared_memory.correspondence import only_gains_fences
from verifier.rules.shared_memory.emitter import pointers_of
from verifier.rules.shared_memory.events import (
    IN_FLIGHT,
    Access,
    Check,
    Conflict,
    Event,
    Fact,
    Facts,
    after_queues,
    issued,
)
from verifier.rules.shared_memory.obligations import doubt_at, suspects_of
from verifier.rules.shared_memory.rule import LOST_ORDER

_QUEUES = Queue.COPIES, Queue.STORES, Queue.TRANSFERS
_ENDED = "ended"


class _LateCopies(Check):
    """A copy that outlasts a barrier for global memory, and has none after its wait.

    It is in conflict with itself if a load or a store may then meet it, through any pointer.
    """

    def __init__(self) -> None:
        super().__init__()
        # A copy that has outlasted a barrier is followed as a clone of its access.
        self._late: set[Access] = set()
        self._clone = cache(replace)

    def step(self, facts: Facts, event: Event) -> Facts:
        if event.conduct.before:
            facts = frozenset(fact for fact in facts if fact.state is IN_FLIGHT)
        if Orders.GLOBAL in event.conduct.before:
            facts = frozenset(fact._replace(access=self._as_late(fact.access)) for fact in facts)
        if pointers_of(event.op.form):
            for copy in (fact.access for fact in facts if fact.state is _ENDED):
                # A copy that reads its buffer writes global memory.
                if copy.use.reads or not isinstance(event.op.form.meaning, Read):
                    self.conflicts.add(Conflict(copy, copy, 0, is_sure=False))
        copies = (fact for fact in issued(event) if fact.access.use.queue in _QUEUES)
        facts, ended = after_queues(facts.union(copies), event)
        return facts.union(Fact(_ENDED, each.access) for each in ended if each.access in self._late)

    def _as_late(self, access: Access) -> Access:
        late = access if access in self._late else self._clone(access)
        self._late.add(late)
        return late


def late_copies(before: Module, after: Module, context: Context) -> Iterator[Finding]:
    """A doubt if the after has such a copy, unless it only gains fences."""
    if not any(isinstance(f.meaning, Issue) and f.meaning.queue in _QUEUES for f in after.forms):
        return
    analysis = analysis_of(after, True)
    for function in analysis.entries:
        found = suspects_of(Entry(analysis, function), _LateCopies, _LateCopies, context)
        if found != [] and not only_gains_fences(before, after):
            yield _doubt(after, found[0].first.op if found else function)


def _doubt(module: Module, op: Op) -> Finding:
    line = module.source.first_line + op.line
    doubt = f"a copy of the {op.name} on line {line} may no longer end above its barrier"
    return doubt_at(module, LOST_ORDER, op, doubt)

"""Finds the reads of shared memory whose token hides a race from AMD's membar analysis.

That analysis takes a read with a wait's token to need no barrier against any asynchronous copy,
and puts one after each wait. So a wait or a barrier must precede the next copy to the read's bytes.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from verifier.core.findings import Finding
from verifier.ir.module import Form, Module
from verifier.ops.conduct import Agent, Orders, conduct_of
from verifier.ops.declared_attributes import SYNCED
from verifier.ops.meanings.asynchronous import Fence, Queue
from verifier.rules.registry import Context
from verifier.rules.shared_memory.analysis import Entry, analysis_of
from verifier.rules.shared_memory.events import Access, Conflict, Event, Facts
from verifier.rules.shared_memory.obligations import (
    doubt_at,
    keeps_accesses,
    not_walked,
    suspects_of,
)
from verifier.rules.shared_memory.ordering import HALF_ORDERED, Races
from verifier.rules.shared_memory.rule import LOST_ORDER

_QUEUES = Queue.COPIES, Queue.TRANSFERS


class _Refills(Races):
    """The races of a synced read with a later copy, once a barrier follows each wait."""

    def step(self, facts: Facts, event: Event) -> Facts:
        conduct, meaning = event.conduct, event.op.form.meaning
        if isinstance(meaning, Fence) and meaning.joins_threads:
            # A bare barrier completes no read, but lets the warps that are behind catch up.
            facts = frozenset(fact for fact in facts if fact.state is not HALF_ORDERED)
        if conduct.wait and conduct.wait.queue in _QUEUES:
            event = event._replace(conduct=conduct._replace(after=Orders.LOCAL))
        return frozenset(f for f in super().step(facts, event) if _is_synced(f.access.op.form))

    def _race(self, first: Access, second: Access) -> Conflict | None:
        return super()._race(first, second) if second.use.queue else None


def _is_synced(form: Form) -> bool:
    if not (form.roles.get("token") or any(map(form.attributes.get, SYNCED))):
        return False
    return any(x.agent is Agent.OWNERS and not (x.writes or x.queue) for x in conduct_of(form).uses)


def early_refills(before: Module, after: Module, context: Context) -> Iterator[Finding]:
    """A doubt if a copy of the after may overtake such a read, unless no access has changed."""
    if not any(map(_is_synced, after.forms)) or keeps_accesses(before, after, with_fences=True):
        return
    analysis = analysis_of(after, False)
    for function in analysis.entries:
        found = suspects_of(Entry(analysis, function), _Refills, partial(_Refills, after), context)
        if found is None:
            yield not_walked(after, LOST_ORDER, function)
        elif found:
            read, copy = found[0].first.op, found[0].second.op
            doubt = (
                f"the {read.name} on line {after.source.first_line + read.line} is marked as synced"
                f" by a wait, so it gets no barrier before {copy.name} refills its buffer"
            )
            yield doubt_at(after, LOST_ORDER, copy, doubt)

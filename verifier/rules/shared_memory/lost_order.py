"""Proves that a rewrite keeps the order which its input's barriers and fences give.

Each kind of order is proved by one of four arguments, or refuted by a run, or else left open:

- The after has no two conflicting accesses that may be unordered.
- A later pass of the log must add this order, and its output is checked for every access.
- The after makes the before's accesses in the same places, with all its fences and perhaps more.
- The before's fences are not all in yet, and none stands between two accesses of the sort in doubt.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from verifier.core.findings import Finding
from verifier.ir.module import Form, Module
from verifier.ops.conduct import Agent, Conduct
from verifier.rules.registry import Context
from verifier.rules.shared_memory.analysis import Entry, entries_of_both
from verifier.rules.shared_memory.arrivals import keeps_arrivals
from verifier.rules.shared_memory.correspondence import only_gains_fences
from verifier.rules.shared_memory.events import Conflict
from verifier.rules.shared_memory.lost_witness import may_refute, refutations
from verifier.rules.shared_memory.obligations import (
    NEVER_SURE,
    check_of,
    missing_fence,
    not_walked,
    suspects_of,
    unfollowed_protocol,
)
from verifier.rules.shared_memory.orders import (
    Order,
    has_order,
    is_added_later,
    is_arrival,
    may_be_finished,
    placed_memories,
)
from verifier.rules.shared_memory.rule import CLUSTER, LOST_ORDER, RACE
from verifier.rules.shared_memory.separation import Sort, fenced_sorts, sort_of
from verifier.rules.shared_memory.wording import conflict_finding


def lost_order(order: Order, before: Module, after: Module, context: Context) -> Iterator[Finding]:
    """The refutations of `order` in shared and tensor memory. Doubts go to the `context`."""
    is_deferred = is_added_later(order, context)
    # A later pass then proves the order, and a walk could only show this one to be at fault.
    is_settled = is_deferred and order.name != CLUSTER
    is_settled = is_settled and (not may_refute(order, context) or only_gains_fences(before, after))
    for old, new in entries_of_both(before, after, with_global=False):
        if is_settled:
            context.proved[LOST_ORDER] += 1
            continue
        found = _suspects(order, before, new, context)
        if order.name == CLUSTER and found is not None:
            if not (may_be_finished(context) or has_order(before, CLUSTER)):
                found = list(filter(_is_between_threads, found))
            elif not found and (doubt := unfollowed_protocol(LOST_ORDER, before, new)):
                context.undecided.append(doubt)
                continue
        if found is None:
            if not is_deferred:
                context.undecided.append(not_walked(after, LOST_ORDER, new.function))
        elif not found or (not is_deferred and _is_kept(order, old, new, found, context)):
            context.proved[LOST_ORDER] += 1
        elif findings := refutations(order, old, new, found, context):
            yield from findings
        elif is_deferred:
            context.proved[LOST_ORDER] += 1
        elif order.name in NEVER_SURE:
            context.undecided.append(missing_fence(order.name, LOST_ORDER, after, found[0]))
        else:
            doubt = conflict_finding(after, order.name, found[0], None)
            context.undecided.append(replace(doubt, rule=LOST_ORDER))


def _suspects(order: Order, before: Module, new: Entry, context: Context) -> list[Conflict] | None:
    """The conflicts that the after may have, less those that the first placement of memory makes.

    Until then two buffers have no address in common, and ops have no scratch.
    """
    make = NEVER_SURE.get(order.name) or check_of(order.name, new.analysis.module)
    found, placed = suspects_of(new, order.name, make, context), placed_memories(before)

    def is_from_placement(conflict: Conflict) -> bool:
        first, second = conflict.first.view.allocation, conflict.second.view.allocation
        is_reuse = first.is_sized and second.is_sized and first.op is not second.op
        return second.memory not in placed and (is_reuse or first.is_scratch or second.is_scratch)

    return found and [each for each in found if not is_from_placement(each)]


def _is_between_threads(conflict: Conflict) -> bool:
    """Whether a load or store meets another. Only these may cross the waits on an mbarrier."""
    accesses, is_pair = (conflict.first, conflict.second), conflict.first is not conflict.second
    return is_pair and all(x.use.agent is Agent.OWNERS and not x.use.queue for x in accesses)


def _is_kept(order: Order, old: Entry, new: Entry, found: list[Conflict], context: Context) -> bool:
    """Whether the before leaves unordered whatever these conflicts of the after stand for."""
    has_data = Sort.DATA in map(sort_of, found)
    if only_gains_fences(old.analysis.module, new.analysis.module, has_data):
        return True
    stages = old.analysis.stages(old.function)
    if stages is None or order.name in NEVER_SURE or may_be_finished(context):
        return False

    def is_plain(form: Form, conduct: Conduct) -> bool:
        return order.is_fence(form, conduct) and not is_arrival(form, conduct)

    if not fenced_sorts(stages, is_plain).isdisjoint(map(sort_of, found)):
        return False
    return order.name != RACE or keeps_arrivals(old, stages, new, found)

"""Finds the hazards that a barrier or fence orders in a rewrite's input, and none in its output."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from verifier.core.caches import remembered
from verifier.core.findings import Finding
from verifier.ir.module import Module, Op
from verifier.ops.conduct import Orders, conduct_of
from verifier.rules.registry import Context
from verifier.rules.shared_memory.analysis import (
    Analysis,
    analysis_of,
    distinct,
    kind_of,
    kinds_of,
)
from verifier.rules.shared_memory.emitter import pointers_of
from verifier.rules.shared_memory.events import Conflict
from verifier.rules.shared_memory.extents import Memory
from verifier.rules.shared_memory.obligations import check_of
from verifier.rules.shared_memory.rule import LOST_ORDER, RACE, SHARED_BYTES
from verifier.rules.shared_memory.wording import conflict_finding

_WAS_ORDERED = "On the same input, the before has one between them."
_MOST_RUNS = 4  # each evaluates every pointer of its accesses


def lost_order(
    rule: str, before: Module, after: Module, context: Context, memories: set[Memory]
) -> Iterator[Finding]:
    """The hazards of `rule`, in `memories`, that the rewrite leaves unordered."""
    orders_global = any(Orders.GLOBAL in conduct_of(form).before for form in before.forms)
    with_global = rule == RACE and Memory.GLOBAL in memories and orders_global
    with_global = with_global and (not context.pass_name or _order(before) != _order(after))
    if not with_global and memories == {Memory.GLOBAL}:
        return
    old, new = (analysis_of(module, with_global) for module in (before, after))
    for function in new.entries:
        earlier = before.functions.get(function.form.attributes["sym_name"])
        if earlier is None or not earlier.regions[0]:
            continue
        found = new.suspects(function, rule, check_of(rule, after)) or []
        found = [each for each in found if each.second.view.allocation.memory in memories]
        if context.pass_name and SHARED_BYTES not in before.attributes:
            # Two buffers had no byte in common. Later passes order the reuse of their memory.
            found = [each for each in found if not _is_reuse(each)]
        if not found:
            context.proved[LOST_ORDER] += 1
            continue
        unordered = kinds_of(old.suspects(earlier, rule, check_of(rule, before)) or [])
        gained = kinds_of(found) - unordered
        bare = gained and old.suspects(earlier, (rule, "bare"), check_of(rule, before, True))
        ordered = kinds_of(bare or []) - unordered
        lost = gained.keys() & ordered.keys()
        if lost and with_global:  # a pass that clones an access gains pairs of both sorts
            bare = new.suspects(function, (rule, "bare"), check_of(rule, after, True))
            fewer = ordered - (kinds_of(bare or []) - kinds_of(found))
            lost &= fewer.keys() | {kind_of(each) for each in found if _is_local(each)}
        # A later pass adds the barriers of tensor memory, so a pass's loss of one is only a doubt.
        in_tensors = (x for x in found if x.second.view.allocation.memory is Memory.TENSOR)
        final = lost - set(map(kind_of, in_tensors)) if context.pass_name else lost
        if final and (findings := _witnessed(rule, (old, earlier), (new, function), final)):
            yield from findings
            continue
        # Once barriers stand for the offsets of a pair's before, new offsets may need others.
        is_finished = rule == RACE and not unordered and SHARED_BYTES in before.attributes
        doubtful = gained.keys() if is_finished and context.pass_name is None else lost
        doubts = [each for each in found if kind_of(each) in doubtful and _is_local(each)]
        if doubts:
            doubt = conflict_finding(after, rule, doubts[0], None)
            context.undecided.append(replace(doubt, rule=LOST_ORDER))
        else:
            context.proved[LOST_ORDER] += 1


@remembered(2)
def _order(module: Module) -> list[object]:
    """The barriers and the accesses through pointers, without their layouts."""
    return [
        (op.name, [type_.erased for type_ in op.form.operand_types[:1]])
        for op in module.ops
        if pointers_of(op.form) or Orders.GLOBAL in conduct_of(op.form).before or op.regions
    ]


def _is_reuse(conflict: Conflict) -> bool:
    first, second = conflict.first.view.allocation, conflict.second.view.allocation
    return second.memory is Memory.SHARED and first != second


def _is_local(conflict: Conflict) -> bool:
    """The comparison of values keeps every access to global memory on its side of a barrier."""
    return conflict.second.view.allocation.memory is not Memory.GLOBAL


def _witnessed(
    rule: str, before: tuple[Analysis, Op], after: tuple[Analysis, Op], lost: set[Hashable]
) -> list[Finding]:
    """Conflicts of one run of the after, which the before has only without its fences."""
    (old, earlier), (new, function) = before, after
    seen = set[Hashable]()
    for run in new.runs(function):
        path = tuple(event.op for stage in run.stages for event in stage.events)
        if path in seen:
            continue
        seen.add(path)
        if len(seen) > _MOST_RUNS:
            break
        conflicts = check_of(rule, new.module)().run(run.stages)
        conflicts = [each for each in conflicts if each.is_sure and kind_of(each) in lost]
        if not conflicts:
            continue
        stages = old.rerun(earlier, run.inputs).stages or None
        if stages is None:
            continue
        fenced, bare = (check_of(rule, old.module, each)().run(stages) for each in (False, True))
        ordered = kinds_of([each for each in bare if each.is_sure]).keys() - kinds_of(fenced).keys()
        if conflicts := distinct([each for each in conflicts if kind_of(each) in ordered]):
            findings = (conflict_finding(new.module, rule, each, run.inputs) for each in conflicts)
            return [replace(f, rule=LOST_ORDER, notes=(_WAS_ORDERED, *f.notes)) for f in findings]
    return []

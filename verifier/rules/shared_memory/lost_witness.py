"""Searches for a run on which a rewrite's output has a conflict that its input's fences order.

Conflicts are matched by their kinds, and counted to spare a search. None of that proves anything.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

from verifier.core.caches import remembered
from verifier.core.findings import Finding
from verifier.ir.module import Module, Op
from verifier.ir.types import contents_of, shape_of
from verifier.ops.conduct import Orders, conduct_of
from verifier.ops.meanings.on_memory import Allocate
from verifier.rules.registry import Context
from verifier.rules.shared_memory.analysis import (
    Entry,
    distinct,
    entries_of_both,
    kind_of,
    kinds_of,
)
from verifier.rules.shared_memory.emitter import pointers_of
from verifier.rules.shared_memory.events import Conflict
from verifier.rules.shared_memory.extents import Memory
from verifier.rules.shared_memory.obligations import NEVER_SURE, check_of, not_walked
from verifier.rules.shared_memory.ordering import ProxyFences
from verifier.rules.shared_memory.orders import Order
from verifier.rules.shared_memory.rule import LOST_ORDER, PROXY, RACE
from verifier.rules.shared_memory.separation import Separations
from verifier.rules.shared_memory.wording import conflict_finding
from verifier.targets import Role, roles_of

_WAS_ORDERED = "On the same input, the before has one between them."
_MOST_RUNS = 4  # each evaluates every pointer of its accesses


def may_refute(order: Order, context: Context) -> bool:
    return order.name not in NEVER_SURE and Role.SCHEDULER not in roles_of(context.pass_name or "")


def refutations(
    order: Order, old: Entry, new: Entry, found: list[Conflict], context: Context
) -> list[Finding]:
    """Those among the after's suspects in shared and tensor memory that a run shows to be lost.

    Later passes order the buffers that a scheduler rearranges, those that any pass adds, and all of
    tensor memory. If the before has a race too, only a kind with more unordered pairs is tried.
    """
    rule, stages = order.name, old.analysis.stages(old.function)
    if not (stages and may_refute(order, context)):
        return []
    if context.pass_name:
        found = [each for each in found if _memory_of(each) is Memory.SHARED]
    found = _on_old_buffers(found, old.analysis.module, new.analysis.module)
    kinds = _gained_kinds(rule, old, found)
    fenced = set(map(kind_of, Separations(order.is_fence).run(stages) if found else ()))
    fenced &= set(map(kind_of, found))
    if fenced - kinds and not _has_race(rule, old):
        kinds |= fenced
    return _witnessed(rule, old, new, kinds) if kinds else []


def _has_race(rule: str, entry: Entry) -> bool:
    analysis, function = entry
    make = partial(ProxyFences, True) if rule == PROXY else check_of(rule, analysis.module)
    runs = analysis.runs(function) if _unordered(rule, entry) else ()
    return any(each.is_sure for run in runs for each in make().run(run.stages))


def lost_in_global_memory(before: Module, after: Module, context: Context) -> Iterator[Finding]:
    """The comparison of values keeps each access on its side of a barrier, and so is the proof."""
    if context.pass_name and _global_order(before) == _global_order(after):
        return
    for old, new in entries_of_both(before, after, with_global=True):
        found = new.analysis.suspects(new.function, RACE, check_of(RACE, after))
        if found is None:
            context.undecided.append(not_walked(after, LOST_ORDER, new.function))
            continue
        found = [each for each in found if _memory_of(each) is Memory.GLOBAL]
        if kinds := _gained_kinds(RACE, old, found):  # a pass that clones an access loses no pair
            kinds &= (_fenced(RACE, old) - _fenced(RACE, new)).keys()
        findings = _witnessed(RACE, old, new, kinds) if kinds else []
        context.proved[LOST_ORDER] += not findings
        yield from findings


@remembered(2)
def _global_order(module: Module) -> list[object]:
    """The barriers and the accesses through pointers, without their layouts."""
    return [
        (op.name, [type_.erased for type_ in op.form.operand_types[:1]])
        for op in module.ops
        if pointers_of(op.form) or Orders.GLOBAL in conduct_of(op.form).before or op.regions
    ]


def _memory_of(conflict: Conflict) -> Memory:
    return conflict.second.view.allocation.memory


def _unordered(rule: str, entry: Entry, ignores_fences: bool = False) -> Counter[Hashable]:
    name = (rule, "bare") if ignores_fences else rule
    make = check_of(rule, entry.analysis.module, ignores_fences)
    return kinds_of(entry.analysis.suspects(entry.function, name, make) or [])


def _fenced(rule: str, entry: Entry) -> Counter[Hashable]:
    return _unordered(rule, entry, ignores_fences=True) - _unordered(rule, entry)


def _gained_kinds(rule: str, old: Entry, found: list[Conflict]) -> set[Hashable]:
    """The kinds with more unordered pairs than before, of which a fence ordered some."""
    if not (found and (gained := kinds_of(found) - _unordered(rule, old))):
        return set()
    return gained.keys() & _fenced(rule, old).keys()


def _on_old_buffers(found: list[Conflict], before: Module, after: Module) -> list[Conflict]:
    """The conflicts, less those on so few buffers of a type that all of these may be new."""
    buffers = defaultdict[Hashable, set[Op]](set)
    for op in (each.second.view.allocation.op for each in found):
        buffers[_buffer_kind(op)].add(op)
    was, now = (
        Counter(_buffer_kind(op) for op in module.ops if isinstance(op.form.meaning, Allocate))
        for module in (before, after)
    )
    new = {op for kind, ops in buffers.items() if len(ops) <= now[kind] - was[kind] for op in ops}
    return [each for each in found if each.second.view.allocation.op not in new]


def _buffer_kind(op: Op) -> Hashable:
    """The same for a buffer that is mutable and for one that is not."""
    return tuple((shape_of(each), contents_of(each)) for each in op.form.result_types[:1])


def _witnessed(rule: str, before: Entry, after: Entry, lost: set[Hashable]) -> list[Finding]:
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

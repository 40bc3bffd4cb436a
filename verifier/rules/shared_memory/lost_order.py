"""Finds the hazards that a barrier or fence orders in a rewrite's input, and none in its output."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial

from verifier.core.caches import remembered
from verifier.core.findings import Finding
from verifier.ir.module import Module, Op
from verifier.ir.types import contents_of, shape_of
from verifier.ops.conduct import Agent, Cluster, Orders, conduct_of
from verifier.ops.meanings.on_memory import Allocate
from verifier.rules.registry import Context
from verifier.rules.shared_memory.analysis import (
    Analysis,
    MakeCheck,
    analysis_of,
    distinct,
    kind_of,
    kind_of_access,
    kinds_of,
)
from verifier.rules.shared_memory.emitter import pointers_of
from verifier.rules.shared_memory.events import Access, Conflict, Event, events_of
from verifier.rules.shared_memory.extents import Memory
from verifier.rules.shared_memory.obligations import (
    CLUSTER,
    NEVER_SURE,
    TENSOR_WAIT,
    check_of,
    doubt_at,
    missing_fence,
    not_walked,
)
from verifier.rules.shared_memory.ordering import ProxyFences, TensorMemoryWaits
from verifier.rules.shared_memory.rule import LOST_ORDER, PROXY, RACE, SHARED_BYTES, is_placed_pair
from verifier.rules.shared_memory.separation import Separations
from verifier.rules.shared_memory.slices import Depth
from verifier.rules.shared_memory.wording import conflict_finding
from verifier.targets import Role, roles_of

_WAS_ORDERED = "On the same input, the before has one between them."
_MOST_RUNS = 4  # each evaluates every pointer of its accesses

# The walks of one side, and one of its entry points
_Side = tuple[Analysis, Op]


def _is_barrier(event: Event) -> bool:
    op, conduct = event.op, event.conduct
    is_plain = not (op.operands or op.results or op.regions)
    return bool(conduct.before and is_plain) or bool(conduct.after and conduct.joins_groups)


# A wait for tensor memory that stands above a barrier stays there, whatever follows.
_KEPT: dict[str, MakeCheck] = NEVER_SURE | {TENSOR_WAIT: TensorMemoryWaits}
_IS_FENCE: dict[str, Callable[[Event], bool]] = {
    RACE: _is_barrier,
    PROXY: lambda event: event.conduct.fences_proxy,
    CLUSTER: lambda event: Cluster.WAITS in event.conduct.cluster,
    TENSOR_WAIT: lambda event: event.conduct.completes is not None,
}


def lost_order(
    rule: str, before: Module, after: Module, context: Context, memories: set[Memory]
) -> Iterator[Finding]:
    """The hazards of `rule`, in `memories`, that the rewrite leaves unordered."""
    orders_global = any(Orders.GLOBAL in conduct_of(form).before for form in before.forms)
    with_global = rule == RACE and Memory.GLOBAL in memories and orders_global
    with_global = with_global and (not context.pass_name or _order(before) != _order(after))
    if not with_global and memories == {Memory.GLOBAL}:
        return
    # Later passes add the barriers and fences of the buffers that a scheduler rearranges.
    is_scheduler = Role.SCHEDULER in roles_of(context.pass_name or "")
    for old, new in _walked(before, after, with_global, context):
        found = _suspects(new, rule, check_of(rule, after), before, context)
        found = [each for each in found if each.second.view.allocation.memory in memories]
        local = {kind_of(each) for each in found if _is_local(each)}
        lost = _counted_as_lost(rule, old, new, found) - (local if is_scheduler else set())
        doubtful = lost & local
        on_old_buffers = _on_old_buffers(found, before, after)
        lost -= local - set(map(kind_of, on_old_buffers))
        fenced = _once_fenced(rule, old, on_old_buffers)
        if fenced - lost and not _is_unfinished(rule, old):
            doubtful |= fenced
            lost |= set() if is_scheduler else fenced
        if not is_scheduler:
            gained = _unmatched(rule, check_of(rule, before), old, new, on_old_buffers)
            on_added = [each for each in found if _is_local(each) and each not in on_old_buffers]
            # In a log, the passes that add their fences are checked. A pair stops short of those.
            is_pair = context.pass_name is None
            gained += on_added if is_pair else _on_unfenced_types(rule, old, new, on_added)
            doubtful |= _once_fenced(rule, old, gained)
        if context.pass_name:  # a later pass adds the barriers of tensor memory
            lost -= {kind_of(x) for x in found if x.second.view.allocation.memory is Memory.TENSOR}
        if lost and (findings := _witnessed(rule, old, new, lost)):
            yield from findings
            continue
        # Once barriers stand for the offsets of a pair's before, new offsets may need others.
        if local and is_placed_pair(context) and not _is_unfinished(rule, old):
            doubtful |= local
        if doubts := [each for each in found if kind_of(each) in doubtful]:
            doubt = conflict_finding(after, rule, doubts[0], None)
            context.undecided.append(replace(doubt, rule=LOST_ORDER))
        else:
            context.proved[LOST_ORDER] += 1


def doubt_order(fence: str, before: Module, after: Module, context: Context) -> None:
    """Leave the run open if an access may have lost its `fence`, which no single run can show."""
    for old, new in _walked(before, after, False, context):
        found = _suspects(new, (fence, "kept"), _KEPT[fence], before, context)
        lost = _once_fenced(fence, old, found)
        for op in [each.first.op for each in found if kind_of(each) in lost][:1]:
            line = after.source.first_line + op.line
            doubt = f"the {op.name} on line {line} may have lost its {fence}"
            context.undecided.append(doubt_at(after, LOST_ORDER, op, doubt))
        if is_placed_pair(context):  # new offsets or layouts may need another fence
            make = NEVER_SURE[fence]
            found = new[0].suspects(new[1], fence, make) or []
            for each in _unmatched(fence, make, old, new, found)[:1]:
                context.undecided.append(missing_fence(fence, LOST_ORDER, after, each))


def _walked(
    before: Module, after: Module, with_global: bool, context: Context
) -> Iterator[tuple[_Side, _Side]]:
    """The entry points of both modules. One that cannot be walked leaves the run open."""
    old, new = (analysis_of(module, with_global) for module in (before, after))
    for function in new.entries:
        earlier = before.functions.get(function.form.attributes["sym_name"])
        if earlier is None or not earlier.regions[0]:
            continue
        if new.stages(function) is None:
            context.undecided.append(not_walked(after, LOST_ORDER, function))
        else:
            yield (old, earlier), (new, function)


def _suspects(
    side: _Side, name: Hashable, make: MakeCheck, before: Module, context: Context
) -> list[Conflict]:
    found = side[0].suspects(side[1], name, make) or []
    if context.pass_name and SHARED_BYTES not in before.attributes:
        # Two buffers had no byte in common. Later passes order the reuse of their memory.
        return [each for each in found if not _is_reuse(each)]
    return found


def _unordered(rule: str, side: _Side, ignores_fences: bool = False) -> Counter[Hashable]:
    (analysis, function), name = side, (rule, "bare") if ignores_fences else rule
    make = check_of(rule, analysis.module, ignores_fences)
    return kinds_of(analysis.suspects(function, name, make) or [])


def _counted_as_lost(rule: str, old: _Side, new: _Side, found: list[Conflict]) -> set[Hashable]:
    """The kinds with more unordered pairs than before, of which a fence ordered some."""
    if not (found and (gained := kinds_of(found) - _unordered(rule, old))):
        return set()
    ordered = _unordered(rule, old, ignores_fences=True) - _unordered(rule, old)
    lost = gained.keys() & ordered.keys()
    local = {kind_of(each) for each in found if _is_local(each)}
    if lost - local:  # a pass that clones an access gains pairs of both sorts
        fewer = ordered - (_unordered(rule, new, ignores_fences=True) - kinds_of(found))
        lost &= fewer.keys() | local
    return lost


@remembered(4)
def _is_unfinished(rule: str, side: _Side) -> bool:
    """Whether a run of the module has a conflict, so that a later pass must still order it all."""
    analysis, function = side
    make = partial(ProxyFences, True) if rule == PROXY else check_of(rule, analysis.module)
    if not _unordered(rule, side):
        return False
    conflicts = (each for run in analysis.runs(function) for each in make().run(run.stages))
    return any(each.is_sure and _is_local(each) for each in conflicts)


def _on_old_buffers(found: list[Conflict], before: Module, after: Module) -> list[Conflict]:
    """The local conflicts, less those on so few buffers of a type that all of these may be new."""
    if not (found := list(filter(_is_local, found))):
        return []
    buffers = defaultdict[Hashable, set[Op]](set)
    for op in (each.second.view.allocation.op for each in found):
        buffers[_buffer_kind(op)].add(op)
    was, now = (
        Counter(_buffer_kind(op) for op in module.ops if isinstance(op.form.meaning, Allocate))
        for module in (before, after)
    )
    new = {op for kind, ops in buffers.items() if len(ops) <= now[kind] - was[kind] for op in ops}
    return [each for each in found if each.second.view.allocation.op not in new]


def _unmatched(
    name: str, make: MakeCheck, old: _Side, new: _Side, found: list[Conflict]
) -> list[Conflict]:
    """These conflicts of the after, less those that the before has between the same accesses."""
    if not (found and (had := old[0].suspects(old[1], name, make))):
        return found

    def placed(side: _Side, conflicts: list[Conflict]) -> list[Hashable]:
        places = _places(side, _IS_FENCE[name])
        return [tuple(places.get((x.op, kind_of_access(x)), x) for x in c[:2]) for c in conflicts]

    known = set(placed(old, had))
    pairs = zip(found, placed(new, found), strict=True)
    return [each for each, place in pairs if place not in known]


def _places(side: _Side, is_fence: Callable[[Event], bool]) -> dict[tuple[Op, Hashable], Hashable]:
    """Each op's accesses: their kind, the fences above, and the ops of that kind since the last."""
    places, fences, ranks = dict[tuple[Op, Hashable], Hashable](), set[Op](), Counter[Hashable]()
    for event in sorted(events_of(side[0].stages(side[1]) or []), key=lambda x: x.op.line):
        fences.update([event.op] * is_fence(event))
        for kind in map(kind_of_access, event.accesses):
            if (event.op, kind) not in places:
                ranks[kind, len(fences)] += 1
                places[event.op, kind] = kind, len(fences), ranks[kind, len(fences)]
    return places


def _on_unfenced_types(rule: str, old: _Side, new: _Side, found: list[Conflict]) -> list[Conflict]:
    """The conflicts on buffers that may have replaced fenced buffers of their type."""

    def fenced(side: _Side) -> set[Op]:
        stages = side[0].stages(side[1])
        pairs = Separations(_IS_FENCE[rule], False).run(stages) if stages else []
        return {each.second.view.allocation.op for each in pairs}

    if not found:
        return []
    suspect = {each.second.view.allocation.op for each in found}
    was, now = (Counter(map(_buffer_kind, ops)) for ops in (fenced(old), fenced(new) - suspect))
    return [each for each in found if _buffer_kind(each.second.view.allocation.op) in was - now]


def _buffer_kind(op: Op) -> Hashable:
    """The same for a buffer that is mutable and for one that is not."""
    return tuple((shape_of(each), contents_of(each)) for each in op.form.result_types[:1])


def _once_fenced(name: str, before: _Side, found: list[Conflict]) -> set[Hashable]:
    """The kinds of these conflicts of which the before has a pair with a fence between.

    That the pair is unordered on another path excuses nothing: no input may take that path. An
    access of a kind that the before lacks may stand for any of its accesses with the same role.
    """
    old, earlier = before
    for depth in (Depth.CONSTANTS, Depth.INDICES):
        if not found or (stages := old.stages(earlier, depth)) is None:
            break
        pairs = Separations(_IS_FENCE[name], name in NEVER_SURE).run(stages)
        fenced = {
            (first, second)
            for each in pairs
            for first in (kind_of_access(each.first), _role(each.first))
            for second in (kind_of_access(each.second), _role(each.second))
        }
        had = {kind_of_access(each) for event in events_of(stages) for each in event.accesses}
        found = [x for x in found if (_as_in(had, x.first), _as_in(had, x.second)) in fenced]
    return set(map(kind_of, found))


def _as_in(had: set[Hashable], access: Access) -> Hashable:
    return kind if (kind := kind_of_access(access)) in had else _role(access)


def _role(access: Access) -> Hashable:
    use, allocation = access.use, access.view.allocation
    by_engine = use.agent is Agent.ENGINE
    return use.writes, by_engine, use.is_mbarrier, allocation.memory, allocation.is_scratch


def _is_local(conflict: Conflict) -> bool:
    """The comparison of values keeps every access to global memory on its side of a barrier."""
    return conflict.second.view.allocation.memory is not Memory.GLOBAL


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


def _witnessed(rule: str, before: _Side, after: _Side, lost: set[Hashable]) -> list[Finding]:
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

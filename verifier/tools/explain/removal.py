"""Whether backward rematerialisation could remove one conversion: how, or else why not."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from verifier.core.solver import Answer, Solver
from verifier.ir.attributes import Attribute
from verifier.ir.module import Op, Value
from verifier.tools.explain.clones import duplication_hazard
from verifier.tools.explain.dataflow import Dataflow
from verifier.tools.explain.exploration import Exploration, Option, Request
from verifier.tools.explain.rule import SliceCondition, conditions

_LONGEST_CORE_TO_SHRINK = 64  # shrinking takes a query for each member


class Status(StrEnum):
    REMOVABLE = "removable"
    CONFLICT = "conflict"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


class Action(StrEnum):
    KEEP = "keep"
    REUSE = "reuse"
    RE_ENCODE = "re-encode"
    DUPLICATE = "duplicate"


class Assigned(NamedTuple):
    """What the removal does with one value.

    `op` gives the value in `encoding`: it is the value's own op, or for `reuse` a conversion.
    """

    value: Value
    encoding: Attribute | None
    action: Action
    op: Op


class Removal(NamedTuple):
    """The verdict on one conversion, with the `assignment` that removes it if there is one.

    Otherwise `steps` lead from the conversion to the `culprit`: for a conflict, along two paths.
    """

    status: Status
    assignment: Sequence[Assigned] = ()
    steps: Sequence[Request] = ()
    culprit: Value | None = None
    why: str = ""


def removal_of(flow: Dataflow, conversion: Op, solver: Solver) -> Removal:
    found = Exploration(flow, conversion)
    first_options = [next(iter(found.options[value])) for value in found.values]
    nodes = found.nodes([True] * len(first_options), first_options)
    if not all(condition.holds for condition in conditions(nodes, [found.want(found.root)])):
        return _smallest_reason(found, solver)
    chosen = {
        value: found.options[value][n] for value, n in zip(found.values, first_options, strict=True)
    }
    for value, option in chosen.items():
        if option.needs.doubt:
            return Removal(Status.UNKNOWN, (), _path(found, value), value, option.needs.doubt)
    cloned = [value for value, node in zip(found.values, nodes, strict=True) if node.is_cloned]
    alive = _still_needed(found, {value: chosen[value] for value in cloned})
    for value in filter(alive.__contains__, cloned):
        if hazard := duplication_hazard(flow.definition(value).op):
            why = f"its original is still needed, and {hazard}"
            return Removal(Status.BLOCKED, (), _path(found, value), value, why)
    actions = dict.fromkeys(cloned, Action.RE_ENCODE) | dict.fromkeys(alive, Action.DUPLICATE)
    assignment = [
        Assigned(value, option.encoding, Action.REUSE, option.copy)
        if option.copy
        else Assigned(
            value, option.encoding, actions.get(value, Action.KEEP), flow.definition(value).op
        )
        for value, option in chosen.items()
    ]
    return Removal(Status.REMOVABLE, assignment)


def _still_needed(found: Exploration, cloned: dict[Value, Option]) -> set[Value]:
    """The cloned values whose originals have a user that stays."""
    flow = found.flow
    moved = {found.root.use, *(use for value in cloned for use in flow.definition(value).inputs)}
    pending = [
        value
        for value in cloned
        if not moved.issuperset(flow.uses.get(value, ()))
        or ((result := flow.loop_result(value)) and flow.uses.get(result))
    ]
    alive = set()
    while pending:
        if (value := pending.pop()) in cloned and value not in alive:
            alive.add(value)
            definition = flow.definition(value)
            pending += [*(use.value for use in definition.inputs), *definition.siblings]
    return alive


def _path(found: Exploration, value: Value) -> list[Request]:
    """The shortest chain of requests from the conversion to the value."""
    askers: dict[Value, tuple[Value | None, Request]] = {found.root.value: (None, found.root)}
    for user in found.values:
        for _, request in found.requests(user):
            askers.setdefault(request.value, (user, request))
    path: list[Request] = []
    at: Value | None = value
    while at is not None:
        at, request = askers[at]
        path.append(request)
    return path[::-1]


def _smallest_reason(found: Exploration, solver: Solver) -> Removal:
    import z3

    count = range(len(found.values))
    nodes = found.nodes(
        [z3.Bool(f"recorded{n}") for n in count], [z3.Int(f"layout{n}") for n in count]
    )
    open_ = [c for c in conditions(nodes, [found.want(found.root)]) if c.holds is not True]
    # A reason needs a chain of requests to the last level, and one condition that it breaks.
    core = _minimal_core(open_, found.depth + 1, solver)
    if core is None:
        return Removal(Status.UNKNOWN, why="Z3 reached its work limit")
    steps, refused = [], None
    for user, want, _ in core:
        if user is None:
            steps.append(found.root)
        elif want is None:
            refused = found.values[user]
        else:
            steps.append(found.requests(found.values[user])[want][1])
    wanted: dict[Value, int] = {}
    for step in steps:
        if wanted.setdefault(step.value, number := found.number(step.encoding)) != number:
            return Removal(Status.CONFLICT, (), steps, step.value)
    assert refused is not None
    why = found.options[refused][wanted[refused]].needs.refusal or ""
    return Removal(Status.BLOCKED, (), steps, refused, why)


def _minimal_core(
    all_conditions: list[SliceCondition], fewest: int, solver: Solver
) -> list[SliceCondition] | None:
    """Conditions that cannot all hold, of which none can be left out. None if Z3 gives up."""
    import z3

    flags = [z3.Bool(f"condition{n}") for n in range(len(all_conditions))]
    numbers = {flag.get_id(): n for n, flag in enumerate(flags)}
    facts = [z3.Implies(flag, c.holds) for flag, c in zip(flags, all_conditions, strict=True)]

    def core_of(members: Sequence[int]) -> list[int] | None:
        tracked = tuple(flags[n] for n in members)
        outcome = solver.refute("remat-slice", *(facts[n] for n in members), tracked=tracked)
        if outcome.answer is not Answer.HOLDS:
            return None
        return sorted(numbers[flag.get_id()] for flag in outcome.core)

    core = core_of(range(len(flags)))
    if core is None:
        return None
    for member in reversed(core) if len(core) <= _LONGEST_CORE_TO_SHRINK else ():
        if member in core and len(core) > fewest:
            core = core_of([n for n in core if n != member]) or core
    return [all_conditions[n] for n in core]

"""Loops, branches and calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from verifier.ops.meanings import Meaning
from verifier.replay.formats import from_numbers, width_of
from verifier.replay.interpreter import Jump, Step, runs
from verifier.replay.stops import NotModelledError, UndefinedError
from verifier.replay.tensors import Tensor

_OPS_PER_ACCESS = 9  # what a store counts for, the dearest op


@runs(Meaning.YIELD, Meaning.CONDITION)
def _leave(step: Step) -> list[Any]:
    return step.operands


@runs(Meaning.FOR)
def _for(step: Step) -> list[Any]:
    run, body, counter = step.run, step.op.regions[0], step.op.form.type_of("lower")
    bounds = [run.number(step[role]) for role in ("lower", "upper", "step")]
    if step.attributes.get("unsignedCmp"):
        bounds = [bound % (1 << width_of(counter)) for bound in bounds]
    lower, upper, stride = bounds
    if stride <= 0:
        raise UndefinedError("a loop's step is not positive")
    ops = (upper - lower) // stride * len(body[0].ops)
    sources = [run.module.definitions[bound].form for bound in step.op.operands[:3]]
    if all(form.spec.meaning is Meaning.CONSTANT for form in sources):
        run.budget.grant(_OPS_PER_ACCESS * ops)
    run.budget.afford(ops=ops)
    carried = step.all("inits")
    for index in range(lower, upper, stride):
        carried = run.region(body, [Tensor(from_numbers(index, counter)), *carried])
    return carried


@runs(Meaning.WHILE)
def _while(step: Step) -> list[Any]:
    carried = step.operands
    while True:
        condition, *forwarded = step.run.region(step.op.regions[0], carried)
        if not step.run.number(condition):
            return forwarded
        carried = step.run.region(step.op.regions[1], forwarded)


@runs(Meaning.IF)
def _if(step: Step) -> list[Any]:
    regions = step.op.regions if step.run.number(step["condition"]) else step.op.regions[1:]
    return step.run.region(regions[0], []) if regions and regions[0] else []


@runs(Meaning.INLINE_REGION)
def _inline(step: Step) -> list[Any]:
    return step.run.region(step.op.regions[0], [])


@runs(Meaning.BRANCH)
def _branch(step: Step) -> Sequence[Any]:
    if step.is_enabled("condition"):
        return Jump(step.op.successors[0], step.all("taken"))
    return Jump(step.op.successors[1], step.all("not_taken"))


@runs(Meaning.CALL)
def _call(step: Step) -> list[Any]:
    run, name = step.run, step.attributes["callee"]
    function = run.module.functions.get(name)
    if function is None or not function.regions[0]:
        raise NotModelledError(f"@{name} has no body")
    # Values are kept by definition and not by frame, so a function cannot be in two calls at once.
    if function in run.state:
        raise NotModelledError(f"@{name} is entered while it runs")
    run.state[function] = step
    try:
        return run.region(function.regions[0], step.operands)
    finally:
        del run.state[function]

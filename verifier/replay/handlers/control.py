"""Loops, branches and calls, and what a program assumes, asserts or prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from verifier.ops.functions import argument_attributes
from verifier.ops.meanings import Unmodelled
from verifier.ops.meanings.control_flow import (
    Assert,
    Assume,
    Branch,
    Call,
    Condition,
    For,
    Forwarding,
    Identity,
    If,
    Inline,
    Print,
    While,
    Yield,
)
from verifier.ops.meanings.on_tensors import Constant
from verifier.replay.interpreter import Jump, TrapError, runs
from verifier.replay.number_formats import from_numbers, width_of
from verifier.replay.steps import ConcreteStep, VisibleEvent
from verifier.replay.stops import NotModelledError, UndefinedError
from verifier.replay.tensors import Tensor

_OPS_PER_ACCESS = 9  # what a store counts for, the dearest op
_NOWHERE = np.zeros(0, np.int64)


@runs(Identity, Yield, Condition)
def _forward(step: ConcreteStep, _: Forwarding) -> list[Any]:
    return step.operands


@runs(For)
def _for(step: ConcreteStep, loop: For) -> list[Any]:
    run, body, counter = step.run, step.op.regions[0], step.op.form.operand_types[0]
    bounds = [run.number(bound) for bound in step.operands[:3]]
    if loop.is_unsigned:
        bounds = [bound % (1 << width_of(counter)) for bound in bounds]
    lower, upper, stride = bounds
    if stride <= 0:
        raise UndefinedError("a loop's step is not positive")
    is_huge = max(map(abs, bounds)) >> width_of(counter) - 2
    if is_huge and run.strictness.stops and run.strictness.is_modest:
        raise UndefinedError("a bound that is derived from a loop's may overflow")
    ops = (upper - lower) // stride * len(body[0].ops)
    sources = [run.module.definitions[bound].form for bound in step.op.operands[:3]]
    is_fixed = all(isinstance(form.meaning, Constant) for form in sources)
    if is_fixed:
        run.budget.grant(_OPS_PER_ACCESS * ops)
    run.budget.afford(ops=ops)
    carried = step.operands[3:]
    for index in range(lower, upper, stride):
        start = run.budget.work
        carried = run.region(body, [Tensor(from_numbers(index, counter)), *carried])
        if not is_fixed:
            run.budget.foresee((upper - index - 1) // stride * (run.budget.work - start))
    return carried


@runs(While)
def _while(step: ConcreteStep, _: While) -> list[Any]:
    carried = step.operands
    while True:
        condition, *forwarded = step.run.region(step.op.regions[0], carried)
        if not step.run.number(condition):
            return forwarded
        carried = step.run.region(step.op.regions[1], forwarded)


@runs(If)
def _if(step: ConcreteStep, _: If) -> list[Any]:
    regions = step.op.regions if step.run.number(step.operands[0]) else step.op.regions[1:]
    return step.run.region(regions[0], []) if regions and regions[0] else []


@runs(Inline)
def _inline(step: ConcreteStep, _: Inline) -> list[Any]:
    return step.run.region(step.op.regions[0], [])


@runs(Branch)
def _branch(step: ConcreteStep, branch: Branch) -> Sequence[Any]:
    way = 0 if step.is_enabled(branch.condition) else 1
    return Jump(step.op.successors[way], step.all(branch.arguments[way]))


@runs(Call)
def _call(step: ConcreteStep, call: Call) -> list[Any]:
    run, name = step.run, call.callee
    function = run.module.functions.get(name)
    if function is None or not function.regions[0]:
        raise NotModelledError(f"@{name} has no body")
    # Values are kept by definition and not by frame, so a function cannot be in two calls at once.
    if function in run.calls:
        raise NotModelledError(f"@{name} is entered while it runs")
    run.calls.add(function)
    arguments = function.regions[0][0].arguments
    for position, (argument, given) in enumerate(zip(arguments, step.operands, strict=True)):
        run.promise(step, argument_attributes(function, position), argument, given)
    try:
        return run.region(function.regions[0], step.operands)
    finally:
        run.calls.remove(function)


@runs(Assume)
def _assume(step: ConcreteStep, _: Assume) -> list[Any]:
    """No pass may speculate an assume that is false: later ones fold guards by it."""
    truth = step.operands[0]
    if not step.run.certain(truth).all():
        step.run.undefined("an assumption does not hold", may_be_excused=truth.poison is not None)
    return []


@runs(Assert)
def _assert(step: ConcreteStep, assertion: Assert) -> list[Any]:
    if not step.run.certain(step.operands[0]).all():
        kind = f"a failure of the assertion {assertion.message!r}"
        step.run.events.append(VisibleEvent(kind, step, _NOWHERE))
        raise TrapError
    return []


@runs(Print)
def _print(step: ConcreteStep, print_: Print) -> list[Any]:
    kind = f"a print of {print_.prefix!r}"
    step.run.events.append(VisibleEvent(kind, step, _NOWHERE, tuple(step.operands)))
    return []


@runs(Unmodelled)
def _refuse(step: ConcreteStep, unmodelled: Unmodelled) -> list[Any]:
    raise NotModelledError(f"{unmodelled.what} is not modelled")

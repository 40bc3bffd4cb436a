"""The terms of structured control flow and calls."""

from __future__ import annotations

from collections.abc import Collection

from verifier.ir.module import Form, Op, Region
from verifier.ir.types import shape_of
from verifier.ops.attributes import claims, significant, unread
from verifier.ops.functions import SIGNATURE, argument_attributes
from verifier.ops.meanings.control_flow import (
    Branch,
    Call,
    Condition,
    Fork,
    Forwarding,
    If,
    Inline,
    While,
    Yield,
)
from verifier.ops.meetings import counts_threads
from verifier.prover.kernel.terms import FALSE, TRUE
from verifier.prover.symbolic.branches import run_region
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.loops import Loop
from verifier.prover.symbolic.opaque import opaque_step
from verifier.prover.symbolic.paths import Edge, merged
from verifier.prover.symbolic.state import ALIVE, GLOBAL, LOCAL, NotModelledError, Run, Step, plans


def _plainly(step: Step, form: Form) -> Step | None:
    """The step, unless the op has an unknown attribute."""
    return None if unread(form) else step


@plans(Yield, Condition, Branch)
def _terminator(form: Form, _: Forwarding) -> Step | None:
    return _plainly(lambda run, op: None, form)


@plans(Inline)
def _inline_region(form: Form, _: Inline) -> Step | None:
    return _plainly(lambda run, op: run.define(op, run_region(run, op.regions[0], [])), form)


@plans(If)
def _if(form: Form, _: If) -> Step | None:
    def step(run: Run, op: Op) -> None:
        condition, guard, memory = run.values[op.operands[0]], run.guard, run.memory
        run.branch_on(condition)
        edges, reach = [], run.reach_of(condition, memory[ALIVE])
        for holds, region in zip(
            (condition, run.terms.negation(condition)), op.regions, strict=True
        ):
            if holds is not FALSE:
                run.guard, run.memory = run.terms.within(guard, holds), dict(memory)
                results = run_region(run, region, []) if region else []
                edges.append(Edge((holds,), results, run.memory, (reach,)))
        _, results, run.memory, _ = merged(run.terms, edges)
        run.guard = guard
        run.define(op, results)

    return _plainly(step, form)


@plans(While)
def _while(form: Form, _: While) -> Step | None:
    def step(run: Run, op: Op, constant: Collection[int] = ()) -> None:
        (test,), (body,), within = *op.regions, run.terms.within
        starts = enumerate(zip(run.operands(op), test.arguments, strict=True))
        loop = Loop(run, written_by(run, op))
        carried = [first if n in constant else loop.carried(first, of) for n, (first, of) in starts]
        run.guard = within(run.guard, is_reached := loop.carried(TRUE))
        again, *passed = run.block(test, carried)
        run.branch_on(again)
        memory, reaches = dict(run.memory), (run.reach_of(again, run.memory[ALIVE]),)
        run.guard = within(run.guard, again)
        following = run.block(body, [TRUE if term is again else term for term in passed])
        loop.close([is_reached, *carried], [within(is_reached, again), *following])
        if (stuck := loop.stuck(carried)) and run.may_run_again():
            loop.forget()
            step(run, op, {*stuck, *constant})
            return
        leaving = Edge((run.terms.negation(again),), passed, memory, reaches)
        trips = loop.until(Edge((again,), following, run.memory, reaches), [leaving])
        run.memory = loop.memory_at_end(trips, memory)
        run.define(op, [loop.at_end(trips, term) for term in passed])

    return _plainly(step, form)


def _require_promises(run: Run, call: Op, callee: Op) -> None:
    """The attributes of a callee and of its parameters bind each call, whatever its name is."""
    # Gluon gives a combiner of scalars a count of warps, on which nothing in it depends.
    is_combiner = run.nesting and not any(shape_of(value.type) for value in call.operands)
    for attribute in significant(callee.form, *SIGNATURE, *["ttg.num-warps"] * is_combiner):
        run.require(run.permitted(attribute))
    for position, value in enumerate(call.operands):
        attributes = argument_attributes(callee, position)
        for attribute in attributes.items():
            holds = run.permitted((attribute, shape_of(value.type)), run.values[value])
            run.require(
                holds, risk=Risk.HINT if attribute in claims(attributes) else Risk.UNDEFINED
            )


@plans(Call)
def _call(form: Form, call: Call) -> Step | None:
    external = opaque_step(form)

    def step(run: Run, op: Op) -> None:
        callee = run.module.functions.get(call.callee)
        if callee is not None:
            _require_promises(run, op, callee)
        if callee is None or not callee.regions[0]:
            external(run, op)
        elif callee in run.calls:
            raise NotModelledError("it is recursive")
        else:
            run.calls.append(callee)
            run.define(op, run_region(run, callee.regions[0], run.operands(op)))
            run.calls.pop()

    return _plainly(step, form)


def _may_stop(run: Run, region: Region) -> bool:
    return any(ALIVE in written_by(run, op) for block in region for op in block.ops)


@plans(Fork)
def _fork(form: Form, meaning: Fork) -> Step | None:
    """The regions run side by side, and meet only through ops that count as writing anything."""
    warps = (None, *meaning.warps) if isinstance(meaning.warps, tuple) else (None,)

    def step(run: Run, op: Op) -> None:
        captures, start, ends = run.operands(op), [run.memory[GLOBAL], run.memory[LOCAL]], []
        # The size of a partition shows only through an op that depends on placement, or on it.
        is_placed = any(inner.spec.placed or counts_threads(inner) for inner in run.module.forms)
        alive = all_alive = run.memory[ALIVE]
        outer, was_stopped = run.partition, run.may_be_stopped
        stopping = {n for n, region in enumerate(op.regions) if _may_stop(run, region)}
        for number, region in enumerate(op.regions):
            fork = run.opaque(("fork", number, warps[number] if is_placed else None), start)
            run.memory |= {GLOBAL: fork, LOCAL: fork, ALIVE: alive}
            run.partition = number or outer
            run.may_be_stopped = was_stopped or bool(stopping - {number})
            results = run_region(run, region, captures if number else [])
            run.partition, run.may_be_stopped = outer, was_stopped
            # An empty partition only fills a warp group.
            if not number or len(region) > 1 or len(region[0].ops) > 1:
                ends += [run.memory[GLOBAL], run.memory[LOCAL]]
            if run.memory[ALIVE] is not alive:
                all_alive = run.terms.within(all_alive, run.memory[ALIVE])
            if not number:
                run.define(op, results)
        join = run.opaque("join", ends)
        run.memory |= {GLOBAL: join, LOCAL: join, ALIVE: all_alive}

    return _plainly(step, form)

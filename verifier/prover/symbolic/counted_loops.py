"""The terms of `scf.for`, as it is written or regrouped to match what a pass makes of it.

A loop does the same however its iterations are grouped. So a loop that is to be unrolled can be
read as groups and a rest, and a fused one as the nest that it came from.
"""

from __future__ import annotations

from verifier.ir.module import Form, Op
from verifier.ops import scalars
from verifier.ops.attributes import unread, unroll_factor
from verifier.ops.meanings.control_flow import For
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.terms import NONE, ONCE, Term, constant
from verifier.prover.symbolic.fused_loops import Nest
from verifier.prover.symbolic.loops import (
    Body,
    count_of,
    counter_at,
    repeat,
    require_no_wrap,
    trips_of,
)
from verifier.prover.symbolic.stages import stages_of
from verifier.prover.symbolic.state import Grouping, Run, Step, plans

_MOST_UNROLLED = 64


@plans(For)
def _for(form: Form, meaning: For) -> Step | None:
    factor = unroll_factor(form)

    def step(run: Run, op: Op) -> None:
        block = op.regions[0][0]
        lower, upper, stride, *initial = run.operands(op)
        trips = trips_of(run, lower, upper, stride, meaning.is_unsigned)
        first_inside = len(run.hazards)

        def body(count: Term, values: list[Term]) -> list[Term]:
            return run.block(block, [counter_at(run.terms, lower, stride, count), *values])

        if run.grouping is Grouping.UNROLLED and 1 < factor <= _MOST_UNROLLED:
            run.define(op, _in_groups(run, op, trips, initial, body, factor))
        elif run.grouping is Grouping.NESTED and (stages := stages_of(op)):
            run.define(op, Nest(run, op, stages).results(trips))
        else:
            run.define(op, _repeat(run, op, trips, initial, body))
        # The loop's own hazard stays ahead of its body's, since the first to fail is reported.
        inside, run.hazards[first_inside:] = run.hazards[first_inside:], []
        require_no_wrap(run, lower, upper, stride, meaning.is_unsigned, trips)
        run.hazards += inside

    return None if unread(form) else step


def _repeat(run: Run, op: Op, trips: Term, initial: list[Term], body: Body) -> list[Term]:
    block = op.regions[0][0]
    passed_on = zip(block.ops[-1].operands, block.arguments[1:], op.operands[3:], strict=True)
    invariant = {n for n, (yielded, *same) in enumerate(passed_on) if yielded in same}
    return repeat(run, op, trips, block.arguments[1:], initial, invariant, body)


def _in_groups(
    run: Run, op: Op, trips: Term, initial: list[Term], body: Body, size: int
) -> list[Term]:
    terms, step = run.terms, constant(size, COUNT)
    groups = count_of(run, NONE, terms.later(trips, 1 - size), step)

    def group(count: Term, values: list[Term]) -> list[Term]:
        for ahead in range(size):
            values = body(terms.later(terms.scalar(scalars.MULTIPLY, count, step), ahead), values)
        return values

    values, done = (
        _repeat(run, op, groups, initial, group),
        terms.scalar(scalars.MULTIPLY, groups, step),
    )
    rest = count_of(run, done, trips, ONCE)
    return _repeat(
        run, op, rest, values, lambda n, xs: body(terms.scalar(scalars.ADD, done, n), xs)
    )

"""The terms of `scf.for`, as it is written or regrouped to match what a pass makes of it.

A loop does the same however its iterations are grouped. So a loop that is to be unrolled can be
read as groups and a rest, and a fused one as the nest that it came from.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from verifier.ir.module import Form, Op
from verifier.ops import scalars
from verifier.ops.attributes import unread, unroll_factor
from verifier.ops.meanings.control_flow import For
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, LESS, op_of
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.terms import NONE, ONCE, Term, are_constants, constant
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.loops import Loop, counter_at, trips_of
from verifier.prover.symbolic.state import Grouping, Run, Step, plans

# From the number of the iteration and the carried values to their next values.
Body: TypeAlias = Callable[[Term, list[Term]], list[Term]]
_MOST_UNROLLED = 64


class _Phase(NamedTuple):
    """The carried value at `place` counts up to `last`, and then starts again from 0.

    If it `lags`, it starts at -1, and the body takes its next value.
    """

    place: int
    last: Term
    lags: bool


@plans(For)
def _for(form: Form, meaning: For) -> Step | None:
    factor = unroll_factor(form)

    def step(run: Run, op: Op) -> None:
        block = op.regions[0][0]
        lower, upper, stride, *initial = run.operands(op)
        trips = trips_of(run, lower, upper, stride, meaning.is_unsigned)

        def body(count: Term, values: list[Term]) -> list[Term]:
            return run.block(block, [counter_at(run.terms, lower, stride, count), *values])

        if run.grouping is Grouping.UNROLLED and 1 < factor <= _MOST_UNROLLED:
            run.define(op, _in_groups(run, op, trips, initial, body, factor))
        else:
            run.define(op, _repeat(run, op, trips, initial, body, may_be_fused=True))

    return None if unread(form) else step


def _repeat(
    run: Run, op: Op, trips: Term, initial: list[Term], body: Body, may_be_fused: bool = False
) -> list[Term]:
    """The values that the op carries, after `trips` runs of the body."""
    if trips is NONE or trips is ONCE:
        return initial if trips is NONE else body(NONE, initial)
    block = op.regions[0][0]
    passed_on = zip(block.ops[-1].operands, block.arguments[1:], op.operands[3:], strict=True)
    invariant = {n for n, (yielded, *same) in enumerate(passed_on) if yielded in same}
    while True:
        loop = Loop(run, written_by(run, op))
        memory = dict(run.memory)
        run.guard = run.terms.within(run.guard, loop.is_running(trips))
        starts = enumerate(zip(initial, block.arguments[1:], strict=True))
        carried = [x if n in invariant else loop.carried(x, of) for n, (x, of) in starts]
        following = body(run.terms.iteration(loop.level), carried)
        loop.close(carried, following)
        if not (stuck := loop.stuck(carried)) or not run.may_run_again():
            break
        loop.forget()
        invariant |= stuck
    if may_be_fused and (phase := _phase_of(carried, loop.level)):
        run.fused_loops += 1
        if run.grouping is Grouping.NESTED and run.may_run_again():
            loop.forget()
            return _nested(run, op, trips, initial, body, phase)
    run.memory = loop.memory_at_end(trips, memory)
    return [
        last if are_constants(trips) and not last.loops >> loop.level else loop.at_end(trips, term)
        for term, last in zip(carried, following, strict=True)
    ]


def _count(run: Run, lower: Term, upper: Term, step: Term) -> Term:
    trips = run.terms.apply(head_of(heads.Trips, COUNT, False), (lower, upper, step))
    run.counts[trips] = None
    return trips


def _in_groups(
    run: Run, op: Op, trips: Term, initial: list[Term], body: Body, size: int
) -> list[Term]:
    terms, step = run.terms, constant(size, COUNT)
    groups = _count(run, NONE, terms.later(trips, 1 - size), step)

    def group(count: Term, values: list[Term]) -> list[Term]:
        for ahead in range(size):
            values = body(terms.later(terms.scalar(scalars.MULTIPLY, count, step), ahead), values)
        return values

    values, done = (
        _repeat(run, op, groups, initial, group),
        terms.scalar(scalars.MULTIPLY, groups, step),
    )
    rest = _count(run, done, trips, ONCE)
    return _repeat(
        run, op, rest, values, lambda n, xs: body(terms.scalar(scalars.ADD, done, n), xs)
    )


def _nested(
    run: Run, op: Op, trips: Term, initial: list[Term], body: Body, phase: _Phase
) -> list[Term]:
    """An outer loop with an iteration for each round of the phase.

    That the rounds are whole is a hazard, so only the after may be read this way.
    """
    terms, (place, last, lags), upper = run.terms, phase, run.values[op.operands[1]]
    zero, one = (constant(number, last.head.type) for number in (0, 1))
    length = terms.scalar(scalars.ADD, last, one)
    if upper.head.type is not last.head.type:
        return _repeat(run, op, trips, initial, body)
    if op_of(upper) is scalars.MULTIPLY and length in upper.args:
        rounds = _count(run, zero, upper.args[upper.args[0] is length], one)
    else:
        rounds = _count(run, zero, upper, length)
    inner = terms.later(_count(run, zero, last, one))
    is_whole = terms.scalar(EQUAL, trips, terms.scalar(scalars.MULTIPLY, rounds, inner))
    run.require(terms.scalar(LESS, zero, length), is_whole, risk=Risk.HANG)

    def at_start(round_: Term) -> Term:
        return (
            terms.select(terms.scalar(EQUAL, round_, NONE), initial[place], last) if lags else zero
        )

    def outer_body(round_: Term, values: list[Term]) -> list[Term]:
        def inner_body(count: Term, values: list[Term]) -> list[Term]:
            now = counter_at(terms, initial[place], one, count)
            now = (
                terms.select(terms.scalar(EQUAL, count, NONE), at_start(round_), now)
                if lags
                else now
            )
            done = terms.scalar(scalars.ADD, terms.scalar(scalars.MULTIPLY, round_, inner), count)
            return body(done, _with(values, place, now))

        return _repeat(run, op, inner, values, inner_body)

    return _with(_repeat(run, op, rounds, initial, outer_body), place, at_start(rounds))


def _with(values: list[Term], place: int, value: Term) -> list[Term]:
    return [*values[:place], value, *values[place + 1 :]]


def _phase_of(carried: Sequence[Term], level: int) -> _Phase | None:
    """The first carried value whose next one is `it == last ? 0 : it + 1`."""
    for place, term in enumerate(carried):
        if not isinstance(term.head, heads.Carried) or term.head.level != level or term.bits:
            continue
        (first, following), type_ = term.args, term.head.type
        if not isinstance(following.head, heads.Select) or op_of(following.args[0]) is not EQUAL:
            continue
        test, again, next_ = following.args
        last = test.args[test.args[0] is term]
        counts_up = op_of(next_) is scalars.ADD and next_.args == (term, constant(1, type_))
        wraps = term in test.args and not last.loops >> level and again is constant(0, type_)
        if counts_up and wraps and first in (again, constant(-1, type_)):
            return _Phase(place, last, lags=first is not again)
    return None

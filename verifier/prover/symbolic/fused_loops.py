"""The terms of a fused loop, read as the nest that it came from.

The outer loop has one iteration, a round, each time that the phase counts from 0 to its last value.
A stage that runs for one phase runs once in a round, and one for a range is an inner loop.
That the rounds are whole and the stages run in order are hazards, so only the after is read so.
The total of the lengths is taken not to overflow, unless even small inputs make it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from verifier.core.assumptions import NARROWEST_INDEX
from verifier.ir.module import Op
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, LESS, op_of
from verifier.prover.kernel.terms import FALSE, TRUE, Term, constant, poison, width_of
from verifier.prover.symbolic.branches import run_region
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.loops import count_of, counter_at, repeat
from verifier.prover.symbolic.small_inputs import on_small_inputs
from verifier.prover.symbolic.stages import Stage, Stages
from verifier.prover.symbolic.state import ALIVE, NotModelledError, Run


class Nest:
    """Its methods raise `NotModelledError` where the loop turns out not to be a fused one."""

    def __init__(self, run: Run, loop: Op, body: Stages) -> None:
        self._run, self._terms, self._loop, self._body = run, run.terms, loop, body
        self._slots = loop.regions[0][0].arguments[1:]
        self._start = run.operands(loop)[3 + body.phase]
        self._zero, self._one = (constant(n, self._start.head.type) for n in (0, 1))
        # Up to Triton 3.4 the phase starts at -1, and the stages test its next value.
        self._lags = self._start is constant(-1, self._start.head.type)
        self._level, self._alive = run.level + 1, run.memory[ALIVE]

    def results(self, trips: Term) -> list[Term]:
        run, terms, body = self._run, self._terms, self._body
        lower, upper, stride, *initial = run.operands(self._loop)
        self._expect((lower, stride) == (self._zero, self._one))
        self._expect(width_of(upper.head.type) >= NARROWEST_INDEX)
        self._expect(self._lags or self._start is self._zero)
        for op in self._loop.regions[0][0].ops:
            if op in body.fixed:
                run.step(op)
            run.values |= {x: run.values[body.aliases[x]] for x in op.results if x in body.aliases}
        # Where rounds differ in length, an earlier loop has added the lengths up.
        is_sum = isinstance(upper.head, heads.At) and upper.head.level == run.level
        is_sum = is_sum and isinstance(upper.args[1].head, heads.Carried)
        if is_sum := is_sum and upper.args[1].args[0] is self._zero:
            rounds, total = upper.args
        else:
            each = self._fixed_length()
            rounds = self._equal_rounds(upper, trips, each)

        def round_(_: Term, values: list[Term]) -> list[Term]:
            values, length = self._round(values)
            if is_sum:
                added = terms.scalar(scalars.ADD, total, length)
                self._require(terms.scalar(EQUAL, total.args[1], added))
            self._expect(is_sum or length is each)
            self._expect_to_fit(rounds, length, upper)
            return values

        invariant = set(range(len(initial))).difference(*[stage.changed for stage in body.stages])
        results = repeat(run, self._loop, rounds, self._slots, initial, invariant, round_)
        if self._lags:
            results[body.phase] = poison(self._start.head.type)  # no pass uses it
        return results

    def _fixed_length(self) -> Term:
        """A guess, which each round confirms: one more than what the phase is compared with."""
        body = self._body
        tests = (op for op in body.varying if op.results == body.stepping.operands[:1])
        moving = {*self._slots, *body.stages[0].writes}.union(*[x.results for x in body.varying])
        bounds = [self._run.values[x] for op in tests for x in op.operands if x not in moving]
        self._expect(len(bounds) == 1)
        return self._terms.scalar(scalars.ADD, bounds[0], self._one)

    def _equal_rounds(self, upper: Term, trips: Term, length: Term) -> Term:
        run, terms = self._run, self._terms
        self._require(terms.scalar(LESS, self._zero, length))
        if op_of(upper) is scalars.MULTIPLY and length in upper.args:
            factor = upper.args[upper.args[0] is length]
            self._expect_to_fit(factor, length, upper)  # a negative factor may wrap as well
            return self._span(self._zero, factor)
        rounds = count_of(run, self._zero, upper, length)
        whole = terms.scalar(scalars.MULTIPLY, rounds, self._span(self._zero, length))
        self._require(terms.scalar(EQUAL, trips, whole))
        return rounds

    def _expect_to_fit(self, rounds: Term, length: Term, total: Term) -> None:
        small_total = on_small_inputs(rounds) * on_small_inputs(length)
        self._expect(abs(small_total) < 1 << width_of(total.head.type) - 1)

    def _round(self, values: list[Term]) -> tuple[list[Term], Term]:
        """The slots after one round, and its length."""
        run, terms, (first, *rest) = self._run, self._terms, self._body.stages
        values = self._once(first, values)
        run.values |= dict(zip(self._slots, values, strict=True))
        phase, last = self._conditions()
        self._expect(self._point(first, phase) is self._zero)
        length, now = terms.scalar(scalars.ADD, last, self._one), self._zero
        self._require(terms.scalar(LESS, self._zero, length))
        for stage in rest:
            if (condition := run.values[stage.op.operands[0]]) is FALSE:
                self._expect(not stage.must_run)
            elif start := self._point(stage, phase):
                self._not_before(start, now)
                values, now = self._once(stage, values), start
            else:
                is_always = condition is TRUE
                start, end = (self._zero, length) if is_always else self._range(stage, phase)
                self._not_before(start, now)
                values = self._inner_loop(stage, self._span(start, end), values)
                final = terms.scalar(scalars.SUBTRACT, end, self._one)
                now = (
                    last
                    if is_always
                    else terms.select(terms.scalar(LESS, start, end), final, start)
                )
        self._not_before(last, now)
        return values, length

    def _conditions(self) -> tuple[Term, Term]:
        """Run the ops between the stages on an unknown phase. Gives that, and its last value."""
        run, terms, body = self._run, self._terms, self._body
        phase, earlier = (
            counter_at(terms, self._zero, self._one, terms.iteration(self._level + n))
            for n in (0, 1)
        )
        old = run.values[self._slots[body.phase]] = earlier if self._lags else phase
        for op in body.varying:
            with self._before_any_assert():
                run.step(op)
            if op is body.stepping:
                new = run.values[op.results[0]]
                run.define(op, [phase if self._lags else new])
        self._expect(isinstance(new.head, heads.Select) and new.args[1] is self._zero)
        self._expect(new.args[2] is terms.scalar(scalars.ADD, old, self._one))
        last = self._compared(new.args[0], old)
        self._expect(last is not None)
        assert last is not None
        return phase, last

    def _compared(self, condition: Term, phase: Term) -> Term | None:
        """The number that the condition says the phase is."""
        if op_of(condition) is not EQUAL or phase not in condition.args:
            return None
        other = condition.args[condition.args[0] is phase]
        return None if other.loops >> self._level else other

    def _point(self, stage: Stage, phase: Term) -> Term | None:
        point = self._compared(self._run.values[stage.op.operands[0]], phase)
        self._expect(not (point and stage.must_run))
        return point

    def _range(self, stage: Stage, phase: Term) -> tuple[Term, Term]:
        """The bounds of a condition `start <= phase && phase < end`."""
        condition = self._run.values[stage.op.operands[0]]
        self._expect(op_of(condition) is scalars.AND and not stage.must_run)
        below, above = sorted(condition.args, key=lambda part: op_of(part) is not LESS)
        tests = self._terms.negation(above), below
        self._expect(all(op_of(test) is LESS and test.args[0] is phase for test in tests))
        start, end = (test.args[1] for test in tests)
        self._expect(not (start.loops | end.loops) >> self._level)
        return start, end

    def _span(self, start: Term, end: Term) -> Term:
        return count_of(self._run, start, end, self._one)

    def _once(self, stage: Stage, values: list[Term]) -> list[Term]:
        run, values = self._run, list(values)
        run.values |= {value: values[slot] for value, slot in stage.reads.items()}
        run.define(stage.op, run_region(run, stage.op.regions[0], []))
        for result, slot in stage.writes.items():
            values[slot] = run.values[result]
        return values

    def _inner_loop(self, stage: Stage, trips: Term, values: list[Term]) -> list[Term]:
        invariant = set(range(len(values))) - stage.changed
        return repeat(
            self._run, stage.op, trips, self._slots, values, invariant,
            lambda _, values: self._once(stage, values),
        )  # fmt: skip

    def _not_before(self, later: Term, earlier: Term) -> None:
        is_before = self._terms.scalar(LESS, later, earlier)
        self._require(self._terms.negation(is_before))

    def _require(self, condition: Term) -> None:
        with self._before_any_assert():
            self._run.require(condition, risk=Risk.HANG)

    @contextmanager
    def _before_any_assert(self) -> Iterator[None]:
        """A stage's assert guards nothing that runs ahead of it, or that decides when it runs."""
        alive, self._run.memory[ALIVE] = self._run.memory[ALIVE], self._alive
        yield
        self._run.memory[ALIVE] = alive

    def _expect(self, holds: bool) -> None:
        if not holds:
            raise NotModelledError("its loop is not a fused nest", self._loop)

"""The carried values of one loop, whichever op or branches make it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from verifier.ir.module import Op, Value
from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import LESS, Terms
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.terms import (
    NONE,
    ONCE,
    TRUE,
    Term,
    are_constants,
    constant,
    signed_value,
    unsigned_value,
    width_of,
)
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.state import Cell, NotModelledError, Run, shape_of

# From the number of the iteration and the carried values to their next values.
Body: TypeAlias = Callable[[Term, list[Term]], list[Term]]
_WIDEST_COUNTER = 64  # `COUNT` must hold its trips


def trips_of(
    run: Run, lower: Term, upper: Term, step: Term, is_unsigned: bool, steps: Term = TRUE
) -> Term:
    """How often a counted loop runs. It is undefined unless its counter gets past the bound.

    Its step must be positive wherever `steps` holds.
    """
    terms, type_, bounds = run.terms, step.head.type, (lower, upper, step)
    if width_of(type_) > _WIDEST_COUNTER:
        raise NotModelledError(f"a loop counts in more than {_WIDEST_COUNTER} bits")
    trips = terms.apply(head_of(heads.Trips, COUNT, is_unsigned), bounds)
    run.branch_on(lower, upper)
    guard, run.guard = run.guard, terms.within(run.guard, steps)
    less = scalars.SCALARS["ult"] if is_unsigned else LESS
    run.require(terms.scalar(less, constant(0, type_), step), risk=Risk.HANG)
    run.guard = guard
    if are_constants(lower, step, trips):
        run.most_trips = max(run.most_trips, unsigned_value(trips))
        start = unsigned_value(lower) if is_unsigned else signed_value(lower)
        end = start + unsigned_value(trips) * signed_value(step)
        if end < 1 << width_of(type_) - (not is_unsigned):
            return trips
    if step is not constant(1, type_) and lower is not upper:
        run.require(terms.make(head_of(heads.NeverWraps, I1, is_unsigned), bounds), risk=Risk.HANG)
    run.counts[trips] = None
    return trips


def count_of(run: Run, lower: Term, upper: Term, step: Term) -> Term:
    """The trips of a loop that a regrouping makes, which has no counter that could overflow."""
    trips = run.terms.apply(head_of(heads.Trips, COUNT, False), (lower, upper, step))
    run.counts[trips] = None
    return trips


def counter_at(terms: Terms, lower: Term, step: Term, count: Term) -> Term:
    """The induction variable after `count` iterations."""
    done = terms.scalar(scalars.TRUNCATE, count, type_=step.head.type)
    return terms.scalar(scalars.ADD, lower, terms.scalar(scalars.MULTIPLY, done, step))


class Loop:
    """Creating one opens a level, and makes each of `cells` a carried value."""

    def __init__(self, run: Run, cells: Iterable[Cell]) -> None:
        self._run, self.level = run, run.level
        self._outer_memory, self._outer_guard = run.memory, run.guard
        self._first_hazard, self._first_allocation = len(run.hazards), len(run.allocations)
        self._first_permuted = len(run.permuted)
        run.level += 1
        self._cells = {
            cell: self.carried(run.memory[cell], shape_of(cell))
            for cell in cells
            if cell in run.memory
        }
        run.memory = run.memory | self._cells

    def carried(self, initial: Term, of: Value | None = None) -> Term:
        type_, bits = self._run.typed(of.type) if of else (initial.head.type, 0)
        head = head_of(heads.Carried, type_, self.level)
        return self._run.terms.fresh(head, (initial,), bits, (2 << self.level) - 1)

    def is_running(self, trips: Term) -> Term:
        return self._run.terms.scalar(LESS, self._run.terms.iteration(self.level), trips)

    def close(self, carried: Sequence[Term], following: Sequence[Term]) -> None:
        """`following` are the next values; the cells' are in the run's memory."""
        run = self._run
        cells = ((term, run.memory[cell]) for cell, term in self._cells.items())
        for term, value in (*zip(carried, following, strict=True), *cells):
            if self._is_own(term) and len(term.args) == 1:
                term.args += (value,)
        run.level, run.guard = self.level, self._outer_guard

    def _is_own(self, term: Term) -> bool:
        return isinstance(term.head, heads.Carried) and term.head.level == self.level

    def forget(self) -> None:
        """Undo the run of the body, which is to be run again with more known."""
        run = self._run
        run.memory = dict(self._outer_memory)
        del run.hazards[self._first_hazard :], run.allocations[self._first_allocation :]
        del run.permuted[self._first_permuted :]

    def until(self, goes_on: Term) -> Term:
        """The count of a loop that is not counted, and is undefined unless it ends."""
        trips = self._run.terms.make(head_of(heads.Stops, COUNT, self.level), (goes_on,))
        self._run.require(self._run.permitted("ends", trips), risk=Risk.HANG)
        return trips

    def stuck(self, carried: Sequence[Term]) -> set[int]:
        """The places of the scalars that start as constants and keep them, as sccp would find."""
        own = [x for x in carried if self._is_own(x) and not x.bits]
        kept = {x: x.args[0] for x in own if are_constants(x.args[0])}
        while True:
            known = dict(kept)
            moving = [x for x in kept if _folded(self._run.terms, x.args[1], known) is not kept[x]]
            if not moving:
                return {n for n, term in enumerate(carried) if term in kept}
            kept = {x: first for x, first in kept.items() if x not in moving}

    def at_end(self, trips: Term, term: Term) -> Term:
        if self._is_own(term) and term.args[1] in (term, term.args[0]):
            return term.args[0]
        return self._run.terms.at(term, self.level, trips)

    def memory_at_end(self, trips: Term, memory: dict[Cell, Term]) -> dict[Cell, Term]:
        return self._outer_memory | {cell: self.at_end(trips, memory[cell]) for cell in self._cells}


def repeat(
    run: Run,
    op: Op,
    trips: Term,
    slots: Sequence[Value],
    initial: list[Term],
    invariant: set[int],
    body: Body,
) -> list[Term]:
    """The values of the slots after `trips` runs of a body that writes no more than `op` does.

    The body is known to pass on those at the `invariant` places.
    """
    if trips is NONE or trips is ONCE:
        return initial if trips is NONE else body(NONE, initial)
    while True:
        loop = Loop(run, written_by(run, op))
        memory = dict(run.memory)
        run.guard = run.terms.within(run.guard, loop.is_running(trips))
        starts = enumerate(zip(initial, slots, strict=True))
        carried = [x if n in invariant else loop.carried(x, of) for n, (x, of) in starts]
        following = body(run.terms.iteration(loop.level), carried)
        loop.close(carried, following)
        if not (stuck := loop.stuck(carried)) or not run.may_run_again():
            break
        loop.forget()
        invariant = invariant | stuck
    run.memory = loop.memory_at_end(trips, memory)
    return [
        last if are_constants(trips) and not last.loops >> loop.level else loop.at_end(trips, term)
        for term, last in zip(carried, following, strict=True)
    ]


def _folded(terms: Terms, term: Term, known: dict[Term, Term]) -> Term:
    """The constant that a scalar is, given the `known` ones. Otherwise the term itself."""
    if term not in known:
        known[term], head = term, term.head
        if isinstance(head, heads.At):
            inner = term.args[1]
            first = _folded(terms, inner.args[0], known)
            around = {x: value for x, value in known.items() if x is not value}
            if are_constants(first) and first is _folded(
                terms, inner.args[1], around | {inner: first}
            ):
                known[term] = first
        elif isinstance(head, heads.Scalar | heads.Select) and term.loops and not term.bits:
            args = tuple([_folded(terms, arg, known) for arg in term.args])
            if args != term.args and are_constants(result := terms.apply(head, args)):
                known[term] = result
    return known[term]

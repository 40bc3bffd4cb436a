"""The tactic for a pass that folds `0 / x` or `0 % x` to 0, which needs an `x` that is not 0."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from verifier.ops import scalars
from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import EQUAL, CaptureError, op_of
from verifier.prover.kernel.solving import Theory
from verifier.prover.kernel.terms import NONE, Term, constant
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.facts import uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_COMPUTED = (heads.Scalar, heads.AddPointer, heads.View)


class ZeroQuotients:
    def __init__(self) -> None:
        self._has_one: dict[Term, bool] = {}

    def __call__(self, search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
        if not self._is_in(a) or self._is_in(b):
            return None
        first = self._folded(search, a, uniform(facts), {})
        rest = search.refines(first.after, b, facts) if first.after is not a else None
        return rest and search.kernel.chain(first, rest)

    def _is_in(self, term: Term) -> bool:
        if term not in self._has_one:
            is_computed = isinstance(term.head, _COMPUTED)
            self._has_one[term] = is_computed and (
                _divides_zero(term) or any(map(self._is_in, term.args))
            )
        return self._has_one[term]

    def _folded(
        self, search: Search, term: Term, facts: Facts, done: dict[Term, Refines]
    ) -> Refines:
        kernel = search.kernel
        if not self._is_in(term):
            return kernel.itself(term)
        if term not in done:
            args = [self._folded(search, arg, facts, done) for arg in term.args]
            done[term] = first = kernel.congruence(term, args)
            if _divides_zero(first.after) and (zero := _zero(search, first.after, facts)):
                done[term] = kernel.chain(first, zero)
        return done[term]


def _divides_zero(term: Term) -> bool:
    return op_of(term) in scalars.DIVISIONS and term.args[0] is constant(0, term.head.type)


def _zero(search: Search, quotient: Term, facts: Facts) -> Refines | None:
    terms, (zero, divisor) = search.terms, quotient.args
    is_nonzero = terms.negation(terms.scalar(EQUAL, divisor, zero))
    if not (nonzero := next(_relied_on(search, is_nonzero, facts), None)):
        return None
    theory = Theory.INTEGERS if search.solving.is_bound(divisor) else Theory.BITS
    theorem = search.solving.solved(quotient, zero, frozenset([is_nonzero]), (), theory)
    return search.kernel.cut(theorem, [nonzero]) if isinstance(theorem, Refines) else None


def _relied_on(search: Search, condition: Term, facts: Facts) -> Iterator[Refines]:
    """That the condition is true, since the before needs it here or in a loop's first iteration."""
    kernel = search.kernel
    for hazard in search.hazards:
        if hazard.condition is condition:
            axiom: Refines = kernel.axiom(hazard.term)
            guard, level = hazard.guard, hazard.term.loops.bit_length() - 1
            yield from filter(None, [search.conditions.relied_on(axiom, guard, facts)])
            if level >= 0 and not condition.loops >> level:
                try:
                    axiom = induction.instantiated(kernel, axiom, level, NONE)
                    guard = search.terms.at(guard, level, NONE)
                except CaptureError:
                    continue
                yield from filter(None, [search.conditions.relied_on(axiom, guard, facts)])

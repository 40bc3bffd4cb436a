"""Shows that `0 / x` and `0 % x` are 0, as a pass folds them. That needs an `x` that is not 0."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from verifier.ops import scalars
from verifier.prover.kernel import induction
from verifier.prover.kernel.algebra import EQUAL, CaptureError, op_of
from verifier.prover.kernel.solving import Theory
from verifier.prover.kernel.terms import NONE, Term, are_constants, constant
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.facts import uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search


def zero_divided(search: Search, term: Term, facts: Facts) -> Refines | None:
    """From a division of 0, or of such a division, to 0."""
    kernel, terms = search.kernel, search.terms
    if op_of(term) not in scalars.DIVISIONS:
        return None
    (dividend, divisor), zero = term.args, constant(0, term.head.type)
    if dividend is not zero:
        inner = zero_divided(search, dividend, facts)
        first = inner and kernel.congruence(term, [inner, kernel.itself(divisor)])
        if not first or first.after is zero:
            return first
        rest = zero_divided(search, first.after, facts)
        return rest and kernel.chain(first, rest)
    if are_constants(divisor):
        return None
    is_nonzero = terms.negation(terms.scalar(EQUAL, divisor, zero))
    if not (nonzero := next(_relied_on(search, is_nonzero, uniform(facts)), None)):
        return None
    theorem = search.solving.solved(term, zero, frozenset([is_nonzero]), (), Theory.INTEGERS)
    return kernel.cut(theorem, [nonzero]) if isinstance(theorem, Refines) else None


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

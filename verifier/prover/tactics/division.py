"""The tactic for a float division that a pass has made approximate."""

from verifier.core.assumptions import Assumption
from verifier.ops import scalars
from verifier.prover.equality import Equality
from verifier.prover.facts import Facts
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.folding import number
from verifier.prover.kernel.terms import Term


def by_approximate_division(equality: Equality, a: Term, b: Term, facts: Facts) -> bool:
    if op_of(a) is not scalars.DIVIDE_FLOAT:
        return False
    for dividend, divisor in _as_quotients(equality, b):
        if equality.equal(a.args[0], dividend, facts) and equality.equal(a.args[1], divisor, facts):
            equality.assumptions.add(Assumption.APPROXIMATE_DIVISION)
            return True
    return False


def _as_quotients(equality: Equality, term: Term) -> list[tuple[Term, ...]]:
    """`x / y`, approximately, or `x * (1 / y)`."""
    if op_of(term) is scalars.APPROXIMATE_DIVIDE:
        return [term.args]
    found: list[tuple[Term, ...]] = []
    for dividend, factor in (
        (term.args, term.args[::-1]) if op_of(term) is scalars.MULTIPLY_FLOAT else ()
    ):
        reciprocal = equality.terms.unfold(factor)
        if op_of(reciprocal) is scalars.APPROXIMATE_DIVIDE and reciprocal.args[0] is number(
            1.0, term.head.type
        ):
            found.append((dividend, reciprocal.args[1]))
    return found

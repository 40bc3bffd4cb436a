"""What `no-index-overflow` says of loop bounds in one proof. Some input must meet it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from verifier.core.assumptions import Assumption
from verifier.ir.module import Op
from verifier.ir.types import ScalarType
from verifier.ops import scalars
from verifier.prover.kernel.algebra import EQUAL, op_of
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.logic import derivation
from verifier.prover.kernel.terms import TRUE, Term, width_of
from verifier.prover.kernel.theorems import Proof, Step
from verifier.prover.symbolic.hazards import Hazard, Risk

_MAY_OVERFLOW = scalars.ADD, scalars.SUBTRACT, scalars.MULTIPLY, scalars.SHIFT_LEFT


def no_overflow(
    proof: Proof, exact: set[Term], of_reading: Collection[Assumption], function: Op
) -> list[Hazard]:
    """As promises, that the `exact` terms and the bounds that the proof took to fit do so."""
    terms, conditions = proof.terms, []
    for term in sorted(exact.union(_bounds(proof, of_reading)), key=lambda term: term.number):
        if (op := op_of(term)) and op in _MAY_OVERFLOW and term.head.type is not COUNT:
            wide = ScalarType(f"i{2 * width_of(term.head.type)}")
            result, *operands = (
                terms.scalar(scalars.SIGN_EXTEND, each, type_=wide) for each in (term, *term.args)
            )
            conditions.append(terms.scalar(EQUAL, result, terms.scalar(op, *operands)))
    return [Hazard(Risk.PROMISE, each, TRUE, each, function) for each in conditions]


def _bounds(proof: Proof, of_reading: Collection[Assumption]) -> Iterator[Term]:
    """The total of each fused loop, and the step of each counter past its bound."""
    if Assumption.NO_INDEX_OVERFLOW in of_reading:
        yield from (upper for count in proof.after.counts for upper in count.args[1:2])
    for theorem in (
        derivation(proof.theorems) if Assumption.NO_INDEX_OVERFLOW in proof.assumed else ()
    ):
        if theorem.step is Step.NEVER_WRAPS:
            yield proof.terms.scalar(scalars.ADD, *theorem.after.args[1:])

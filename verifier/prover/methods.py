"""Says in a word or two how a proof went."""

from __future__ import annotations

from collections.abc import Sequence

from verifier.core.findings import Method
from verifier.prover.kernel.logic import derivation
from verifier.prover.kernel.theorems import Proof, Step
from verifier.prover.same_code import SameCode

# A proof is named after the first of these that it has.
_TELLING_STEPS = (
    (Step.SOLVED, Method.SOLVER),
    (Step.RING, Method.POLYNOMIALS),
    (Step.REGROUPED, Method.REGROUPING),
    (Step.INDUCTION, Method.INDUCTION),
    (Step.SAME_CODE, Method.INDUCTION),
)


def method_of(grounds: Sequence[Proof | SameCode]) -> Method:
    proofs = [each for each in grounds if isinstance(each, Proof)]
    steps = {theorem.step for proof in proofs for theorem in derivation(proof.theorems)}
    plainest = Method.REWRITING if proofs else Method.SAME_CODE
    return next((method for step, method in _TELLING_STEPS if step in steps), plainest)

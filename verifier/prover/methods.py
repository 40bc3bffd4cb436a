"""Says in a word or two how a proof went."""

from __future__ import annotations

from collections.abc import Sequence

from verifier.core.findings import Method, Trusted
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
_TRUSTED_STEPS = {
    Step.REGROUPED: Trusted.REGROUPING,
    Step.FRAMED: Trusted.FRAMES,
    Step.SOLVED: Trusted.QUERIES,
}


def method_of(grounds: Sequence[Proof | SameCode]) -> Method:
    steps = _steps_of(grounds)
    plainest = Method.REWRITING if steps else Method.SAME_CODE
    return next((method for step, method in _TELLING_STEPS if step in steps), plainest)


def trusted_in(grounds: Sequence[Proof | SameCode]) -> set[Trusted]:
    """The steps of the proofs that a certificate does not state anew."""
    return {_TRUSTED_STEPS[step] for step in _steps_of(grounds) if step in _TRUSTED_STEPS}


def _steps_of(grounds: Sequence[Proof | SameCode]) -> set[Step]:
    proofs = (each for each in grounds if isinstance(each, Proof))
    return {theorem.step for proof in proofs for theorem in derivation(proof.theorems)}

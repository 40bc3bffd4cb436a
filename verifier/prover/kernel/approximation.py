"""The rule for a float division that a pass has made approximate."""

from __future__ import annotations

from verifier.core.assumptions import Assumption
from verifier.ops import scalars
from verifier.prover.kernel import floats
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.folding import number
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term, are_constants, unsigned_value
from verifier.prover.kernel.theorems import Refines, Step

# PTX bounds the error of `div.approx.f32` only for divisors of this size.
_LEAST, _GREATEST = 2.0**-126, 2.0**126


def approximations(kernel: Kernel, quotient: Term) -> list[Refines]:
    """`x / c` may become an approximate division, or `x` times an approximate `1 / c`."""
    type_, terms = quotient.head.type, kernel.terms
    if op_of(quotient) is not scalars.DIVIDE_FLOAT or not (one := number(1.0, type_)):
        return []
    x, c = quotient.args
    size = abs(floats.from_bits(unsigned_value(c), type_)) if are_constants(c) else 0
    if not _LEAST <= size <= _GREATEST:
        return []
    direct, reciprocal = (terms.scalar(scalars.APPROXIMATE_DIVIDE, n, c) for n in (x, one))
    return [
        Refines(Step.APPROXIMATED, quotient, result, assumed=(Assumption.APPROXIMATE_DIVISION,))
        for result in (direct, terms.scalar(scalars.MULTIPLY_FLOAT, x, reciprocal))
    ]

"""The rule for a scaled dot on a target whose dots cannot scale.

Triton then widens each factor to 16 bits, multiplies it by its scale, and uses a plain dot. That is
exact unless a scale or a scaled factor leaves the range of the 16-bit type.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import nan

from verifier.core.assumptions import Assumption
from verifier.ir.types import BF16, F32, ScalarType, Type
from verifier.ops import scalars
from verifier.ops.scalars import SCALARS
from verifier.prover.kernel import floats, heads
from verifier.prover.kernel.algebra import EQUAL, Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term, constant, is_integer, width_of
from verifier.prover.kernel.theorems import Refines, Step


def emulations(kernel: Kernel, scaled: Term) -> Iterator[Refines]:
    """What may stand for one scaled factor of a dot."""
    head, terms = scaled.head, kernel.terms
    if not isinstance(head, heads.Scaled) or head.type is not F32:
        return
    if head.is_fast:
        strict = terms.make(head_of(heads.Scaled, F32, head.narrow, False), scaled.args)
        yield Refines(Step.EMULATED, scaled, strict)
    number, scale = scaled.args
    if is_integer(scale.head.type):
        is_nan = terms.scalar(EQUAL, scale, constant(255, scale.head.type))
    else:
        is_nan = terms.scalar(SCALARS["cmpf.uno"], *[_widened(terms, scale, head.narrow)] * 2)
    masked = constant(floats.to_bits(nan, head.narrow), head.narrow)
    for product, keeps_nan in _products(terms, number, scale, head.narrow):
        for result in (terms.select(is_nan, masked, product), product):
            if result is not product or keeps_nan or head.is_fast:
                wide = terms.scalar(scalars.EXTEND_FLOAT, result, type_=F32)
                yield Refines(Step.EMULATED, scaled, wide, assumed=(Assumption.SCALED_IN_16_BITS,))


def _products(terms: Terms, number: Term, scale: Term, narrow: Type) -> Iterator[tuple[Term, bool]]:
    """The number times the scale, in `narrow`; and whether a scale that is NaN gives NaN."""

    def times(factor: Term) -> Term:
        if width_of(factor.head.type) > width_of(narrow):
            factor = terms.scalar(scalars.TRUNCATE_FLOAT, factor, type_=narrow)
        return terms.scalar(scalars.MULTIPLY_FLOAT, _widened(terms, number, narrow), factor)

    if not is_integer(scale.head.type):
        yield times(_widened(terms, scale, narrow)), True
        return
    for power in _powers(terms, scale, BF16 if narrow is BF16 else F32):
        yield times(power), False
        # The byte 255 has become an infinity, which times zero is NaN.
        yield times(terms.scalar(SCALARS["fma"], power, constant(0, power.head.type), power)), True
    for exponent in (scale, *_powers(terms, scale, BF16)):
        yield terms.make(head_of(heads.Scaled, narrow, narrow, True), (number, exponent)), False


def _powers(terms: Terms, byte: Term, type_: Type) -> list[Term]:
    """The floats that have the byte as their exponent. A byte of 0 gives zero, or else 2^-127."""
    bits, fraction = ScalarType(f"i{width_of(type_)}"), width_of(type_) - 9
    wide = terms.scalar(scalars.ZERO_EXTEND, byte, type_=bits)
    shifted = terms.scalar(scalars.SHIFT_LEFT, wide, constant(fraction, bits))
    raised = terms.scalar(SCALARS["maxui"], shifted, constant(1 << fraction - 1, bits))
    return [terms.scalar(scalars.BITCAST, each, type_=type_) for each in (shifted, raised)]


def _widened(terms: Terms, term: Term, type_: Type) -> Term:
    is_wide = term.head.type is type_
    return term if is_wide else terms.scalar(scalars.CONVERT_FLOAT, term, type_=type_)

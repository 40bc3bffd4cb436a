"""Scalar ops in SMT-LIB, as formulas of their operands `a` and `b`."""

from __future__ import annotations

from typing import NamedTuple

import z3

from verifier.core.caches import remembered
from verifier.ir.types import Type
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.bitvectors import integer_op
from verifier.prover.kernel.terms import is_integer, width_of

# The bits of the exponent and of the significand, of the types that follow IEEE 754's rules.
FLOAT_FORMATS = {"f8E5M2": "5 3", "f16": "5 11", "bf16": "8 8", "f32": "8 24", "f64": "11 53"}

_TAKES_LARGER = "(fp.gt a b) (and (fp.eq a b) (fp.isPositive a))"
_TAKES_SMALLER = "(fp.lt a b) (and (fp.eq a b) (fp.isNegative a))"
_ON_FLOATS = {
    "addf": "(fp.add RNE a b)",
    "subf": "(fp.sub RNE a b)",
    "mulf": "(fp.mul RNE a b)",
    "divf": "(fp.div RNE a b)",
    "precise_divf": "(fp.div RNE a b)",
    "negf": "(fp.neg a)",
    "absf": "(fp.abs a)",
    "sqrt": "(fp.sqrt RNE a)",
    "precise_sqrt": "(fp.sqrt RNE a)",
    "floor": "(fp.roundToIntegral RTN a)",
    "ceil": "(fp.roundToIntegral RTP a)",
    "trunc": "(fp.roundToIntegral RTZ a)",
    "maximumf": f"(ite (or {_TAKES_LARGER} (fp.isNaN a)) a b)",
    "minimumf": f"(ite (or {_TAKES_SMALLER} (fp.isNaN a)) a b)",
    "maxnumf": f"(ite (or {_TAKES_LARGER} (fp.isNaN b)) a b)",
    "minnumf": f"(ite (or {_TAKES_SMALLER} (fp.isNaN b)) a b)",
}
_RELATIONS = {
    "eq": "(fp.eq a b)",
    "ne": "(not (fp.eq a b))",
    "lt": "(fp.lt a b)",
    "le": "(fp.leq a b)",
    "gt": "(fp.gt a b)",
    "ge": "(fp.geq a b)",
    "ord": "true",
    "true": "true",
    "uno": "false",
    "false": "false",
}


class SmtScalar(NamedTuple):
    """A scalar op in SMT-LIB.

    `poison` is where the op makes poison of operands that are not; None if it never does.
    """

    value: str
    poison: str | None = None


def number(value: int, width: int) -> str:
    return f"(_ bv{value % (1 << width)} {width})"


def resized(value: str, width: int, wanted: int, signed: bool = False) -> str:
    if wanted <= width:
        return value if wanted == width else f"((_ extract {wanted - 1} 0) {value})"
    return f"((_ {'sign' if signed else 'zero'}_extend {wanted - width}) {value})"


@remembered(5_000)
def on_bits(head: heads.Scalar, *operands: Type | None) -> SmtScalar | None:
    """By the op's one definition. None unless it is an op on integers or a cast of bits."""
    widths, width = list(map(width_of, operands)), width_of(head.type)
    if head.op is scalars.BITCAST and not head.attributes:
        return SmtScalar(resized("a", widths[0], width))
    is_plain = all(key == "overflow" for key, _ in head.attributes) and len(set(widths)) == 1
    if head.op.domain != "int" or not (is_plain and all(map(is_integer, (head.type, *operands)))):
        return None
    variables = list(map(z3.BitVec, "ab", widths))
    value, poison = integer_op(head.op, variables, width, head.overflow_flags)
    return SmtScalar(_on_one_line(value), None if poison is None else _on_one_line(poison))


def _on_one_line(formula: z3.ExprRef) -> str:
    return " ".join(formula.sexpr().split())


def on_floats(head: heads.Scalar, *operands: Type | None) -> SmtScalar | None:
    """In the theory of floats, which has one NaN. None if that theory does not fix the result."""
    name, source = head.op.name, FLOAT_FORMATS.get(str(operands[0]))
    result = FLOAT_FORMATS.get(str(head.type))
    if head.attributes:
        return None
    if name in ("sitofp", "uitofp") and result:
        return SmtScalar(f"((_ to_fp{'' if head.op.signed else '_unsigned'} {result}) RNE a)")
    if not source:
        return None
    if name in ("fptosi", "fptoui"):
        return SmtScalar(f"((_ fp.to_{name[-2]}bv {width_of(head.type)}) RTZ a)")
    if name in ("extf", "truncf") and result:
        return SmtScalar(f"((_ to_fp {result}) RNE a)")
    if head.op in scalars.COMPARISONS:
        predicate = name.partition(".")[2]
        ordered = _RELATIONS.get(predicate) or _RELATIONS[predicate[1:]]
        of_nan = "true" if predicate[0] in "ut" else "false"
        return SmtScalar(f"(ite (ite (or (fp.isNaN a) (fp.isNaN b)) {of_nan} {ordered}) #b1 #b0)")
    return SmtScalar(_ON_FLOATS[name]) if name in _ON_FLOATS else None

"""The precisions that split each f32 factor into parts, and add up several dots of those.

Such a name has no other definition than the dots that Triton's `F32DotTC.cpp` makes of it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from verifier.ir.module import Form
from verifier.ir.types import BF16, F32
from verifier.ops import scalars
from verifier.ops.meanings.on_tensors import ExternalMap
from verifier.ops.scalars import SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import Term, constant
from verifier.prover.symbolic.state import Step, plans

_TO_TF32 = head_of(heads.Function, F32, "round to tf32")


@plans(ExternalMap)
def _external(form: Form, external: ExternalMap) -> Step | None:
    if external.computes != _TO_TF32.key:
        return None
    return lambda run, op: run.define(op, [run.terms.make(_TO_TF32, tuple(run.operands(op)))])


def _tf32_parts(terms: Terms, number: Term) -> list[Term]:
    big = terms.make(_TO_TF32, (number,))
    return [big, terms.scalar(SCALARS["subf"], number, big)]


def _bf16_parts(terms: Terms, rest: Term) -> list[Term]:
    parts: list[Term] = []
    while len(parts) < 3:
        parts.append(terms.scalar(scalars.TRUNCATE_FLOAT, rest, type_=BF16))
        wide = terms.scalar(scalars.EXTEND_FLOAT, parts[-1], type_=F32)
        rest = terms.scalar(SCALARS["subf"], rest, wide)
    return parts


class Split(NamedTuple):
    """How one precision splits a dot.

    parts:       those of a factor, the largest first
    precision:   that of each dot of two parts
    corrections: the pairs of parts whose dots come before that of the two largest, in order
    """

    parts: Callable[[Terms, Term], list[Term]]
    precision: str
    corrections: tuple[tuple[int, int], ...]


SPLITS = {
    "tf32x3": Split(_tf32_parts, "tf32", ((1, 0), (0, 1))),
    "bf16x3": Split(_bf16_parts, "ieee", ((1, 0), (0, 1))),
    "bf16x6": Split(_bf16_parts, "ieee", ((1, 1), (2, 0), (0, 2), (1, 0), (0, 1))),
}


def split_product(
    terms: Terms, split: Split, a: Term, b: Term, dot: Callable[[Term, Term], Term]
) -> Term:
    """`a @ b`, where `dot` gives the sum of the products of two parts."""
    left, right = split.parts(terms, a), split.parts(terms, b)
    total = zero = constant(0, F32)
    for first, second in split.corrections:
        total = terms.scalar(scalars.ADD_FLOAT, total, dot(left[first], right[second]))
    # The small part of an infinity is NaN, which must not reach the result.
    total = terms.select(terms.scalar(SCALARS["cmpf.uno"], total, total), zero, total)
    return terms.scalar(scalars.ADD_FLOAT, total, dot(left[0], right[0]))

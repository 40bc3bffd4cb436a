"""Tactics for a dot that has taken over an addition, or a sum of products."""

from __future__ import annotations

from verifier.core.assumptions import Assumption
from verifier.ops import scalars
from verifier.prover.equality import Equality
from verifier.prover.facts import Facts, uniform
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.folding import identity_of
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import (
    Term,
    constant,
    is_integer,
)


def by_accumulation(equality: Equality, a: Term, b: Term, facts: Facts) -> bool:
    """`dot(x, y, 0) + c` is `dot(x, y, c)`."""
    op = op_of(a)
    if not isinstance(b.head, heads.Dot) or op not in (scalars.ADD, scalars.ADD_FLOAT):
        return False
    for product, addend in (a.args, a.args[::-1]):
        product = equality.terms.unfold(product)
        if product.head is b.head and _adds_nothing(product.args[2]):
            args = (*product.args[:2], addend, *product.args[3:])
            if equality.equal(equality.terms.make(b.head, args, b.bits), b, facts):
                return _regrouped(equality, b)
    return False


def by_sum_of_products(equality: Equality, a: Term, b: Term, facts: Facts) -> bool:
    """`sum(x[:, :, None] * y[None, :, :], 1)` is `dot(x, y, 0)`, unless that rounds its factors."""
    if not isinstance(a.head, heads.Fold) or not isinstance(b.head, heads.Dot):
        return False
    type_, terms, dot = b.head.type, equality.terms, b.head
    x, y, start, *scales = b.args
    is_exact = dot.rounding in (None, "ieee") and x.head.type is y.head.type is type_
    if (
        scales
        or dot.attributes
        or len(dot.shapes[0]) != 2
        or not (is_exact and _adds_nothing(start))
    ):
        return False
    if any(size & size - 1 for shape in dot.shapes for size in shape):
        return False
    (rows, depth), (_, columns) = ([n.bit_length() - 1 for n in shape] for shape in dot.shapes)
    width = rows + depth + columns
    factors = (
        terms.view(x, tuple(range(columns, width))),
        terms.view(y, tuple(range(columns + depth))),
    )
    add, multiply = (
        (scalars.ADD, scalars.MULTIPLY)
        if is_integer(type_)
        else (scalars.ADD_FLOAT, scalars.MULTIPLY_FLOAT)
    )
    head = head_of(heads.Fold, type_, add, width, range(columns, columns + depth))
    total = terms.make(head, (terms.scalar(multiply, *factors),), b.bits)
    return equality.equal(a, total, uniform(facts)) and _regrouped(equality, b)


def _adds_nothing(term: Term) -> bool:
    type_ = term.head.type
    return term is constant(0, type_) or (
        not is_integer(type_) and term is identity_of(scalars.ADD_FLOAT, type_)
    )


def _regrouped(equality: Equality, dot: Term) -> bool:
    if not is_integer(dot.head.type):
        equality.assumptions.add(Assumption.REGROUPED_FLOATS)
    return True

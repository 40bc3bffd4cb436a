"""The terms of matrix products. A dot is its accumulator plus a fold of products."""

from __future__ import annotations

from collections.abc import Callable

from verifier.ir.module import Form, Op
from verifier.ir.types import MemDescType, ScalarType, ShapedType, Type, shape_of
from verifier.ops import scalars
from verifier.ops.index_maps import index_width
from verifier.ops.meanings import Factor, MatrixProduct, Scale
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, op_of
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import Term, constant, is_integer, width_of
from verifier.prover.symbolic.buffers import contents_in, define_with_tokens, write_to
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.state import Run, Step, plans

_F32 = ScalarType("f32")
_WIDENINGS = (scalars.EXTEND_FLOAT, scalars.CONVERT_FLOAT)


@plans(MatrixProduct)
def _product(form: Form, product: MatrixProduct) -> Step | None:
    accumulator = form.operand_types[product.c]
    if not isinstance(accumulator, ShapedType):
        return None
    type_ = element_of(accumulator.element)
    total = _summed(form, product, type_) or _scaled(form, product, type_)
    add = scalars.ADD if is_integer(type_) else scalars.ADD_FLOAT

    def step(run: Run, op: Op) -> None:
        c, zero = op.operands[product.c], constant(0, type_)
        start = run.terms.select(run.term(op, product.use_c), contents_in(run, c), zero)
        result = run.terms.scalar(add, start, total(run, op), type_=type_)
        if isinstance(accumulator, MemDescType):
            write_to(run, c, result, run.term(op, product.predicate))
        define_with_tokens(run, op, result)

    return step


def _summed(form: Form, product: MatrixProduct, type_: Type) -> Callable[[Run, Op], Term] | None:
    """The sum of products, unless a factor is scaled or packed or the shapes do not fit."""
    sides = product.a, product.b
    types = [form.operand_types[at] for at in (product.a.operand, product.b.operand, product.c)]
    if any(side.scale or side.packed_axis is not None for side in sides):
        return None
    left, right, result = map(shape_of, types)
    if None in map(index_width, types) or not len(left) == len(right) == len(result) > 1:
        return None
    if (*left[:-1], right[-1]) != result or (*left[:-2], left[-1], result[-1]) != right:
        return None
    rows, columns, depth = (size.bit_length() - 1 for size in (*result[-2:], left[-1]))
    end = depth + (index_width(types[2]) or 0)
    # The index of one product has the depth in its lowest bits, and then the result's index.
    wirings = (
        (*range(depth), *range(depth + columns, end)),
        (*range(depth, depth + columns), *range(depth), *range(depth + columns + rows, end)),
    )
    add, multiply = (
        (scalars.ADD, scalars.MULTIPLY)
        if is_integer(type_)
        else (scalars.ADD_FLOAT, scalars.MULTIPLY_FLOAT)
    )

    def total(run: Run, op: Op) -> Term:
        terms = run.terms
        factors = [
            terms.view(
                _factor(terms, contents_in(run, op.operands[s.operand]), s, product, type_), w
            )
            for s, w in zip(sides, wirings, strict=True)
        ]
        return terms.fold(add, depth, terms.scalar(multiply, *factors))

    return total


def _factor(terms: Terms, term: Term, side: Factor, product: MatrixProduct, type_: Type) -> Term:
    """An element as the dot multiplies it, in the accumulator's type."""
    # A dot widens its factors exactly, so a widening before it changes nothing.
    while op_of(cast := terms.unfold(term)) in _WIDENINGS:
        if width_of(cast.args[0].head.type) >= width_of(cast.head.type):
            break
        term = cast.args[0]
    own = term.head.type
    rounding = product.precision if own is _F32 and product.precision != "ieee" else None
    is_narrower = width_of(own) < width_of(type_) and is_integer(own) == is_integer(type_)
    if rounding or product.variant or not (own is type_ or is_narrower):
        return terms.make(head_of(heads.Function, type_, (rounding, product.variant, own)), (term,))
    if not is_integer(type_):
        return term if own is type_ else terms.scalar(scalars.EXTEND_FLOAT, term, type_=type_)
    extend = scalars.ZERO_EXTEND if side.is_unsigned else scalars.SIGN_EXTEND
    return terms.scalar(extend, term, type_=type_)


def _scaled(form: Form, product: MatrixProduct, type_: Type) -> Callable[[Run, Op], Term]:
    types, sides = form.operand_types, (product.a, product.b)
    scales = [side.scale for side in sides if side.scale]
    shapes = (
        *(shape_of(types[side.operand]) for side in sides),
        *(view[1] if view else shape_of(types[operand]) for operand, view in scales),
    )
    is_rounded = any(getattr(types[side.operand], "element", None) is _F32 for side in sides)
    key = product.a.scale is None, shapes, product.variant, is_rounded and product.precision
    head, bits = head_of(heads.ScaledProduct, type_, key), bits_of(types[product.c])

    def matrix(run: Run, op: Op, scale: Scale) -> Term:
        contents = contents_in(run, op.operands[scale.operand])
        return run.terms.view(contents, scale.as_matrix[0]) if scale.as_matrix else contents

    def total(run: Run, op: Op) -> Term:
        factors = [contents_in(run, op.operands[side.operand]) for side in sides]
        return run.terms.make(head, (*factors, *[matrix(run, op, s) for s in scales]), bits)

    return total

"""The terms of matrix products. A dot is its accumulator plus a fold of products."""

from __future__ import annotations

from collections.abc import Callable

from verifier.ir.module import Form, Op
from verifier.ir.types import BF16, F16, F32, MemDescType, ShapedType, Type, contents_of, shape_of
from verifier.ops import scalars
from verifier.ops.attributes import Attributes
from verifier.ops.index_maps import index_width
from verifier.ops.meanings.on_tensors import Factor, MatrixProduct, Scale
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, op_of
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import TRUE, Term, constant, is_integer, width_of
from verifier.prover.symbolic.buffers import contents_in, define_with_tokens, write_to
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.factors import matrix_of
from verifier.prover.symbolic.split_products import SPLITS, split_product
from verifier.prover.symbolic.state import Run, Step, plans

_WIDENINGS = (scalars.EXTEND_FLOAT, scalars.CONVERT_FLOAT)


@plans(MatrixProduct)
def _product(form: Form, product: MatrixProduct) -> Step | None:
    accumulator = form.operand_types[product.c]
    if not isinstance(accumulator, ShapedType):
        return None
    type_ = element_of(accumulator.element)
    total = _summed(form, product, type_) or _whole(form, product, type_)
    add = scalars.ADD if is_integer(type_) else scalars.ADD_FLOAT

    def step(run: Run, op: Op) -> None:
        c, zero = op.operands[product.c], constant(0, type_)
        guard, predicate = run.guard, run.term(op, product.predicate)
        run.branch_on(predicate)
        run.guard = guard if predicate is TRUE else run.terms.within(guard, predicate)
        start = run.terms.select(run.term(op, product.use_c), contents_in(run, c), zero)
        result = run.terms.scalar(add, start, total(run, op), type_=type_)
        run.guard = guard
        if isinstance(accumulator, MemDescType):
            write_to(run, c, result, predicate)
        define_with_tokens(run, op, result)

    return step


def _summed(form: Form, product: MatrixProduct, type_: Type) -> Callable[[Run, Op], Term] | None:
    """The sum of products, unless a format is not known or the shapes do not fit."""
    first, second = matrix_of(form, product, 0, type_), matrix_of(form, product, 1, type_)
    accumulator = form.operand_types[product.c]
    if not first or not second or (width := index_width(accumulator)) is None:
        return None
    left, right, result = first.shape, second.shape, shape_of(accumulator)
    if not len(left) == len(right) == len(result):
        return None
    if (*left[:-1], right[-1]) != result or (*left[:-2], left[-1], result[-1]) != right:
        return None
    rows, columns, depth = (size.bit_length() - 1 for size in (*result[-2:], left[-1]))
    end = depth + width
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
    are_f32 = {contents_of(form.operand_types[x.operand]) for x in (product.a, product.b)} == {F32}
    split = SPLITS.get(product.precision) if are_f32 and type_ is F32 else None

    def total(run: Run, op: Op) -> Term:
        terms, precision = run.terms, split.precision if split else product.precision

        def dot(*pair: Term) -> Term:
            factors = [
                terms.view(_factor(terms, term, side, precision, product.variant, type_), wiring)
                for term, side, wiring in zip(pair, (product.a, product.b), wirings, strict=True)
            ]
            return terms.fold(add, depth, terms.scalar(multiply, *factors))

        a, b = first.elements(run, op), second.elements(run, op)
        return split_product(terms, split, a, b, dot) if split else dot(a, b)

    return total


def _holds_all(wide: Type | None, narrow: Type | None) -> bool:
    """Whether each float of one type is one of the other. More bits need not give more range."""
    if wide is F16 and "E8M0" in str(narrow):
        return False
    return width_of(narrow) < width_of(wide) >= width_of(BF16)


def _factor(
    terms: Terms, term: Term, side: Factor, precision: str, variant: Attributes, type_: Type
) -> Term:
    """An element as the dot multiplies it, in the accumulator's type."""
    # A dot widens its factors exactly, so a widening before it changes nothing.
    while op_of(cast := terms.unfold(term)) in _WIDENINGS:
        if not _holds_all(cast.head.type, cast.args[0].head.type):
            break
        term = cast.args[0]
    own = term.head.type
    rounding = precision if own is F32 and precision != "ieee" and not side.scale else None
    is_narrower = width_of(own) < width_of(type_) and is_integer(own) == is_integer(type_)
    if rounding or variant or not (own is type_ or is_narrower):
        return terms.make(head_of(heads.Function, type_, (rounding, variant, own)), (term,))
    if not is_integer(type_):
        return term if own is type_ else terms.scalar(scalars.EXTEND_FLOAT, term, type_=type_)
    extend = scalars.ZERO_EXTEND if side.is_unsigned else scalars.SIGN_EXTEND
    return terms.scalar(extend, term, type_=type_)


def _whole(form: Form, product: MatrixProduct, type_: Type) -> Callable[[Run, Op], Term]:
    types, sides = form.operand_types, (product.a, product.b)
    scales = [side.scale for side in sides if side.scale]
    shapes = (
        *(shape_of(types[side.operand]) for side in sides),
        *(view[1] if view else shape_of(types[operand]) for operand, view in scales),
    )
    is_rounded = any(getattr(types[side.operand], "element", None) is F32 for side in sides)
    formats = tuple((side.format, side.packed_axis, side.scale is None) for side in sides)
    key = formats, shapes, product.variant, is_rounded and product.precision
    head, bits = head_of(heads.ScaledProduct, type_, key), bits_of(types[product.c])

    def matrix(run: Run, op: Op, scale: Scale) -> Term:
        contents = contents_in(run, op.operands[scale.operand])
        return run.terms.view(contents, scale.as_matrix[0]) if scale.as_matrix else contents

    def total(run: Run, op: Op) -> Term:
        factors = [contents_in(run, op.operands[side.operand]) for side in sides]
        return run.terms.make(head, (*factors, *[matrix(run, op, s) for s in scales]), bits)

    return total

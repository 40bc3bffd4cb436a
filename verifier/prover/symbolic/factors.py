"""The numbers that a factor of a dot stands for, once they are decoded, unpacked and scaled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from verifier.ir.module import Form, Op
from verifier.ir.types import (
    BF16,
    F16,
    F32,
    I1,
    ScalarType,
    Shape,
    TensorType,
    Type,
    contents_of,
    shape_of,
)
from verifier.ops import scalars
from verifier.ops.attributes import unread
from verifier.ops.index_maps import IndexMap, axis_bits
from verifier.ops.meanings.on_tensors import Factor, MatrixProduct, ScaledUpcast, UnpackFp4
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import Term, constant, is_integer, width_of
from verifier.prover.symbolic.buffers import contents_in
from verifier.prover.symbolic.state import Run, Step, plans

_BYTE = ScalarType("i8")
_SCALE_OF_ONE = constant(127, _BYTE)
# Arguments: a byte, and whether the number is that in its high half.
_FP4 = head_of(heads.Function, ScalarType("f4E2M1FN"), "half of a byte")


class Matrix(NamedTuple):
    shape: Shape
    elements: Callable[[Run, Op], Term]


def _axes(shape: Shape) -> list[range]:
    """The index bits of each axis; none at all unless each size is a power of two."""
    return axis_bits(TensorType(shape, I1, None)) or []


def _stored(form: Form, position: int, packed_axis: int | None) -> Matrix | None:
    """An operand, with the two fp4 numbers of each byte side by side if it has a `packed_axis`."""
    type_ = form.operand_types[position]
    shape, axes = shape_of(type_), _axes(shape_of(type_))
    if not axes:
        return None
    if packed_axis is None:
        return Matrix(shape, lambda run, op: contents_in(run, op.operands[position]))
    if contents_of(type_) is not _BYTE or not -len(shape) <= packed_axis < len(shape):
        return None
    axis, half = packed_axis % len(shape), axes[packed_axis].start
    wiring = tuple(bit + (bit >= half) for bit in range(axes[0].stop))

    def elements(run: Run, op: Op) -> Term:
        terms, packed = run.terms, contents_in(run, op.operands[position])
        is_high = terms.view(terms.make(head_of(heads.Index, I1, 1), (), 1), (half,))
        return terms.make(_FP4, (terms.view(packed, wiring), is_high))

    return Matrix(tuple(size << (n == axis) for n, size in enumerate(shape)), elements)


def _grouping(scales: Shape, axes: Sequence[range]) -> IndexMap | None:
    """The view that repeats each scale for its neighbours, given the bits of each of their axes."""
    own = _axes(scales)
    if len(own) != len(axes) or any(len(a) > len(b) for a, b in zip(own, axes, strict=True)):
        return None
    highest = [whole[len(whole) - len(part) :] for part, whole in zip(own, axes, strict=True)]
    return tuple(bit for bits in reversed(highest) for bit in bits)


def _decoded(form: Form, side: Factor) -> Matrix | None:
    stored = _stored(form, side.operand, side.packed_axis)
    element = contents_of(form.operand_types[side.operand])
    if not stored or side.packed_axis is not None or side.format in (None, str(element)):
        return stored
    format_ = ScalarType(str(side.format))
    if not (is_integer(element) and format_.is_float and format_.width == width_of(element)):
        return None
    shape, bits = stored
    return Matrix(
        shape, lambda run, op: run.terms.scalar(scalars.BITCAST, bits(run, op), type_=format_)
    )


def matrix_of(form: Form, product: MatrixProduct, number: int, type_: Type) -> Matrix | None:
    """The first (0) or the second factor of a product in `type_`; None if it is not modelled."""
    side = (product.a, product.b)[number]
    numbers = _decoded(form, side)
    if not numbers or len(numbers.shape) < 2:
        return None
    if side.scale is None:
        return numbers
    position, as_matrix = side.scale
    scales, axes = form.operand_types[position], _axes(numbers.shape)
    if number:  # the scales of both sides have the depth last
        axes[-2:] = axes[-1], axes[-2]
    shape = as_matrix[1] if as_matrix else shape_of(scales)
    wiring = _grouping(shape, axes)
    if wiring is None or list(map(len, _axes(shape)[:-1])) != list(map(len, axes[:-1])):
        return None
    if type_ is not F32 or width_of(contents_of(scales)) != _BYTE.width:
        return None
    narrow = F16 if str(F16) in (product.a.format, product.b.format) else BF16
    head = head_of(heads.Scaled, F32, narrow, product.is_fast)

    def elements(run: Run, op: Op) -> Term:
        view, scale = run.terms.view, contents_in(run, op.operands[position])
        scale = view(view(scale, as_matrix[0]) if as_matrix else scale, wiring)
        unscaled = numbers.elements(run, op)
        return unscaled if scale is _SCALE_OF_ONE else run.terms.make(head, (unscaled, scale))

    return Matrix(numbers.shape, elements)


@plans(UnpackFp4)
def _unpack(form: Form, unpack: UnpackFp4) -> Step | None:
    numbers, result = _stored(form, 0, unpack.axis), form.result_types[0]
    if not numbers or numbers.shape != shape_of(result) or unread(form):
        return None

    def step(run: Run, op: Op) -> None:
        fp4 = numbers.elements(run, op)
        run.define(op, [run.terms.scalar(scalars.CONVERT_FLOAT, fp4, type_=result.scalar)])

    return step


@plans(ScaledUpcast)
def _scaled_upcast(form: Form, upcast: ScaledUpcast) -> Step | None:
    numbers, result = _stored(form, 0, upcast.packed_axis), form.result_types[0]
    wiring = _grouping(shape_of(form.operand_types[1]), _axes(shape_of(result)))
    if not numbers or numbers.shape != shape_of(result) or wiring is None or unread(form):
        return None
    head = head_of(heads.Scaled, result.scalar, result.scalar, True)

    def step(run: Run, op: Op) -> None:
        scale = run.terms.view(run.values[op.operands[1]], wiring)
        run.define(op, [run.terms.make(head, (numbers.elements(run, op), scale))])

    return step

"""Matrix products, and the packed and scaled numbers that they may take."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from verifier.ir.types import Type, contents_of
from verifier.ops.meanings.asynchronous import Issue, Queue
from verifier.ops.meanings.on_tensors import (
    Factor,
    MatrixProduct,
    Overflow,
    ScaledUpcast,
    UnpackFp4,
)
from verifier.replay.allocations import BufferView
from verifier.replay.handlers.local import read_buffer, write_buffer
from verifier.replay.handlers.reindexing import reindexed
from verifier.replay.interpreter import ConcreteRun, runs
from verifier.replay.number_formats import (
    Array,
    float_format,
    format_named,
    from_numbers,
    width_of,
    wrap,
)
from verifier.replay.pending import InFlight, pending_in
from verifier.replay.rounding import of_rounding
from verifier.replay.steps import ConcreteStep
from verifier.replay.tensors import Tensor, combined, either, unknown

# tf32 keeps ten bits of each factor, and no other reduced precision keeps fewer.
_REDUCED_PRECISION = 2.0**-9
_SCALE_BIAS = 127


@runs(MatrixProduct)
def _product(step: ConcreteStep, product: MatrixProduct) -> Sequence[Tensor | None]:
    if not step.is_enabled(product.predicate):
        return step.tokens()
    accumulator = step[product.c]
    if step.op.form.spec.effect and not isinstance(step.op.form.meaning, Issue):
        _finish_earlier(step, isinstance(accumulator, BufferView))
    if isinstance(accumulator, InFlight):  # dots keep their order
        accumulator = accumulator.value
    a, b = _factor(step, product.a, depth_axis=-1), _factor(step, product.b, depth_axis=-2)
    factor, element = (contents_of(step.type_of(each)) for each in (product.a.operand, product.c))
    if step.is_enabled(product.use_c):
        c = _contents(step, accumulator)
    else:
        c = Tensor(from_numbers(0, element)).spread(accumulator.shape)
    is_reduced = product.precision != "ieee" and width_of(factor) == 32
    result = multiply(step.run, a, b, c, element, is_reduced, product.overflow)
    if isinstance(accumulator, BufferView):
        write_buffer(step, accumulator, result)
        return step.tokens()
    return [result]


def _finish_earlier(step: ConcreteStep, in_tensor_memory: bool) -> None:
    """An MMA that is not asynchronous waits for those before it too."""
    pending = pending_in(step.run)
    pending.machine.finish_queue(
        pending.agent, Queue.TENSOR_CORE if in_tensor_memory else Queue.DOTS
    )
    pending.land_results()


def _contents(step: ConcreteStep, operand: Tensor | BufferView) -> Tensor:
    return read_buffer(step, operand) if isinstance(operand, BufferView) else operand


def multiply(
    run: ConcreteRun,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    element: Type,
    is_reduced: bool = False,
    overflow: Overflow = "wraps",
) -> Tensor:
    """`a @ b + c`, rounded once."""
    run.budget.spend(c.data.size * a.shape[-1] // (32 if float_format(element) else 2))
    poison = either(_reached(a.poison, b.poison), c.poison)
    floats = float_format(element)
    if floats is None:
        whole = _integer_product(a.data, b.data, c.data, width_of(element), overflow)
        return whole.marked(poison, either(unknown(_reached(a.doubt, b.doubt)), c.doubt))
    exact = a.data @ b.data + c.data
    data = floats.round(exact)
    infinite = [None if x.doubt is None else np.isinf(x.doubt) for x in (a, b)]
    doubt = either(unknown(_reached(*infinite)), c.doubt)
    if run.rival is not None:
        (size_a, doubt_a), (size_b, doubt_b) = _bounds(a), _bounds(b)
        precision = _REDUCED_PRECISION if is_reduced else 4 * floats.epsilon
        carried = (doubt_a + precision * size_a) @ (size_b + doubt_b) + size_a @ doubt_b
        # A product with an infinity takes its sign from a factor that may be in doubt.
        is_wild = ~np.isfinite(data) & (np.isfinite(exact) | (doubt_a.any() or doubt_b.any()))
        if is_reduced:
            is_wild = ~np.isfinite(data)
        doubt = either(doubt, carried, of_rounding(data, floats), unknown(is_wild))
    return Tensor(data, poison, doubt)


def _integer_product(a: Array, b: Array, c: Array, width: int, overflow: Overflow) -> Tensor:
    exact, most = a @ b + c, (1 << width - 1) - 1
    if overflow == "wraps" or width == 64:
        return Tensor(wrap(exact, width))
    if overflow == "open":
        return Tensor(wrap(exact, width), doubt=unknown(_may_overflow(a, b, c, most)))
    # Each instruction saturates its part of the sum, so terms of both signs leave it unknown.
    is_mixed = _may_overflow(a, b, c, most)
    if is_mixed.any():
        is_mixed = is_mixed & (abs(a) @ abs(b) != abs(a @ b))
    return Tensor(np.clip(exact, ~most, most), doubt=unknown(is_mixed))


def _may_overflow(a: Array, b: Array, c: Array, most: int) -> Array:
    """Where a partial sum of `a @ b + c` may be beyond `most`, of either sign."""
    if float(abs(a).max()) * float(abs(b).max()) * a.shape[-1] + abs(c).max() <= most:
        return np.zeros((), bool)
    return np.asarray(abs(a * 1.0) @ abs(b * 1.0) + abs(c) > most)


def _reached(in_a: Array | None, in_b: Array | None) -> Array | None:
    """The elements of the product that marked elements of its factors go into."""
    rows = None if in_a is None else in_a.any(axis=-1, keepdims=True)
    columns = None if in_b is None else in_b.any(axis=-2, keepdims=True)
    found: Array | None = either(rows, columns)
    return found


def _bounds(factor: Tensor) -> tuple[Array, Array]:
    data, _, doubt = factor.planes()
    return np.where(np.isfinite(data), abs(data), 0.0), np.where(np.isfinite(doubt), doubt, 0.0)


def _factor(step: ConcreteStep, side: Factor, depth_axis: int) -> Tensor:
    """The numbers that one side of a product stands for: decoded, unpacked and scaled."""
    factor = _contents(step, step[side.operand])
    are_bits = factor.data.dtype != float
    if side.format is None:
        is_unsigned = side.is_unsigned and are_bits
        return Tensor(factor.data & 0xFF, factor.poison, factor.doubt) if is_unsigned else factor
    if side.packed_axis is not None:
        factor = _unpacked(factor, side.packed_axis)
    elif (floats := format_named(side.format)) and are_bits:
        factor = Tensor(floats.decode(factor.data), factor.poison, factor.doubt)
    if side.scale is None:
        return factor
    scale = _scale(_contents(step, step[side.scale.operand]))
    if side.scale.as_matrix:
        scale = reindexed(scale, *side.scale.as_matrix)
    if depth_axis == -2:  # the scales of both sides have the depth last
        scale = scale.rearranged(lambda plane: plane.swapaxes(-1, -2))
    group = factor.shape[depth_axis] // scale.shape[depth_axis]
    scale = scale.rearranged(lambda plane: plane.repeat(group, depth_axis))
    doubt = (
        None
        if factor.doubt is None
        else np.nan_to_num(factor.doubt * abs(scale.data), nan=np.inf, posinf=np.inf)
    )
    return Tensor(
        factor.data * scale.data, either(factor.poison, scale.poison), either(doubt, scale.doubt)
    )


def _scale(scale: Tensor) -> Tensor:
    if scale.data.dtype == float:
        return Tensor(scale.data, scale.poison, unknown(scale.doubt))
    exponent = (scale.data & 0xFF) - _SCALE_BIAS
    # Targets without scaled MMA multiply in a 16-bit format, which a large exponent leaves.
    doubt = either(scale.doubt, unknown(abs(exponent) > 5))
    return Tensor(np.ldexp(1.0, exponent), scale.poison, doubt)


def _unpacked(packed: Tensor, axis: int) -> Tensor:
    """Each byte holds two fp4 numbers, the first in its low half."""
    axis %= packed.data.ndim
    halves = [
        Tensor(format_named("f4E2M1FN").decode(packed.data >> shift), packed.poison, packed.doubt)
        for shift in (0, 4)
    ]
    shape = tuple(size * (1 + (at == axis)) for at, size in enumerate(packed.shape))
    return combined(lambda *planes: np.stack(planes, axis + 1).reshape(shape), *halves)


@runs(UnpackFp4)
def _unpack(step: ConcreteStep, unpack: UnpackFp4) -> list[Tensor]:
    return [_unpacked(step.operands[0], unpack.axis)]


@runs(ScaledUpcast)
def _scaled_upcast(step: ConcreteStep, upcast: ScaledUpcast) -> list[Tensor]:
    numbers, scales = step.operands
    if upcast.packed_axis is not None:
        numbers = _unpacked(numbers, upcast.packed_axis)
    if scales.data.dtype == float:  # only the exponent is read
        exponents = format_named("bf16").encode(scales.data) >> 7
        scales = Tensor(exponents, scales.poison, scales.doubt)
    sizes = zip(numbers.shape, scales.shape, strict=True)
    groups = np.ix_(*[np.arange(whole) * own // whole for whole, own in sizes])
    scales = _scale(scales)[groups]
    data = format_named(str(step.result_type.scalar)).round(numbers.data * scales.data)
    doubt = either(unknown(numbers.doubt), unknown(scales.doubt))
    return [Tensor(data, either(numbers.poison, scales.poison), doubt)]

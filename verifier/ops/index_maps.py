"""Where a view op takes each element from.

Every size is a power of two, so a view only rewires the bits of the flat row-major index. A map
lists, for each bit of the source's index, the bit of the result's index that it copies, or a
constant. Transposing a 2x4 into a 4x2 is `(1, 2, 0)`; broadcasting a 2x1 to 2x4 is `(2,)`.

Each function gives one map for each result, or None if the shapes do not fit.
"""

from __future__ import annotations

from itertools import accumulate
from typing import TypeAlias

from verifier.encodings.gf2 import is_power_of_two, log2
from verifier.ir.module import Form
from verifier.ir.types import ShapedType, Type, shape_of

IndexMap: TypeAlias = tuple[int, ...]
ZERO, ONE = -1, -2


def axis_bits(type_: Type) -> list[range] | None:
    """The bits of the flat index that each axis has. A scalar has no axes."""
    shape = shape_of(type_)
    if not all(map(is_power_of_two, shape)):
        return None
    ends = list(accumulate(map(log2, reversed(shape)), initial=0))
    return [range(ends[axis - 1], ends[axis]) for axis in range(len(shape), 0, -1)]


def index_width(type_: Type) -> int | None:
    axes = axis_bits(type_)
    return None if axes is None else sum(map(len, axes))


def same_order(form: Form) -> list[IndexMap] | None:
    width = index_width(form.operand_types[0])
    if width is None or width != index_width(form.result_types[0]):
        return None
    return [tuple(range(width))]


def splat(form: Form) -> list[IndexMap] | None:
    return None if isinstance(form.operand_types[0], ShapedType) else [()]


def broadcast(form: Form) -> list[IndexMap] | None:
    source, result = axis_bits(form.operand_types[0]), axis_bits(form.result_types[0])
    if source is None or result is None or len(source) != len(result):
        return None
    kept = [(old, new) for old, new in zip(source, result, strict=True) if old]
    if any(len(old) != len(new) for old, new in kept):
        return None
    return [tuple(bit for _, new in reversed(kept) for bit in new)]


def transpose(form: Form) -> list[IndexMap] | None:
    source, result = axis_bits(form.operand_types[0]), axis_bits(form.result_types[0])
    order = form.attributes.get("order")
    if source is None or result is None or not isinstance(order, tuple):
        return None
    if not len(order) == len(source) == len(result) or set(order) != set(range(len(source))):
        return None
    moved = [result[order.index(axis)] for axis in range(len(source))]
    if list(map(len, moved)) != list(map(len, source)):
        return None
    return [tuple(bit for bits in reversed(moved) for bit in bits)]


def split(form: Form) -> list[IndexMap] | None:
    source, width = axis_bits(form.operand_types[0]), index_width(form.result_types[0])
    if not source or width is None or len(source[-1]) != 1 or sum(map(len, source)) != width + 1:
        return None
    return [(half, *range(width)) for half in (ZERO, ONE)]

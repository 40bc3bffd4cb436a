"""Boxes over a symbolic index: taking one, reading through it, and writing through it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from verifier.ir.module import Value
from verifier.ir.types import DYNAMIC, INDEX, ScalarType, Shape, TensorType, Type
from verifier.ops.meanings.on_memrefs import row_major
from verifier.prover.kernel.space import Space, index
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.tiles import Axis, Memref, Tile, known, packed

ZERO, ONE = index(0), index(1)
_SMALL_STRIDE = 2**20  # a product of two cannot wrap


class Box(NamedTuple):
    """A strided slice of a tensor. `kept` are the dimensions that the slice has."""

    offsets: Sequence[Term]
    sizes: Sequence[Term]
    strides: Sequence[Term]
    kept: Sequence[int]


def whole(buffer: Value | Term, shape: Sequence[Term], element_type: Type) -> Memref:
    axes = tuple(Axis(dim, ONE) for dim in range(len(shape)))
    return Memref(buffer, (ZERO,) * len(shape), axes, tuple(shape), element_type)


def static_shape(shape: Sequence[Term]) -> Shape:
    """The shape as a type has it."""
    return tuple(DYNAMIC if (n := known(size)) is None or n >> 63 else n for size in shape)


def array(space: Space, tile: Tile) -> Term:
    """The term of a tile that no value of the IR holds, and that so has no type yet."""
    element = tile.element.head.type
    assert element is not None
    return packed(space, tile, TensorType(static_shape(tile.shape), element, None))


def contiguous(space: Space, shape: Sequence[Term]) -> list[Term]:
    return row_major(shape, ONE, lambda a, b: space.compute("muli", a, b))


def fits(space: Space, box: Box, shape: Sequence[Term]) -> Term:
    """Sizes are compared as unsigned, which refuses negative ones too, and no sum can wrap."""
    conditions = []
    for offset, size, stride, extent in zip(*box[:3], shape, strict=True):
        room = space.compute("ceildivui", space.compute("subi", extent, offset), stride)
        both = [space.compute("ule", offset, extent), space.compute("ule", size, room)]
        conditions.append(
            space.select(space.compute("slt", ZERO, stride), space.all_of(both), TRUE)
        )
    return space.all_of(conditions)


def _plus_times(space: Space, start: Term, count: Term, step: Term) -> Term:
    return space.compute("addi", start, space.compute("muli", count, step))


def narrowed(space: Space, view: Memref, box: Box, may_escape: bool) -> Memref:
    """The box of the view. If it `may_escape` to other code, that can ask for each stride."""
    origin, axes = list(view.origin), []
    for dim, (along, step) in enumerate(view.axes):
        origin[along] = _plus_times(space, origin[along], box.offsets[dim], step)
        if dim in box.kept:
            stride = space.compute("muli", step, box.strides[dim])
            is_small = all(0 < (known(term) or 0) <= _SMALL_STRIDE for term in (stride, step))
            if not (is_small or may_escape):
                # With under two elements any stride is in bounds, even one that wraps to zero.
                is_used = space.compute("slt", ONE, box.sizes[dim])
                stride = step if stride is step else space.select(is_used, stride, ONE)
            axes.append(Axis(along, stride))
    shape = tuple(box.sizes[dim] for dim in box.kept)
    return view._replace(origin=tuple(origin), axes=tuple(axes), shape=shape)


def place_in_buffer(space: Space, view: Memref) -> list[Term]:
    """Where the view's element at the symbolic index lies."""
    place = list(view.origin)
    for dim, (along, stride) in enumerate(view.axes):
        place[along] = _plus_times(space, place[along], space.axis(dim), stride)
    return place


def places_in(space: Space, view: Memref, other: Memref) -> Iterator[list[Term]]:
    """Guesses at the element of a flat `view` that lies where the symbolic one of `other` does."""
    rank, is_shifted = len(view.axes), view.axes == other.axes
    (address,) = other.origin if is_shifted else place_in_buffer(space, other)
    distance = space.compute("subi", address, *view.origin)
    for first in dict.fromkeys((rank - 1, 0) if rank else ()):  # along one row, or across rows
        place, rest = space.axes(rank) if is_shifted else [ZERO] * rank, distance
        for dim in range(first, rank):
            steps, rest = (
                space.compute(x, rest, view.axes[dim].stride) for x in ("divsi", "remsi")
            )
            place[dim] = space.compute("addi", place[dim], steps)
        yield place


def read(space: Space, contents: Tile, view: Memref) -> Tile:
    return Tile(view.shape, space.placed(contents.element, place_in_buffer(space, view)))


def written(space: Space, contents: Tile, view: Memref, element: Term) -> Tile:
    """`contents` once the view, which must be in bounds, holds `element`."""
    distances = [space.compute("subi", space.axis(d), at) for d, at in enumerate(view.origin)]
    spanned = {axis.dim for axis in view.axes}
    is_hit = [space.compute("eq", far, ZERO) for d, far in enumerate(distances) if d not in spanned]
    place = []
    for (dim, stride), size in zip(view.axes, view.shape, strict=True):
        steps, extent = distances[dim], contents.shape[dim]
        if stride is not ONE:
            is_hit.append(space.compute("ult", steps, extent))
            steps, rest = divided(space, steps, stride, known(extent))
            is_hit.append(space.compute("eq", rest, ZERO))
        if size is not extent:
            is_hit.append(space.compute("ult", steps, size))
        place.append(steps)
    condition = space.all_of(is_hit)
    return contents._replace(
        element=space.select(condition, space.placed(element, place), contents.element)
    )


def divided(space: Space, number: Term, divisor: Term, bound: int | None) -> tuple[Term, Term]:
    """Quotient and remainder of a number below `bound`. A narrow division is far cheaper for Z3."""
    type_, largest = INDEX, known(divisor)
    if bound is not None and largest is not None and max(bound, largest) < 2**62:
        type_ = ScalarType(f"i{max(bound, largest).bit_length() + 1}")
    operands = [space.compute("extui", term, type_=type_) for term in (number, divisor)]
    quotient, remainder = (
        space.compute("extui", space.compute(name, *operands), type_=INDEX)
        for name in ("divui", "remui")
    )
    return quotient, remainder


def reshaped(space: Space, tile: Tile, old: Sequence[int], new: Sequence[int]) -> Tile:
    shape = tuple(map(index, new))
    if [size for size in old if size != 1] == [size for size in new if size != 1]:
        moving = (space.axis(dim) for dim, size in enumerate(new) if size != 1)
        return Tile(
            shape, space.placed(tile.element, [ZERO if n == 1 else next(moving) for n in old])
        )
    (position,) = place_in_buffer(
        space, Memref.flat(ZERO, ZERO, contiguous(space, shape), shape, INDEX)
    )
    place = []
    for size, stride in zip(old, row_major(old, 1, int.__mul__), strict=True):
        coordinate, position = divided(space, position, index(stride), size * stride)
        place.append(coordinate)
    return Tile(shape, space.placed(tile.element, place))

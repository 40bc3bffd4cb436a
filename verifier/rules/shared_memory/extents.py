"""Allocations, and the addresses that a view of one may name.

An address in shared memory is a byte. One in tensor memory is a 32-bit cell, numbered
`column * 128 + row`, so that a range of columns is a range of addresses.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from math import prod
from operator import and_, or_
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, encoding_of, gf2, layout_of, padded_offset
from verifier.encodings.layout import LinearLayout, flatten, unflatten
from verifier.encodings.tile import share_of_cta
from verifier.ir.module import Form, Op
from verifier.ir.types import MemDescType, ScalarType, Shape, Type, contents_of
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Reindex

ROWS = 128
HALF_ROW = 16  # a buffer of 64 rows has one half of each warp's 32, and starts at row 0 or 16
BOTH_HALVES = 3
UNBOUNDED = 1 << 62
_POINTER_BYTES = 8
_MOST_ADDRESSES = 1 << 22  # far more than a GPU has


class Memory(StrEnum):
    SHARED = "shared memory"
    TENSOR = "tensor memory"
    GLOBAL = "global memory"


@dataclass(eq=False, slots=True)
class Allocation:
    """A buffer, an op's scratch, or what an argument points to.

    One that is not `is_placed` has addresses of its own, from 0, and overlaps no other. `size` is
    a lower bound unless `is_sized`. `halves` has a bit for each half of the rows that it takes.
    """

    op: Op
    name: str
    memory: Memory
    start: int
    size: int
    is_placed: bool
    is_sized: bool = True
    is_scratch: bool = False
    halves: int = BOTH_HALVES


class BufferPart(NamedTuple):
    """Part of an allocation, within the addresses from `start` up to `end`.

    It is the box of `shape` at `origin` in the buffers of type `frame` that start at `base`. If it
    is not known which part it is, `base` is None.
    """

    allocation: Allocation
    start: int
    end: int
    base: int | None = None
    frame: MemDescType | None = None
    origin: Shape = ()
    shape: Shape = ()

    def blurred(self) -> BufferPart:
        return BufferPart(self.allocation, self.start, self.end)


class Geometry(NamedTuple):
    """One buffer of a type. `stride` is the distance to the next, and `size` has no last padding.

    `layout` is None where the elements are only known to lie somewhere within `size`.
    """

    rank: int
    stride: int
    size: int
    layout: LinearLayout | None
    has_half_rows: bool = False


@remembered()
def memory_of(type_: MemDescType) -> Memory:
    return Memory.TENSOR if "tensor_memory" in str(type_.space) else Memory.SHARED


def element_bytes(type_: Type) -> int:
    element = contents_of(type_)
    return max(element.width // 8, 1) if isinstance(element, ScalarType) else _POINTER_BYTES


@remembered()
def geometry_of(type_: MemDescType) -> Geometry | None:
    """None if the encoding is unknown or illegal."""
    try:
        encoding = encoding_of(type_.encoding)
    except NoLayoutError:
        return None
    try:
        layout = layout_of(type_)
    except NoLayoutError:
        layout = None
    if memory_of(type_) is Memory.TENSOR:
        if layout is None or "col" not in layout.bases:
            return None
        shares = prod(getattr(encoding, "split", ()))
        columns = -(-layout.count("col") // shares * element_bytes(type_) // 4)
        has_half_rows = not gf2.apply(layout.bases["row"], HALF_ROW)
        exact = layout if shares == 1 else None
        return Geometry(2, columns * ROWS, columns * ROWS, exact, has_half_rows)
    rank = min(encoding.rank, len(type_.shape))
    if layout is None and rank == 1 and encoding.ctas == 1:  # a row of three barriers, say
        return Geometry(0, element_bytes(type_), element_bytes(type_), None)
    if not encoding.rank == rank <= len(type_.alloc_shape) or min(type_.alloc_shape, default=1) < 1:
        return None
    shape = share_of_cta(type_.alloc_shape[len(type_.alloc_shape) - rank :], encoding.cga)
    count = (prod(shape) << getattr(encoding, "fp4_padded", 0)) // getattr(
        encoding, "partitions", 1
    )
    stride, size = padded_offset(type_, count), padded_offset(type_, count - 1) + 1
    exact = layout if layout and "partition" not in layout.bases else None
    return Geometry(rank, stride * element_bytes(type_), size * element_bytes(type_), exact)


def size_of(type_: MemDescType) -> int | None:
    """How many addresses all the buffers of the type take, in one CTA."""
    geometry = geometry_of(type_)
    if geometry is None:
        return None
    count = prod(type_.shape[: len(type_.shape) - geometry.rank])
    return (count - 1) * geometry.stride + geometry.size


def whole_view(allocation: Allocation, type_: MemDescType, base: int) -> BufferPart:
    size = size_of(type_)
    if size is None or base + size > allocation.start + allocation.size:
        return BufferPart(allocation, allocation.start, allocation.start + allocation.size)
    shape = type_.shape
    return _box(allocation, base, type_, (0,) * len(shape), shape)


def _box(
    allocation: Allocation, base: int, frame: MemDescType, origin: Shape, shape: Shape
) -> BufferPart:
    geometry = geometry_of(frame)
    assert geometry is not None
    lead = len(shape) - geometry.rank
    start, end = 0, geometry.size
    if shape[lead:] != frame.alloc_shape[len(frame.alloc_shape) - geometry.rank :]:
        slots = _slots(geometry.layout, origin[lead:], shape[lead:])
        if slots is None:
            return BufferPart(allocation, base, base + (size_of(frame) or 0))
        varying = reduce(or_, slots[1], 0)
        start, last = _addresses_of_slots(frame, [slots[0] & ~varying, slots[0] | varying])
        end = last + unit_of(frame)
    end += (prod(shape[:lead]) - 1) * geometry.stride
    return BufferPart(allocation, base + start, base + end, base, frame, origin, shape)


def _slots(
    layout: LinearLayout | None, origin: Shape, shape: Shape
) -> tuple[int, list[int]] | None:
    """The slot of a box's first element, and what each bit of an index into the box XORs in."""
    if layout is None or len(shape) != len(layout.shape):
        return None
    for at, size, whole in zip(origin, shape, layout.shape, strict=True):
        if not gf2.is_power_of_two(size) or at % size or not 0 <= at <= whole - size:
            return None
    steps = [unflatten(bit, shape) for bit in gf2.identity(gf2.log2(prod(shape)))]
    slots = [layout.slot_of(element) for element in (origin, *steps)]
    # A CTA's own addresses come from the inputs below `block`.
    within = (1 << len(layout.matrix) - len(layout.bases.get("block", ()))) - 1
    found = [slot & within for slot in slots if slot is not None]
    return (found[0], found[1:]) if len(found) == len(slots) else None


def unit_of(frame: MemDescType) -> int:
    """How many addresses one element takes."""
    return 1 if memory_of(frame) is Memory.TENSOR else element_bytes(frame)


def _addresses_of_slots(frame: MemDescType, slots: list[int]) -> list[int]:
    size = element_bytes(frame)
    if memory_of(frame) is Memory.TENSOR:
        return [slot // ROWS * size // 4 * ROWS + slot % ROWS for slot in slots]
    if getattr(encoding_of(frame.encoding), "padding", ()):
        slots = [padded_offset(frame, slot) for slot in slots]
    return [slot * size for slot in slots]


def images(first: int, steps: Sequence[int]) -> list[int]:
    """`first`, XORed with each subset of `steps`, in the order of the subsets' bits."""
    found = [first]
    for step in steps:
        found += [each ^ step for each in found]
    return found


@remembered(32)
def element_addresses(view: BufferPart, is_sample: bool = False) -> Sequence[int] | None:
    """The first address of each element, in row-major order, if the view lies in one buffer.

    A sample has only the first element, and those whose index is a power of two.
    """
    if view.frame is None or view.base is None:
        return None
    offsets = _element_offsets(view.frame, view.origin, view.shape, is_sample)
    return offsets and array("q", map(_origin_of(view).__add__, offsets))


def _origin_of(view: BufferPart) -> int:
    """The address from which the offsets of its elements count."""
    assert view.base is not None
    return view.base + HALF_ROW * (view.allocation.halves == 2)


def _element_offsets(
    frame: MemDescType, origin: Shape, shape: Shape, is_sample: bool
) -> list[int] | None:
    if (geometry := geometry_of(frame)) is None or prod(shape) > 1 << 18:
        return None
    lead = len(shape) - geometry.rank
    slots = _slots(geometry.layout, origin[lead:], shape[lead:])
    if slots is None or prod(shape[:lead]) > 1:
        return None
    first, steps = slots
    found = [first ^ step for step in (0, *steps)] if is_sample else images(first, steps)
    return _addresses_of_slots(frame, found)


def derived(view: BufferPart, form: Form, indices: Sequence[int | None]) -> BufferPart:
    """The result of a view op on `view`. An index that is not known is None."""
    result, meaning = form.result_types[0], form.meaning
    frame, base, allocation = view.frame, view.base, view.allocation
    if not isinstance(result, MemDescType):
        return view.blurred()
    if frame is None or base is None or geometry_of(result) is None:
        may_grow = meaning is None and (size_of(result) or UNBOUNDED) > view.end - view.start
        return (
            BufferPart(allocation, view.start, allocation.start + allocation.size)
            if may_grow
            else view.blurred()
        )
    if isinstance(meaning, Slice):
        return _sliced(view, frame, base, result, meaning.offsets or indices)
    if not isinstance(meaning, Reindex):
        return whole_view(allocation, result, view.start)
    order = form.attributes.get("order")
    axes = list(range(len(result.shape)))
    if (
        isinstance(order, tuple)
        and set(order) == set(axes)
        and len(order) == len(axes) == len(view.origin)
    ):
        origin = tuple(view.origin[axis] for axis in order)
        return _box(allocation, base, result, origin, result.shape)
    is_whole = view.end - view.start == size_of(result)
    return whole_view(allocation, result, view.start) if is_whole else view.blurred()


def _sliced(
    view: BufferPart,
    frame: MemDescType,
    base: int,
    result: MemDescType,
    offsets: Sequence[int | None],
) -> BufferPart:
    geometry, rank = geometry_of(frame), len(view.shape)
    assert geometry is not None
    shape = (1,) * (rank - len(result.shape)) + result.shape
    known = [at for at in offsets if at is not None]
    starts = [0] * (rank - len(offsets)) * bool(len(offsets) == len(result.shape) > 1) + known
    starts += [0] * (rank - len(starts))
    if len(known) < len(offsets) or not len(starts) == len(shape) == rank:
        return view.blurred()
    if any(
        not 0 <= at <= old - new for at, old, new in zip(starts, view.shape, shape, strict=True)
    ):
        return view.blurred()
    lead = rank - geometry.rank
    base += flatten(starts[:lead], view.shape[:lead]) * geometry.stride
    origin = (0,) * lead + tuple(a + b for a, b in zip(view.origin, starts, strict=True))[lead:]
    box = _box(view.allocation, base, frame, origin, shape)
    if box.base is None:
        return view.blurred()
    is_whole = result.alloc_shape[-len(result.shape) :] == result.shape
    if is_whole and memory_of(result) is Memory.SHARED and size_of(result) == box.end - box.start:
        return whole_view(view.allocation, result, box.start)
    kept = max(len(result.shape), geometry.rank)
    return box._replace(origin=origin[rank - kept :], shape=shape[rank - kept :])


def is_dense(view: BufferPart) -> bool:
    """Whether the view has every address of its range, padding and the other half of rows apart."""
    if view.base is None or view.frame is None:
        return view.base is not None
    geometry = geometry_of(view.frame)
    assert geometry is not None
    buffer = view.frame.alloc_shape[len(view.frame.alloc_shape) - geometry.rank :]
    return view.shape[len(view.shape) - geometry.rank :] == buffer


def common_address(first: BufferPart, second: BufferPart) -> int | None:
    """An address that both views may name. Both do name it, unless the `base` of one is None."""
    one, other = first.allocation, second.allocation
    if first.start >= second.end or second.start >= first.end:
        return None
    if one is not other and not (one.is_placed and other.is_placed and one.memory is other.memory):
        return None
    if not one.halves & other.halves:
        return None
    if first.base is None or second.base is None or (is_dense(first) and is_dense(second)):
        return max(first.start, second.start) + HALF_ROW * (one.halves & other.halves == 2)
    return _common_address(first, second)


@remembered(1024)
def _common_address(first: BufferPart, second: BufferPart) -> int | None:
    sides = _addresses(first), _addresses(second)
    low = max(start for start, _ in sides)
    both = reduce(and_, [bits >> low - start for start, bits in sides])
    return low + (both & -both).bit_length() - 1 if both else None


def _addresses(view: BufferPart) -> tuple[int, int]:
    """The first address that the view may name, and from there a bit for each that it may."""
    is_sparse = view.frame and not is_dense(view)
    if is_sparse and (found := _offset_bits(view.frame, view.origin, view.shape)):
        return _origin_of(view) + found[0], found[1]
    return view.start, (1 << min(view.end - view.start, _MOST_ADDRESSES)) - 1


@remembered(256)
def _offset_bits(frame: MemDescType, origin: Shape, shape: Shape) -> tuple[int, int] | None:
    offsets = _element_offsets(frame, origin, shape, False)
    if offsets is None or (last := max(offsets)) - (first := min(offsets)) > _MOST_ADDRESSES:
        return None
    digits = bytearray(b"0" * (last - first + 1))
    for offset in offsets:
        digits[last - offset] = ord("1")
    # Elements do not overlap, so the product repeats each one's bit for all its addresses.
    return first, int(digits, 2) * ((1 << unit_of(frame)) - 1)


def covers(outer: BufferPart, inner: BufferPart) -> bool:
    """Whether `outer` certainly names every address that `inner` may name."""
    if outer.base is None or outer.allocation is not inner.allocation:
        return False
    return outer == inner or (
        outer.start <= inner.start and inner.end <= outer.end and is_dense(outer)
    )


def spell_address(memory: Memory, address: int) -> str:
    if memory is Memory.TENSOR:
        return "column {}, row {}".format(*divmod(address, ROWS))
    return f"byte {address}"

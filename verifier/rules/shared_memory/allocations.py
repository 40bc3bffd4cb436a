"""Reads where a buffer or an op's scratch was placed, from the attributes that say so."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, gf2, layout_of
from verifier.encodings.conversions import shuffle_obstacle, stays_within
from verifier.ir.module import Form, Op, Value
from verifier.ir.types import MemDescType, TensorType, Type, shape_of
from verifier.ops.conduct import conduct_of
from verifier.ops.meanings.control_flow import Call, Fork, Function, Identity
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.meanings.on_tensors import Gather, Histogram, Reduce, Scan
from verifier.ops.spec import integer
from verifier.rules.shared_memory.extents import (
    BOTH_HALVES,
    ROWS,
    UNBOUNDED,
    Allocation,
    BufferPart,
    Memory,
    element_bytes,
    geometry_of,
    memory_of,
    size_of,
    whole_view,
)

OFFSET, SIZE = "allocation.offset", "allocation.size"
COLUMN, ROW = "tensor_memory_col_offset", "tensor_memory_row_offset"
_TENSOR_MAP_BYTES = 128
_WIDEST_WARP = 64


def has_scratch(form: Form) -> bool:
    """Whether the op borrows shared memory while it runs. A call's offset is its callee's base."""
    return integer(form, OFFSET) is not None and not isinstance(form.meaning, Allocate | Call)


def buffer_views(op: Op, value: Value, base: int) -> tuple[BufferPart, ...]:
    """All of the buffer `value`, in a function whose shared memory starts at `base`.

    A partitioned buffer has a view for each piece. An argument's buffer is not placed.
    """
    type_ = value.type
    assert isinstance(type_, MemDescType)
    memory, size, halves = memory_of(type_), size_of(type_), BOTH_HALVES
    attributes = op.form.attributes if value in op.results else {}
    offsets = attributes.get(COLUMN if memory is Memory.TENSOR else OFFSET)
    offsets = offsets if isinstance(offsets, tuple) else (offsets,)
    starts = [base + offset for offset in offsets if isinstance(offset, int)]
    if memory is Memory.TENSOR:
        starts, geometry = [(start - base) * ROWS for start in starts], geometry_of(type_)
        if starts and geometry and geometry.has_half_rows:
            halves = 2 if attributes.get(ROW) else 1
    least = size or (1 if starts else UNBOUNDED)
    pieces = [
        Allocation(op, value.name, memory, start, least, bool(starts), size is not None)
        for start in starts or [0]
    ]
    for piece in pieces:
        piece.halves = halves
    return tuple(whole_view(piece, type_, piece.start) for piece in pieces)


def scratch_views(op: Op, base: int, warps: int) -> tuple[BufferPart, ...]:
    """The scratch of an op. Without a printed size: the part that it has, and all that it may."""
    start, size = base + op.form.attributes[OFFSET], integer(op.form, SIZE)
    least = size or least_scratch(op.form)
    allocation = Allocation(op, f"the scratch of {op.name}", Memory.SHARED, start, least, True)
    allocation.is_sized, allocation.is_scratch = size is not None, True
    certain, most = (
        BufferPart(allocation, start, start + least, start),
        size or _most_scratch(op, warps),
    )
    return (certain, BufferPart(allocation, start, start + most)) if most > least else (certain,)


def _bytes(types: Iterable[Type]) -> int:
    """Of one CTA's share of each tensor."""
    return sum(prod(shape_of(each)) * element_bytes(each) >> _split_bits(each) for each in types)


def _split_bits(type_: Type) -> int:
    try:
        return gf2.Span(layout_of(type_).bases["block"]).rank
    except NoLayoutError:
        return 0


def _most_scratch(op: Op, warps: int) -> int:
    form, meaning = op.form, op.form.meaning
    if isinstance(meaning, Function):  # a byte for each warp of its partitions
        forks = [each.form.meaning for each in op.walk() if isinstance(each.form.meaning, Fork)]
        return max((sum(fork.warps) for fork in forks if isinstance(fork.warps, tuple)), default=1)  # type: ignore[arg-type]
    if isinstance(meaning, Fork):  # a buffer is captured as a pointer and an offset for each axis
        return sum(
            8 + 4 * len(each.shape) * (memory_of(each) is Memory.SHARED)
            if isinstance(each, MemDescType)
            else element_bytes(each.scalar)
            for each in form.operand_types
        )
    if conduct_of(form).has_warp_scratch:
        return _TENSOR_MAP_BYTES
    if isinstance(meaning, Reduce):
        return min(_bytes(form.result_types) * warps, _bytes(form.operand_types))
    if isinstance(meaning, Histogram):
        return max(_bytes(form.result_types), _WIDEST_WARP * 4)
    return _bytes(form.operand_types[:1] if isinstance(meaning, Gather) else form.result_types)


@remembered()
def least_scratch(form: Form) -> int:
    """Each round of a conversion passes at least one element of each thread that has its own."""
    if not isinstance(form.meaning, Identity):
        return 1
    try:
        bases = layout_of(form.operand_types[0]).bases
    except NoLayoutError:
        return 1
    return element_bytes(form.operand_types[0]) << gf2.Span(bases["lane"] + bases["warp"]).rank


@remembered()
def has_barrier_inside(form: Form) -> bool:
    """Whether all threads surely meet between the writes to the op's scratch and the reads.

    The lowering decides that from the op and its layouts: an offset alone shows nothing.
    """
    meaning = form.meaning
    try:
        if isinstance(meaning, Reduce | Scan):
            return _spans_warps(form.operand_types[0], meaning.axis)
        if isinstance(meaning, Gather):
            return not _gathers_in_warp(form, meaning.axis)
        if isinstance(meaning, Identity):
            return not (_syncs_each_warp(form) or _may_be_shuffled(form))
    except (NoLayoutError, LookupError):
        return False
    is_atomic = "sem" in form.attributes or any(use.is_atomic for use in conduct_of(form).uses)
    return isinstance(meaning, Histogram | Fork | Function) or (
        is_atomic and bool(form.result_types)
    )


@remembered()
def may_have_barrier_inside(form: Form) -> bool:
    """For an op with scratch and no sure barrier: whether its lowering is not known to lack one."""
    try:
        for type_ in (*form.operand_types, *form.result_types):
            if isinstance(type_, TensorType):
                layout_of(type_)
    except NoLayoutError:
        return True
    if isinstance(form.meaning, Identity):
        return _may_be_shuffled(form)
    return bool(form.effect) and not conduct_of(form).has_warp_scratch


def _spans_warps(type_: Type, axis: int) -> bool:
    along = layout_of(type_).component(axis).bases
    return any((*along["warp"], *along.get("block", ())))


def _gathers_in_warp(form: Form, axis: int) -> bool:
    """Whether each column lies in one warp, and in the same lanes for the source and the result."""
    types = form.operand_types[0], form.result_types[0]
    source, result = map(layout_of, types)
    return not any(_spans_warps(each, axis) for each in types) and all(
        source.component(other).bases.get(name) == result.component(other).bases.get(name)
        for other in range(len(source.shape))
        for name in ("lane", "warp", "block")
        if other != axis
    )


def _syncs_each_warp(conversion: Form) -> bool:
    """Whether it keeps each element in its warp, and has no copies in other warps."""
    source, result = (
        layout_of(each).bases for each in (*conversion.operand_types, *conversion.result_types)
    )
    is_kept = all(source.get(name) == result.get(name) for name in ("warp", "block"))
    return is_kept and not crosses_warps(conversion) and 0 not in source["warp"]


def _may_be_shuffled(form: Form) -> bool:
    """Whether the lowering of a conversion may need no scratch, and so no barrier."""
    source, result = (layout_of(t).bases for t in (*form.operand_types, *form.result_types))
    if crosses_warps(form):
        return False
    if source.get("block") != result.get("block") or _syncs_each_warp(form):
        return False
    return not shuffle_obstacle(source, result, "force_warp_shuffle" in form.attributes)


@remembered()
def crosses_warps(form: Form) -> bool:
    """Whether some warp surely needs an element that only other warps hold, and so scratch."""
    if not isinstance(meaning := form.meaning, Identity | Reduce):
        return False
    try:
        source = layout_of(form.operand_types[0])
        if isinstance(meaning, Identity):
            return not stays_within(source.bases, layout_of(form.result_types[0]).bases, "warp")
        along = source.component(meaning.axis).bases
        within = gf2.Span(along["register"] + along["lane"])
        return any(within.solve(move) is None for move in along["warp"])
    except (NoLayoutError, LookupError):
        return False

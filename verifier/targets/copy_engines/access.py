"""What an op does with a descriptor, whichever dialect it is of."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Form
from verifier.ir.types import (
    DescriptorType,
    MemDescType,
    ScalarType,
    ShapedType,
    TensorType,
    Type,
)
from verifier.ops.spec import DescriptorUse, spec_of

_POINTER_BITS = 64


class DescriptorAccess(NamedTuple):
    """What one op does with a descriptor.

    `tile` is the tensor or the buffer that is moved; creating a descriptor moves none.

    `rows` has the row numbers of a gather or a scatter.
    """

    op: str
    descriptor: DescriptorType
    tile: ShapedType | None = None
    rows: TensorType | None = None
    fills_with_nan: bool = False

    @property
    def kind(self) -> DescriptorUse | None:
        return spec_of(self.op).descriptor_use

    @property
    def is_by_rows(self) -> bool:
        return self.kind in ("gather", "scatter")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.tile or self.descriptor).shape

    @property
    def bits(self) -> int:
        return element_bits(self.descriptor)


def element_bits(type_: ShapedType) -> int:
    return type_.element.width if isinstance(type_.element, ScalarType) else _POINTER_BITS


@remembered(50_000)
def accesses_of(form: Form) -> tuple[DescriptorAccess, ...]:
    """Nothing for an op whose types are hidden, or not of the kinds that it takes."""
    if form.spec.descriptor_use is None:
        return ()
    types = form.operand_types + form.result_types
    descriptors = [type_ for type_ in types if isinstance(type_, DescriptorType)]
    tensors = [type_ for type_ in types if isinstance(type_, TensorType)]
    buffers = [type_ for type_ in types if isinstance(type_, MemDescType)]
    if form.spec.descriptor_use == "creation":
        is_nan = form.attributes.get("padding") == "nan"
        return tuple(
            DescriptorAccess(form.name, each, fills_with_nan=is_nan) for each in descriptors
        )
    rows = tensors.pop(0) if tensors and "rows" in form.roles else None
    # TMA's barrier stands before its buffer, and TDM's after.
    tiles: list[MemDescType] | list[TensorType] = buffers or tensors
    tiles = tiles[-1:] if form.name.startswith("ttng.") else tiles
    pairs = zip(descriptors, tiles, strict=False)
    return tuple(DescriptorAccess(form.name, descriptor, tile, rows) for descriptor, tile in pairs)


@remembered()
def tile_fault(access: DescriptorAccess) -> str | None:
    """Why the tile is not what the descriptor moves, whatever the encodings are."""
    block, tile = access.descriptor, access.tile
    if not block.shape or min(block.shape + access.shape) < 1:
        return "a block and its tile need at least one dimension and one element"
    if tile is None:
        return None
    is_tensor = isinstance(tile, TensorType)
    if element_bits(tile) != access.bits or (
        is_tensor and tile.element != _signless(block.element)
    ):
        return f"the descriptor has {block.element} elements, and the tile has {tile.element}"
    if access.is_by_rows:
        return _rows_fault(access, tile)
    if tile.size != block.size or not tile.shape:
        return f"the descriptor moves {block.size} elements, and the tile has {tile.size}"
    return None


def stays_in_buffer(access: DescriptorAccess) -> bool:
    """Whether Triton lowers a TDM copy, and keeps it inside the buffer, though the two differ.

    A gather or a scatter takes its rows from the buffer. Any other copy moves the block.
    """
    block, tile = access.descriptor.shape, access.tile
    if not access.op.startswith("amdg.") or tile is None or element_bits(tile) != access.bits:
        return False
    if len(block) != len(tile.shape) or min(block + tile.shape, default=0) < 1:
        return False
    if access.is_by_rows:
        return len(block) == 2
    return block[0] < tile.shape[0] and block[1:] == tile.shape[1:]


def _rows_fault(access: DescriptorAccess, tile: ShapedType) -> str | None:
    block, kind = access.descriptor.shape, access.kind
    if len(block) != 2 or len(tile.shape) != 2:
        return f"a {kind} needs a block and a tile of rank 2"
    if block[1] != tile.shape[1]:
        return f"the descriptor's rows have {block[1]} elements, and the tile's {tile.shape[1]}"
    if access.op.startswith("amdg."):
        return None
    if access.rows is not None and access.rows.shape != tile.shape[:1]:
        return f"the tile has {tile.shape[0]} rows for {access.rows.size} row numbers"
    if block[0] != 1:
        return f"a {kind} needs a block of one row, not {block[0]}"
    if tile.shape[0] < 8 or block[1] * access.bits < 256 or access.bits > 32:
        return f"a {kind} needs at least 8 rows of 32 bytes, and elements of at most 32 bits"
    return None


def _signless(element: Type) -> Type:
    if not str(element).startswith(("si", "ui")):
        return element
    return ScalarType(str(element)[1:])

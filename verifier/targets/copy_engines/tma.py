"""NVIDIA's TMA, which moves one box at a time and can swizzle its rows."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from verifier.core.wording import spell_shape
from verifier.encodings import Encoding, Shared
from verifier.encodings.base import layout_for
from verifier.encodings.gf2 import log2
from verifier.encodings.shared import NvmmaShared, Swizzled
from verifier.encodings.spelling import attribute
from verifier.encodings.tile import Bases, share_of_cta
from verifier.ir.attributes import Attribute
from verifier.ir.types import Shape, TensorType
from verifier.targets.copy_engines.access import DescriptorAccess
from verifier.targets.copy_engines.addresses import Placement
from verifier.targets.copy_engines.engine import CopyEngine, share

_BOX_LIMIT = 256
_SWIZZLED_ROWS = 8
_LEAST_ROW_BYTES = 16  # an H100 faults with an illegal instruction below this
_COMPARED = {
    "swizzle": "swizzlingByteWidth",
    "transposed": "transposed",
    "bits": "elementBitWidth",
    "fp4_padded": "fp4Padded",
}


def box_of(shape: Shape, encoding: NvmmaShared) -> Shape:
    """What one instruction moves of a tile. A padded fp4 byte counts as two elements."""
    *outer, row = share(shape, encoding)
    row = 8 * encoding.swizzle // encoding.bits or min(row << encoding.fp4_padded, _BOX_LIMIT)
    return (*(min(size, _BOX_LIMIT) for size in outer), row)


class Tma(CopyEngine):
    name = "TMA"
    own_encoding = "#ttg.nvmma_shared"
    buffers = NvmmaShared
    alignment = 128

    def faults(self, access: DescriptorAccess, encoding: Encoding) -> Iterator[str]:
        block = access.descriptor.shape
        if len(block) > 5:
            yield f"a block has at most 5 dimensions, not {len(block)}"
        if not isinstance(encoding, NvmmaShared):
            is_plain = type(encoding) is Swizzled and encoding.max_phase == 1
            if access.tile is not None or not is_plain:
                yield f"it needs #ttg.nvmma_shared, not {encoding.name}"
            return
        # Up to 3.6, Triton sets the flag on every encoding of rank 1, where it means nothing.
        if encoding.transposed and len(block) > 1:
            yield "it cannot transpose"
        # Lowering fits the encoding's rank to the tile only where the two shapes differ.
        is_tensor = isinstance(access.tile, TensorType)
        if is_tensor and access.shape == block and encoding.rank != len(block):
            yield f"the encoding has rank {encoding.rank}, and the block has {len(block)}"
        if encoding.fp4_padded:
            yield from _fp4_faults(access, encoding)
        if encoding.swizzle:
            yield from _swizzle_faults(access, encoding)
        elif (row := share(block, encoding)[-1] * max(access.bits, 8) // 8) < _LEAST_ROW_BYTES:
            yield f"a CTA's row of {row} bytes is shorter than {_LEAST_ROW_BYTES}"
        if is_tensor and (reason := _box_fault(access, encoding, encoding)):
            yield reason

    def fallback(self, access: DescriptorAccess, cga: Bases) -> Attribute:
        rank = len(access.descriptor.shape)
        *outer, row = share_of_cta(((1,) * rank + access.shape)[-rank:], cga)
        fitting = (width for width in (128, 64, 32) if row * access.bits % (8 * width) == 0)
        more: dict[str, Attribute] = {"CGALayout": cga} if cga else {}
        return attribute(
            "#ttg.nvmma_shared",
            swizzlingByteWidth=next(fitting, 0) if prod(outer) >= _SWIZZLED_ROWS else 0,
            transposed=False,
            elementBitWidth=max(access.bits, 8),
            **more | ({"rank": rank} if rank != 2 else {}),
        )

    def arrangement(
        self, access: DescriptorAccess, encoding: Shared, buffer: Shared, read: Placement
    ) -> Placement | str:
        """Each box starts where the buffer has it, and is filled as the descriptor says."""
        assert isinstance(encoding, NvmmaShared)
        assert isinstance(buffer, NvmmaShared)
        if buffer.rank != len(access.shape):
            return f"its encoding has rank {buffer.rank}, and its shape has {len(access.shape)}"
        as_split = encoding.replace(rank=buffer.rank, cga=buffer.cga)
        if reason := _box_fault(access, encoding, as_split):
            return reason
        *outer, row = box_of(access.shape, as_split)
        box = (*outer, row >> encoding.fp4_padded)
        inside = Placement.of(layout_for(encoding.replace(rank=len(box), cga=()), box))
        steps = (
            step
            for dim in reversed(range(len(box)))
            for step in inside.along(dim) + read.along(dim)[log2(box[dim]) :]
        )
        return Placement(read.shape, tuple(steps)[: len(read.steps)])

    def mismatch(self, encoding: Shared, buffer: Shared) -> str | None:
        assert isinstance(encoding, NvmmaShared)
        assert isinstance(buffer, NvmmaShared)
        if buffer.rank == 1:
            buffer = buffer.replace(transposed=encoding.transposed)
        keys = [
            k for name, k in _COMPARED.items() if getattr(encoding, name) != getattr(buffer, name)
        ]
        return f"descriptor and buffer differ in {' and '.join(keys)}" if keys else None


def _fp4_faults(access: DescriptorAccess, encoding: NvmmaShared) -> Iterator[str]:
    if encoding.swizzle != 128 or access.bits != 8:
        yield "fp4 padding needs the 128-byte swizzle, and elements of one byte"
    if access.kind not in ("load", "creation") or access.descriptor.im2col:
        yield "only a plain load can pad fp4 values"


def _swizzle_faults(access: DescriptorAccess, encoding: NvmmaShared) -> Iterator[str]:
    width, bits = encoding.swizzle, max(access.bits, 8)
    if encoding.bits != bits:
        row = width * bits // encoding.bits
        yield (
            f"elementBitWidth is {encoding.bits} for {access.descriptor.element} elements, which"
            f" makes the box {row} bytes wide under a {width}-byte swizzle"
        )
    for shape in (access.descriptor.shape, access.shape):
        row = (share(shape, encoding)[-1] << encoding.fp4_padded) * bits // 8
        if row < width:
            yield f"a CTA's row of {row} bytes is shorter than the {width}-byte swizzle"
    rows = prod(box_of(access.shape, encoding)[:-1])
    if access.tile is not None and rows < _SWIZZLED_ROWS:
        yield f"a swizzle needs {_SWIZZLED_ROWS} rows in each CTA, and the tile has {rows}"


def _box_fault(access: DescriptorAccess, encoding: NvmmaShared, buffer: NvmmaShared) -> str | None:
    """The tensor map takes its box from the descriptor, and the instructions from the buffer."""
    block, tile = access.descriptor.shape, access.shape
    moved, expected = box_of(block, encoding), box_of(tile, buffer)
    if access.is_by_rows:
        tile, expected = block, (1, expected[-1])
    if _index_bits(moved, block, encoding) == _index_bits(expected, tile, buffer):
        return None
    box, room = spell_shape(moved), spell_shape(expected)
    return f"the descriptor's box is {box}, and the buffer has room for {room}"


def _index_bits(box: Shape, shape: Shape, encoding: NvmmaShared) -> int:
    """The bits of the row-major index that vary within a box; they do not depend on the rank."""
    box = (*box[:-1], box[-1] >> encoding.fp4_padded)
    return sum((size - 1) * prod(shape[dim + 1 :]) for dim, size in enumerate(box))


TMA = Tma()

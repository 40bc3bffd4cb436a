"""AMD's TDM, which writes rows in order and can skip a fixed gap after a fixed number of bytes."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.descriptors.access import Access
from verifier.descriptors.addresses import Placement
from verifier.descriptors.backend import Backend, cga_of, share, spelt
from verifier.encodings import Encoding, LinearLayout, Shared
from verifier.encodings.base import layout_for
from verifier.encodings.shared import Padded, Partitioned, Swizzled
from verifier.encodings.spelling import attribute
from verifier.encodings.tile import Bases, extent, row_major, share_of_cta
from verifier.ir.attributes import NO_ENTRIES, Attribute, Dictionary, Named, Phrase, Word
from verifier.ir.types import MemDescType, Shape

# In bytes. The hardware has 3 bits for the interval's logarithm, and 7 for the pad in words.
_INTERVALS = range(8, 1024 + 1)
_PADS = range(4, 512 + 1)
_FALLBACK_PAD = 16
_LARGEST_SIZE = 65535


def _rows_in_order(shape: Shape, cga: Bases) -> LinearLayout:
    return layout_for(Swizzled(len(shape), 1, 1, 1, row_major(len(shape)), cga), shape)


class Amd(Backend):
    engine = "TDM"
    target = "hip:"
    dialects = ("amdg.",)

    def faults(self, access: Access, encoding: Encoding) -> Iterator[str]:
        block = access.descriptor.shape
        if len(block) > 5 or max(block) > _LARGEST_SIZE:
            yield f"a block has at most 5 dimensions, of at most {_LARGEST_SIZE} elements each"
        if access.kind == "reduction":
            yield "it cannot reduce"
        if access.fills_with_nan:
            yield "it fills what is out of bounds with zeros, and not with NaN"
        if access.tile is not None and access.descriptor.encoding is not None:
            yield from _rank_faults(access, encoding)
        if isinstance(encoding, Partitioned):
            is_explicit = isinstance(access.tile, MemDescType)
            if access.tile is not None and not (is_explicit and access.kind == "load"):
                yield "only an explicit load can fill a partitioned buffer"
            pieces, dim = encoding.partitions * encoding.groups, encoding.dim - encoding.rank
            block = tuple(n // pieces if d == dim else n for d, n in enumerate(block, -len(block)))
            encoding = encoding.inner
        if isinstance(encoding, Padded):
            yield from _order_faults(access, encoding, block)
            yield from _padding_faults(access, encoding)
        elif type(encoding) is not Swizzled:
            yield f"it needs #ttg.padded_shared or #ttg.swizzled_shared, not {encoding.name}"
        elif encoding.max_phase != 1:
            yield f"it cannot swizzle, and maxPhase is {encoding.max_phase}"
        elif encoding.order != row_major(encoding.rank):
            yield f"it writes rows in order, and the encoding has order {list(encoding.order)}"

    def fallback(self, access: Access, cga: Bases) -> Attribute:
        block = access.descriptor.shape
        order, row = row_major(len(block)), share_of_cta(block, cga)[-1]
        if row * access.bits // 8 not in _INTERVALS:
            more = {"CGALayout": cga} if cga else {}
            return attribute(Swizzled.name, vec=1, perPhase=1, maxPhase=1, order=order, **more)
        bases = _rows_in_order(block, cga).coordinate_bases()
        linear = Dictionary.of(bases if cga else {"order": order, "shape": block})
        pair = Phrase((row, Word(":"), Word("+"), 8 * _FALLBACK_PAD // access.bits))
        return Named(Padded.name, (Phrase(((pair,), linear)),), NO_ENTRIES)

    def arrangement(
        self, access: Access, encoding: Shared, buffer: Shared, read: Placement
    ) -> Placement | str:
        block = access.descriptor.shape
        if isinstance(encoding, Partitioned):
            layout = layout_for(encoding, block[-encoding.rank :])
        elif access.is_by_rows:
            # The row numbers say which CTA takes a row; the descriptor splits only columns.
            rows = share(access.shape, buffer)[0], share(block, encoding)[1]
            if rows != share(access.shape, buffer):
                return f"the descriptor gives each CTA {spelt(rows)} of the tile, unlike the buffer"
            layout = _rows_in_order(access.shape, cga_of(buffer, 2))
        else:
            layout = _rows_in_order(block, cga_of(encoding, len(block)))
        return Placement.of(layout, encoding.padding)._replace(shape=read.shape)

    def mismatch(self, encoding: Shared, buffer: Shared) -> str | None:
        if encoding.name != buffer.name:
            return f"the descriptor has {encoding.name}, and the buffer has {buffer.name}"
        if encoding.padding != buffer.padding:
            return "descriptor and buffer differ in their padding"
        if isinstance(encoding, Swizzled) and isinstance(buffer, Swizzled):
            swizzles = {(each.vec, each.per_phase, each.max_phase) for each in (encoding, buffer)}
            return "descriptor and buffer differ in their swizzle" if len(swizzles) > 1 else None
        return None


def _rank_faults(access: Access, encoding: Encoding) -> Iterator[str]:
    block, tile = access.descriptor.shape, access.shape
    if encoding.rank != len(block):
        yield f"the encoding has rank {encoding.rank}, and the block has {len(block)}"
    if access.kind == "store" and len(tile) != len(block):
        yield f"a store needs a tile of the block's rank, {len(block)}"
    # Triton compares two padded encodings by their padding alone, and others by their order.
    is_free = len(tile) == len(block) or isinstance(encoding, Padded)
    if not is_free and block != (1,) * (len(block) - len(tile)) + tile:
        yield f"the tile {spelt(tile)} is not the block less some leading ones"


def _order_faults(access: Access, encoding: Padded, block: Shape) -> Iterator[str]:
    own = extent(encoding.offsets + encoding.cga, encoding.rank)
    if layout_for(encoding, own) is not _rows_in_order(own, cga_of(encoding, encoding.rank)):
        yield "it writes rows in order, and the encoding is not row-major"
    is_for_rows = (access.is_by_rows or access.tile is None) and own[-1] == block[-1]
    if _without_leading_ones(own) != _without_leading_ones(block) and not is_for_rows:
        yield f"the encoding is for shape {spelt(own)}, and the block is {spelt(block)}"


def _without_leading_ones(shape: Shape) -> Shape:
    return shape[next((dim for dim, size in enumerate(shape) if size > 1), len(shape)) :]


def _padding_faults(access: Access, encoding: Padded) -> Iterator[str]:
    if len(encoding.padding) > 1:
        yield f"it takes one interval and pad, not {len(encoding.padding)}"
    interval, pad = encoding.padding[0]
    for noun, count, limits in (("an interval", interval, _INTERVALS), ("a pad", pad, _PADS)):
        if (size := count * access.bits // 8) not in limits:
            yield f"it takes {noun} of {limits[0]} to {limits[-1]} bytes, not {size}"
    row = share(access.descriptor.shape, encoding)[-1]
    if access.kind in ("store", "scatter") and interval != row:
        yield f"a {access.kind} pads once in each row of {row}, and the interval is {interval}"
    if access.kind == "gather" and row % interval:
        yield f"a gather needs an interval that divides its row of {row}, not {interval}"

"""AMD's TDM, which writes rows in order and can skip a fixed gap after a fixed number of bytes."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.core.wording import spell_shape
from verifier.encodings import Encoding, LinearLayout, NoLayoutError, Shared, encoding_of
from verifier.encodings.base import layout_for
from verifier.encodings.shared import Padded, Partitioned, Swizzled
from verifier.encodings.spelling import attribute
from verifier.encodings.tile import Bases, row_major, share_of_cta
from verifier.ir.attributes import NO_ENTRIES, Attribute, Dictionary, Named, Phrase, Word
from verifier.ir.types import MemDescType, Shape
from verifier.targets.copy_engines.access import DescriptorAccess
from verifier.targets.copy_engines.addresses import Placement
from verifier.targets.copy_engines.engine import CopyEngine, cga_of, share

# In bytes. The hardware has 3 bits for the interval's logarithm, and 7 for the pad in words.
_INTERVALS = range(8, 1024 + 1)
_PADS = range(4, 512 + 1)
# A store ignores both fields: Triton widens each row by its pad, and has the engine clip it.
# Creating the descriptor still aborts unless the interval is 1 to 256 words.
_STORE_INTERVALS = range(4, 1024 + 1)
_FALLBACK_PAD = 16
_LARGEST_SIZE = 65535


def _rows_in_order(shape: Shape, cga: Bases) -> LinearLayout:
    return layout_for(Swizzled(len(shape), 1, 1, 1, row_major(len(shape)), cga), shape)


class Tdm(CopyEngine):
    name = "TDM"
    follows_buffer = True  # up to Triton 3.7, its descriptors have no encoding

    def faults(self, access: DescriptorAccess, encoding: Encoding) -> Iterator[str]:
        block = access.descriptor.shape
        if len(block) > 5 or max(block) > _LARGEST_SIZE:
            yield f"a block has at most 5 dimensions, of at most {_LARGEST_SIZE} elements each"
        if access.kind == "reduction":
            yield "it cannot reduce"
        if access.op == "amdg.async_tdm_scatter" and max(encoding.ctas, _buffer_ctas(access)) > 1:
            yield "it cannot scatter from several CTAs"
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
        elif not all(_is_row_major(encoding.order, shape) for shape in (block, access.shape)):
            yield f"it writes rows in order, and the encoding has order {list(encoding.order)}"

    def fallback(self, access: DescriptorAccess, cga: Bases) -> Attribute:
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
        self, access: DescriptorAccess, encoding: Shared, buffer: Shared, read: Placement
    ) -> Placement | str:
        block = access.descriptor.shape
        if isinstance(encoding, Partitioned):
            layout = layout_for(encoding, block[-encoding.rank :])
        elif access.is_by_rows:
            # Triton takes the rows and their split from the buffer, and only the padding from here.
            row = share(access.shape, buffer)[1]
            if any(row % interval for interval, _ in encoding.padding):
                return f"the descriptor's interval does not divide a CTA's row of {row}"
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
            if cga_of(encoding, buffer.rank) != buffer.cga:
                return "descriptor and buffer differ in their split between CTAs"
            swizzles = {(each.vec, each.per_phase, each.max_phase) for each in (encoding, buffer)}
            return "descriptor and buffer differ in their swizzle" if len(swizzles) > 1 else None
        return None


def _buffer_ctas(access: DescriptorAccess) -> int:
    """A descriptor for one CTA may go with a buffer for all of the module's."""
    try:
        return encoding_of(access.tile.encoding).ctas if access.tile else 1
    except NoLayoutError:
        return 1  # the check of the buffer reports it


def _rank_faults(access: DescriptorAccess, encoding: Encoding) -> Iterator[str]:
    block, tile = access.descriptor.shape, access.shape
    if encoding.rank != len(block):
        yield f"the encoding has rank {encoding.rank}, and the block has {len(block)}"
    if access.kind == "store" and len(tile) != len(block):
        yield f"a store needs a tile of the block's rank, {len(block)}"
    # Triton compares two padded encodings by their padding alone, and others by their order.
    is_free = len(tile) == len(block) or isinstance(encoding, Padded)
    if not is_free and block != (1,) * (len(block) - len(tile)) + tile:
        yield f"the tile {spell_shape(tile)} is not the block less some leading ones"


def _is_row_major(order: Shape, shape: Shape) -> bool:
    """Whether `order` lists a tile row by row. A dimension of size 1 may stand anywhere in it."""
    sizes = ((1,) * len(order) + shape)[len(shape) :]
    dims = [dim for dim in order if sizes[dim] > 1]
    return dims == sorted(dims, reverse=True)


def _order_faults(access: DescriptorAccess, encoding: Padded, block: Shape) -> Iterator[str]:
    own = encoding.shape
    if layout_for(encoding, own) is not _rows_in_order(own, cga_of(encoding, encoding.rank)):
        yield "it writes rows in order, and the encoding is not row-major"
    # A load finds where each warp starts to write in this shape. No other access looks at it.
    if access.kind == "load" and not _starts_with(encoding, _without_leading_ones(block)):
        yield f"the encoding is for shape {spell_shape(own)}, and the block is {spell_shape(block)}"


def _starts_with(encoding: Padded, block: Shape) -> bool:
    """Whether the encoding's own shape is `block`, or else `block` with more rows after it."""
    own = _without_leading_ones(encoding.shape)
    if own == block or any(map(any, encoding.cga)):
        return own == block
    last = own[len(own) - len(block) :]
    return len(own) >= len(block) and last[1:] == block[1:] and last >= block


def _without_leading_ones(shape: Shape) -> Shape:
    return shape[next((dim for dim, size in enumerate(shape) if size > 1), len(shape)) :]


def _padding_faults(access: DescriptorAccess, encoding: Padded) -> Iterator[str]:
    if len(encoding.padding) > 1:
        yield f"it takes one interval and pad, not {len(encoding.padding)}"
    interval, pad = encoding.padding[0]
    fields = [("an interval", interval, _INTERVALS), ("a pad", pad, _PADS)]
    if access.kind not in ("load", "gather"):
        fields = [("an interval", interval, _STORE_INTERVALS)]
    for noun, count, limits in fields:
        if (size := count * access.bits // 8) not in limits:
            yield f"it takes {noun} of {limits[0]} to {limits[-1]} bytes, not {size}"
    row = share(access.descriptor.shape, encoding)[-1]
    if access.kind in ("store", "scatter"):
        if interval != row:
            yield f"a {access.kind} pads once in each row of {row}, and the interval is {interval}"
        if row + pad > _LARGEST_SIZE:
            yield f"a row and its pad have {row + pad} elements, and it takes {_LARGEST_SIZE}"
    if access.kind == "gather" and row % interval:
        yield f"a gather needs an interval that divides its row of {row}, not {interval}"


TDM = Tdm()

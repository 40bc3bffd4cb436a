"""The encodings of shared memory. Offsets count elements."""

from __future__ import annotations

from math import prod
from typing import Self

from verifier.encodings.base import Shared, encoding, inner_encoding, layout_for
from verifier.encodings.errors import IllegalEncodingError, UnknownEncodingError, require
from verifier.encodings.fields import Fields
from verifier.encodings.gf2 import identity, is_power_of_two, log2
from verifier.encodings.layout import LinearLayout, unflatten
from verifier.encodings.tile import (
    SHARED_INPUTS,
    Bases,
    LayoutDraft,
    extent,
    row_major,
    share_of_cta,
)
from verifier.ir.attributes import Phrase
from verifier.ir.types import Shape

_TMA_BOX_LIMIT = 256


@encoding("#ttg.swizzled_shared")
class Swizzled(Shared):
    """Rows in `order`, each with its groups of `vec` elements permuted by the row's phase."""

    __match_args__ = ("rank", "vec", "per_phase", "max_phase", "order", "cga")
    vec: int
    per_phase: int
    max_phase: int
    order: Shape

    @classmethod
    def read(cls, fields: Fields) -> Self:
        order = fields.order()
        swizzle = [fields.number(key) for key in ("vec", "perPhase", "maxPhase")]
        require(all(swizzle), f"vec, perPhase and maxPhase of {cls.name} must be positive")
        return cls(len(order), *swizzle, order, fields.cga())

    def phase(self, row: int) -> int:
        return row // self.per_phase % self.max_phase

    def swizzled_shape(self, shape: Shape) -> Shape:
        return share_of_cta(shape, self.cga)

    def layout(self, shape: Shape) -> LinearLayout:
        tile = LayoutDraft(shape, SHARED_INPUTS)
        tile.fill(self.order, self.swizzled_shape(shape))
        if self.rank >= 2:
            column, row = self.order[:2]
            for basis in tile.bases["offset"]:
                if basis[row]:
                    basis[column] = self.vec * self.phase(basis[row]) % tile.size[column]
        return tile.finish(self.order, self.cga)


@encoding("#ttg.amd_rotating_shared")
class Rotating(Swizzled):
    """As `swizzled_shared`, with the phases permuted anew in each block of rows."""

    def phase(self, row: int) -> int:
        return super().phase(row) ^ super().phase(row // self.max_phase)

    def swizzled_shape(self, shape: Shape) -> Shape:
        return shape if self.rank >= 2 else super().swizzled_shape(shape)


@encoding("#ttg.nvmma_shared")
class NvmmaShared(Shared):
    """What TMA writes and `wgmma` reads: boxes whose rows are swizzled over `swizzle` bytes."""

    __match_args__ = ("rank", "swizzle", "transposed", "bits", "fp4_padded", "cga")
    swizzle: int
    transposed: bool
    bits: int
    fp4_padded: bool

    @classmethod
    def read(cls, fields: Fields) -> Self:
        swizzle = fields.number("swizzlingByteWidth", among=(0, 32, 64, 128))
        transposed, bits = fields.flag("transposed"), fields.size("elementBitWidth")
        fields.check(bits <= 128, "elementBitWidth", "at most 128", bits)
        fields.written_rank()
        cga = fields.cga()
        require(fields.rank(2), f"{cls.name} needs rank 1 or more")
        return cls(fields.rank(), swizzle, transposed, bits, fields.flag("fp4Padded"), cga)

    def layout(self, shape: Shape) -> LinearLayout:
        dims = [*range(1, self.rank), 0] if self.transposed else list(range(self.rank))
        box = [min(size, _TMA_BOX_LIMIT) for size in share_of_cta(shape, self.cga)]
        tile = LayoutDraft(shape, SHARED_INPUTS)
        if not self.swizzle:
            box[dims[-1]] = min(box[dims[-1]], _TMA_BOX_LIMIT >> self.fp4_padded)
            tile.fill(reversed(dims), box)
            return tile.finish(row_major(self.rank), self.cga)
        atom = self._atom()
        require(
            share_of_cta(shape, self.cga)[dims[-1]] >= atom.size[1],
            f"a CTA's rows of shape {list(shape)} are shorter than {self.swizzle} swizzled bytes",
        )
        box[dims[-1]] = atom.size[1]
        rows, columns = prod(box[:-1]), box[-1]
        atom.shape = (columns, rows) if self.transposed else (rows, columns)
        if atom.shape[0] < 8 or atom.shape[1] < atom.size[1]:
            # Triton accepts such a type, and fails only if it is asked for the layout.
            raise UnknownEncodingError(f"shape {list(shape)} is too small for the swizzle pattern")
        atom.fill([0, 1], atom.shape)
        for index in atom.layout().bases["offset"]:
            digits = dict(zip(dims, unflatten(index, tuple(box[d] for d in dims)), strict=True))
            tile.bases["offset"].append([digits[dim] for dim in range(self.rank)])
        tile.size = box
        return tile.finish(range(self.rank), self.cga)

    def _atom(self) -> LayoutDraft:
        """Eight rows of `swizzle` bytes, which is where the pattern repeats."""
        width = 8 * self.swizzle // self.bits
        phases = [row * self.swizzle // 128 % (self.swizzle // 16) for row in (1, 2, 4)]
        bases = [(0, column) for column in identity(log2(width))]
        bases += [(1 << bit, 128 // self.bits * phase) for bit, phase in enumerate(phases)]
        if self.fp4_padded:  # of each sixteen bytes, the last eight are padding
            bases = [(row, column // 16 * 8 + column % 8) for row, column in bases]
        atom = LayoutDraft((8, width), SHARED_INPUTS)
        atom.outer({"offset": tuple(bases)})
        return atom


class _Written(Shared):
    """Bases as written, for exactly one shape."""

    offsets: Bases

    @property
    def shape(self) -> Shape:
        return extent(self.offsets + self.cga, self.rank)

    def layout(self, shape: Shape) -> LinearLayout:
        require(shape == self.shape, f"{self.name} is for {list(self.shape)}, not {list(shape)}")
        tile = LayoutDraft(shape, SHARED_INPUTS)
        tile.outer({"offset": self.offsets, "block": self.cga})
        return tile.layout()


@encoding("#ttg.shared_linear")
class SharedLinear(_Written):
    __match_args__ = ("rank", "offsets", "cga", "alignment")
    alignment: int

    @classmethod
    def read(cls, fields: Fields) -> Self:
        offsets, blocks = fields.bases("offset"), fields.bases("block", ())
        fields.check_cover(offsets + blocks)
        return cls(fields.rank(), offsets, blocks, fields.size("alignment"))


@encoding("#ttg.padded_shared")
class Padded(_Written):
    """A linear part, and then unused elements after every interval of offsets."""

    __match_args__ = ("rank", "offsets", "cga", "padding")

    @classmethod
    def read(cls, fields: Fields) -> Self:
        if "offset" in fields or "block" in fields:
            offsets, blocks = fields.bases("offset"), fields.bases("block")
            fields.check_cover(offsets + blocks)
        else:
            order, tile = fields.order(), LayoutDraft(fields.sizes("shape"), SHARED_INPUTS)
            tile.fill(order, tile.shape)
            offsets, blocks = tile.written("offset"), ()
        return cls(fields.rank(), offsets, blocks, _read_padding(fields))


def _read_padding(fields: Fields) -> tuple[tuple[int, int], ...]:
    match fields.unkeyed:
        case (Phrase(((_, *_) as written, _)),):
            pairs = [pair.parts if isinstance(pair, Phrase) else () for pair in written]
        case _:
            raise IllegalEncodingError(f"{fields.owner} must start with [interval:+pad, ...]")
    padding = []
    for pair in pairs:
        match pair:
            case (int(interval), ":", "+", int(pad)) if all(map(_is_pad, (interval, pad))):
                padding.append((int(interval), int(pad)))
            case _:
                raise IllegalEncodingError("an interval and its pad must be powers of two")
    require(len(dict(padding)) == len(padding), f"the intervals of {fields.owner} must differ")
    return tuple(padding)


def _is_pad(size: int) -> bool:
    return is_power_of_two(size) and size < 2**32


@encoding("#ttg.partitioned_shared")
class Partitioned(Shared):
    """Pieces along `dim`, each laid out as `inner`, dealt in turn to separate buffers."""

    __match_args__ = ("rank", "partitions", "groups", "dim", "inner", "cga", "padding")
    partitions: int
    groups: int
    dim: int
    inner: Shared

    @classmethod
    def read(cls, fields: Fields) -> Self:
        inner, dim = (
            inner_encoding(fields, "partitionLayout", Shared),
            fields.number("partitionDim"),
        )
        if isinstance(inner, Partitioned):
            raise UnknownEncodingError(f"{cls.name} within itself is unknown")
        fields.check(dim < inner.rank, "partitionDim", f"below the rank of {inner.rank}", dim)
        counts = fields.size("numPartitions"), fields.size("numGroups")
        return cls(inner.rank, *counts, dim, inner, inner.cga, inner.padding)

    def layout(self, shape: Shape) -> LinearLayout:
        pieces = self.partitions * self.groups
        require(shape[self.dim] >= pieces, f"shape {list(shape)} cannot be cut in {pieces} pieces")
        piece = (*shape[: self.dim], shape[self.dim] // pieces, *shape[self.dim + 1 :])
        if isinstance(self.inner, _Written) and self.inner.shape != piece:
            raise UnknownEncodingError(f"the partitionLayout is not for a piece of {list(piece)}")
        tile = LayoutDraft(shape, (*SHARED_INPUTS, "partition"))
        tile.outer(layout_for(self.inner, piece).coordinate_bases())
        tile.size = list(piece)
        tile.step("partition", self.dim, self.partitions)
        tile.step("offset", self.dim, self.groups)
        return tile.layout()

"""The register encodings of AMD's matrix cores."""

from __future__ import annotations

from typing import Self

from verifier.encodings.base import encoding
from verifier.encodings.distributed import Accumulator, DotOperand
from verifier.encodings.errors import UnknownEncodingError, require
from verifier.encodings.fields import Fields
from verifier.encodings.layout import LinearLayout
from verifier.encodings.tile import Bases, LayoutDraft, row_major, without_dim
from verifier.ir.types import Shape

_MFMA_SHAPES = ((32, 32), (16, 16), (4, 64), (64, 4))
_WMMA_SHAPES = ((16, 16), (32, 16))


@encoding("#ttg.amd_mfma")
class Mfma(Accumulator):
    """The result of a CDNA matrix instruction, over 64 lanes.

    Two older releases lay operands out differently, and their text tells them apart: 3.4 writes
    `versionMajor`, and both 3.4 and 3.5 leave K out of `instrShape`.
    """

    __match_args__ = (
        *("rank", "version", "in_34", "per_cta", "tiles"),
        *("instruction", "transposed", "bits", "cga"),
    )
    version: int
    in_34: bool
    per_cta: Shape
    tiles: Shape
    instruction: Shape
    transposed: bool
    bits: int

    @classmethod
    def read(cls, fields: Fields) -> Self:
        in_34 = "versionMajor" in fields
        version = fields.number("versionMajor" if in_34 else "version", 0)
        fields.ignore("versionMinor")
        fields.ignore("isTranspose")
        warps, tiles = _read_warps(fields)
        instruction, transposed = fields.numbers("instrShape"), fields.flag("isTransposed")
        if instruction[:2] not in _MFMA_SHAPES or (instruction[0] == 64 and not transposed):
            raise _unknown_instruction(fields, instruction)
        bits = 64 if str(fields.take("elementType", "")) == "f64" else 32
        bits = fields.number("elementBitWidth", bits, among=(32, 64))
        cga = fields.cga()
        return cls(len(warps), version, in_34, warps, tiles, instruction, transposed, bits, cga)

    def layout(self, shape: Shape) -> LinearLayout:
        order = n, m, *_ = row_major(self.rank)
        rows, columns = self.instruction[:2]
        along, across, width = (n, m, rows) if self.transposed else (m, n, columns)
        height = 1 if self.bits == 64 else 4
        tile = LayoutDraft(shape)
        tile.step("register", along, height)
        tile.step("lane", across, width)
        tile.step("lane", along, 64 // width)
        tile.step("register", along, rows * columns // (64 * height))
        _deal_to_warps(tile, self.per_cta, self.tiles)
        return tile.finish(order, self.cga)

    def operand_layout(self, operand: DotOperand, shape: Shape) -> LinearLayout:
        k, kept, *batch = operand.order
        width = self.instruction[operand.index]
        tile = LayoutDraft(shape)
        tile.step("register", k, operand.k_width)
        tile.step("lane", kept, width)
        tile.step("lane", k, 64 // width)
        if width == 64:
            tile.step("register", k, 16)
        tile.fill([k], shape)
        tile.step("register", kept, self.tiles[kept if len(self.instruction) > 2 else k])
        tile.steps("warp", row_major(self.rank), self.per_cta)
        return tile.finish((k, *batch, kept) if self.in_34 else operand.order, self.cga)


@encoding("#ttg.amd_wmma")
class Wmma(Accumulator):
    """The result of an RDNA matrix instruction, over 32 lanes.

    `placement` has the register and warp bases of `ctaLayout`, which count instruction tiles. Up to
    3.6, `per_cta` and `tiles` were written instead; they are empty for later releases.
    """

    __match_args__ = (
        *("rank", "version", "transposed", "instruction"),
        *("placement", "per_cta", "tiles", "cga"),
    )
    version: int
    transposed: bool
    instruction: Shape
    placement: tuple[Bases, Bases]
    per_cta: Shape
    tiles: Shape

    @classmethod
    def read(cls, fields: Fields) -> Self:
        version, transposed = fields.number("version"), fields.flag("isTranspose")
        fields.ignore("isTransposed")
        instruction = fields.numbers("instrShape", (16, 16, 16))
        if version not in (1, 2, 3):
            raise UnknownEncodingError(f"{cls.name} version {version} is unknown")
        if len(instruction) != 3 or instruction[:2] not in _WMMA_SHAPES:
            raise _unknown_instruction(fields, instruction)
        fields.written_rank()
        warps, tiles = _read_warps(fields) if "warpsPerCTA" in fields else ((), ())
        placement = _placement(warps, tiles) if warps else _read_placement(fields)
        cga = fields.cga()
        require(fields.rank(2) in (2, 3), f"{cls.name} needs rank 2 or 3")
        return cls(fields.rank(), version, transposed, instruction, placement, warps, tiles, cga)

    @property
    def hides_rank(self) -> bool:
        return self.rank == 2 and not (self.per_cta or any(self.placement) or self.cga)

    def layout(self, shape: Shape) -> LinearLayout:
        order = n, m, *_ = row_major(self.rank)
        along, across = (n, m) if self.transposed else (m, n)
        tile = LayoutDraft(shape)
        tile.step("lane", across, 16)
        if self.version == 1:
            tile.step("lane", along, 2)
            tile.step("register", along, 8)
        else:
            tile.step("register", along, 8)
            tile.step("lane", along, 2)
            tile.step("register", along, self.instruction[0] // 16)
        if self.per_cta:
            _deal_to_warps(tile, self.per_cta, self.tiles)
        else:
            tile.outer({"register": self.placement[0], "warp": self.placement[1]})
        return tile.finish(order, self.cga)

    def operand_layout(self, operand: DotOperand, shape: Shape) -> LinearLayout:
        k, kept, *_ = operand.order
        depth = self.instruction[2]
        if self.tiles[kept] > 1 if self.per_cta else operand.in_37:
            depth = max(depth, shape[k])
        tile = LayoutDraft(shape)
        tile.step("register", k, operand.k_width)
        tile.step("lane", kept, 16)
        if self.version == 1:
            tile.zero("lane", 2)
        else:
            tile.step("lane", k, 2)
        tile.step("register", k, depth // (2 * operand.k_width))
        tile.step("register", kept, self.instruction[operand.index ^ self.transposed] // 16)
        registers, warps = (without_dim(bases, k) for bases in self.placement)
        tile.outer({"register": tuple(filter(any, registers)), "warp": warps})
        splits_k = self.per_cta or operand.in_37
        return tile.finish(operand.order, self.cga if splits_k else without_dim(self.cga, k))


def _unknown_instruction(fields: Fields, instruction: Shape) -> UnknownEncodingError:
    return UnknownEncodingError(
        f"{fields.owner} with instrShape {list(instruction[:4])} is unknown"
    )


def _read_warps(fields: Fields) -> tuple[Shape, Shape]:
    warps = fields.sizes("warpsPerCTA")
    require(len(warps) in (2, 3), f"{fields.owner} needs rank 2 or 3")
    return warps, fields.sizes("tilesPerWarp", (1,) * len(warps))


def _read_placement(fields: Fields) -> tuple[Bases, Bases]:
    inner = fields.nested("ctaLayout")
    registers, warps = inner.bases("register", ()), inner.bases("warp", ())
    inner.close()
    if registers or warps:
        fields.fix_rank(inner.rank(), "ctaLayout")
        inner.check_cover(registers + warps)
    return registers, warps


def _placement(warps: Shape, tiles: Shape) -> tuple[Bases, Bases]:
    tile = LayoutDraft(warps)
    for dim in row_major(len(warps)):
        tile.step("register", dim, tiles[dim])
        tile.step("warp", dim, warps[dim])
    return tile.written("register"), tile.written("warp")


def _deal_to_warps(tile: LayoutDraft, warps: Shape, tiles: Shape) -> None:
    n, m, *batch = row_major(len(warps))
    tile.step("register", n, tiles[n])
    tile.step("warp", n, warps[n])
    # Over the whole shape, not one CTA's share: CTAs that split N leave duplicate registers.
    tile.fill([n], tile.shape)
    tile.step("register", m, tiles[m])
    tile.steps("warp", (m, *batch), warps)

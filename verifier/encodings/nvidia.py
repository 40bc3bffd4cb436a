"""The register encodings of NVIDIA's tensor cores."""

from __future__ import annotations

from typing import Self

from verifier.encodings.base import encoding
from verifier.encodings.distributed import Accumulator, DotOperand
from verifier.encodings.errors import UnknownEncodingError, require
from verifier.encodings.fields import Fields
from verifier.encodings.gf2 import is_power_of_two
from verifier.encodings.layout import LinearLayout
from verifier.encodings.tile import LayoutDraft, row_major, without_dim
from verifier.ir.types import Shape


@encoding("#ttg.nvidia_mma")
class NvidiaMma(Accumulator):
    """The result of `mma` (version 2) or of `wgmma` (version 3)."""

    __match_args__ = ("rank", "version", "minor", "per_cta", "instruction", "cga")
    version: int
    minor: int
    per_cta: Shape
    instruction: Shape

    @classmethod
    def read(cls, fields: Fields) -> Self:
        version, minor = fields.number("versionMajor"), fields.number("versionMinor", 0)
        warps, instruction = fields.sizes("warpsPerCTA"), fields.numbers("instrShape")
        require(len(warps) >= 2, f"{cls.name} needs rank 2 or more")
        fields.check(len(instruction) >= 2, "instrShape", "two sizes or more", instruction)
        mma = cls(len(warps), version, minor, warps, instruction, fields.cga())
        if version not in (2, 3) or mma.rank > (3 if version == 2 else 2):
            raise UnknownEncodingError(
                f"{cls.name} version {version} at rank {mma.rank} is unknown"
            )
        fields.check(
            all(map(is_power_of_two, mma._result)), "instrShape", "powers of two", instruction
        )
        return mma

    @property
    def _result(self) -> Shape:
        """The rows and columns that one warp's instruction gives."""
        return self.instruction[-2:] if self.version == 2 else self.instruction[:2]

    @property
    def _warp_order(self) -> Shape:
        return row_major(self.rank) if self.version == 2 else (0, 1)

    def layout(self, shape: Shape) -> LinearLayout:
        order = n, m, *_ = row_major(self.rank)
        rows, columns = self._result
        tile = _quads(shape, n, m, 2)
        tile.step("register", m, rows // 8)
        tile.step("register", n, columns // 8)
        tile.steps("warp", self._warp_order, self.per_cta)
        return tile.finish(order, self.cga)

    def check_operand(self, operand: DotOperand) -> None:
        super().check_operand(operand)
        require(self.version == 2 or operand.index == 0, "wgmma takes only operand 0 in registers")

    def operand_layout(self, operand: DotOperand, shape: Shape) -> LinearLayout:
        k, kept, *_ = operand.order
        rows = 16 if operand.in_37 else self._result[0]
        tile = _quads(shape, k, kept, operand.k_width)
        if operand.index == 0:
            tile.step("register", kept, rows // 8)
        if rows != 8:
            tile.step("register", k, 2)
        tile.steps("warp", self._warp_order, self.per_cta, copied=k)
        return tile.finish(operand.order, without_dim(self.cga, k))


def _quads(shape: Shape, along: int, across: int, width: int) -> LayoutDraft:
    """Eight lines of four lanes, each lane with `width` neighbouring elements."""
    tile = LayoutDraft(shape)
    tile.step("register", along, width)
    tile.step("lane", along, 4)
    tile.step("lane", across, 8)
    return tile

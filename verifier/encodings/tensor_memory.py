"""The encodings of Blackwell's tensor memory, which has 128 rows."""

from __future__ import annotations

from typing import Self

from verifier.encodings.base import TensorMemory, encoding
from verifier.encodings.errors import require
from verifier.encodings.fields import Fields
from verifier.encodings.layout import LinearLayout
from verifier.encodings.tile import Bases, LayoutDraft, share_of_cta
from verifier.ir.types import Shape

_INPUTS = ("row", "col", "block")


class _Split(TensorMemory):
    """Up to 3.7, CTAs were written as `split`, and their shares followed each other in columns."""

    split: Shape

    @staticmethod
    def read_ctas(fields: Fields) -> tuple[Shape, Bases]:
        fields.fix_rank(2, "a tensor-memory encoding")
        return (fields.size("CTASplitM", 1), fields.size("CTASplitN", 1)), fields.cga()

    @property
    def ctas(self) -> int:
        return super().ctas * self.split[0] * self.split[1]

    def unsplit_layout(self, shape: Shape) -> LinearLayout:
        raise NotImplementedError

    def layout(self, shape: Shape) -> LinearLayout:
        if self.split == (1, 1):
            return self.unsplit_layout(shape)
        share = tuple(max(1, size // n) for size, n in zip(shape, self.split, strict=True))
        tile = LayoutDraft(shape, _INPUTS)
        tile.outer(self.unsplit_layout(share).coordinate_bases())
        tile.steps("col", (0, 1), self.split)
        return tile.layout()


@encoding("#ttng.tensor_memory_encoding")
class TensorMemoryBlocks(_Split):
    """Blocks of an accumulator or an operand.

    Up to 3.5, `unpacked` was written for the `stride` that gives each element a 32-bit column.
    """

    __match_args__ = (
        "rows",
        "columns",
        "stride",
        "unpacked",
        "paired",
        "fp4_padded",
        "split",
        "cga",
    )
    rows: int
    columns: int
    stride: int
    unpacked: bool
    paired: bool
    fp4_padded: bool

    @classmethod
    def read(cls, fields: Fields) -> Self:
        block = fields.number("blockM", among=(64, 128)), fields.size("blockN")
        stride = fields.size("colStride", 1 if "unpacked" in fields else None)
        flags = map(fields.flag, ("unpacked", "twoCTAs", "fp4Padded"))
        return cls(*block, stride, *flags, *cls.read_ctas(fields))

    def holding(self, bits: int) -> Self:
        if not self.unpacked:
            return self
        require(bits in (8, 16, 32), f"an unpacked {self.name} cannot hold {bits}-bit elements")
        flags = False, self.paired, self.fp4_padded
        return type(self)(self.rows, self.columns, 32 // bits, *flags, self.split, self.cga)

    def unsplit_layout(self, shape: Shape) -> LinearLayout:
        share = share_of_cta(shape, self.cga)
        columns = min(self.columns, share[1])
        tile = LayoutDraft(shape, _INPUTS, filled="col")
        tile.zero("col", self.stride << self.fp4_padded)
        tile.step("col", 1, columns)
        tile.step("row", 0, self.rows)
        rows = tile.bases["row"]
        if self.rows == 64 and self.paired:
            rows.append(tile.bases["col"].pop() if tile.bases["col"] else [0, 0])
        elif self.rows == 64:
            # Each warp's 32 rows hold 16 of this block, and 16 of the next if there is one.
            if share[0] > 64 or share[1] > columns:
                tile.step("row", 0 if share[0] > 64 else 1, 2)
            else:
                tile.zero("row", 2)
            rows.insert(4, rows.pop())
        tile.fill([0, 1], share)
        tile.outer({"block": self.cga})
        return tile.layout()


@encoding("#ttng.tensor_memory_scales_encoding")
class TensorMemoryScales(_Split):
    """The scales of a block-scaled dot, with a copy for each warp."""

    __match_args__ = ("k_first", "split", "cga")
    k_first: bool

    @classmethod
    def read(cls, fields: Fields) -> Self:
        order = fields.take("blockRepOrder", "mnThenK")
        fields.check(order in ("mnThenK", "kThenMn"), "blockRepOrder", "mnThenK or kThenMn", order)
        return cls(order == "kThenMn", *cls.read_ctas(fields))

    def unsplit_layout(self, shape: Shape) -> LinearLayout:
        tile = LayoutDraft(shape, _INPUTS, filled="col")
        tile.step("row", 0, 32)
        tile.zero("row", 4)
        tile.step("col", 1, 4)
        tile.step("col", 0, 4 if share_of_cta(shape, self.cga)[0] > 64 else 2)
        layout = tile.finish([1, 0] if self.k_first else [0, 1], self.cga)
        columns = layout.bases["col"]
        while len(columns) > 2 and not columns[-1]:
            columns = columns[:-1]
        return layout.with_bases("col", columns)

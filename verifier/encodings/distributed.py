"""The register encodings that belong to no one vendor."""

from __future__ import annotations

from typing import Self

from verifier.encodings.base import Distributed, encoding, inner_encoding, layout_for
from verifier.encodings.errors import UnknownEncodingError, require
from verifier.encodings.fields import Fields
from verifier.encodings.layout import LinearLayout
from verifier.encodings.tile import THREAD_INPUTS, Bases, LayoutDraft, row_major, without_dim
from verifier.ir.types import Shape


class Accumulator(Distributed):
    """An encoding that a dot's result can have, and so the parent of a `dot_op`."""

    def check_operand(self, operand: DotOperand) -> None:
        require(operand.k_width, f"a dot_op over {self.name} needs kWidth")

    def operand_layout(self, operand: DotOperand, shape: Shape) -> LinearLayout:
        raise NotImplementedError


@encoding("#ttg.dot_op")
class DotOperand(Distributed):
    """Operand `index` of a dot whose result has the encoding `parent`."""

    __match_args__ = ("rank", "index", "parent", "k_width", "in_37")
    index: int
    parent: Accumulator
    k_width: int
    in_37: bool

    @classmethod
    def read(cls, fields: Fields) -> Self:
        parent = inner_encoding(fields, "parent", Accumulator)
        index, k_width = fields.number("opIdx", among=(0, 1)), fields.number("kWidth", 0)
        fields.check(k_width & (k_width - 1) == 0, "kWidth", "a power of two", k_width)
        require(parent.rank >= 2, "the parent of a dot_op needs rank 2 or more")
        operand = cls(parent.rank, index, parent, k_width, False)
        parent.check_operand(operand)
        return operand

    @property
    def order(self) -> Shape:
        """The dimension that is summed over, the one that is kept, and then the batch."""
        n, m, *batch = row_major(self.rank)
        return (m, n, *batch) if self.index else (n, m, *batch)

    def layout(self, shape: Shape) -> LinearLayout:
        return self.parent.operand_layout(self, shape)

    def as_in_37(self) -> Self:
        return self.replace(in_37=True)


@encoding("#ttg.blocked")
class Blocked(Accumulator):
    """Threads hold small boxes, side by side within a warp, and warps likewise within a CTA."""

    __match_args__ = ("rank", "per_thread", "per_warp", "per_cta", "order", "cga")
    per_thread: Shape
    per_warp: Shape
    per_cta: Shape
    order: Shape

    @property
    def levels(self) -> tuple[Shape, Shape, Shape]:
        return self.per_thread, self.per_warp, self.per_cta

    @classmethod
    def read(cls, fields: Fields) -> Self:
        sizes = [fields.sizes(key) for key in ("sizePerThread", "threadsPerWarp", "warpsPerCTA")]
        return cls(fields.rank(), *sizes, fields.order(), fields.cga())

    def layout(self, shape: Shape) -> LinearLayout:
        return self.with_repeated_registers(shape).distinct

    def with_repeated_registers(self, shape: Shape) -> LinearLayout:
        """As lowered up to Triton 3.8: a box that overhangs the shape keeps all its registers."""
        return self._tile(shape, self.per_thread).finish(self.order, self.cga)

    def check_operand(self, operand: DotOperand) -> None:
        require(not operand.k_width, "a dot_op over #ttg.blocked takes no kWidth")

    def operand_layout(self, operand: DotOperand, shape: Shape) -> LinearLayout:
        k = operand.order[0]
        per_thread = (*self.per_thread[:k], shape[k], *self.per_thread[k + 1 :])
        return self._tile(shape, per_thread, copied=k).finish(self.order, without_dim(self.cga, k))

    def _tile(self, shape: Shape, per_thread: Shape, copied: int = -1) -> LayoutDraft:
        tile = LayoutDraft(shape)
        tile.steps("register", self.order, per_thread)
        tile.steps("lane", self.order, self.per_warp, copied)
        tile.steps("warp", self.order, self.per_cta, copied)
        return tile


@encoding("#ttg.slice")
class Slice(Distributed):
    """What is left of `parent` once axis `dim` is reduced away."""

    __match_args__ = ("rank", "dim", "parent")
    dim: int
    parent: Distributed

    @classmethod
    def read(cls, fields: Fields) -> Self:
        parent, dim = inner_encoding(fields, "parent", Distributed), fields.number("dim")
        if parent.hides_rank and max(dim, 1) == parent.rank:
            raise UnknownEncodingError("the parent of this slice has no basis to give its rank")
        require(parent.rank >= 2, "a slice needs a parent of rank 2 or more, and this has rank 1")
        fields.check(dim < parent.rank, "dim", f"below its parent's rank of {parent.rank}", dim)
        return cls(parent.rank - 1, dim, parent)

    def layout(self, shape: Shape) -> LinearLayout:
        whole = layout_for(self.parent, (*shape[: self.dim], 1, *shape[self.dim :]))
        # Lanes that differed only along `dim` now hold copies; a thread keeps no copies of its own.
        return whole.reshaped(shape).distinct

    def as_in_37(self) -> Self:
        return self.replace(parent=self.parent.as_in_37())


@encoding("#ttg.generic_linear")
class GenericLinear(Distributed):
    """Written bases, for `THREAD_INPUTS`. They are repeated or clipped to fit the shape."""

    __match_args__ = ("rank", "bases")
    bases: tuple[Bases, ...]

    @classmethod
    def read(cls, fields: Fields) -> Self:
        bases = tuple(map(fields.bases, THREAD_INPUTS))
        fields.ignore("order")
        fields.check_cover(sum(bases, ()))
        return cls(fields.rank(), bases)

    def layout(self, shape: Shape) -> LinearLayout:
        tile = LayoutDraft(shape)
        tile.outer(dict(zip(THREAD_INPUTS, self.bases, strict=True)))
        touched = [dim for basis in self.bases[0] for dim in range(self.rank) if basis[dim]]
        tile.fill((*touched, *row_major(self.rank)), shape)
        registers = [(basis, any(basis)) for basis in tile.bases["register"]]
        tile.clip(shape)
        tile.bases["register"] = [basis for basis, moved in registers if any(basis) == moved]
        return tile.layout()


@encoding("#ttg.linear")
class Linear(GenericLinear):
    """As `generic_linear`, with each basis along one dimension."""

    @classmethod
    def read(cls, fields: Fields) -> Self:
        linear = super().read(fields)
        for basis in sum(linear.bases, ()):
            fields.check(basis.count(0) >= len(basis) - 1, "a basis", "along one dimension", basis)
        return linear

"""The workbench on which encodings build their layouts: a tile that doubles with each basis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from verifier.encodings.errors import IllegalEncodingError
from verifier.encodings.gf2 import log2
from verifier.encodings.layout import Coordinates, LinearLayout
from verifier.ir.types import Shape

Bases: TypeAlias = tuple[Coordinates, ...]

THREAD_INPUTS = ("register", "lane", "warp", "block")
SHARED_INPUTS = ("offset", "block")


def row_major(rank: int) -> tuple[int, ...]:
    """An order lists the fastest dimension first."""
    return tuple(reversed(range(rank)))


def extent(bases: Iterable[Sequence[int]], rank: int) -> Shape:
    """The least shape that holds all of `bases`."""
    return tuple(1 << max(column).bit_length() for column in zip([0] * rank, *bases, strict=True))


def without_dim(bases: Bases, dim: int) -> Bases:
    """The bases with component `dim` set to zero."""
    return tuple((*basis[:dim], 0, *basis[dim + 1 :]) for basis in bases)


def share_of_cta(shape: Shape, cga: Bases) -> Shape:
    if not cga:
        return shape
    return tuple(max(1, size // n) for size, n in zip(shape, extent(cga, len(shape)), strict=True))


class LayoutDraft:
    """A layout in the making, for a tensor of `shape`. Repetitions go to the input `filled`."""

    def __init__(
        self, shape: Shape, inputs: Sequence[str] = THREAD_INPUTS, filled: str = ""
    ) -> None:
        self.shape = shape
        self.filled = filled or inputs[0]
        self.size = [1] * len(shape)
        self.bases: dict[str, list[list[int]]] = {name: [] for name in inputs}

    def step(self, name: str, dim: int, count: int) -> None:
        """Let `count` values of an input repeat the tile along `dim`."""
        for _ in range(log2(count)):
            basis = [0] * len(self.size)
            basis[dim] = self.size[dim]
            self.bases[name].append(basis)
            self.size[dim] *= 2

    def steps(self, name: str, order: Iterable[int], counts: Shape, copied: int = -1) -> None:
        """A step along each dimension, but for `copied`, along which the input holds copies."""
        for dim in order:
            if dim == copied:
                self.zero(name, counts[dim])
            else:
                self.step(name, dim, counts[dim])

    def zero(self, name: str, count: int) -> None:
        """Let `count` values of an input hold copies."""
        self.bases[name] += ([0] * len(self.size) for _ in range(log2(count)))

    def fill(self, order: Iterable[int], shape: Sequence[int]) -> None:
        for dim in order:
            self.step(self.filled, dim, shape[dim] // self.size[dim])

    def outer(self, inputs: Mapping[str, Bases]) -> None:
        """Add bases that count in whole tiles."""
        for name, bases in inputs.items():
            self.bases[name] += (_times(basis, self.size) for basis in bases)
        every = [basis for bases in inputs.values() for basis in bases]
        self.size = _times(extent(every, len(self.size)), self.size)

    def clip(self, shape: Shape) -> None:
        """Turn what lies outside `shape` into copies. Triton compares here, and takes no modulo."""
        for dim, size in enumerate(shape):
            if self.size[dim] > size:
                self.size[dim] = size
                for bases in self.bases.values():
                    for basis in bases:
                        if basis[dim] >= size:
                            basis[dim] = 0

    def finish(self, order: Iterable[int], cga: Bases) -> LinearLayout:
        """Repeat or clip the tile to one CTA's share, and deal the shares out."""
        share = share_of_cta(self.shape, cga)
        self.fill(order, share)
        self.clip(share)
        if cga:
            self.outer({"block": cga})
            self.clip(self.shape)
        return self.layout()

    def written(self, name: str) -> Bases:
        return tuple(map(tuple, self.bases[name]))

    def layout(self) -> LinearLayout:
        inputs = tuple((name, tuple(map(self._index, bases))) for name, bases in self.bases.items())
        return LinearLayout(self.shape, inputs)

    def _index(self, basis: list[int]) -> int:
        index = 0
        for coordinate, size in zip(basis, self.shape, strict=True):
            if coordinate >= size:
                raise IllegalEncodingError(f"basis {basis} lies outside shape {list(self.shape)}")
            index = index * size + coordinate
        return index


def _times(left: Sequence[int], right: Sequence[int]) -> list[int]:
    return [a * b for a, b in zip(left, right, strict=True)]

"""Linear algebra over GF(2). A vector is an integer, and a matrix is the tuple of its columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

Matrix: TypeAlias = tuple[int, ...]


def log2(size: int) -> int:
    """Rounded down, and 0 for 0."""
    return (size >> 1).bit_length()


def is_power_of_two(size: int) -> bool:
    return size > 0 and size & (size - 1) == 0


def identity(bits: int) -> Matrix:
    return tuple(1 << bit for bit in range(bits))


def apply(matrix: Iterable[int], vector: int) -> int:
    """The XOR of the columns whose bits are set in `vector`."""
    image = 0
    for column in matrix:
        if vector & 1:
            image ^= column
        vector >>= 1
    return image


def compose(outer: Matrix, inner: Iterable[int]) -> Matrix:
    return tuple(apply(outer, column) for column in inner)


def apply_wordwise(matrix: Sequence[int], vector: Any) -> Any:
    """`apply` for a Z3 bit-vector or a numpy array, which must be wide enough for the image.

    Each diagonal of the matrix is one shift and one mask, and a layout has few diagonals.
    """
    diagonals: dict[int, int] = {}
    for source, column in enumerate(matrix):
        while column:
            target = log2(column)
            diagonals[target - source] = diagonals.get(target - source, 0) | 1 << target
            column ^= 1 << target
    image = None
    for shift, mask in diagonals.items():
        moved = vector << shift if shift > 0 else vector >> -shift if shift else vector
        image = moved & mask if image is None else image ^ moved & mask
    return vector & 0 if image is None else image


class Span:
    """The columns of a matrix after Gaussian elimination. Earlier columns are preferred."""

    def __init__(self, matrix: Iterable[int]) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}
        self.kernel: list[int] = []
        for position, column in enumerate(matrix):
            rest, used = self.divide(column)
            if rest:
                self._pivots[rest.bit_length()] = rest, used | 1 << position
            else:
                self.kernel.append(used | 1 << position)

    @property
    def rank(self) -> int:
        return len(self._pivots)

    def divide(self, vector: int) -> tuple[int, int]:
        """`(rest, used)` with `vector = rest ^ apply(matrix, used)`; both are linear in it."""
        rest = used = 0
        while vector:
            top = vector.bit_length()
            if pivot := self._pivots.get(top):
                vector ^= pivot[0]
                used ^= pivot[1]
            else:
                vector ^= 1 << top - 1
                rest |= 1 << top - 1
        return rest, used

    def solve(self, vector: int) -> int | None:
        """A preimage of `vector`, if it has one."""
        rest, used = self.divide(vector)
        return None if rest else used

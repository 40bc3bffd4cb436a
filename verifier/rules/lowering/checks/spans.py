"""Which elements of one row have been combined into a value: its *span*.

A span is an `int64`: the row in its upper half, and below it the number of a set of positions on
the axis. Arrays of spans have the thread on their last axis. Three spans are negative.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from verifier.rules.lowering.values import Array

NEUTRAL = -1  # the combiner's identity
JUNK = -2  # undefined data, a stray constant, or elements of several rows
UNMATCHED = -3  # code that does not look like the combiner

_LOW = (1 << 32) - 1


class Positions(NamedTuple):
    """Bit `p` of `mask` says that position `p` went in."""

    mask: int
    has_repeats: bool = False
    is_misordered: bool = False

    def moved(self, distance: int) -> Positions:
        return self._replace(mask=self.mask << distance)

    def __str__(self) -> str:
        bits = bin(self.mask)[:1:-1] + "0"
        starts = [p for p, bit in enumerate(bits) if bit == "1" and (not p or bits[p - 1] == "0")]
        runs = [(start, bits.index("0", start) - 1) for start in starts[:4]]
        text = ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in runs)
        flaw = ", some twice" * self.has_repeats or ", out of order" * self.is_misordered
        return (
            f"position{'s' * (self.mask.bit_count() > 1)} {text}{', ...' * (len(starts) > 4)}{flaw}"
        )


class Spans:
    """The sets of positions on an axis of `size` elements. Set `p < size` holds only position `p`.

    A combiner that `may_repeat` is idempotent. If the order `matters`, the first argument must end
    where the second starts, or with `is_reversed` the other way round.
    """

    def __init__(self, size: int, may_repeat: bool, order_matters: bool, is_reversed: bool) -> None:
        self._size, self._may_repeat = size, may_repeat
        self._order_matters, self._is_reversed = order_matters, is_reversed
        # A set is its first position and the number of its shape, which starts at position 0.
        # Threads share shapes. A mask for each set would take memory quadratic in `size`.
        self._sets: list[tuple[int, int]] = []
        self._numbers: dict[tuple[int, int], int] = {}
        self._shapes = [Positions(1)]
        self._shape_numbers = {(1, Positions(1)): 0}
        self._joined_shapes: dict[tuple[int, int, int], int] = {}
        self._unions: dict[bytes, Array] = {}

    def positions(self, span: int) -> Positions:
        first, shape = self._set(int(span))
        return self._shapes[shape].moved(first)

    def number_of(self, positions: Positions) -> int:
        first = (positions.mask & -positions.mask).bit_length() - 1
        shape = self._shape_number(positions._replace(mask=positions.mask >> first))
        return self._set_number(first, shape)

    def _set(self, span: int) -> tuple[int, int]:
        number = span & _LOW
        return (number, 0) if number < self._size else self._sets[number - self._size]

    def _set_number(self, first: int, shape: int) -> int:
        if not shape:
            return first
        number = self._numbers.setdefault((first, shape), self._size + len(self._sets))
        if number == self._size + len(self._sets):
            self._sets.append((first, shape))
        return number

    def _shape_number(self, shape: Positions) -> int:
        # Python hashes an integer modulo 2^61 - 1, so by themselves runs of ones would collide.
        number = self._shape_numbers.setdefault((shape.mask.bit_length(), shape), len(self._shapes))
        if number == len(self._shapes):
            self._shapes.append(shape)
        return number

    def combine(self, a: Array, b: Array) -> Array:
        lowest = np.minimum(a, b)
        pairs = np.where(lowest < 0, 0, (a & _LOW) << 32 | b & _LOW)
        # Each row of a tile repeats the same pairs.
        unions = self._unions.get(key := pairs.tobytes())
        if unions is None:
            distinct, inverse = np.unique(pairs, return_inverse=True)
            numbers = [self._union(pair >> 32, pair) for pair in distinct.tolist()]
            unions = self._unions[key] = np.array(numbers)[inverse]
        spans = np.where(a >> 32 == b >> 32, a & ~_LOW | unions, JUNK)
        if lowest.min() >= 0:
            return spans
        return np.where(lowest >= 0, spans, np.where(lowest == NEUTRAL, np.maximum(a, b), lowest))

    def _union(self, left: int, right: int) -> int:
        (p, one), (q, other) = self._set(left), self._set(right)
        first, key = min(p, q), (one, other, q - p)
        if key not in self._joined_shapes:
            a, b = self._shapes[one].moved(p - first), self._shapes[other].moved(q - first)
            self._joined_shapes[key] = self._shape_number(self._joined(a, b))
        return self._set_number(first, self._joined_shapes[key])

    def _joined(self, a: Positions, b: Positions) -> Positions:
        low, high = (b.mask, a.mask) if self._is_reversed else (a.mask, b.mask)
        is_misordered = self._order_matters and 1 << low.bit_length() != high & -high
        has_repeats = not self._may_repeat and bool(low & high)
        return Positions(
            low | high,
            has_repeats or a.has_repeats or b.has_repeats,
            is_misordered or a.is_misordered or b.is_misordered,
        )

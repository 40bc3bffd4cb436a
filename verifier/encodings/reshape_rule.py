"""The decisions of Triton's reshape inference, on plain integers or on Z3 terms.

`inference.py` runs them for a user, and `verifier.tools.theorems` proves them, so nothing
here branches on a value. Sizes and factors are given by their logarithms: 4x32 is `[2, 5]`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from verifier.encodings.either import (
    Number,
    Truth,
    all_of,
    any_of,
    choose,
    implies,
    least,
    negation,
)

Numbers: TypeAlias = Sequence[Number]


class Boxes(NamedTuple):
    """A one-CTA `blocked`: `levels` are `sizePerThread`, `threadsPerWarp` and `warpsPerCTA`.

    `places` is the inverse of `order`: the fastest dimension has place 0.
    """

    levels: Sequence[Numbers]
    places: Numbers


def is_free_view(source: Numbers, hint: Numbers) -> Truth:
    """Whether two lists of bases have one kernel, so that each relabels the other's elements."""
    return all_of([determines(source, hint), determines(hint, source)])


def determines(first: Numbers, second: Numbers) -> Truth:
    """Whether locations that share an element of `first` also share one of `second`."""
    return all_of(is_consistent(pair) for pair in eliminated(first, second))


def is_consistent(pair: Numbers) -> Truth:
    return implies(pair[0] == 0, pair[1] == 0)


def eliminated(first: Numbers, second: Numbers) -> list[Numbers]:
    """Gaussian elimination on `first`, with `second` carried along."""
    done: list[Numbers] = []
    for pair in zip(first, second, strict=True):
        rest: Numbers = pair
        for pivot in done:
            rest = reduced(rest, pivot)
        done.append(rest)
    return done


def reduced(pair: Numbers, pivot: Numbers) -> Numbers:
    """`pair` without the lowest bit of the pivot's first vector."""
    has_bit = pair[0] & pivot[0] & -pivot[0] != 0
    return [choose(has_bit, mine ^ its, mine) for mine, its in zip(pair, pivot, strict=True)]


def reshaped_basis(basis: Numbers, shape: Numbers, new_shape: Numbers) -> list[Number]:
    """The coordinates that have the same row-major index in `new_shape`."""
    index: Number = 0
    for coordinate, bits in zip(basis, shape, strict=True):
        index = index << bits | coordinate
    coordinates = []
    for bits in reversed(new_shape):
        coordinates.append(index & (1 << bits) - 1)
        index = index >> bits
    return coordinates[::-1]


def is_slice(shape: Numbers, new_shape: Numbers, dim: int) -> Truth:
    """Whether the result may be spelt as `slice<dim, source>`, which needs a parent of rank 2."""
    return all_of([len(shape) >= 2, drops_unit_dim(shape, new_shape, dim)])


def drops_unit_dim(shape: Numbers, new_shape: Numbers, dim: int) -> Truth:
    if len(shape) != len(new_shape) + 1:
        return False
    kept = zip((*shape[:dim], *shape[dim + 1 :]), new_shape, strict=True)
    return all_of([shape[dim] == 0, *(old == new for old, new in kept)])


def default_boxes(shape: Numbers, lanes: Number, warps: Number) -> Boxes:
    """Lanes and then warps fill the shape from its last dimension; the first takes what is left."""
    firsts = [dim == 0 for dim in range(len(shape))]
    runs = _Runs(firsts, [0] * len(shape))
    totals = [[total] * len(shape) for total in (0, lanes, warps)]
    return Boxes(_dealt(totals, shape, runs), list(reversed(range(len(shape)))))


def is_default(shape: Numbers, boxes: Boxes) -> Truth:
    default = default_boxes(shape, sum(boxes.levels[1]), sum(boxes.levels[2]))
    rows = zip((*boxes.levels, boxes.places), (*default.levels, default.places), strict=True)
    return all_of(a == b for mine, usual in rows for a, b in zip(mine, usual, strict=True))


def stays_blocked(shape: Numbers, new_shape: Numbers, boxes: Boxes) -> Truth:
    """Whether, within each run of merged dimensions, the boxes fill the row-major order in turn."""
    runs, dims = _runs(shape, new_shape), range(len(shape))
    demands = [
        any_of([runs.firsts[dim], boxes.places[dim] + 1 == boxes.places[dim - 1]])
        for dim in dims[1:]
    ]
    left = list(shape)
    for factors in boxes.levels:
        for dim in reversed(dims):
            used_up = [
                implies(runs.joins(dim, later), left[later] == 0) for later in dims[dim + 1 :]
            ]
            fits = any_of([runs.firsts[dim], factors[dim] <= left[dim]])
            demands.append(implies(factors[dim] != 0, all_of([*used_up, fits])))
            left[dim] = left[dim] - factors[dim]
    return all_of(demands)


def reshaped_boxes(shape: Numbers, new_shape: Numbers, boxes: Boxes) -> Boxes:
    """The result of a reshape that `stays_blocked`."""
    old, new, dims = _runs(shape, new_shape), _runs(new_shape, shape), range(len(new_shape))
    totals = [[old.total(factors, top) for top in new.tops] for factors in boxes.levels]
    leads = [choose(first, place, 0) for first, place in zip(old.firsts, boxes.places, strict=True)]
    ranks = [old.total(leads, top) for top in new.tops]
    places = [
        sum(
            choose(ranks[d] <= ranks[dim] if d > dim else ranks[d] < ranks[dim], 1, 0) for d in dims
        )
        for dim in dims
    ]
    return Boxes(_dealt(totals, new_shape, new), places)


class _Runs(NamedTuple):
    """A shape cut where the other shape has a boundary too. A run is named by its top index bit."""

    firsts: Sequence[Truth]
    tops: Numbers

    def joins(self, dim: int, other: int) -> Truth:
        return self.tops[dim] == self.tops[other]

    def total(self, values: Numbers, top: Number) -> Number:
        return sum(choose(own == top, v, 0) for own, v in zip(self.tops, values, strict=True))


def _runs(shape: Numbers, other: Numbers) -> _Runs:
    """A dimension of size 1 joins the run before it, or else the first run."""
    firsts: list[Truth] = [True]
    tops = [sum(shape)]
    for dim in range(1, len(shape)):
        top = sum(shape[dim:])
        shared = any_of(top == sum(other[start:]) for start in range(1, len(other)))
        firsts.append(all_of([shared, shape[dim] != 0, negation(top == tops[0])]))
        tops.append(choose(firsts[-1], top, tops[-1]))
    return _Runs(firsts, tops)


def _dealt(totals: Sequence[Numbers], shape: Numbers, runs: _Runs) -> list[Numbers]:
    """A level's total fills each run from its last dimension; the first takes the surplus."""
    left, dims = list(shape), range(len(shape))
    levels: list[Numbers] = []
    for total in totals:
        factors: list[Number] = [0] * len(shape)
        for dim in reversed(dims):
            given = sum(choose(runs.joins(dim, d), factors[d], 0) for d in dims[dim + 1 :])
            rest = total[dim] - given
            factors[dim] = choose(runs.firsts[dim], rest, least(rest, left[dim]))
            left[dim] = left[dim] - factors[dim]
        levels.append(factors)
    return levels

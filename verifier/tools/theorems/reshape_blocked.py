"""Results that stay `blocked`, for symbolic shapes and parameters.

Each basis of a blocked layout is zero or one bit of the row-major index, so it is modelled by that
bit's position, and everything is arithmetic on logarithms.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, product

import z3

from verifier.core.solver import Formula
from verifier.encodings.either import Number, Truth, all_of, choose, least
from verifier.encodings.reshape_rule import (
    Boxes,
    Numbers,
    default_boxes,
    reshaped_boxes,
    stays_blocked,
)
from verifier.tools.theorems.theorem import Bounds, Proposition

NO_BIT = -1
_LEVELS = ("per_thread", "per_warp", "per_cta")


def basis_bits(shape: Numbers, boxes: Boxes, position: Number) -> list[Number]:
    """The index bit of basis `position` of the distinct registers, the lanes and the warps."""
    dims = range(len(shape))
    own, lanes, warps = boxes.levels
    kept = [least(own[d], shape[d]) for d in dims]
    tile = [own[d] + lanes[d] + warps[d] for d in dims]
    repeats = [shape[d] - least(tile[d], shape[d]) for d in dims]

    def bit(counts: Numbers, below: Numbers, position: Number, found: Number = NO_BIT) -> Number:
        for d in dims:
            faster = (
                choose(boxes.places[e] < boxes.places[d], counts[e], 0) for e in dims if e != d
            )
            step = position - sum(faster)
            is_here = all_of([step >= 0, step < counts[d], below[d] + step < shape[d]])
            found = choose(is_here, sum(shape[d + 1 :]) + below[d] + step, found)
        return found

    return [
        bit(kept, [0] * len(shape), position, bit(repeats, tile, position - sum(kept))),
        bit(lanes, own, position),
        bit(warps, [own[d] + lanes[d] for d in dims], position),
    ]


def claims(bounds: Bounds) -> Iterator[Proposition]:
    for rank, new_rank in product(range(1, bounds["rank"] + 1), repeat=2):
        old, new = z3.IntVector("size", rank), z3.IntVector("new_size", new_rank)
        shapes = [
            *(log >= 0 for log in old + new),
            sum(old) == sum(new),
            sum(old) <= bounds["bits"],
        ]
        ranks = f"from rank {rank} to {new_rank}"

        lanes, warps = z3.Ints("lanes warps")
        source, result = (default_boxes(shape, lanes, warps) for shape in (old, new))
        yield Proposition(
            f"the default encoding gives the default {ranks}",
            [*shapes, lanes >= 0, warps >= 0],
            _is_same_layout(old, source, new, result),
            {
                "threads outnumber elements": lanes > sum(old),
                "registers repeat": lanes + warps < sum(old),
            },
        )

        source = Boxes(
            [z3.IntVector(level, rank) for level in _LEVELS], z3.IntVector("place", rank)
        )
        situations = {"every level is used": all_of(sum(level) > 0 for level in source.levels)}
        if min(rank, new_rank) > 1:
            situations["the order is not row-major"] = source.places[0] == 0
        yield Proposition(
            f"a blocked result moves nothing {ranks}",
            [*shapes, _is_legal(source), z3.And(stays_blocked(old, new, source))],
            _is_same_layout(old, source, new, reshaped_boxes(old, new, source)),
            situations,
        )


def _is_legal(boxes: Boxes) -> Truth:
    return all_of(
        [
            *(factor >= 0 for level in boxes.levels for factor in level),
            *(all_of([place >= 0, place < len(boxes.places)]) for place in boxes.places),
            *(a != b for a, b in combinations(boxes.places, 2)),
        ]
    )


def _is_same_layout(old: Numbers, source: Boxes, new: Numbers, result: Boxes) -> Formula:
    position = z3.Int("position")
    bases = zip(basis_bits(old, source, position), basis_bits(new, result, position), strict=True)
    threads = zip(source.levels[1:], result.levels[1:], strict=True)
    return all_of(
        [_is_legal(result), *(sum(a) == sum(b) for a, b in threads), *(a == b for a, b in bases)]
    )

"""Results spelt as `linear`, `generic_linear` or `slice`, for any bases and any shapes.

A layout is linear, so it is enough that each basis keeps its row-major index, and that the
row-major index of an XOR of coordinates is the XOR of their indices.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import z3

from verifier.core.solver import Formula, Outcome
from verifier.encodings.either import Truth, all_of, implies
from verifier.encodings.inference import blocked_encoding
from verifier.encodings.layout import flatten
from verifier.encodings.reshape_rule import Numbers, default_boxes, reshaped_basis
from verifier.encodings.spelling import attribute
from verifier.tools.theorems.reshape_examples import LANE_BITS, reshape_module
from verifier.tools.theorems.theorem import Bounds, Example, Proposition

SliceTest = Callable[[Numbers, Numbers, int], Truth]


class _Shape(NamedTuple):
    """The logarithms of symbolic sizes, as bit-vectors wide enough for any index."""

    logs: list[Formula]
    bits: int

    @staticmethod
    def named(name: str, rank: int, bits: int) -> _Shape:
        return _Shape([z3.BitVec(f"{name}{dim}", bits + 2) for dim in range(rank)], bits)

    @property
    def total(self) -> Formula:
        return sum(self.logs, z3.BitVecVal(0, self.bits + 2))

    @property
    def is_bounded(self) -> Formula:
        sums = (sum(self.logs[: dim + 1]) for dim in range(len(self.logs)))
        return z3.And([z3.ULE(value, self.bits) for value in (*self.logs, *sums)])

    def point(self, name: str) -> list[Formula]:
        return _Shape.named(name, len(self.logs), self.bits).logs

    def holds(self, point: Numbers) -> Formula:
        return z3.And([z3.ULT(x, 1 << log) for x, log in zip(point, self.logs, strict=True)])

    def flat(self, point: Numbers) -> Formula:
        """Row-major, by its definition: with products and sums."""
        return flatten(point, tuple(1 << log for log in self.logs))


def claims(bounds: Bounds) -> Iterator[Proposition]:
    ranks = range(1, bounds["rank"] + 1)
    for rank in ranks:
        shape = _Shape.named("size", rank, bounds["bits"])
        a, b = shape.point("a"), shape.point("b")
        both = [x ^ y for x, y in zip(a, b, strict=True)]
        yield Proposition(
            f"row-major indices are linear at rank {rank}",
            [shape.is_bounded, shape.holds(a), shape.holds(b)],
            z3.And(shape.holds(both), shape.flat(both) == shape.flat(a) ^ shape.flat(b)),
            logic="QF_BV",
        )
    for rank, new_rank in product(ranks, repeat=2):
        old, new, premises = _shapes(rank, new_rank, bounds)
        basis = old.point("basis")
        result = reshaped_basis(basis, old.logs, new.logs)
        yield Proposition(
            f"a basis keeps its element from rank {rank} to {new_rank}",
            [*premises, old.holds(basis)],
            z3.And(new.holds(result), new.flat(result) == old.flat(basis)),
            {
                "the largest tensor": z3.And(
                    old.total == bounds["bits"], *(x != 0 for x in basis[:3])
                )
            },
            logic="QF_BV",
        )


def slice_claims(bounds: Bounds, is_slice: SliceTest) -> Iterator[Proposition]:
    """A slice has its parent's bases without one component, and needs a parent of rank 2."""
    for rank in range(1, bounds["rank"] + 1):
        old, new, premises = _shapes(rank, rank - 1, bounds)
        basis = old.point("basis")
        for dim in range(rank):
            kept = [*basis[:dim], *basis[dim + 1 :]]
            is_right = all_of([bool(kept), new.holds(kept), new.flat(kept) == old.flat(basis)])
            chosen = is_slice(old.logs, new.logs, dim)
            yield Proposition(
                f"a slice of dimension {dim} at rank {rank} is legal and moves nothing",
                [*premises, old.holds(basis)],
                z3.And(implies(chosen, is_right)),
                {"the result is a slice": chosen} if kept else {},
                partial(_slice_example, old, new, dim),
                logic="QF_BV",
            )


def _shapes(rank: int, new_rank: int, bounds: Bounds) -> tuple[_Shape, _Shape, list[Formula]]:
    old = _Shape.named("size", rank, bounds["bits"])
    new = _Shape.named("new_size", new_rank, bounds["bits"])
    return old, new, [old.is_bounded, new.is_bounded, old.total == new.total]


def _slice_example(old: _Shape, new: _Shape, dim: int, outcome: Outcome) -> Example:
    logs, new_logs = ([outcome.value(log) for log in shape.logs] for shape in (old, new))
    source = blocked_encoding(default_boxes(logs, LANE_BITS, 0))
    result = attribute("#ttg.slice", dim=dim, parent=source)
    shapes = [tuple(1 << log for log in shape) for shape in (logs, new_logs)]
    return Example(
        f"reshaping {list(shapes[0])} to {list(shapes[1])} slices a layout of rank {len(logs)}",
        reshape_module(shapes[0], source, shapes[1], result),
    )

"""A hint is kept exactly when the view to it is valid, that is, when the two kernels are equal.

Z3 cannot search through the XORs of a whole elimination at full size. So the test is proved in two
ways: one step of it at full size, which is the step of an induction over any number of bases; and
all of it on small layouts, against the definition. The faulty tests are tried on the latter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import combinations, product
from operator import or_, xor

import z3

from verifier.core.solver import Formula, Outcome
from verifier.encodings.builders import linear_encoding
from verifier.encodings.either import Truth, all_of, any_of
from verifier.encodings.layout import LinearLayout
from verifier.encodings.reshape_rule import (
    Numbers,
    eliminated,
    is_consistent,
    is_free_view,
    reduced,
)
from verifier.tools.theorems.reshape_examples import LANE_BITS, reshape_module
from verifier.tools.theorems.theorem import Bounds, Example, Proposition

HintTest = Callable[[Numbers, Numbers], Truth]

# The small layouts have one register basis, then lane bases, and one warp basis.
_SMALL_BITS, _SMALL_BASES = 3, 4


def has_equal_counts(source: Numbers, hint: Numbers) -> Truth:
    return len(source) == len(hint)


def has_same_redundant_bits(source: Numbers, hint: Numbers) -> Truth:
    pairs = zip(eliminated(source, source), eliminated(hint, hint), strict=True)
    return all_of((mine[0] == 0) == (theirs[0] == 0) for mine, theirs in pairs)


def claims(bounds: Bounds) -> Iterator[Proposition]:
    yield from _induction_step(bounds["bits"])
    yield exactness(is_free_view)
    yield from _single_bits(bounds["bits"])


def _induction_step(bits: int) -> Iterator[Proposition]:
    """`pivot` is the first pair of bases; `a` and `b` stand for any XORs of the later pairs."""
    pivot, a, b = (z3.BitVecs(f"{name}_source {name}_hint", bits) for name in ("pivot", "a", "b"))
    together = zip(
        reduced(_xor(a, b), pivot), _xor(reduced(a, pivot), reduced(b, pivot)), strict=True
    )
    yield Proposition("a step of the hint test is linear", [], all_of(x == y for x, y in together))
    yield Proposition(
        "a step of the hint test keeps its answer",
        [is_consistent(pivot)],
        z3.And(is_consistent(a), is_consistent(_xor(a, pivot))) == is_consistent(reduced(a, pivot)),
        {"a zero basis": pivot[0] == 0, "a basis of several bits": pivot[0] == 3},
    )


def exactness(test: HintTest) -> Proposition:
    source, hint = _bases(_SMALL_BASES, _SMALL_BITS)
    subsets = [c for n in range(_SMALL_BASES) for c in combinations(range(_SMALL_BASES), n + 1)]
    sums = [[reduce(xor, (bases[i] for i in c)) for c in subsets] for bases in (source, hint)]
    is_valid = all_of((a == 0) == (b == 0) for a, b in zip(*sums, strict=True))
    is_onto = [any_of(x == 1 << bit for x in side) for side in sums for bit in range(_SMALL_BITS)]
    return Proposition(
        "the hint test is exact on small layouts",
        [*is_onto, source[0] != 0, hint[0] != 0],
        is_valid == test(source, hint),
        {"a valid hint": z3.And(is_valid, source[0] != hint[0]), "an invalid hint": ~is_valid},
        partial(_example, source, hint),
        [_has_one_bit_at_most(basis) for basis in (*source, *hint)]
        + [_is_linear(bases[:count]) for count in (-1, None) for bases in (source, hint)],
        logic="QF_BV",
    )


def _single_bits(bits: int) -> Iterator[Proposition]:
    """The first claim is a lemma, by which the second rewrites the eliminations in both tests."""
    source, hint = _bases(bits + 2, bits)
    yield Proposition(
        "elimination leaves single-bit bases as they are",
        [_is_linear(source)],
        all_of(after == before for after, before in _eliminations(source, hint)),
        {"a layout of the largest size": ~reduce(or_, source) == 0},
    )
    lemma = [step for pair in product((source, hint), repeat=2) for step in _eliminations(*pair)]
    agree = has_same_redundant_bits(source, hint) == is_free_view(source, hint)
    yield Proposition(
        "Triton 3.9's hint test is exact on single-bit bases",
        [_is_linear(source), _is_linear(hint)],
        z3.substitute(agree, *lemma),
    )


def _eliminations(first: Numbers, second: Numbers) -> list[tuple[Formula, Formula]]:
    """Each basis after elimination, with what it was before."""
    pairs = zip(eliminated(first, second), zip(first, second, strict=True), strict=True)
    return [step for after, before in pairs for step in zip(after, before, strict=True)]


def _bases(count: int, bits: int) -> list[list[Formula]]:
    return [[z3.BitVec(f"{side}{i}", bits) for i in range(count)] for side in ("source", "hint")]


def _xor(a: Numbers, b: Numbers) -> Numbers:
    return [x ^ y for x, y in zip(a, b, strict=True)]


def _has_one_bit_at_most(basis: Formula) -> Formula:
    return basis & basis - 1 == 0


def _is_linear(bases: Numbers) -> Formula:
    """What `#ttg.linear` demands: the bases that are not zero are distinct single bits."""
    return all_of(
        [*map(_has_one_bit_at_most, bases), *(a & b == 0 for a, b in combinations(bases, 2))]
    )


def _example(source: Numbers, hint: Numbers, outcome: Outcome) -> Example:
    shape = (1 << _SMALL_BITS,)
    encodings = []
    for bases in (source, hint):
        register, *lanes, warp = map(outcome.value, bases)
        lanes += [0] * (LANE_BITS - len(lanes))
        inputs = {"register": (register,), "lane": tuple(lanes), "warp": (warp,), "block": ()}
        encodings.append(linear_encoding(LinearLayout(shape, tuple(inputs.items()))))
    return Example(
        "the hint is kept, though its copies lie in other threads than the source's",
        reshape_module(shape, encodings[0], shape, encodings[1], warps=2, allow_reorder=True),
    )

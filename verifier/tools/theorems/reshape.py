"""Reshape inference succeeds, moves nothing, and keeps a hint exactly when it is valid.

The rule is `verifier.encodings.reshape_rule`, the code that `layoutcheck layout --reshape` runs.
"""

from __future__ import annotations

from collections.abc import Iterator

from verifier.encodings import reshape_rule
from verifier.tools.theorems import reshape_blocked, reshape_hints, reshape_linear
from verifier.tools.theorems.theorem import Bound, Bounds, Proposition, Theorem, Variant


def _claims(bounds: Bounds) -> Iterator[Proposition]:
    yield from reshape_linear.claims(bounds)
    yield from reshape_linear.slice_claims(bounds, reshape_rule.is_slice)
    yield from reshape_blocked.claims(bounds)
    yield from reshape_hints.claims(bounds)


theorem = Theorem(
    "reshape",
    "Reshape inference succeeds, moves nothing between threads, and returns the hint "
    "exactly when the hint is valid.",
    "ranks up to {rank} and up to 2^{bits} elements, forward and backward; the hint test one step "
    "at a time, and whole for 4 bases on 8 elements",
    [Bound("rank", 3, 1, 6), Bound("bits", 12, 3, 30)],
    _claims,
    [
        Variant(
            "equal-counts",
            "keeps any hint that gives a thread as many elements as the source does",
            lambda _: [reshape_hints.exactness(reshape_hints.has_equal_counts)],
        ),
        Variant(
            "redundant-bits",
            "Triton 3.9's test, which compares the redundant bits and not what they duplicate",
            lambda _: [reshape_hints.exactness(reshape_hints.has_same_redundant_bits)],
        ),
        Variant(
            "rank-1-slice",
            "spells the result as a slice even when the source has rank 1",
            lambda bounds: reshape_linear.slice_claims(bounds, reshape_rule.drops_unit_dim),
        ),
    ],
)

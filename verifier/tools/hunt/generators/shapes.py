"""Random shapes, orders and bases, from which every kind of layout is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random


def factors(rng: Random, total: int, rank: int) -> list[int]:
    """`rank` powers of two whose product is `total`."""
    sizes = [1] * rank
    for _ in range(total.bit_length() - 1):
        sizes[rng.randrange(rank)] *= 2
    return sizes


def shape_of(rng: Random, rank: int, most_bits: int = 12) -> list[int]:
    return factors(rng, 1 << rng.randint(0, most_bits), rank)


def permutation(rng: Random, rank: int) -> list[int]:
    return list(range(rank))[::-1] if rng.random() < 0.5 else rng.sample(range(rank), rank)


def unit_bases(rng: Random, shape: Sequence[int], zeros: int = 0) -> list[list[int]]:
    """A basis for each bit of each axis, and some that are zero, in a random order."""
    bases = [
        [1 << bit if d == dim else 0 for d in range(len(shape))]
        for dim, size in enumerate(shape)
        for bit in range(size.bit_length() - 1)
    ]
    bases += [[0] * len(shape) for _ in range(zeros)]
    return rng.sample(bases, len(bases))

"""Random layouts that fit a kernel's threads, as Gluon spells them."""

from __future__ import annotations

from math import prod
from random import Random
from typing import NamedTuple

from verifier.tools.hunt.generators.shapes import factors, permutation, shape_of, unit_bases

Shape = tuple[int, ...]


class Threads(NamedTuple):
    lanes: int
    warps: int
    ctas: int = 1


def blocked(rng: Random, shape: Shape, threads: Threads) -> str:
    rank = len(shape)
    lanes, warps = factors(rng, threads.lanes, rank), factors(rng, threads.warps, rank)
    sizes, order = shape_of(rng, rank, 3), permutation(rng, rank)
    return f"gl.BlockedLayout({sizes}, {lanes}, {warps}, {order}{_cga(rng, shape, threads)})"


def linear(rng: Random, shape: Shape, threads: Threads) -> str:
    counts = [count.bit_length() - 1 for count in threads]
    zeros = max(sum(counts) - prod(shape).bit_length() + 1, rng.choice([0, 0, 1]))
    bases = unit_bases(rng, shape, zeros)
    lane, warp, block = ([bases.pop() for _ in range(count)] for count in counts)
    return f"gl.DistributedLinearLayout({bases}, {lane}, {warp}, {block}, {list(shape)})"


def matrix(rng: Random, template: str, threads: Threads) -> str:
    """`template` is one of a target's `matrix_layouts`."""
    warps = factors(rng, threads.warps, 2)
    return template.format(warps=warps, warp_bases=unit_bases(rng, warps), flag=rng.random() < 0.5)


def shared(rng: Random, shape: Shape, bits: int, threads: Threads) -> str:
    """A layout of shared memory for elements of this many bits."""
    rank, kind, cga = len(shape), rng.random(), _cga(rng, shape, threads)
    order = permutation(rng, rank)
    if kind < 0.2:
        pairs = [[16 << rng.randint(0, 3), 1 << rng.randint(0, 4)]]
        return f"gl.PaddedSharedLayout.with_identity_for({pairs}, {list(shape)}, {order}{cga})"
    if kind < 0.35 and not cga and prod(shape) > 2:
        bases = unit_bases(rng, shape)
        for _ in range(rng.randint(0, 2)):
            low, high = sorted(rng.sample(range(len(bases)), 2))
            bases[high] = [a ^ b for a, b in zip(bases[high], bases[low], strict=True)]
        return f"gl.SharedLinearLayout({bases})"
    if kind < 0.55 and rank == 2 and not cga:
        is_transposed = rng.random() < 0.3
        rows, columns = shape[::-1] if is_transposed else shape
        if widths := [w for w in (32, 64, 128) if rows >= 8 and w * 8 <= columns * bits]:
            return f"gl.NVMMASharedLayout({rng.choice(widths)}, {bits}, 2, {is_transposed})"
    swizzle = ", ".join(str(1 << rng.randint(0, 3 * (rank > 1))) for _ in range(3))
    return f"gl.SwizzledSharedLayout({swizzle}, {order}{cga})"


def _cga(rng: Random, shape: Shape, threads: Threads) -> str:
    """The argument that spreads a tensor over the CTAs, or copies it to them."""
    if threads.ctas == 1:
        return ""
    split, bases = [1] * len(shape), []
    for _ in range(threads.ctas.bit_length() - 1):
        basis, dim = [0] * len(shape), rng.randrange(len(shape))
        if split[dim] < shape[dim] and rng.random() < 0.8:
            basis[dim], split[dim] = split[dim], 2 * split[dim]
        bases.append(basis)
    return f", {bases}"

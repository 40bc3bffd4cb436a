"""Random legal types, as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from verifier.tools.hunt.generators.shapes import factors, permutation, shape_of, unit_bases

Sized = tuple[str, list[int]]  # an encoding, and its lanes, warps and CTAs


class Draw(NamedTuple):
    """`sizes` are the module's lanes, warps and CTAs."""

    shape: list[int]
    encoding: str
    sizes: list[int]

    @property
    def tensor(self) -> str:
        return tensor(self.shape, self.encoding)


def tensor(shape: Sequence[int], encoding: str, element: str = "f32") -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}, {encoding}>"


def cga(rng: Random, rank: int) -> tuple[str, int]:
    """The text of a `CGALayout`, and its number of CTAs."""
    if rng.random() < 0.75:
        return "", 1
    bases = unit_bases(rng, factors(rng, rng.choice([2, 4]), rank), rng.randint(0, 1))
    return f", CGALayout = {bases}", 1 << len(bases)


def blocked(rng: Random, rank: int) -> Sized:
    lanes, warps, (ctas, count) = rng.choice([32, 64]), 1 << rng.randint(0, 3), cga(rng, rank)
    return (
        f"#ttg.blocked<{{sizePerThread = {shape_of(rng, rank, 3)}, "
        f"threadsPerWarp = {factors(rng, lanes, rank)}, "
        f"warpsPerCTA = {factors(rng, warps, rank)}, order = {permutation(rng, rank)}{ctas}}}>"
    ), [lanes, warps, count]


def linear(
    rng: Random, rank: int, shape: Sequence[int] | None = None, generic: bool = False
) -> Sized:
    bases = unit_bases(rng, shape or shape_of(rng, rank), rng.randint(0, 2))
    warp_bits, block_bits = rng.randint(generic, 2), rng.choice([0, 0, 1])
    while len(bases) < 5 + warp_bits + block_bits:
        bases.insert(rng.randint(0, len(bases)), [0] * rank)
    lane, warp, block = ([bases.pop() for _ in range(n)] for n in (5, warp_bits, block_bits))
    if generic:
        warp[0] = [a ^ b for a, b in zip(warp[0], rng.choice(lane), strict=True)]
    name = "generic_linear" if generic else "linear"
    text = f"#ttg.{name}<{{register = {bases}, lane = {lane}, warp = {warp}, block = {block}}}>"
    return text, [32, 1 << warp_bits, 1 << block_bits]


def mma(rng: Random, rank: int, version: int = 2) -> Sized:
    warps, (ctas, count) = 4 << rng.randint(0, 1), cga(rng, rank)
    instruction = [1, 16, 8][-rank:] if version == 2 else [16, 8 << rng.randint(0, 4), 16]
    return (
        f"#ttg.nvidia_mma<{{versionMajor = {version}, versionMinor = 0, "
        f"warpsPerCTA = {factors(rng, warps, rank)}{ctas}, instrShape = {instruction}}}>"
    ), [32, warps, count]


def mfma(rng: Random, rank: int) -> Sized:
    warps, (ctas, count) = 1 << rng.randint(0, 3), cga(rng, rank)
    tiles = [1] * (rank - 2) + shape_of(rng, 2, 2)
    return (
        f"#ttg.amd_mfma<{{version = 4, warpsPerCTA = {factors(rng, warps, rank)}, "
        f"tilesPerWarp = {tiles}, "
        f"instrShape = {rng.choice([[32, 32, 8], [16, 16, 16]])}, "
        f"isTransposed = {rng.choice(['true', 'false'])}{ctas}}}>"
    ), [64, warps, count]


def wmma(rng: Random, rank: int) -> Sized:
    bases, (ctas, count) = (
        unit_bases(rng, factors(rng, 1 << rng.randint(2, 3), rank)),
        cga(rng, rank),
    )
    registers = [bases.pop() for _ in range(rng.randint(0, 1))]
    version = rng.randint(1, 3)
    return (
        f"#ttg.amd_wmma<{{version = {version}, "
        f"isTranspose = {rng.choice(['true', 'false'])}, rank = {rank}, "
        f"ctaLayout = {{register = {registers}, warp = {bases}}}, "
        f"instrShape = [16, 16, {32 if version == 3 else 16}]{ctas}}}>"
    ), [32, 1 << len(bases), count]


def dot_operand(rng: Random, rank: int) -> Sized:
    parent, sizes = rng.choice([mma, mfma, wmma])(rng, rank)
    k_width = 8 if "wmma" in parent else 1 << rng.randint(0, 3)
    return (
        f"#ttg.dot_op<{{opIdx = {rng.randint(0, 1)}, parent = {parent}, kWidth = {k_width}}}>",
        sizes,
    )


def sliced(rng: Random, rank: int) -> Sized:
    parent, sizes = encoding(rng, rank + 1)
    return f"#ttg.slice<{{dim = {rng.randint(0, rank)}, parent = {parent}}}>", sizes


def encoding(rng: Random, rank: int) -> Sized:
    kinds: list[Callable[[Random, int], Sized]] = [blocked, blocked, blocked, linear]
    kinds += [sliced] * (rank < 4) + [mma, mfma, wmma, dot_operand] * (rank in (2, 3))
    kinds += [partial(mma, version=3)] * (rank == 2)
    return rng.choice(kinds)(rng, rank)


def distributed(rng: Random, most_bits: int = 12) -> Draw:
    rank = rng.randint(1, 4)
    shape = shape_of(rng, rank, most_bits)
    if rng.random() < 0.1:
        return Draw(shape, *linear(rng, rank, shape, generic=True))
    return Draw(shape, *encoding(rng, rank))


def shared(rng: Random) -> tuple[str, Draw]:
    """A memdesc's text, and its draw."""
    rank = rng.randint(2, 3)
    shape, (ctas, count) = [4 * size for size in shape_of(rng, rank, 8)], cga(rng, rank)
    if rng.random() < 0.5:
        vec, per_phase, max_phase = (1 << rng.randint(0, 3) for _ in range(3))
        text = (
            f"#ttg.swizzled_shared<{{vec = {vec}, perPhase = {per_phase}, "
            f"maxPhase = {max_phase}, order = {permutation(rng, rank)}{ctas}}}>"
        )
    else:
        shape = [*shape[:-2], 256 << rng.randint(0, 1), 256 << rng.randint(0, 1)]
        transposed = rng.choice(["true", "false"]) if rank == 2 else "false"
        text = (
            f"#ttg.nvmma_shared<{{swizzlingByteWidth = {rng.choice([0, 32, 64, 128])}, "
            f"transposed = {transposed}, elementBitWidth = 16, rank = {rank}{ctas}}}>"
        )
    memdesc = f"!ttg.memdesc<{'x'.join(map(str, shape))}xf16, {text}, #ttg.shared_memory>"
    return memdesc, Draw(shape, text, [32, 4, count])

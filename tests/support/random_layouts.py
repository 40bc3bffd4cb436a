"""Random legal types, as text, for the tests of encodings and view ops."""

import json
import subprocess
from typing import NamedTuple

from project import TESTS

ORACLE = TESTS / "oracles" / "triton_layouts.py"


class Draw(NamedTuple):
    """`sizes` are the module's lanes, warps and CTAs."""

    shape: list[int]
    encoding: str
    sizes: list[int]

    @property
    def tensor(self):
        return tensor(self.shape, self.encoding)


def tensor(shape, encoding, element="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}, {encoding}>"


def ask_triton(python, questions):
    lines = "".join(json.dumps(question) + "\n" for question in questions)
    run = subprocess.run([python, ORACLE], input=lines, capture_output=True, text=True, timeout=600)
    answers = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(answers) == len(questions), (questions[len(answers)], run.stderr[-2000:])
    return answers


def factors(rng, total, rank):
    """`rank` powers of two whose product is `total`."""
    sizes = [1] * rank
    for _ in range(total.bit_length() - 1):
        sizes[rng.randrange(rank)] *= 2
    return sizes


def shape_of(rng, rank, most_bits=12):
    return factors(rng, 1 << rng.randint(0, most_bits), rank)


def permutation(rng, rank):
    return list(range(rank))[::-1] if rng.random() < 0.5 else rng.sample(range(rank), rank)


def unit_bases(rng, shape, zeros=0):
    bases = [
        [1 << bit if d == dim else 0 for d in range(len(shape))]
        for dim, size in enumerate(shape)
        for bit in range(size.bit_length() - 1)
    ]
    bases += [[0] * len(shape) for _ in range(zeros)]
    return rng.sample(bases, len(bases))


def cga(rng, rank):
    """The text of a `CGALayout`, and its number of CTAs."""
    if rng.random() < 0.75:
        return "", 1
    bases = unit_bases(rng, factors(rng, rng.choice([2, 4]), rank), rng.randint(0, 1))
    return f", CGALayout = {bases}", 1 << len(bases)


def blocked(rng, rank):
    lanes, warps, (ctas, count) = rng.choice([32, 64]), 1 << rng.randint(0, 3), cga(rng, rank)
    return (
        f"#ttg.blocked<{{sizePerThread = {shape_of(rng, rank, 3)}, threadsPerWarp = {factors(rng, lanes, rank)}, "
        f"warpsPerCTA = {factors(rng, warps, rank)}, order = {permutation(rng, rank)}{ctas}}}>"
    ), [lanes, warps, count]


def linear(rng, rank, shape=None, generic=False):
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


def mma(rng, rank, version=2):
    warps, (ctas, count) = 4 << rng.randint(0, 1), cga(rng, rank)
    instruction = [1, 16, 8][-rank:] if version == 2 else [16, 8 << rng.randint(0, 4), 16]
    return (
        f"#ttg.nvidia_mma<{{versionMajor = {version}, versionMinor = 0, "
        f"warpsPerCTA = {factors(rng, warps, rank)}{ctas}, instrShape = {instruction}}}>"
    ), [32, warps, count]


def mfma(rng, rank):
    warps, (ctas, count) = 1 << rng.randint(0, 3), cga(rng, rank)
    tiles = [1] * (rank - 2) + shape_of(rng, 2, 2)
    return (
        f"#ttg.amd_mfma<{{version = 4, warpsPerCTA = {factors(rng, warps, rank)}, tilesPerWarp = {tiles}, "
        f"instrShape = {rng.choice([[32, 32, 8], [16, 16, 16]])}, isTransposed = {rng.choice(['true', 'false'])}{ctas}}}>"
    ), [64, warps, count]


def wmma(rng, rank):
    bases, (ctas, count) = (
        unit_bases(rng, factors(rng, 1 << rng.randint(2, 3), rank)),
        cga(rng, rank),
    )
    registers = [bases.pop() for _ in range(rng.randint(0, 1))]
    version = rng.randint(1, 3)
    return (
        f"#ttg.amd_wmma<{{version = {version}, isTranspose = {rng.choice(['true', 'false'])}, rank = {rank}, "
        f"ctaLayout = {{register = {registers}, warp = {bases}}}, instrShape = [16, 16, {32 if version == 3 else 16}]{ctas}}}>"
    ), [32, 1 << len(bases), count]


def dot_operand(rng, rank):
    parent, sizes = rng.choice([mma, mfma, wmma])(rng, rank)
    k_width = 8 if "wmma" in parent else 1 << rng.randint(0, 3)
    return (
        f"#ttg.dot_op<{{opIdx = {rng.randint(0, 1)}, parent = {parent}, kWidth = {k_width}}}>",
        sizes,
    )


def sliced(rng, rank):
    parent, sizes = encoding(rng, rank + 1)
    return f"#ttg.slice<{{dim = {rng.randint(0, rank)}, parent = {parent}}}>", sizes


def encoding(rng, rank):
    kinds = [blocked, blocked, blocked, linear]
    kinds += [sliced] * (rank < 4) + [mma, mfma, wmma, dot_operand] * (rank in (2, 3))
    kinds += [lambda rng, rank: mma(rng, rank, version=3)] * (rank == 2)
    return rng.choice(kinds)(rng, rank)


def distributed(rng, most_bits=12):
    rank = rng.randint(1, 4)
    shape = shape_of(rng, rank, most_bits)
    if rng.random() < 0.1:
        return Draw(shape, *linear(rng, rank, shape, generic=True))
    return Draw(shape, *encoding(rng, rank))


def shared(rng):
    """A memdesc's text, and its draw."""
    rank = rng.randint(2, 3)
    shape, (ctas, count) = [4 * size for size in shape_of(rng, rank, 8)], cga(rng, rank)
    if rng.random() < 0.5:
        vec, per_phase, max_phase = (1 << rng.randint(0, 3) for _ in range(3))
        text = f"#ttg.swizzled_shared<{{vec = {vec}, perPhase = {per_phase}, maxPhase = {max_phase}, order = {permutation(rng, rank)}{ctas}}}>"
    else:
        shape = [*shape[:-2], 256 << rng.randint(0, 1), 256 << rng.randint(0, 1)]
        transposed = rng.choice(["true", "false"]) if rank == 2 else "false"
        text = f"#ttg.nvmma_shared<{{swizzlingByteWidth = {rng.choice([0, 32, 64, 128])}, transposed = {transposed}, elementBitWidth = 16, rank = {rank}{ctas}}}>"
    memdesc = f"!ttg.memdesc<{'x'.join(map(str, shape))}xf16, {text}, #ttg.shared_memory>"
    return memdesc, Draw(shape, text, [32, 4, count])

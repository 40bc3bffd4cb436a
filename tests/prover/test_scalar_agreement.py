"""Each scalar op means the same to numpy, to the prover's constant folding and to Z3."""

import struct
from itertools import product
from random import Random

import numpy as np
import pytest
import z3

from verifier.ir.types import I1, ScalarType
from verifier.ops import scalars
from verifier.ops.meanings.on_tensors import Flags
from verifier.prover.kernel.bitvectors import integer_op
from verifier.prover.kernel.folding import fold
from verifier.prover.kernel.terms import constant
from verifier.replay.arithmetic import apply
from verifier.replay.budget import Budget
from verifier.replay.interpreter import ConcreteRun, Strictness
from verifier.replay.number_formats import format_named, from_bits, from_numbers, to_bits
from verifier.replay.tensors import Tensor

I64 = ScalarType("i64")
INTEGER_OPS = [op for op in scalars.SCALARS.values() if op.domain == "int"]
FOLDED_FLOAT_OPS = [op for op in scalars.SCALARS.values() if op.exact]
CASTS = {"extsi": 64, "extui": 64, "trunci": 1}


def arity(op):
    return op.define.__code__.co_argcount - 1


def samples(width, count):
    rng = Random(width)
    edges = [0, 1, 2, -1, -2, 1 << width - 1, (1 << width - 1) - 1, width - 1, width]
    return sorted(
        {n % (1 << width) for n in edges + [rng.getrandbits(width) for _ in range(count)]}
    )


def by_numpy(op, rows, source, target, flags=None):
    """The bits of each row's result, or None for poison."""
    columns = [
        Tensor(from_bits(from_numbers(bits, I64), source)) for bits in zip(*rows, strict=True)
    ]
    overflow = (flags or {}).get("overflow", ())
    run = ConcreteRun(None, None, (), strictness=Strictness(stops=False), budget=Budget(0, 0))
    run.step = None
    with np.errstate(all="ignore"):
        data, poison, _ = apply(
            run,
            op,
            columns,
            source,
            target,
            Flags(no_signed_wrap="nsw" in overflow, no_unsigned_wrap="nuw" in overflow),
        ).planes()
        bits = to_bits(data, target).tolist()
    return [None if bad else n % (1 << target.width) for n, bad in zip(bits, poison, strict=True)]


def by_folding(op, row, source, target):
    term = fold(op, target, tuple(constant(bits, source) for bits in row))
    return term and term.head.bits


def by_z3(op, rows, source, target, flags=()):
    names = [z3.BitVec(f"x{at}", source.width) for at in range(arity(op))]
    value, poison = integer_op(op, names, target.width, flags)
    tagged = z3.ZeroExt(1, value) if poison is None else z3.If(poison, -1, z3.ZeroExt(1, value))
    found = []
    for row in rows:
        given = [
            (name, z3.BitVecVal(bits, source.width)) for name, bits in zip(names, row, strict=True)
        ]
        bits = z3.simplify(z3.substitute(tagged, *given)).as_long()
        found.append(None if bits >> target.width else bits)
    return found


@pytest.mark.parametrize("op", INTEGER_OPS, ids=repr)
def test_integer_ops(op):
    for width in (1, 8, 32, 64):
        source, rows = ScalarType(f"i{width}"), list(product(samples(width, 2), repeat=arity(op)))
        is_predicate = op in scalars.INTEGER_PREDICATES.values()
        target = I1 if is_predicate else ScalarType(f"i{CASTS.get(op.name, width)}")
        expected = by_numpy(op, rows, source, target)
        assert [by_folding(op, row, source, target) for row in rows] == expected
        # An undefined division is a hazard to the prover, and has some value there.
        pairs = zip(rows, expected, strict=True)
        kept = {row: n for row, n in pairs if n is not None or op not in scalars.DIVISIONS}
        assert by_z3(op, kept, source, target) == list(kept.values())


@pytest.mark.parametrize("name", ["addi", "subi", "muli", "shli"])
@pytest.mark.parametrize("flag", ["nsw", "nuw"])
def test_overflow_flags(name, flag):
    for width in (8, 64):
        op, type_, rows = (
            scalars.SCALARS[name],
            ScalarType(f"i{width}"),
            list(product(samples(width, 2), repeat=2)),
        )
        expected = by_z3(op, rows, type_, type_, (flag,))
        assert None in expected
        assert by_numpy(op, rows, type_, type_, {"overflow": (flag,)}) == expected


@pytest.mark.parametrize("op", FOLDED_FLOAT_OPS, ids=repr)
@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_folded_float_ops(op, name):
    source = target = ScalarType(name)
    if op.name.startswith("cmpf."):
        target = I1
    elif op.name == "extf":
        target = ScalarType("f64")
    elif op.name == "truncf" or op.domain == "convert":
        source = ScalarType("f64" if op.domain == "float" else "i32")
    usual = (
        to_bits(from_numbers([1, -1.5, 0.1, 3, 1e4, 65520, 1e-7, np.inf], source), source)
        if source.is_float
        else []
    )
    bits = samples(source.width, 12) + [int(n) % (1 << source.width) for n in usual]
    rows = list(product(bits, repeat=arity(op)))
    folded = [by_folding(op, row, source, target) for row in rows]
    pairs = [
        pair
        for pair in zip(folded, by_numpy(op, rows, source, target), strict=True)
        if pair[0] is not None
    ]
    assert len(pairs) > len(rows) / 3
    differing = [bits for pair in pairs if pair[0] != pair[1] for bits in pair]
    # The sign of a NaN that an op makes is the host's.
    assert np.isnan(from_bits(np.array(differing, np.uint64).view(np.int64), target)).all()


@pytest.mark.parametrize(
    ("name", "largest", "smallest"),
    [
        ("f16", 65504, 2**-24),
        ("bf16", 255 * 2.0**120, 2.0**-133),
        ("f8E5M2", 57344, 2**-16),
        ("f8E4M3FN", 448, 2**-9),
        ("f8E4M3FNUZ", 240, 2**-10),
        ("f8E5M2FNUZ", 57344, 2**-17),
        ("f4E2M1FN", 6, 0.5),
    ],
)
def test_narrow_formats_round_to_the_nearest_even(name, largest, smallest):
    floats = format_named(name)
    bits = np.arange(1 << floats.width)
    values = floats.decode(bits)
    assert (floats.encode(values) == bits)[~np.isnan(values)].all()
    ladder = values[: len(bits) // 2]
    ladder = ladder[np.isfinite(ladder)]
    assert (ladder[1], ladder[-1]) == (smallest, largest)
    middles, lower = (ladder[:-1] + ladder[1:]) / 2, np.arange(len(ladder) - 1)
    assert (floats.round(middles) == ladder[lower + lower % 2]).all()
    assert (floats.round(middles * 1.0001) == ladder[1:]).all()
    assert (floats.round(-middles, np.trunc) == -ladder[:-1]).all()


def test_half_precision_agrees_with_the_standard_library():
    bits = np.arange(0x7C01)
    assert format_named("f16").decode(bits).tolist() == list(
        struct.unpack(f"<{len(bits)}e", bits.astype("<u2").tobytes())
    )

"""The normal form of a random expression has its value, at widths narrow enough to hit every edge."""

from itertools import product
from random import Random

import pytest

from verifier.ir.types import I1, ScalarType
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.folding import fold
from verifier.prover.kernel.terms import constant

TYPES = [I1, ScalarType("i2"), ScalarType("i3")]
PREDICATES = list(scalars.INTEGER_PREDICATES.values())
CASTS = (scalars.SIGN_EXTEND, scalars.ZERO_EXTEND, scalars.TRUNCATE)
BINARY = [
    op
    for op in scalars.SCALARS.values()
    if op.domain == "int" and op not in (*PREDICATES, *CASTS) and op.name != "absi"
]


def program(rng, type_):
    """Each step is an op or None for a select, its type, and the steps that are its operands."""
    types, steps = [type_, type_], []
    for _ in range(12):
        first = max(rng.randrange(len(types)), rng.randrange(len(types)))
        same, other = types[first], rng.choice(TYPES)
        second = rng.choice([n for n, t in enumerate(types) if t is same])
        flags = [n for n, t in enumerate(types) if t is I1]
        kind = rng.randrange(8)
        if kind < 2:
            steps.append((constant(rng.randrange(8), same), same, ()))
        elif kind == 2 and other is not same:
            cast = rng.choice(CASTS[:2]) if other.width > same.width else scalars.TRUNCATE
            steps.append((cast, other, (first,)))
        elif kind == 3:
            steps.append((rng.choice(PREDICATES), I1, (first, second)))
        elif kind == 4 and flags:
            steps.append((None, same, (rng.choice(flags), first, second)))
        else:
            steps.append(
                (rng.choice(BINARY[: rng.choice((6, len(BINARY)))]), same, (first, second))
            )
        types.append(steps[-1][1])
    return steps


def computed(op, type_, args):
    if op is None:
        return args[0] and args[1 if args[0].head.bits else 2]
    return fold(op, type_, tuple(args)) if all(args) else None


def value(term, inputs):
    if not term.args:
        return inputs.get(term, term)
    op = term.head.op if isinstance(term.head, heads.Scalar) else None
    return computed(op, term.head.type, [value(arg, inputs) for arg in term.args])


@pytest.mark.parametrize("type_", TYPES, ids=str)
def test_simplifying_keeps_every_defined_value(type_):
    for seed in range(150):
        steps, terms = program(Random(seed), type_), Terms()
        built = [terms.input(name, type_) for name in "xy"]
        for op, result, operands in steps:
            args = [built[n] for n in operands]
            if op is None:
                built.append(terms.select(*args))
            else:
                built.append(terms.scalar(op, *args, type_=result) if args else op)
        for pair in product(range(1 << type_.width), repeat=2):
            values = [constant(bits, type_) for bits in pair]
            inputs = dict(zip(built, values, strict=False))
            for (op, result, operands), term in zip(steps, built[2:], strict=True):
                args = [values[n] for n in operands]
                values.append(computed(op, result, args) if args else op)
                assert values[-1] in (None, value(term, inputs)), seed

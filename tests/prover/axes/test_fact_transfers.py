"""Z3 proves the facts of results: for all tensors that have the operands' facts, at a small width."""

from random import Random

import pytest
import z3

from verifier.core.integers import signed, signed_limits
from verifier.core.solver import Answer, Solver
from verifier.ops import scalars
from verifier.ops.index_maps import ONE, ZERO
from verifier.prover.axes import transfer
from verifier.prover.axes.facts import either, fact_of, table_fact
from verifier.prover.axes.formulas import applied
from verifier.prover.axes.nodes import AxisHint, Hinted
from verifier.prover.axes.requirements import IndexSet, Multiple, Spaced

WIDTH, BITS = 6, 2
CASTS = {scalars.SIGN_EXTEND: 8, scalars.ZERO_EXTEND: 8, scalars.TRUNCATE: 4}
INTEGER_OPS = [op for op in scalars.SCALARS.values() if op.domain == "int"]


def random_fact(random, width=WIDTH, bits=BITS):
    """The fact of a few tensors that look like indices, so that some tensor has it."""
    steps = random.choice(
        [(0, 0), (0, 0), (1, 2), (1, 2), (1, 8), (4, 0), (-1, -2), (8, 16), (1, 1)]
    )
    grain, first = random.choice([1, 2, 4, 4, 8]), random.choice([0, 0, 0, 1, 3, -1])
    facts = []
    for _ in range(random.choice([1, 2, 3])):
        start = first + grain * random.randint(random.choice([0, 0, -8]), random.choice([1, 3, 7]))
        jump = random.choice([0, 0, 0, grain])
        numbers = [
            start + (n & 1) * steps[0] + (n >> 1) * (steps[1] + jump) for n in range(1 << bits)
        ]
        facts.append(table_fact(tuple(signed(number, width) for number in numbers), width, bits))
    fact = facts[0]
    for other in facts[1:]:
        fact = either(fact, other)
    if random.random() < 0.3:
        low = random.choice([signed_limits(width)[0], min(fact.low, 0)])
        is_exact = fact.is_exact and random.random() < 0.5
        fact = fact_of(*fact._replace(low=low, high=signed_limits(width)[1], is_exact=is_exact))
    return fact


def holds(fact, tensor):
    """What `Fact` says, written out for each element."""
    parts = [z3.And(value >= fact.low, value <= fact.high) for value in tensor]
    for index, value in enumerate(tensor):
        known = [(bit, step) for bit, step in enumerate(fact.steps) if step is not None]
        rest = value - sum(step for bit, step in known if index >> bit & 1) - fact.residue
        parts += [z3.Extract(fact.zeros - 1, 0, rest) == 0] if fact.zeros else []
        for bit, step in known:
            if not index >> bit & 1:
                a, b = (z3.SignExt(2 * fact.is_exact, v) for v in (value, tensor[index | 1 << bit]))
                parts.append(b - a == step)
    return z3.And(parts)


def tensor(name, width=WIDTH, bits=BITS):
    return [z3.BitVec(f"{name}{index}", width) for index in range(1 << bits)]


def assert_implied(cases):
    """Each case is a label, a premise and a conclusion."""
    wrong = [z3.And(premise, z3.Not(conclusion)) for _, premise, conclusion in cases]
    outcome = Solver(10**9).refute("transfer", z3.Or(wrong), logic="QF_BV")
    failed = outcome.answer is Answer.FAILS and [
        case[0]
        for case, each in zip(cases, wrong, strict=True)
        if z3.is_true(outcome.model.eval(each, True))
    ]
    assert outcome.answer is Answer.HOLDS, (failed, outcome.model)


def op_cases(op, random, count):
    arity, width = op.define.__code__.co_argcount - 1, CASTS.get(op, WIDTH)
    width = 1 if op in scalars.COMPARISONS else width
    operands = [tensor(name) for name in "xy"[:arity]]
    results = {
        flag: [applied(op, list(column), width, flag) for column in zip(*operands, strict=True)]
        for flag in (False, True)
    }
    for _ in range(count):
        facts = [random_fact(random) for _ in operands]
        step = transfer.IntegerOp(op, width, cannot_wrap=random.random() < 0.3)
        values, is_valid = zip(*results[step.cannot_wrap], strict=True)
        premise = z3.And(*map(holds, facts, operands), *is_valid)
        yield (step, facts), premise, holds(transfer.applied(step, *facts), values)


@pytest.mark.parametrize("op", INTEGER_OPS, ids=str)
def test_z3_proves_the_fact_of_an_op(op):
    assert_implied(list(op_cases(op, Random(op.name), 10)))


def test_z3_refutes_the_fact_that_triton_gives_a_signed_remainder():
    x, y = fact_of(WIDTH, (1, 2), 2, 0), table_fact((4,), WIDTH, BITS)
    step = transfer.IntegerOp(scalars.SCALARS["remsi"], WIDTH, ignores_sign=True)
    values = [
        applied(step.op, [value, z3.BitVecVal(4, WIDTH)], WIDTH, False)[0] for value in tensor("x")
    ]
    with pytest.raises(AssertionError):
        assert_implied([(step, holds(x, tensor("x")), holds(transfer.applied(step, x, y), values))])


def other_cases(random):
    (x, y), (a, b), c = (
        (random_fact(random) for _ in "xy"),
        (tensor("x"), tensor("y")),
        tensor("c", 1),
    )
    both = z3.And(holds(x, a), holds(y, b))
    test = fact_of(1, [random.choice([0, 0, None]) for _ in range(BITS)])
    picked = [z3.If(*each) for each in zip([bit == 1 for bit in c], a, b, strict=True)]
    yield (
        ("select", test, x, y),
        z3.And(both, holds(test, c)),
        holds(transfer.chosen(test, x, y), picked),
    )
    pair = [each[n] for n in range(1 << BITS) for each in (a, b)]
    yield ("join", x, y), both, holds(transfer.paired(x, y, 0), pair)
    wiring = random.choice([(1, 0), (2, 0), (ZERO, 1), (ONE, 0), (0, ONE)])
    sources = [
        sum((n >> w & 1 if w >= 0 else w == ONE) << s for s, w in enumerate(wiring))
        for n in range(8)
    ]
    yield ("view", x, wiring), both, holds(transfer.rewired(x, wiring, 3), [a[n] for n in sources])

    length, divisor = random.choice([1, 2, 4]), random.choice([1, 2, 8])
    hint = Hinted((AxisHint(range(BITS), divisor, length, 1),), 1)
    kept = [a[n] == a[n - 1] + 1 if n % length else a[n] & divisor - 1 == 0 for n in range(4)]
    fact = transfer.hinted(x, hint, [range(length.bit_length() - 1)], cannot_wrap=False)
    yield ("hint", x, hint), z3.And(both, *kept), holds(fact, a)

    lower, upper, step = (random_fact(random, bits=0) for _ in range(3))
    start, end, stride, turns = z3.BitVecs("start end stride turns", WIDTH)
    counter = start + turns * stride
    runs = z3.And(holds(lower, [start]), holds(upper, [end]), holds(step, [stride]))
    fact = transfer.counted(lower, upper, step, is_unsigned=False)
    yield (
        ("counter", lower, upper, step),
        z3.And(runs, start <= counter, counter < end),
        holds(fact, [counter]),
    )

    elements = IndexSet(random.choice([(), (1,), (2,), (3,), (1, 2)]), random.randrange(4))
    indices = {elements.origin}
    for basis in elements.bases:
        indices |= {index ^ basis for index in indices}
    for flip, distance in ((1, 0), (1, 1), (1, -1), (2, 2), (3, 3), (3, 0)):
        if Spaced(None, elements, None, "", flip, distance).follows_from(x):
            yield (
                (x, elements, flip),
                both,
                z3.And([a[n ^ flip] == a[n] + distance for n in indices]),
            )
    for zeros in (1, 2, 3):
        if Multiple(None, elements, None, "", zeros).follows_from(x):
            yield (
                (x, elements, zeros),
                both,
                z3.And([a[n] & (1 << zeros) - 1 == 0 for n in indices]),
            )


def test_z3_proves_the_facts_of_selects_views_hints_and_counters_and_what_follows_from_a_fact():
    random = Random(0)
    assert_implied([case for _ in range(20) for case in other_cases(random)])

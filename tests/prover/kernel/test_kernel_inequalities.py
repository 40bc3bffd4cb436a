"""The rule that decides inequalities on loop bounds proves only what enumeration confirms."""

from itertools import product
from random import Random

import pytest
from kernel_terms import Table, granted

from verifier.core.assumptions import Assumption
from verifier.core.solver import Solver
from verifier.ir.types import I32, ScalarType
from verifier.ops.scalars import ADD
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.inequalities import contradict
from verifier.prover.kernel.solving import Solving, Theory
from verifier.prover.kernel.terms import TRUE, constant
from verifier.prover.kernel.theorems import NO_FACTS, Behaviour, Refines, RejectedError, facts_of


def test_a_contradiction_has_no_solution_among_small_numbers():
    random, found = Random(0), 0
    monomials = [(), (0,), (1,), (2,), (0, 2), (1, 2)]

    def holds(polynomial, x):
        values = [1, *x, x[0] * x[2], x[1] * x[2]]
        return sum(polynomial.get(m, 0) * v for m, v in zip(monomials, values, strict=True)) >= 0

    def inequality():
        chosen = [(), *random.sample(monomials[1:], random.randint(1, 2))]
        return {monomial: random.choice([-3, -2, -1, 1, 2, 3]) for monomial in chosen}

    for _ in range(150):
        choices = [[[inequality()] for _ in range(random.choice([1, 1, 2]))] for _ in range(6)] + [
            [[{(2,): 1, (): -1}]]
        ]
        if contradict(choices, [{(2,): 1}], {0, 1}):
            found += 1
            assert not any(
                all(any(holds(case[0], x) for case in cases) for cases in choices)
                for x in product(range(-4, 5), range(-4, 5), range(1, 4))
            )
    assert found > 30


def solving_for(t, count, granted=frozenset(Assumption)):
    return Solving(t.kernel(Behaviour([], [], [count]), granted=granted), Solver())


def shows(solving, t, goal, *facts):
    return isinstance(solving.by_inequalities(TRUE, goal, facts_of(t, *facts), []), Refines)


@pytest.mark.parametrize("ahead", [1, 2, 3])
def test_a_predicate_on_the_counter_says_how_many_trips_remain(ahead):
    t = Table()
    count = t.trips(t.y, t.x, t.z)
    counter = t.op("addi", t.x, t.op("muli", t.op("trunci", t.k, to=I32), t.z))
    early = t.op("slt", counter, t.op("subi", t.y, t.op("muli", t.z, ahead)))
    forward, solving = t.op("slt", 0, t.z), solving_for(t, count)
    remain = [t.op("slt", t.later(t.k, n), count) for n in (ahead - 1, ahead, ahead + 1)]
    assert [shows(solving, t, each, early, forward) for each in remain] == [True, True, False]
    assert [shows(solving, t, early, each, forward) for each in remain] == [False, True, True]
    assert not shows(solving, t, remain[1], early)
    assert not shows(solving_for(t, count, frozenset()), t, remain[1], early, forward)


def test_arithmetic_on_other_numbers_than_bounds_wraps():
    t = Table()
    solving = solving_for(t, t.trips(t.y))
    assert shows(solving, t, t.op("slt", t.y, t.op("addi", t.y, 1)))
    assert not shows(solving, t, t.op("slt", t.x, t.op("addi", t.x, 1)))


def test_a_claim_that_may_be_poison_is_not_true():
    t = Table()
    solving, goal = (
        solving_for(t, t.trips(t.y)),
        t.negation(t.op("slt", t.op("maxsi", t.risky, 1), 0)),
    )
    assert not shows(solving, t, goal)
    assert shows(solving, t, goal, t.op("slt", t.risky, 5))


def test_z3_agrees_with_each_theorem_on_random_conditions():
    random, t, proved = Random(1), Table(), 0
    count = t.trips(t.y, t.x, 3)
    solving = solving_for(t, count)

    def number(depth):
        if not depth:
            return random.choice([t.x, t.y, t.op("trunci", count, to=I32)])
        name = random.choice(
            ["addi", "subi", "maxsi", "minsi", "muli", "divsi", "remsi", "ceildivsi", "andi"]
        )
        is_by_constant = name not in ("addi", "subi", "maxsi", "minsi") or random.random() < 0.5
        return t.op(
            name, number(depth - 1), random.choice([1, 3, 7]) if is_by_constant else number(0)
        )

    def condition():
        test = t.op(random.choice(["slt", "slt", "eq"]), number(1), number(random.randint(0, 1)))
        return random.choice([test, t.negation(test)])

    for _ in range(250):
        goal, facts = condition(), facts_of(t, condition(), condition())
        if isinstance(solving.by_inequalities(TRUE, goal, facts, []), Refines):
            proved += 1
            assert isinstance(solving.solved(TRUE, goal, facts, [], Theory.INTEGERS), Refines)
    assert proved > 30


def test_each_op_is_read_as_enumeration_has_it():
    """Once its operands are fixed, a term is shown to have its own value, or none at all."""
    t = Table()
    solving, small, ordered = solving_for(t, t.trips(t.y, t.x)), t.op("slt", t.x, 1), t.op("slt", t.x, t.y)  # fmt: skip
    read = [t.op(name, t.x, 3) for name in ("divsi", "ceildivsi", "maxsi")]
    read += [t.op(name, small, ordered) for name in ("andi", "ori", "xori")]
    read += [t.select(small, t.x, t.y), t.select(small, ordered, t.op("eq", t.x, 3))]
    read += [t.op("extui", small, to=I32)]
    unread = [t.op(name, t.x, t.y) for name in ("andi", "divsi", "ceildivsi", "ult")]
    unread += [t.op("extsi", small, to=I32)]
    unread += [t.op("andi", t.x, 5), t.op("andi", t.x, -1 << 2), t.op("slt", small, ordered)]
    # Elimination is not complete on the integers, and misses some remainders.
    unread += [t.op(name, t.x, 3) for name in ("remsi", "andi")]
    for term, x, y in product(read + unread, (-4, -1, 0, 1, 3, 6), (-2, 2)):
        given, own = {t.x: constant(x, I32), t.y: constant(y, I32)}, term.head.type

        def value(term, given=given):
            args = tuple(map(value, term.args))
            return given.get(term) or (t.apply(term.head, args) if args else term)

        facts = facts_of(t, *[t.op("eq", *pair) for pair in given.items()])
        guesses = {constant(n, own) for n in range(-4, 7)}
        shown = {n for n in guesses if isinstance(solving.by_inequalities(n, term, facts, []), Refines)}  # fmt: skip
        assert shown <= {value(term)}
        assert shown or term in unread


def test_a_lemma_counts_as_an_equation():
    t = Table()
    solving = solving_for(t, t.trips(t.y, t.x))
    assert isinstance(solving.by_inequalities(t.x, t.z, NO_FACTS, [granted(t.x, t.z)]), Refines)
    assert not isinstance(solving.by_inequalities(t.x, t.z, NO_FACTS, []), Refines)


@pytest.mark.parametrize(("trips", "is_exact"), [(0, True), (2**11, True), (2**11 + 1, False)])
def test_no_overflow_is_assumed_only_where_a_loop_of_known_length_allows_it(trips, is_exact):
    t = Table()
    solving = Solving(t.kernel(Behaviour([], [], [], most_trips=trips)), Solver())
    counter = t.op("trunci", t.k, to=I32)
    assert solving.never_wraps(t.op("muli", counter, 2**20)) == is_exact
    assert not solving.never_wraps(t.op("trunci", counter, to=ScalarType("i16")))


def test_a_mask_is_a_remainder_and_counts_never_wrap():
    t = Table()
    solving = solving_for(t, t.trips(t.y), frozenset())
    assert shows(solving, t, t.op("slt", t.op("andi", t.x, 3), 4))
    assert not shows(solving, t, t.op("slt", t.op("andi", t.x, 3), 3))
    assert shows(solving, t, t.op("slt", t.k, t.later(t.k)))
    with pytest.raises(RejectedError):
        solving.by_inequalities(t.x, t.k, NO_FACTS, [])


def test_a_sum_with_a_flag_is_not_a_plain_sum():
    t = Table()
    assert op_of(t.op("addi", t.x, t.y)) is ADD
    assert op_of(t.op("addi", t.x, t.y, flag="nsw")) is None


def test_a_condition_that_is_not_read_is_still_true_or_false():
    t = Table()
    solving, either = solving_for(t, t.trips(t.y)), t.op("ori", t.c, t.d)
    assert shows(solving, t, t.c, either, t.negation(t.d))
    assert not shows(solving, t, t.c, either)


def test_a_copy_of_a_bound_is_a_bound_only_by_a_lemma():
    t = Table()
    first, second, other = (
        t.term(heads.Load, I32, address, t.input(memory, None), fields=[()])
        for address, memory in ((t.x, "old"), (t.x, "new"), (t.y, "new"))
    )
    solving = solving_for(t, t.trips(first))

    def grows(term, *lemmas):
        larger = t.op("addi", t.op("maxsi", term, 0), 1)
        facts = facts_of(t, t.is_defined(term))
        return solving.by_inequalities(TRUE, t.op("slt", 0, larger), facts, lemmas)

    assert grows(first).assumed == (Assumption.NO_INDEX_OVERFLOW,)
    assert isinstance(grows(second, granted(first, second)), Refines)
    assert not isinstance(grows(second), Refines)
    assert not isinstance(grows(other, granted(first, other)), Refines)


def test_only_what_comes_from_small_bounds_alone_never_wraps():
    t = Table()
    solving, most = solving_for(t, t.trips(t.x)), t.op("muli", t.x, 2**20)
    nearly = t.op("muli", most, 2**10, as_written=True)
    assert solving.never_wraps(nearly)
    assert not solving.never_wraps(t.op("addi", nearly, nearly, as_written=True))
    assert not solving.never_wraps(t.op("addi", t.x, t.y))


def test_casts_and_booleans_are_not_read_as_other_numbers():
    t = Table()
    solving, byte = solving_for(t, t.trips(t.x)), ScalarType("i8")
    small = t.input("small", byte)

    def cast(name, term, type_):
        return t.op(name, term, to=type_, as_written=True)

    assert shows(solving, t, t.op("sle", cast("extui", t.c, I32), 1))
    assert not shows(solving, t, t.op("sle", cast("extui", small, I32), 1))
    assert not shows(solving, t, t.op("sle", 0, cast("extsi", t.c, I32)), t.c)
    assert not shows(solving, t, t.op("sle", 0, cast("extsi", t.x, byte)), t.op("sle", 0, t.x))
    assert not shows(solving, t, t.d, t.op("slt", t.c, t.d, as_written=True), t.c)
    assert not shows(solving, t, t.d, t.c)


def test_an_unsigned_loop_may_run_below_a_negative_bound():
    t = Table()
    for is_unsigned in (False, True):
        count = t.trips(t.x, is_unsigned=is_unsigned)
        is_empty = shows(solving_for(t, count), t, t.op("sle", count, 0), t.op("slt", t.x, 0))
        assert is_empty != is_unsigned


@pytest.mark.parametrize("number", range(-5, 6))
def test_no_dividend_and_no_step_is_ruled_out(number):
    t = Table()
    count = t.trips(t.y, 0, t.x)
    solving = solving_for(t, count)
    given = t.op("sle", number, t.x), t.op("sle", t.x, number), t.op("slt", 0, t.y)
    for term in (t.op("divsi", t.x, 4), t.op("remsi", t.x, 4), count):
        assert not shows(solving, t, t.op("slt", term, -100), *given)

"""The simplifier, the ring rule and the questions to Z3 agree with plain evaluation."""

import random
from itertools import product

import pytest
import z3
from kernel_terms import I3, INTEGER_OPS, Table, computed, granted, signed, value_of

from verifier.core.assumptions import Assumption
from verifier.core.solver import Solver
from verifier.grammar import parse_type
from verifier.ir.types import F32, I1, I32, I64, ScalarType
from verifier.ops.index_maps import ONE, ZERO
from verifier.ops.scalars import ADD
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import CaptureError, scalar_head
from verifier.prover.kernel.folding import number
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.patterns import read_rule
from verifier.prover.kernel.rewrites import Rewrite
from verifier.prover.kernel.ring import Difference
from verifier.prover.kernel.solving import Solving, Theory
from verifier.prover.kernel.terms import FALSE, NONE, TRUE, constant, poison, width_of
from verifier.prover.kernel.theorems import Behaviour, Equals, Refines, RejectedError

POINTER, I5 = parse_type("!tt.ptr<i32>"), ScalarType("i5")
OVERFLOW = (Assumption.NO_INDEX_OVERFLOW,)
BINARY = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minui", "shli"]
COMPARISONS = ["eq", "ne", "slt", "sle", "ugt", "sge"]


def random_pair(t, rng, leaves, depth):
    """A term as it is written, and as the simplifier gives it. The two have tables of their own."""

    def both(build, *pairs):
        return tuple(build(*[pair[n] for pair in pairs], as_written=not n) for n in (0, 1))

    def grown(depth):
        kind = rng.random()
        if not depth or kind < 0.15:
            return (rng.choice(leaves),) * 2
        if kind < 0.8:
            name, flag = rng.choice(BINARY), rng.choice([None] * 5 + ["nsw"])
            flag = flag if name in BINARY[:3] else None
            return both(
                lambda *x, as_written: op(name, x, flag, as_written),
                grown(depth - 1),
                grown(depth - 1),
            )
        name = rng.choice(COMPARISONS)
        test = both(lambda *x, as_written: op(name, x, None, as_written), grown(0), grown(0))
        return both(select, test, grown(depth - 1), grown(depth - 1))

    def op(name, args, flag, as_written):
        return (written if as_written else t).op(name, *args, flag=flag, as_written=as_written)

    def select(*args, as_written):
        return written.term(heads.Select, t.type, *args) if as_written else t.select(*args)

    written = Table(t.type)
    return grown(depth)


def test_the_simplifier_keeps_each_value_and_each_poison():
    t, rng = Table(I3), random.Random(0)
    leaves = [t.x, t.x, t.y, t.risky, t.risky, *[constant(n, I3) for n in (0, 1, -1, 3)]]
    for _ in range(400):
        written, simplified = random_pair(t, rng, leaves, 2)
        for seed in range(4):
            assert (value := value_of(written, seed)) == value_of(simplified, seed)
            assert value is not None or simplified.may_be_poison


def test_a_rule_matches_only_its_own_ops_types_and_constants():
    t, floats = Table(), Table(F32)
    assert t.op("subi", t.op("addi", t.x, t.y), t.y) is t.x
    assert t.op("subi", t.op("addi", t.x, t.y), t.x) is t.y
    assert t.op("trunci", t.op("extsi", t.x, to=I64), to=I32) is t.x
    assert t.op("addi", t.op("addi", t.x, 2), 3) is t.op("addi", 5, t.x)
    assert t.select(t.c, TRUE, FALSE) is t.c
    assert floats.op("addf", floats.x, number(-0.0, F32)) is floats.x
    kept = [
        t.op("subi", t.op("muli", t.x, t.y), t.y),
        t.op("subi", t.y, t.op("addi", t.x, t.y)),
        t.op("subi", t.op("addi", t.x, t.y, flag="nsw"), t.y),
        t.op("subi", t.op("addi", t.x, t.risky), t.risky),
        t.op("subi", 0, t.x),
        t.op("subi", t.x, t.y),
    ]
    assert {term.head.op.name for term in kept} == {"subi"}
    assert t.op("extsi", t.x, to=I64).head.type is I64
    assert floats.op("addf", floats.x, number(0.0, F32)) is not floats.x
    assert t.op("addi", constant(2**31 - 1, I32), 1, flag="nsw").may_be_poison
    assert t.select(t.c, FALSE, TRUE) is t.negation(t.c)
    assert read_rule(Rewrite("", "select(b, x, y) => x")).dropped == ("b", "y")


def test_only_what_does_nothing_is_left_out():
    t, memory = Table(), head_of(heads.Store, None, "")
    assert t.apply(memory, (t.x, t.y, t.z, FALSE)) is t.y
    assert t.apply(memory, (t.x, t.y, FALSE, t.c)).head is memory
    read, frozen = head_of(heads.Read, I32), t.term(heads.Frozen, I32, t.xs)
    assert t.apply(read, (frozen, t.y)) is t.xs
    assert t.apply(read, (t.op("absi", t.x), t.y)).head is read
    opaque = head_of(heads.Opaque, I32, "f")
    assert t.apply(opaque, (frozen, t.y, t.z, FALSE)).head is opaque
    assert t.trips(t.x, t.x) is NONE
    assert t.trips(t.x, t.x, t.risky).may_be_poison
    assert t.trips(10, 1, 4) is constant(3, COUNT)
    assert t.trips(-1, 0, 2**30, True) is constant(4, COUNT)


def test_views_and_folds_unfold_to_the_same_elements():
    t, rng = Table(), random.Random(1)
    big, index = t.input("big", I32, 0b111), t.make(head_of(heads.Index, I32, 3), (), 0b111)
    mixed = t.op("subi", t.op("muli", big, index), t.view(t.xs, (2, 0)))
    for source in (mixed, t.fold(ADD, 1, mixed), t.view(t.fold(ADD, 1, mixed), (1, 0)), big, index):
        for _ in range(12):
            wiring = tuple(rng.choice((0, 1, 2, ZERO, ONE)) for _ in range(3))
            view = t.view(source, wiring)
            unfolded = t.unfold(view)
            for n in range(8):
                place = sum((w == ONE if w < 0 else n >> w & 1) << b for b, w in enumerate(wiring))
                expected = value_of(source, 0, place)
                assert value_of(view, 0, n) == value_of(unfolded, 0, n & unfolded.bits) == expected
    assert t.fold(ADD, 0, big) is big
    mixing = t.view(t.term(heads.Opaque, I32, t.xs, fields=["f"]), (1, 0))
    assert t.unfold(mixing) is mixing
    assert t.rebuilt(mixing.args[0], (t.x,)).bits == 0b11
    assert t.rebuilt(mixing, (t.ys,)) is t.view(t.ys, (1, 0))


def test_a_term_in_another_iteration_is_its_value_there():
    t = Table()
    k, j = (t.op("trunci", count, to=I32) for count in (t.k, t.j))
    outer = t.carried(t.x, lambda n: t.op("addi", t.op("muli", n, t.y), k))
    inner = t.carried(outer, lambda n: t.op("subi", t.op("muli", n, k), j), level=1)
    small = t.trips(t.op("andi", t.z, 3))
    ended, ahead = t.at(inner, 1, t.later(small, 20)), t.at(outer, 0, t.op("addi", t.k, small))
    for term in (outer, inner, t.op("subi", ended, ahead), t.at(inner, 1, small), t.z):
        for level, now in enumerate((t.k, t.j)):
            counts = [NONE, constant(2, COUNT), now, t.later(now), t.later(small, 2), small]
            for count in (*counts, t.op("muli", t.k, 2), t.op("addi", now, small)):
                moved = t.at(term, level, count)
                for point in ((0, 0), (1, 2), (2, 1)):
                    there = list(point)
                    there[level] = value_of(count, 1, 0, point)
                    masked = tuple(n * (moved.loops >> at & 1) for at, n in enumerate(point))
                    expected = value_of(term, 1, 0, tuple(there))
                    assert value_of(moved, 1, 0, point) == value_of(moved, 1, 0, masked) == expected
    assert t.following(outer, 0) is outer.args[1]


def test_a_substitution_captures_no_iteration_and_moves_no_allocation():
    t = Table()
    inner = t.carried(t.op("trunci", t.k, to=I32), lambda n: t.op("addi", n, 1), level=1)
    stop = t.term(heads.Stops, COUNT, t.op("slt", t.j, t.k), fields=[1])
    buffer = t.make(head_of(heads.Buffer, I32, "b"), (), 0, 1)
    for term, count in ((inner, t.j), (stop, t.j), (buffer, NONE)) * 2:
        with pytest.raises(CaptureError):
            t.at(term, 0, count)
    holder = t.carried(t.x, lambda n: t.op("addi", n, buffer), level=1)
    for _ in range(2):
        with pytest.raises(CaptureError):
            t.at(holder, 0, NONE)


def by_ring(t, a, b, lemmas=(), exact=False):
    return Difference(t.kernel(exact=exact), a, b).conclude(list(lemmas))


def test_the_ring_rule_proves_identities_and_nothing_else():
    t = Table()
    x, y, op = t.x, t.y, t.op
    square = op("subi", op("muli", x, x), op("muli", y, y))
    assert type(by_ring(t, op("muli", op("addi", x, y), op("subi", x, y)), square)) is Refines
    assert by_ring(t, op("shli", x, 31), op("muli", x, -(2**31))).assumed == ()
    assert by_ring(t, op("trunci", op("addi", op("extui", x, to=I64), 1), to=I32), op("addi", x, 1))
    terms = [x, y, op("addi", x, y), op("subi", x, y), op("subi", y, x), op("muli", x, y), square]
    terms += [
        op("muli", x, x),
        op("shli", x, 1),
        op("shli", x, 2),
        op("shrui", x, 1),
        op("shli", x, y),
    ]
    terms += [
        op("xori", x, y),
        op("absi", x),
        op("muli", x, 2**31),
        op("addi", x, 1),
        op("muli", x, 3),
    ]
    terms += [constant(0, I32), constant(1, I32), op("addi", x, 2), op("extui", t.c, to=I32)]
    terms += [op(cast, op("trunci", x, to=I5), to=I32) for cast in ("extsi", "extui")]
    narrow = op("trunci", x, to=I5)
    terms += [op("extsi", op(name, narrow, 2), to=I32) for name in ("addi", "muli", "shli")]
    terms += [op(name, op("extsi", narrow, to=I32), 2) for name in ("addi", "muli", "shli")]
    terms += [op("extsi", t.c, to=I32), op("shli", x, 32)]
    for a, b in product(terms, terms):
        if a is not b and by_ring(t, a, b, exact=True):
            assert all(value_of(a, n) in (None, value_of(b, n)) for n in range(16))
    for a, b in ((x, t.c), (Table(F32).x,) * 2):
        with pytest.raises(RejectedError):
            by_ring(t, a, b)


def test_the_ring_rule_lets_no_poison_cancel():
    t = Table()
    cancelled = t.op("subi", t.op("addi", t.risky, t.x), t.risky)
    assert by_ring(t, cancelled, t.x)
    assert by_ring(t, t.x, cancelled) is None
    assert by_ring(t, t.op("addi", t.x, t.y), t.op("addi", t.x, t.y, flag="nsw")) is None
    assert by_ring(t, t.x, cancelled, [granted(t.y, t.risky, t.c)]).facts == {t.c}


def test_the_ring_rule_subtracts_only_lemmas_that_say_something():
    t = Table()

    def after(lemma, times):
        difference = Difference(t.kernel(), t.op("muli", t.x, 2), t.op("muli", t.y, 2))
        difference.rest.clear()
        difference.of(t.x).clear()
        difference.subtract(lemma, {(): times})
        return difference.conclude([])

    assert after(granted(t.x, t.y, t.c), 2).facts == {t.c}
    assert after(granted(t.x, t.y), -2) is None
    assert after(granted(t.x, t.y), 1) is None
    assert after(granted(t.op("subi", t.op("addi", t.risky, t.x), t.risky), t.y), 2) is None


def test_narrow_offsets_are_exact_only_under_the_assumption():
    t = Table()
    base = t.input("p", POINTER)

    def moved(pointer, offset):
        return t.term(heads.AddPointer, POINTER, pointer, offset)

    joined, apart = moved(base, t.op("addi", t.x, t.y)), moved(moved(base, t.x), t.y)
    assert by_ring(t, joined, apart) is None
    assert by_ring(t, joined, apart, exact=True).assumed == OVERFLOW
    assert by_ring(t, moved(moved(base, t.y), t.x), apart, exact=True).assumed == ()
    assert by_ring(t, moved(base, t.op("extui", t.x, to=I64)), moved(base, t.x), exact=True) is None
    address = t.op(
        "addi", t.op("bitcast", base, to=I64), t.op("muli", t.op("extsi", t.x, to=I64), 4)
    )
    assert by_ring(t, t.op("bitcast", address, to=POINTER), moved(base, t.x))
    # Two addresses that are equal may still differ by 2^64 as sums.
    wide = t.input("wide", I64)
    difference = Difference(t.kernel(), t.op("muli", t.op("extsi", wide, to=COUNT), 4), NONE)
    difference.subtract(granted(moved(base, wide), base), {(): 1})
    assert difference.conclude([]) is None


def translated(translate, term, values):
    """The term's value with these values of its inputs: None for poison, and ... if it is open."""
    pairs = [
        (translate(x).value, translate.number(n, width_of(x.head.type))) for x, n in values.items()
    ]
    value, is_poison = (
        z3.simplify(z3.substitute(x, *pairs)) if x is not None else x for x in translate(term)
    )
    if z3.is_true(is_poison):
        return None
    if not hasattr(value, "as_long") or not (is_poison is None or z3.is_false(is_poison)):
        return ...
    width = width_of(term.head.type)
    assert not z3.is_int(value) or value.as_long() == signed(value.as_long() % (1 << width), width)
    return value.as_long() % (1 << width)


@pytest.mark.parametrize("theory", Theory)
def test_z3_is_given_the_meaning_of_each_op(theory):
    t = Table(I3)
    translate = Solving(t.kernel(granted=()), Solver()).translator(theory)
    edges, terms = (0, 1, 4, 6, 7), []
    for name in INTEGER_OPS:
        if name in ("extsi", "extui", "trunci", "bitcast", "absi"):
            to = {"extsi": I5, "extui": I5, "trunci": I1}.get(name)
            terms.append(t.op(name, t.x, to=to, as_written=True))
        elif name[1:] not in ("le", "gt", "ge"):
            terms += [t.op(name, t.x, y, as_written=True) for y in (t.y, 3, 6)]
    terms += [t.op(name, t.c, t.d) for name in ("andi", "ori", "xori", "addi")]
    terms += [t.op("andi", t.x, n, as_written=True) for n in (1, 2, 7)]
    terms += [t.op(name, t.x, t.y, flag=flag) for name in BINARY[:3] for flag in ("nsw", "nuw")]
    for term in terms:
        name, source = term.head.op.name, width_of(term.args[0].head.type)
        choices = [
            edges[: 2 if source == 1 else 5] if x.number else [x.head.bits] for x in term.args
        ]
        for values in product(*choices):
            inputs = {x: n for x, n in zip(term.args, values, strict=True) if x.number}
            got = translated(translate, term, inputs)
            is_division = "div" in name or "rem" in name
            if is_division and (values[1] == 0 or (values == (4, 7) and name.endswith("si"))):
                assert got is not None
                continue
            expected = computed(
                name, values, source, width_of(term.head.type), *term.head.overflow_flags
            )
            may_be_open = theory is not Theory.BITS and name not in ("eq", "slt", "ult", "extui")
            assert got == expected or (got is ... and may_be_open), (name, values)
            assert expected is not None or translate(term).poison is not None


@pytest.mark.parametrize("theory", Theory)
def test_z3_is_given_the_meaning_of_an_index_and_of_an_address(theory):
    t = Table()
    ask, index = Asker(t, theory), t.make(head_of(heads.Index, I32, 2), (), 0b11)
    assert ask(TRUE, t.op("ult", index, 4))
    assert not ask(TRUE, t.op("ult", index, 3))
    assert not ask(index, t.view(index, (1, 0)))
    assert ask(t.op("addi", t.view(index, (0, ZERO)), 2), t.view(index, (0, ONE)))
    assert ask(t.op("muli", t.view(index, (1, ZERO)), 2), t.view(index, (ZERO, 1)))
    assert not ask(TRUE, t.op("sge", t.make(head_of(heads.Index, I3, 3), (), 0b111), 0))
    base = t.input("p", POINTER)
    address = t.op("bitcast", t.term(heads.AddPointer, POINTER, base, t.x), to=I64)
    assert ask(address, t.op("subi", t.op("bitcast", base, to=I64), 4), t.op("eq", t.x, -1))
    assert not ask(t.op("bitcast", base, to=I64), address)


class Asker:
    def __init__(self, t, theory, counts=(), granted=()):
        self._theory = theory
        self._solving = Solving(t.kernel(Behaviour([], [], counts), granted=granted), Solver())

    def __call__(self, a, b, *facts, lemmas=()):
        found = self._solving.solved(a, b, frozenset(facts), lemmas, self._theory)
        assert not isinstance(found, Equals)
        return found if isinstance(found, Refines) else None


@pytest.mark.parametrize("theory", Theory)
def test_z3_is_told_of_poison_and_of_nothing_but_the_facts(theory):
    t = Table()
    ask, zero = Asker(t, theory), constant(0, I32)
    chosen = t.select(t.c, cancelled := t.op("muli", t.risky, 0), zero)
    assert ask(cancelled, zero)
    assert ask(poison(I32), t.x)
    assert ask(t.select(t.doubt, t.x, t.y), t.x, t.doubt)
    assert ask(zero, chosen, t.negation(t.c)).facts == {t.negation(t.c)}
    assert ask(zero, cancelled, t.op("slt", t.risky, t.x))
    assert ask(t.x, t.y, lemmas=[granted(t.x, t.y, t.d)]).facts == {t.d}
    other = t.select(t.c, zero, cancelled)
    for after in (cancelled, poison(I32), chosen, other, t.select(t.doubt, zero, zero)):
        assert not ask(zero, after)
    assert not ask(zero, chosen, t.c)
    assert not ask(t.x, t.y)
    assert not ask(t.x, t.y, t.c)
    assert not ask(t.select(t.c, t.x, t.y), t.y, t.c)
    assert not ask(t.risky, t.x)
    assert not ask(t.x, t.y, lemmas=[granted(t.op("addi", t.x, cancelled), t.y)])
    assert not ask(TRUE, t.is_defined(t.trips(t.risky)))
    assert not ask(t.op("divsi", t.x, t.y), t.op("remsi", t.x, t.y))
    for a, b in [(t.x, t.c), (Table(F32).x,) * 2][: 1 if theory is Theory.ELEMENTS else 2]:
        with pytest.raises(RejectedError):
            ask(a, b)


@pytest.mark.parametrize("theory", Theory)
def test_each_premise_of_the_solver_stops_at_its_edge(theory):
    t = Table(I3)
    ask = Asker(t, theory)
    grids = [t.term(heads.Grid, I3, fields=["grid", least]) for least in (0, 1)]
    for term, least in ((grids[0], 0), (grids[1], 1), (t.k, 0), (t.trips(t.x), 0)):
        assert ask(TRUE, t.op("sge", term, least))
        assert not ask(TRUE, t.op("sgt", term, least))
    for value in range(-4, 4):
        assert not ask(TRUE, t.op("ne", t.x, value))
    assert ask(TRUE, t.op("sle", t.x, 3))
    assert ask(TRUE, t.op("sge", t.x, -4))
    assert not ask(TRUE, t.op("slt", t.x, t.op("addi", t.x, 1)))


@pytest.mark.parametrize("is_unsigned", [False, True])
def test_the_solver_knows_just_how_often_a_loop_runs(is_unsigned):
    t = Table(I3)
    ask, trips = Asker(t, Theory.INTEGERS), t.trips(t.y, t.x, t.z, is_unsigned)
    for bounds in [*product((-4, 0, 1, -1), (-1, 0, 3), (1, 2)), (0, 3, 0), (0, 3, -1)]:
        facts = [t.op("eq", term, n) for term, n in zip(trips.args, bounds, strict=True)]
        assert not ask(TRUE, FALSE, *facts, t.op("sge", trips, 0))
        if bounds[2] > 0:
            count = len(range(*[n % 8 if is_unsigned else n for n in bounds]))
            assert ask(trips, constant(count, COUNT), *facts)


def test_only_arithmetic_on_loop_bounds_is_taken_not_to_wrap():
    t = Table()
    counts = [
        t.trips(t.op("addi", t.x, 1)),
        t.trips(t.op("addi", t.z, other := t.input("other", I32))),
        t.trips(t.op("addi", t.input("far", I32), 2**30)),
        t.trips(t.op("xori", t.y, 1)),
    ]
    ask = Asker(t, Theory.INTEGERS, counts, OVERFLOW)

    def grows(term, by=2):
        return t.op("slt", term, t.op("addi", term, by))

    assert ask(TRUE, grows(t.x)).assumed == OVERFLOW
    assert ask(TRUE, t.op("sle", t.x, t.op("maxsi", t.x, 0))).assumed == ()
    assert ask(TRUE, t.op("slt", t.k, t.later(t.k))).assumed == ()
    assert ask(t.select(t.c, TRUE, t.d), t.select(t.c, grows(t.x), t.d)).assumed == OVERFLOW
    assert ask(TRUE, t.op("sgt", t.trips(t.op("addi", t.x, 1), t.x), 0)).assumed == OVERFLOW
    assert ask(TRUE, t.c, lemmas=[granted(grows(t.x), t.c)]).assumed == OVERFLOW
    assert ask(TRUE, FALSE, t.negation(grows(t.x))).assumed == OVERFLOW
    opaque = t.term(heads.Function, I32, t.x, fields=["f"])
    index = t.op("addi", t.make(head_of(heads.Index, I32, 2), (), 0b11), t.x)
    for term in (t.y, t.z, other, t.op("addi", t.x, t.y), opaque, index):
        assert not ask(TRUE, t.select(t.is_defined(term), grows(term), TRUE), t.is_defined(term))
    assert not ask(TRUE, grows(t.x, 2**30))
    assert not ask(TRUE, t.op("slt", t.op("addi", t.x, -(2**30)), t.x))
    assert not ask(TRUE, t.op("sge", t.op("maxui", t.x, 1), 0))
    assert not Asker(t, Theory.INTEGERS, counts)(TRUE, grows(t.x))


def test_a_float_op_is_no_integer_arithmetic():
    t = Table(F32)
    bits = [t.op("bitcast", term, to=I32) for term in (t.op("addf", t.x, t.y), t.x, t.y)]
    assert not Asker(t, Theory.BITS)(bits[0], t.op("addi", *bits[1:]))
    assert by_ring(t, bits[0], t.op("addi", *bits[1:])) is None


def test_only_offsets_of_32_bits_are_taken_not_to_wrap():
    t = Table()
    base, byte = t.input("base", POINTER), t.op("trunci", t.x, to=ScalarType("i8"))
    narrow, whole = (t.term(heads.AddPointer, POINTER, base, offset) for offset in (byte, t.x))
    assert by_ring(t, narrow, whole, exact=True) is None
    x, y, total = (t.op("extsi", each, to=I64) for each in (t.x, t.y, t.op("addi", t.x, t.y)))
    assert by_ring(t, total, t.op("addi", x, y), exact=True) is None


def test_a_division_that_may_be_by_zero_has_no_value_to_a_scheduler():
    t = Table(I3)
    zero = constant(0, I3)

    def is_zero(*allowed):
        solving = Solving(t.kernel(granted=allowed), Solver())
        found = solving.solved(zero, t.op("divui", t.x, 0), frozenset(), (), Theory.BITS)
        return isinstance(found, Refines)

    assert is_zero()  # the division is then a hazard, which no proof gets past
    assert not is_zero(Assumption.HARMLESS_DIVISION)
    quotient = t.op("divui", t.x, t.y)
    guarded = t.select(t.op("eq", t.y, 0), zero, quotient)
    solving = Solving(t.kernel(granted=[Assumption.HARMLESS_DIVISION]), Solver())
    assert not isinstance(solving.solved(guarded, quotient, frozenset(), (), Theory.BITS), Refines)


def test_a_zero_extension_counts_once_in_a_polynomial():
    t = Table()
    wide = t.op("extui", t.x, to=I64)
    assert Difference(t.kernel(), wide, constant(0, I64)).rest == {(wide,): 1}


def test_a_sum_with_an_unknown_attribute_is_no_polynomial():
    t = Table()
    marked = t.make(scalar_head(ADD, I32, (("test.mark", True),)), (t.x, t.y))
    assert by_ring(t, t.op("addi", t.x, t.y, flag="nsw"), t.op("addi", t.x, t.y))
    assert not by_ring(t, marked, t.op("addi", t.x, t.y))

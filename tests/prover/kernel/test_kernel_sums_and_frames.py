"""A reduction regroups only the same addends, and a read skips only the stores to other places."""

import pytest
from kernel_terms import Table, granted, value_of

from verifier.core.assumptions import Assumption
from verifier.grammar import parse_type
from verifier.ir.types import F32, I32
from verifier.ops.index_maps import ONE, ZERO
from verifier.ops.scalars import ADD, SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.folding import number
from verifier.prover.kernel.frames import framed
from verifier.prover.kernel.induction import assumed
from verifier.prover.kernel.sums import Bags
from verifier.prover.kernel.terms import TRUE, constant, poison
from verifier.prover.kernel.theorems import NO_FACTS, Refines, RejectedError

POINTER = parse_type("!tt.ptr<i32>")
SHARED = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"
BUFFER = parse_type(f"!ttg.memdesc<4xi32, {SHARED}, #ttg.shared_memory, mutable>")


def regrouped(t, a, b, name="addi", widest=8):
    """The theorem, if each addend of `a` is one of `b`."""
    kernel = t.kernel()
    bags = Bags(kernel, a, b, SCALARS[name], widest)
    news, matches = dict(enumerate(bags.news)), []
    for old in bags.olds:
        place = next(
            (n for n, x in news.items() if (x.term, x.loops) == (old.term, old.loops)), None
        )
        if place is None:
            return None
        del news[place]
        matches.append((place, [kernel.itself(x) for x in (*[n for _, n in old.loops], old.term)]))
    try:
        return bags.conclude(matches)
    except RejectedError:
        return None


def sums(t, name):
    """Many ways to sum up a few tensors, in tiles and across loops."""
    op, zero = SCALARS[name], constant(0, I32)
    big, n, m = t.input("big", I32, 0b111), *[t.trips(t.op("andi", x, 3)) for x in (t.y, t.z)]
    item = t.op("muli", t.xs, t.op("trunci", t.later(t.k), to=I32))
    low, high = (t.view(t.xs, (0, bit)) for bit in (ZERO, ONE))

    def total(first, added, count=n, level=0, bits=0, step=name):
        return t.at(t.carried(first, lambda x: t.op(step, x, added), level, bits), level, count)

    def twice(x):
        return t.op(name, t.op(name, x, t.y), t.z)

    return [
        t.fold(op, 2, t.xs),
        t.fold(op, 2, t.view(t.xs, (1, 0))),
        t.fold(op, 2, t.view(t.xs, (0, 0))),
        t.fold(op, 2, t.view(t.xs, (0, 2))),
        t.fold(op, 1, t.op(name, low, high)),
        t.fold(op, 1, t.fold(op, 1, t.xs)),
        t.fold(op, 1, t.fold(SCALARS["xori"], 1, t.xs)),
        t.fold(op, 1, t.op("xori", low, high)),
        t.fold(op, 3, t.xs),
        t.fold(op, 1, t.xs),
        t.fold(op, 1, t.view(t.xs, (1, 0))),
        t.fold(op, 1, low),
        t.fold(op, 1, big),
        t.view(t.fold(op, 1, big), (1, 0)),
        t.op(name, t.fold(op, 2, t.xs), t.x),
        t.fold(op, 2, t.op(name, t.xs, t.x)),
        t.fold(op, 2, total(zero, item, bits=3)),
        t.fold(op, 2, t.view(total(zero, item, bits=3), (0, 0))),
        t.fold(op, 2, total(t.x, item, bits=3)),
        total(zero, t.fold(op, 2, item)),
        total(zero, t.fold(op, 2, item), m),
        total(t.x, t.fold(op, 2, item)),
        total(zero, t.fold(op, 2, item), step="subi"),
        total(zero, t.fold(op, 2, item), step="xori"),
        total(zero, t.op(name, t.y, t.z)),
        t.at(t.carried(zero, twice), 0, n),
        t.at(t.carried(zero, lambda x: twice(t.op("absi", x))), 0, n),
        t.at(t.carried(zero, lambda x: twice(t.x)), 0, n),
        total(zero, t.y),
        total(zero, t.y, t.op("addi", t.k, n)),
        total(zero, total(zero, t.y, m, 1)),
        total(zero, total(zero, t.y, m)),
    ]


@pytest.mark.parametrize(("name", "widest"), [("addi", 8), ("addi", 1), ("maxui", 8)])
def test_what_regroups_has_the_same_value(name, widest):
    t = Table()
    terms = sums(t, name)
    points = [(seed, index, (seed % 3, 0)) for seed in range(5) for index in range(4)]
    values = {term: [value_of(term, *point) for point in points] for term in terms}
    for n, a in enumerate(terms):
        for b in terms[:n]:
            assert values[a] == values[b] or not regrouped(t, a, b, name, widest)
    for a, b in ((0, 1), (0, 5), (16, 19), (24, 25)):
        assert type(regrouped(t, terms[a], terms[b], name)) is Refines
    assert widest > 1 or regrouped(t, terms[0], terms[4], name, widest).assumed == []


def test_each_addend_is_matched_once_by_a_theorem_on_it():
    t = Table()
    a, b = (t.op("addi", t.fold(ADD, 2, xs), t.x) for xs in (t.xs, t.ys))
    bags = Bags(t.kernel(), a, b, ADD, 8)
    right = [
        (n, [granted(x.term, y.term, t.c)])
        for n, (x, y) in enumerate(zip(bags.olds, bags.news, strict=True))
    ]
    assert bags.conclude(right).facts == {t.c}
    place = next(n for n, x in enumerate(bags.olds) if x.width)
    for facts in ([t.lanes], [t.c, t.view(t.lanes, (0, ZERO))]):
        wrong = list(right)
        wrong[place] = place, [granted(t.xs, t.ys, *facts)]
        with pytest.raises(RejectedError):
            bags.conclude(wrong)
    twice = [(0, [granted(x.term, bags.news[0].term)]) for x in bags.olds]
    for wrong in (twice, [(n, [granted(t.z, t.z)]) for n in (0, 1)], right[::-1]):
        with pytest.raises(RejectedError):
            bags.conclude(wrong)
    with pytest.raises(RejectedError):
        Bags(t.kernel(), a, b, SCALARS["subi"], 8)


def test_an_addend_of_a_loop_is_matched_in_each_iteration_that_runs():
    t, zero = Table(), constant(0, I32)
    n, m = t.trips(t.x), t.trips(t.y)

    def total(added, count, level=1):
        return t.at(t.carried(zero, lambda x: t.op("addi", x, added), level), level, count)

    bags = Bags(t.kernel(), total(t.x, n), total(t.y, m), ADD, 8)
    runs, outer = t.op("slt", t.j, n), t.op("slt", t.k, m)
    theorem = bags.conclude([(0, [granted(n, m, t.c), granted(t.x, t.y, runs, outer)])])
    assert theorem.facts == {t.c, outer}
    hypothesis = assumed(t.x, t.y, NO_FACTS, 0)
    assert bags.conclude([(0, [granted(n, m), hypothesis])]).open_hypotheses()
    for theorems in (
        [granted(n, m), granted(t.x, t.y, outer, t.op("slt", t.later(t.j), n))],
        [granted(n, m, runs), granted(t.x, t.y)],
        [granted(n, n), granted(t.x, t.y)],
        [granted(n, m), assumed(t.x, t.y, NO_FACTS, 1)],
    ):
        with pytest.raises(RejectedError):
            bags.conclude([(0, theorems)])
    with pytest.raises(RejectedError):
        Bags(t.kernel(), total(t.x, n), total(t.x, n, 0), ADD, 8).conclude(
            [(0, [granted(n, n), granted(t.x, t.x)])]
        )


def test_a_reordered_tensor_is_summed_only_as_a_whole():
    t = Table()
    mixed = t.term(heads.Permuted, I32, t.xs, fields=[heads.UnsetOrder(I32, I32), 0])
    for wiring, width, is_whole in (((1, 0), 2, True), ((1, 0), 1, False), ((0, 0), 2, False)):
        a, b = (t.fold(ADD, width, t.view(source, wiring)) for source in (mixed, t.xs))
        assert bool(regrouped(t, a, b)) == is_whole
    other = t.term(heads.Opaque, I32, t.xs, fields=["f"])
    assert not regrouped(t, *[t.fold(ADD, 2, t.view(source, (1, 0))) for source in (other, t.xs)])


def test_floats_regroup_only_around_a_reduction_and_say_so():
    t = Table(F32)
    total, n = (
        t.fold(SCALARS["addf"], 2, t.xs),
        t.trips(t.input("n", I32), constant(0, I32), constant(1, I32)),
    )
    other = t.fold(SCALARS["addf"], 2, t.ys)

    def add(a, b):
        return t.op("addf", a, b)

    theorem = regrouped(t, add(add(total, t.x), other), add(total, add(t.x, other)), "addf")
    assert theorem.assumed == [Assumption.REGROUPED_FLOATS]
    assert not regrouped(t, add(add(total, t.x), t.y), add(add(total, t.y), t.x), "addf")
    assert not regrouped(t, add(add(total, t.x), t.y), add(total, add(t.x, t.y)), "addf")
    assert not regrouped(t, add(t.x, number(0.0, F32)), t.x, "addf")
    assert not regrouped(
        t,
        t.op("mulf", t.fold(SCALARS["mulf"], 2, t.xs), number(0.0, F32)),
        t.fold(SCALARS["mulf"], 2, t.xs),
        "mulf",
    )
    tiles = [
        t.fold(SCALARS["addf"], 2, x)
        for x in (add(add(t.xs, t.ys), t.x), add(t.xs, add(t.ys, t.x)))
    ]
    assert not regrouped(t, *tiles, "addf")
    orders = (t.x, t.y), (t.y, t.x)
    loops = [t.at(t.carried(t.z, lambda s, x=x, y=y: add(add(s, x), y)), 0, n) for x, y in orders]
    assert not regrouped(t, *loops, "addf")


def test_an_infinite_seed_shows_beside_nans_alone():
    t = Table(F32)
    peak = t.fold(SCALARS["maxnumf"], 2, t.xs)

    def assumptions(a, b):
        return regrouped(t, a, b, "maxnumf").assumed

    def seeded(term, seed=float("-inf")):
        return t.op("maxnumf", term, number(seed, F32), as_written=True)

    assert assumptions(peak, seeded(peak)) == [Assumption.SOME_NUMBER]
    assert assumptions(seeded(peak, float("nan")), seeded(peak)) == [Assumption.SOME_NUMBER]
    assert assumptions(seeded(peak, 1.0), seeded(seeded(peak), 1.0)) == []
    assert assumptions(peak, t.fold(SCALARS["maxnumf"], 2, t.view(t.xs, (1, 0)))) == []
    assert not regrouped(t, peak, seeded(peak, float("inf")), "maxnumf")
    n = t.trips(t.input("n", I32), constant(0, I32), constant(1, I32))
    looped = t.at(t.carried(peak, lambda s: seeded(s, 1.0)), 0, n)
    assert assumptions(looped, seeded(looped)) == [Assumption.SOME_NUMBER]


class Memory(Table):
    def __init__(self):
        super().__init__()
        self.start = self.input("memory", None)
        self.p, self.q, self.r = (
            self.term(heads.Argument, POINTER, fields=[n, 0]) for n in range(3)
        )

    def store(self, address, memory):
        return self.term(heads.Store, None, address, memory, self.x, TRUE, fields=[""])

    def moved(self, pointer):
        return self.term(heads.AddPointer, POINTER, pointer, self.xs)

    def sees(self, address, memory, kind=heads.Load, granted=Assumption):
        """The earliest state that the read may be taken from."""
        read = self.term(kind, I32, address, memory, fields=[()] * (kind is not heads.Read))
        if (found := framed(self.kernel(granted=granted), read)) is None:
            return memory
        there, back = found
        assert (there.before, there.after) == (back.after, back.before) == (read, there.after)
        assert {type(there), type(back)} == {Refines}
        assert (
            there.assumed == back.assumed == (Assumption.DISTINCT_POINTERS,) * (kind is heads.Load)
        )
        assert there.after.args[0] is address
        return there.after.args[1]


def test_a_load_skips_only_stores_through_other_arguments():
    t = Memory()
    own = t.store(t.moved(t.p), t.start)
    assert t.sees(t.p, t.store(t.q, own)) is own
    walking = t.carried(t.q, t.moved)
    others = [
        t.view(t.moved(t.q), (1, 0)),
        walking,
        t.at(walking, 0, t.trips(t.x)),
        t.carried(t.q, lambda _: t.q),
    ]
    others += [t.select(t.c, t.q, t.moved(t.q)), t.select(t.c, t.q, poison(POINTER))]
    for address in others:
        assert t.sees(t.moved(t.p), t.store(address, t.start)) is t.start
    loaded = t.term(heads.Load, POINTER, t.q, t.start, fields=[()])
    sliced = t.term(heads.Slicing, None, t.q, fields=["s"])
    unclear = [
        loaded,
        t.select(t.c, t.q, t.p),
        t.select(t.c, t.p, t.q),
        t.carried(t.q, lambda _: t.p),
    ]
    unclear += [
        t.carried(loaded, t.moved),
        t.carried(t.q, lambda _: loaded),
        t.input("some", POINTER),
    ]
    unclear += [t.term(heads.Argument, POINTER, fields=[3, 3], bits=3)]
    unclear += [
        t.term(heads.Opaque, POINTER, *args, fields=["f"])
        for args in ([t.moved(t.q)], [t.c, t.q, poison(POINTER)])
    ]
    unclear += [t.term(heads.Function, POINTER, sliced, fields=["f"])]
    for address in unclear:
        for read, written in ((t.p, address), (address, t.p), (address, t.r)):
            assert t.sees(read, memory := t.store(written, t.start)) is memory
    memory = t.store(t.q, t.start)
    assert t.sees(t.p, memory, granted=()) is memory
    assert t.sees(t.p, memory, heads.Opaque) is memory


def test_a_load_skips_a_loop_or_a_branch_only_if_no_way_through_it_matters():
    t = Memory()
    count, own = t.trips(t.x), t.store(t.p, t.start)
    harmless = t.carried(t.store(t.q, own), lambda memory: t.store(t.q, memory))
    for memory in (harmless, t.at(harmless, 0, count), t.select(t.c, t.store(t.q, own), own)):
        assert t.sees(t.p, memory) is own
    harmful = t.carried(t.start, lambda memory: t.store(t.q, t.store(t.p, memory)))
    opaque = [
        t.term(heads.Opaque, None, t.q, own, own, fields=["f"]),
        t.carried(t.start, lambda _: own),
    ]
    for memory in (harmful, t.at(harmful, 0, count), t.select(t.c, t.start, own), *opaque):
        assert t.sees(t.p, memory) is memory
    inner = t.carried(harmful, lambda memory: t.store(t.q, memory), level=1)
    assert t.sees(t.p, t.at(inner, 1, count)) is harmful


def test_two_buffer_arguments_may_be_one_allocation():
    t = Memory()
    first, second = (t.term(heads.Argument, BUFFER, fields=[n, 0]) for n in (3, 4))
    own, other = (t.term(heads.Buffer, BUFFER, fields=[name]) for name in "ab")
    part = t.term(heads.Opaque, BUFFER, t.term(heads.Slicing, None, own, fields=["s"]), fields=[0])
    for read, written in ((first, own), (own, first), (own, other), (other, part)):
        assert t.sees(read, t.store(written, t.start), heads.Read, ()) is t.start
    for read, written in ((first, second), (own, own), (own, part)):
        assert t.sees(read, memory := t.store(written, t.start), heads.Read) is memory


def test_a_float_sum_may_start_at_zero_and_a_whole_product_counts_as_a_sum():
    t = Table(F32)
    product = t.term(heads.ScaledProduct, F32, t.xs, fields=("key",))
    assert regrouped(t, t.op("addf", product, number(0.0, F32)), product, "addf")
    assert regrouped(t, t.op("addf", product, constant(1, F32)), product, "addf") is None


def test_a_sum_over_as_many_trips_as_the_current_iteration_is_one_addend():
    t = Table()
    running = t.carried(t.x, lambda x: t.op("addi", x, t.y))
    so_far = t.at(running, 0, t.op("muli", t.k, 2))
    assert [x.term for x in Bags(t.kernel(), so_far, t.x, ADD, 8).olds] == [so_far]


def test_two_plain_floats_on_either_side_are_not_regrouped():
    t, add = Table(F32), SCALARS["addf"]
    total, other = t.fold(add, 2, t.xs), t.term(heads.ScaledProduct, F32, t.x, fields=("key",))
    plain, summed = (t.op("addf", t.op("addf", total, x), t.y) for x in (t.x, other))
    bags = Bags(t.kernel(), plain, summed, add, 8)
    twins = {x.term: x.term for x in bags.olds} | {t.x: other}
    news = [x.term for x in bags.news]
    matches = [(news.index(twins[x.term]), [granted(x.term, twins[x.term])]) for x in bags.olds]
    assert bags.conclude(matches) is None


def test_no_addend_of_the_before_is_left_over():
    t = Table()
    total = t.fold(ADD, 2, t.xs)
    bags = Bags(t.kernel(), t.op("addi", total, t.fold(ADD, 2, t.ys)), total, ADD, 8)
    with pytest.raises((RejectedError, ValueError)):
        bags.conclude([(0, [granted(bags.olds[0].term, bags.news[0].term)])])

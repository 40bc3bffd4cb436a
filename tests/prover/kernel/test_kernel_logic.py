"""Each rule of logic and of induction gives just what follows, and refuses a wrong step."""

import pytest
from kernel_terms import Table, granted

from verifier.core.assumptions import Assumption
from verifier.ir.types import I1, I32, ScalarType
from verifier.ops.index_maps import ONE, ZERO
from verifier.ops.scalars import ADD
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.induction import (
    assumed,
    claim_at,
    induction,
    instantiated,
    never_wraps,
    reached,
    same_stop,
    stepped,
)
from verifier.prover.kernel.terms import FALSE, NONE, TRUE, constant, poison
from verifier.prover.kernel.theorems import (
    NO_FACTS,
    Behaviour,
    Equals,
    Refines,
    RejectedError,
    Step,
    facts_of,
)


@pytest.fixture
def t():
    return Table()


def refused(rule, *arguments):
    with pytest.raises(RejectedError):
        rule(*arguments)


def says(theorem, kind, before, after, *facts):
    assert (type(theorem), theorem.before, theorem.after) == (kind, before, after)
    assert theorem.facts == set(facts)


def using(premises, before, after, *facts):
    return Refines(Step.SOLVED, before, after, premises, frozenset(facts))


def test_a_proof_covers_each_output_and_each_new_condition(t):
    kernel = t.kernel(Behaviour([t.x, t.z], [t.c], []), Behaviour([t.y, t.z], [t.c, t.d], []))
    theorems = [granted(t.x, t.y), kernel.itself(t.z), granted(TRUE, t.d)]
    assert kernel.conclude(theorems).assumed == set()
    for left_out in theorems:
        refused(kernel.conclude, [each for each in theorems if each is not left_out])
    for wrong in (granted(t.y, t.x), granted(t.x, t.y, t.c), assumed(t.x, t.y, NO_FACTS, 0)):
        refused(kernel.conclude, [wrong, *theorems[1:]])
    refused(t.kernel(Behaviour([t.x], [], []), Behaviour([], [], [])).conclude, theorems)


def test_a_proof_names_the_assumptions_of_its_lemmas_and_of_its_inductions(t):
    kernel = t.kernel(Behaviour([t.x], [], []), Behaviour([t.y], [], []))
    lemma = Refines(Step.RING, t.x, t.y, assumed=[Assumption.NO_INDEX_OVERFLOW])
    claim = assumed(t.x, t.y, NO_FACTS, 0)
    induction(kernel, *claim.hypotheses, lemma, claim)
    assert kernel.conclude([using([claim], t.x, t.y)]).assumed == {Assumption.NO_INDEX_OVERFLOW}


def test_a_class_holds_one_op_on_the_same_classes(t):
    def counter(first, name="addi", swapped=False):
        return t.carried(
            first, lambda n: t.op(name, *(n, t.y)[:: -1 if swapped else 1], as_written=True)
        )

    def classes(a, b):
        return {a: a, b: a, a.args[1]: a.args[1], b.args[1]: a.args[1]}

    kernel, a, b = t.kernel(), counter(t.x), counter(t.x, swapped=True)
    assert kernel.same(a, b) is None
    kernel.accept_classes(leaders := classes(a, b))
    leaders[t.z] = a
    says(kernel.same(a, b), Equals, a, b)
    assert kernel.same(a, t.z) is None
    for wrong in (counter(t.z), counter(t.x, "muli")):
        refused(kernel.accept_classes, classes(a, wrong))
    refused(kernel.accept_classes, classes(counter(t.x, "subi"), counter(t.x, "subi", True)))
    refused(kernel.accept_classes, {b: a})
    refused(kernel.accept_classes, {t.op("addi", t.x, t.y): t.op("addi", t.x, t.z)})
    refused(kernel.accept_classes, {t.fresh(t.x.head, (), 0, 0): t.x})


def test_what_is_true_for_nothing(t):
    kernel = t.kernel(Behaviour([], [t.c], []), Behaviour([], [t.d], []))
    says(kernel.axiom(t.c), Equals, TRUE, t.c)
    refused(kernel.axiom, t.d)
    says(kernel.given(t.d), Equals, TRUE, t.d, t.d)
    refused(kernel.given, t.x)
    says(kernel.from_poison(I32, t.x), Refines, poison(I32), t.x)


def test_facts_are_the_parts_that_must_all_be_true(t):
    c, d, no = t.c, t.d, t.negation
    for both in (t.op("andi", c, d), t.within(c, d)):
        assert facts_of(t, both, TRUE) == {c, d}
    for either in (t.op("ori", c, d), t.select(c, TRUE, d)):
        assert facts_of(t, no(either)) == {no(c), no(d)}
    view = t.view(t.op("slt", t.xs, t.ys), (1, 0))
    assert facts_of(t, no(view)) == {no(t.unfold(view))}
    e = t.doubt
    whole = [t.op("ori", c, d), t.select(c, d, e), t.select(c, TRUE, d), no(t.op("andi", c, d))]
    whole += [no(t.select(c, d, e)), t.op("xori", t.op("ori", c, d), e), no(c)]
    whole += [t.op("ori", t.op("ori", c, d), TRUE, as_written=True), t.op("xori", c, d)]
    whole += [t.term(heads.Opaque, I1, c, d, FALSE, fields=["f"])]
    whole += [no(t.term(heads.Opaque, I1, c, TRUE, d, fields=["f"]))]
    for condition in whole:
        assert facts_of(t, condition) == {condition}


def test_only_a_true_equality_equates(t):
    kernel, equal = t.kernel(), t.op("eq", t.x, t.y)
    says(kernel.equated(granted(TRUE, equal, t.c)), Equals, *equal.args, t.c)
    refused(kernel.equated, granted(FALSE, equal))
    refused(kernel.equated, granted(TRUE, t.op("slt", t.x, t.y)))


def test_a_refinement_is_not_used_backwards(t):
    kernel = t.kernel()
    assert kernel.reversed(granted(t.risky, t.x)) is None
    says(kernel.reversed(granted(t.x, t.risky, t.c)), Equals, t.risky, t.x, t.c)
    says(kernel.reversed(granted(t.risky, t.x, kind=Equals)), Equals, t.x, t.risky)


def test_a_chain_has_no_gap_and_is_as_weak_as_its_links(t):
    kernel, first = t.kernel(), granted(t.x, t.y, t.c, kind=Equals)
    says(kernel.chain(first, granted(t.y, t.z, t.d)), Refines, t.x, t.z, t.c, t.d)
    says(kernel.chain(first, granted(t.y, t.z, kind=Equals)), Equals, t.x, t.z, t.c)
    assert kernel.chain(kernel.itself(t.x), first, kernel.itself(t.y)) is first
    refused(kernel.chain, first, granted(t.y, t.x), granted(t.z, t.x))
    says(kernel.chain(kernel.itself(t.x), kernel.itself(t.x)), Equals, t.x, t.x)
    claim = assumed(t.y, t.z, NO_FACTS, 0)
    assert kernel.chain(first, claim).open_hypotheses() == claim.hypotheses


def test_a_cut_trades_a_fact_for_those_of_its_lemma(t):
    kernel, theorem = t.kernel(), granted(t.x, t.y, t.c, t.lanes)
    says(kernel.cut(theorem, [granted(TRUE, t.c, t.d)]), Refines, t.x, t.y, t.d, t.lanes)
    refused(kernel.cut, theorem, [granted(TRUE, t.d), granted(t.d, t.c)])
    assert kernel.cut(theorem, [assumed(TRUE, t.c, NO_FACTS, 0)]).open_hypotheses()


def test_only_a_contradiction_is_absurd(t):
    kernel = t.kernel()
    says(kernel.absurd(granted(TRUE, FALSE, t.c), t.x, t.y), Equals, t.x, t.y, t.c)
    refused(kernel.absurd, granted(TRUE, t.c), t.x, t.y)


def test_cases_need_both_sides_and_a_condition_that_is_not_poison(t):
    kernel, no = t.kernel(), t.negation

    def split(condition, a=t.x, facts=(), lemmas=()):
        sides = [
            granted(a, t.y, condition, kind=Equals),
            granted(a, t.y, no(condition), kind=Equals),
        ]
        return kernel.cases(condition, sides, frozenset(facts), lemmas)

    says(split(t.c), Refines, t.x, t.y)
    refused(split, t.doubt)
    refused(split, t.z)
    says(split(t.doubt, a := t.select(t.doubt, t.x, t.z)), Refines, a, t.y)
    says(split(t.doubt, lemmas=[granted(t.c, t.doubt, t.d)]), Refines, t.x, t.y, t.d)
    says(split(t.doubt, facts=[fact := t.op("ori", t.doubt, t.c)]), Refines, t.x, t.y, fact)
    exchanged = [granted(t.x, t.y, no(t.c)), granted(t.x, t.y, t.c)]
    says(kernel.cases(t.c, exchanged, NO_FACTS, ()), Refines, t.x, t.y, t.c, no(t.c))
    for other in (granted(t.z, t.y), granted(t.x, t.z)):
        refused(kernel.cases, t.c, [granted(t.x, t.y), other], NO_FACTS, ())


def test_halves_cover_all_elements(t):
    kernel, wirings = t.kernel(), ((0, ZERO), (0, ONE))

    def half(wiring, *facts):
        return granted(t.view(t.xs, wiring), t.view(t.ys, wiring), *facts)

    low = t.view(t.lanes, (0, ZERO))
    says(kernel.halves(t.xs, t.ys, 1, [half(w, low) for w in wirings]), Refines, t.xs, t.ys, low)
    refused(kernel.halves, t.xs, t.ys, 1, [half(wirings[0])] * 2)
    with pytest.raises(ValueError, match="shorter"):
        kernel.halves(t.xs, t.ys, 1, [half(wirings[0])])
    for fact in (t.lanes, t.view(t.lanes, (ZERO, 1))):
        refused(kernel.halves, t.xs, t.ys, 1, [half(w, low, fact) for w in wirings])


def test_congruence_does_not_carry_a_fact_to_other_elements_or_iterations(t):
    kernel, total = t.kernel(), t.fold(ADD, 2, t.xs)
    step = granted(t.xs, t.ys, t.lanes)
    says(
        kernel.congruence(t.op("absi", t.xs), [step]),
        Refines,
        t.op("absi", t.xs),
        t.op("absi", t.ys),
        t.lanes,
    )
    refused(kernel.congruence, total, [granted(t.xs, t.ys, t.c, t.lanes)])
    says(
        kernel.congruence(total, [granted(t.xs, t.ys, t.c)]),
        Refines,
        total,
        t.fold(ADD, 2, t.ys),
        t.c,
    )
    region = t.term(heads.Region, None, t.x, fields=[0])
    refused(kernel.congruence, region, [granted(t.x, t.y, t.doubt)])
    assert kernel.congruence(region, [granted(t.x, t.y)]).after.args == (t.y,)
    counter, other = (t.carried(first, lambda n: t.op("addi", n, 1)) for first in (t.x, t.y))
    refused(kernel.congruence, counter, [kernel.itself(arg) for arg in counter.args])
    refused(kernel.congruence, t.term(heads.Stops, COUNT, t.c, fields=[0]), [granted(t.c, t.d)])
    end = t.at(counter, 0, count := t.trips(t.x))
    refused(kernel.congruence, end, [kernel.itself(count), granted(counter, other)])
    moved = kernel.congruence(end, [granted(count, NONE), kernel.itself(counter)])
    says(moved, Refines, end, t.x)


def test_congruence_does_not_unroll_a_count_that_is_negative_or_poison(t):
    """After `n + 1` iterations the value is `y`, which it is not if that sum is 0."""
    kernel, flag = t.kernel(), t.carried(t.x, lambda _: t.y)
    end, same = t.at(flag, 0, count := t.trips(t.x)), kernel.itself(flag)
    signed = t.later(t.op("extsi", t.x, to=COUNT))
    for counts in ((count, signed), (signed, count), (t.later(t.trips(t.risky)), count)):
        refused(kernel.congruence, end, [granted(*counts), same])
    risky, wide = t.trips(t.risky), signed.args[0]
    says(kernel.congruence(end, [granted(count, wide), same]), Refines, end, t.at(flag, 0, wide))
    says(
        kernel.congruence(end, [granted(risky, t.later(risky)), same]),
        Refines,
        t.at(flag, 0, risky),
        t.y,
    )
    says(kernel.congruence(end, [granted(t.later(count), count), same]), Refines, t.y, end)


def test_a_view_moves_the_facts_too(t):
    moved = [t.view(term, (1, 0)) for term in (t.xs, t.ys, t.lanes)]
    says(t.kernel().viewed(granted(t.xs, t.ys, t.lanes), (1, 0)), Refines, *moved)
    view = t.view(t.op("absi", t.xs), (1, 0))
    theorem = t.kernel().unfolded(view)
    assert t.kernel().chain(theorem, granted(theorem.after, t.x)).before is view
    says(
        t.kernel().chain(theorem, t.kernel().itself(theorem.after)),
        Equals,
        view,
        t.op("absi", moved[0]),
    )


def test_a_rule_that_drops_poison_only_refines(t):
    kernel, zero = t.kernel(), constant(0, I32)
    says(kernel.rewritten(product := t.op("muli", t.risky, 0)), Refines, product, zero)
    nested = t.op("subi", t.op("addi", t.x, t.risky), t.risky)
    says(kernel.rewritten(nested), Refines, nested, t.x)
    clean = t.op("muli", t.carried(t.x, lambda n: n), 0)
    says(kernel.rewritten(clean), Equals, clean, zero)
    assert kernel.rewritten(t.op("muli", t.risky, 2)) is None


def test_what_is_defined_where_a_term_is(t):
    kernel, risky, zero = t.kernel(), t.risky, constant(0, I32)

    def has(term, root, *facts, lemmas=()):
        return kernel.defined(root, frozenset(facts), lemmas).has(term)

    chosen, other = t.select(t.c, risky, t.x), t.select(t.c, t.x, risky)
    assert has(t.op("absi", risky), t.op("addi", risky, t.x))
    assert has(t.doubt, t.select(t.doubt, t.x, t.y))
    assert has(risky, chosen, t.c) and has(risky, other, t.negation(t.c))  # noqa: PT018
    assert has(other, t.x, t.c) and has(chosen, t.x, t.negation(t.c))  # noqa: PT018
    assert has(risky, t.x, t.op("slt", risky, t.x))
    assert has(risky, t.x, lemmas=[granted(t.doubt, risky), granted(t.c, t.doubt)])
    counter = t.carried(risky, lambda _: zero)
    assert has(risky, t.at(counter, 0, t.trips(risky)))
    assert not has(counter, t.at(counter, 0, t.trips(t.x)))
    hidden = [chosen, other, t.at(counter, 0, t.trips(t.x)), counter, t.fold(ADD, 1, chosen)]
    hidden += [t.term(heads.Opaque, I32, risky, fields=["f"]), t.x]
    for root in hidden:
        assert not has(risky, root)
        assert root is t.x or not has(root, t.x)
    assert not has(risky, other, t.c)
    assert not has(risky, chosen, t.negation(t.c))
    assert not has(chosen, t.x, t.c)
    assert not has(t.select(t.doubt, t.x, t.y), t.x)
    assert not has(risky, t.x, lemmas=[granted(t.doubt, risky)])
    assert not has(t.op("addi", t.x, t.y, flag="nsw"), t.x)
    assert not has(t.op("addi", risky, t.parameter("other", I32)), risky)
    assert not has(t.term(heads.Read, I32, t.c, t.x, t.y), t.x, t.c)


def test_poison_is_found_through_loops_and_again(t):
    search, tainted = t.kernel().poison, t.carried(t.x, lambda n: t.op("addi", n, t.risky))
    clean = t.carried(t.x, lambda n: t.op("addi", n, t.y))
    for _ in range(2):
        assert not search.reaches(clean)
        assert all(map(search.reaches, (t.op("addi", tainted, clean), tainted, tainted.args[1])))
    shifts = [t.op("shli", t.x, amount) for amount in (t.y, 32, -1, 31, 1)]
    assert list(map(search.reaches, shifts)) == [True, True, True, False, False]
    assert not search.reaches(t.op("divsi", t.x, t.y))
    assert search.reaches(t.op("divsi", t.x, t.y, flag="nsw"))


def counters(t, level=0):
    return [t.carried(first, lambda n: t.op("addi", n, t.z), level) for first in (t.x, t.y)]


def test_an_induction_needs_its_base_and_its_step(t):
    kernel, (a, b) = t.kernel(), counters(t)
    fact, nexts = t.op("slt", a, t.z), (a.args[1], b.args[1])
    first, later = t.op("slt", t.x, t.z), t.op("slt", nexts[0], t.z)
    claim = assumed(a, b, frozenset([fact]), 0)
    says(claim, Refines, a, b, fact)
    (hypothesis,), base, step = (
        claim.hypotheses,
        granted(t.x, t.y, first),
        using([claim], *nexts, later),
    )
    for wrong in (
        granted(t.z, t.y),
        granted(t.x, t.z),
        granted(t.x, t.y, t.c),
        using([claim], t.x, t.y),
    ):
        refused(induction, kernel, hypothesis, wrong, step)
    for wrong in (claim, granted(nexts[0], b), granted(a, nexts[1]), granted(*nexts, fact)):
        refused(induction, kernel, hypothesis, base, wrong)
    says(theorem := induction(kernel, hypothesis, base, step), Refines, a, b, fact)
    assert not theorem.open_hypotheses() | claim.open_hypotheses()
    refused(induction, kernel, hypothesis, base, step)


def test_two_inductions_do_not_start_each_other(t):
    kernel = t.kernel()
    one, two, three = (assumed(t.x, after, NO_FACTS, 0) for after in (t.y, t.z, t.risky))
    theorem = induction(kernel, *one.hypotheses, using([two], t.x, t.y), using([three], t.x, t.y))
    assert theorem.open_hypotheses() == one.open_hypotheses() == two.hypotheses | three.hypotheses
    refused(induction, kernel, *two.hypotheses, using([one], t.x, t.z), two)


def test_a_hypothesis_is_not_about_an_inner_loop(t):
    (outer, _), (inner, _) = counters(t), counters(t, 1)
    assert assumed(outer, t.x, NO_FACTS, 0).open_hypotheses()
    refused(assumed, outer, inner, NO_FACTS, 0)
    refused(assumed, t.x, t.y, frozenset([t.op("slt", t.j, t.k)]), 0)


def test_only_what_holds_in_every_iteration_is_instantiated(t):
    kernel, (a, b), count = t.kernel(), counters(t, 1), t.trips(t.x)
    fact, risky = t.op("slt", t.j, count), t.trips(t.risky)

    def moved(count):
        return t.at(a, 1, count), t.at(b, 1, count)

    says(
        instantiated(kernel, granted(a, b, fact), 1, NONE),
        Refines,
        t.x,
        t.y,
        t.op("slt", NONE, count),
    )
    says(instantiated(kernel, granted(a, b), 1, count), Refines, *moved(count))
    says(instantiated(kernel, granted(a, b), 1, risky), Refines, *moved(risky), t.is_defined(risky))
    outer = assumed(t.x, t.y, NO_FACTS, 0)
    assert instantiated(kernel, using([outer], a, b), 1, count).open_hypotheses()
    refused(instantiated, kernel, using([outer, assumed(a, b, NO_FACTS, 1)], a, b), 1, count)


def test_a_count_is_never_negative(t):
    kernel, (a, b), count = t.kernel(), counters(t), t.trips(t.x)
    wide = t.op("extsi", t.x, to=COUNT)
    wrong = [
        t.later(count, -1),
        constant(-1, COUNT),
        constant(1, I32),
        wide,
        t.op("subi", count, t.k),
    ]
    for each in [*wrong, t.op("muli", count, wide)]:
        refused(claim_at, kernel, granted(a, b), 0, each)
        refused(stepped, kernel, a, 0, each)
    for each in (t.op("muli", count, t.later(t.k)), t.trips(t.risky)):
        facts = [t.is_defined(each)] * each.may_be_poison
        ends = t.at(a, 0, t.later(each)), t.at(a.args[1], 0, each)
        says(stepped(kernel, a, 0, each), Equals, *ends, *facts)


def test_two_loops_stop_together_if_their_conditions_agree_until_then(t):
    kernel = t.kernel()
    old, new = (t.op("slt", counter, t.z) for counter in counters(t, 1))
    a, b = (t.term(heads.Stops, COUNT, condition, fields=[1]) for condition in (old, new))
    until, outer = reached(kernel, 1, a), t.op("slt", t.k, t.trips(t.x))
    assert until is t.op("sle", t.j, a)
    says(
        same_stop(kernel, a, b, granted(old, new, until, outer, kind=Equals)), Refines, a, b, outer
    )
    for fact in (t.op("slt", t.j, a), t.lanes, old):
        refused(same_stop, kernel, a, b, granted(old, new, outer, fact))
    for wrong in (granted(t.c, new), granted(old, t.c), assumed(old, new, NO_FACTS, 1)):
        refused(same_stop, kernel, a, b, wrong)
    refused(same_stop, kernel, a, t.term(heads.Stops, COUNT, new, fields=[0]), granted(old, new))


def test_a_counter_is_taken_not_to_wrap_only_under_the_assumption(t):
    condition = t.term(heads.NeverWraps, I1, t.x, t.risky, t.y, fields=[False])
    says(
        theorem := never_wraps(t.kernel(), condition),
        Equals,
        TRUE,
        condition,
        t.is_defined(t.risky),
    )
    assert theorem.assumed == (Assumption.NO_INDEX_OVERFLOW,)
    assert never_wraps(t.kernel(granted=()), condition) is None
    assert never_wraps(t.kernel(), t.c) is None


@pytest.mark.parametrize(
    ("width", "upper", "step", "is_unsigned", "holds"),
    [
        (16, None, 1, False, False),
        (32, 2**31 - 1, 1, False, True),
        (32, 2**31 - 1, 2, False, False),
        (32, -1, 1, False, True),
        (32, -1, 1, True, False),
    ],
)
def test_a_counter_is_not_taken_to_fit_where_its_constants_overflow(
    width, upper, step, is_unsigned, holds
):
    t = Table(type_ := ScalarType(f"i{width}"))
    bounds = t.y if upper is None else constant(upper, type_), constant(step, type_)
    condition = t.term(heads.NeverWraps, I1, t.x, *bounds, fields=[is_unsigned])
    assert bool(never_wraps(t.kernel(), condition)) == holds


def test_the_leader_of_a_class_leads_itself(t):
    first, second = (t.op("addi", *pair, as_written=True) for pair in ((t.x, t.y), (t.y, t.x)))
    t.kernel().accept_classes({first: first, second: first})
    refused(t.kernel().accept_classes, {first: second, second: first})

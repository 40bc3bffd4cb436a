"""The claim of each theorem, and the obligation that its premises imply it.

A premise holds at every point, so an obligation may use it at any. The step only suggests which.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from verifier.ops.index_maps import ONE, ZERO
from verifier.prover.certificates.array_steps import ARRAY_STEPS
from verifier.prover.certificates.claims import Claim, ContradictionError, Obligation
from verifier.prover.certificates.lemmas import Lemmas, is_defined, name_of, open_rewrite
from verifier.prover.certificates.points import ELSEWHERE, FIRST, HERE, Point
from verifier.prover.certificates.polynomials import identity_script
from verifier.prover.certificates.queries import query_script
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import LESS
from verifier.prover.kernel.logic import with_bit
from verifier.prover.kernel.terms import NONE, TRUE, Term
from verifier.prover.kernel.theorems import Equals, Proof, Refines, Step

# Each of these says what a named assumption, or the disjointness of two allocations, gives.
_GRANTED = (Step.APPROXIMATED, Step.EMULATED, Step.FRAMED, Step.NEVER_WRAPS)


class Steps:
    """Turns each step of a proof into a claim for Z3."""

    def __init__(self, proof: Proof, lemmas: Lemmas, survey: TermSurvey) -> None:
        self._terms, self._lemmas, self._survey = proof.terms, lemmas, survey
        self._relied_on = frozenset(proof.before.conditions)
        self._claims: dict[Refines, Claim] = {}
        self._members: dict[Term, Claim] = {}

    def claim(self, theorem: Refines) -> Claim | None:
        """The claim that a theorem makes, or None if it says nothing."""
        a, b, step = theorem.before, theorem.after, theorem.step
        if a is b:
            return None
        if theorem not in self._claims:
            if step is Step.AXIOM and not (a is TRUE and b in self._relied_on):
                raise ContradictionError("a condition is taken from the before, which lacks it")
            argue = None if step in (Step.AXIOM, *_GRANTED) else partial(self._argue, theorem)
            title = f"the step `{step.name.lower()}` from {name_of(a.head)} to {name_of(b.head)}"
            is_equality = isinstance(theorem, Equals)
            self._claims[theorem] = Claim(title, a, b, argue, is_equality, theorem.facts)
        return self._claims[theorem]

    def _argue(self, theorem: Refines, claim: Claim) -> list[Obligation]:
        state = _STATEMENTS.get(theorem.step, Steps._by_logic)
        obligation = Obligation(claim)
        obligation.may_unfold = True
        obligation.is_complete = theorem.step in _STATEMENTS
        if on_arrays := ARRAY_STEPS.get(theorem.step):
            premises = list(map(self.claim, theorem.premises))
            others = on_arrays(obligation, theorem, premises, self._lemmas)
        else:
            others = state(self, obligation, theorem, theorem.detail)
        used = {fact for use, _ in obligation.uses for fact in use.facts}
        obligation.open_logic(*([*used, *claim.facts] if used - set(claim.facts) else ()))
        return [obligation] if others is None else others

    def _by_premises(self, obligation: Obligation, theorem: Refines, _: Any) -> None:
        for premise in theorem.premises:
            obligation.use(self.claim(premise))

    def _by_logic(self, obligation: Obligation, theorem: Refines, detail: Any) -> None:
        self._by_premises(obligation, theorem, detail)
        sides = [side for t in (theorem, *theorem.premises) for side in (t.before, t.after)]
        obligation.open_logic(*sides, *theorem.facts, *[detail] * isinstance(detail, Term))

    def _assumed(self, obligation: Obligation, theorem: Refines, _: Any) -> None:
        (hypothesis,) = theorem.hypotheses
        if hypothesis.proof is None:
            raise ContradictionError("it rests on a hypothesis that has no proof")
        obligation.use(self.claim(hypothesis.proof))

    def _same_code(self, obligation: Obligation, theorem: Refines, leaders: Any) -> None:
        for side in (theorem.before, theorem.after):
            obligation.use(self._member(side, leaders))

    def _member(self, term: Term, leaders: Mapping[Term, Term]) -> Claim | None:
        """That a term equals the leader of its class."""
        if (leader := leaders.get(term, term)) is term:
            return None
        if term not in self._members:
            title = f"a {name_of(term.head)} against its partner in the other loop"
            self._members[term] = Claim(title, leader, term, partial(self._alike, leaders))
        return self._members[term]

    def _alike(self, leaders: Mapping[Term, Term], claim: Claim) -> list[Obligation]:
        obligation, sides = Obligation(claim), (claim.before, claim.after)
        if sides[0].head is sides[1].head and len(sides[0].args) == len(sides[1].args):
            obligation.pair(*sides)
            obligation.has_functions = isinstance(sides[0].head, heads.At)
            for side in sides:
                obligation.use_on_arguments(side, [self._member(x, leaders) for x in side.args])
        return [obligation]

    def _congruence(self, obligation: Obligation, theorem: Refines, template: Term) -> None:
        head, written = template.head, []
        for result, args in (
            (theorem.before, tuple([each.before for each in theorem.premises])),
            (theorem.after, tuple([each.after for each in theorem.premises])),
        ):
            obligation.use(built := self._lemmas.built(head, args, result, template.bits))
            written.append(built.before if built else result)
        obligation.pair(written[0], written[1])
        obligation.use_on_arguments(written[0], map(self.claim, theorem.premises))
        obligation.has_functions = isinstance(head, heads.At)

    def _same_stop(self, obligation: Obligation, theorem: Refines, _: Any) -> None:
        obligation.pair(theorem.before, theorem.after)
        obligation.use_on_arguments(theorem.before, map(self.claim, theorem.premises))
        # What is known of a poisoned count is not stated.
        obligation.is_complete = not self._survey.may_be_poison(theorem.before)

    def _unfolded(self, obligation: Obligation, theorem: Refines, _: Any) -> None:
        obligation.use(self._lemmas.unfolding(theorem.before))

    def _rewritten(self, obligation: Obligation, theorem: Refines, _: Any) -> None:
        open_rewrite(obligation, theorem.before, theorem.after)

    def _show(self, obligation: Obligation, source: Term, wiring: Any, view: Term) -> None:
        obligation.use(lemma := self._lemmas.view(source, wiring, view))
        obligation.opened.add(lemma.before if lemma else view)

    def _viewed(self, obligation: Obligation, theorem: Refines, wiring: Any) -> None:
        (premise,) = theorem.premises
        obligation.use(self.claim(premise), HERE.through(wiring))
        for term in _terms_of(premise):
            self._show(obligation, term, wiring, view := self._terms.view(term, wiring))
            obligation.open_logic(*[view] * (term in premise.facts), *theorem.facts)

    def _halves(self, obligation: Obligation, theorem: Refines, bit: int) -> None:
        obligation.has_functions = True
        for value, side in zip((ZERO, ONE), theorem.premises, strict=True):
            obligation.use(self.claim(side))
            for whole, half in ((theorem.before, side.before), (theorem.after, side.after)):
                self._show(obligation, whole, with_bit(whole, bit, value), half)

    def _move(
        self, obligation: Obligation, theorem: Refines, level: int, count: Term, point: Point
    ) -> None:
        """Use at `point` what the theorem's terms are after `count` iterations."""
        obligation.has_functions = True
        for term in _terms_of(theorem):
            obligation.use(lemma := self._lemmas.at(term, level, count), point)
            if term in theorem.facts:
                obligation.open_logic(lemma.after if lemma else term, *obligation.claim.facts)

    def _instantiated(self, obligation: Obligation, theorem: Refines, detail: Any) -> None:
        (level, count), (premise,) = detail, theorem.premises
        obligation.use(self.claim(premise), HERE.after(level, count))
        self._move(obligation, premise, level, count, HERE)

    def _induction(self, obligation: Obligation, theorem: Refines, hypothesis: Any) -> None:
        level, terms = hypothesis.level, self._terms
        counts = NONE, terms.later(terms.iteration(level))
        points = HERE.within(level, FIRST), HERE.previous(level)
        for premise, count, point in zip(theorem.premises, counts, points, strict=True):
            obligation.use(self.claim(premise), point)
            self._move(obligation, theorem, level, count, point)

    def _stepped(self, obligation: Obligation, theorem: Refines, detail: Any) -> None:
        (term, level, count), terms, at = detail, self._terms, self._lemmas.at
        obligation.use(at(term, level, terms.later(count), theorem.before))
        obligation.use(at(terms.following(term, level), level, count, theorem.after))
        obligation.use(
            at(term, level, terms.later(terms.iteration(level))), HERE.after(level, count)
        )
        obligation.has_functions = True

    def _solved(self, obligation: Obligation, theorem: Refines, detail: Any) -> None:
        self._by_logic(obligation, theorem, None)
        obligation.script = query_script(obligation, self._lemmas, *detail)
        obligation.is_complete = False

    def _ring(self, obligation: Obligation, theorem: Refines, multiples: Any) -> list[Obligation]:
        """One obligation is on the values alone, and the other says that all of them are values."""
        self._by_premises(obligation, theorem, None)
        obligation.script = identity_script(obligation, self._lemmas, self._survey, theorem)
        obligation.is_complete = not theorem.assumed
        needed = [theorem.after, *[lemma.before for lemma, _ in multiples]]
        if not any(term.may_be_poison for term in needed):
            return [obligation]
        defined, root = Obligation(obligation.claim), is_defined(theorem.before)
        defined.goals = [Claim("", root, is_defined(x), None, False, theorem.facts) for x in needed]
        self._by_logic(defined, theorem, root)
        defined.open_logic(*[goal.after for goal in defined.goals])
        defined.may_unfold = True
        return [obligation, defined]

    def _regrouped(self, obligation: Obligation, theorem: Refines, detail: Any) -> list[Obligation]:
        """That the addends may be regrouped is granted. Each must refine its match throughout."""
        (bags, matches), found = detail, []
        for old, (_, theorems) in zip(bags.olds, matches, strict=True):
            point = HERE._replace(index=HERE.index[: bags.first_bit] + ELSEWHERE)
            for level, _ in old.loops:
                point = point.within(level, f"n{level}")
            running = [self._terms.scalar(LESS, self._terms.iteration(n), c) for n, c in old.loops]
            for each in theorems:
                if not (premise := self.claim(each)):
                    continue
                facts = running if each is theorems[-1] else ()
                addend = Obligation(obligation.claim)
                addend.goals = [Claim("", each.before, each.after, None, False, facts)]
                addend.goal_point, addend.may_unfold = point, True
                addend.use(premise, point)
                addend.open_logic(*each.facts, *facts)
                found.append(addend)
        return found


def _terms_of(theorem: Refines) -> list[Term]:
    return [theorem.before, theorem.after, *sorted(theorem.facts, key=lambda fact: fact.number)]


_STATEMENTS: dict[Step, Any] = {
    **dict.fromkeys((Step.POISON, Step.REVERSED, Step.CHAIN, Step.ABSURD), Steps._by_premises),
    **dict.fromkeys((Step.GIVEN, Step.EQUATED, Step.CUT, Step.CASES), Steps._by_logic),
    Step.SAME: Steps._by_premises,
    Step.SAME_CODE: Steps._same_code,
    Step.ASSUMED: Steps._assumed,
    Step.CONGRUENCE: Steps._congruence,
    Step.SAME_STOP: Steps._same_stop,
    Step.UNFOLDED: Steps._unfolded,
    Step.REWRITTEN: Steps._rewritten,
    Step.VIEWED: Steps._viewed,
    Step.HALVES: Steps._halves,
    Step.INSTANTIATED: Steps._instantiated,
    Step.INDUCTION: Steps._induction,
    Step.STEPPED: Steps._stepped,
    Step.SOLVED: Steps._solved,
    Step.RING: Steps._ring,
    Step.REGROUPED: Steps._regrouped,
}

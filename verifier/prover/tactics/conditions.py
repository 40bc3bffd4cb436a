"""Decides conditions from the facts of a case, and makes the choices that they settle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.terms import FALSE, TRUE, Term, are_constants, viewed
from verifier.prover.kernel.theorems import Equals, Facts, Refines, facts_of
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.tactics.facts import in_order, uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_CONNECTIVES = (scalars.AND, scalars.OR, scalars.XOR)
_LOOPED = (heads.Carried, heads.At)


class Conditions:
    """A theorem that is `exact` is an equality. Only the before may lose poison on the way."""

    def __init__(self, search: Search) -> None:
        self._search, self._kernel, self._terms = search, search.kernel, search.terms
        self._resolved: dict[tuple[Term, Facts, bool], Refines] = {}

    def ends(self, a: Term, b: Term, facts: Facts) -> tuple[Refines, Refines]:
        """A step from `a` and a step to `b`, between which lie the two terms resolved."""
        return self.resolved(a, facts, exact=False), self.backwards(self.resolved(b, facts, True))

    def backwards(self, equality: Refines) -> Refines:
        reverse = equality if equality.before is equality.after else self._kernel.reversed(equality)
        assert reverse is not None
        return reverse

    def resolved(self, term: Term, facts: Facts, exact: bool) -> Refines:
        """From the term to what it is once it is unfolded and the facts have chosen its selects."""
        key = term, facts, exact
        theorem = self._resolved.get(key)
        if theorem is None or not self._search.is_usable(theorem):
            theorem = self._resolved[key] = self._kernel.unfolded(term)
            step = self._step(theorem.after, facts, exact)
            if step and step.after is not step.before:
                rest = self.resolved(step.after, facts, exact)
                theorem = self._resolved[key] = self._kernel.chain(theorem, step, rest)
        return theorem

    def _step(self, term: Term, facts: Facts, exact: bool) -> Refines | None:
        kernel, head = self._kernel, term.head
        if not term.args:
            return self._looked_up(term, facts) if head.type is I1 and facts else None
        step = kernel.rewritten(term) if term.may_be_poison else None
        if step and (not exact or isinstance(step, Equals)):
            return step
        if not facts:
            return None
        if head.type is I1 and (step := self._decided(term, facts, exact)):
            return step
        if isinstance(head, heads.Select | heads.Store):
            place = 0 if isinstance(head, heads.Select) else 3
            choice = self.resolved(term.args[place], uniform(facts) if place else facts, exact)
            if choice.after is FALSE or (choice.after is TRUE and not place):
                args = list(map(kernel.itself, term.args))
                return kernel.congruence(term, [*args[:place], choice, *args[place + 1 :]])
        elif isinstance(viewed(term).head, heads.At):
            return self._search.loops.recounted(term, facts)
        elif isinstance(viewed(term).head, heads.Carried):
            return self._search.loops.at_the_start(term, facts)
        return None

    def _looked_up(self, condition: Term, facts: Facts) -> Refines | None:
        if condition in facts and condition is not FALSE:
            return self.backwards(self._kernel.given(condition))
        if (negation := self._terms.negation(condition)) in facts and negation is not FALSE:
            return self.backwards(self.negated(self._kernel.given(negation)))
        return None

    def negated(self, theorem: Refines) -> Refines:
        """The theorem on the negations of both sides."""
        template = self._terms.negation(self._terms.input("condition", I1))
        return self._kernel.congruence(template, [theorem, self._kernel.itself(TRUE)])

    def _decided(self, condition: Term, facts: Facts, exact: bool) -> Refines | None:
        if step := self._looked_up(condition, facts):
            return step
        if op_of(condition) in _CONNECTIVES or isinstance(condition.head, heads.Select):
            parts = [self.resolved(arg, facts, exact) for arg in condition.args]
            if not any(are_constants(part.after) and part.before.args for part in parts):
                parts = [
                    x if are_constants(x.after) else self._kernel.itself(x.before) for x in parts
                ]
            step = self._kernel.congruence(condition, parts)
            if step.after is not condition:
                return step
            if op_of(condition) is scalars.XOR:
                return None
        search = self._search
        is_bound = search.solving.is_derived(condition)
        if not is_bound and (step := self._like_a_fact(condition, facts, exact)):
            return step
        is_scalar = not condition.bits and is_interpreted(condition)
        return search.queries.counted(condition, facts) if is_scalar else None

    def _like_a_fact(self, condition: Term, facts: Facts, exact: bool) -> Refines | None:
        """The other side's own term for the same condition may be among the facts."""
        search, chain = self._search, self._kernel.chain
        counting = frozenset(filter(search.solving.is_derived, facts))
        for fact in in_order(facts - counting):
            is_denied = op_of(fact) is scalars.XOR and fact.args[1] is TRUE
            other = fact.args[0] if is_denied else fact
            is_carried = any(isinstance(viewed(x).head, _LOOPED) for x in (other, condition))
            if not (other.head is condition.head or is_carried) or other is condition:
                continue
            if not self._may_be_alike(other, condition) or not (
                known := self._looked_up(other, facts)
            ):
                continue
            is_needless = not exact and search.owners.run_backwards(other, condition)
            if not is_needless and (theorem := search.alike(other, condition, counting)):
                return self.backwards(chain(self.backwards(known), theorem))
            if theorem := search.alike(condition, other, counting):
                theorem = chain(theorem, known)
                if not exact:
                    return theorem
                if reverse := self._kernel.reversed(theorem):
                    return self.backwards(reverse)
        return None

    def _may_be_alike(self, first: Term, second: Term) -> bool:
        """Two comparisons of numbers that differ on every sample are not the same comparison."""
        if first.head is not second.head or len(first.args) != 2:
            return True
        differ = self._search.samples.always_differ
        orders = (second.args, second.args[::-1])
        return any(not any(map(differ, first.args, order)) for order in orders)

    def discharged(self, theorem: Refines, facts: Facts) -> Refines | None:
        """The theorem with no other facts than these, if its own follow from them."""
        for fact in in_order(theorem.facts - facts):
            if fact not in theorem.facts:
                continue
            if (known := self.resolved(fact, facts, exact=True)).after is TRUE:
                theorem = self._kernel.cut(theorem, [self.backwards(known)])
            elif fact.may_be_poison and (weaker := self.unless_poison(theorem, fact, facts)):
                theorem = weaker
            else:
                return None
        return theorem if theorem.facts <= facts else None

    def unless_poison(
        self, theorem: Refines, fact: Term, facts: Facts, given: Sequence[Refines] = ()
    ) -> Refines | None:
        """Discharge a fact such as `n == n`, which can only fail by being poison."""
        kernel, base = self._kernel, fact.args[0] if op_of(fact) is scalars.XOR else None
        step = kernel.rewritten(base or fact)
        known = step and (self.negated(step) if base else step)
        if not known or known.after is not TRUE:
            return None
        if (lemmas := self.defining(theorem.before, fact, facts, given)) is None:
            return None
        denied = self.negated(kernel.given(self._terms.negation(fact)))
        never = kernel.absurd(kernel.chain(denied, known), theorem.before, theorem.after)
        return kernel.cases(fact, [theorem, never], facts, lemmas)

    def defining(
        self, root: Term, term: Term, facts: Facts, given: Sequence[Refines] = ()
    ) -> list[Refines] | None:
        """Lemmas by which `term` is not poison unless `root` is, starting with those `given`."""
        search, lemmas = self._search, list(given)
        if not self._kernel.poison.reaches(term):
            return lemmas
        for has_axioms in (False, True):
            if has_axioms:
                lemmas += self._branches(facts)
            defined = self._kernel.defined(root, facts, lemmas)
            search.spend(len(defined.known))
            for part in defined.missing(term):
                olds = (
                    old for old in list(defined.known) if search.queries.may_match(old, part, facts)
                )
                found = next(filter(None, (search.refines(old, part, facts) for old in olds)), None)
                lemmas += [found] if found else self._arms(root, part, facts, lemmas)
            if self._kernel.defined(root, facts, lemmas).has(term):
                return lemmas
        return None

    def _arms(self, root: Term, part: Term, facts: Facts, given: list[Refines]) -> list[Refines]:
        """Lemmas for a select whose choice the facts make."""
        choice = self.resolved(part, facts, exact=True)
        if choice.after is part:
            return []
        lemmas = self.defining(root, choice.after, facts, given)
        return [] if lemmas is None else [*lemmas[len(given) :], self.backwards(choice)]

    def _branches(self, facts: Facts) -> list[Refines]:
        """What the before branches on is not poison, where the facts show that it gets there."""
        found = (
            self.relied_on(self._kernel.axiom(hazard.term), hazard.guard, facts)
            for hazard in self._search.hazards
            if hazard.risk is Risk.UNDEFINED and not hazard.condition.bits
        )
        return list(filter(None, found))

    def relied_on(self, axiom: Refines, guard: Term, facts: Facts) -> Refines | None:
        """A hazard of the before without its guard, if the facts show that it is reached."""
        kernel, term = self._kernel, axiom.after
        if guard is TRUE:
            return axiom
        holds = self.resolved(guard, facts, exact=False)
        if holds.after is not TRUE or term.args[:1] != (guard,):
            return None
        rest = map(kernel.itself, term.args[1:])
        return kernel.chain(axiom, kernel.congruence(term, [holds, *rest]))

    def with_fact(self, facts: Facts, condition: Term) -> Facts:
        return facts | facts_of(self._terms, condition)

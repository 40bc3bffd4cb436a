"""Asks the kernel's solver about integer terms, with the facts and lemmas they need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.solver import Answer, Outcome
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.interpreted import is_interpreted, is_nonlinear
from verifier.prover.kernel.solving import Theory
from verifier.prover.kernel.terms import FALSE, TRUE, Term, is_integer, viewed
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.tactics.facts import in_order, uniform
from verifier.prover.tactics.guesses import has_easy_counterexample

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_FUEL = {Theory.INTEGERS: 60, Theory.LINEAR_BITS: 1000, Theory.BITS: 1000}
_FUEL_WITHOUT_Z3, _FUEL_PER_CHOICE, _FUEL_PER_DEAD_END = 30, 60, 15_000
_LOOPED = (heads.Carried, heads.At)
_DEFINED_BY_ITSELF = (heads.Trips, heads.Iteration, heads.Argument, heads.Grid)


class _Question(NamedTuple):
    """Whether `b` refines `a`. The `theories` are tried in order, and `atoms` are the variables."""

    a: Term
    b: Term
    facts: Facts
    lemmas: list[Refines]
    theories: list[Theory]
    atoms: frozenset[Term]


def by_solver(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    if a.head.type is not b.head.type or not is_integer(a.head.type):
        return None
    is_count = a.head.type is COUNT
    return (
        search.queries.solved(a, b, facts)
        if is_count or is_interpreted(a) or is_interpreted(b)
        else None
    )


class Queries:
    """The questions that one search puts to the solver.

    `gave_up` says that the solver has reached its limit.
    """

    def __init__(self, search: Search) -> None:
        self._search, self._kernel, self._solving = search, search.kernel, search.solving
        self._atoms: dict[Term, frozenset[Term]] = {}
        self._left_for_z3: dict[tuple[Term, Facts], _Question | None] = {}  # None once asked
        self._theorems: dict[Term, list[Refines]] = {}
        self.gave_up = False

    def atoms(self, *roots: Term) -> frozenset[Term]:
        """The terms that are variables in a query."""
        for root in roots:
            if root not in self._atoms:
                parts = self._solving.parts([root])
                self._search.spend(len(parts) // 4)
                self._atoms[root] = frozenset(
                    x for x in parts if not (is_interpreted(x) or isinstance(x.head, heads.Select))
                ) - {x for x in parts if isinstance(x.head, heads.Constant | heads.Poison)}
        return NO_FACTS.union(*[self._atoms[root] for root in roots])

    @cached_property
    def promises(self) -> list[Term]:
        """The before's assumes, its arguments' divisibility, and that its steps are positive."""
        return [
            hazard.term
            for hazard in self._search.hazards
            if hazard.risk is Risk.PROMISE
            or (hazard.risk is Risk.HANG and is_interpreted(hazard.condition))
        ]

    def _related(self, conditions: Iterable[Term], atoms: frozenset[Term]) -> list[Term]:
        """The conditions that share a variable with these, or with one that does."""
        conditions = in_order(conditions)
        if not atoms:
            return conditions
        near = [x for x in conditions if not atoms.isdisjoint(self.atoms(x))]
        atoms |= self.atoms(*near)
        return [x for x in conditions if not (own := self.atoms(x)) or not atoms.isdisjoint(own)]

    def counted(self, condition: Term, facts: Facts) -> Refines | None:
        """From a condition on scalars to true or false, if the facts on scalars decide it."""
        conditions = self._search.conditions
        # Z3 is slow to start, so it waits until the inequalities have failed on both answers.
        for may_ask_z3 in (False, True):
            if theorem := self.shown(condition, facts, may_ask_z3):
                return conditions.backwards(theorem)
            if theorem := self.shown(self._search.terms.negation(condition), facts, may_ask_z3):
                return conditions.backwards(conditions.negated(theorem))
        return None

    def shown(self, condition: Term, facts: Facts, may_ask_z3: bool = True) -> Refines | None:
        """That a condition on scalars is true. One on loop bounds needs only facts on those."""
        if self._solving.is_derived(condition) or condition is FALSE:
            counting = frozenset(filter(self._solving.is_derived, facts))
        else:
            counting = frozenset(self._related(uniform(facts), self.atoms(condition)))
            if self._is_looped(condition) and not self._is_looped(*counting):
                counting = NO_FACTS
        for earlier in self._theorems.get(condition, ()):
            if earlier.facts <= counting and self._search.is_usable(earlier):
                return earlier
        key, theorem = (condition, counting), None
        if counting and key not in self._left_for_z3:
            self._left_for_z3[key] = None
            if not self._search.samples.tell_apart(TRUE, condition, counting, []):
                question = self._question(TRUE, condition, counting, [Theory.INTEGERS], counting)
                if isinstance(quick := self._by_inequalities(question), Refines):
                    theorem = quick
                elif quick is Answer.GAVE_UP:
                    self._left_for_z3[key] = question
        if may_ask_z3 and (left := self._left_for_z3.get(key)):
            self._left_for_z3[key] = None
            theorem = self._by_z3(left) if all(map(self._search.is_usable, left.lemmas)) else None
        if theorem:
            self._theorems.setdefault(condition, []).append(theorem)
        return theorem

    def contradiction(self, facts: Facts) -> Refines | None:
        """That the facts on loop bounds cannot all hold."""
        return self.shown(FALSE, facts)

    def promises_contradict(self) -> Answer:
        """Whether no input keeps the before's promises, so that any proof would be vacuous."""
        promises, samples = frozenset(self.promises), self._search.samples
        if not promises or has_easy_counterexample(samples, TRUE, FALSE, promises, ()):
            return Answer.FAILS
        found = self._solving.solved(TRUE, FALSE, promises, (), Theory.BITS)
        return Answer.HOLDS if isinstance(found, Refines) else found.answer

    def solved(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        if self._search.samples.tell_apart(a, b, facts, self._search.hints):
            return None
        related = frozenset(self._related(facts, self.atoms(a, b) | self._atoms_like(a, b, facts)))
        parts = self._solving.parts([a, b, *related])
        is_linear, has_counts = (
            not any(map(is_nonlinear, parts)),
            any(x.head.type is COUNT for x in parts),
        )
        theories = [Theory.BITS] if is_linear else [Theory.LINEAR_BITS, Theory.BITS]
        # Bit-vectors are slow to fail. Two terms that differ on every sample are equal, if at all,
        # only in a corner that the facts mark out, and the integers are enough for that.
        is_corner = (has_counts or not is_linear) and self._search.samples.always_differ(a, b)
        if self._search.reschedules and not is_linear:
            theories = [Theory.INTEGERS]  # a scheduler changes no arithmetic but that on bounds
        elif is_corner or (has_counts and all(map(self._solving.is_bound, (a, b)))):
            theories = [Theory.INTEGERS]
        elif has_counts or not a.bits | b.bits:
            theories.insert(0, Theory.INTEGERS)
        question = self._question(a, b, related, theories, facts)
        if (quick := self._by_inequalities(question)) is Answer.GAVE_UP:
            return self._by_z3(question)
        return quick if isinstance(quick, Refines) else None

    def _atoms_like(self, a: Term, b: Term, facts: Facts) -> frozenset[Term]:
        """The variables of the facts that may be the other side's term for one of the pair's."""
        own = self.atoms(a, b)
        return frozenset(
            x for x in self.atoms(*facts) if any(self.may_match(x, y, facts) for y in own)
        )

    def _question(
        self, a: Term, b: Term, facts: Facts, theories: list[Theory], known: Facts
    ) -> _Question:
        search, of_facts = self._search, self.atoms(*facts)
        promises = self._related(self.promises, self.atoms(a, b) | of_facts)
        lemmas: list[Refines] = list(map(self._kernel.axiom, promises))
        olds, news = self.atoms(a, *promises) | of_facts, self.atoms(b) | of_facts
        for new in in_order(news):
            for old in in_order(olds) if not isinstance(new.head, _DEFINED_BY_ITSELF) else ():
                if self.may_match(old, new, known) and (old, new) != (a, b):
                    lemmas += filter(None, [search.refines(old, new, known)])
        lemmas += self._equal_bounds((a, *facts), (b, *facts), known)
        lemmas += self._copied_bounds(a, b, facts, lemmas, known)
        if any(
            isinstance(viewed(x).head, _LOOPED) for x in news - olds - {x.after for x in lemmas}
        ):
            theories = theories[:1]  # a value of the after's loop is left that nothing is known of
        return _Question(a, b, facts, lemmas, theories, olds | news)

    def _by_inequalities(self, question: _Question) -> Refines | Answer:
        """It gives up on all that is worth a question to Z3."""
        search, (a, b, facts, lemmas, theories, _) = self._search, question
        if theories[0] is not Theory.INTEGERS and not search.reschedules:
            return Answer.GAVE_UP
        choices = sum(isinstance(x.head, heads.Select) for x in self._solving.parts([a, b, *facts]))
        search.spend(_FUEL_WITHOUT_Z3 + _FUEL_PER_CHOICE * choices)
        if (quick := self._solving.by_inequalities(a, b, facts, lemmas)) is not Answer.FAILS:
            return quick
        # A scheduler changes no arithmetic but that on bounds.
        is_final = search.reschedules or (a is TRUE and theories == [Theory.INTEGERS])
        return quick if is_final and not self._multiplies_counts(a, b, *facts) else Answer.GAVE_UP

    def _by_z3(self, question: _Question) -> Refines | None:
        search, (a, b, facts, lemmas, theories, atoms) = self._search, question
        if has_easy_counterexample(search.samples, a, b, facts, lemmas):
            search.spend(sum(map(_FUEL.__getitem__, theories)))  # a failing search still ends
            return None
        for theory in theories:
            search.spend(_FUEL[theory])
            found = self._solving.solved(a, b, facts, lemmas, theory)
            if isinstance(found, Refines):
                return found
            if theory is Theory.BITS and found.answer is Answer.FAILS:
                self._note_hint(found, atoms)
            elif found.answer is Answer.GAVE_UP and theory is theories[-1]:
                self.gave_up = True
                search.spend(_FUEL_PER_DEAD_END if theory is Theory.BITS else _FUEL[Theory.BITS])
        return None

    def _equal_bounds(
        self, olds: Iterable[Term], news: Iterable[Term], facts: Facts
    ) -> Iterator[Refines]:
        """A bound that is computed in an outer loop is a variable of its own on each side."""
        first, second = (self._computed_bounds(roots) for roots in (olds, news))
        for old, new in product(first, second):
            if old.head is new.head and self.may_match(old, new, facts):
                yield from filter(None, [self._search.alike(old, new, facts)])

    def _copied_bounds(
        self, a: Term, b: Term, facts: Facts, lemmas: list[Refines], known: Facts
    ) -> list[Refines]:
        """Only a lemma lets `no-index-overflow` cover the after's copy of a loaded bound."""
        solving, done = self._solving, {(x.before, x.after) for x in lemmas} | {(a, b)}
        pairs = [
            (bound, copy)
            for copy in in_order(solving.parts([a, b, *facts]))
            if solving.is_bound(copy) and not solving.is_derived(copy)
            for bound in solving.originals(copy)
            if (bound, copy) not in done
        ]
        return list(filter(None, (self._search.alike(*pair, known) for pair in pairs)))

    def _computed_bounds(self, roots: Iterable[Term]) -> list[Term]:
        solving = self._solving
        return in_order(
            x
            for x in solving.parts(root for root in roots if root.loops)
            if x.loops
            and (is_interpreted(x) or isinstance(x.head, heads.Trips))
            and solving.is_bound(x)
            and not solving.is_derived(x)
        )

    def _is_looped(self, *roots: Term) -> bool:
        return any(isinstance(viewed(atom).head, _LOOPED) for atom in self.atoms(*roots))

    def _multiplies_counts(self, *roots: Term) -> bool:
        return any(is_nonlinear(x) and x.head.type is COUNT for x in self._solving.parts(roots))

    def _note_hint(self, outcome: Outcome, atoms: frozenset[Term]) -> None:
        translate = self._solving.translator(Theory.BITS)
        hint = {
            atom.head.position: outcome.value(translate(atom).value)
            for atom in in_order(atoms)
            if isinstance(atom.head, heads.Argument) and not atom.bits
        }
        self._search.hints += [hint] if hint else []

    def may_match(self, old: Term, new: Term, facts: Facts) -> bool:
        """Spares the search the pairs of variables that no rule could prove equal."""
        if old is new or old.head.type is not new.head.type or not (old.args or new.args):
            return False
        first, second = viewed(old).head, viewed(new).head
        is_alike = first is second or (type(first) is type(second) is heads.Fold)
        is_looped = isinstance(first, _LOOPED) or isinstance(second, _LOOPED)
        if not (is_alike or is_looped or (is_interpreted(old) and is_interpreted(new))):
            return False
        if self._search.owners.are_on_one_side(old, new) and not self._kernel.same(old, new):
            return False
        if (agree := self._search.samples.agree(old, new, facts)) is not None:
            return agree
        return is_alike or (is_looped and self._search.moves_trips and bool(old.args and new.args))

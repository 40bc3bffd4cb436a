"""The rules that hold of any terms, and the one that turns theorems into a proof.

Every head but `Agrees` and `Choice` is monotone: it gives a more defined result on more defined
arguments.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from verifier.core.assumptions import Assumption
from verifier.ir.types import I1, Type
from verifier.ops.index_maps import ONE, ZERO, IndexMap
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, Terms, is_count, op_of
from verifier.prover.kernel.patterns import matches
from verifier.prover.kernel.poison import Defined, PoisonSearch
from verifier.prover.kernel.terms import FALSE, TRUE, Term, poison
from verifier.prover.kernel.theorems import (
    NO_FACTS,
    Behaviour,
    Equals,
    Facts,
    Proof,
    Refines,
    Step,
    facts_of,
    kind_of,
    require,
)


class Kernel:
    """The setting of one proof. With `exact_offsets`, narrow offsets may be taken not to wrap."""

    def __init__(
        self,
        terms: Terms,
        before: Behaviour,
        after: Behaviour,
        granted: frozenset[Assumption],
        exact_offsets: bool = False,
    ) -> None:
        if before.hides_stops:  # `alive` has the memory at each op that may end the program
            before, after = (x._replace(observed=[*x.observed, x.alive]) for x in (before, after))
        self.terms, self.before, self.after = terms, before, after
        self.granted, self.exact_offsets = granted, exact_offsets
        self.poison = PoisonSearch()
        self.axioms = frozenset(before.conditions)
        self._leaders: Mapping[Term, Term] = {}

    def conclude(self, theorems: Sequence[Refines]) -> Proof:
        """The after has the before's outputs, and is defined wherever the before is."""
        closed = {(t.before, t.after) for t in theorems if not (t.facts or t.open_hypotheses())}
        require(len(self.before.observed) == len(self.after.observed))
        require(closed.issuperset(zip(self.before.observed, self.after.observed, strict=True)))
        require(all(c in self.axioms or (TRUE, c) in closed for c in self.after.conditions))
        assumed = frozenset(a for theorem in derivation(theorems) for a in theorem.assumed)
        return Proof(self.terms, self.before, self.after, theorems, assumed)

    def accept_classes(self, leaders: Mapping[Term, Term]) -> None:
        """Take each term to equal its leader, if the two are the same op on the same classes.

        That is an induction on all loops at once: a cycle can only run through a next value.
        """
        leader = leaders.get
        for term, first in leaders.items():
            if term is not first:
                require(term.head is first.head and term.args and leader(first, first) is first)
                own, other = ([leader(arg, arg) for arg in t.args] for t in (term, first))
                commutes = isinstance(term.head, heads.Scalar) and term.head.op.commutative
                require(own == other or (commutes and own == other[::-1]))
        self._leaders = dict(leaders)

    def same(self, a: Term, b: Term) -> Equals | None:
        """Of two terms that are one, or are in one class."""
        if a is b:
            return Equals(Step.SAME, a, b)
        is_same = self._leaders.get(a, a) is self._leaders.get(b, b)
        return Equals(Step.SAME_CODE, a, b, detail=self._leaders) if is_same else None

    def itself(self, term: Term) -> Equals:
        return Equals(Step.SAME, term, term)

    def from_poison(self, type_: Type | None, term: Term) -> Refines:
        return Refines(Step.POISON, poison(type_), term)

    def axiom(self, condition: Term) -> Equals:
        """A condition that the before relies on is true."""
        require(condition in self.axioms)
        return Equals(Step.AXIOM, TRUE, condition)

    def given(self, condition: Term) -> Equals:
        """A condition is true where its parts are facts."""
        require(condition.head.type is I1)
        return Equals(Step.GIVEN, TRUE, condition, facts=facts_of(self.terms, condition))

    def equated(self, comparison: Refines) -> Equals:
        """Two integers are equal if their comparison is true."""
        require(comparison.before is TRUE and op_of(comparison.after) is EQUAL)
        first, second = comparison.after.args
        return Equals(Step.EQUATED, first, second, (comparison,))

    def reversed(self, theorem: Refines) -> Equals | None:
        """A refinement is an equality too if its before is never poison."""
        if type(theorem) is not Equals and self.poison.reaches(theorem.before):
            return None
        return Equals(Step.REVERSED, theorem.after, theorem.before, (theorem,))

    def chain(self, *theorems: Refines) -> Refines:
        require(all(a.after is b.before for a, b in pairwise(theorems)))
        links = [theorem for theorem in theorems if theorem.step is not Step.SAME] or theorems[:1]
        if len(links) == 1:
            return links[0]
        return kind_of(links)(Step.CHAIN, links[0].before, links[-1].after, links)

    def cut(self, theorem: Refines, lemmas: Sequence[Refines]) -> Refines:
        """The theorem without the facts that the lemmas show to be true."""
        require(all(lemma.before is TRUE for lemma in lemmas))
        facts = theorem.facts - facts_of(self.terms, *[lemma.after for lemma in lemmas])
        facts = facts.union(*[lemma.facts for lemma in lemmas])
        return type(theorem)(Step.CUT, theorem.before, theorem.after, (theorem, *lemmas), facts)

    def absurd(self, contradiction: Refines, a: Term, b: Term) -> Equals:
        require({contradiction.before, contradiction.after} == {TRUE, FALSE})
        return Equals(Step.ABSURD, a, b, (contradiction,))

    def defined(self, root: Term, facts: Facts, lemmas: Iterable[Refines] = ()) -> Defined:
        return Defined(self.terms, self.poison, root, facts, lemmas)

    def cases(
        self, condition: Term, sides: Sequence[Refines], facts: Facts, lemmas: Sequence[Refines]
    ) -> Refines:
        """From a claim where the condition is true, and where it is false.

        `facts` and `lemmas` must show that the claim's before is poison where the condition is.
        """
        then, otherwise = sides
        require(then.before is otherwise.before and then.after is otherwise.after)
        require(condition.head.type is I1)
        require(self.defined(then.before, facts, lemmas).has(condition))
        facts = facts.union(
            then.facts - facts_of(self.terms, condition),
            otherwise.facts - facts_of(self.terms, self.terms.negation(condition)),
            *[lemma.facts for lemma in lemmas],
        )
        return Refines(Step.CASES, then.before, then.after, (*sides, *lemmas), facts, condition)

    def halves(self, a: Term, b: Term, bit: int, sides: Sequence[Refines]) -> Refines:
        """From the claim on the elements whose index has that bit clear, and on the others."""
        for value, side in zip((ZERO, ONE), sides, strict=True):
            halves = (self.terms.view(term, with_bit(term, bit, value)) for term in (a, b))
            require((side.before, side.after) == tuple(halves))
            require(not any(fact.bits >> bit & 1 for fact in side.facts))
        return kind_of(sides)(Step.HALVES, a, b, sides, detail=bit)

    def congruence(self, template: Term, arguments: Sequence[Refines]) -> Refines:
        """The head of `template` on the befores of the `arguments`, and on their afters."""
        head, facts = template.head, NO_FACTS.union(*[each.facts for each in arguments])
        require(not isinstance(head, heads.Carried | heads.Stops | heads.Agrees | heads.Choice))
        require(not isinstance(head, heads.At) or arguments[1].step is Step.SAME)
        # An op that mixes elements needs its arguments at all of them, and a region at all values
        # of its parameters.
        require(head.is_pointwise or not any(fact.bits for fact in facts))
        require(not (facts and isinstance(head, heads.Region)))
        a = self.terms.rebuilt(template, tuple([each.before for each in arguments]))
        b = self.terms.rebuilt(template, tuple([each.after for each in arguments]))
        if isinstance(head, heads.At):
            # The table unrolls `n + 1` iterations, which is wrong if `n` is negative or poison.
            old, new = arguments[0].before, arguments[0].after
            require(a.args[:1] == (old,) or (is_count(old) and not self.poison.reaches(old)))
            require(b.args[:1] == (new,) or is_count(new))
        return kind_of(arguments)(Step.CONGRUENCE, a, b, arguments, facts, template)

    def viewed(self, theorem: Refines, wiring: IndexMap) -> Refines:
        """What holds at every element holds at those that a view shows."""
        view = self.terms.view
        a, b = view(theorem.before, wiring), view(theorem.after, wiring)
        facts = facts_of(self.terms, *[view(fact, wiring) for fact in theorem.facts])
        return type(theorem)(Step.VIEWED, a, b, (theorem,), facts, wiring)

    def unfolded(self, term: Term) -> Equals:
        unfolded = self.terms.unfold(term)
        return Equals(Step.SAME if unfolded is term else Step.UNFOLDED, term, unfolded)

    def rewritten(self, term: Term) -> Refines | None:
        """By the first rule that the simplifier left out, since it might hide poison."""
        for rule, bound in matches(term.head, term.args):
            may_differ = any(self.poison.reaches(bound[name]) for name in rule.dropped)
            result = self.terms.instance(rule.right, bound, term.head.type)
            return (Refines if may_differ else Equals)(Step.REWRITTEN, term, result, detail=rule)
        return None


def with_bit(term: Term, bit: int, value: int) -> IndexMap:
    """The view of a term's elements whose index has this value in one bit."""
    return tuple(value if n == bit else n for n in range(term.bits.bit_length()))


def derivation(theorems: Iterable[Refines]) -> list[Refines]:
    """The theorems and all that they rest on."""
    found: dict[Refines, None] = {}
    pending = list(theorems)
    while pending:
        if (theorem := pending.pop()) not in found:
            found[theorem] = None
            pending += theorem.premises
            if theorem.step is Step.ASSUMED:
                pending += [each.proof for each in theorem.hypotheses if each.proof]
    return list(found)

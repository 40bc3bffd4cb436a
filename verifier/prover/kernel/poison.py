"""Which terms are sure not to be poison.

Poison is the value of `ub.poison`, of a masked lane with no `other`, of memory that was never
written and of a sum that breaks its overflow flag. Arithmetic passes it on, even in `0 * poison`.
A select passes it on from its condition and from the arm that it takes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.terms import Term, makes_poison, viewed
from verifier.prover.kernel.theorems import Facts, Refines

_STRICT = (heads.Scalar, heads.AddPointer, heads.Function, heads.Trips)


def is_source(term: Term) -> bool:
    """Whether the term can be poison though none of its arguments is."""
    return makes_poison(term.head, term.args) and not isinstance(term.head, heads.Carried)


class PoisonSearch:
    """Sharpens `Term.may_be_poison` once loops are closed, by looking for a source of poison."""

    def __init__(self) -> None:
        self._clean: set[Term] = set()
        self._tainted: set[Term] = set()

    def reaches(self, root: Term) -> bool:
        seen, pending = set(), [root]
        while pending:
            term = pending.pop()
            if term.may_be_poison and term not in seen and term not in self._clean:
                if term in self._tainted or is_source(term):
                    self._tainted.add(root)
                    return True
                seen.add(term)
                pending += term.args
        self._clean |= seen
        return False


class Defined:
    """What is not poison at an element where `root` is not, and `facts` and `lemmas` hold.

    A claim that the after refines `root` says nothing where that is poison, so it may use all this.
    """

    def __init__(
        self,
        terms: Terms,
        search: PoisonSearch,
        root: Term,
        facts: Facts,
        lemmas: Iterable[Refines] = (),
    ) -> None:
        self._terms, self._search, self._facts = terms, search, facts
        self.known: dict[Term, None] = {}
        for term in (root, *sorted(facts, key=lambda fact: fact.number)):
            self._add(term)
        pending = list(lemmas)
        while usable := [lemma for lemma in pending if self.has(lemma.before)]:
            for lemma in usable:
                self._add(lemma.after)
                pending.remove(lemma)

    def has(self, term: Term) -> bool:
        return not self.missing(term)

    def missing(self, root: Term) -> list[Term]:
        """The parts of `root` that may make it poison."""
        found, seen, pending = [], set(), [root]
        while pending:
            term = self._terms.unfold(pending.pop())
            if term in seen or term in self.known or not self._search.reaches(term):
                continue
            seen.add(term)
            if isinstance(term.head, _STRICT) and not is_source(term):
                pending += term.args
            elif isinstance(term.head, heads.Select) and len(taken := self._needed(term)) > 1:
                pending += taken
            else:
                found.append(term)
        return found

    def _add(self, root: Term) -> None:
        pending = [root]
        while pending:
            term = self._terms.unfold(pending.pop())
            if term.may_be_poison and term not in self.known:
                self.known[term] = None
                pending += self._needed(term)

    def _needed(self, term: Term) -> Sequence[Term]:
        """The arguments that make an element of the term poison whenever theirs is."""
        if isinstance((whole := viewed(term)).head, heads.At):
            return whole.args[:1]
        if not isinstance(term.head, heads.Select):
            return term.args if isinstance(term.head, _STRICT) else ()
        condition, then, otherwise = term.args
        condition = self._terms.unfold(condition)
        if condition in self._facts:
            return condition, then
        is_false = self._terms.negation(condition) in self._facts
        return (condition, otherwise) if is_false else (condition,)

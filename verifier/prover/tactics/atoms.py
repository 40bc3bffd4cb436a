"""The terms that arithmetic does not look into, in classes of those that are proved equal."""

from __future__ import annotations

from collections.abc import Sequence

from verifier.prover.equality import Equality, viewed
from verifier.prover.facts import Facts
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term

_LOOPED = (heads.Carried, heads.Exit)


class Atoms:
    def __init__(self, equality: Equality, facts: Facts) -> None:
        self._equality, self._facts = equality, facts
        self._before: dict[Term, None] = {}
        self._after: dict[Term, None] = {}
        self._refined_by: dict[Term, Term] = {}
        self._parents: dict[Term, Term] = {}

    def add(self, atom: Term, is_before: bool) -> None:
        (self._before if is_before else self._after)[atom] = None

    def is_before(self, atom: Term) -> bool:
        return atom in self._before

    def representative(self, atom: Term) -> Term:
        while atom in self._parents:
            atom = self._parents[atom]
        return atom

    def identify(self, atoms: Sequence[Term]) -> None:
        """One atom may stand for several of the other side: a pass clones and merges."""
        olds = [atom for atom in atoms if atom in self._before]
        for new in [atom for atom in atoms if atom in self._after]:
            for old in olds:
                first, second = self.representative(old), self.representative(new)
                if first is second or not may_match(old, new) or not self._is_equal(old, new):
                    continue
                # Where the old atom is poison, two that refine it may still differ.
                if self._is_equal(self._refined_by.setdefault(old, new), new):
                    # The older term is the plainer: a value rather than a loop that only keeps it.
                    plainer, other = sorted(
                        (first, second), key=lambda atom: (atom.loops, atom.number)
                    )
                    self._parents[other] = plainer

    def _is_equal(self, old: Term, new: Term) -> bool:
        return self._equality.equal(old, new, self._facts)


def may_match(old: Term, new: Term) -> bool:
    """Spares the search the pairs that no rule could prove equal."""
    if old.head.type is not new.head.type or not (old.args or new.args):
        return False
    first, second = viewed(old), viewed(new)
    if type(first.head) is type(second.head):
        is_index = isinstance(first.head, heads.Index)  # the solver knows these bit by bit
        return (first.head is second.head and not is_index) or isinstance(
            first.head, (*_LOOPED, heads.Fold)
        )
    # A loop may only keep a value, or take over part of a reduction.
    return any(
        isinstance(looped.head, _LOOPED) and not other.loops >> looped.head.level
        for looped, other in ((first, second), (second, first))
    )

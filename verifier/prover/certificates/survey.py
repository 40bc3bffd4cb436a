"""What each term depends on, checked against its arguments before Z3 is told of it."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.prover.certificates.claims import UnstatedError, Written
from verifier.prover.kernel import heads
from verifier.prover.kernel.poison import PoisonSearch
from verifier.prover.kernel.terms import Term


class TermSurvey:
    """What must be known of all of a proof's terms before any is stated.

    `scoped` terms depend on a region's parameters. With `has_axes`, an index is not of bits.
    """

    def __init__(self, has_axes: bool = False) -> None:
        self.scoped: set[Term] = set()
        self.has_axes = has_axes
        self.may_be_poison = PoisonSearch().reaches
        self._seen: set[Term] = set()

    def add(self, roots: Iterable[Term]) -> None:
        found: dict[Term, None] = {}
        pending = list(roots)
        while pending:
            if (term := pending.pop()) not in self._seen and term not in found:
                found[term] = None
                pending += term.args
        for term in found:
            if not term.args:
                if isinstance(term.head, heads.Parameter):
                    self.scoped.add(term)
            elif not isinstance(term, Written):
                _check_masks(term)
        self._seen.update(found)
        ordered = sorted(found, key=lambda term: term.number) if self.scoped else []
        while ordered:
            count = len(self.scoped)
            self.scoped.update(term for term in ordered if not self.scoped.isdisjoint(term.args))
            ordered = [t for t in ordered if t not in self.scoped and len(self.scoped) > count]


def _check_masks(term: Term) -> None:
    """A term that is not opened is a function of just the bits and loops that its masks name."""
    needed, head = Written(term.head, term.args), term.head
    if isinstance(head, heads.Carried | heads.Trips):
        for arg in term.args:
            needed.bits |= arg.bits
    if isinstance(head, heads.Carried):
        needed.loops = needed.loops & (1 << head.level) - 1 | 1 << head.level
    if needed.bits & ~term.bits or needed.loops & ~term.loops:
        raise UnstatedError(f"the index or the loops of a {type(head).__name__} term")

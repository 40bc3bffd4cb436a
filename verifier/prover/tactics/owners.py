"""Tells whose loops a term is computed from: the before's, the after's, or both."""

from __future__ import annotations

from enum import Flag, auto
from functools import cached_property

from verifier.prover.kernel import heads
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term
from verifier.prover.tactics.congruence import reachable


class _Owner(Flag):
    BEFORE = auto()
    AFTER = auto()


class Owners:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._known: dict[Term, _Owner] = {}

    def are_on_one_side(self, first: Term, second: Term) -> bool:
        return self._of(first) is self._of(second) and len(self._of(first)) == 1

    def run_backwards(self, old: Term, new: Term) -> bool:
        """Whether the pair leads from the after's loops to the before's."""
        return self._of(old) is _Owner.AFTER and self._of(new) is _Owner.BEFORE

    @cached_property
    def _olds(self) -> set[Term]:
        return reachable(self._kernel.before)

    def _of(self, term: Term) -> _Owner:
        if term not in self._known:
            owner = _Owner(0)
            if not isinstance(term.head, heads.Carried):
                for arg in term.args:
                    owner |= self._of(arg)
            elif term in self._olds:
                owner = _Owner.BEFORE
            else:
                source = self._source_of(term)
                owner = self._of(source) if source else _Owner.AFTER
            self._known[term] = owner
        return self._known[term]

    def _source_of(self, carried: Term) -> Term | None:
        """An inner loop is copied for each iteration of an outer loop that is spelt out."""
        tables = self._kernel.terms.substituted.values()
        sources = (x for table in tables for x, copy in table.items() if copy is carried)
        # A substitution that changes nothing makes a term its own copy.
        older = (x for x in sources if x.number < carried.number)
        return next((x for x in older if x.head is carried.head), None)

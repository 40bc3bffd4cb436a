"""Which facts still hold across the elements of a tensor, or across the iterations of a loop."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.prover.kernel.terms import Term
from verifier.prover.kernel.theorems import Facts


def uniform(facts: Facts, bits: int = -1) -> Facts:
    """Those that hold whatever these bits of the index are, as where an op mixes elements."""
    return facts and frozenset([fact for fact in facts if not fact.bits & bits])


def outside(level: int, facts: Facts) -> Facts:
    """Those that hold in every iteration of the loop at `level`."""
    return facts and frozenset([fact for fact in facts if not fact.loops >> level])


def in_order(terms: Iterable[Term]) -> list[Term]:
    """By age, so that no search depends on where Python keeps its objects."""
    return sorted(terms, key=lambda term: term.number)

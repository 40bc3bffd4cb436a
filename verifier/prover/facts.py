"""Conditions that are known at one element in one iteration, and where they still hold."""

from __future__ import annotations

from typing import TypeAlias

from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, op_of
from verifier.prover.kernel.terms import TRUE, Term

Facts: TypeAlias = frozenset[tuple[Term, bool]]  # each with whether it holds
NO_FACTS: Facts = frozenset()


def uniform(facts: Facts, bits: int = -1) -> Facts:
    """Those that hold whatever these bits of the index are, as where an op mixes elements."""
    return facts and frozenset([fact for fact in facts if not fact[0].bits & bits])


def outside(level: int, facts: Facts) -> Facts:
    """Those that hold in every iteration of the loop at `level`."""
    return facts and frozenset([fact for fact in facts if not fact[0].loops >> level])


def given(terms: Terms, condition: Term, holds: bool = True) -> Facts:
    """What follows from one condition, in its smallest parts."""
    found: dict[tuple[Term, bool], bool] = {}  # whether each is a smallest part
    pending = [(condition, holds)]
    while pending:
        whole, holds = pending.pop()
        if (condition := terms.unfold(whole), holds) in found:
            continue
        op = op_of(condition)
        if op is scalars.XOR and condition.args[1] is TRUE:
            parts = [(condition.args[0], not holds)]
        else:
            is_split = op is (scalars.AND if holds else scalars.OR)
            parts = [(arg, holds) for arg in condition.args] if is_split else []
        found[condition, holds] = not parts and not isinstance(condition.head, heads.Constant)
        pending += parts
    return frozenset([fact for fact, is_smallest in found.items() if is_smallest])

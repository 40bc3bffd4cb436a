"""Reads the terms that speak of loops: results, counts and limits."""

from __future__ import annotations

from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import LESS, Terms, op_of
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.terms import (
    NONE,
    TRUE,
    Term,
    viewed,
)

MOST_STAGES = 10


def level_of(term: Term) -> int:
    assert isinstance(term.head, heads.At | heads.Carried)
    return term.head.level


def has_run(terms: Terms, count: Term) -> Term:
    return terms.scalar(LESS, NONE, count)


def limit_of(fact: Term, level: int) -> Term | None:
    """The count of a fact that says how many iterations are still to come, at least."""
    is_denied = fact.args[1:] == (TRUE,)
    comparison = fact.args[0] if is_denied else fact
    if op_of(comparison) is not LESS or comparison.args[0].head.type is not COUNT:
        return None
    iteration, count = comparison.args[::-1] if is_denied else comparison.args
    is_limit = iteration.loops >> level and not count.loops >> level
    return count if is_limit else None


def last_result(root: Term) -> Term | None:
    """The newest result of a loop that the term is computed from, outside any loop."""
    if isinstance(viewed(root).head, heads.At):
        return viewed(root)
    results, seen, pending = [], set(), [root]
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if isinstance(term.head, heads.At):
                results.append(term)
            elif not isinstance(term.head, heads.Carried):
                pending += term.args
    return max(results, key=lambda result: result.args[1].number, default=None)

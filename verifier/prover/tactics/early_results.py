"""The tactic for the result of a loop that the after computes some iterations ahead.

A pipeliner advances a pointer `d` iterations early. If the pointer is used after the loop, it is
held once it has its last value. So the after's carried value is the before's at `k + d` until that
reaches the count, and the before's result from then on.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import LESS
from verifier.prover.kernel.terms import NONE, TRUE, Term
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.facts import outside, uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search


def by_early_result(search: Search, a: Term, b: Term, facts: Facts, ahead: int) -> Refines | None:
    """For two results of loops, where the carried value of `b` runs `ahead` of that of `a`."""
    assert isinstance(a.head, heads.At)
    kernel, terms, loops, level = search.kernel, search.terms, search.loops, a.head.level
    trips, (count, carried) = a.args[0], b.args
    now = terms.iteration(level)
    is_early = terms.scalar(LESS, terms.later(now, ahead), trips)

    def first(x: Term, y: Term, known: Facts) -> Refines | None:
        return loops.by_count(x, y, known, NONE, range(ahead + 1), trips)

    def following(x: Term, y: Term, known: Facts) -> Refines | None:
        return split(
            search,
            x,
            is_early,
            known,
            lambda last: loops.by_count(x, y, last, now, [ahead + 1], trips),
            lambda held: search.refines(x, y, held),
        )

    inside = uniform(outside(level, facts)) | {terms.negation(is_early)}
    with loops.without_hypotheses(level):
        theorem = loops.induction(a, carried, inside, level, first, following)
    if not theorem:
        return None
    instance = induction.instantiated(kernel, theorem, level, count)
    has_ended = search.refines(TRUE, terms.at(terms.negation(is_early), level, count), facts)
    if not has_ended or instance.after is not b:
        return None
    return search.conditions.discharged(kernel.cut(instance, [has_ended]), facts)

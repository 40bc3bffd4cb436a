"""The tactic that proves a pair once for each side of a select."""

from __future__ import annotations

from verifier.ops.index_maps import ONE, ZERO
from verifier.prover.equality import Equality
from verifier.prover.facts import Facts, given, uniform
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import FALSE, TRUE, Term
from verifier.prover.tactics.poison import adds_no_poison

_MOST_FACTS = 12


def by_cases(equality: Equality, a: Term, b: Term, facts: Facts) -> bool:
    select = a if isinstance(a.head, heads.Select) else b
    if not isinstance(select.head, heads.Select) or len(facts) > _MOST_FACTS:
        return False
    condition = equality.terms.unfold(select.args[0])
    if is_interpreted(condition) and isinstance(condition.head, (heads.Index, heads.View)):
        return _by_halves(equality, a, b, facts, condition.bits.bit_length() - 1)
    # A select on poison is poison, whatever its arms are. Memory is chosen by branches alone.
    if select is not a and b.head.type and not adds_no_poison(equality, [a], [condition], facts):
        return False
    for holds in (True, False):
        known = facts | given(equality.terms, condition, holds) | {(condition, holds)}
        if not equality.equal(a, b, known):
            # The case may be one that never arises.
            other = FALSE if holds else TRUE
            pair = (condition, other) if select is a else (other, condition)
            if not equality.equal(*pair, facts):
                return False
    return True


def _by_halves(equality: Equality, a: Term, b: Term, facts: Facts, bit: int) -> bool:
    """By cases on one bit of the index, as a join makes them."""
    view, kept = equality.terms.view, uniform(facts, 1 << bit)
    for value in (ZERO, ONE):
        wiring = tuple(value if n == bit else n for n in range((a.bits | b.bits).bit_length()))
        if not equality.equal(view(a, wiring), view(b, wiring), kept):
            return False
    return True

"""Poison in the direction of refinement: the before may cancel it, and the after may not."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from verifier.prover.equality import Equality
from verifier.prover.facts import Facts
from verifier.prover.kernel import heads
from verifier.prover.kernel.poison import is_source, spoiling
from verifier.prover.kernel.terms import Term
from verifier.prover.tactics.atoms import may_match


def by_cancelling_poison(equality: Equality, a: Term, b: Term, facts: Facts) -> bool:
    """The tactic for a pass that folds `x * 0` or `x - x`, where `x` may be poison."""
    folded = equality.terms.with_poison_cancelled(a)
    return folded is not a and equality.equal(folded, b, facts)


def adds_no_poison(
    equality: Equality,
    olds: Iterable[Term],
    news: Iterable[Term],
    facts: Facts,
    is_exempt: Callable[[Term], bool] = lambda term: False,
) -> bool:
    """Whether one of `olds` is poison wherever one of `news` is, exempt parts of `news` aside."""
    pending = list(filter(equality.poison.reaches, news))
    spoilers = _spoilers(equality, olds, facts) if pending else {}
    seen = set()
    while pending:
        term = equality.resolved(pending.pop(), facts)
        if term in seen or term in spoilers or is_exempt(term) or not equality.poison.reaches(term):
            continue
        seen.add(term)
        is_arithmetic = isinstance(term.head, (heads.Scalar, heads.AddPointer))
        if is_arithmetic and not is_source(term):
            pending += term.args
        elif not any(may_match(old, term) and equality.equal(old, term, facts) for old in spoilers):
            return False
    return True


def _spoilers(equality: Equality, roots: Iterable[Term], facts: Facts) -> dict[Term, None]:
    """The roots, and the parts whose poison is sure to reach one of them."""
    found: dict[Term, None] = {}
    pending = list(roots)
    while pending:
        term = equality.resolved(pending.pop(), facts, is_before=True)
        if term.may_be_poison and term not in found:
            found[term] = None
            pending += spoiling(term)
    equality.spend(len(found))
    return found

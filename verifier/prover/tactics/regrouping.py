"""The tactic for reductions and dots that group the same elements differently."""

from __future__ import annotations

from typing import TYPE_CHECKING

from verifier.ops.scalars import ScalarOp
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.sums import Addend, Bags
from verifier.prover.kernel.terms import Term, viewed
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.facts import outside, uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_WIDEST = 64  # more bits than any index has


def by_regrouping(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    op = _combiner(a) or _combiner(b)
    if op is None or a.head.type is not b.head.type:
        return None
    bags = Bags(search.kernel, a, b, op, _WIDEST)
    widths = [addend.width for addend in bags.olds + bags.news if addend.width]
    if len(bags.olds) != len(bags.news) and widths:
        bags = Bags(search.kernel, a, b, op, min(widths))
    search.spend(len(bags.olds) + len(bags.news))
    if len(bags.olds) != len(bags.news) or not any(x.is_sum for x in bags.olds + bags.news):
        return None
    facts = uniform(facts, -1 << bags.first_bit)
    left, matches = dict(enumerate(bags.news)), []
    for old in bags.olds:
        for place, new in left.items():
            if theorems := _matched(search, bags, old, new, facts):
                matches.append((place, theorems))
                del left[place]
                break
        else:
            return None
    return bags.conclude(matches)


def _matched(search: Search, bags: Bags, old: Addend, new: Addend, facts: Facts) -> list[Refines]:
    levels = [level for level, _ in old.loops]
    if levels != [level for level, _ in new.loops] or not (
        old.width == new.width or bags.op.idempotent
    ):
        return []
    if (old.term, new.term) == bags.pair:
        return []
    facts = outside(levels[0], facts) if levels else facts
    goals = [(m, n, uniform(facts)) for (_, m), (_, n) in zip(old.loops, new.loops, strict=True)]
    theorems = []
    for goal in (*goals, (old.term, new.term, facts | bags.running(old))):
        theorem = search.loops.afresh(*goal, levels[0]) if levels else search.refines(*goal)
        if not theorem:
            return []
        theorems.append(theorem)
    return theorems


def _combiner(term: Term, depth: int = 4) -> ScalarOp | None:
    """The op of a fold that the term is, or that it ends in."""
    source = viewed(term)
    if isinstance(source.head, heads.Fold):
        return source.head.op
    if isinstance(source.head, heads.At):
        source = source.args[1].args[1]
    op = op_of(source)
    if not (op and op.identity and depth):
        return None
    is_product = any(isinstance(viewed(arg).head, heads.ScaledProduct) for arg in source.args)
    return op if is_product or op in [_combiner(arg, depth - 1) for arg in source.args] else None

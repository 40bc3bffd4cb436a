"""The tactic that proves a pair once for each side of a select."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from verifier.ir.types import I1
from verifier.ops.index_maps import ONE, ZERO
from verifier.prover.kernel import heads
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.logic import with_bit
from verifier.prover.kernel.terms import FALSE, TRUE, Term
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines
from verifier.prover.tactics.facts import uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search, Tactic

Case = Callable[[Facts], Refines | None]
_MOST_FACTS = 16


def by_cases(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    select = a if isinstance(a.head, heads.Select) else b
    if not isinstance(select.head, heads.Select) or search.samples.tell_apart(
        a, b, facts, search.hints
    ):
        return None
    if (
        a.head.type is I1
        and not a.bits | b.bits
        and (theorem := search.queries.solved(a, b, facts))
    ):
        return theorem
    # A carried flag may pick a value only after the first iteration, as `use_acc` does.
    is_flagged = isinstance(select.args[0].head, heads.Carried)
    if is_flagged and (theorem := search.loops.by_induction(a, b, facts)):
        return theorem
    return on_condition(search, a, b, search.terms.unfold(select.args[0]), facts)


def on_condition(
    search: Search, a: Term, b: Term, condition: Term, facts: Facts, first: Tactic | None = None
) -> Refines | None:
    """The tactic that is `first` is tried on each case before the usual search."""
    if is_interpreted(condition) and isinstance(condition.head, heads.Index | heads.View):
        return _by_halves(search, a, b, facts, condition.bits.bit_length() - 1)
    if len(facts) > _MOST_FACTS:
        return None

    def case(value: Term, other: Term) -> Case:
        def prove(known: Facts) -> Refines | None:
            theorem = None
            if known != facts:
                theorem = (first and first(search, a, b, known)) or search.refines(a, b, known)
            return theorem or never(search, a, b, condition, value, other, facts)

        return prove

    return split(search, a, condition, facts, case(TRUE, FALSE), case(FALSE, TRUE))


def never(
    search: Search, a: Term, b: Term, condition: Term, value: Term, other: Term, facts: Facts
) -> Refines | None:
    """Any claim, in an impossible case: where `condition` is `value`, though it is `other`."""
    kernel, conditions = search.kernel, search.conditions
    fact: Refines = kernel.given(condition if value is TRUE else search.terms.negation(condition))
    fact = fact if value is TRUE else conditions.negated(fact)
    if theorem := search.refines(condition, other, facts):
        return kernel.absurd(kernel.chain(fact, theorem), a, b)
    return None


def split(
    search: Search,
    before: Term,
    condition: Term,
    facts: Facts,
    then: Case,
    otherwise: Case,
    lemmas: Sequence[Refines] = (),
) -> Refines | None:
    """A theorem from one where the condition is true and one where it is false."""
    conditions = search.conditions
    # A select on poison is poison, whatever its arms are.
    if (defining := conditions.defining(before, condition, facts, lemmas)) is None:
        return None
    sides = []
    for case, holds in ((then, condition), (otherwise, search.terms.negation(condition))):
        if not (side := case(conditions.with_fact(facts, holds))):
            return None
        if side.facts <= facts:
            return side
        sides.append(side)
    is_plain = search.kernel.defined(before, NO_FACTS).has(condition)
    return search.kernel.cases(
        condition, sides, *((NO_FACTS, ()) if is_plain else (facts, defining))
    )


def _by_halves(search: Search, a: Term, b: Term, facts: Facts, bit: int) -> Refines | None:
    """By cases on one bit of the index, as a join makes them."""
    sides = []
    for value in (ZERO, ONE):
        x, y = (search.terms.view(term, with_bit(term, bit, value)) for term in (a, b))
        if not (side := search.refines(x, y, uniform(facts, 1 << bit))):
            return None
        sides.append(side)
    return search.kernel.halves(a, b, bit, sides)

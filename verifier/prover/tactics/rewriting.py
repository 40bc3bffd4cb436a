"""Tactics that rewrite one side by a rule of the kernel, and go on from there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from verifier.prover.kernel import heads
from verifier.prover.kernel.approximation import approximations
from verifier.prover.kernel.emulation import emulations
from verifier.prover.kernel.frames import READS, framed
from verifier.prover.kernel.terms import FALSE, Term, are_constants
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines
from verifier.prover.tactics.facts import uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_FOLDED_DEPTH = 4
_COMPUTED = (heads.Scalar, heads.Select, heads.AddPointer)


def by_frames(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    """For a load that has moved past a store elsewhere."""
    kernel = search.kernel
    if a.head is not b.head or not isinstance(a.head, READS):
        return None
    old, new = framed(kernel, a), framed(kernel, b)
    first, last = old[0] if old else kernel.itself(a), new[1] if new else kernel.itself(b)
    middle = search.alike(first.after, last.before, facts) if old or new else None
    return middle and kernel.chain(first, middle, last)


def by_idle_store(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    """For a store whose mask a pass has found to be false."""
    if not isinstance(a.head, heads.Store) or are_constants(a.args[3]) or search.reschedules:
        return None
    kernel, mask, known = search.kernel, a.args[3], uniform(facts)
    if search.samples.tell_apart(mask, FALSE, known, []):
        return None
    if not (is_off := search.refines(mask, FALSE, known)):
        return None
    args = list(map(kernel.itself, a.args))
    first = kernel.congruence(a, [*args[:3], is_off, *args[4:]])
    rest = search.refines(first.after, b, facts)
    return rest and kernel.chain(first, rest)


def by_approximation(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    """For a float division that a pass has made approximate."""
    for first in approximations(search.kernel, a):
        if first.after.head is b.head and (rest := search.alike(first.after, b, facts)):
            return search.kernel.chain(first, rest)
    return None


def by_folding(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    """For an op that is folded on one side only, in a case where its operands are known."""
    kernel = search.kernel

    def folded(term: Term, depth: int, exact: bool) -> Refines:
        first = search.conditions.resolved(term, facts, exact)
        if not depth or not isinstance((whole := first.after).head, heads.Scalar):
            return first
        args = [folded(arg, depth - 1, exact) for arg in whole.args]
        is_known = any(are_constants(x.after) and x.before.args for x in args)
        return kernel.chain(first, kernel.congruence(whole, args)) if is_known else first

    if not facts or a.head is b.head:
        return None
    first = folded(a, _FOLDED_DEPTH, exact=False)
    depth = _FOLDED_DEPTH if search.moves_trips else 0
    last = search.conditions.backwards(folded(b, depth, exact=True))
    if first.after is a and last.before is b:
        return None
    middle = search.refines(first.after, last.before, facts)
    return middle and kernel.chain(first, middle, last)


def by_staying(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    """For the next value of a scalar that stays constant, as the slot of a ring of one does."""
    kernel, claims = search.kernel, search.loops.hypotheses
    done = {x.before: x for x in claims if are_constants(x.after) and x.facts <= facts}

    def replaced(term: Term) -> Refines:
        if term not in done:
            if not (term.loops and isinstance(term.head, heads.Scalar | heads.Select)):
                return kernel.itself(term)
            done[term] = kernel.congruence(term, list(map(replaced, term.args)))
        return done[term]

    if not (done and are_constants(b)) or (first := replaced(a)).after is a:
        return None
    rest = search.alike(first.after, b, facts)
    return rest and kernel.chain(first, rest)


def by_emulation(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    """For a scaled dot that a pass has turned into a plain one, or has given to an MMA."""
    for first in emulations(search.kernel, a):
        fits = _has_ops_of(search, b, first.after, a.args)
        if fits and (rest := search.alike(first.after, b, facts)):
            return search.kernel.chain(first, rest)
    return None


def _has_ops_of(search: Search, term: Term, model: Term, leaves: tuple[Term, ...]) -> bool:
    """Whether the term has the heads that the model has above its `leaves`. It spares a search."""
    if model in leaves:
        return True
    term = search.terms.unfold(term)
    return term.head is model.head and all(
        any(_has_ops_of(search, own, part, leaves) for own in term.args) for part in model.args
    )


class Cancelling:
    """The tactic for a pass that folds `x * 0` or `x - x`, where `x` may be poison."""

    def __init__(self) -> None:
        self._done: dict[tuple[Term, bool], Refines] = {}

    def __call__(self, search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
        first = self._cancelled(search, a, exact=False)
        last = search.conditions.backwards(self._cancelled(search, b, exact=True))
        if first.after is a and last.before is b:
            return None
        middle = search.refines(first.after, last.before, facts)
        return middle and search.kernel.chain(first, middle, last)

    def _cancelled(self, search: Search, term: Term, exact: bool) -> Refines:
        kernel = search.kernel
        if not term.may_be_poison:
            return kernel.itself(term)
        if (term, exact) not in self._done:
            self._done[term, exact] = kernel.itself(term)
            steps: list[Refines] = [kernel.unfolded(term)]
            if isinstance((whole := steps[0].after).head, _COMPUTED):
                args = [self._cancelled(search, arg, exact) for arg in whole.args]
                steps.append(kernel.congruence(whole, args))
                steps.append(search.conditions.resolved(steps[-1].after, NO_FACTS, exact))
            elif not exact and (stuck := _stuck(search, whole)):
                steps.append(stuck)
            if steps[-1].after is not whole:
                self._done[term, exact] = kernel.chain(*steps)
        return self._done[term, exact]


def _stuck(search: Search, term: Term) -> Refines | None:
    """A carried scalar that keeps the constant that it starts as, if poison cancels."""
    carried = term.args[1] if isinstance(term.head, heads.At) else term
    if not isinstance(carried.head, heads.Carried) or term.bits:
        return None
    first = carried.args[0]
    if not are_constants(first) or search.samples.tell_apart(carried, first, NO_FACTS, []):
        return None
    theorem = search.alike(term, first)
    return theorem if theorem and not theorem.open_hypotheses() else None

"""Looks for the theorem that a term of the after refines one of the before.

Most terms are already the same object. The rest are walked in pairs, so no correspondence between
loop arguments is guessed, and those that nothing observes are never looked at. Where the walk
fails, the tactics of the other modules of this package are tried on the pair.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from verifier.core.assumptions import Assumption
from verifier.core.solver import Solver
from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.prover.kernel import heads
from verifier.prover.kernel.frames import READS
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.solving import Solving
from verifier.prover.kernel.terms import Term, viewed
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Hypothesis, Refines
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.tactics.conditions import Conditions
from verifier.prover.tactics.counts import Counts
from verifier.prover.tactics.facts import uniform
from verifier.prover.tactics.loops import Loops
from verifier.prover.tactics.owners import Owners
from verifier.prover.tactics.queries import Queries
from verifier.prover.tactics.rewriting import by_frames
from verifier.prover.tactics.sampling import Samples

Tactic: TypeAlias = Callable[["Search", Term, Term, Facts], Refines | None]
_Goal: TypeAlias = tuple[Term, Term, Facts]
_RING = (scalars.ADD, scalars.SUBTRACT, scalars.MULTIPLY)
_OF_LOOPS = {heads.Carried, heads.At, heads.Stops}
_DEEPEST_WALK = 1_000_000
_MOST_OPEN_TACTICS = 500  # unlike the walk, tactics nest on the C stack


class OutOfFuelError(Exception):
    pass


@contextmanager
def deep_walks() -> Iterator[None]:
    """The walk follows def-use chains, in Python frames alone, which take no C stack."""
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual_limit, _DEEPEST_WALK))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual_limit)


class Search:
    """The search for one proof, with the pairs that it has settled.

    hazards:      those of the before, which are the kernel's axioms
    moves_trips:  the pass may move work from one iteration to another, so that is tried first
    reschedules:  that is all that it does
    is_whole:     whether the tactics take a term whole, and are not tried on its arguments
    hints:        the scalar arguments of each counterexample, for the replay to try
    """

    def __init__(
        self,
        kernel: Kernel,
        solver: Solver,
        hazards: Sequence[Hazard],
        tactics: Sequence[Tactic],
        fuel: int,
    ) -> None:
        self.kernel, self.terms, self.hazards = (
            kernel,
            kernel.terms,
            list({x.term: x for x in hazards}.values()),
        )
        self.moves_trips = Assumption.NO_INDEX_OVERFLOW in kernel.granted
        self.reschedules = self.moves_trips and Assumption.HARMLESS_DIVISION in kernel.granted
        self.is_whole: Callable[[Term], bool] = _is_arithmetic
        self.hints: list[dict[int, int]] = []
        self.solving, self.samples = Solving(kernel, solver), Samples(hazards)
        self.conditions, self.loops, self.queries = Conditions(self), Loops(self), Queries(self)
        self.counts, self.owners = Counts(self), Owners(kernel)
        self.abandoned: set[Hypothesis] = set()
        self._tactics, self._fuel, self._open_tactics = tactics, fuel, 0
        self._proved: dict[tuple[Term, Term], list[Refines]] = defaultdict(list)
        self._walk_failed: set[_Goal] = set()
        self._failed: set[_Goal] = set()
        self._tried_backwards: set[tuple[Term, Term]] = set()
        self._unfinished: set[tuple[Term, Term]] = set()  # open when the fuel ran out

    def close(self) -> None:
        """The search's parts point back to it. Freeing them now spares the cycle collector much."""
        self.solving.close()
        vars(self).clear()

    def spend(self, fuel: int) -> None:
        self._fuel -= fuel
        if self._fuel < 0:
            raise OutOfFuelError

    def refuel(self, fuel: int) -> None:
        self._fuel = fuel

    def refines(self, a: Term, b: Term, facts: Facts = NO_FACTS) -> Refines | None:
        """A theorem on the pair that needs no other facts than these."""
        try:
            return self.alike(a, b, facts) or self._by_tactics(a, b, facts)
        except OutOfFuelError:
            self._unfinished.add((a, b))
            raise

    def alike(self, a: Term, b: Term, facts: Facts = NO_FACTS) -> Refines | None:
        """As `refines`, but with no tactic on this pair itself."""
        if theorem := self.kernel.same(a, b) or self.known(a, b, facts):
            return theorem
        if (a, b, facts) in self._walk_failed:
            return None
        self.spend(1)
        if theorem := self._walk(a, b, facts):
            return self.remember(theorem)
        self._walk_failed.add((a, b, facts))
        return None

    def remember(self, theorem: Refines) -> Refines:
        self._proved[theorem.before, theorem.after].append(theorem)
        return theorem

    def is_usable(self, theorem: Refines) -> bool:
        """Whether no induction that the theorem rests on has failed."""
        is_safe = not (self.abandoned and theorem.hypotheses)
        return is_safe or self.abandoned.isdisjoint(theorem.open_hypotheses())

    @contextmanager
    def trying_again(self) -> Iterator[None]:
        """Pairs that failed, or are still open, did so without the newest hypothesis."""
        failed, self._failed = self._failed, set()
        try:
            yield
        finally:
            self._failed = failed

    @contextmanager
    def hiding(self, hypotheses: set[Hypothesis]) -> Iterator[None]:
        hidden = hypotheses - self.abandoned
        self.abandoned |= hidden
        try:
            with self.trying_again():
                yield
        finally:
            self.abandoned -= hidden

    def failed_pairs(self) -> set[tuple[Term, Term]]:
        """The pairs that were tried and not proved."""
        failed = {(a, b) for a, b, _ in self._walk_failed}
        return {p for p in failed if not any(map(self.is_usable, self._proved.get(p, ())))} | (
            self._unfinished
        )

    def known(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        if (a, b) not in self._proved:
            return None
        theorems = list(filter(self.is_usable, self._proved[a, b]))
        for theorem in theorems:
            if theorem.facts <= facts:
                return theorem
        # The first is the most general, and the latest are the nearest to this case.
        likeliest = dict.fromkeys(theorems[-2:] + theorems[:1])
        found = (self.conditions.discharged(theorem, facts) for theorem in likeliest)
        return next((self.remember(theorem) for theorem in found if theorem), None)

    def _by_tactics(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        if (a, b, facts) in self._failed:
            return None
        self.spend(1)
        self._failed.add((a, b, facts))  # a tactic that comes back to its pair has made no progress
        if self._open_tactics >= _MOST_OPEN_TACTICS:
            raise OutOfFuelError
        first, last = self.conditions.ends(a, b, facts)
        x, y = first.after, last.before
        self._open_tactics += 1
        theorem = next(filter(None, (tactic(self, x, y, facts) for tactic in self._tactics)), None)
        self._open_tactics -= 1
        if theorem is None:
            return None
        self._failed.discard((a, b, facts))
        return self.remember(self.kernel.chain(first, theorem, last))

    def _walk(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        head = a.head
        if _is_path(a) and self.samples.tell_apart(a, b, facts, []):
            return None  # the parts of two paths are so alike that a walk takes long to fail
        if head is b.head and head.is_pointwise and not facts:  # by far the commonest case
            return self._congruent(a, b, facts)
        if head is b.head and isinstance(head, heads.View):
            if sources := self.refines(a.args[0], b.args[0], uniform(facts)):
                return self.kernel.congruence(a, [sources])
            shows_all = a.bits.bit_count() == a.args[0].bits.bit_count()
            if shows_all and ONE not in head.wiring and facts == uniform(facts):
                return None  # looking through the view cannot help
        first, last = self.conditions.ends(a, b, facts)
        if first.after is not a or last.before is not b:
            middle = self.alike(first.after, last.before, facts)
            return middle and self.kernel.chain(first, middle, last)
        if isinstance(head, heads.Poison):
            return self.kernel.from_poison(head.type, b)
        kinds = {type(viewed(a).head), type(viewed(b).head)}
        if self.reschedules and kinds & _OF_LOOPS and self.owners.run_backwards(a, b):
            # Through memory, this would be the whole proof again, the other way round.
            if head.type is None or (a, b) in self._tried_backwards:
                return None
            self._tried_backwards.add((a, b))
        if heads.At in kinds and not (_chooses_a_loop(a) or _chooses_a_loop(b)):
            theorem = self.loops.at_the_end(a, b, facts)
            if theorem or heads.Carried not in kinds:
                return theorem
        if heads.Carried in kinds:
            return self.loops.by_induction(a, b, facts)
        # To match two states of memory takes long, and fails if a load has moved.
        has_moved = head is b.head and isinstance(head, READS) and a.args[1] is not b.args[1]
        if has_moved and (theorem := by_frames(self, a, b, facts)):
            return theorem
        if head is b.head and isinstance(head, heads.Stops):
            return self.loops.stop_together(a, b, facts)
        return self._congruent(a, b, facts) if head is b.head else None

    def _congruent(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        head = a.head
        if len(a.args) != len(b.args):
            return None
        if not head.is_pointwise:
            facts = NO_FACTS if isinstance(head, heads.Region) else uniform(facts)
        is_whole, orders = self.is_whole(a), [b.args]
        if isinstance(head, heads.Scalar) and head.op.commutative and a.args[1] is not b.args[1]:
            is_swapped = self._likeness(a.args, b.args[::-1]) > self._likeness(a.args, b.args)
            orders.insert(not is_swapped, b.args[::-1])
        for args in orders:
            found = []
            for x, y in zip(a.args, args, strict=True):
                is_part = is_whole and not (
                    self._are_bounds(x, y) or _is_choice(x) or _is_choice(y)
                )
                if not (theorem := (self.alike if is_part else self.refines)(x, y, facts)):
                    break
                found.append(theorem)
            else:
                theorem = self.kernel.congruence(a, found)
                return theorem if theorem.before is a and theorem.after is b else None
        return None

    def _are_bounds(self, a: Term, b: Term) -> bool:
        """A pipeliner computes the counter of another iteration anew, and keeps what uses it."""
        return self.moves_trips and self.solving.is_bound(a) and self.solving.is_bound(b)

    def _likeness(self, first: tuple[Term, ...], second: tuple[Term, ...]) -> int:
        """Says which order of two operands to try first: the wrong one can take long to fail."""
        return sum(
            4 * bool(self.kernel.same(x, y) or self._proved.get((x, y)))
            + (viewed(x).head is viewed(y).head)
            + (x.bits == y.bits)
            for x, y in zip(first, second, strict=True)
        )


def _is_arithmetic(term: Term) -> bool:
    """Whether the term is a sum or a product, whose parts need not match one by one."""
    head = term.head
    return isinstance(head, heads.AddPointer) or (
        isinstance(head, heads.Scalar) and head.op in _RING
    )


def _is_path(term: Term) -> bool:
    """Whether the term says which way some branches have gone."""
    return term.head.type is I1 and not term.bits and isinstance(term.head, heads.Select)


def _is_choice(term: Term) -> bool:
    return isinstance(viewed(term).head, heads.Select)


def _chooses_a_loop(term: Term) -> bool:
    """Whether the term is the result of one loop or of another, so that cases come first."""
    arms = term.args[1:] if isinstance(term.head, heads.Select) else ()
    return bool(arms) and all(isinstance(viewed(arm).head, heads.At) for arm in arms)

"""Proves that a term of the after refines one of the before: it is equal, unless that is poison.

Most terms are already the same object. The rest are walked in pairs. Two carried values are equal
if they start equal and stay so, given that they are equal now; so no correspondence between loop
arguments is guessed, and those that nothing observes are never looked at. Where the walk fails,
the tactics of the other modules of this package are tried on the pair.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from verifier.core.assumptions import Assumption
from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.prover.congruence import Congruence
from verifier.prover.facts import NO_FACTS, Facts, given, outside, uniform
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, op_of
from verifier.prover.kernel.poison import PoisonSearch
from verifier.prover.kernel.space import PROJECTIONS, Space
from verifier.prover.kernel.terms import FALSE, TRUE, Term

Tactic: TypeAlias = Callable[[Term, Term, Facts], bool]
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


def carried_level(term: Term) -> int:
    """The level of a carried value or of a view of one, and -1 for anything else."""
    head = viewed(term).head
    return head.level if isinstance(head, heads.Carried) else -1


def viewed(term: Term) -> Term:
    return term.args[0] if isinstance(term.head, heads.View) else term


class Equality:
    """The search for one proof, with the pairs that it has settled.

    adds_fences: the after has more fences, so a fence that only it has is new and did not move
    is_whole:    whether the tactics take a term whole, and are not tried on its arguments
    loop_guards: for a carried value of the before, where its first and its next value matter
    """

    def __init__(self, terms: Terms, fuel: int, adds_fences: bool, code: Congruence) -> None:
        self.code, self._leader = code, code.leader
        self.terms, self._adds_fences = terms, adds_fences
        self.poison = PoisonSearch()
        self.is_whole: Callable[[Term], bool] = is_interpreted
        self.loop_guards: Mapping[Term, tuple[Term, Term]] = {}
        self.tactics: Sequence[Tactic] = ()
        self.assumptions: set[Assumption] = set()
        self._unfinished: set[tuple[Term, Term]] = set()  # open when the fuel ran out
        self._fuel = fuel
        self._proved: dict[tuple[Any, ...], None] = {}  # in order, so that it can be rolled back
        self._walk_failed: set[tuple[Any, ...]] = set()
        self._failed: set[object] = set()
        self._buffers_paired = self._open_tactics = 0

    def spend(self, fuel: int) -> None:
        self._fuel -= fuel
        if self._fuel < 0:
            raise OutOfFuelError

    def equal(self, a: Term, b: Term, facts: Facts = NO_FACTS) -> bool:
        if a is b or self._leader(a) is self._leader(b):
            return True
        try:
            return self.alike(a, b, facts) or self._by_tactics(a, b, facts)
        except OutOfFuelError:
            self._unfinished.add((a, b))
            raise

    def failed_pairs(self) -> set[tuple[Term, Term]]:
        """The pairs that were tried and not proved."""
        failed = self._walk_failed - self._proved.keys()
        return {(key[0], key[1]) for key in failed} | self._unfinished

    def proved_pairs(self) -> list[tuple[Term, Term]]:
        """Some were proved only under facts."""
        return [(key[0], key[1]) for key in self._proved if isinstance(key[0], Term)]

    def _by_tactics(self, a: Term, b: Term, facts: Facts) -> bool:
        key = (a, b, facts) if facts else (a, b)
        if key in self._failed:
            return False
        self.spend(1)
        self._failed.add(key)  # a tactic that comes back to its own pair has made no progress
        if self._open_tactics >= _MOST_OPEN_TACTICS:
            raise OutOfFuelError
        x, y = self.resolved(a, facts, is_before=True), self.resolved(b, facts)
        self._open_tactics += 1
        holds = any(tactic(x, y, facts) for tactic in self.tactics)
        self._open_tactics -= 1
        if holds:
            self._failed.discard(key)
            self._proved[key] = None
        return holds

    def alike(self, a: Term, b: Term, facts: Facts = NO_FACTS) -> bool:
        """As `equal`, but with no tactic on this pair itself."""
        key: tuple[Any, ...] = (a, b)
        if a is b or key in self._proved or self._leader(a) is self._leader(b):
            return True
        if facts and (key := (a, b, facts)) in self._proved:
            return True
        if key in self._walk_failed:
            return False
        self.spend(1)
        mark, paired = len(self._proved), self._buffers_paired
        if self._walk(a, b, facts):
            self._proved[key] = None
            return True
        if paired != self._buffers_paired:
            self._roll_back(mark)
        self._walk_failed.add(key)
        return False

    def _walk(self, a: Term, b: Term, facts: Facts) -> bool:
        head = a.head
        if head is b.head and head.is_pointwise and not facts:  # by far the commonest case
            return self._congruent(a, b, facts)
        if head is b.head and isinstance(head, heads.View):
            if self.equal(a.args[0], b.args[0], uniform(facts)):
                return True
            if (
                not facts
                and ONE not in head.wiring
                and a.bits.bit_count() == a.args[0].bits.bit_count()
            ):
                return False  # the view shows every element, so looking through it cannot help
        if facts or head is not b.head or isinstance(head, heads.View):
            a, b = self.resolved(a, facts, is_before=True), self.resolved(b, facts)
            head = a.head
            if a is b or isinstance(head, heads.Poison):
                return True
        if isinstance(b.head, heads.Fence) and self._adds_fences:
            return (
                head is b.head and self.equal(a.args[0], b.args[0], uniform(facts))
            ) or self.equal(a, b.args[0], facts)
        if (level := max(carried_level(a), carried_level(b))) >= 0:
            return self.by_induction(a, b, level, facts)
        if head is b.head and self._congruent(a, b, facts):
            return True
        # What is the same in every iteration is that at the end.
        if isinstance(head, heads.Exit) and not b.loops >> head.level:
            return self.alike(a.args[1], b, outside(head.level, facts))
        if isinstance(b.head, heads.Exit) and not a.loops >> b.head.level:
            return self.alike(a, b.args[1], outside(b.head.level, facts))
        return False

    def _congruent(self, a: Term, b: Term, facts: Facts) -> bool:
        head = a.head
        if isinstance(head, heads.Buffer):
            return self._pair_buffers(a, b)
        if len(a.args) != len(b.args):
            return False
        if isinstance(head, heads.Exit):
            return self._same_at_end(a, b, head.level, outside(head.level, facts))
        if isinstance(head, (heads.Load, heads.Region)):
            # A load can fault where its value goes unused; a region renames its parameters.
            facts = NO_FACTS
        elif not head.is_pointwise:
            facts = uniform(facts)
        compare = self.alike if self.is_whole(a) else self.equal
        orders = [b.args]
        if isinstance(head, heads.Scalar) and head.op.commutative and a.args[1] is not b.args[1]:
            is_swapped = self._likeness(a.args, b.args[::-1]) > self._likeness(a.args, b.args)
            orders.insert(not is_swapped, b.args[::-1])
        for args in orders:
            for x, y in zip(a.args, args, strict=True):
                if x is not y and not compare(x, y, facts):
                    break
            else:
                return True
        return False

    def _likeness(self, first: tuple[Term, ...], second: tuple[Term, ...]) -> int:
        """Says which order of two operands to try first: the wrong one can take long to fail."""
        (a, b), (c, d), leader = first, second, self._leader
        return (
            2 * (leader(a) is leader(c) or (a, c) in self._proved)
            + 2 * (leader(b) is leader(d) or (b, d) in self._proved)
            + (viewed(a).head is viewed(c).head)
            + (viewed(b).head is viewed(d).head)
        )

    def _same_at_end(self, a: Term, b: Term, level: int, facts: Facts) -> bool:
        (control, old), (new_control, new) = a.args, b.args
        if not self.equal(control, new_control, uniform(facts)):
            return False
        if self.equal(old, new, facts):
            return True
        # Once a loop has run, how its values started no longer matters.
        if (
            not isinstance(control.head, heads.Counter)
            or not carried_level(old) == carried_level(new) == level
        ):
            return False
        enters = self.terms.enters(control.args[0], control.args[1], control.head.is_unsigned)
        (_, following), (_, new_following) = (self.recurrence(t, level) or () for t in (old, new))
        has_run = self.resolved(enters, facts, is_before=True) is TRUE
        return has_run and self.equal(following, new_following, facts)

    def by_induction(self, a: Term, b: Term, level: int, facts: Facts) -> bool:
        """Whether the two start equal in the loop at `level`, and stay so."""
        first, second = self.recurrence(a, level), self.recurrence(b, level)
        if first is None or second is None:
            return False
        facts = outside(level, facts)
        key = (a, b, facts) if facts else (a, b)
        if key in self._proved:
            return True
        entered, running = self._where_it_matters(a, level)
        if not self.equal(first[0], second[0], facts | entered):
            return False
        mark = len(self._proved)
        self._proved[key] = None
        # Pairs that failed, or are still open, did so without this hypothesis.
        failed, self._failed = self._failed, set()
        holds = self.equal(first[1], second[1], facts | running)
        self._failed = failed
        if not holds:
            self._roll_back(mark)
        return holds

    def _where_it_matters(self, term: Term, level: int) -> list[Facts]:
        carried = term.args[0] if isinstance(term.head, PROJECTIONS) else term
        guards = self.loop_guards.get(carried) if carried_level(carried) == level else None
        return [given(self.terms, guard) for guard in guards] if guards else [NO_FACTS] * 2

    def recurrence(self, term: Term, level: int) -> tuple[Term, ...] | None:
        """The first and the next value of a term that is carried by that loop or constant in it."""
        if not term.loops >> level:
            return term, term
        if isinstance(term.head, heads.Select) and carried_level(term.args[0]) == level:
            # A carried flag that picks between two values, such as "has the accumulator begun".
            parts = [part for arg in term.args if (part := self.recurrence(arg, level))]
            steps = zip(*parts, strict=True) if len(parts) == len(term.args) else ()
            return tuple([self.terms.apply(term.head, args) for args in steps]) or None
        if isinstance(term.head, PROJECTIONS) and carried_level(term.args[0]) == level:
            whole, *place = term.args
            if any(coordinate.loops >> level for coordinate in place):
                return None
            space = Space(self.terms)
            return tuple([space.projected(term.head, value, *place) for value in whole.args])
        if carried_level(term) != level:
            return None
        if not isinstance(term.head, heads.View):
            return term.args
        return tuple([self.terms.view(arg, term.head.wiring) for arg in term.args[0].args])

    def _pair_buffers(self, a: Term, b: Term) -> bool:
        """Any two allocations of one type may stand for each other, but each for one only."""
        if ("paired", a) in self._proved or ("paired", b) in self._proved:
            return (a, b) in self._proved
        self._proved |= dict.fromkeys((("paired", a), ("paired", b), (a, b), (b, a)))
        self._buffers_paired += 1
        return True

    def _roll_back(self, mark: int) -> None:
        while len(self._proved) > mark:
            self._proved.popitem()

    def resolved(self, term: Term, facts: Facts, is_before: bool = False) -> Term:
        """The term unfolded, and with the choices made that the facts decide.

        A term of the before may lose poison on the way.
        """
        term = self.terms.unfold(term)
        while facts:
            if term.head.type is I1 and (known := self._truth(term, facts, is_before)) is not None:
                return TRUE if known else FALSE
            if not isinstance(term.head, heads.Select):
                break
            if (known := self._truth(term.args[0], facts, is_before)) is None:
                break
            term = self.terms.unfold(term.args[1 if known else 2])
        return term

    def _truth(self, condition: Term, facts: Facts, is_before: bool, depth: int = 3) -> bool | None:
        condition = self.terms.unfold(condition)
        for holds in (True, False):
            if (condition, holds) in facts:
                return holds

        def may_ignore_poison(term: Term) -> bool:
            return is_before or not self.poison.reaches(term)

        for fact, holds in sorted(facts, key=lambda fact: fact[0].number):
            if fact.head is condition.head and (
                self.alike(fact, condition)
                or (may_ignore_poison(condition) and self.alike(condition, fact))
            ):
                return holds
        op = op_of(condition)
        if not depth or op not in (scalars.AND, scalars.OR, scalars.XOR):
            return None
        first, second = (self._truth(arg, facts, is_before, depth - 1) for arg in condition.args)
        if op is scalars.XOR:
            return not first if first is not None and condition.args[1] is TRUE else None
        decisive = op is scalars.OR
        if first is not None and second is not None:
            return decisive if decisive in (first, second) else first
        undecided = condition.args[first is not None]
        return decisive if decisive in (first, second) and may_ignore_poison(undecided) else None

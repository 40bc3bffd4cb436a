"""Where a term is looked at: one element, in one iteration of each loop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from verifier.ops.index_maps import ONE, ZERO, IndexMap
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term

_MOST_INDEX_BITS = 96  # a product of two of the largest tiles has fewer
CLEAR, SET, FIRST = "0", "1", "first"


@dataclass(eq=False, repr=False, slots=True)
class Substituted(heads.Head):
    """Any term after some iterations of the loop at `level`. Arguments: their count, the term."""

    level: int


class Previous(NamedTuple):
    """The iteration before that one."""

    iteration: Iteration


class Counted(NamedTuple):
    """The iteration or the coordinate whose number `term` has at `point`."""

    term: Term
    point: Point


Iteration: TypeAlias = str | Previous | Counted  # a string is `FIRST`, or names a variable


class Point(NamedTuple):
    """Where a term is evaluated: at which element, and in which iterations.

    index:  a variable, `CLEAR` or `SET` for each bit of the flat index, or each axis
    moved:  the iteration of each level of loops at which it is not that level's own variable
    scope:  names the values that the parameters of regions have
    """

    index: tuple[str | Counted, ...]  # type: ignore[assignment]  # hides `tuple.index`
    moved: tuple[tuple[int, Iteration], ...] = ()
    scope: str = ""

    def bit(self, number: int) -> str | Counted:
        return self.index[number] if number < len(self.index) else CLEAR

    def iteration(self, level: int) -> Iteration:
        return dict(self.moved).get(level, f"k{level}")

    def through(self, wiring: IndexMap) -> Point:
        """The element of its source that a view has here."""
        index = [CLEAR if w == ZERO else SET if w == ONE else self.bit(w) for w in wiring]
        return Point(tuple(index), self.moved, self.scope)

    def at(self, place: Mapping[int, Term]) -> Point:
        """The element whose coordinates on these axes are what the terms are here."""
        index = [Counted(place[n], self) if n in place else x for n, x in enumerate(self.index)]
        return Point(tuple(index), self.moved, self.scope)

    def within(self, level: int, iteration: Iteration) -> Point:
        others = [pair for pair in self.moved if pair[0] != level]
        return Point(self.index, (*others, (level, iteration)), self.scope)

    def after(self, level: int, count: Term) -> Point:
        return self.within(level, Counted(count, self))

    def previous(self, level: int) -> Point:
        return self.within(level, Previous(self.iteration(level)))


def _variables(letter: str) -> tuple[str, ...]:
    return tuple(f"{letter}{number}" for number in range(_MOST_INDEX_BITS))


HERE = Point(_variables("i"))
# The element at which two arguments differ, if they differ at any.
ELSEWHERE = _variables("j")


def argument_point(term: Term, position: int, point: Point) -> Point:
    """Where the term, at `point`, depends on an argument. Variables that are new stand for all."""
    head = term.head
    if head.is_pointwise or isinstance(head, heads.Trips):
        return point
    if isinstance(head, heads.View):
        return point.through(head.wiring)
    if isinstance(head, heads.At | Substituted):
        return point.after(head.level, term.args[0]) if position else point
    if isinstance(head, heads.Carried):
        return point.previous(head.level) if position else point.within(head.level, FIRST)
    if isinstance(head, heads.Stops):
        return point.within(head.level, "n")
    if isinstance(head, heads.Fold):
        return point._replace(index=ELSEWHERE[: head.width] + point.index)
    return Point(ELSEWHERE, point.moved, "'" if isinstance(head, heads.Region) else point.scope)

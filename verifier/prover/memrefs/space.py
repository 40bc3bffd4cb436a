"""Tensors and memrefs as terms. A tensor is one term: its element at the index `Space.axis(0..)`.

So nothing here grows with the size of a tile.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from verifier.ir.module import Value
from verifier.ir.types import I1, INDEX, Type
from verifier.ops.scalars import AND, SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, scalar_head
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.terms import (
    FALSE,
    TRUE,
    Term,
    constant,
    poison,
)

_PREDICATES = frozenset({"eq", "slt", "sle", "ult", "ule"})


class Tile(NamedTuple):
    """A tensor, or with no shape a scalar."""

    shape: tuple[Term, ...]
    element: Term


class Axis(NamedTuple):
    """One step along it moves `stride` along dimension `dim` of the buffer."""

    dim: int
    stride: Term


class View(NamedTuple):
    """A memref. Its `buffer` is an alloc's result, which has that alloc's dimensions, or else a
    term that stands for memory which others can see, and which has one dimension."""

    buffer: Value | Term
    origin: tuple[Term, ...]
    axes: tuple[Axis, ...]
    shape: tuple[Term, ...]
    element_type: Type


class Name(NamedTuple):
    """What an uninterpreted function stands for. `place` tells those of one `kind` apart."""

    kind: str
    place: Any


def index(number: int) -> Term:
    return constant(number, INDEX)


def known(term: Term) -> int | None:
    """A constant's bits."""
    return term.head.bits if isinstance(term.head, heads.Constant) else None


def subterms(*roots: Term, seen: set[Term] | None = None) -> Iterator[Term]:
    """Each that is not yet `seen`, after its arguments."""
    seen = set() if seen is None else seen
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            yield term
        elif term not in seen:
            seen.add(term)
            pending.append((term, True))
            pending += [(arg, False) for arg in term.args]


class Space:
    """The terms of both sides of a comparison.

    `Terms` folds `x * 0` and `x - x`, which would hide poison. So where an argument may be poison,
    only a fold that gives that very argument is taken.
    """

    def __init__(self) -> None:
        self.terms = Terms()
        self._tainted: set[Term] = set()
        self._strict: dict[tuple[Head, tuple[Term, ...]], Term] = {}

    def may_be_poison(self, term: Term) -> bool:
        return term in self._tainted or isinstance(term.head, heads.Poison)

    def apply(self, head: Head, args: Sequence[Term]) -> Term:
        operands = tuple(args)
        if isinstance(head, heads.Scalar) and head.op.commutative:
            operands = tuple(sorted(operands, key=lambda term: -term.number))
        term = self._strict.get((head, operands))
        if term is not None:
            return term
        tainted = set(filter(self.may_be_poison, operands))
        term = self.terms.apply(head, operands)
        decides = not isinstance(head, heads.Select) or operands[0] in tainted
        if tainted and decides and (tainted != {term} or isinstance(head, heads.Select)):
            term = self.terms.fresh(head, operands, 0, 0)
        can_fail = isinstance(head, heads.Scalar) and (head.op.defined or head.attributes)
        if term.args and term not in operands and (tainted or can_fail):
            self._tainted.add(term)
        self._strict[head, operands] = term
        return term

    def compute(self, name: str, *args: Term, type_: Type | None = None) -> Term:
        """The scalar op of that name. Without `type_`, the result is like the first operand."""
        result = I1 if name in _PREDICATES else type_ or args[0].head.type
        return self.apply(scalar_head(SCALARS[name], result), args)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        return self.apply(head_of(heads.Select, then.head.type), (condition, then, otherwise))

    def all_of(self, conditions: Iterable[Term]) -> Term:
        return reduce(lambda a, b: self.apply(scalar_head(AND, I1), (a, b)), conditions, TRUE)

    def within(self, guard: Term, condition: Term) -> Term:
        """Both hold. The condition is not looked at, and may be poison, outside the guard."""
        return self.select(guard, condition, FALSE)

    def negation(self, condition: Term) -> Term:
        return self.compute("xori", condition, TRUE)

    def is_defined(self, term: Term) -> Term:
        """True, or else poison."""
        return self.compute("eq", term, term)

    def function(self, name: Name, type_: Type, args: Sequence[Term] = ()) -> Term:
        return self.apply(head_of(heads.Opaque, type_, name), args)

    def value_or_poison(self, name: Name, type_: Type, args: Sequence[Term]) -> Term:
        is_poison = self.function(Name("poison", name), I1, args)
        return self.select(is_poison, poison(type_), self.function(name, type_, args))

    def axis(self, dim: int) -> Term:
        return self.terms.input(("axis", dim), INDEX)

    def axes(self, rank: int) -> list[Term]:
        return [self.axis(dim) for dim in range(rank)]

    def substituted(self, root: Term, replacements: Mapping[Term, Term]) -> Term:
        done = {old: new for old, new in replacements.items() if old is not new}
        for term in subterms(root) if done else ():
            if any(arg in done for arg in term.args):
                done[term] = self.apply(term.head, [done.get(arg, arg) for arg in term.args])
        return done.get(root, root)

    def at(self, element: Term, place: Sequence[Term]) -> Term:
        return self.substituted(element, dict(zip(self.axes(len(place)), place, strict=True)))

    def inside(self, shape: Sequence[Term]) -> Term:
        """The index lies in the shape."""
        return self.all_of(self.compute("ult", self.axis(d), size) for d, size in enumerate(shape))

    def plus_times(self, start: Term, count: Term, step: Term) -> Term:
        return self.compute("addi", start, self.compute("muli", count, step))

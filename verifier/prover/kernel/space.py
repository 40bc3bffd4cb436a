"""Tensors and memory as functions from coordinates to a value or poison.

A tensor is one term, its element at the coordinates `Space.axis(0..)`, so nothing here grows with
the size of a tile. `Term.bits` masks the axes that such a term depends on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from verifier.ir.module import Value
from verifier.ir.types import DYNAMIC, I1, I64, INDEX, MemRefType, TensorType, Type, shape_of
from verifier.ops.scalars import INTEGER_PREDICATES, SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, scalar_head
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.terms import FALSE, TRUE, Term, constant, poison

PROJECTIONS = (heads.Element, heads.Part)
_COMPUTED = (heads.Scalar, heads.Select, heads.Function)


class Tile(NamedTuple):
    """A tensor, or with no shape a scalar."""

    shape: tuple[Term, ...]
    element: Term


class Axis(NamedTuple):
    """An axis of a memref. One step along it moves `stride` along dimension `dim` of the buffer."""

    dim: int
    stride: Term


class Memref(NamedTuple):
    """A view of an allocation.

    A private `buffer` is the result of its alloc, and has that alloc's dimensions. Any other is a
    term that names it, and has one dimension.
    """

    buffer: Value | Term
    origin: tuple[Term, ...]
    axes: tuple[Axis, ...]
    shape: tuple[Term, ...]
    element_type: Type

    @staticmethod
    def flat(
        buffer: Value | Term,
        offset: Term,
        strides: Sequence[Term],
        shape: Sequence[Term],
        element_type: Type,
    ) -> Memref:
        axes = tuple(Axis(0, stride) for stride in strides)
        return Memref(buffer, (offset,), axes, tuple(shape), element_type)

    @property
    def identity(self) -> Term:
        if not isinstance(self.buffer, Term):
            raise TypeError("a private alloc is never passed on")
        return self.buffer

    @property
    def numbers(self) -> tuple[Term, ...]:
        """The arguments of its `Window`."""
        return self.identity, *self.origin, *(axis.stride for axis in self.axes), *self.shape


def index(number: int) -> Term:
    return constant(number, INDEX)


def known(term: Term) -> int | None:
    """A constant's bits."""
    return term.head.bits if isinstance(term.head, heads.Constant) else None


def scalar_arguments(term: Term) -> tuple[Term, ...]:
    """The scalars that a scalar is computed from, in the same iteration."""
    if isinstance(term.head, PROJECTIONS):
        return term.args[1:]
    return term.args if isinstance(term.head, _COMPUTED) else ()


def source_of(term: Term) -> Term | None:
    """The value that is not computed here and that the term is, or is an element or a part of."""
    if isinstance(term.head, PROJECTIONS):
        return term.args[0]
    return None if isinstance(term.head, _COMPUTED) or not term.args else term


def subterms(*roots: Term, seen: set[Term] | None = None) -> Iterator[Term]:
    """The scalars under `roots` that are not yet `seen`, each after its arguments."""
    seen = set() if seen is None else seen
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            yield term
        elif term not in seen:
            seen.add(term)
            pending.append((term, True))
            pending += [(arg, False) for arg in scalar_arguments(term)]


class Space:
    """Builds the terms of tensors that have coordinates, in the table `terms`."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def compute(self, name: str, *args: Term, type_: Type | None = None) -> Term:
        """The scalar op of that name. Without `type_`, the result is like the first operand."""
        result = I1 if name in INTEGER_PREDICATES else type_ or args[0].head.type
        return self.terms.apply(scalar_head(SCALARS[name], result), args)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        head = head_of(heads.Select, then.head.type)
        return self.terms.apply(head, (condition, then, otherwise))

    def all_of(self, conditions: Iterable[Term]) -> Term:
        return reduce(lambda a, b: self.compute("andi", a, b), conditions, TRUE)

    def within(self, guard: Term, condition: Term) -> Term:
        """Both hold. The condition is not looked at, and may be poison, outside the guard."""
        return self.select(guard, condition, FALSE)

    def is_defined(self, term: Term) -> Term:
        """True, or else poison."""
        return self.compute("eq", term, term)

    def axis(self, dim: int) -> Term:
        return self.terms.input(("axis", dim), INDEX, 1 << dim)

    def axes(self, rank: int) -> list[Term]:
        return [self.axis(dim) for dim in range(rank)]

    def inside(self, shape: Sequence[Term]) -> Term:
        """Whether the coordinates lie in the shape."""
        return self.all_of(self.compute("ult", self.axis(d), size) for d, size in enumerate(shape))

    def plus_times(self, start: Term, count: Term, step: Term) -> Term:
        return self.compute("addi", start, self.compute("muli", count, step))

    def substituted(self, root: Term, replacements: Mapping[Term, Term]) -> Term:
        """The scalar with some of its subterms, or the sources of its elements, replaced."""
        done = {old: new for old, new in replacements.items() if old is not new}
        for term in subterms(root) if done else ():
            is_open = isinstance(term.head, (*_COMPUTED, *PROJECTIONS)) and term not in done
            if is_open and any(arg in done for arg in term.args):
                args = tuple([done.get(arg, arg) for arg in term.args])
                done[term] = self.terms.apply(term.head, args)
        return done.get(root, root)

    def at(self, element: Term, place: Sequence[Term]) -> Term:
        """The element of a tensor at other coordinates."""
        if not element.bits:
            return element
        return self.substituted(element, dict(zip(self.axes(len(place)), place, strict=True)))

    def projected(self, head: Head, whole: Term, *place: Term) -> Term:
        """An `Element` or a `Part` of a tensor, a memref or memory."""
        done: dict[Term, Term] = {}

        def of(value: Term) -> Term:
            if value not in done:
                done[value] = self._projected(head, value, place, of)
            return done[value]

        return of(whole)

    def _projected(
        self, head: Head, whole: Term, place: Sequence[Term], of: Callable[[Term], Term]
    ) -> Term:
        if isinstance(whole.head, heads.Select):
            return self.select(whole.args[0], of(whole.args[1]), of(whole.args[2]))
        if isinstance(whole.head, heads.Poison):
            return poison(head.type)
        if not isinstance(whole.head, (heads.Array, heads.Window)):
            return self.terms.make(head, (whole, *place))
        if isinstance(head, heads.Part):
            return whole.args[head.number]
        return self.at(whole.args[0], place)

    def element(self, whole: Term, type_: Type | None, place: Sequence[Term]) -> Term:
        return self.projected(head_of(heads.Element, type_), whole, *place)

    def packed(self, value: Tile | Memref, type_: Type) -> Term:
        """The one term that stands for the value, so that a branch or a loop can pass it on."""
        if isinstance(value, Memref):
            return self.terms.make(head_of(heads.Window, type_), value.numbers, 0)
        if not isinstance(type_, TensorType):
            return value.element
        return self.terms.make(head_of(heads.Array, type_), (value.element, *value.shape), 0)

    def unpacked(self, whole: Term, type_: Type | None = None) -> Tile | Memref:
        """The value that `packed` gave, or the parts of one that is not known."""
        type_ = type_ or whole.head.type
        if not isinstance(type_, TensorType | MemRefType):
            return Tile((), whole)

        def part(number: int, of: Type = INDEX) -> Term:
            return self.projected(head_of(heads.Part, of, number), whole)

        rank = len(type_.shape)
        first = rank + 2 if isinstance(type_, MemRefType) else 1
        sizes = enumerate(shape_of(type_), first)
        shape = tuple(part(n) if size == DYNAMIC else index(size) for n, size in sizes)
        if isinstance(type_, TensorType):
            return Tile(shape, self.element(whole, type_.element, self.axes(rank)))
        offset, *strides = map(part, range(1, first))
        return Memref.flat(part(0, I64), offset, strides, shape, type_.element)

    def tile(self, whole: Term) -> Tile:
        tile = self.unpacked(whole)
        assert isinstance(tile, Tile)
        return tile

    def memref(self, whole: Term) -> Memref:
        memref = self.unpacked(whole)
        assert isinstance(memref, Memref)
        return memref

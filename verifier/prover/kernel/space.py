"""Terms whose tensors are indexed by one coordinate for each axis, as those of memref IR are.

A tensor is one term, its element at the coordinates `Space.axis(0..)`, so nothing here grows with
the size of a tile. `Term.bits` masks the coordinates that such a term depends on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

from verifier.ir.types import DYNAMIC, I1, I64, INDEX, MemRefType, TensorType, Type
from verifier.ops.index_maps import IndexMap
from verifier.ops.scalars import SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.terms import TRUE, Term, constant, poison
from verifier.prover.kernel.theorems import RejectedError

PROJECTIONS = (heads.Element, heads.Stored, heads.Part)
_BINDING = (heads.Array, heads.Window, heads.Scatter, heads.Event)


def index(number: int) -> Term:
    return constant(number, INDEX)


def scalar_arguments(term: Term) -> tuple[Term, ...]:
    """The scalars that a scalar is computed from, at the same coordinates and iteration."""
    if isinstance(term.head, PROJECTIONS):
        return term.args[1:]
    return term.args if term.head.is_pointwise else ()


def source_of(term: Term) -> Term | None:
    """The value that is not computed here and that the term is, or is an element or a part of."""
    if isinstance(term.head, PROJECTIONS):
        return term.args[0]
    return None if term.head.is_pointwise or not term.args else term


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


class Space(Terms):
    """A table of terms that have coordinates, and so no flat index."""

    def view(self, source: Term, wiring: IndexMap) -> Term:
        raise RejectedError

    def rebuilt(self, term: Term, args: tuple[Term, ...]) -> Term:
        """The coordinates that it depends on follow from its arguments, whatever `term` has."""
        if isinstance(term.head, heads.At):
            return super().rebuilt(term, args)
        return self.apply(term.head, args, 0 if isinstance(term.head, _BINDING) else None)

    def _simplified(self, head: Head, args: tuple[Term, ...]) -> Term | None:
        if not isinstance(head, PROJECTIONS):
            return super()._simplified(head, args)
        whole, *place = args
        if isinstance(whole.head, heads.Select):
            arms = [self.apply(head, (arm, *place)) for arm in whole.args[1:]]
            return self.select(whole.args[0], *arms)
        if not isinstance(whole.head, heads.Array | heads.Window):
            return poison(head.type) if isinstance(whole.head, heads.Poison) else None
        if isinstance(head, heads.Part):
            return whole.args[head.number]
        element = self.select(self.inside(whole.args[1:]), whole.args[0], poison(head.type))
        return self.placed(element, place)

    def compute(self, name: str, *args: Term, type_: Type | None = None) -> Term:
        """The scalar op of that name."""
        return self.scalar(SCALARS[name], *args, type_=type_)

    def all_of(self, conditions: Iterable[Term]) -> Term:
        return reduce(lambda a, b: self.compute("andi", a, b), conditions, TRUE)

    def axis(self, dim: int, type_: Type | None = INDEX) -> Term:
        return self.make(head_of(heads.Coordinate, type_, dim), (), 1 << dim)

    def axes(self, rank: int) -> list[Term]:
        return [self.axis(dim) for dim in range(rank)]

    def inside(self, shape: Sequence[Term]) -> Term:
        """Whether the coordinates lie in the shape."""
        return self.all_of(self.compute("ult", self.axis(d), size) for d, size in enumerate(shape))

    def replaced(self, root: Term, replacements: Mapping[Term, Term]) -> Term:
        """The scalar with some of its subterms replaced."""
        done = {old: new for old, new in replacements.items() if old is not new}
        for term in subterms(root) if done else ():
            if term not in done and any(arg in done for arg in scalar_arguments(term)):
                done[term] = self.apply(term.head, tuple([done.get(x, x) for x in term.args]))
        return done.get(root, root)

    def placed(self, element: Term, place: Sequence[Term]) -> Term:
        """The element of a tensor at other coordinates."""
        if not element.bits:
            return element
        return self.replaced(element, dict(zip(self.axes(len(place)), place, strict=True)))

    def element(self, tensor: Term) -> Term:
        """A term that is the tensor's element wherever the coordinates lie in its shape."""
        done: dict[Term, Term] = {}
        type_ = tensor.head.type
        assert isinstance(type_, TensorType)
        head, axes = head_of(heads.Element, type_.element), self.axes(len(type_.shape))

        def of(whole: Term) -> Term:
            if isinstance(whole.head, heads.Array):
                return whole.args[0]
            if isinstance(whole.head, heads.Select) and whole not in done:
                done[whole] = self.select(whole.args[0], of(whole.args[1]), of(whole.args[2]))
            return done.get(whole) or self.apply(head, (whole, *axes))

        return of(tensor)

    def sizes(self, whole: Term) -> tuple[Term, ...]:
        """The shape of a tensor or a memref."""
        type_ = whole.head.type
        assert isinstance(type_, TensorType | MemRefType)
        first = len(type_.shape) + 2 if isinstance(type_, MemRefType) else 1
        sizes = enumerate(type_.shape, first)
        return tuple(self._part(whole, n) if size == DYNAMIC else index(size) for n, size in sizes)

    def layout(self, memref: Term) -> tuple[Term, ...]:
        """The allocation, the offset and the strides of a memref."""
        numbers = range(1, len(self.sizes(memref)) + 2)
        return self._part(memref, 0, I64), *[self._part(memref, n) for n in numbers]

    def _part(self, whole: Term, number: int, type_: Type = INDEX) -> Term:
        return self.apply(head_of(heads.Part, type_, number), (whole,))

    def agrees(self, before: Term, after: Term) -> Term:
        return TRUE if before is after else self._decided(head_of(heads.Agrees, I1), before, after)

    def choice(self, number: int, *about: Term) -> Term:
        return self._decided(head_of(heads.Choice, INDEX, number), *about)

    def _decided(self, head: Head, *args: Term) -> Term:
        term = self.make(head, args)
        term.may_be_poison = False
        return term

    def implies(self, premises: Iterable[Term], conclusion: Term) -> Term:
        """The conclusion wherever all premises are true, and true elsewhere."""
        holding = (self.agrees(TRUE, x) if x.may_be_poison else x for x in premises)
        return self.select(self.all_of(holding), conclusion, TRUE)

"""The values of a run on memrefs, and the one term that stands for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from verifier.ir.module import Value
from verifier.ir.types import MemRefType, TensorType, Type
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import Term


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


def known(term: Term) -> int | None:
    """A constant's bits."""
    return term.head.bits if isinstance(term.head, heads.Constant) else None


def packed(space: Space, value: Tile | Memref, type_: Type) -> Term:
    """The one term that stands for the value, so that a branch or a loop can pass it on."""
    if isinstance(value, Memref):
        return space.make(head_of(heads.Window, type_), value.numbers, 0)
    if not isinstance(type_, TensorType):
        return value.element
    return space.make(head_of(heads.Array, type_), (value.element, *value.shape), 0)


def unpacked(space: Space, whole: Term) -> Tile | Memref:
    """The value that `packed` gave, or the parts of one that is not known."""
    type_ = whole.head.type
    if isinstance(type_, TensorType):
        return Tile(space.sizes(whole), space.element(whole))
    if not isinstance(type_, MemRefType):
        return Tile((), whole)
    buffer, offset, *strides = space.layout(whole)
    return Memref.flat(buffer, offset, strides, space.sizes(whole), type_.element)

"""Interned terms. A term stands for one element of a tensor, as a function of its flat index.

So a scalar and its splat are one term, a reshape is nothing at all, and no term grows with the size
of a tensor. Terms in a loop are also functions of the iteration, with one counter for each level
of nesting. A carried value is a term whose second argument, its next value, refers back to it.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from verifier.ir.types import I1, PointerType, ScalarType, Type
from verifier.ops.index_maps import ONE, ZERO, IndexMap


class Kind(Enum):
    """What `Head.data` and the arguments are."""

    CONSTANT = auto()  # its bits
    POISON = auto()
    INPUT = auto()  # a name for an argument, a program id, initial memory or a region's parameter
    INDEX = auto()  # a width: that many low bits of the flat index, as a number
    VIEW = auto()  # an IndexMap; the source
    SCALAR = auto()  # a ScalarOp and its significant attributes; the operands
    SELECT = auto()  # condition, then, otherwise
    ADD_POINTER = auto()  # pointer, offset
    LOAD = auto()  # pointer, mask, other, memory, the condition under which it runs
    READ = auto()  # of a buffer: buffer, memory
    FROZEN = auto()  # an immutable buffer: what it holds
    BUFFER = auto()  # one allocation, which is equal to no other
    FOLD = auto()  # an associative ScalarOp, the width and the bits that it sums over; the source
    DOT = auto()  # a `Dot`; the factors, the accumulator and any scales
    PERMUTED = auto()  # an `UnsetOrder`; the source, whose elements it has in some order
    CARRIED = auto()  # the level; initial value, next value
    COUNTER = auto()  # the level, and whether it is unsigned; lower, upper, step
    EXIT = auto()  # the level; the COUNTER or the condition to go on, and the value at the end
    STORE = auto()  # attributes and width; memory, pointer, value, mask
    FENCE = auto()  # its name and attributes; memory
    REGION = auto()  # its number in its op; what it yields, as terms of its parameters
    OPAQUE = auto()  # anything; equal only to the same on equal arguments

    __hash__ = object.__hash__


_POINTWISE = {Kind.SCALAR, Kind.SELECT, Kind.ADD_POINTER, Kind.LOAD, Kind.READ, Kind.FROZEN}


class Dot(NamedTuple):
    """`shapes` are those of the factors and the scales. `rounding` matters for f32 factors only."""

    roles: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    attributes: tuple[tuple[str, Any], ...]
    rounding: str | None


@dataclass(frozen=True)
class UnsetOrder:
    """The order of a reordering op that has no encodings yet: any permutation."""

    source: Type
    result: Type


class Head:
    """Get one from `head_of`. `type` is the element's, and None for a state of memory."""

    __slots__ = ("data", "is_pointwise", "kind", "type")

    def __init__(self, kind: Kind, data: Any, type_: Type | None) -> None:
        self.kind, self.data, self.type = kind, data, type_
        self.is_pointwise = kind in _POINTWISE


@cache
def head_of(kind: Kind, data: Any = None, type_: Type | None = None) -> Head:
    return Head(kind, data, type_)


class Term:
    """`bits` and `loops` mask the index bits and the loop levels that the term may depend on."""

    __slots__ = ("args", "bits", "head", "loops", "number")

    def __init__(
        self, head: Head, args: tuple[Term, ...], bits: int, loops: int, number: int
    ) -> None:
        self.head, self.args, self.bits, self.loops, self.number = head, args, bits, loops, number


def width_of(type_: Type | None) -> int:
    return type_.width if isinstance(type_, ScalarType) else 64


def is_integer(type_: Type | None) -> bool:
    """Pointers count: they are 64-bit addresses."""
    return isinstance(type_, PointerType) or (isinstance(type_, ScalarType) and not type_.is_float)


def stride_of(pointer: Type | None) -> int:
    """The bytes that one step of an offset moves the pointer."""
    return max(width_of(pointer.pointee) // 8, 1) if isinstance(pointer, PointerType) else 1


def constant(bits: int, type_: Type | None) -> Term:
    return _leaf(head_of(Kind.CONSTANT, bits & (1 << width_of(type_)) - 1, type_))


def poison(type_: Type | None) -> Term:
    return _leaf(head_of(Kind.POISON, None, type_))


def signed_value(term: Term) -> int:
    bits: int = term.head.data
    width = width_of(term.head.type)
    return bits - (bits >> width - 1 << width)


@cache
def _leaf(head: Head) -> Term:
    return Term(head, (), 0, 0, 0)


TRUE, FALSE = constant(1, I1), constant(0, I1)


class TermTable:
    """`known` maps a head and arguments to their term, simplified where a subclass did that."""

    def __init__(self) -> None:
        self.known: dict[tuple[Any, ...], Term] = {}
        self.count = 0

    def make(
        self, head: Head, args: tuple[Term, ...], bits: int | None = None, loops: int = 0
    ) -> Term:
        """The term as written. Without `bits`, it depends on the index as its arguments do."""
        key = (head, args)
        term = self.known.get(key)
        if term is None:
            lanes = 0
            for arg in args:
                lanes |= arg.bits
                loops |= arg.loops
            if head.kind is Kind.EXIT:
                loops &= ~(1 << head.data)
            term = self.known[key] = self.fresh(head, args, lanes if bits is None else bits, loops)
        return term

    def fresh(self, head: Head, args: tuple[Term, ...], bits: int, loops: int) -> Term:
        self.count += 1
        return Term(head, args, bits, loops, self.count)

    def input(self, name: object, type_: Type | None, bits: int = 0) -> Term:
        return self.make(head_of(Kind.INPUT, (name, bits), type_), (), bits)

    def view(self, source: Term, wiring: IndexMap) -> Term:
        if not source.bits:
            return source
        key = (source, wiring)
        term = self.known.get(key)
        if term is None:
            term = self.known[key] = self._view(source, wiring)
        return term

    def _view(self, source: Term, wiring: IndexMap) -> Term:
        used = range(source.bits.bit_length())
        # Only a value of unprinted type is taken to have more bits than its view wires up.
        wires = [wiring[n] if source.bits >> n & 1 and n < len(wiring) else ZERO for n in used]
        if source.head.kind is Kind.VIEW:
            return self.view(
                source.args[0], tuple(w if w < 0 else wires[w] for w in source.head.data)
            )
        if all(wire == n for n, wire in enumerate(wires) if source.bits >> n & 1):
            return source
        bits = sum(1 << wire for wire in set(wires) if wire >= 0)
        if source.head.kind is Kind.INDEX and not bits:
            return constant(sum(1 << n for n, w in enumerate(wires) if w == ONE), source.head.type)
        return self.make(head_of(Kind.VIEW, tuple(wires), source.head.type), (source,), bits)

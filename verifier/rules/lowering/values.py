"""What a register holds while a segment runs.

A number that all threads share is an `int`, and one that follows from the thread id is an array
whose last axis is the thread. Both are unsigned. Anything that depends on data is a `Symbol`. A
vector or a struct is a tuple.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from verifier.ops.instructions import Access, LlvmType

Array: TypeAlias = NDArray[Any]
Content: TypeAlias = Any  # an int, an Array, a Symbol, or a tuple of these


class UncheckedError(Exception):
    """The segment does something that is not modelled, or is not the code of its op."""


@dataclass(eq=False, slots=True)
class Symbol:
    """A scalar of `bits` bits that depends on data. It comes from the statement on `line`."""

    bits: int
    line: int


UNDEFINED = Symbol(0, 0)


@dataclass(eq=False, slots=True)
class Register(Symbol):
    """Field `index` of the LLVM value `source`, an operand. `constant` is its value, if fixed."""

    source: int
    index: int
    constant: int | None


@dataclass(eq=False, slots=True)
class Computed(Symbol):
    """What the instruction `name` makes of `arguments` within one thread."""

    name: str
    arguments: tuple[Content, ...]


@dataclass(eq=False, slots=True)
class WarpWide(Symbol):
    """The `argument` of the lanes in `members`, combined by the instruction `name`."""

    name: str
    argument: Content
    members: Content


@dataclass(eq=False, slots=True)
class Joined(Symbol):
    """Equally wide `parts` side by side, the first in the lowest bytes."""

    parts: tuple[Content, ...]


@dataclass(eq=False, slots=True)
class Piece(Symbol):
    """The bytes of `whole` from `offset` on."""

    whole: Symbol
    offset: int


@dataclass(eq=False, slots=True)
class Moved(Symbol):
    """Bytes that differ in origin from thread to thread, each with its label.

    If a select made them, `choice` has its condition and both operands.
    """

    labels: Array
    choice: tuple[Content, Content, Content] | None = None


@dataclass(eq=False, slots=True)
class Request(Symbol):
    """An access that is recorded and not run, and the bytes that it reads.

    It happens in the `active` threads, if all `guards` hold. `data` is what it writes, or what a
    load gives where it does not happen.
    """

    access: Access
    address: Content
    resource: Content
    active: Array
    guards: tuple[Symbol, ...]
    data: Content
    compared: Content


@dataclass(eq=False, slots=True)
class Tally(Symbol):
    """A word at `address` in shared memory, after the `updates` were applied to `initial`."""

    address: Array
    initial: Array
    updates: tuple[Request, ...]


def constant_of(value: Content) -> int | None:
    if type(value) is Register:
        return value.constant
    return value if type(value) is int else None


def is_same(a: Content, b: Content) -> bool:
    """Whether two values are equal in every thread, by how they were made."""
    if a is b:
        return True
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(is_same, a, b))
    if type(a) is Piece and type(b) is Piece:
        return a.whole is b.whole and (a.offset, a.bits) == (b.offset, b.bits)
    return constant_of(a) is not None and constant_of(a) == constant_of(b)


def piece(value: Content, offset: int, size: int) -> Content:
    """`size` bytes of a scalar, from `offset` on."""
    if not isinstance(value, Symbol):
        shifted = value >> 8 * offset
        return shifted & (1 << 8 * size) - 1 if size < 8 or type(value) is int else shifted
    if value is UNDEFINED or (not offset and (value.bits + 7) // 8 == size):
        return value
    if offset + size > value.bits // 8:
        raise UncheckedError("an access is wider than its operand")
    if type(value) is Piece:
        return piece(value.whole, value.offset + offset, size)
    if type(value) is Moved:
        return Moved(8 * size, value.line, value.labels[..., offset : offset + size])
    if type(value) is Joined:
        step = value.bits // 8 // len(value.parts)
        first, within = divmod(offset, step)
        if within + size <= step:
            return piece(value.parts[first], within, size)
        if not within and not size % step:
            return joined(value.parts[first : first + size // step], step, value.line)
    return Piece(8 * size, value.line, value, offset)


def joined(parts: Sequence[Content], step: int, line: int) -> Content:
    """One scalar of parts that have `step` bytes each."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if all(type(part) is int for part in parts):
        return sum(part << 8 * step * n for n, part in enumerate(parts))
    if type(first) is Piece and all(
        type(part) is Piece and part.whole is first.whole and part.offset == first.offset + n * step
        for n, part in enumerate(parts)
    ):
        return piece(first.whole, first.offset, step * len(parts))
    return Joined(8 * step * len(parts), line, tuple(parts))


def lanes_of(value: Content, count: int) -> tuple[Content, ...]:
    """The lanes of a vector, or a scalar once for each lane."""
    return value if type(value) is tuple else (value,) * count


def as_scalar(value: Content, type_: LlvmType, line: int) -> Content:
    if not type_.lanes:
        return value
    if type_.bits % 8 and type_.lanes > 1:
        raise UncheckedError("a vector of less than whole bytes is cast")
    return joined(lanes_of(value, type_.lanes), type_.size // type_.lanes, line)


def as_type(scalar: Content, type_: LlvmType) -> Content:
    if not type_.lanes:
        return scalar
    if type_.bits % 8 and type_.lanes > 1:
        raise UncheckedError("a value is cast to a vector of less than whole bytes")
    step = type_.size // type_.lanes
    return tuple([piece(scalar, n * step, step) for n in range(type_.lanes)])


def conjuncts(condition: Content) -> Iterator[Content]:
    """The `i1` values that are all true exactly where `condition` is."""
    pending = [condition]
    while pending:
        value = pending.pop()
        if type(value) is Computed and value.name == "and":
            pending += value.arguments
        else:
            yield value


def split_condition(condition: Content) -> tuple[Content, tuple[Symbol, ...]]:
    """The part of a condition that the thread id decides, and the parts that data decide."""
    known, guards = 1, []
    for value in conjuncts(condition):
        if isinstance(value, Symbol):
            guards.append(value)
        else:
            known = known & value
    return known, tuple(guards)

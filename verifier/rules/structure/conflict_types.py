"""Type equality as Triton has it, and the records of a use that needs another type."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, encoding_of
from verifier.ir.attributes import Attribute
from verifier.ir.module import Op, Value
from verifier.ir.types import UNPRINTED, MemRefType, PointerType, ShapedType, Type


class Demand(NamedTuple):
    """A type that one of an op's operands or results must have.

    Positions count the operands and then the results. `because` is the position whose type implies
    `wanted`, if there is one. The demand is `mutual` if either of the two types may be at fault.
    """

    position: int
    wanted: Type
    because: int | None = None
    mutual: bool = False


class Conflict(NamedTuple):
    """A use that needs another type than its value has.

    `op` needs `value`, which has the type `found`, to have the type `wanted`.

    `reason` names the value or op that requires this, which is on `reason_line`.
    """

    op: Op
    value: Value
    found: Type
    wanted: Type
    reason: str
    reason_line: int


def same_type(first: Type, second: Type) -> bool:
    """Whether Triton takes the types for equal.

    Two spellings of one attribute are equal, and two attributes with one layout are not.
    """
    return first is second or UNPRINTED in (first, second) or _identity(first) == _identity(second)


def encoding_identity(attribute: Attribute | None) -> Hashable:
    try:
        return encoding_of(attribute)
    except NoLayoutError:
        return attribute


@remembered()
def _identity(type_: Type) -> object:
    if isinstance(type_, PointerType):
        return type_.erased, _identity(type_.pointee)
    if isinstance(type_, ShapedType) and not isinstance(type_, MemRefType):
        return type_.erased, encoding_identity(type_.encoding)
    return type_

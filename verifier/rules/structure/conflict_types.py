"""When two types are one type for Triton, and what a conflict between two of them is."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from verifier.encodings import NoLayoutError, encoding_of
from verifier.ir.attributes import Attribute
from verifier.ir.module import Op, Value
from verifier.ir.types import UNPRINTED, MemRefType, PointerType, ShapedType, Type


class Demand(NamedTuple):
    """The type that `position` must have, because of the type at `because`, if there is one.

    A position counts an op's operands and then its results. The demand is `mutual` if nothing says
    which of the two types is the wrong one.
    """

    position: int
    wanted: Type
    because: int | None = None
    mutual: bool = False


class Conflict(NamedTuple):
    """`op` needs `value`, which has the type `found`, to have the type `wanted`.

    `reason` says what asks for that; it stands on `reason_line`.
    """

    op: Op
    value: Value
    found: Type
    wanted: Type
    reason: str
    reason_line: int


def same_type(first: Type, second: Type) -> bool:
    """Two spellings of one attribute are equal; two attributes with one layout are not."""
    return first is second or UNPRINTED in (first, second) or _identity(first) == _identity(second)


def encoding_identity(attribute: Attribute | None) -> Hashable:
    try:
        return encoding_of(attribute)
    except NoLayoutError:
        return attribute


@cache
def _identity(type_: Type) -> object:
    if isinstance(type_, PointerType):
        return type_.erased, _identity(type_.pointee)
    if isinstance(type_, ShapedType) and not isinstance(type_, MemRefType):
        return type_.erased, encoding_identity(type_.encoding)
    return type_

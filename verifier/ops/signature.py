"""An op's operands by role, in generic order, and the type that each one needs.

In `ptr:P mask?:bool(P) indices*:i32 -> val(P) tok?`, a role with `?` is optional and one with `*`
repeats. A capital name is a type variable: all its uses are one type, or under `*` one list of
types. `_` is any type. The functions are in `_DERIVED`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from verifier.ir.attributes import NO_ENTRIES, Named
from verifier.ir.module import Form
from verifier.ir.types import (
    I1,
    I32,
    UNPRINTED,
    DescriptorType,
    OpaqueType,
    PointerType,
    ScalarType,
    ShapedType,
    TensorType,
    Type,
    contents_of,
)

TOKEN = OpaqueType(Named("!ttg.async.token", (), NO_ENTRIES))
DYNAMIC_ENTRY = -(2**63)  # MLIR's mark, in `static_sizes` and the like, for an operand's place
Bindings = Mapping[str, Sequence[Type]]


def _pointee(pointers: Type) -> Type:
    pointer = pointers.scalar
    return pointers.with_scalar(pointer.pointee) if isinstance(pointer, PointerType) else UNPRINTED


def _tensor_of(buffer: Type) -> Type:
    return (
        TensorType(buffer.shape, buffer.element, None)
        if isinstance(buffer, ShapedType)
        else UNPRINTED
    )


def _block_pointer(elided: Type) -> Type:
    """With its name left out, a pointer to a tensor reads like a descriptor."""
    if isinstance(elided, DescriptorType):
        return PointerType(TensorType(elided.shape, elided.element, elided.encoding), None)
    return elided


_DERIVED: dict[str, Callable[[Type], Type]] = {
    "bool": lambda type_: type_.with_scalar(I1),
    "i32": lambda type_: type_.with_scalar(I32),
    "val": _pointee,
    "elem": contents_of,
    "tensor": _tensor_of,
    "pointer": _block_pointer,
}


class TypeHole(Type):
    """Stands for the type at `position` among the holes of a statement, or one derived from it."""

    __match_args__ = ("position", "function")
    SPELLING = "<a type>"
    position: int
    function: str

    def filled(self, holes: Sequence[Type]) -> Type:
        return (
            _DERIVED[self.function](holes[self.position]) if self.function else holes[self.position]
        )

    def __str__(self) -> str:
        return self.SPELLING


def derived(function: str, type_: Type) -> Type:
    if isinstance(type_, TypeHole):
        return TypeHole(type_.position, function)
    return _DERIVED[function](type_)


class Slot(NamedTuple):
    """One operand or result in a signature, with the expression for its type.

    `arity` is "", "?" or "*". Results all have the role "result".
    """

    role: str
    arity: str
    expression: str

    @property
    def variable(self) -> str | None:
        """The type variable that the slot's type is, or is derived from."""
        name = self.expression.rstrip(")").rpartition("(")[2]
        return name if name[0].isupper() else None

    def types(self, bound: Bindings) -> Sequence[Type] | None:
        """The types that the slot needs, or None if nothing in `bound` says."""
        if self.variable is None:
            fixed = {"_": None, "tok": [TOKEN]}
            return fixed.get(self.expression, [ScalarType(self.expression)])
        types = bound.get(self.variable)
        if types is None or self.expression == self.variable:
            return types
        return [derived(self.expression.partition("(")[0], type_) for type_ in types]


class Signature(NamedTuple):
    """The operands and the results that an op may have."""

    operands: tuple[Slot, ...]
    results: tuple[Slot, ...]

    @staticmethod
    def parse(text: str) -> Signature:
        def arity(word: str) -> str:
            return word[-1] if word[-1] in "?*" else ""

        operands, _, results = text.partition("->")
        typed_roles = [word.split(":") for word in operands.split()]
        return Signature(
            tuple(Slot(role.rstrip("?*"), arity(role), type_) for role, type_ in typed_roles),
            tuple(Slot("result", arity(word), word.rstrip("?*")) for word in results.split()),
        )


def positions(
    slots: Sequence[Slot], count: int, segments: Sequence[int] | None = None
) -> list[range] | None:
    """Share `count` values among `slots`; None if they do not fit.

    Without `segments`, optional slots fill from the left and a repeating one takes the rest.
    """
    if segments is None:
        spare = count - sum(not slot.arity for slot in slots)
        segments = []
        for slot in slots:
            size = {"": 1, "?": min(spare, 1), "*": spare}[slot.arity]
            spare -= size if slot.arity else 0
            segments.append(size)
    # A release may have fewer optional operands than the table, which lists the union.
    sizes = [*segments, *[0] * (len(slots) - len(segments))]
    if len(sizes) != len(slots) or sum(sizes) != count:
        return None
    found, start = [], 0
    for slot, size in zip(slots, sizes, strict=True):
        if size < (not slot.arity) or (size > 1 and slot.arity != "*"):
            return None
        found.append(range(start, start + size))
        start += size
    return found


class Operand(int):
    """An operand, by its position in the op. The first is 0, so test for None with `is`."""

    __slots__ = ()


def operands(form: Form, role: str) -> tuple[Operand, ...]:
    """The operands in a role: none if the op's signature lacks the role."""
    return tuple(map(Operand, form.roles.get(role, ())))


def optional(form: Form, role: str) -> Operand | None:
    positions = form.roles.get(role)
    return Operand(positions[0]) if positions else None


def operand(form: Form, role: str) -> Operand:
    return Operand(form.roles[role][0])


def scheduling_tokens(form: Form) -> range:
    """The token operands of a modelled access or product. They only guide the scheduler."""
    return form.roles.get("token", range(0)) if form.meaning else range(0)

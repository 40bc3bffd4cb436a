"""What `layoutcheck layout` can be asked about a type, and its answers as plain data."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.errors import InputError
from verifier.core.solver import Answer, Solver
from verifier.encodings import gf2, obligations
from verifier.encodings.errors import NoLayoutError
from verifier.encodings.layout import Coordinates, LinearLayout, Location
from verifier.encodings.lookup import byte_address, layout_of
from verifier.ir.attributes import Attribute
from verifier.ir.types import Shape, ShapedType, TensorType, Type

_LISTED_COPIES = 8


class Question(NamedTuple):
    """What the options of `layout` ask about each type."""

    element: Coordinates | None = None
    location: Location | None = None
    reshape: Shape | None = None
    allow_reorder: bool = False
    hint: Attribute | None = None


class Holding(NamedTuple):
    """An element and its first few holders. `address` is in bytes, for shared memory."""

    element: Coordinates
    holders: list[Location]
    address: int | None


class Reshaped(NamedTuple):
    """The type that a reshape is inferred to give.

    `is_hint` is None without a hint. `proof` is Z3's answer on the reshape to `type`.
    """

    type: TensorType
    is_hint: bool | None
    reorders: bool
    proof: Answer


class Description(NamedTuple):
    """A type's layout, and the answers to a `Question`."""

    type: ShapedType
    layout: LinearLayout
    holding: Holding | None
    reshaped: Reshaped | None


def describe(type: Type, question: Question) -> Description:
    """Raises `InputError` if the question does not fit the type, and `NoLayoutError`."""
    layout = layout_of(type)
    assert isinstance(type, ShapedType)
    reshaped = None if question.reshape is None else _reshaped(type, question.reshape, question)
    return Description(type, layout, _holding(type, layout, question), reshaped)


def _holding(type: ShapedType, layout: LinearLayout, question: Question) -> Holding | None:
    element = question.element
    if question.location is not None:
        for name, value in question.location.items():
            if name not in layout.bases:
                raise InputError(f"this layout has no {name}, only {', '.join(layout.bases)}")
            if value >= layout.count(name):
                raise InputError(
                    f"there is no {name} {value}: the last is {layout.count(name) - 1}"
                )
        element = layout.element_at(question.location)
    if element is None:
        return None
    if len(element) != len(layout.shape) or any(map(int.__ge__, element, layout.shape)):
        raise InputError(f"shape {list(layout.shape)} has no element {list(element)}")
    first = layout.slot_of(element)
    copies = range(min(layout.copies, _LISTED_COPIES))
    slots = [] if first is None else [first ^ gf2.apply(layout.span.kernel, n) for n in copies]
    return Holding(element, list(map(layout.location, slots)), byte_address(type, element))


def _reshaped(source: ShapedType, shape: Shape, question: Question) -> Reshaped:
    from verifier.encodings.inference import infer_reshape

    if not isinstance(source, TensorType):
        raise InputError("only a tensor can be reshaped")
    hint = question.hint
    encoding = infer_reshape(source, shape, hint, question.allow_reorder)
    result = source.replace(shape=shape, encoding=encoding)
    layouts = layout_of(source).distinct, layout_of(result).distinct
    is_hint = None
    if hint is not None:
        try:
            is_hint = layout_of(result.replace(encoding=hint)).distinct is layouts[1]
        except NoLayoutError as error:
            raise type(error)(f"the hint has no layout: {error}") from None
    reorders = layouts[0].inputs != layouts[1].inputs
    obligation = (obligations.any_order if reorders else obligations.same_order)(*layouts)
    proof = Solver().refute("reshape", obligation.violation()).answer
    return Reshaped(result, is_hint, reorders, proof)

"""What an op's form says of its results, as the kinds of `nodes`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from verifier.core.caches import remembered
from verifier.core.integers import signed
from verifier.encodings import reorder_map
from verifier.encodings.gf2 import identity, is_power_of_two
from verifier.ir.module import Form
from verifier.ir.types import PointerType, ScalarType, ShapedType, TensorType, Type
from verifier.ops import scalars
from verifier.ops.attributes import axis_claims, has_axis_claims, significant
from verifier.ops.index_maps import IndexMap, axis_bits, index_width
from verifier.ops.meanings import on_tensors
from verifier.prover.axes import nodes
from verifier.prover.axes.nodes import ADDRESS_WIDTH, AxisHint, Hinted, Kind

_LARGEST_TABLE = 4096


class Extent(NamedTuple):
    """The width of a value's elements, and the number of bits in their index."""

    width: int
    bits: int


@remembered()
def extent_of(type_: Type) -> Extent | None:
    """The type's extent, or None if it is no number, pointer or tensor of those."""
    bits, scalar = index_width(type_), type_.scalar
    if bits is None or (isinstance(type_, ShapedType) and not isinstance(type_, TensorType)):
        return None
    if isinstance(scalar, ScalarType):
        return Extent(scalar.width, bits) if scalar.width else None
    is_plain = isinstance(scalar, PointerType) and not isinstance(scalar.pointee, ShapedType)
    return Extent(ADDRESS_WIDTH, bits) if is_plain else None


def holds_integers(type_: Type) -> bool:
    """Whether the elements are integers, and no truth values."""
    return (
        isinstance(type_.scalar, ScalarType) and type_.scalar.width > 1 and type_.scalar.is_integer
    )


def unit_of(type_: Type) -> int:
    """How far apart consecutive values are: 1 for integers, and an element's bytes for pointers."""
    if not isinstance(type_.scalar, PointerType):
        return 1
    pointee = type_.scalar.pointee
    width = pointee.width if isinstance(pointee, ScalarType) else ADDRESS_WIDTH
    return 1 << ((width - 1) // 8).bit_length()


def hint_of(attributes: Mapping[str, Any], type_: Type) -> Hinted | None:
    """The hints among `attributes`, on a value of this type. None if they say nothing."""
    if not has_axis_claims(attributes) or extent_of(type_) is None:
        return None
    bits = axis_bits(type_) or [range(0)]
    try:
        claims = axis_claims(attributes, len(bits))
    except ValueError:
        claims = []
    numbers = [number for claim in claims for number in claim]
    if len(claims) != len(bits) or not all(isinstance(n, int) and n > 0 for n in numbers):
        return Hinted(tuple(AxisHint(axis, 1, 1, 1) for axis in bits), 1, repr(claims))
    if max(numbers) == 1:
        return None
    is_given = "tt.contiguity" in attributes
    axes = [
        AxisHint(axis, divisibility, contiguity if is_given else None, constancy)
        for axis, (divisibility, contiguity, constancy) in zip(bits, claims, strict=True)
    ]
    rest = "" if all(map(is_power_of_two, numbers)) else repr(claims)
    return Hinted(tuple(axes), unit_of(type_), rest)


@remembered()
def result_hints(form: Form) -> tuple[Hinted | None, ...]:
    return tuple(hint_of(form.attributes, type_) for type_ in form.result_types)


@remembered()
def kind_of(form: Form) -> Kind | None:
    """The kind of an op's one result, if that depends on nothing but all of its operands."""
    extent = extent_of(form.result_types[0]) if len(form.result_types) == 1 else None
    extents = [each for type_ in form.operand_types if (each := extent_of(type_))]
    if extent is None or len(extents) != len(form.operand_types):
        return None
    is_alike = all(each.bits == extent.bits for each in extents)
    match form.meaning:
        case on_tensors.Constant(value):
            return _constant(value, form.result_types[0], extent)
        case on_tensors.Poison():
            return nodes.Undefined()
        case on_tensors.Range(start) if start is not None:
            return nodes.Consecutive(start)
        case on_tensors.Grid(axis, is_size):
            return nodes.GridValue(axis, is_size)
        case on_tensors.Map(op, flags) if is_alike and op.domain == "int":
            is_uniform = len({each.width for each in extents}) == 1
            others = flags.no_unsigned_wrap or flags.is_exact or flags.is_nonnegative
            return nodes.Apply(op, flags.no_signed_wrap, others) if is_uniform else None
        case on_tensors.Map(op) if op is scalars.BITCAST and extents == [extent]:
            return nodes.Apply(op)
        case on_tensors.Map() | on_tensors.ExternalMap() if is_alike and not form.effect:
            types = tuple(type_.scalar for type_ in (*form.operand_types, *form.result_types))
            return nodes.Pointwise((form.name, significant(form), types))
        case on_tensors.AddPointer() if is_alike:
            return nodes.Advance(unit_of(form.result_types[0]))
        case on_tensors.Select() if extents[0] in ((1, 0), (1, extent.bits)):
            return nodes.Choice() if extents[1:] == [extent] * 2 else None
        case on_tensors.Stack(axis) if extents == [(extent.width, extent.bits - 1)] * 2:
            return nodes.Pair(0 if axis == -1 else extent.bits - 1)
    return None


@remembered()
def reordering_of(form: Form) -> IndexMap | None:
    """The order that its encodings give an `allow_reorder` reshape or a `tt.cat`, as a view."""
    source, result = form.operand_types[0], form.result_types[0]
    order = reorder_map(source, result)
    extent, bits = extent_of(result), (index_width(source) or 0) + len(form.operand_types) - 1
    fits = len(set(form.operand_types)) == 1 and source.scalar is result.scalar
    if order is None or not (fits and extent and extent.bits == bits):
        return None
    return tuple(map(order.index, identity(bits))) if sorted(order) == [*identity(bits)] else None


def _constant(value: object, type_: Type, extent: Extent) -> Kind | None:
    items = list(_flattened(value))
    if isinstance(value, str) and not type_.scalar.is_float and extent.width % 8 == 0:
        items = _from_hexadecimal(value, extent.width // 8)
    numbers = [signed(item, extent.width) for item in items if isinstance(item, int)]
    if type_.scalar.is_float or len(numbers) != len(items):
        is_splat = len(items) == 1 and not isinstance(value, str) and not hasattr(value, "name")
        return nodes.Pointwise((value, type_.scalar)) if is_splat and value is not None else None
    if len(set(numbers)) == 1:
        return nodes.Literal((numbers[0],))
    fits = len(numbers) == 1 << extent.bits <= _LARGEST_TABLE
    return nodes.Literal(tuple(numbers)) if fits else None


def _flattened(value: object) -> Iterator[object]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flattened(item)
    else:
        yield value


def _from_hexadecimal(text: str, size: int) -> list[object]:
    try:
        raw = bytes.fromhex(text.removeprefix("0x"))
    except ValueError:
        return [text]
    starts = range(0, len(raw), size) if is_power_of_two(size) else ()
    return [int.from_bytes(raw[start : start + size], "little") for start in starts]

"""What a form says of one element: its type, the index bits it has, a constant's value."""

from __future__ import annotations

from functools import cache
from typing import Any

from verifier.core import limits
from verifier.ir.attributes import Named, Real
from verifier.ir.module import Form
from verifier.ir.types import (
    UNPRINTED,
    MemDescType,
    ScalarType,
    TensorType,
    Type,
    contents_of,
)
from verifier.ops.index_maps import index_width
from verifier.prover.kernel import floats, heads
from verifier.prover.kernel.algebra import scalar_head
from verifier.prover.kernel.terms import Term, constant
from verifier.prover.symbolic.attributes import significant

_UNKNOWN_SHAPE = (1 << limits.TENSOR_ELEMENTS.bit_length()) - 1


def element_of(type_: Type) -> Type:
    return type_.scalar.erased


def holds_floats(type_: Type) -> bool:
    element = contents_of(type_)
    return isinstance(element, ScalarType) and element.is_float


@cache
def bits_of(type_: Type) -> int:
    if type_ is UNPRINTED:
        return _UNKNOWN_SHAPE
    if not isinstance(type_, TensorType | MemDescType):
        return 0
    width = index_width(type_)
    return _UNKNOWN_SHAPE if width is None else (1 << width) - 1


def constant_of(form: Form) -> Term | None:
    """The value of an `arith.constant` whose elements are all alike."""
    value: Any = form.attributes.get("value")
    type_ = form.result_types[0].scalar
    if isinstance(value, Named) and value.name == "dense" and len(value.params) == 1:
        value = value.params[0]
    if not isinstance(type_, ScalarType):
        return None
    if isinstance(value, int):  # for a float type, these are its bits
        return (
            constant(value, type_) if -(1 << type_.width - 1) <= value < 1 << type_.width else None
        )
    if isinstance(value, Real) and floats.is_understood(type_):
        return constant(floats.to_bits(float(value.text), type_), type_)
    return constant(0, type_) if isinstance(value, Real) and not value.text.strip("0.e+") else None


def scalar_head_of(form: Form) -> heads.Scalar | None:
    """The head of an op whose meaning is ELEMENTWISE."""
    detail = form.spec.detail
    op = detail(form.attributes) if callable(detail) else detail
    attributes = significant(form.attributes, "predicate", "propagateNan")
    return op and scalar_head(op, element_of(form.result_types[0]), attributes)

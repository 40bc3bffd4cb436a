"""What a form says of one element: its type, the index bits it has, a constant's value."""

from __future__ import annotations

from verifier.core import limits
from verifier.core.caches import remembered
from verifier.ir.attributes import Real
from verifier.ir.module import Form
from verifier.ir.types import (
    UNPRINTED,
    MemDescType,
    ScalarType,
    TensorType,
    Type,
    contents_of,
)
from verifier.ops.attributes import may_contract, unread
from verifier.ops.index_maps import index_width
from verifier.ops.meanings.on_tensors import Constant, Map
from verifier.prover.kernel import floats, heads
from verifier.prover.kernel.algebra import scalar_head
from verifier.prover.kernel.terms import Term, constant

_UNKNOWN_SHAPE = (1 << limits.TENSOR_ELEMENTS.bit_length()) - 1


def element_of(type_: Type) -> Type:
    return type_.scalar.erased


def holds_floats(type_: Type) -> bool:
    return contents_of(type_).is_float


@remembered()
def bits_of(type_: Type) -> int:
    if type_ is UNPRINTED:
        return _UNKNOWN_SHAPE
    if not isinstance(type_, TensorType | MemDescType):
        return 0
    width = index_width(type_)
    return _UNKNOWN_SHAPE if width is None else (1 << width) - 1


def constant_of(form: Form, meaning: Constant) -> Term | None:
    """The value of a constant whose elements are all alike."""
    value, type_ = meaning.value, form.result_types[0].scalar
    if not isinstance(type_, ScalarType):
        return None
    if isinstance(value, int):  # for a float type, these are its bits
        return (
            constant(value, type_) if -(1 << type_.width - 1) <= value < 1 << type_.width else None
        )
    if isinstance(value, Real) and floats.is_understood(type_):
        return constant(floats.to_bits(float(value.text), type_), type_)
    return constant(0, type_) if isinstance(value, Real) and not value.text.strip("0.e+") else None


def scalar_head_of(form: Form, meaning: Map) -> heads.Scalar:
    """The head of the op's terms, with its unknown attributes and flags, but for `contract`."""
    attributes = unread(form)
    if may_contract(form):
        attributes = tuple(item for item in attributes if item[0] != "fastmath")
    return scalar_head(meaning.op, element_of(form.result_types[0]), attributes)

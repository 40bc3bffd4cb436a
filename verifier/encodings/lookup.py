"""From a type to its layout, and to the addresses of its elements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from verifier.core import limits
from verifier.core.caches import remembered
from verifier.encodings.base import Distributed, Encoding, Shared, encoding_of, layout_for
from verifier.encodings.errors import (
    IllegalEncodingError,
    NoLayoutError,
    UnassignedError,
    UnknownEncodingError,
    require,
)
from verifier.encodings.gf2 import is_power_of_two, log2
from verifier.encodings.layout import LinearLayout
from verifier.ir.types import (
    DescriptorType,
    MemDescType,
    ScalarType,
    Shape,
    ShapedType,
    TensorType,
    Type,
)

_POINTER_BITS = 64
_TOO_LARGE = f"the shape has more than 2^{log2(limits.TENSOR_ELEMENTS)} elements"


@remembered()
def layout_of(type: Type) -> LinearLayout:
    """The layout of a tensor, of a descriptor's block, or of one buffer of a memdesc's allocation.

    Raises one of the errors of `verifier.encodings.errors`.
    """
    if not isinstance(type, TensorType | MemDescType | DescriptorType):
        raise UnassignedError("only a tensor, a memdesc or a tensor descriptor has a layout")
    encoding = encoding_of(type.encoding)
    is_tensor = isinstance(type, TensorType)
    if isinstance(encoding, Distributed) != is_tensor:
        raise IllegalEncodingError(
            f"{encoding.name} is a {encoding.kind} encoding, "
            f"which {'a tensor' if is_tensor else 'memory'} cannot have"
        )
    try:
        shape = checked_shape(_buffer_shape(type, encoding))
        return layout_for(encoding.holding(_element_bits(type)), shape)
    except NoLayoutError as error:
        if isinstance(type, DescriptorType):
            # The encoding is that of the buffer, which for a gather has more rows than the block.
            raise UnassignedError(f"the block is not the shape of its buffer: {error}") from None
        raise


def layout_in_37(type: TensorType) -> LinearLayout:
    """As Triton 3.7 reads a type that has a layout. It differs only for some `dot_op` encodings."""
    return layout_for(encoding_of(type.encoding).as_in_37(), type.shape)


def checked_shape(shape: Shape) -> Shape:
    require(
        all(map(is_power_of_two, shape)), f"a layout needs powers of two, not shape {list(shape)}"
    )
    require(prod(shape) <= limits.TENSOR_ELEMENTS, _TOO_LARGE)
    return shape


def _buffer_shape(type: ShapedType, encoding: Encoding) -> Shape:
    """Memory may have a first dimension that counts buffers, and that the encoding lacks."""
    is_tensor = isinstance(type, TensorType)
    shape = type.alloc_shape if isinstance(type, MemDescType) else type.shape
    extra = len(type.shape) - encoding.rank
    if is_tensor and extra == 1 and encoding.hides_rank:
        raise UnknownEncodingError(f"{encoding.name} has no basis, so its text gives no rank")
    if extra not in (0, not is_tensor) or len(shape) < encoding.rank:
        raise IllegalEncodingError(
            f"{encoding.name} has rank {encoding.rank}, and the type has rank {len(type.shape)}"
        )
    if not is_tensor and len(shape) == encoding.rank > 0 and shape[0] & (shape[0] - 1) > 0:
        # Older releases write an array of three barriers as `3xi64`, with an encoding of rank 1.
        raise UnassignedError(f"the encoding does not lay out a first dimension of {shape[0]}")
    return shape[len(shape) - encoding.rank :]


def padded_offset(type: ShapedType, offset: Any) -> Any:
    """Where `offset` of the layout is stored, in elements. It may be an array or a bit-vector."""
    encoding = encoding_of(type.encoding)
    padding = encoding.padding if isinstance(encoding, Shared) else ()
    return sum(((offset >> log2(interval)) * pad for interval, pad in padding), offset)


def element_address(type: ShapedType, element: Sequence[int]) -> int | None:
    """Elements from the start of its CTA's buffer; None if shared memory does not hold it."""
    location = layout_of(type).holder(element)
    if location is None or "offset" not in location:
        return None
    return int(padded_offset(type, location["offset"]))


def byte_address(type: ShapedType, element: Sequence[int]) -> int | None:
    address = element_address(type, element)
    return None if address is None else address * _element_bits(type) // 8


def _element_bits(type: ShapedType) -> int:
    """As stored in memory, where nothing takes less than a byte."""
    return max(type.element.width, 8) if isinstance(type.element, ScalarType) else _POINTER_BITS

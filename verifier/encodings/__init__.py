"""What Triton's encodings mean: attribute -> `Encoding` -> `LinearLayout` -> Z3 function."""

from verifier.encodings import amd, distributed, nvidia, shared, tensor_memory
from verifier.encodings.base import Distributed, Encoding, Shared, TensorMemory, encoding_of
from verifier.encodings.errors import (
    IllegalEncodingError,
    NoLayoutError,
    UnassignedError,
    UnknownEncodingError,
)
from verifier.encodings.layout import LinearLayout
from verifier.encodings.lookup import byte_address, element_address, layout_of, padded_offset
from verifier.encodings.obligations import reorder_map
from verifier.encodings.picture import describe_location, ownership_grid
from verifier.encodings.spelling import full_spelling, short_spelling

__all__ = [
    "Distributed",
    "Encoding",
    "IllegalEncodingError",
    "LinearLayout",
    "NoLayoutError",
    "Shared",
    "TensorMemory",
    "UnassignedError",
    "UnknownEncodingError",
    "amd",
    "byte_address",
    "describe_location",
    "distributed",
    "element_address",
    "encoding_of",
    "full_spelling",
    "layout_of",
    "nvidia",
    "ownership_grid",
    "padded_offset",
    "reorder_map",
    "shared",
    "short_spelling",
    "tensor_memory",
]

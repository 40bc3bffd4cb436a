"""The bits of a literal, as either side of the lowering prints it."""

from __future__ import annotations

import struct
from math import isfinite

from verifier.ir.types import ScalarType

_CODES = {"f16": "<e", "bf16": "<f", "f32": "<f", "f64": "<d"}


def literal_bits(text: str, element: ScalarType) -> int | None:
    """The literal's bits; None if the text is no literal, or the float type is not known."""
    try:
        if not element.is_float or text.startswith("0x"):
            number = int(text.lower() == "true") if text.isalpha() else int(text, 0)
            return number % (1 << element.width)
        if element.name not in _CODES:
            return _byte_float(float(text), element.name)
        bits = int.from_bytes(struct.pack(_CODES[element.name], float(text)), "little")
    except (ValueError, OverflowError):
        return None
    # MLIR prints only as many digits as tell two bf16 numbers apart.
    return (bits + 0x8000) >> 16 if element.name == "bf16" else bits


def _byte_float(number: float, name: str) -> int | None:
    """The nearest fp8 number. MLIR prints an infinity or a NaN as its bits."""
    import ml_dtypes
    import numpy as np

    dtype = getattr(ml_dtypes, f"float8_{name[2:].lower()}", None) if name[:2] == "f8" else None
    if dtype is None or not isfinite(number):
        return None
    return int(np.array(number).astype(dtype).view(np.uint8))

"""The bits of a literal, as either side of the lowering prints it."""

from __future__ import annotations

import re
import struct
from math import copysign, isfinite

from verifier.ir.types import ScalarType

_CODES = {"f16": "<e", "bf16": "<f", "f32": "<f", "f64": "<d"}


def literal_bits(text: str, element: ScalarType) -> int | None:
    """None for text that is no literal, and for a float type that is not known."""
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
    """The nearest finite fp8 number. MLIR prints an infinity or a NaN as its bits."""
    found = re.fullmatch(r"f8E([45])M([23])(FN)?(UZ)?", name)
    if not found or not isfinite(number):
        return None
    digits, bias = int(found[2]), (1 << int(found[1]) - 1) - (not found[4])

    def size(bits: int) -> float:
        exponent, fraction = divmod(bits, 1 << digits)
        return (fraction + (bool(exponent) << digits)) * 2.0 ** (max(exponent, 1) - bias - digits)

    nearest = min(range(128), key=lambda bits: abs(size(bits) - abs(number)))
    return nearest | (copysign(1, number) < 0) << 7

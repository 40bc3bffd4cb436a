"""The bits of float constants, without numpy. Only the IEEE types and bf16 are understood."""

from __future__ import annotations

import struct
from math import copysign, frexp, inf, isfinite, ldexp

from verifier.ir.types import ScalarType, Type

_CODES = {"f16": "e", "bf16": "f", "f32": "f", "f64": "d"}


def is_understood(type_: Type | None) -> bool:
    return isinstance(type_, ScalarType) and type_.name in _CODES


def to_bits(number: float, type_: Type | None) -> int:
    """Rounds to nearest, ties to even."""
    name = str(type_)
    try:
        if name == "bf16" and isfinite(number):
            exponent = max(frexp(number)[1], -125) - 8
            number = copysign(ldexp(round(ldexp(number, -exponent)), exponent), number)
        packed = struct.pack("<" + _CODES[name], number)
    except OverflowError:
        packed = struct.pack("<" + _CODES[name], copysign(inf, number))
    return int.from_bytes(packed, "little") >> 16 * (name == "bf16")


def from_bits(bits: int, type_: Type | None) -> float:
    name = str(type_)
    code = "<" + _CODES[name]
    packed = (bits << 16 * (name == "bf16")).to_bytes(struct.calcsize(code), "little")
    number: float = struct.unpack(code, packed)[0]
    return number

"""Numbers as numpy holds them: floats in float64, i1 in bool, all else sign-extended in int64."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from verifier.ir.types import PointerType, ScalarType, Type
from verifier.replay.stops import NotModelledError

Array: TypeAlias = np.ndarray[Any, Any]


class FloatFormat:
    """`specials` is "ieee", "fn" (all ones is NaN), "fnuz" (negative zero is NaN) or "none"."""

    def __init__(self, exponent: int, mantissa: int, bias: int, specials: str = "ieee") -> None:
        self.width = 1 + exponent + mantissa
        self.mantissa = mantissa
        self.bias = bias
        self.specials = specials
        self.epsilon = 2.0**-mantissa
        self.smallest = 2.0 ** (1 - bias - mantissa)

    @cached_property
    def _magnitudes(self) -> Array:
        """Every finite value that is not negative, by its bits. Only for narrow formats."""
        reserved = {"ieee": 1 << self.mantissa, "fn": 1}.get(self.specials, 0)
        exponent, fraction = np.divmod(np.arange(self._sign - reserved), 1 << self.mantissa)
        leading = (exponent > 0) << self.mantissa
        return np.asarray(
            np.ldexp((leading + fraction) * self.smallest, np.maximum(exponent - 1, 0))
        )

    @cached_property
    def _values(self) -> Array:
        positive = np.full(self._sign, np.nan)
        positive[: len(self._magnitudes)] = self._magnitudes
        if self.specials == "ieee":
            positive[len(self._magnitudes)] = np.inf
        values = np.concatenate([positive, -positive])
        if self.specials == "fnuz":
            values[self._sign] = np.nan
        return values

    @property
    def _sign(self) -> int:
        return 1 << self.width - 1

    @cached_property
    def largest(self) -> float:
        if self.specials == "ieee":
            return (2 - self.epsilon) * 2.0**self.bias
        return float(self._magnitudes[-1])

    @property
    def _native(self) -> str:
        return f"float{self.width}"

    def round(self, values: Array, to_integer: Any = np.rint) -> Array:
        """A value that is too large becomes infinite, or the largest if the format has none."""
        if self.width >= 32 and to_integer is np.rint:
            return np.asarray(values).astype(self._native).astype(np.float64)
        step = np.maximum(np.ldexp(self.epsilon, np.frexp(values)[1] - 1), self.smallest)
        rounded = to_integer(values / step) * step
        too_large = abs(rounded) > self.largest
        if too_large.any():
            rounds_outwards = to_integer(np.copysign(0.75, values)) != 0
            is_infinite = np.isinf(values) | rounds_outwards
            limit = np.where(is_infinite & (self.specials == "ieee"), np.inf, self.largest)
            rounded = np.where(too_large, np.copysign(limit, values), rounded)
        return np.asarray(rounded + 0.0 if self.specials == "fnuz" else rounded)

    def decode(self, bits: Array) -> Array:
        if self.width <= 16:
            return np.asarray(self._values[bits & (2 * self._sign - 1)])
        return np.asarray(bits).astype(f"int{self.width}").view(self._native).astype(np.float64)

    def encode(self, values: Array) -> Array:
        if self.width > 16:
            return values.astype(self._native).view(f"int{self.width}").astype(np.int64)
        if self.width == 16:
            # Scaled so that the exponents line up, a float32 holds the bits at its top.
            single = (abs(values) * 2.0 ** (self.bias - 127)).astype(np.float32).view(np.int32)
            magnitude = np.minimum(single >> 23 - self.mantissa, len(self._magnitudes))
        else:
            magnitude = np.searchsorted(self._magnitudes, abs(values))
        bits = magnitude | np.signbit(values) * self._sign
        nan = self._sign if self.specials == "fnuz" else self._sign - 1
        return np.where(np.isnan(values), nan, bits)


FLOATS = {
    "f64": FloatFormat(11, 52, 1023),
    "f32": FloatFormat(8, 23, 127),
    "f16": FloatFormat(5, 10, 15),
    "bf16": FloatFormat(8, 7, 127),
    "f8E5M2": FloatFormat(5, 2, 15),
    "f8E4M3FN": FloatFormat(4, 3, 7, "fn"),
    "f8E5M2FNUZ": FloatFormat(5, 2, 16, "fnuz"),
    "f8E4M3FNUZ": FloatFormat(4, 3, 8, "fnuz"),
    "f8E4M3B11FNUZ": FloatFormat(4, 3, 11, "fnuz"),
    "f4E2M1FN": FloatFormat(2, 1, 1, "none"),
}


@cache
def float_format(element: Type) -> FloatFormat | None:
    if not (isinstance(element, ScalarType) and element.is_float):
        return None
    if element.name not in FLOATS:
        raise NotModelledError(f"the type {element} is not modelled")
    return FLOATS[element.name]


@cache
def width_of(element: Type) -> int:
    if isinstance(element, PointerType):
        return 64
    if not isinstance(element, ScalarType) or not 0 < element.width <= 64:
        raise NotModelledError(f"the type {element} is not modelled")
    return element.width


def size_of(element: Type) -> int:
    """In bytes, in memory."""
    return 1 << ((width_of(element) - 1) // 8).bit_length()


def wrap(numbers: Array, width: int) -> Array:
    if width == 1:
        return np.asarray(numbers if numbers.dtype == bool else numbers & 1 != 0)
    spare = 64 - width
    return np.asarray(numbers.astype(np.int64, copy=False) << spare >> spare)


def as_number(data: Array, width: int, signed: bool) -> Array:
    """The integer that each element's bits stand for."""
    if width == 1:
        return np.asarray(np.where(data, -1 if signed else 1, 0))
    if signed:
        return data
    return data.astype(np.uint64) if width == 64 else np.asarray(data & (1 << width) - 1)


def from_bits(bits: Array, element: Type) -> Array:
    floats = float_format(element)
    return floats.decode(bits) if floats else wrap(bits, width_of(element))


def to_bits(data: Array, element: Type) -> Array:
    floats = float_format(element)
    return floats.encode(data) if floats else data.astype(np.int64, copy=False)


def from_numbers(numbers: Any, element: Type) -> Array:
    """Python numbers, rounded or wrapped to `element`."""
    if floats := float_format(element):
        return floats.round(np.asarray(numbers, np.float64))
    bits = np.asarray(np.asarray(numbers, object) & (1 << 64) - 1).astype(np.uint64)
    return wrap(bits, width_of(element))

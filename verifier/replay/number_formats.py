"""Numbers as numpy holds them: floats in float64, i1 in bool, all else sign-extended in int64."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.types import PointerType, ScalarType, Type
from verifier.replay.stops import NotModelledError

Array: TypeAlias = np.ndarray[Any, Any]


class FloatFormat:
    """A float type, by its name in numpy or `ml_dtypes`. `mantissa` leaves it fewer bits."""

    def __init__(self, name: str, mantissa: int | None = None) -> None:
        if hasattr(np, name):
            info = np.finfo(name)
        else:
            import ml_dtypes

            info = ml_dtypes.finfo(name)  # type: ignore[no-untyped-call]
        self._dtype, self._bits = info.dtype, f"int{8 * info.dtype.itemsize}"
        mantissa = mantissa or int(info.nmant)
        self.width = 1 + int(info.nexp) + mantissa
        self.epsilon = 2.0**-mantissa
        self.smallest = float(info.smallest_normal) * self.epsilon
        top = 2.0 ** (int(info.maxexp) - 1)
        self.largest = min(float(info.max), (2 - self.epsilon) * top)
        self._has_infinity = bool(np.isinf(np.array(np.inf).astype(self._dtype)))
        self._has_negative_zero = bool(np.signbit(np.array(-0.0).astype(self._dtype)))

    def round(self, values: Array, to_integer: Any = np.rint) -> Array:
        """`values` in this format. A format without infinities saturates."""
        if self.width >= 32 and to_integer is np.rint:
            return np.asarray(values).astype(self._dtype).astype(np.float64)
        # A cast of ml_dtypes will not do: it rounds twice (through float32), has one rounding
        # mode, and gives NaN where the hardware saturates.
        step = np.maximum(np.ldexp(self.epsilon, np.frexp(values)[1] - 1), self.smallest)
        rounded = to_integer(values / step) * step
        too_large = abs(rounded) > self.largest
        if too_large.any():
            rounds_outwards = to_integer(np.copysign(0.75, values)) != 0
            is_infinite = np.isinf(values) | rounds_outwards
            limit = np.where(is_infinite & self._has_infinity, np.inf, self.largest)
            rounded = np.where(too_large, np.copysign(limit, values), rounded)
        return np.asarray(rounded if self._has_negative_zero else rounded + 0.0)

    def decode(self, bits: Array) -> Array:
        own = np.asarray(bits & 0xF if self.width == 4 else bits).astype(self._bits)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return own.view(self._dtype).astype(np.float64)

    def encode(self, values: Array) -> Array:
        """The bits of values that the format holds exactly."""
        bits = np.asarray(values).astype(self._dtype).view(self._bits).astype(np.int64)
        return bits if self.width > 16 else bits & (1 << self.width) - 1


_FLOATS = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f4E2M1FN": "float4_e2m1fn",
}


@cache
def format_named(name: str) -> FloatFormat:
    """The format of the float type that has this name in MLIR."""
    if name not in _FLOATS:
        raise NotModelledError(f"the type {name} is not modelled")
    return FloatFormat(_FLOATS[name])


@cache
def float_format(element: Type) -> FloatFormat | None:
    return format_named(str(element)) if element.is_float else None


@remembered()
def width_of(element: Type) -> int:
    if isinstance(element, PointerType):
        return 64
    if not isinstance(element, ScalarType) or not 0 < element.width <= 64:
        raise NotModelledError(f"the type {element} is not modelled")
    return element.width


def dtype_of(element: Type) -> type:
    """The type in which numpy holds these numbers."""
    return np.float64 if float_format(element) else np.bool if width_of(element) == 1 else np.int64


def size_of(element: Type) -> int:
    """How many bytes an element takes in memory."""
    return 1 << ((width_of(element) - 1) // 8).bit_length()


def wrap(numbers: Array, width: int) -> Array:
    """The low `width` bits of each integer, sign-extended."""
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
    if type(numbers) is int and width_of(element) > max(numbers.bit_length(), 1):
        return np.asarray(numbers, np.int64)
    bits = np.asarray(np.asarray(numbers, object) & (1 << 64) - 1).astype(np.uint64)
    return wrap(bits, width_of(element))

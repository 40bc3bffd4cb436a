"""Integers of a fixed width, in two's complement."""

from typing import Any


def signed(number: int, width: int) -> int:
    """The low `width` bits as a signed number. True, as an `i1`, is -1."""
    half = 1 << width >> 1
    return (number + half & (1 << width) - 1) - half


def signed_limits(width: int) -> tuple[int, int]:
    """The least and the greatest signed number."""
    return -(1 << width - 1), (1 << width - 1) - 1


def truncated_quotient(dividend: Any, divisor: Any) -> Any:
    """The quotient rounded towards zero, of two integers or of numpy's arrays of them."""
    is_rounded_away = (dividend % divisor != 0) & ((dividend < 0) != (divisor < 0))
    return dividend // divisor + is_rounded_away

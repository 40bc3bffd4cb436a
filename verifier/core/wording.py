"""Phrases that messages and reports share."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def place(file: str, line: int | None) -> str:
    return file if line is None else f"{file}:{line}"


def first_few(names: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def spell_shape(shape: Sequence[int]) -> str:
    """Such as `16x32`."""
    return "x".join(map(str, shape))

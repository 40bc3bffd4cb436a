"""What is known of all the elements of one integer or pointer value.

For `16 * n + tl.arange(0, 8)`, setting bit 0, 1 or 2 of an element's index adds 1, 2 or 4. Those
are the *steps*. Without them, what is left is a multiple of 16. Triton's contiguity is a run of
steps 1, 2, 4..., and its constancy a run of steps 0.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from verifier.core.integers import signed, signed_limits

Steps = tuple[int | None, ...]


class Fact(NamedTuple):
    """What holds of all elements of a value.

    steps:     what setting each bit of the index adds to the element, modulo its width, or None
    zeros:     each element, less its known steps, is `residue` modulo `1 << zeros`
    low, high: bound each element, read as signed
    is_exact:  the steps also hold between the signed numbers, since no step wraps
    """

    width: int
    steps: Steps
    zeros: int
    residue: int
    low: int
    high: int
    is_exact: bool

    @property
    def constant(self) -> int | None:
        return self.low if self.low == self.high else None

    @property
    def common_zeros(self) -> int:
        """How many low bits are zero in every element."""
        plain = self.with_steps_on(())
        return min(plain.zeros, trailing_zeros(plain.residue, self.width))

    def with_steps_on(self, bits: Container[int]) -> Fact:
        """The fact without the steps of the other bits. Those that are 0 stay."""
        steps = [step if bit in bits or step == 0 else None for bit, step in enumerate(self.steps)]
        return self.with_only(steps)

    def with_only(self, steps: Iterable[int | None]) -> Fact:
        """The fact with these `steps`, each of which is its own or None."""
        kept = tuple(steps)
        lost = [old for old, new in zip(self.steps, kept, strict=True) if old and new is None]
        zeros = min([self.zeros, *(trailing_zeros(step, self.width) for step in lost)])
        return self._replace(steps=kept, zeros=zeros, residue=self.residue % (1 << zeros))

    def within(self, low: int, high: int) -> Fact:
        """The fact with these bounds too, unless no number meets both."""
        low, high = max(low, self.low), min(high, self.high)
        return fact_of(*self._replace(low=low, high=high)) if low <= high else self


class LowPart(NamedTuple):
    """The low bits of the elements lie within `least` and `most`.

    Along the index `bits`, nothing else changes: no step carries out of the low bits.
    """

    bits: frozenset[int]
    least: int
    most: int


def trailing_zeros(number: int, width: int) -> int:
    return min((number & -number).bit_length() - 1, width) if number else width


def fact_of(
    width: int,
    steps: Iterable[int | None],
    zeros: int = 0,
    residue: int = 0,
    low: int | None = None,
    high: int | None = None,
    is_exact: bool = False,
) -> Fact:
    """A fact in its normal form. Bounds that do not fit the width mean that elements may wrap."""
    given, (least, most), zeros = tuple(steps), signed_limits(width), min(zeros, width)
    wrapped = tuple(step and signed(step, width) for step in given)
    if low is None or high is None or not least <= low <= high <= most:
        low, high, is_exact = least, most, False
    if zeros == width and all(step == 0 for step in wrapped):
        low = high = signed(residue, width)
    if low == high:
        return Fact(width, (0,) * len(given), width, low % (1 << width), low, high, True)
    is_exact = (is_exact and wrapped == given) or high - low <= most or not any(wrapped)
    return Fact(width, wrapped, zeros, residue % (1 << zeros), low, high, is_exact)


def constant_fact(number: int, width: int, bits: int) -> Fact:
    return fact_of(width, (0,) * bits, width, number)


def unknown_fact(width: int, bits: int) -> Fact:
    return fact_of(width, (None,) * bits)


def table_fact(numbers: tuple[int, ...], width: int, bits: int) -> Fact:
    """The fact of a constant, which gives one number for all elements or one for each."""
    if len(numbers) == 1:
        return constant_fact(numbers[0], width, bits)
    steps: list[int | None] = []
    for bit in range(bits):
        clear = (index for index in range(len(numbers)) if not index >> bit & 1)
        found = {numbers[index | 1 << bit] - numbers[index] for index in clear}
        steps.append(found.pop() if len(found) == 1 else None)
    known = sum(1 << bit for bit, step in enumerate(steps) if step is not None)
    rests = [number - numbers[0] for index, number in enumerate(numbers) if not index & known]
    zeros = min(trailing_zeros(rest, width) for rest in rests)
    return fact_of(width, steps, zeros, numbers[0], min(numbers), max(numbers), True)


def shared_zeros(*facts: Fact) -> list[int | None]:
    """The steps of any function of the operands' elements: 0 where none of them changes."""
    columns = zip(*(fact.steps for fact in facts), strict=True)
    return [0 if all(step == 0 for step in column) else None for column in columns]


def low_part(fact: Fact, size: int) -> LowPart | None:
    """The part below `1 << size`, if it is known and no sum of steps carries out of it."""
    if size > fact.zeros:
        return None
    small = {bit: step for bit, step in enumerate(fact.steps) if step and step % (1 << size)}
    start = fact.residue % (1 << size)
    least = start + sum(step for step in small.values() if step < 0)
    most = start + sum(step for step in small.values() if step > 0)
    if least < 0 or most >> size:
        return None
    still = (bit for bit, step in enumerate(fact.steps) if step == 0)
    return LowPart(frozenset((*small, *still)), least, most)


def low_parts(fact: Fact, largest: int) -> Iterator[LowPart]:
    """The low parts of up to `largest` bits. The sign is never among them."""
    sizes = range(min(largest, fact.zeros, fact.width - 1) + 1 if any(fact.steps) else 1)
    return (part for size in sizes if (part := low_part(fact, size)))


def steady_bits(fact: Fact, largest: int) -> set[int]:
    """The bits of the index along which the elements change only in their `largest` low bits."""
    return {bit for part in low_parts(fact, largest) for bit in part.bits}


def either(first: Fact, second: Fact, varying: Container[int] = ()) -> Fact:
    """What holds of a value that is one of two. The choice may change along the `varying` bits."""
    steps = [
        one if one == other and bit not in varying else None
        for bit, (one, other) in enumerate(zip(first.steps, second.steps, strict=True))
    ]
    first, second = first.with_only(steps), second.with_only(steps)
    apart = trailing_zeros(first.residue - second.residue, first.width)
    zeros, is_exact = min(first.zeros, second.zeros, apart), first.is_exact and second.is_exact
    low, high = min(first.low, second.low), max(first.high, second.high)
    return fact_of(first.width, steps, zeros, first.residue, low, high, is_exact)

"""Concrete values of integer terms. Most pairs that differ do so everywhere, and this shows it.

A load gives a hash of its address, and any other op that is not arithmetic one fixed number.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import TypeAlias

from verifier.ir.types import PointerType
from verifier.ops.index_maps import ONE
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.folding import on_integers
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.terms import Term, is_integer, stride_of, width_of
from verifier.prover.kernel.theorems import Facts
from verifier.prover.symbolic.hazards import Hazard, Risk

Iterations: TypeAlias = tuple[int, ...]  # by level
_SAMPLES, _DEEPEST_NEST, _MOST_ITERATIONS, _MOST_VALUES = 6, 64, 40, 30_000


class Sample:
    """One input. `arguments` has the integer arguments that were asked for, by position.

    Those are multiples of 16, unless it `is_small`, so that its loops end soon.
    """

    def __init__(self, seed: int, is_small: bool = False) -> None:
        self._is_small = is_small
        self._seed, self._values = seed, dict[tuple[Term, int, Iterations], int | None]()
        self.index = Random(seed).getrandbits(128)
        self.iterations: Iterations = ((1, 0, 2)[seed % 3],) * _DEEPEST_NEST
        self.arguments: dict[int, int] = {}

    def of(self, term: Term) -> int | None:
        return self.value(term, self.index, self.iterations)

    def value(self, term: Term, index: int, iterations: Iterations) -> int | None:
        """The bits of an element, or None for poison, a float or too much work."""
        key = term, index & term.bits, iterations[: term.loops.bit_length()]
        if key not in self._values:
            if len(self._values) > _MOST_VALUES or not is_integer(term.head.type):
                return None
            value = self._value(term, index, iterations)
            self._values[key] = value and value & (1 << width_of(term.head.type)) - 1
        return self._values[key]

    def _value(self, term: Term, index: int, iterations: Iterations) -> int | None:
        head, args = term.head, term.args
        if isinstance(head, heads.Constant):
            return head.bits
        if isinstance(head, heads.View):
            bits = (index >> wire & 1 if wire >= 0 else wire == ONE for wire in head.wiring)
            return self.value(args[0], sum(bit << n for n, bit in enumerate(bits)), iterations)
        if isinstance(head, heads.Index):
            return index & term.bits
        if isinstance(head, heads.Iteration):
            return iterations[head.level]
        if isinstance(head, heads.Carried):
            if (done := iterations[head.level]) > _MOST_ITERATIONS:
                return None
            earlier = moved(iterations, head.level, max(done - 1, 0))
            return self.value(args[bool(done)], index, earlier)
        if isinstance(head, heads.At | heads.Select):
            if (first := self.value(args[0], index, iterations)) is None:
                return None
            if isinstance(head, heads.Select):
                return self.value(args[1 if first else 2], index, iterations)
            return self.value(args[1], index, moved(iterations, head.level, first))
        if isinstance(head, heads.Load):
            address = self.value(args[0], index, iterations)
            return address and (address * 0x9E3779B1 >> 7) % 29 + self._seed
        if isinstance(head, heads.Trips) or (is_interpreted(term) and args):
            values = [self.value(arg, index, iterations) for arg in args]
            return None if None in values else _computed(term, [value or 0 for value in values])
        return (
            None
            if isinstance(head, heads.Poison | heads.Stops | heads.Fold)
            else self._chosen(term)
        )

    def _chosen(self, term: Term) -> int:
        head = term.head
        if isinstance(head, heads.Argument):
            if isinstance(head.type, PointerType):
                return head.position + 1 << 40
            random = Random(self._seed << 16 | head.position)
            number = random.randrange(1, 40 - self._seed * 6) * 16
            number = random.randrange(11, 24) if self._is_small else number
            number = random.randrange(2) if width_of(head.type) == 1 else number
            self.arguments[head.position] = number
            return number
        if isinstance(head, heads.Grid):
            return head.least * 3 + (self._seed + 1) % 3
        return 1 if isinstance(head, heads.Passed) else self._seed + 1


def _computed(term: Term, values: list[int]) -> int | None:
    head, widths = term.head, [width_of(arg.head.type) for arg in term.args]
    signed = [value - (value >> w - 1 << w) for value, w in zip(values, widths, strict=True)]
    if isinstance(head, heads.Scalar):
        return on_integers(head.op, widths[0], signed if head.op.signed else values)
    if isinstance(head, heads.Trips):
        lower, upper, step = values if head.is_unsigned else signed
        return max(-((lower - upper) // step), 0) if step > 0 else None
    return values[0] + signed[1] * stride_of(head.type)


def moved(iterations: Iterations, level: int, done: int) -> Iterations:
    return (*iterations[:level], done, *iterations[level + 1 :])


class Samples:
    def __init__(self, terms: Terms, hazards: Sequence[Hazard]) -> None:
        self._terms, self._hazards = terms, hazards
        self.first = Sample(0)
        self.varied = [Sample(seed // 2, is_small=seed % 2 == 0) for seed in range(_SAMPLES)]

    @cached_property
    def allowed(self) -> list[Sample]:
        """Those that keep all that the before promises of its arguments."""
        promises = [hazard.term for hazard in self._hazards if hazard.risk is Risk.PROMISE]
        samples = [self.first, *map(Sample, range(1, _SAMPLES))]
        return [sample for sample in samples if all(map(sample.of, promises))]

    def tell_apart(self, a: Term, b: Term, facts: Facts, hints: list[dict[int, int]]) -> bool:
        """Whether the two differ on an input that meets the facts. That goes into `hints`."""
        for sample in self.allowed if is_integer(a.head.type) else ():
            old, new = sample.of(a), sample.of(b)
            if old is not None and new is not None and old != new and all(map(sample.of, facts)):
                if sample.arguments and sample.arguments not in hints:
                    hints.append(dict(sample.arguments))
                return True
        return False

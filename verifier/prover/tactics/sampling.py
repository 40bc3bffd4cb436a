"""Concrete values of integer terms. Most pairs that differ do so everywhere, and this shows it.

A load gives a hash of its address, and any other op that is not arithmetic one fixed number.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple, TypeAlias

from verifier.core.caches import remembered
from verifier.ir.types import PointerType
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, op_of
from verifier.prover.kernel.folding import on_integers
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.terms import (
    Term,
    are_constants,
    constant,
    is_integer,
    stride_of,
    unsigned_value,
    width_of,
)
from verifier.prover.kernel.theorems import Facts
from verifier.prover.symbolic.hazards import Hazard, Risk

Iterations: TypeAlias = tuple[int, ...]  # by level
_DEEPEST_NEST, _MOST_ITERATIONS, _MOST_VALUES = 64, 40, 30_000
_TABLE_BYTES = 32  # a loaded number stays as small as an argument, or offsets would overflow
POISON = -1


class _Plan(NamedTuple):
    """An argument is one of `sizes` times its promised divisor. Loops are in these iterations.

    Loaded numbers grow by `rise` for each byte of their address, as a table of offsets does.
    """

    sizes: range
    program: int
    outermost: int
    inner: int
    rise: int = 0


_PLANS = (
    _Plan(range(11, 24), 1, 1, 1),
    _Plan(range(300, 900), 2, 1, 0),
    _Plan(range(2, 7), 0, 0, 0),
    _Plan(range(30, 64), 2, 2, 2),
    _Plan(range(1, 3), 0, 0, 0),
    _Plan(range(300, 900), 1, 0, 1, rise=101),
    _Plan(range(3, 12), 37, 1, 1),  # a late program, whose id is not its own remainder
)
_INDICES = [Random(seed).getrandbits(128) for seed in range(len(_PLANS))]


class Sample:
    """One input. `arguments` has the integer arguments that were asked for, by position."""

    def __init__(self, seed: int, divisors: Mapping[Term, int]) -> None:
        self._seed, self._plan, self._divisors = seed, _PLANS[seed], divisors
        self._values: dict[tuple[Term, int, Iterations], int | None] = {}
        self.index = _INDICES[seed]
        self.iterations: Iterations = (self._plan.outermost, *[self._plan.inner] * _DEEPEST_NEST)
        self.arguments: dict[int, int] = {}

    def holds(self, condition: Term) -> bool:
        return self.of(condition) == 1

    def of(self, term: Term) -> int | None:
        return self.value(term, self.index, self.iterations)

    def value(self, term: Term, index: int, iterations: Iterations) -> int | None:
        """The bits of an element, `POISON`, or None for a float or too much work."""
        key = term, index & term.bits, iterations[: term.loops.bit_length()]
        if key not in self._values:
            if len(self._values) > _MOST_VALUES or not is_integer(term.head.type):
                return None
            self._values[key] = self._value(term, index, iterations)
        return self._values[key]

    def _value(self, term: Term, index: int, iterations: Iterations) -> int | None:
        head, args = term.head, term.args
        if isinstance(head, heads.Constant):
            return head.bits
        if isinstance(head, heads.View):
            bits = (index >> wire & 1 if wire >= 0 else wire == ONE for wire in head.wiring)
            return self.value(args[0], sum(bit << n for n, bit in enumerate(bits)), iterations)
        if isinstance(head, heads.Index):
            return index & term.bits & (1 << width_of(head.type)) - 1
        if isinstance(head, heads.Iteration):
            return iterations[head.level]
        if isinstance(head, heads.Carried):
            if (done := iterations[head.level]) > _MOST_ITERATIONS:
                return None
            earlier = moved(iterations, head.level, max(done - 1, 0))
            return self.value(args[bool(done)], index, earlier)
        if isinstance(head, heads.At | heads.Select):
            if (first := self.value(args[0], index, iterations)) in (None, POISON):
                return first
            if isinstance(head, heads.Select):
                return self.value(args[1 if first else 2], index, iterations)
            return self.value(args[1], index, moved(iterations, head.level, first))
        if isinstance(head, heads.Load):
            if (address := self.value(args[0], index, iterations)) in (None, POISON):
                return address
            noise = (address * 0x9E3779B1 >> 7) % 29 + self._seed
            return noise + address % _TABLE_BYTES * self._plan.rise & (1 << width_of(head.type)) - 1
        if isinstance(head, heads.Trips) or (is_interpreted(term) and args):
            values = [self.value(arg, index, iterations) for arg in args]
            if None in values or POISON in values:
                return POISON if POISON in values else None
            value = _computed(term, [value or 0 for value in values])
            return None if value is None else value & (1 << width_of(head.type)) - 1
        if isinstance(head, heads.Poison):
            return POISON
        return (
            None
            if isinstance(head, heads.Stops | heads.Fold)
            else self._chosen(term) & (1 << width_of(head.type)) - 1
        )

    def _chosen(self, term: Term) -> int:
        head = term.head
        if isinstance(head, heads.Argument):
            if isinstance(head.type, PointerType):
                return head.position + 1 << 40
            number = _size(self._seed, head.position) * self._divisors.get(term, 1)
            self.arguments[head.position] = number
            return number
        if isinstance(head, heads.Grid):
            return head.least * 3 + self._plan.program
        return 1 if isinstance(head, heads.Passed | heads.Permitted) else self._seed + 1


@remembered(4096)
def _size(seed: int, position: int) -> int:
    return Random(seed << 16 | position).choice(_PLANS[seed].sizes)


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
    """The inputs for one proof. The `allowed` ones keep all that the before promises."""

    def __init__(self, hazards: Sequence[Hazard]) -> None:
        self._promises = [hazard.term for hazard in hazards if hazard.risk is Risk.PROMISE]
        masked = (term.args[0] for term in self._promises if op_of(term) is EQUAL)
        low_bits = (term.args for term in masked if op_of(term) is scalars.AND)
        self.divisors = {x: unsigned_value(mask) + 1 for x, mask in low_bits if are_constants(mask)}

    @cached_property
    def every(self) -> list[Sample]:
        return [Sample(seed, self.divisors) for seed in range(len(_PLANS))]

    @cached_property
    def allowed(self) -> list[Sample]:
        return list(filter(self.allows, self.every))

    def allows(self, sample: Sample) -> bool:
        return all(map(sample.holds, self._promises))

    def tell_apart(self, a: Term, b: Term, facts: Facts, hints: list[dict[int, int]]) -> bool:
        """Whether the two differ on an input that meets the facts. That goes into `hints`."""
        for sample in self.allowed if is_integer(a.head.type) else ():
            old, new = sample.of(a), sample.of(b)
            if old not in (None, POISON, new) and new is not None and all(map(sample.holds, facts)):
                if sample.arguments and sample.arguments not in hints:
                    hints.append(dict(sample.arguments))
                return True
        return False

    def constant_of(self, term: Term) -> Term | None:
        """The value that the term has on every input that gives it one."""
        values = {value for x in self.every if (value := x.of(term)) is not None} - {POISON}
        return constant(values.pop(), term.head.type) if len(values) == 1 else None

    def lead(self, old: Term, new: Term, level: int, most: int) -> int:
        """By how many iterations `new` starts ahead of `old`, on the longest loops. Or else 0."""
        leads = [0]
        for sample in self.every:
            start = sample.value(new, sample.index, moved(sample.iterations, level, 0))
            for ahead in range(most if start not in (None, POISON) else 0):
                if sample.value(old, sample.index, moved(sample.iterations, level, ahead)) == start:
                    leads.append(ahead)
                    break
        return max(leads)

    def always_differ(self, a: Term, b: Term) -> bool:
        values = [(sample.of(a), sample.of(b)) for sample in self.every]
        known = [pair for pair in values if None not in pair and pair[0] != POISON]
        return bool(known) and all(old != new for old, new in known)

    def agree(self, a: Term, b: Term, facts: Facts) -> bool | None:
        """Whether the two are equal on the first input that meets the facts and gives them values.

        With no such input, it is true if they are equal on all others, and else not known.
        """
        others = set()
        for sample in self.every:
            if {None, POISON}.isdisjoint(values := (sample.of(a), sample.of(b))):
                if all(map(sample.holds, facts)):
                    return values[0] == values[1]
                others.add(values[0] == values[1])
        return others == {True} or None

"""Inputs worth trying, in a fixed order.

The usual ones are what a kernel is meant for. The swept ones have the trip counts at which a
pipeline fills, wraps and drains. The others are drawn from the tiles' sizes, the constants in the
IR and their neighbours.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from math import inf, nan
from random import Random

from verifier.ir.attributes import Real
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import I64, PointerType, ScalarType, TensorType, Type
from verifier.ops.functions import FunctionParameter
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.on_tensors import (
    Constant,
    Map,
    MatrixProduct,
    Rounding,
    UnpackFp4,
    scalar_of,
)
from verifier.ops.scalars import SCALARS
from verifier.replay.arguments import KernelInput, Number
from verifier.replay.dataflow import argument_uses
from verifier.replay.number_formats import float_format, from_bits, from_numbers
from verifier.replay.terms import ReplayTerms
from verifier.replay.trip_counts import (
    deepest_ring,
    loop_arguments,
    reshapes_loops,
    suggested_trips,
)

# Patterns have prime lengths, so that no stride or tile size lines up with them.
_PERIODS = (251, 127, 509)
_LARGEST_SIZE = 2**16
_LARGEST_INDEX = 2**31
_MOST_LANDMARKS = 8
_USUAL_INPUTS = 4
_LEAST_DEPTH = 2  # of a pipeline that keeps its stages in registers
_MOST_LOOPS_SWEPT = 3
_MAXIMA = {SCALARS[name] for name in ("maxnumf", "maximumf", "maxsi")}
_PALETTES = ("wide", "positive", "small", "uniform", "near", "spread", "holes", "wild")
_EIGHTHS = [n / 8 for n in range(-12, 13)]
_FLOATS = {
    "wide": [n / 64 for n in range(-100, 101)],
    "positive": [n / 32 for n in range(4, 64)],
    "small": _EIGHTHS,
    "negative": [-n / 32 for n in range(4, 64)],
    "fine": [n / 61 for n in range(-100, 101)],  # these fill every format's mantissa
    "holes": [n / 64 for n in range(1000)],
    "spread": [n * 160 for n in _EIGHTHS],
    "wild": [*_EIGHTHS, *_EIGHTHS, 100.0, -1000.0, 1e-3, inf, -inf, nan],
}


class CandidateInputs:
    """Makes the inputs of one function. A *palette* is the kind of numbers that fill a buffer."""

    def __init__(
        self,
        modules: Sequence[Module],
        function: Op,
        parameters: list[FunctionParameter],
        terms: ReplayTerms,
    ) -> None:
        self._modules = modules
        self._parameters = parameters
        self._may_overlap, self._may_overflow = terms.may_overlap, terms.may_overflow
        self._forms = [form for module in modules for form in module.forms]
        tensors = [
            t for form in self._forms for t in form.result_types if isinstance(t, TensorType)
        ]
        self._sizes = sorted({n for type_ in tensors for n in type_.shape if n > 1}) or [8]
        self._loops = loop_arguments(modules[0], function)
        self._uses = argument_uses(modules[0], function)

    def usual(self) -> list[KernelInput]:
        """Full tiles, ragged tiles, tiny sizes, and uniform data, which is cheap at any size."""
        return list(map(self._input, range(_USUAL_INPUTS)))

    def hinted(self, hints: Sequence[Mapping[int, int]]) -> Iterator[KernelInput]:
        distinct = [hint for at, hint in enumerate(hints) if hint not in hints[:at]]
        for seed in range(3) if hints else ():
            given = self._input(seed)
            yield from (self._hinted(given, hint) for hint in distinct)

    def extreme(self) -> list[KernelInput]:
        """Full tiles of the numbers that show a changed conversion, or a new maximum's seed."""
        sides = self._modules[0], self._modules[-1]
        old, new = map(_conversions, sides)
        palettes = ["wild"] * bool(new - old) + ["fine"] * (old != new)
        palettes += ["negative"] * (_maxima(sides[1]) > _maxima(sides[0]))
        return [self._input(0, palette) for palette in palettes]

    def swept(self) -> Iterator[KernelInput]:
        for seed, (position, trips, others) in enumerate(self._trip_counts()):
            yield self._with_trips(self._input(seed % 2), position, trips, others)

    def drawn(self) -> Iterator[KernelInput]:
        return map(self._input, count(_USUAL_INPUTS))

    def _trip_counts(self) -> Iterator[tuple[int, int, int]]:
        """An argument that ends a loop, that loop's trips, and the trips of the other loops."""
        before, after = self._modules[0], self._modules[-1]
        is_reshaped = reshapes_loops(before, after)
        depth = max(deepest_ring(after), _LEAST_DEPTH * is_reshaped)
        ends = list(self._loops.ends.items())[:_MOST_LOOPS_SWEPT]
        yield from ((position, 0, 2) for position, _ in ends)
        longest = 2 * depth + 3
        for position, rate in ends:
            suggested = [trips + depth + 2 for trips in suggested_trips(before, after, rate)]
            for trips in sorted({longest, *(n for n in suggested if n > longest)} - {3}):
                yield position, trips, 1
        for position, _ in ends[:1] if is_reshaped else ():
            yield from ((position, trips, 1) for trips in (*range(4, depth + 3), -1))

    def _with_trips(self, given: KernelInput, swept: int, trips: int, others: int) -> KernelInput:
        numbers = list(given.numbers)
        # A size that no loop ends at must not mask off the later trips.
        for position in self._uses.sizes - self._uses.unit_strides if trips > 3 else ():
            if self._parameters[position].is_scalar and isinstance(numbers[position][0], int):
                size = min(self._sizes[-1] * trips, _LARGEST_SIZE // 4)
                numbers[position] = (size + -size % self._parameters[position].divisor,)
        for position, rate in self._loops.ends.items():
            value = rate * (trips if position == swept else others)
            numbers[position] = (value + -value % self._parameters[position].divisor,)
        for position in self._loops.steps:
            numbers[position] = (self._parameters[position].divisor,)
        for position in self._loops.starts:
            numbers[position] = (0,)
        if trips < 0 and self._loops.starts:  # the same trips, with no negative argument
            numbers[swept] = (0,)
            for position in self._loops.starts:
                numbers[position] = (self._parameters[position].divisor,)
        return given._replace(
            numbers=tuple(numbers),
            program_id=(0, 0, 0),
            num_programs=(1, 1, 1),
            trips=max(trips, 0),
        )

    def _hinted(self, given: KernelInput, hint: Mapping[int, int]) -> KernelInput:
        numbers = list(given.numbers)
        for position, parameter in enumerate(self._parameters):
            if position in hint and isinstance(parameter.type, ScalarType):
                value = from_bits(from_numbers(hint[position], I64), parameter.type)
                numbers[position] = (value.item(),)
        return given._replace(numbers=tuple(numbers))

    def _input(self, seed: int, palette: str | None = None) -> KernelInput:
        random = Random(seed)
        palette = palette or _PALETTES[seed % len(_PALETTES)]
        numbers: list[tuple[Number, ...]] = []
        for position, parameter in enumerate(self._parameters):
            if parameter.is_scalar:
                numbers.append((self._scalar(position, seed, random),))
            else:
                its = random.choice(_PALETTES) if seed >= 16 and seed % 3 == 0 else palette
                # Loaded integers are often lengths or indices.
                if seed > 7 and seed % 3 == 1 and not float_format(parameter.element):
                    its = random.choice(("positive", "sizes"))
                numbers.append(self._pattern(parameter, its, _PERIODS[seed % 3], random))
        if seed % 16 == 8:
            self._cancel(numbers, random)
        x, y, z = (random.choice((0, 0, 1, 2)) if seed > 2 else seed % 2 for _ in range(3))
        more = [random.choice((1, 1, 2)) for _ in range(3)]
        aliases = self._aliases(random) if self._may_overlap and seed % 5 == 4 else {}
        return KernelInput(
            tuple(numbers), aliases, (x, y, z), (x + more[0], y + more[1], z + more[2])
        )

    def _cancel(self, numbers: list[tuple[Number, ...]], random: Random) -> None:
        """Give floats the values by which `(x + big) - big` rounds `x` to an integer."""
        elements = enumerate(parameter.element for parameter in self._parameters)
        formats = {at: each for at, element in elements if (each := float_format(element))}
        floats = list(formats)[1:]
        scalars = [at for at in floats if self._parameters[at].is_scalar]
        sign = 1
        for at in scalars or floats:
            numbers[at] = (sign * 1.5 / formats[at].epsilon,)
            sign = -sign if random.random() < 0.8 else sign

    def _scalar(self, position: int, seed: int, random: Random) -> Number:
        parameter = self._parameters[position]
        if parameter.type.is_float:
            usual = (0.375, 1.25, 0.0625, -1.5)
            return (
                random.choice((*usual, 0.0, inf, nan, *self._floats))
                if seed > 7
                else usual[seed % 4]
            )
        tile, loops = self._sizes[-1], self._loops
        if position in loops.ends:
            value = self._loop_end(position, seed, random)
        elif position in loops.starts or position in loops.steps:
            value = (position in loops.steps) + (seed % 2 if seed < 8 else random.randrange(-1, 4))
        elif seed < _USUAL_INPUTS:
            value = (tile + 16 * position, tile + tile // 2 + 1, 3, tile - tile // 4)[seed]
        elif seed % 4 == 1 and random.random() < 0.7:
            value = tile * random.choice((1, 1, 2))
        else:
            value = self._integer(random)
        if position in self._uses.unit_strides:
            return 1
        if position in self._uses.strides:
            return abs(value) + -abs(value) % max(parameter.divisor, 16)
        return value + -value % parameter.divisor

    def _loop_end(self, position: int, seed: int, random: Random) -> int:
        """Only the deepest loop makes many trips, as the others multiply its work."""
        rate, is_deepest = self._loops.ends[position], position == next(iter(self._loops.ends))
        if seed < _USUAL_INPUTS:
            first = 2 * rate if len(self._loops.ends) < 3 or is_deepest else rate
            ragged = (3 if is_deepest else 1) * rate - rate // 4
            return (first, ragged, min(3, 2 * rate), rate)[seed]
        if random.random() < 0.15:
            return self._integer(random)
        trips = random.choice((0, 1, 1, 2, 2, 3, 4, 5) if is_deepest else (1, 1, 1, 2, 2, 3))
        return trips * rate - random.randrange(rate) * (seed % 4 != 1)

    def _integer(self, random: Random) -> int:
        kind = random.random()
        if kind < 0.35:
            return random.choice((0, 1, 1, 2, 3, 4, 5, 7, -1, -2))
        if kind < 0.55:
            return random.choice(self._sizes) * random.choice((1, 1, 2, 3))
        if kind < 0.7:
            return random.randrange(2 * random.choice(self._sizes))
        if kind > 0.97 and self._may_overflow:
            return random.choice((2**31 - 1, -(2**31), 2**30, 2**16))
        near = [n for n in self._integers if self._may_overflow or abs(n) < _LARGEST_SIZE]
        return random.choice(near or self._sizes) + random.choice((-1, 0, 0, 1))

    def _pattern(
        self, parameter: FunctionParameter, palette: str, period: int, random: Random
    ) -> tuple[Number, ...]:
        choices: Sequence[Number]
        if float_format(parameter.element):
            choices = _FLOATS.get(palette, _FLOATS["positive"])
            if palette == "near":
                choices = _EIGHTHS + self._floats * 4
        elif palette != "wide" and self._has_scales and parameter.element is ScalarType("i8"):
            choices = range(123, 131)
        else:
            choices = {
                "wide": range(-1000, 1001),
                "small": range(-4, 9),
                "negative": range(-100, 0),
                "holes": (0, 0, 1),
                "spread": range(1000),
                "sizes": [n * size for size in self._sizes for n in (1, 2)],
                "near": [n + step for n in (0, *self._integers) for step in (-1, 0, 1)],
                "wild": [*range(-9, 10), 2**31 - 1, -(2**31), 2**15, 2**24 + 1, 255, 2**63 - 1],
            }.get(palette) or range(self._sizes[0] if palette == "positive" else 2, 0, -1)
        numbers = random.choices(choices, k=1 if palette == "uniform" else period)
        if palette == "holes" and float_format(parameter.element):
            run = random.choice((2, 8, 32))
            numbers = [n if at // run % 2 else nan for at, n in enumerate(numbers)]
        return tuple(numbers)

    def _aliases(self, random: Random) -> dict[int, tuple[int, int]]:
        pointers = [
            position
            for position, parameter in enumerate(self._parameters)
            if isinstance(parameter.type.scalar, PointerType)
        ]
        if len(pointers) < 2:
            return {}
        owner, *others = random.sample(pointers, random.choice((2, len(pointers))))
        return {
            other: (owner, max(self._parameters[other].divisor, 8) * random.choice((0, 0, 0, 1)))
            for other in sorted(others)
        }

    @cached_property
    def _has_scales(self) -> bool:
        """Whether bytes may be exponents, of which only those near 127 give usual numbers."""
        return any(
            isinstance(work, UnpackFp4) or (isinstance(work, MatrixProduct) and work.a.format)
            for work in map(work_of, self._forms)
        )

    @cached_property
    def _integers(self) -> list[int]:
        return sorted({n for n in _constants(self._forms) if isinstance(n, int)})

    @cached_property
    def _floats(self) -> list[float]:
        return sorted({n for n in _constants(self._forms) if isinstance(n, float)})


def changed_integers(before: Module, after: Module) -> list[int]:
    """A few of the constants that only one side has, with their neighbours."""
    old, new = ({n for n in _constants(m.forms) if isinstance(n, int)} for m in (before, after))
    changed = [n for n in sorted(old ^ new) if 0 <= n < _LARGEST_INDEX][:_MOST_LANDMARKS]
    return [n + step for n in changed for step in (-1, 0, 1)]


def _conversions(module: Module) -> set[tuple[Type, Type, Rounding]]:
    """The element types between which the module converts numbers, and how it rounds them."""
    casts = {
        (form.operand_types[0].scalar, form.result_types[0].scalar, form.meaning.flags.rounding)
        for form in module.forms
        if isinstance(form.meaning, Map) and len(form.operand_types) == 1
    }
    return {x for x in casts if x[0] is not x[1] and any(map(float_format, x[:2]))}


def _maxima(module: Module) -> int:
    return sum(scalar_of(op.form) in _MAXIMA for op in module.ops)


def _constants(forms: Iterable[Form]) -> Iterator[Number]:
    for form in forms:
        value = form.meaning.value if isinstance(form.meaning, Constant) else None
        if isinstance(value, Real):
            yield float(value.text)
        elif isinstance(value, int) and form.result_types[0].scalar.is_integer:
            yield int(value)

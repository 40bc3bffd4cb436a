"""Writes a kernel from its stores backwards: each value is made, of a given type, on demand.

A *maker* writes the statements for one kind of value, and asks the writer for its operands.
Both languages share the makers. In Gluon a type has a layout too, and a maker whose op picks its
own layout has the result converted.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from math import prod
from random import Random
from typing import NamedTuple

from verifier.targets.kernel_features import Features
from verifier.tools.hunt.generators import gluon_layouts
from verifier.tools.hunt.generators.gluon_layouts import Shape, Threads
from verifier.tools.hunt.generators.shapes import factors
from verifier.tools.hunt.kernels import Parameter, Statement

MOST_ELEMENTS = 4096
_DIVISIBLE, _SMALL = ("tt.divisibility", 16), ("tt.pointer_range", 32)


class Element(NamedTuple):
    """An element type. `name` is Triton's, and `short` is how a signature spells it."""

    name: str
    short: str
    bits: int

    @property
    def is_float(self) -> bool:
        return "float" in self.name


I8, I16, I32, I64 = (Element(f"int{bits}", f"i{bits}", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Element(f"float{bits}", f"fp{bits}", bits) for bits in (16, 32, 64))
BF16, F8, U8 = (
    Element("bfloat16", "bf16", 16),
    Element("float8e5", "fp8e5", 8),
    I8._replace(name="uint8", short="u8"),
)
ELEMENTS = (F32, F32, F32, F32, I32, I32, I32, F16, F16, BF16, I8, I16, I64, F64)


class Type(NamedTuple):
    shape: Shape
    element: Element
    layout: str = ""

    def of(self, element: Element) -> Type:
        return self._replace(element=element)


SCALAR = Type((), I32)


class Maker(NamedTuple):
    """`write` gives the name of a new value of the type, or None if it cannot make that type."""

    write: Callable[[Writer, Type], str | None]
    weight: float
    is_leaf: bool = False

    @property
    def name(self) -> str:
        return self.write.__name__


class Writer:
    """`lang` is the language's module, `tl` or `gl`. `counters` are those of the open loops.

    `fuel` is the number of values left to make before only leaves are.
    """

    def __init__(
        self,
        rng: Random,
        features: Features,
        threads: Threads,
        is_gluon: bool,
        makers: Mapping[Maker, float],
    ) -> None:
        self.rng, self.features, self.threads, self.is_gluon = rng, features, threads, is_gluon
        self.lang = "gl" if is_gluon else "tl"
        self.fuel = 0
        self.block: list[Statement] = []
        self.counters: list[str] = []
        self.parameters: dict[str, Parameter] = {}
        self.definitions: dict[str, str] = {}
        self.traits: set[str] = set()
        self.scope: dict[str, Type] = {}
        self._makers, self._numbers = makers, count()
        self._has_small_buffers = features.has_pointer_range and self.chance(0.75)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def name(self, stem: str = "v") -> str:
        return f"{stem}{next(self._numbers)}"

    def parameter(self, name: str, type_: str, is_divisible: bool = False) -> str:
        hints = [_DIVISIBLE] * is_divisible + [_SMALL] * ("*" in type_ and self._has_small_buffers)
        self.parameters.setdefault(name, Parameter(name, type_, tuple(hints)))
        return name

    def input(self, element: Element, is_aligned: bool = False) -> str:
        """A buffer that is never written."""
        stem = "odd" if not is_aligned and self.chance(0.05) else self.rng.choice("xy")
        return self.parameter(f"{stem}_{element.short}", f"*{element.short}", stem != "odd")

    def output(self, element: Element) -> str:
        """A buffer of the caller's own."""
        return self.parameter(self.name("out"), f"*{element.short}", is_divisible=True)

    def count(self) -> str:
        """A scalar argument."""
        return self.parameter(self.rng.choice("nnm"), "i32")

    def dtype(self, element: Element) -> str:
        return f"{self.lang}.{element.name}"

    def some_shape(self) -> Shape:
        known = [type_.shape for type_ in self.scope.values() if type_.shape]
        if known and self.chance(0.4):
            return self.rng.choice(known)
        rank = self.rng.choice([1, 1, 2, 2, 2, 2, 3])
        bits = self.rng.choice([2, 4, 5, 6, 7, 8, 9, 9, 10, 10, 11]) - (rank == 1)
        return tuple(factors(self.rng, 1 << bits, rank))

    def type(self, shape: Sequence[int], element: Element, is_blocked: bool = False) -> Type:
        shape = tuple(shape)
        if not (self.is_gluon and shape):
            return Type(shape, element)
        if is_blocked:
            layout = gluon_layouts.blocked(self.rng, shape, self.threads)
            return Type(shape, element, self.constant(layout))
        known = [type_.layout for type_ in self.scope.values() if type_.shape == shape]
        is_reused = known and self.chance(0.4)
        return Type(shape, element, self.rng.choice(known) if is_reused else self._layout(shape))

    def constant(self, text: str) -> str:
        name = self.name("L")
        self.definitions[name] = f"{name} = gl.constexpr({text})"
        return name

    def _layout(self, shape: Shape) -> str:
        rng, kind = self.rng, self.rng.random()
        if kind < 0.25:
            return self.constant(gluon_layouts.linear(rng, shape, self.threads))
        if kind < 0.4 and len(shape) < 3:
            dim = rng.randint(0, len(shape))
            parent = self._layout((*shape[:dim], 1, *shape[dim:]))
            return self.constant(f"gl.SliceLayout({dim}, {parent}.value)")
        if kind < 0.6 and len(shape) == 2 and self.threads.ctas == 1:
            templates = self.features.matrix_layouts
            template = rng.choice(templates if self.threads.warps >= 4 else templates[:1])
            layout = gluon_layouts.matrix(rng, template, self.threads)
            if template == templates[0] and self.chance(0.4):
                width = rng.choice(self.features.k_widths)
                layout = f"gl.DotOperandLayout({rng.randrange(2)}, {layout}, {width})"
            return self.constant(layout)
        return self.constant(gluon_layouts.blocked(rng, shape, self.threads))

    def value(self, type_: Type) -> str:
        """The name of a value of this type, which may be one that is in scope."""
        fitting = [name for name, known in self.scope.items() if known[:2] == type_[:2]]
        if fitting and self.chance(0.3 if self.fuel > 0 else 0.6):
            name = self.rng.choice(fitting)
            return name if self.scope[name] == type_ else self.define(type_, name, converts=True)
        self.fuel -= 1
        makers = {m: weight for m, weight in self._makers.items() if m.is_leaf or self.fuel >= 0}
        while True:
            (maker,) = self.rng.choices(list(makers), list(makers.values()))
            if made := maker.write(self, type_):
                self.traits.add(maker.name)
                return made
            del makers[maker]

    def operand(self, shape: Sequence[int], element: Element, is_blocked: bool = False) -> str:
        return self.value(self.type(shape, element, is_blocked))

    def define(self, type_: Type, text: str, *simpler: str, converts: bool = False) -> str:
        """Assign `text` to a new variable. If it `converts`, the text may have any layout."""
        name = self.name()
        texts = [text, *simpler]
        if converts and type_.layout:
            texts = [f"gl.convert_layout({each}, {type_.layout})" for each in texts]
        is_leaf = not (simpler or converts) and text == self.plain_load(type_)
        texts[1:1] = [] if is_leaf else [self.plain_load(type_)]
        lines = [f"{name} = {each}" for each in texts]
        self.block.append(
            Statement(lines[0], name, tuple(lines[1:]), probe=self._probe(type_, name))
        )
        self.scope[name] = type_
        return name

    def define_by(self, type_: Type, name: str, steps: Sequence[str], *simpler: str) -> str:
        """Lines that give `name` its value, and that are only safe all together."""
        lines = tuple(f"{name} = {each}" for each in (self.plain_load(type_), *simpler))
        self.block.append(Statement("\n".join(steps), name, lines, probe=self._probe(type_, name)))
        self.scope[name] = type_
        return name

    def _probe(self, type_: Type, name: str) -> str:
        buffer = self.parameter(f"out_{type_.element.short}", f"*{type_.element.short}", True)
        start = f"{buffer} + {self.lang}.program_id(0) * {prod(type_.shape)}"
        return f"{self.lang}.store({start} + ({self.offsets(type_)}), {name})"

    def assign(self, name: str, text: str, *simpler: str) -> None:
        """Write a variable that `value` will not offer, unless it is in `scope`."""
        lines = tuple(f"{name} = {each}" for each in simpler)
        self.block.append(Statement(f"{name} = {text}", name, lines))

    def do(self, text: str, *simpler: str) -> None:
        self.block.append(Statement(text, simpler=simpler))

    @contextmanager
    def nested(self, counter: str = "") -> Iterator[list[Statement]]:
        """Gives the list that takes the statements of a block."""
        outer = self.block, self.scope, self.counters
        self.block, self.scope = [], dict(self.scope)
        self.counters = [*self.counters, counter] if counter else self.counters
        yield self.block
        self.block, self.scope, self.counters = outer

    def axis(self, type_: Type, dim: int) -> str:
        """The indices along one axis, in a shape that broadcasts to the type's."""
        rank, layout = len(type_.shape), type_.layout
        for other in reversed(range(rank)):
            layout = f"gl.SliceLayout({other}, {layout})" if other != dim else layout
        indices = f"{self.lang}.arange(0, {type_.shape[dim]}{f', {layout}' * self.is_gluon})"
        subscript = ", ".join(":" if d == dim else "None" for d in range(rank))
        return indices + f"[{subscript}]" * (rank > 1)

    def offsets(self, type_: Type, order: Sequence[int] = ()) -> str:
        """Each element's place in a dense tile. `order` lists the axes from the slowest."""
        order = order or range(len(type_.shape))
        strides = [prod(type_.shape[d] for d in order[n + 1 :]) for n in range(len(order))]
        terms = [
            self.axis(type_, dim) + f" * {stride}" * (stride > 1)
            for dim, stride in zip(order, strides, strict=True)
        ]
        return " + ".join(terms) or "0"

    def plain_load(self, type_: Type) -> str:
        buffer = self.parameter(f"x_{type_.element.short}", f"*{type_.element.short}", True)
        return f"{self.lang}.load({buffer} + ({self.offsets(type_)}))"

    def full(self, type_: Type, value: object) -> str:
        layout = f", {type_.layout}" if type_.layout else ""
        if not type_.shape:
            return f"{self.lang}.cast({value}, {self.dtype(type_.element)})"
        return (
            f"{self.lang}.full({list(type_.shape)}, {value}, {self.dtype(type_.element)}{layout})"
        )

"""Writes TTGIR ops in random encodings, converting each operand to the one that its op needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

Shape = tuple[int, ...]
SHAPES: list[Shape] = [(), (8,), (16,), (32,), (64,), (4, 8), (8, 4), (8, 8), (16, 4)]
COMMUTATIVE = {
    "i32": ["addi", "muli", "xori", "andi", "ori", "maxsi", "minsi"],
    "f32": ["addf", "mulf", "maximumf", "minimumf"],
}
ORDERED = {"i32": ["subi"], "f32": ["subf"]}
PREDICATES = {"i32": ["slt", "sle", "sgt", "eq", "ne", "ult"], "f32": ["olt", "oge", "une"]}
BUFFERS = {"i32": ["%p0", "%p1", "%p2"], "f32": ["%q0", "%q1"]}


class Kind(NamedTuple):
    shape: Shape
    element: str
    encoding: str = ""

    def __str__(self) -> str:
        sizes = "".join(f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}, {self.encoding}>" if self.shape else self.element

    def of(self, element: str) -> Kind:
        return self._replace(element=element)


class Value(NamedTuple):
    name: str
    kind: Kind


def blocked(per_thread: list[int], threads: list[int], order: list[int]) -> str:
    ones = [1] * len(order)
    sizes = f"sizePerThread = {per_thread}, threadsPerWarp = {threads}, warpsPerCTA = {ones}"
    return f"#ttg.blocked<{{{sizes}, order = {order}}}>"


def sliced(kind: Kind, axis: int) -> Kind:
    shape = kind.shape[:axis] + kind.shape[axis + 1 :]
    return Kind(
        shape,
        kind.element,
        f"#ttg.slice<{{dim = {axis}, parent = {kind.encoding}}}>" if shape else "",
    )


def listed(values: Iterable[Value], field: str) -> str:
    return ", ".join(str(getattr(value, field)) for value in values)


class OpWriter:
    """Emits ops. `pick` decides what is computed, `style` how it is laid out."""

    def __init__(self, seed: int, style: int) -> None:
        self.pick, self.style = Random(seed), Random(f"{seed} {style}")
        self.lines: list[str] = []
        self.count = 0
        self.scope = [Value("%n", Kind((), "i32")), Value("%m", Kind((), "i32"))]

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text: str, kind: Kind) -> Value:
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return Value(name, kind)

    def cast(self, op: str, source: Value, kind: Kind, words: str = "", arrow: str = "->") -> Value:
        return self.emit(f"{op} {source.name}{words} : {source.kind} {arrow} {kind}", kind)

    def tiling(self, rank: int) -> tuple[list[int], list[int], list[int]]:
        rows = self.style.choice([1, 2, 4, 8, 16, 32])
        per_thread = [self.style.choice([1, 1, 2]) for _ in range(rank)]
        return (
            per_thread,
            [32] if rank == 1 else [rows, 32 // rows],
            self.style.sample(range(rank), rank),
        )

    def laid_out(self, shape: Shape, element: str) -> Kind:
        return Kind(shape, element, blocked(*self.tiling(len(shape))) if shape else "")

    def some_kind(self, shapes: list[Shape] = SHAPES) -> Kind:
        known = [value.kind.shape for value in self.scope if value.kind.shape in shapes]
        return self.laid_out(
            self.pick.choice(known + shapes), self.pick.choice(["i32", "i32", "f32"])
        )

    def converted(self, value: Value, kind: Kind) -> Value:
        return value if value.kind == kind else self.cast("ttg.convert_layout", value, kind)

    def operand(self, kind: Kind) -> Value:
        fits = [value for value in self.scope if value.kind[:2] == kind[:2]]
        if fits and self.pick.random() < 0.85:
            return self.converted(self.pick.choice(fits + fits[-2:] * 2), kind)
        if self.pick.random() < 0.2:
            return self.constant(self.pick.randint(-2, 5), kind)
        if self.pick.random() < 0.6 or kind.element != "i32":
            return self.load(kind, masked=False)
        return self.index(kind)

    def constant(self, number: int, kind: Kind) -> Value:
        text = str(float(number) if kind.element == "f32" else number)
        return self.emit(
            f"arith.constant {f'dense<{text}>' if kind.shape else text} : {kind}", kind
        )

    def binary(self, op: str, first: Value, second: Value) -> Value:
        if op in COMMUTATIVE.get(first.kind.element, ()) and self.style.random() < 0.2:
            first, second = second, first
        return self.emit(f"arith.{op} {first.name}, {second.name} : {first.kind}", first.kind)

    def splat(self, scalar: Value, kind: Kind) -> Value:
        return self.cast("tt.splat", scalar, kind) if kind.shape else scalar

    def stretched(self, make: Callable[[Kind], Value], kind: Kind, axis: int) -> Value:
        """A vector from `make`, repeated along `axis`."""
        thin = kind._replace(shape=tuple(1 if at == axis else n for at, n in enumerate(kind.shape)))
        expanded = self.cast(
            "tt.expand_dims", make(sliced(kind, axis)), thin, f" {{axis = {axis} : i32}}"
        )
        return self.cast("tt.broadcast", expanded, kind)

    def index(self, kind: Kind) -> Value:
        if not kind.shape:
            return self.constant(self.pick.randrange(4), kind)
        if len(kind.shape) == 1:
            return self.emit(
                f"tt.make_range {{end = {kind.shape[0]} : i32, start = 0 : i32}} : {kind}", kind
            )
        rows, columns = (self.stretched(self.index, kind, axis) for axis in (1, 0))
        return self.binary(
            "addi", self.binary("muli", rows, self.constant(kind.shape[1], kind)), columns
        )

    def pointers(self, kind: Kind, start: int = 0) -> Value:
        pointer, offsets = f"!tt.ptr<{kind.element}>", self.index(kind.of("i32"))
        if start:
            offsets = self.binary("addi", offsets, self.constant(start, offsets.kind))
        elif self.pick.random() < 0.3:
            offsets = self.binary(
                "addi", offsets, self.splat(self.operand(Kind((), "i32")), offsets.kind)
            )
        base = self.splat(
            Value(self.pick.choice(BUFFERS[kind.element]), Kind((), pointer)), kind.of(pointer)
        )
        return self.emit(
            f"tt.addptr {base.name}, {offsets.name} : {base.kind}, {offsets.kind}", base.kind
        )

    def condition(self, kind: Kind) -> Value:
        first, second = self.operand(kind), self.operand(kind)
        compare = f"arith.cmp{kind.element[0]} {self.pick.choice(PREDICATES[kind.element])}"
        return self.emit(f"{compare}, {first.name}, {second.name} : {kind}", kind.of("i1"))

    def selected(self, condition: Value, then: Value, otherwise: Value) -> Value:
        types = f"{condition.kind}, {then.kind}" if condition.kind.shape else then.kind
        return self.emit(
            f"arith.select {listed([condition, then, otherwise], 'name')} : {types}", then.kind
        )

    def load(self, kind: Kind, masked: bool, words: str = "") -> Value:
        pointers = self.pointers(kind)
        mask = [self.condition(kind.of("i32")), self.operand(kind)] if masked else []
        return self.emit(
            f"tt.load {listed([pointers, *mask], 'name')}{words} : {pointers.kind}", kind
        )

    def store(self, value: Value, start: int = 0) -> None:
        value = self.converted(value, self.laid_out(*value.kind[:2]))
        pointers = self.pointers(value.kind, start)
        mask = [self.condition(value.kind.of("i32"))] if self.pick.random() < 0.3 else []
        self.lines.append(f"tt.store {listed([pointers, value, *mask], 'name')} : {pointers.kind}")

    def collective(self, op: str, source: Value, axis: int, kind: Kind, combiner: str) -> Value:
        element, name = source.kind.element, self.name()
        first, second = (Value(self.name(), Kind((), element)) for _ in range(2))
        reverse = f", reverse = {self.pick.choice(['false', 'true'])}" if op == "scan" else ""
        self.lines.append(
            f'{name} = "tt.{op}"({source.name}) <{{axis = {axis} : i32{reverse}}}> ({{'
        )
        self.lines.append(f"^bb0({first.name}: {element}, {second.name}: {element}):")
        self.lines.append(f"tt.{op}.return {self.binary(combiner, first, second).name} : {element}")
        self.lines.append(f"}}) : ({source.kind}) -> {kind}")
        return Value(name, kind)

    @contextmanager
    def region(self, *arguments: Value) -> Iterator[None]:
        outer = self.scope
        self.scope = [*outer, *arguments]
        yield
        self.scope = outer

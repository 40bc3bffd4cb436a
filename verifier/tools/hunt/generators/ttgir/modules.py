"""Random well-typed TTGIR.

`kernel(seed, style)` draws what the kernel computes from `seed`, and from `style` all that leaves
that alone: encodings, and the order of loop arguments and of commutative operands.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from verifier.encodings import full_spelling, reorder_map
from verifier.encodings.inference import infer_reshape
from verifier.grammar import parse_type
from verifier.targets.kernel_features import HUNTED
from verifier.tools.hunt.generators.ttgir.writer import (
    COMMUTATIVE,
    ORDERED,
    SHAPES,
    Kind,
    OpWriter,
    Value,
    blocked,
    listed,
    sliced,
)

Arrangement = Callable[[Sequence[Any]], list[Any]]
HEADER = (
    'module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32,'
    f' ttg.target = "{HUNTED[0]}", "ttg.threads-per-warp" = 32 : i32}} {{\n'
    "tt.func public @kernel(%p0: !tt.ptr<i32>, %p1: !tt.ptr<i32>, %p2: !tt.ptr<i32>,"
    " %q0: !tt.ptr<f32>, %q1: !tt.ptr<f32>, %n: i32, %m: i32) {"
)


class Generator(OpWriter):
    """Each `make_` method is one kind of statement, and gives the values that it defines."""

    depth = 0

    def statements(self, count: int) -> None:
        weights = {
            "arithmetic": 5,
            "store": 2,
            "load": 2,
            "reduce": 2,
            "reshape": 2,
            "for": 2,
            "if": 2,
        }
        names = sorted(name for name in dir(self) if name.startswith("make_"))
        if self.depth > 1:
            names = [name for name in names if name[5:] not in ("for", "if", "while", "row_loop")]
        self.depth += 1
        for name in self.pick.choices(names, [weights.get(name[5:], 1) for name in names], k=count):
            self.scope += getattr(self, name)()
        self.depth -= 1

    def make_arithmetic(self) -> list[Value]:
        kind = self.some_kind()
        op = self.pick.choice(COMMUTATIVE[kind.element] + ORDERED[kind.element] * 2)
        return [self.binary(op, self.operand(kind), self.operand(kind))]

    def make_division(self) -> list[Value]:
        kind = self.some_kind().of("i32")
        op = self.pick.choice(["divsi", "remsi", "divui", "remui", "shli", "shrsi", "shrui"])
        return [self.binary(op, self.operand(kind), self.constant(self.pick.randint(1, 8), kind))]

    def make_widening(self) -> list[Value]:
        kind = self.some_kind().of("i32")
        wide = self.cast(
            self.pick.choice(["arith.extsi", "arith.extui"]),
            self.operand(kind),
            kind.of("i64"),
            arrow="to",
        )
        shifted = self.binary("shrsi", wide, self.constant(self.pick.randrange(3), wide.kind))
        return [self.cast("arith.trunci", shifted, kind, arrow="to")]

    def make_select(self) -> list[Value]:
        kind = self.some_kind()
        condition = self.condition(self.pick.choice([kind, Kind((), "i32")]))
        return [self.selected(condition, self.operand(kind), self.operand(kind))]

    def make_splat(self) -> list[Value]:
        kind = self.some_kind()
        return [self.splat(self.operand(Kind((), kind.element)), kind)]

    def make_broadcast(self) -> list[Value]:
        return [self.stretched(self.operand, self.some_kind(SHAPES[5:]), self.pick.randrange(2))]

    def make_transpose(self) -> list[Value]:
        shape, element, _ = self.some_kind(SHAPES[5:8])
        per_thread, threads, order = self.tiling(2)
        source = self.operand(Kind(shape, element, blocked(per_thread, threads, order)))
        kind = Kind(shape[::-1], element, blocked(per_thread[::-1], threads[::-1], order[::-1]))
        return [self.cast("tt.trans", source, kind, " {order = array<i32: 1, 0>}")]

    def make_reshape(self) -> list[Value]:
        source = self.operand(self.some_kind(SHAPES[3:]))
        size, old = prod(source.kind.shape), parse_type(str(source.kind))
        shape = self.pick.choice([s for s in SHAPES if prod(s) == size and s != source.kind.shape])
        kind = Kind(shape, source.kind.element, full_spelling(infer_reshape(old, shape)))
        if self.pick.random() < 0.6:
            return [self.cast("tt.reshape", source, kind)]
        others = (self.laid_out(*kind[:2]) for _ in range(8))
        kind = next((x for x in others if reorder_map(old, parse_type(str(x)))), kind)
        return [self.cast("tt.reshape", source, kind, " allow_reorder")]

    def make_join_and_split(self) -> list[Value]:
        (size,), element, _ = self.some_kind(SHAPES[1:5])
        per_thread = self.style.choice([1, 2])
        half = Kind((size,), element, blocked([per_thread], [32], [0]))
        pair = Kind((size, 2), element, blocked([per_thread, 2], [32, 1], [1, 0]))
        halves = [self.operand(half), self.operand(half)]
        joined = self.emit(f"tt.join {listed(halves, 'name')} : {half} -> {pair}", pair)
        doubled = self.binary(COMMUTATIVE[element][0], joined, self.operand(pair))
        halves = [Value(self.name(), half), Value(self.name(), half)]
        self.lines.append(f"{listed(halves, 'name')} = tt.split {doubled.name} : {pair} -> {half}")
        return halves

    def make_reduce(self) -> list[Value]:
        source = self.operand(self.some_kind(SHAPES[1:]))
        axis = self.pick.randrange(len(source.kind.shape))
        op, kind = self.pick.choice(
            [("reduce", sliced(source.kind, axis))] * 3 + [("scan", source.kind)]
        )
        return [
            self.collective(op, source, axis, kind, self.pick.choice(COMMUTATIVE[kind.element]))
        ]

    def make_load(self) -> list[Value]:
        words = " {isVolatile = true}" if self.pick.random() < 0.1 else ""
        return [self.load(self.some_kind(), self.pick.random() < 0.5, words)]

    def make_store(self) -> list[Value]:
        self.store(self.operand(self.some_kind()))
        return []

    def make_atomic(self) -> list[Value]:
        kind = self.some_kind().of("i32")
        operands = [self.pointers(kind), self.operand(kind), self.condition(kind)]
        head = f"tt.atomic_rmw {self.pick.choice(['add', 'max', 'xor'])}, relaxed, gpu"
        old = self.emit(
            f"{head}, {listed(operands, 'name')} : ({listed(operands, 'kind')}) -> {kind}", kind
        )
        return [self.selected(operands[2], old, operands[1])]

    def make_staging(self) -> list[Value]:
        """A value goes through shared memory, and may be overwritten there."""
        kind = self.some_kind(SHAPES[5:])
        shared = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"
        memory = (
            f"!ttg.memdesc<{kind.shape[0]}x{kind.shape[1]}x{kind.element}, "
            f"{shared}, #ttg.shared_memory, mutable>"
        )
        buffer_kind = Kind((), memory)
        buffer = self.emit(
            f"ttg.local_alloc {self.operand(kind).name} : ({kind}) -> {memory}", buffer_kind
        )
        loaded = [self.cast("ttg.local_load", buffer, self.laid_out(*kind[:2]))]
        if self.pick.random() < 0.5:
            self.lines.append(
                f"ttg.local_store {self.operand(kind).name}, {buffer.name} : {kind} -> {memory}"
            )
            loaded.append(self.cast("ttg.local_load", buffer, kind))
        return loaded

    def results(self, kinds: Sequence[Kind]) -> tuple[list[Value], Arrangement]:
        """Names for what a loop or a branch carries, and a function that lists them as it does."""
        order = self.style.sample(range(len(kinds)), len(kinds))
        return [Value(self.name(), kind) for kind in kinds], lambda values: [
            values[at] for at in order
        ]

    def body(self, kinds: Sequence[Kind], arranged: Arrangement, *first: Value) -> None:
        self.statements(self.pick.randint(1, 3))
        values = [*first, *arranged([self.operand(kind) for kind in kinds])]
        self.lines.append(f"scf.yield {listed(values, 'name')} : {listed(values, 'kind')}")

    def carried(self) -> list[Kind]:
        kinds = [self.some_kind() for _ in range(self.pick.randint(1, 2))]
        return kinds + kinds[:1] * self.pick.randrange(2)

    def open_loop(
        self, results: Sequence[Value], inits: Sequence[Value], arranged: Arrangement
    ) -> list[Value]:
        index = Value(self.name(), Kind((), "i32"))
        lower, step = (
            self.constant(self.pick.choice([0, 0, 1]), index.kind),
            self.constant(self.pick.choice([1, 1, 2]), index.kind),
        )
        upper = (
            self.pick.choice(["%n", "%m", None])
            or self.constant(self.pick.randrange(4), index.kind).name
        )
        arguments = [Value(self.name(), init.kind) for init in inits]
        pairs = ", ".join(
            arranged([f"{x.name} = {init.name}" for x, init in zip(arguments, inits, strict=True)])
        )
        head = (
            f"{listed(arranged(results), 'name')} = scf.for {index.name} = "
            f"{lower.name} to {upper} step {step.name}"
        )
        self.lines.append(
            f"{head} iter_args({pairs}) -> ({listed(arranged(results), 'kind')}) : i32 {{"
        )
        return [index, *arguments]

    def make_for(self) -> list[Value]:
        kinds = self.carried()
        results, arranged = self.results(kinds)
        with self.region(
            *self.open_loop(results, [self.operand(kind) for kind in kinds], arranged)
        ):
            self.body(kinds, arranged)
        self.lines.append("}")
        return results

    def make_row_loop(self) -> list[Value]:
        """What the thread-locality pass looks for."""
        tile = Kind((16, 16), "f32", blocked([1, 2], [8, 4], [1, 0]))
        results, arranged = self.results([sliced(tile, 1)])
        combiner = self.pick.choice(COMMUTATIVE["f32"])
        index, total = self.open_loop(
            results, [self.constant(self.pick.randrange(3), results[0].kind)], arranged
        )
        with self.region(index):
            rows = self.collective("reduce", self.load(tile, masked=False), 1, total.kind, combiner)
            self.lines.append(f"scf.yield {self.binary(combiner, total, rows).name} : {total.kind}")
        self.lines.append("}")
        self.store(results[0])
        return []

    def make_if(self) -> list[Value]:
        kinds = self.carried()
        results, arranged = self.results(kinds)
        condition = self.condition(Kind((), "i32"))
        self.lines.append(
            f"{listed(arranged(results), 'name')} = scf.if {condition.name} "
            f"-> ({listed(arranged(results), 'kind')}) {{"
        )
        for end in ("} else {", "}"):
            with self.region():
                self.body(kinds, arranged)
            self.lines.append(end)
        return results

    def make_while(self) -> list[Value]:
        kinds, counter = self.carried(), Kind((), "i32")
        results, arranged = self.results(kinds)
        inits = [self.constant(0, counter), *arranged([self.operand(kind) for kind in kinds])]
        types = listed(inits, "kind")
        tested = [Value(self.name(), init.kind) for init in inits]
        pairs = ", ".join(f"{x.name} = {init.name}" for x, init in zip(tested, inits, strict=True))
        self.lines.append(
            f"{self.name()}, {listed(arranged(results), 'name')} = "
            f"scf.while ({pairs}) : ({types}) -> ({types}) {{"
        )
        goes_on = self.emit(f"arith.cmpi slt, {tested[0].name}, %m : i32", counter.of("i1"))
        self.lines += [
            f"scf.condition({goes_on.name}) {listed(tested, 'name')} : {types}",
            "} do {",
        ]
        trip, *arguments = (Value(self.name(), kind) for kind in (counter, *kinds))
        self.lines.append(
            f"^bb0({', '.join(f'{x.name}: {x.kind}' for x in (trip, *arranged(arguments)))}):"
        )
        with self.region(trip, *arguments):
            self.body(kinds, arranged, self.binary("addi", trip, self.constant(1, counter)))
        self.lines.append("}")
        return results


def kernel(seed: int, style: int = 0) -> str:
    generator = Generator(seed, style)
    generator.statements(generator.pick.randint(2, 8))
    # Far apart, so that one result does not hide another.
    for number, value in enumerate(generator.scope[2:][-4:]):
        generator.store(value, start=300 * number)
    return "\n".join([HEADER, *generator.lines, "tt.return", "}", "}", ""])

"""A dataflow graph whose edges, ops and encodings are all unknowns, and its backward slice."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import z3

from verifier.core.solver import Formula
from verifier.tools.explain.rule import SliceValue, Want, conditions

SLOTS = range(2)


class Vertex:
    """One value. `inputs` and `twin`, the other result of its op, are numbers of vertices.

    Of an input, `sources` has the encoding in the original, and `wanted` the one that the clone
    asks for, if it `asks` at all.
    """

    def __init__(self, name: str, number_bits: int, encoding_bits: int) -> None:
        def numbers(bits: int, *fields: str) -> list[Formula]:
            return [z3.BitVec(f"{name}.{field}", bits) for field in fields]

        self.op, self.own, self.layout = numbers(encoding_bits, "op", "own", "layout")
        self.sources = numbers(encoding_bits, "source0", "source1")
        self.wanted = numbers(encoding_bits, "wanted0", "wanted1")
        self.inputs = numbers(number_bits, "input0", "input1")
        self.twin, self.depth = numbers(number_bits, "twin", "depth")
        flags = ("recorded", "has_copy", "clonable", "asks0", "asks1")
        self.recorded, self.has_copy, self.clonable, *self.asks = (
            z3.Bool(f"{name}.{flag}") for flag in flags
        )


Recording = Callable[[Vertex, int], Formula]


class Graph:
    """The conversion takes the vertex `root` to `target`. Edges may form any cycles.

    `records` says whether the slice takes note of what a clone asks of an input. The right rule
    always does, and each faulty variant fails to somewhere.
    """

    def __init__(self, size: int, encoding_bits: int, records: Recording | None = None) -> None:
        bits = size.bit_length()
        self.vertices = [Vertex(f"v{n}", bits, encoding_bits) for n in range(size)]
        self.root, self.target = z3.BitVec("root", bits), z3.BitVec("target", encoding_bits)
        self._roots = self._wants(self.root, self.target, True)
        self.nodes = []
        for v in self.vertices:
            wants = self._wants(v.twin, v.layout, True)
            for slot in SLOTS:
                is_noted = z3.And(v.asks[slot], records(v, slot)) if records else v.asks[slot]
                wants += self._wants(v.inputs[slot], v.wanted[slot], is_noted)
            self.nodes.append(
                SliceValue(v.own, v.recorded, v.layout, v.has_copy, v.clonable, wants)
            )

    def pick(self, number: Formula, choices: Sequence[Formula]) -> Formula:
        picked = choices[-1]
        for n, choice in enumerate(choices[:-1]):
            picked = z3.If(number == n, choice, picked)
        return picked

    def supplied(self, number: Formula) -> Formula:
        """The encoding in which a clone gets that vertex."""
        return self.pick(number, [node.supplied for node in self.nodes])

    def is_accepted(self) -> Iterator[Formula]:
        """The graph is one, and Triton's work list ends on it with just these records."""
        size = len(self.vertices)
        yield z3.ULT(self.root, size)
        for v in self.vertices:
            yield from (z3.ULT(number, size) for number in (*v.inputs, v.twin))
            for slot in SLOTS:
                yield v.sources[slot] == self.pick(v.inputs[slot], [u.own for u in self.vertices])
        yield from (condition.holds for condition in conditions(self.nodes, self._roots))
        # The least solution: each record was asked for by a clone that is nearer to the root.
        for n, v in enumerate(self.vertices):
            askers = [
                z3.And(node.is_cloned, z3.ULT(user.depth, v.depth), z3.Or(asked))
                for user, node in zip(self.vertices, self.nodes, strict=True)
                for asked in [[want.when for want in node.wants if want.value == n]]
            ]
            yield z3.Implies(v.recorded, z3.Or(self.root == n, *askers))

    def demands(self, accepts: Callable[[Vertex, list[Formula]], Formula]) -> list[Formula]:
        """That the rewrite is well typed, for each vertex in turn.

        `accepts` says whether a vertex's op, giving its `layout`, takes inputs in these encodings.
        """
        found = []
        for n, (v, node) in enumerate(zip(self.vertices, self.nodes, strict=True)):
            is_typed = accepts(v, [self.supplied(number) for number in v.inputs])
            as_clone = z3.Implies(node.is_cloned, is_typed & (self.supplied(v.twin) == v.layout))
            found.append(as_clone & z3.Implies(self.root == n, node.supplied == self.target))
        return found

    def _wants(self, number: Formula, encoding: Formula, when: Formula) -> list[Want]:
        return [Want(n, encoding, z3.And(when, number == n)) for n in range(len(self.vertices))]

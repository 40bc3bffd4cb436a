"""Whether a node stands for one value in two snapshots.

A leaf's node has its operands and its number among its like, so another op may get that node in the
next snapshot. A value also rests on *grounds* that the node leaves out: the writes before a load,
the code of a reduction, the test that ends a loop, the branches that lead to a block.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Op, Value
from verifier.ops.attributes import significant
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Branch, Call, Condition, For
from verifier.ops.spec import Effect
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.nodes import Loaded, Merge, Node, postorder


class Sameness:
    def __init__(self, old: Graph, new: Graph) -> None:
        self._old, self._new = _reader_of(old), _reader_of(new)
        self._same: set[Node] = set()

    def holds_of(self, roots: Iterable[Node]) -> bool:
        """Whether nodes of the old graph have the same values wherever the new one has them."""
        below = postorder(roots, lambda node: () if node in self._same else self._old.below(node))
        if not all(node in self._same or self._agrees(node) for node in below):
            return False
        self._same.update(below)
        return True

    def _agrees(self, node: Node) -> bool:
        old, new = self._old, self._new
        if old.graph.incoming.get(node) != new.graph.incoming.get(node):
            return False
        is_shared = node in old.graph.makers and node in new.graph.makers
        return not is_shared or old.grounds(node) == new.grounds(node)


class _Grounds(NamedTuple):
    """The `code` that gives a leaf its value, the nodes that it `reads`, and what runs earlier."""

    code: object = None
    reads: Sequence[Node | None] = ()
    history: Sequence[object] = ()


class _GroundsReader:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._grounds: dict[Node, _Grounds] = {}

    def below(self, node: Node) -> list[Node]:
        reads = self.grounds(node).reads if node in self.graph.makers else ()
        return [*self.graph.below(node), *getattr(node.kind, "sources", ()), *filter(None, reads)]

    def grounds(self, leaf: Node) -> _Grounds:
        if leaf not in self._grounds:
            self._grounds[leaf] = self._read(leaf)
        return self._grounds[leaf]

    def _read(self, leaf: Node) -> _Grounds:
        op, place = self.graph.makers[leaf]
        meaning, nodes = op.form.meaning, self.graph.nodes
        if isinstance(leaf.kind, Loaded):
            return _Grounds(history=self._history(leaf, op, self._writes))
        if isinstance(leaf.kind, Merge) and isinstance(meaning, For) and place is None:
            return _Grounds()
        if isinstance(leaf.kind, Merge) and isinstance(meaning, Call):
            return self._branches(self.graph.module.functions[meaning.callee], place)
        if isinstance(leaf.kind, Merge) or op not in self.graph.conditions:
            return self._branches(op, place)
        ops = list(op.walk())
        reads = [nodes.get(value) for each in ops for value in each.operands]
        is_closed = all(reads) and not any(each.form.effect for each in ops)
        history = () if is_closed else self._history(leaf, op, self._effects)
        return _Grounds((place, *map(self._code, ops)), reads, history)

    def _branches(self, holder: Op, place: object) -> _Grounds:
        numbers = {block.label: number for number, block in enumerate(holder.blocks)}
        ends = [end for block in holder.blocks for end in block.ops[-1:]]
        tests = [self.graph.nodes.get(end.operands[0]) for end in ends if _has_test(end)]
        return _Grounds((place, [list(map(numbers.get, end.successors)) for end in ends]), tests)

    def _history(self, leaf: Node, op: Op, codes: dict[Op, object]) -> list[object]:
        """The `codes` of the ops that may run before `op`, which is marked by None."""
        graph, name = self.graph, self.graph.functions[op]
        body, last = graph.module.functions[name].regions[0], None
        if name in graph.entries and len(body) == 1:
            outer = next(each for each in body[0].ops if op in each.walk()) if leaf.varies else op
            last = max(self._places.get(each, 0) for each in outer.walk()) + 1
        ops = islice(graph.conditions, last)
        return [None if each is op else codes[each] for each in ops if each is op or each in codes]

    @cached_property
    def _places(self) -> dict[Op, int]:
        return {op: place for place, op in enumerate(self.graph.conditions)}

    @cached_property
    def _writes(self) -> dict[Op, object]:
        """The ops after which global memory may hold something else."""
        return {
            op: (op.name, list(map(self.graph.nodes.get, op.operands)), guards)
            for op, guards in self.graph.guards.items()
            if op.form.effect & Effect.WRITES_GLOBAL and not isinstance(op.form.meaning, Fence)
        }

    @cached_property
    def _effects(self) -> dict[Op, object]:
        """The ops whose work the nodes do not describe."""
        return {
            op: (self._code(op), guards)
            for op, guards in self.graph.guards.items()
            if op.form.effect or any(v not in self.graph.nodes for v in (*op.operands, *op.results))
            if not isinstance(op.form.meaning, Fence)
        }

    @cached_property
    def _numbers(self) -> dict[Value, int]:
        """Names the values that have no node, such as buffers."""
        values = (value for op in self.graph.conditions for value in (*op.results, *op.operands))
        others = dict.fromkeys(value for value in values if value not in self.graph.nodes)
        return {value: number for number, value in enumerate(others)}

    def _code(self, op: Op) -> object:
        operands = [self.graph.nodes.get(each) or self._numbers.get(each) for each in op.operands]
        types = [type_.erased for type_ in (*op.form.operand_types, *op.form.result_types)]
        return op.name, significant(op.form), operands, types, op.successors


_reader_of = remembered(4)(_GroundsReader)


def _has_test(end: Op) -> bool:
    meaning = end.form.meaning
    is_conditional = isinstance(meaning, Branch) and meaning.condition is not None
    return is_conditional or (isinstance(meaning, Condition) and bool(end.operands))

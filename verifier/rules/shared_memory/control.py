"""A region as one graph, whether its loops and branches are `scf` ops or `cf` blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verifier.ir.module import Op, Region, Value
from verifier.ops.meanings.control_flow import Branch, Condition, For, If, Inline, While, Yield


class Edge(NamedTuple):
    """Goes to `target`, with each move's second value as its first.

    With a `guard`, it is taken if that is `when`: a condition, or whether a counted loop goes on.
    It adds the step to the counter of the loop that it `repeats`.
    """

    target: Node
    moves: Sequence[tuple[Value, Value]] = ()
    guard: Value | Op | None = None
    when: bool = True
    repeats: Op | None = None


@dataclass(eq=False, slots=True)
class Node:
    """Straight-line ops. `returned` is what a node that leaves the region gives.

    `slice_graph` keeps only the ops that matter, and fills in the values that are `live` on entry.
    """

    ops: list[Op] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    returned: Sequence[Value] | None = None
    live: tuple[Value, ...] = ()


_Leave = Callable[[Node, Op], None]


def counter_of(loop: Op) -> Value:
    return loop.regions[0][0].arguments[0]


class ControlGraph:
    """The control flow of one region.

    `nodes` starts with the entry. Calls and partitions stay ops, with graphs of their own.
    """

    def __init__(self, region: Region, is_kept: Callable[[Op], bool]) -> None:
        self.nodes: list[Node] = []
        self._is_kept = is_kept

        def leave(node: Node, terminator: Op) -> None:
            node.returned = terminator.operands

        self._region(region, leave)

    def _node(self) -> Node:
        self.nodes.append(Node())
        return self.nodes[-1]

    def _region(self, region: Region, leave: _Leave) -> Node:
        starts = {block.label: (self._node(), block.arguments) for block in region}
        for block in region:
            node = starts[block.label][0]
            for op in block.ops:
                meaning = op.form.meaning
                if op.results and not op.regions:
                    node.ops += (op,) if self._is_kept(op) else ()
                elif isinstance(meaning, Yield):
                    leave(node, op)
                elif op.successors:
                    node.edges += _branches(op, [starts[label] for label in op.successors])
                elif (
                    op.regions and op.regions[0] and isinstance(meaning, For | While | If | Inline)
                ):
                    node = self._structured(op, node)
                elif self._is_kept(op):
                    node.ops.append(op)
        return starts[region[0].label][0]

    def _structured(self, op: Op, node: Node) -> Node:
        """Add the op's regions after `node`, and return the node that follows them."""
        meaning, end, arguments = op.form.meaning, Node(), op.regions[0][0].arguments
        if isinstance(meaning, For):
            head, carried = self._node(), arguments[1:]
            node.edges.append(Edge(head, _moves(arguments, [op.operands[0], *op.operands[3:]])))

            def repeat(last: Node, terminator: Op) -> None:
                last.edges.append(Edge(head, _moves(carried, terminator.operands), repeats=op))

            head.edges.append(Edge(self._region(op.regions[0], repeat), guard=op))
            head.edges.append(Edge(end, _moves(op.results, carried), op, when=False))
        elif isinstance(meaning, While):
            self._while(op, node, end)
        else:

            def join(last: Node, terminator: Op) -> None:
                last.edges.append(Edge(end, _moves(op.results, terminator.operands)))

            guard = op.operands[0] if isinstance(meaning, If) else None
            for region, when in zip(op.regions, (True, False), strict=False):
                target = self._region(region, join) if region else end
                node.edges.append(Edge(target, (), guard, when))
        self.nodes.append(end)
        return end

    def _while(self, op: Op, node: Node, end: Node) -> None:
        head, body = self._node(), self._node()
        tested, passed = (region[0].arguments if region else [] for region in op.regions)
        node.edges.append(Edge(head, _moves(tested, op.operands)))

        def go_on(last: Node, terminator: Op) -> None:
            if not isinstance(terminator.form.meaning, Condition):
                last.edges.append(Edge(head, _moves(tested, terminator.operands)))
                return
            condition, *values = terminator.operands
            last.edges.append(Edge(body, _moves(passed, values), condition))
            last.edges.append(Edge(end, _moves(op.results, values), condition, when=False))

        for start, region in zip((head, body), op.regions, strict=True):
            if region:
                start.edges.append(Edge(self._region(region, go_on)))


def _moves(targets: Sequence[Value], sources: Sequence[Value]) -> list[tuple[Value, Value]]:
    return list(zip(targets, sources, strict=False))


def _branches(op: Op, targets: list[tuple[Node, list[Value]]]) -> Iterable[Edge]:
    meaning = op.form.meaning
    if not isinstance(meaning, Branch):
        return [Edge(node) for node, _ in targets]
    guard = None if meaning.condition is None else op.operands[meaning.condition]
    return [
        Edge(node, _moves(arguments, [op.operands[n] for n in passed]), guard, when)
        for (node, arguments), passed, when in zip(
            targets, meaning.arguments, (True, False), strict=False
        )
    ]


def slice_graph(
    graph: ControlGraph,
    needs: Callable[[Op, set[Value]], Iterable[Value] | None],
    tested: Callable[[Value | Op, set[Value]], Iterable[Value]],
    is_returned: Callable[[Value], bool],
) -> None:
    """Drop the ops and moves that nothing needs.

    `needs` gives the operands that an op needs, given the values that are live after it, or None if
    it can go. `tested` gives what a guard needs, given all that is live anywhere.
    """
    live: dict[Node, set[Value]] = {node: set() for node in graph.nodes}
    kept: dict[Node, list[Op]] = {}
    anywhere: set[Value] = set()
    has_changed = True
    while has_changed:
        has_changed, known = False, len(anywhere)
        for node in reversed(graph.nodes):
            now = set(filter(is_returned, node.returned or ()))
            for edge in node.edges:
                later = live[edge.target]
                now |= later.difference(target for target, _ in edge.moves)
                now.update(source for target, source in edge.moves if target in later)
                if edge.repeats and counter_of(edge.repeats) in later:
                    now.add(edge.repeats.operands[2])
                if edge.guard is not None:
                    now.update(tested(edge.guard, anywhere))
            kept[node] = []
            for op in reversed(node.ops):
                if (operands := needs(op, now)) is not None:
                    kept[node].append(op)
                    now.difference_update(op.results)
                    now.update(operands)
                    anywhere.update(operands)
            has_changed |= now != live[node]
            live[node] = now
        has_changed |= len(anywhere) > known
    for node in graph.nodes:
        node.ops, node.live = kept[node][::-1], tuple(live[node])
        node.edges = [
            edge._replace(moves=[move for move in edge.moves if move[0] in live[edge.target]])
            for edge in node.edges
        ]

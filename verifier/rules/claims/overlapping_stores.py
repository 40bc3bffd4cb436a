"""A quick test for `disjoint-stores`, which spares nearly all kernels a replay."""

from __future__ import annotations

from functools import reduce
from itertools import combinations

from verifier.core.solver import Solver
from verifier.ir.module import Module, Op
from verifier.ir.types import shape_of
from verifier.ops import scalars
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.control_flow import Branch, For, While
from verifier.ops.meanings.on_memory import DescriptorBlock, LocalBuffer, Write
from verifier.prover.axes import nodes
from verifier.prover.axes.feasibility import Feasibility
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.graph_reader import graph_of
from verifier.prover.axes.nodes import Node, literal, node_of

_Corner = list[tuple[Node, int]]  # for each axis, where a block starts and its size
_AT_MOST = nodes.Apply(scalars.INTEGER_PREDICATES["sle"])


def may_always_overlap(module: Module, solver: Solver) -> bool:
    """False if each asynchronous store moves on in its loop, and any two can lie apart."""
    graph = graph_of(module)
    feasibility = Feasibility(graph, solver)
    stores: dict[Op, tuple[object, _Corner]] = {}
    for op in graph.conditions:
        issue = op.form.meaning
        if not (isinstance(issue, Issue) and isinstance(issue.work, Write)):
            continue
        if isinstance(block := issue.work.place, LocalBuffer):
            continue
        if not (isinstance(block, DescriptorBlock) and (corner := _corner(graph, op, block))):
            return True
        if _is_repeated(module, op) and not _moves_on(graph, feasibility, op, corner):
            return True
        descriptor = op.operands[block.descriptor]
        is_given = any(descriptor in f.regions[0][0].arguments for f in _with_bodies(module))
        stores[op] = (descriptor if is_given else None), corner
    return not all(
        (first and second and first is not second) or feasibility.can_hold(op, _apart(one, other))
        for (_, (first, one)), (op, (second, other)) in combinations(stores.items(), 2)
    )


def _with_bodies(module: Module) -> list[Op]:
    return [function for function in module.functions.values() if function.regions[0]]


def _corner(graph: Graph, op: Op, block: DescriptorBlock) -> _Corner:
    """A scatter has only its column. Empty if the coordinates are not known."""
    starts = [graph.nodes.get(op.operands[each]) for each in block.indices]
    sizes = shape_of(op.operands[block.descriptor].type)[-len(starts) :]
    pairs = zip(starts, sizes, strict=False)
    return [(start, size) for start, size in pairs if start] if all(starts) else []


def _is_repeated(module: Module, op: Op) -> bool:
    loops = (each for each in module.region_ops if isinstance(each.form.meaning, For | While))
    has_branches = any(isinstance(form.meaning, Branch) for form in module.forms)
    return has_branches or len(module.functions) > 1 or any(op in loop.walk() for loop in loops)


def _moves_on(graph: Graph, feasibility: Feasibility, op: Op, corner: _Corner) -> bool:
    """Whether the block follows its loops, and some input ends them within one trip."""
    below = graph.slice_of(start for start, _ in corner)
    loops = dict.fromkeys(graph.loops.get(node, node) for node in below)
    bounds = [node.operands for node in loops if isinstance(node.kind, nodes.Counter)]
    tests = (node_of(_AT_MOST, (_gap(lower, upper), step), 1) for lower, upper, step in bounds)
    is_short = reduce(
        lambda a, b: node_of(nodes.Apply(scalars.AND), (a, b), 1), tests, literal(1, 1)
    )
    return any(start.varies for start, _ in corner) and feasibility.can_hold(op, is_short)


def _gap(low: Node, high: Node) -> Node:
    return node_of(nodes.Apply(scalars.SUBTRACT), (high, low), low.width)


def _apart(one: _Corner, other: _Corner) -> Node:
    """The condition that one block ends before the other starts, along some axis."""
    tests = []
    for pair in zip(one[::-1], other[::-1], strict=False):
        for (low, size), (high, _) in (pair, pair[::-1]):
            if low.width == high.width:
                tests.append(node_of(_AT_MOST, (literal(size, low.width, 0), _gap(low, high)), 1))
    either = nodes.Apply(scalars.OR)
    return reduce(lambda a, b: node_of(either, (a, b), 1), tests, literal(0, 1, 0))

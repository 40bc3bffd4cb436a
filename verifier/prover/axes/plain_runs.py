"""The runs of consecutive elements that Triton's axis analysis sees too.

A divisibility hint speaks of the first element of each run that Triton infers. Where it infers
none, as in `2 * i - i` or in a table of constants, the hint speaks of every element.
"""

from __future__ import annotations

from verifier.ops import scalars
from verifier.prover.axes import nodes
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.inference import Inference
from verifier.prover.axes.nodes import Node
from verifier.prover.axes.requirements import first_bits

# Not a remainder, whose runs Triton cuts at the alignment that it finds in both operands.
_KEEP_FIRST = frozenset(scalars.SCALARS[name] for name in ("subi", "extsi", "extui", "trunci"))
_KEEP_CONSTANCY = (
    nodes.Apply,
    nodes.Advance,
    nodes.Choice,
    nodes.Hinted,
    nodes.Merge,
    nodes.Move,
    nodes.Undefined,
)


def is_plain_run(inference: Inference, root: Node, group: range) -> bool:
    """Whether the run along these index bits comes whole from a range or from a hint."""
    pending, seen = [(root, group)], {(root, group)}
    for item in pending:
        if (sources := _sources(inference, *item)) is None:
            return False
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return True


def _sources(inference: Inference, node: Node, bits: range) -> list[tuple[Node, range]] | None:
    """The runs that the node's is made from. None if Triton may not follow it."""
    match node.kind:
        case nodes.Consecutive() | nodes.Undefined():
            return []
        case nodes.Hinted(axes):
            stated = (first_bits(axis.bits, axis.contiguity or 1) for axis in axes)
            is_stated = any(run[: len(bits)] == bits for run in stated)
            return [] if is_stated else [(node.operands[0], bits)]
        case nodes.Move(wiring):
            first = wiring.index(bits[0]) if bits[0] in wiring else len(wiring)
            is_whole = wiring[first : first + len(bits)] == tuple(bits)
            return [(node.operands[0], range(first, first + len(bits)))] if is_whole else None
        case nodes.Merge():
            return [(source, bits) for source in inference.graph.incoming[node]]
        case nodes.Choice():
            is_one_choice = _is_plainly_constant(inference.graph, node.operands[0], bits)
            return [(arm, bits) for arm in node.operands[1:]] if is_one_choice else None
    moving = [x for x in node.operands if not _is_plainly_constant(inference.graph, x, bits)]
    op = node.kind.op if isinstance(node.kind, nodes.Apply) else None
    is_sum = isinstance(node.kind, nodes.Advance) or op is scalars.ADD
    is_times_one = op is scalars.MULTIPLY and any(
        each.kind == nodes.Literal((1,)) for each in node.operands
    )
    keeps_run = is_sum or is_times_one or (op in _KEEP_FIRST and moving == [node.operands[0]])
    return [(moving[0], bits)] if keeps_run and len(moving) == 1 else None


def _is_plainly_constant(graph: Graph, root: Node, along: range) -> bool:
    """Whether the value is made of splats and broadcasts along these bits, unlike `i - i`."""
    pending = [(root, frozenset(along))]
    seen = set(pending)
    for node, bits in pending:
        kind = node.kind
        if isinstance(kind, nodes.Move):
            bits = frozenset(n for n, wire in enumerate(kind.wiring) if wire in bits)
        is_splat = isinstance(kind, nodes.Literal) and len(kind.numbers) == 1
        if bits and not (is_splat or isinstance(kind, _KEEP_CONSTANCY)):
            return False
        sources = {(source, bits) for source in graph.below(node) if bits} - seen
        pending += sources
        seen |= sources
    return True

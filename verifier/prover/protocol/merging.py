"""One program in which the partitions run in step: their loops become one, trip by trip.

This only proposes an order. The explorer checks it, and that the loops' bounds are equal.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from verifier.ir.module import Op, Value
from verifier.ops.meanings.asynchronous import Arrive, AwaitPhase, EnterAref, ExitAref, Issue
from verifier.prover.protocol.origins import Origins
from verifier.prover.protocol.program import (
    Choice,
    Compound,
    Loop,
    Node,
    Partitions,
    Step,
    UndecidedError,
    WhileLoop,
    walk,
)

Delays = dict[
    Op, set[Op]
]  # for an op behind a wait, the arrivals of other partitions that go first


def _signalled(op: Op) -> list[Value]:
    match op.form.meaning:
        case Arrive(barrier):
            return [op.operands[barrier]]
        case Issue(arrivals=arrivals, barrier=by_bytes):
            barriers = (by_bytes, *(arrival.barrier for arrival in arrivals))
            return [op.operands[barrier] for barrier in barriers if barrier is not None]
        case ExitAref():
            return op.operands[:1]
    return []


def _ops_in(node: Node) -> set[Op]:
    return {node.op} if isinstance(node, Step) else {inner.op for inner in walk([node])}


def _synchronises(node: Node) -> bool:
    ops = (inner.op for inner in walk([node]))
    return any(isinstance(op.form.meaning, AwaitPhase | EnterAref) or _signalled(op) for op in ops)


def _is_shared(node: Node) -> bool:
    """Whether other partitions must run in step with the node."""
    if isinstance(node, Choice):
        return any(_is_shared(inner) for block in node.blocks for inner in block)
    return isinstance(node, Loop | WhileLoop) and _synchronises(node)


def merged(nodes: Sequence[Node], delays: Delays) -> list[Node]:
    """The nodes, with one block in each `Partitions`."""
    result: list[Node] = []
    for node in nodes:
        if isinstance(node, Compound):
            blocks = [merged(block, delays) for block in node.blocks]
            is_fork = isinstance(node, Partitions)
            node = replace(node, blocks=[_interleaved(blocks, delays)] if is_fork else blocks)
        result.append(node)
    return result


def _interleaved(blocks: Sequence[Sequence[Node]], delays: Delays) -> list[Node]:
    """Each partition runs until a delay or a shared loop stops it. The first has priority."""
    if len(blocks) == 1:
        return list(blocks[0])
    inside = {node: _ops_in(node) for block in blocks for node in block}
    shared = {node for node in inside if not isinstance(node, Step) and _is_shared(node)}
    waiting, queues = set().union(*inside.values()), [deque(block) for block in blocks]

    def behind(*nodes: Node) -> set[Op]:
        """The arrivals that go before the nodes."""
        own = set().union(*(inside[node] for node in nodes))
        return set().union(*(delays[op] for op in own & delays.keys())) - own

    delayed = {node: behind(node) for node, ops in inside.items() if not ops.isdisjoint(delays)}
    order: list[Node] = []
    while queues := [queue for queue in queues if queue]:
        for queue in queues:
            if queue[0] not in shared and waiting.isdisjoint(delayed.get(queue[0], ())):
                nodes = [queue.popleft()]
                break
        else:
            nodes = [queue.popleft() for queue in queues if not shared.isdisjoint(queue)]
            if not (nodes and shared.issuperset(nodes) and waiting.isdisjoint(behind(*nodes))):
                stuck = (*nodes, *(queue[0] for queue in queues if queue))[0].op
                raise UndecidedError(stuck, "waits for a partition that cannot run in step with it")
        for node in nodes:
            waiting -= inside[node]
        order.append(nodes[0] if len(nodes) == 1 else _joined(nodes, delays))
    return order


def _joined(nodes: Sequence[Node], delays: Delays) -> Node:
    parts = [node for node in nodes if isinstance(node, Compound)]
    if len({type(part) for part in parts}) > 1:
        raise UndecidedError(parts[0].op, "has no like in another partition")
    if isinstance(parts[0], Loop) and len({part.op.operands[0].type for part in parts}) > 1:
        raise UndecidedError(parts[0].op, "counts in another type than its like in a partition")
    blocks = [_interleaved(each, delays) for each in zip(*(p.blocks for p in parts), strict=True)]
    return replace(parts[0], ops=[op for part in parts for op in part.ops], blocks=blocks)


def arrival_after(body: Sequence[Node], blocked: Op, wait: Op, origins: Origins) -> Op | None:
    """The first arrival of another partition at the wait's barriers, after `blocked`."""
    steps: Iterator[Step] = (node for node in walk(body) if isinstance(node, Step))
    agent = next(step.agent for step in steps if step.op is blocked)
    barriers = origins.root(wait.operands[0])
    arrivals = (
        step.op
        for step in steps
        if step.agent != agent and barriers in map(origins.root, _signalled(step.op))
    )
    return next(arrivals, None)

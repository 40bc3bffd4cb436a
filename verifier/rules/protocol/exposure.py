"""Where the ops that terms give no place stand among a function's asynchronous ops.

A proof of equal values lets a pure op, or the filling of an immutable buffer, run at any time. Both
can meet pending work all the same: a conversion may read a product above its wait, and an
allocation in a loop may overwrite the operand of the last trip's product.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import I1, MemDescType, TensorType
from verifier.ops.meanings.asynchronous import Await, Issue, Queue
from verifier.ops.meanings.control_flow import Call, Fork, ForkInScope, Forwarding, Identity
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.meanings.on_tensors import Select
from verifier.rules.shared_memory.control import ControlGraph, Node

Exposure = Counter[Hashable]
_ENTRY, _UNKNOWN = frozenset([-1]), frozenset([-2])


def exposure_of(module: Module, function: Op, ops: Sequence[Op], counted: Iterable[Op]) -> Exposure:
    """The uses of each immutable buffer by pending work, and of each product that may be pending.

    `ops` are the function's. The use of a product matches none of another module: whether it does
    harm depends on all that is made of it.
    """
    starts = [op for op in ops if _is_followed(op.form)]
    products = [x for op in starts if not _is_buffer(op) for x in op.results]
    if is_open := len(module.functions) > 1 and any(map(_is_product, module.forms)):
        products += (x for block in function.regions[0][:1] for x in block.arguments)
        products += (x for op in ops if isinstance(op.form.meaning, Call) for x in op.results)
    if not (starts or is_open):
        return Exposure()
    users = defaultdict[Value, list[Op]](list)
    for op in ops:
        for value in op.operands:
            users[value].append(op)
    numbers, buffers = {op: n for n, op in enumerate(counted)}, list(filter(_is_buffer, starts))
    kept = {*numbers, *buffers, *(op for op in ops if _reads_late(op.form))}
    graphs = control_graphs(function, ops, kept.__contains__)
    targets, found = _handovers(graphs), Exposure()

    def uses(values: list[Value], is_buffer: bool) -> Iterator[tuple[Value, Op]]:
        for value in values:
            following = list(targets.get(value, ()))
            for user in dict.fromkeys(users[value]):
                yield value, user
                if is_buffer or isinstance(user.form.meaning, Select):
                    following += (x for x in user.results if type(x.type) is type(value.type))
            values += (each for each in dict.fromkeys(following) if each not in values)

    ready = {value for _, graph in graphs for node in graph.nodes for value in _ready(node.ops)}
    tensors = [x for x in products if isinstance(x.type, TensorType) and x not in ready]
    if any(_reads_at_once(user.form) for _, user in uses(tensors, False)):
        found[object()] += 1
    places = _places([graph for _, graph in graphs], numbers) if buffers else {}
    nodes = {op: node for _, graph in graphs for node in graph.nodes for op in node.ops}

    def guards(start: Op, user: Op) -> Hashable:
        """When a buffer is filled again, unless that is whenever its user runs.

        A wait on the way covers the filling only if both run under the same conditions.
        """
        if start not in nodes or nodes[start] is nodes.get(user) or not _repeats(nodes[start]):
            return None
        from verifier.prover.axes.graph_reader import graph_of

        return frozenset(graph_of(module).guards.get(start, ()))

    for start in buffers:
        for value, user in uses(start.results[:1], True):
            if _reads_late(user.form):
                reader = numbers.get(user, places.get(user, _UNKNOWN))
                where = places.get(start, _UNKNOWN), guards(start, user)
                found[where, reader, user.operands.index(value)] += 1
    return found


def control_graphs(
    function: Op, ops: Sequence[Op], is_kept: Callable[[Op], bool]
) -> list[tuple[Op, ControlGraph]]:
    """The graph of the function and of each of its partitions, with the op that has the region."""
    return [
        (owner, ControlGraph(region, is_kept))
        for owner in (function, *filter(_is_fork, ops))
        for region in filter(None, owner.regions)
    ]


def _repeats(start: Node) -> bool:
    """Whether the node lies in a loop."""
    reached = {edge.target: None for edge in start.edges}
    for node in (pending := list(reached)):
        pending += (edge.target for edge in node.edges if edge.target not in reached)
        reached |= dict.fromkeys(edge.target for edge in node.edges)
    return start in reached


def _ready(ops: Iterable[Op]) -> Iterator[Value]:
    """The results of waits that spare only newer products, in ops that run one after another."""
    issued, count = dict[Value, int](), 0
    for op in ops:
        if _is_product(op.form):
            count += 1
            issued |= dict.fromkeys(op.results, count)
        elif isinstance(wait := op.form.meaning, Await) and wait.queue is Queue.DOTS:
            done = 0 if wait.pending is None else count - wait.pending
            pairs = zip(op.operands, op.results, strict=False)
            yield from (result for value, result in pairs if issued.get(value, count + 1) <= done)


def _places(graphs: Iterable[ControlGraph], numbers: dict[Op, int]) -> dict[Op, frozenset[int]]:
    """For each op of the graphs, the numbered ops that may be the last to have run before it."""
    places = {}
    for graph in graphs:
        entries, waiting = {graph.nodes[0]: _ENTRY}, [graph.nodes[0]]
        while waiting:
            last = entries[node := waiting.pop()]
            for op in node.ops:
                places[op], last = last, frozenset([numbers[op]]) if op in numbers else last
            for target in (edge.target for edge in node.edges):
                if not last <= (known := entries.get(target, frozenset())):
                    entries[target] = known | last
                    waiting.append(target)
    return places


def _is_buffer(op: Op) -> bool:
    return isinstance(op.form.meaning, Allocate)


def _is_fork(op: Op) -> bool:
    return isinstance(op.form.meaning, Fork | ForkInScope)


def _is_product(form: Form) -> bool:
    return isinstance(form.meaning, Issue) and form.meaning.queue is Queue.DOTS


@remembered(50_000)
def _is_followed(form: Form) -> bool:
    meaning = form.meaning
    if isinstance(meaning, Allocate):
        return isinstance(buffer := form.result_types[0], MemDescType) and not buffer.mutable
    if isinstance(meaning, Await):
        return meaning.gives_operands and meaning.pending != 0
    return _is_product(form)


def _reads_late(form: Form) -> bool:
    return isinstance(form.meaning, Issue | Fork | Call)


def _reads_at_once(form: Form) -> bool:
    picks_whole = isinstance(form.meaning, Select) and form.operand_types[0] is I1
    is_handed_on = picks_whole or isinstance(form.meaning, Forwarding | Await | Issue)
    return not is_handed_on or isinstance(form.meaning, Identity | Call)


def _handovers(graphs: Iterable[tuple[Op, ControlGraph]]) -> dict[Value, list[Value]]:
    """The arguments of blocks and the results of regions that each value may become."""
    targets = defaultdict[Value, list[Value]](list)
    for owner, graph in graphs:
        for node in graph.nodes:
            moves = [move for edge in node.edges for move in edge.moves]
            for target, source in (*moves, *zip(owner.results, node.returned or (), strict=False)):
                targets[source].append(target)
    return targets

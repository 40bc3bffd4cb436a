"""The barrier waits that come after the end of a barrier, and what runs before they do.

Such a wait may be the one that covers an arrival at the ended barrier. No proof of equal values
sees an op that moves above it, though that op may be given the barrier's bytes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from verifier.ir.module import Form, Op
from verifier.ir.types import MemDescType, Type, contents_of
from verifier.ops.meanings.asynchronous import AwaitPhase, InitBarrier, InvalidateBarrier
from verifier.ops.meanings.on_memory import Free
from verifier.prover.protocol.invalidations import leaves_shared_memory
from verifier.rules.protocol.exposure import Exposure, control_graphs
from verifier.rules.shared_memory.control import ControlGraph

# The end of a barrier, with itself or with an op that has run since
_Since = frozenset[tuple[Op, Op]]


def late_waits(function: Op, ops: Sequence[Op], counted: Iterable[Op]) -> Exposure:
    """Each op that may reuse the bytes of an ended barrier, with that end and with a later wait.

    `ops` are the function's. The `counted` ones stand by their numbers, and others by their types.
    """
    numbers = {op: n for n, op in enumerate(counted)}
    if not any(isinstance(op.form.meaning, AwaitPhase) for op in numbers):
        return Exposure()
    is_any_buffer = any(_views_as_barrier(form) for form in {op.form for op in ops})
    ends = {op for op in ops if _may_end_barrier(op.form, is_any_buffer)}
    if not ends:
        return Exposure()

    def name(op: Op) -> Hashable:
        return numbers.get(op, (op.name, op.form.all_types))

    graphs = control_graphs(
        function, ops, lambda op: op in ends or not leaves_shared_memory(op.form)
    )
    found = {each for _, graph in graphs for each in _before_waits(graph, ends)}
    return Counter(tuple(map(name, each)) for each in found)


def _before_waits(graph: ControlGraph, ends: set[Op]) -> Iterator[tuple[Op, Op, Op]]:
    """No path is followed past a new barrier: an arrival that is pending there is undefined."""
    entries, waiting = dict.fromkeys(graph.nodes, _Since()), list(graph.nodes)
    while waiting:
        since = entries[node := waiting.pop()]
        for op in node.ops:
            if op in ends:
                since |= {(op, op)}
            elif isinstance(op.form.meaning, AwaitPhase):
                yield from ((end, between, op) for end, between in since if between is not end)
            elif isinstance(op.form.meaning, InitBarrier):
                since = _Since()
            elif since:
                since |= {(end, op) for end, _ in since}
        for target in (edge.target for edge in node.edges):
            if not since <= entries[target]:
                entries[target] |= since
                waiting.append(target)


def _may_end_barrier(form: Form, is_any_buffer: bool) -> bool:
    if isinstance(form.meaning, Free):
        return is_any_buffer or any(map(_may_be_barriers, form.operand_types))
    return isinstance(form.meaning, InvalidateBarrier)


def _views_as_barrier(form: Form) -> bool:
    sources = [each for each in form.operand_types if isinstance(each, MemDescType)]
    return any(map(_may_be_barriers, form.result_types)) and not all(map(_may_be_barriers, sources))


def _may_be_barriers(type_: Type) -> bool:
    return isinstance(type_, MemDescType) and getattr(contents_of(type_), "width", 64) == 64

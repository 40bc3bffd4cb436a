"""Where the ops that terms give no place stand among a function's asynchronous ops.

A proof of equal values lets a pure op, or the filling of an immutable buffer, run at any time. Both
can meet pending work all the same: a conversion may read a product above its wait, and an
allocation in a loop may overwrite the operand of the last trip's product.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence

from verifier.core.caches import remembered
from verifier.ir.module import Form, Op, Value
from verifier.ir.types import MemDescType, TensorType
from verifier.ops.meanings.asynchronous import Await, Issue, Queue
from verifier.ops.meanings.control_flow import Call, Fork, ForkInScope, Forwarding, Identity
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.meanings.on_tensors import Select
from verifier.rules.shared_memory.control import ControlGraph

Exposure = frozenset[Hashable]


def exposure_of(function: Op, ops: Sequence[Op], counted: Container[Op]) -> Exposure:
    """The uses of each product that may be pending, and of each immutable buffer by such work.

    `ops` are the function's. A place is the number of `counted` ops above it in the text.
    """
    if not (starts := [op for op in ops if _is_followed(op.form)]):
        return frozenset()
    places, users, place = {}, defaultdict[Value, list[Op]](list), 0
    for op in ops:
        places[op], place = place, place + (op in counted)
        for value in op.operands:
            users[value].append(op)
    targets, found = _handovers(function, ops), set[Hashable]()
    for start in starts:
        is_buffer = isinstance(start.form.meaning, Allocate)
        for number, result in enumerate(start.results):
            values = [result] * (is_buffer or isinstance(result.type, TensorType))
            for value in values:
                following = list(targets.get(value, ()))
                for user in users[value]:
                    if _reads_late(user.form) if is_buffer else _reads_at_once(user.form):
                        found.add((is_buffer, places[start], number, places[user]))
                    if is_buffer or isinstance(user.form.meaning, Select):
                        following += (x for x in user.results if type(x.type) is type(value.type))
                values += (each for each in dict.fromkeys(following) if each not in values)
    return frozenset(found)


@remembered(50_000)
def _is_followed(form: Form) -> bool:
    meaning = form.meaning
    if isinstance(meaning, Allocate):
        return isinstance(buffer := form.result_types[0], MemDescType) and not buffer.mutable
    if isinstance(meaning, Await):
        return meaning.gives_operands and meaning.pending != 0
    return isinstance(meaning, Issue) and meaning.queue is Queue.DOTS


def _reads_late(form: Form) -> bool:
    return isinstance(form.meaning, Issue | Fork | Call)


def _reads_at_once(form: Form) -> bool:
    is_handed_on = isinstance(form.meaning, Forwarding | Await | Issue)
    return not is_handed_on or isinstance(form.meaning, Identity | Call)


def _handovers(function: Op, ops: Iterable[Op]) -> dict[Value, list[Value]]:
    """The arguments of blocks and the results of regions that each value may become."""
    targets = defaultdict[Value, list[Value]](list)
    forks = [op for op in ops if isinstance(op.form.meaning, Fork | ForkInScope)]
    for owner in (function, *forks):
        for region in filter(None, owner.regions):
            for node in ControlGraph(region, lambda _: False).nodes:
                moves = [move for edge in node.edges for move in edge.moves]
                for target, source in (
                    *moves,
                    *zip(owner.results, node.returned or (), strict=False),
                ):
                    targets[source].append(target)
    return targets

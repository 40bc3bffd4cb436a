"""Moves the ops that only compute numbers and views down to their first use, and groups them.

A path then splits no sooner than it must, and what a group gives can be looked up at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from verifier.core.caches import remembered
from verifier.ir.module import Form, Value
from verifier.ir.types import MemDescType
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Map, Reindex, Select
from verifier.prover.protocol.program import Choice, Node, Step, walk


@dataclass(eq=False, slots=True)
class Stretch:
    """Steps in a row whose `results` rest on nothing but the `inputs` and the path's facts."""

    steps: list[Step]
    inputs: list[Value]
    results: list[Value]

    @staticmethod
    def of(steps: list[Step]) -> Stretch:
        results = [step.op.results[0] for step in steps]
        operands = dict.fromkeys(value for step in steps for value in step.op.operands)
        return Stretch(steps, [value for value in operands if value not in results], results)


@remembered(50_000)
def only_computes(form: Form) -> bool:
    """Whether the op is pure, and takes and gives only integers and buffers."""
    are_plain = all(each.is_integer or isinstance(each, MemDescType) for each in form.all_types)
    return are_plain and isinstance(form.meaning, Map | Select | Slice | Reindex)


def postponed(nodes: Sequence[Node]) -> list[Node]:
    """No op leaves its block or passes a loop, whose head would then keep other values."""
    order: list[Node] = []
    waiting: dict[Value, Step] = {}

    for node in nodes:
        if not isinstance(node, Step):
            is_plain = waiting and all(isinstance(each, Step | Choice) for each in walk([node]))
            order += _needed_for(_operands(node) if is_plain else list(waiting), waiting)
            order.append(replace(node, blocks=[postponed(block) for block in node.blocks]))
        elif only_computes(node.op.form):
            waiting[node.op.results[0]] = node
        else:
            order += (*_needed_for(node.op.operands, waiting), node)
    return [*order, *waiting.values()]


def _needed_for(values: Iterable[Value], waiting: dict[Value, Step]) -> list[Step]:
    """Takes out the steps that give the values, each after those that give its operands."""
    found: list[Step] = []
    pending: list[Value | Step] = [*reversed([*values])] if waiting else []
    while pending:
        if isinstance(each := pending.pop(), Step):
            found.append(each)
        elif step := waiting.pop(each, None):
            pending += (step, *reversed(step.op.operands))
    return found


def _operands(node: Node) -> Iterator[Value]:
    for inner in walk([node]):
        if isinstance(inner, Step):
            yield from inner.op.operands
        else:
            yield from (value for op in inner.ops for value in op.operands)
            yield from (*inner.yielded(0), *inner.yielded(1))

"""A run whose results hold whichever order its free reshapes and cats take.

The run gives each such op one order, and marks the result as `Shuffled`. Elementwise ops on values
of one order keep the mark; a reduction of the whole tensor sheds it. Any other use makes the value
unknown. A store of a shuffled value is also kept as a `Column`: if the after wrote, at one
position of all columns of one order, numbers that no element has, then no order matches.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.module import Op
from verifier.ir.types import Type
from verifier.ops import index_maps
from verifier.ops.meanings.control_flow import Forwarding
from verifier.ops.meanings.on_memory import Exchange, Pointers, Read, Update, Write
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    Histogram,
    Map,
    Reduce,
    Reindex,
    Select,
    may_reorder,
)
from verifier.ops.signature import Operand
from verifier.replay.global_memory import Memory, sharing
from verifier.replay.handlers.collectives import plain_combiner
from verifier.replay.handlers.lanes import lanes_of
from verifier.replay.interpreter import ConcreteRun
from verifier.replay.number_formats import Array
from verifier.replay.pending import InFlight
from verifier.replay.reorderings import real_order
from verifier.replay.steps import ConcreteStep, UndefinedStep
from verifier.replay.tensors import Tensor, differs

_POSITIONS_TRIED = 32


class Shuffled(Tensor):
    """A tensor whose elements may be in any order. Those of equal `order` are permuted alike."""

    __slots__ = ("order",)

    def __init__(self, tensor: Tensor, order: Hashable) -> None:
        super().__init__(tensor.data, tensor.poison, tensor.doubt)
        self.order = order


class Column(NamedTuple):
    """A store of a shuffled value; `write` is its index among memory's writes."""

    values: Tensor
    element: Type
    positions: Array
    addresses: Array
    write: int


class Stored(NamedTuple):
    """An element of global memory that a store wrote."""

    address: int
    element: Type


class AnyOrderRun(ConcreteRun):
    """A run that leaves the order of the `free` ops open, and keeps a `trace` for the report."""

    keeps_trace = True

    def __init__(self, *arguments: Any, free: Mapping[Op, Hashable], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.trace: list[ConcreteStep] = []
        self.columns: dict[Hashable, list[Column]] = defaultdict(list)
        self._free = free
        self._executions: Counter[Op] = Counter()

    def start(self, function: Op, arguments: Sequence[Any]) -> None:
        super().start(function, arguments)
        self.returned = [_forgotten(value) for value in self.returned]

    def note(self, step: ConcreteStep) -> None:
        self.trace.append(step)

    def execute(self, step: ConcreteStep) -> Sequence[Any]:
        op = step.op
        if isinstance(op.form.meaning, Forwarding) or self.lane_count:
            return super().execute(step)
        self.note(step)
        for early in step.operands:
            if isinstance(early, InFlight) and early.poison is not early.value.poison:
                reason = f"{op.name} uses the result of {early.issue.op.name} before its wait"
                self.spoiled[step] = UndefinedStep(step, reason, ((early.issue, "issued here"),))
        if may_reorder(op.form) and (op in self._free or real_order(op.form) is None):
            self._executions[op] += 1
            # Clones whose encodings give different orders need not be permuted alike.
            order: Hashable = self._free.get(op, op), real_order(op.form), self._executions[op]
            return [Shuffled(result, order) for result in super().execute(step)]
        orders = {value.order for value in step.operands if isinstance(value, Shuffled)}
        if not orders:
            return super().execute(step)
        if len(orders) == 1 and all(
            isinstance(x, Shuffled) or _is_uniform(x) for x in step.operands
        ):
            if _is_lanewise(op):
                order = orders.pop()
                return [Shuffled(result, order) for result in super().execute(step)]
            if _ignores_order(op):
                return super().execute(step)
        given, step.operands = step.operands, [_forgotten(value) for value in step.operands]
        results = super().execute(step)
        match op.form.meaning:
            case Write(Pointers() as pointers, Operand() as value):
                self._keep_column(step, pointers, given[value])
        step.operands = given
        return results

    def _keep_column(self, step: ConcreteStep, pointers: Pointers, values: Tensor) -> None:
        active, addresses, element, _ = lanes_of(step, pointers)
        if isinstance(values, Shuffled) and len(addresses) and sharing(addresses) is None:
            flat, write = values.reshaped((-1,)), len(self.memory.writes) - 1
            column = Column(flat, element, np.flatnonzero(active), addresses, write)
            self.columns[values.order].append(column)

    def unmatched(self, after: Memory) -> list[Stored] | None:
        """Elements of `after` that no order gives together; the first differs in this run too."""
        for columns in self.columns.values():
            found: dict[int, list[tuple[Column, int, Tensor]]] = defaultdict(list)
            suspects = np.concatenate([_suspects(column, after) for column in columns])
            for column in columns:
                for position, address, value in self._kept(column, suspects, after):
                    found[position].append((column, address, value))
            for position, row in found.items():
                ruled_out = [differs(column.values, value) for column, _, value in row]
                if np.logical_or.reduce(ruled_out).all():
                    ranked = sorted(
                        zip(row, ruled_out, strict=True), key=lambda x: not x[1][position]
                    )
                    return [Stored(address, column.element) for (column, address, _), _ in ranked]
        return None

    def _kept(
        self, column: Column, suspects: Array, after: Memory
    ) -> Iterator[tuple[int, int, Tensor]]:
        """What `after` holds where `column` is still in memory, at the suspect positions."""
        writes = self.memory.last_writes(column.addresses, column.element)
        is_kept = (writes == column.write).all(axis=1) & np.isin(column.positions, suspects)
        values = after.load(column.addresses, column.element)
        for lane in np.flatnonzero(is_kept):
            yield int(column.positions[lane]), int(column.addresses[lane]), values[lane]


def _suspects(column: Column, after: Memory) -> Array:
    """The first few positions at which the after stores something else than this run did."""
    wrong = differs(column.values[column.positions], after.load(column.addresses, column.element))
    return np.asarray(column.positions[wrong][:_POSITIONS_TRIED])


def _is_uniform(value: Any) -> bool:
    return isinstance(value, Tensor) and all((x == x.flat[0]).all() for x in value.planes())


def _forgotten(value: Any) -> Any:
    """The value for an op that depends on its order: unknown, unless all elements are equal."""
    if not isinstance(value, Shuffled):
        return value
    if _is_uniform(value):
        return Tensor(value.data, value.poison, value.doubt)
    return Tensor(value.data, doubt=np.inf)


def _is_lanewise(op: Op) -> bool:
    """Whether reordering all operands alike reorders the results, and changes nothing else."""
    match op.form.meaning:
        case Reindex(maps):
            return maps is not None and maps == index_maps.same_order(op.form)
        case Read(place) | Write(place) | Update(place) | Exchange(place, expected=None):
            return isinstance(place, Pointers)
    return isinstance(op.form.meaning, Map | Select | AddPointer)


def _ignores_order(op: Op) -> bool:
    if not isinstance(op.form.meaning, Reduce):
        return isinstance(op.form.meaning, Histogram)
    is_whole = getattr(op.form.result_types[0], "size", 1) == 1
    return is_whole and plain_combiner(op.regions[0]) is not None

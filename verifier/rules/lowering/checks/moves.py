"""Conversions and views: each register of a result holds the element that its layout names."""

from __future__ import annotations

from math import prod

import numpy as np

from verifier.encodings import gf2, reorder_map
from verifier.ir.module import Op
from verifier.ir.types import shape_of
from verifier.ops import index_maps
from verifier.ops.meanings.on_tensors import Reindex, Reorder, Stack
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.labels import bytes_in, symbol_numbers, threads_in
from verifier.rules.lowering.segments import Segment, element_name, first_true
from verifier.rules.lowering.threads import size_of
from verifier.rules.lowering.values import UNDEFINED, Array, Register, UncheckedError, constant_of


class Sources:
    """Numbers the elements of some operands, which have one shape: those of the first come first.

    An operand that is the same LLVM value as an earlier one, in the same layout, has its numbers.
    """

    def __init__(self, segment: Segment, positions: list[int]) -> None:
        self._segment, self._positions = segment, positions
        self.size = prod(shape_of(segment.op.operands[positions[0]].type))
        self._rows: dict[int, int] = {}
        tables: list[Array] = []
        self._starts = []
        for position in positions:
            source = segment.bound(position).value
            if source not in self._rows:
                self._rows[source] = sum(map(len, tables))
                tables.append(segment.operand_holdings(position).elements + len(tables) * self.size)
            self._starts.append(list(self._rows).index(source) * self.size)
        self._table = tables[0] if len(tables) == 1 else np.concatenate(tables)

    def canonical(self, numbers: Array) -> Array:
        if len(self._rows) == len(self._positions):
            return numbers
        return np.asarray(np.array(self._starts)[numbers // self.size] + numbers % self.size)

    def _row(self, symbol: object) -> int:
        if type(symbol) is Register and symbol.source in self._rows:
            return self._rows[symbol.source] + symbol.index
        return -1

    def in_registers(self, registers: tuple[object, ...]) -> Array | None:
        """The number that each thread has in each of these, if they never left their threads."""
        rows = list(map(self._row, registers))
        return None if min(rows) < 0 else np.asarray(self._table[rows])

    def bytes_at(self, labels: Array) -> Array:
        """`number << 8 | byte` for each label, and -1 for one that is of no element."""
        rows = np.array(list(map(self._row, self._segment.machine.labels.symbols)))
        rows = rows[symbol_numbers(labels)]
        threads = threads_in(labels) % self._table.shape[1]
        return np.where(rows < 0, -1, self._table[rows, threads] << 8 | bytes_in(labels))

    def are_copies(self, a: Array, b: Array) -> Array:
        first = self.bytes_at(a)
        return np.asarray((a == b) | (first >= 0) & (first == self.bytes_at(b)))

    def constant(self, number: int) -> int | None:
        return constant_of(self._segment.bound(self._positions[number // self.size]).registers[0])

    def name(self, number: int) -> str:
        position = self._positions[number // self.size]
        value = self._segment.op.operands[position]
        if not shape_of(value.type):
            return value.name
        return element_name(value, self._segment.operand_holdings(position), number % self.size)


def _expected(op: Op, result: int, indices: Array) -> Array:
    """The number of the source element that belongs at each row-major index of a result."""
    meaning, size = op.form.meaning, prod(shape_of(op.operands[0].type))
    if isinstance(meaning, Stack):
        return indices if meaning.axis == 0 else (indices & 1) * size + (indices >> 1)
    if isinstance(meaning, Reorder):
        matrix = reorder_map(op.operands[0].type, op.results[0].type)
        if matrix is None:
            raise UncheckedError("its encodings give it no order")
        return np.asarray(gf2.apply_wordwise(matrix, indices))
    if not isinstance(meaning, Reindex):
        return indices
    if meaning.maps is None:
        raise UncheckedError("its shapes do not fit")
    columns, ones = [0] * (index_maps.index_width(op.results[result].type) or 0), 0
    for bit, copied in enumerate(meaning.maps[result]):
        if copied >= 0:
            columns[copied] = 1 << bit
        ones |= (copied == index_maps.ONE) << bit
    return np.asarray(gf2.apply_wordwise(columns, indices) | ones)


def check_move(segment: Segment) -> Fault | None:
    op = segment.op
    are_poison = [segment.bound(n).content is UNDEFINED for n in range(len(op.operands))]
    if all(are_poison):
        return None
    if any(are_poison):
        raise UncheckedError("one of its operands is poison")
    sources = Sources(segment, list(range(len(op.operands))))
    segment.are_copies = sources.are_copies
    for result in range(len(op.results)):
        expected = _expected(op, result, segment.result_registers(result)[1].elements)
        if fault := compare(segment, result, sources, expected):
            if isinstance(op.form.meaning, Reorder) and _is_some_order(segment, sources):
                raise UncheckedError("its code orders the elements otherwise than its encodings do")
            return fault
    return None


def _is_some_order(segment: Segment, sources: Sources) -> bool:
    registers, holdings = segment.result_registers(0)
    got = sources.in_registers(registers)
    if got is None:
        return False
    order = np.zeros(prod(holdings.layout.shape), np.int64)
    order[holdings.elements] = got
    return bool((order[holdings.elements] == got).all()) and len(np.unique(order)) == len(order)


def compare(segment: Segment, result: int, sources: Sources, expected: Array) -> Fault | None:
    """Finds fault unless each register of the result has the element with the `expected` number.

    `expected` has a row for each register, and the thread on its last axis.
    """
    registers, _ = segment.result_registers(result)
    got = sources.in_registers(registers)
    if got is not None and expected.ndim == 2 and (got == sources.canonical(expected)).all():
        return None
    # The compiler folds a view of a constant.
    if all(type(register) is int for register in registers) and all(
        register == sources.constant(number)
        for register, row in zip(registers, expected, strict=True)
        for number in (row.min(), row.max())
    ):
        return None
    size = size_of(segment.op.results[result].type)
    labels = segment.labels_of(registers, size)
    if labels.ndim <= expected.ndim:
        labels = labels[:, None]
    wanted = sources.canonical(expected)[..., None] << 8 | np.arange(size)
    is_wrong = (sources.bytes_at(labels) != wanted).any(axis=-1)
    if not is_wrong.any():
        return None
    at = first_true(is_wrong)
    found = segment.describe(np.broadcast_to(labels, wanted.shape)[tuple(at)])
    note = f"its index is {at[1]}" if len(at) > 2 else ""
    return segment.wrong_element(
        result, at[0], at[-1], found, sources.name(expected[tuple(at)]), note
    )

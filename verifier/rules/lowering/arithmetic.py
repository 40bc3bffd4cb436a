"""Runs the instructions that stay within a thread, for all threads at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from verifier.ops import instructions as code
from verifier.rules.lowering import integers
from verifier.rules.lowering.labels import Labeller
from verifier.rules.lowering.threads import Threads
from verifier.rules.lowering.values import (
    UNDEFINED,
    Computed,
    Content,
    Moved,
    Symbol,
    UncheckedError,
    as_scalar,
    as_type,
    joined,
    lanes_of,
    piece,
    split_condition,
)
from verifier.targets.instructions.spelling import qualified

Operands: TypeAlias = Sequence[Content]
Handler: TypeAlias = Callable[[Any, Any, Operands], Content]


def advance_name(scale: int, index_bits: int) -> str:
    """The name of the `Computed` symbol that adds its second argument, scaled, to a pointer."""
    return f"advance {scale} {index_bits}"


def grid_name(axis: int, is_size: bool) -> str:
    return f"grid {'size' if is_size else 'id'} {axis}"


class Arithmetic:
    """Computes on the registers of all threads.

    `computed` lists what was made of data, in order. `line` is that of the running statement.

    `has_poison` says that some known integer was undefined, so that the run proves nothing.
    `partial` lists the symbols that are poison for some data. Even one that seems unused counts,
    since poison spreads over a whole word.
    """

    def __init__(self, threads: Threads, memory_has_booleans: bool = False) -> None:
        self.threads = threads
        self.line = 0
        self.has_poison = False
        self.computed: list[Computed] = []
        self.partial: list[Computed] = []
        self._memory_has_booleans = memory_has_booleans

    @cached_property
    def labels(self) -> Labeller:
        return Labeller(self.threads.count, self._memory_has_booleans)

    def symbol(self, name: str, bits: int, arguments: Operands) -> Computed:
        symbol = Computed(bits, self.line, name, tuple(arguments))
        self.computed.append(symbol)
        return symbol

    def _immediate(self, op: code.Immediate, _: Operands) -> Content:
        self.has_poison |= op.is_poison
        return UNDEFINED if op.bits is None else op.bits

    def _position(self, op: code.Position, _: Operands) -> Content:
        threads = self.threads
        if op.of == "shared memory":
            return 0
        # In a partition of a specialised kernel, only the thread id counts from the CTA's start.
        first = threads.first_warp * threads.warp_size
        ids = threads.ids + first if op.of == "thread" else threads.ids // threads.warp_size
        return ids.astype(np.uint64)

    def _integer(self, op: code.Integer, operands: Operands) -> Content:
        if lanes := op.result.lanes:
            columns = zip(*(lanes_of(operand, lanes) for operand in operands), strict=True)
            return tuple([self._scalar_integer(op, column) for column in columns])
        return self._scalar_integer(op, operands)

    def _scalar_integer(self, op: code.Integer, operands: Operands) -> Content:
        if isinstance(operands[0], Symbol) or isinstance(operands[-1], Symbol):
            name = qualified(op.name, ("disjoint",) * op.is_disjoint)
            symbol = self.symbol(name, op.result.bits, operands)
            if integers.may_be_poison(op.name, op.bits, op.is_disjoint, operands[-1]):
                self.partial.append(symbol)
            return symbol
        self.has_poison |= integers.is_poison(op.name, op.bits, op.is_disjoint, *operands)
        return integers.evaluate(op.name, op.bits, *operands)

    def _resize(self, op: code.Resize, operands: Operands) -> Content:
        old, new = op.source.bits, op.result.bits
        name = "trunc" if new < old else "sext" if op.is_signed else "zext"
        lanes = [
            self.symbol(name, new, (lane,))
            if isinstance(lane, Symbol)
            else integers.resized(lane, old, new, op.is_signed)
            for lane in lanes_of(operands[0], op.result.lanes or 1)
        ]
        return tuple(lanes) if op.result.lanes else lanes[0]

    def _bitcast(self, op: code.Bitcast, operands: Operands) -> Content:
        if op.source.lanes == op.result.lanes:
            return operands[0]
        return as_type(as_scalar(operands[0], op.source, self.line), op.result)

    def _choose(self, op: code.Choose, operands: Operands) -> Content:
        return self.select(operands[0], operands[1], operands[2], op.result)

    def select(self, condition: Content, a: Content, b: Content, type_: code.LlvmType) -> Content:
        if type(condition) is int:
            return a if condition else b
        if count := next((len(v) for v in (a, b) if type(v) is tuple), 0):
            columns = zip(*(lanes_of(v, count) for v in (condition, a, b)), strict=True)
            return tuple([self.select(c, x, y, code.LlvmType(type_.bits)) for c, x, y in columns])
        known, guards = split_condition(condition)
        choice, size = (condition, a, b), (type_.bits + 7) // 8
        if type(known) is int and not known:
            return b
        if type(known) is int:
            return self._after_swap(condition, a, b, type_.bits) or self.symbol(
                "select", type_.bits, choice
            )
        if guards:
            a = self.symbol("select", type_.bits, choice)
        if not isinstance(a, Symbol) and not isinstance(b, Symbol):
            return np.where(known != 0, np.asarray(a, np.uint64), np.asarray(b, np.uint64))
        labels = np.where(known[..., None] != 0, self.labels.of(a, size), self.labels.of(b, size))
        return Moved(type_.bits, self.line, labels, choice)

    def _after_swap(self, test: Content, q: Content, p: Content, bits: int) -> Moved | None:
        """`p == x ? q : p`, where in each thread `p` or `q` is `x` itself, is the other one."""
        if type(test) is not Computed or test.name != "eq" or not type(p) is type(q) is Moved:
            return None
        if not any(argument is p for argument in test.arguments):
            return None
        x = self.labels.of(test.arguments[test.arguments[0] is p], p.labels.shape[-1])
        is_p, is_q = ((v.labels == x).all(axis=-1, keepdims=True) for v in (p, q))
        is_undefined = x == self.labels.of(UNDEFINED, 1)  # such a value need not equal itself
        if not (is_p | is_q).all() or is_undefined.any():
            return None
        return Moved(bits, self.line, np.where(is_p, q.labels, p.labels))

    def _advance(self, op: code.Advance, operands: Operands) -> Content:
        pointer, bits = operands[0], op.result.bits
        index = (
            operands[-1] if op.constant is None else integers.wrapped(op.constant, op.index_bits)
        )
        if isinstance(pointer, Symbol) or isinstance(index, Symbol):
            symbol = self.symbol(advance_name(op.scale, op.index_bits), bits, (pointer, index))
            self.partial += [symbol] * op.is_in_bounds
            return symbol
        index = integers.signed(index, op.index_bits)
        result = integers.wrapped(pointer + integers.wrapped(index * op.scale, bits), bits)
        if op.is_in_bounds:
            self.has_poison |= not self._stays_in_bounds(pointer, index, op.scale)
        # A callee may have less room than the kernel. Its accesses show that, unless it steps back.
        if self.threads.shared_base and op.result.space == code.SHARED_SPACE:
            self.has_poison |= bool(np.any(result < pointer))
        return result

    def _stays_in_bounds(self, pointer: Content, index: Content, scale: int) -> bool:
        start = np.asarray(pointer, np.int64) - self.threads.shared_base
        end = start + np.asarray(index, float) * scale  # exact for any step that fits
        return all(0 <= p.min() <= p.max() <= self.threads.shared_size for p in (start, end))

    def _get_field(self, op: code.GetField, operands: Operands) -> Content:
        if type(operands[0]) is tuple:
            return operands[0][op.index]
        if operands[0] is UNDEFINED:
            return UNDEFINED
        return self.symbol(f"field {op.index}", 0, operands)

    def _set_field(self, op: code.SetField, operands: Operands) -> Content:
        fields = lanes_of(operands[1], op.result.fields)
        return (*fields[: op.index], operands[0], *fields[op.index + 1 :])

    def _lane_index(self, index: Content, count: int) -> int:
        if type(index) is not int or index >= count:
            raise UncheckedError("a vector has an index that is no constant in its range")
        return index

    def _get_lane(self, op: code.GetLane, operands: Operands) -> Content:
        vector, index = operands
        return vector if vector is UNDEFINED else vector[self._lane_index(index, len(vector))]

    def _set_lane(self, op: code.SetLane, operands: Operands) -> Content:
        if type(operands[0]) is tuple:
            raise UncheckedError("a lane of a vector is not a scalar")
        lanes = list(lanes_of(operands[1], op.result.lanes))
        lanes[self._lane_index(operands[2], len(lanes))] = operands[0]
        return tuple(lanes)

    def _pick_lanes(self, op: code.PickLanes, operands: Operands) -> Content:
        lanes = [lane for operand in operands for lane in lanes_of(operand, op.operand_lanes)]
        self.has_poison |= min(op.lanes) < 0
        return tuple([UNDEFINED if index < 0 else lanes[index] for index in op.lanes])

    def _pick_bytes(self, op: code.PickBytes, operands: Operands) -> Content:
        if isinstance(operands[2], Symbol):
            return self.symbol("pick bytes", 32, operands)
        selector = np.broadcast_to(np.asarray(operands[2], np.int64), (self.threads.count,))
        sources = np.stack([op.sources(selector, place) for place in range(4)], axis=-1)
        if sources.max() > 8:
            return self.symbol("pick bytes", 32, operands)
        if type(operands[2]) is int:
            words = operands[op.low], operands[op.high], 0
            return joined(
                [piece(words[n // 4], n % 4, 1) for n in sources[0].tolist()], 1, self.line
            )
        pool = [self.labels.of(operands[n], 4) for n in (op.low, op.high)] + [self.labels.of(0, 1)]
        return Moved(32, self.line, np.take_along_axis(np.hstack(pool), sources, axis=-1))

    def _grid_value(self, op: code.GridValue, operands: Operands) -> Content:
        axis = operands[0] if op.axis is None else op.axis
        if type(axis) is not int:
            raise UncheckedError("its code reads the grid along an axis that is no constant")
        return self.symbol(grid_name(axis, op.is_size), op.result.bits, ())

    def _compute(self, op: code.Compute, operands: Operands) -> Content:
        type_, known = op.result, len(self.computed)
        if op.is_lanewise and type_.lanes:
            columns = zip(*(lanes_of(operand, type_.lanes) for operand in operands), strict=True)
            result = tuple([self.symbol(op.name, type_.bits, column) for column in columns])
        else:
            result = self.opaque(op.name, type_, operands)
        if op.has_promises:
            self.partial += self.computed[known:]
        return result

    def opaque(self, name: str, type_: code.LlvmType, operands: Operands) -> Content:
        """A result of which any part may depend on all operands."""
        if not type_.lanes and not type_.fields:
            return self.symbol(name, type_.bits, operands)
        results = [
            as_type(self.symbol(name, 8 * type_.size, operands), type_)
            for _ in range(type_.fields or 1)
        ]
        return tuple(results) if type_.fields else results[0]


ARITHMETIC: dict[type[code.Instruction], Handler] = {
    code.Immediate: Arithmetic._immediate,
    code.Position: Arithmetic._position,
    code.Integer: Arithmetic._integer,
    code.Resize: Arithmetic._resize,
    code.Bitcast: Arithmetic._bitcast,
    code.Choose: Arithmetic._choose,
    code.Advance: Arithmetic._advance,
    code.GetField: Arithmetic._get_field,
    code.SetField: Arithmetic._set_field,
    code.Pack: lambda machine, op, operands: tuple(operands),
    code.GetLane: Arithmetic._get_lane,
    code.SetLane: Arithmetic._set_lane,
    code.PickLanes: Arithmetic._pick_lanes,
    code.PickBytes: Arithmetic._pick_bytes,
    code.Compute: Arithmetic._compute,
    code.GridValue: Arithmetic._grid_value,
    code.BufferResource: lambda machine, op, operands: machine.symbol("resource", 128, operands),
}

"""One op with the code that it may have become, as the op's check sees it."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from verifier.core.assumptions import Assumption
from verifier.encodings import LinearLayout
from verifier.grammar.lowered.code import NO_VALUE, LoweredStatement
from verifier.ir.module import Op, Value
from verifier.ir.types import TensorType, Type
from verifier.ops.instructions import Barrier
from verifier.rules.lowering.faults import ELEMENT_RULE, Fault
from verifier.rules.lowering.labels import bytes_in, symbol_numbers, threads_in
from verifier.rules.lowering.machine import Machine
from verifier.rules.lowering.shared_memory import Touch
from verifier.rules.lowering.threads import Holdings, bits_of
from verifier.rules.lowering.values import (
    UNDEFINED,
    Array,
    Content,
    Register,
    Symbol,
    UncheckedError,
)

if TYPE_CHECKING:
    from verifier.rules.lowering.buffers import BufferOrigin, BufferState


@dataclass(eq=False)
class Bound:
    """The LLVM `value` that stands for a TTGIR value, and the `content` that its users see.

    That is a tuple of registers for a tensor, a number for a scalar constant, and else one
    register. A buffer in shared memory also has an `origin`.
    """

    value: int
    content: Content
    origin: BufferOrigin | None = None

    @staticmethod
    def fresh(value: int, type_: Type, fields: int, constant: int | None = None) -> Bound:
        bits = bits_of(type_)
        if not isinstance(type_, TensorType):
            return Bound(value, Register(bits, 0, value, 0, constant))
        return Bound(value, tuple([Register(bits, 0, value, n, constant) for n in range(fields)]))

    @staticmethod
    def fixed(content: Content) -> Bound:
        return Bound(NO_VALUE, content)

    @property
    def registers(self) -> tuple[Content, ...]:
        return self.content if type(self.content) is tuple else (self.content,)


class VectorClaim(NamedTuple):
    """The op's addresses and mask allow vectors of `width` registers, as the one on `line`.

    If it `is_only_spacing`, the code takes so many addresses for consecutive, masked or not.
    """

    layout: LinearLayout
    width: int
    line: int
    is_only_spacing: bool = False


class EqualityClaim(NamedTuple):
    """Each thread has equal elements of `value` in each pair of registers, or else `fault` holds.

    If the code `looks_wrong`, the fault stands unless the claim is proved.
    """

    value: Value
    layout: LinearLayout
    pairs: tuple[tuple[int, int], ...]
    fault: Fault
    looks_wrong: bool


@dataclass(eq=False)
class Segment:
    """An op, the machine that has run its code, and what that code leaves for each result.

    A result that nothing uses may be None. `line` is that of the last statement. `captured` has
    what the op's regions may use from outside, and `buffer` is the view that the op accesses.

    A check returns a `Fault` or None, or raises `UncheckedError`. It leaves here the `claims` that
    remain to be proved of the TTGIR, and what it has `assumed`. If the code may store copies of one
    thing under different labels, it sets `are_copies` to tell them.
    """

    op: Op
    machine: Machine
    operands: list[Bound | None]
    statements: list[LoweredStatement]
    result_values: list[int | None]
    results: list[Content]
    line: int
    captured: Mapping[Value, Bound]
    used: Container[Value]
    memo: list[object]
    buffer: BufferState | None = None
    trace: list[Touch | Barrier] = field(default_factory=list)
    claims: list[VectorClaim | EqualityClaim] = field(default_factory=list)
    assumed: list[Assumption] = field(default_factory=list)
    are_copies: Callable[[Array, Array], Array] = np.equal

    def is_used(self, result: int) -> bool:
        return self.op.results[result] in self.used

    def bound(self, position: int) -> Bound:
        bound = self.operands[position]
        assert bound is not None
        return bound

    def operand_holdings(self, position: int) -> Holdings:
        type_ = self.op.operands[position].type
        return self.machine.threads.holding(type_, len(self.bound(position).registers))

    def result_registers(self, position: int) -> tuple[tuple[Content, ...], Holdings]:
        content = self.results[position]
        registers = content if type(content) is tuple else (content,)
        return registers, self.machine.threads.holding(
            self.op.results[position].type, len(registers)
        )

    def labels_of(self, registers: tuple[Content, ...], size: int) -> Array:
        """The labels of each register, along a new first axis."""
        labels = [self.machine.labels.of(register, size) for register in registers]
        if any(found.shape[-1] != size for found in labels):
            raise UncheckedError("a register is not as wide as its element")
        is_ragged = any(found.ndim > 2 for found in labels)
        return np.stack(np.broadcast_arrays(*labels) if is_ragged else labels)

    def name_of(self, register: Register, thread: int) -> str:
        """The element that a thread has in an operand's register, as in "element [3, 0] of %x"."""
        position = next(n for n, b in enumerate(self.operands) if b and b.value == register.source)
        value = self.op.operands[position]
        if not isinstance(value.type, TensorType):
            return value.name
        holdings = self.operand_holdings(position)
        return element_name(value, holdings, holdings.elements[register.index, thread])

    def describe(self, labels: Array) -> str:
        """What one thread has in a register with these labels.

        Raises `UncheckedError` if that was computed, so that it may be right after all.
        """
        symbols = [self.machine.labels.symbols[number] for number in symbol_numbers(labels)]
        if not all(type(symbol) is Register or symbol is UNDEFINED for symbol in symbols):
            raise UncheckedError("its code computes with the data that it should only move")
        if labels.min() < 0:
            return f"what was at byte {-1 - labels[labels < 0][0]} of shared memory"
        if labels.max() < 256:
            return f"the constant {int.from_bytes(bytes(labels.tolist()), 'little'):#x}"
        names = [
            self.name_of(symbol, thread) if isinstance(symbol, Register) else "an undefined value"
            for symbol, thread in zip(symbols, threads_in(labels), strict=True)
        ]
        if len(set(names)) > 1:
            return "bytes of " + " and of ".join(dict.fromkeys(names))
        is_whole = symbols[0] is UNDEFINED or (bytes_in(labels) == np.arange(len(labels))).all()
        return names[0] if is_whole else f"bytes {bytes_in(labels).tolist()} of {names[0]}"

    def wrong_element(
        self, result: int, register: int, thread: int, got: str, expected: str, note: str = ""
    ) -> Fault:
        registers, holdings = self.result_registers(result)
        content = registers[register]
        line = (content.line if isinstance(content, Symbol) else 0) or self.line
        place = f"register {register} of thread {thread}"
        facts = {
            "thread": int(thread),
            "register": int(register),
            "element": holdings.coordinates(holdings.elements[register, thread]),
            "got": got,
            "expected": expected,
        }
        message = f"{place} gets {got}, and should get {expected}"
        lines = ((line, f"{place} comes from here"),)
        return Fault(ELEMENT_RULE, message, lines, facts, (note,) if note else ())


def element_name(value: Value, holdings: Holdings, index: int) -> str:
    return f"element {holdings.coordinates(index)} of {value.name}"


def first_true(mask: Array) -> list[int]:
    """The index of the first true entry of an array that has one."""
    return [int(n) for n in np.unravel_index(mask.argmax(), mask.shape)]

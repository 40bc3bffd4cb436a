"""Elementwise ops: register `i` of a result is computed from register `i` of each operand.

How it is computed is outside the claim, except where that is one integer instruction or a select.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from verifier.core.assumptions import Assumption
from verifier.ir.module import Op
from verifier.ir.types import PointerType, TensorType
from verifier.ops import scalars
from verifier.ops.instructions import Invoke, Unknown
from verifier.ops.meanings.on_tensors import AddPointer, Map, Select, scalar_of
from verifier.rules.lowering import integers
from verifier.rules.lowering.arithmetic import advance_name
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.segments import Bound, EqualityClaim, Segment
from verifier.rules.lowering.threads import bits_of, size_of
from verifier.rules.lowering.values import (
    UNDEFINED,
    Computed,
    Content,
    Joined,
    Piece,
    Register,
    Symbol,
    UncheckedError,
    constant_of,
    is_same,
)
from verifier.targets.instructions.llvm import INSTRUCTION_OF

_RIGHT_IDENTITIES = {"sub": 0, "shl": 0, "lshr": 0, "ashr": 0, "sdiv": 1, "udiv": 1}
_RESIZES = ("sext", "zext", "trunc")


def instruction_for(op: Op) -> str | None:
    """The name of the one instruction that an op is lowered to on every target, if there is one."""
    meaning = op.form.meaning
    if isinstance(meaning, Select):
        return "select"
    if isinstance(meaning, AddPointer):
        pointer = op.results[0].type.scalar
        return advance_name(size_of(pointer.pointee)) if isinstance(pointer, PointerType) else None
    if not isinstance(meaning, Map) or meaning.op.domain != "int":
        return None
    if meaning.op in scalars.INTEGER_PREDICATES.values():
        return meaning.op.name
    name = INSTRUCTION_OF.get(meaning.op.name)
    return (
        None
        if name in _RESIZES and bits_of(op.operands[0].type) == bits_of(op.results[0].type)
        else name
    )


def folded(op: Op, operands: list[Bound | None]) -> Bound | None:
    """What the op gives without any code, if the compiler may fold it."""
    scalar, name = scalar_of(op.form), instruction_for(op)
    bound = [operand for operand in operands if operand]
    if scalar and scalar.domain == "bits":
        return bound[0]
    if len(bound) < len(operands):
        return None
    if scalar and scalar.wide and all(type(operand.content) is int for operand in bound):
        return Bound.fixed(bound[0].content * bound[1].content >> bits_of(op.results[0].type))
    if not name:
        return None
    constants = [constant_of(operand.registers[0]) for operand in bound]
    if name == "select":
        is_chosen = constants[0] is not None or bound[1] is bound[2]
        return bound[2 if constants[0] == 0 else 1] if is_chosen else None
    if not scalar:
        return bound[0] if constants[1] == 0 else None
    bits = bits_of(op.operands[0].type)
    if all(type(operand.content) is int for operand in bound):
        if name in _RESIZES:
            width = bits_of(op.results[0].type)
            return Bound.fixed(integers.resized(constants[0], bits, width, name == "sext"))
        return Bound.fixed(integers.evaluate(name, bits, *constants))
    if len(bound) == 1:
        return None
    if scalar.identity:
        neutral = int(scalar.identity(bits)) % (1 << bits)
        if neutral in constants:
            return bound[1 - constants.index(neutral)]
    is_neutral = name in _RIGHT_IDENTITIES and constants[1] == _RIGHT_IDENTITIES[name]
    return bound[0] if is_neutral or (scalar.idempotent and bound[0] is bound[1]) else None


class _Inputs(dict[Symbol, tuple[Register, ...]]):
    """The registers that each symbol is computed from, in the order in which it takes them.

    `is_ordered` stays true while no instruction takes one operand's registers in falling order.
    """

    is_ordered = True

    def of(self, value: Content) -> tuple[Register, ...]:
        if type(value) is Register:
            return (value,)
        if type(value) is int or value is UNDEFINED:
            return ()
        if type(value) is tuple:
            return self._union(value)
        if not isinstance(value, Symbol):
            raise UncheckedError("its code depends on the thread's id")
        return self[value]

    def __missing__(self, symbol: Symbol) -> tuple[Register, ...]:
        if type(symbol) is Piece:
            self[symbol] = self.of(symbol.whole)
        elif type(symbol) is Computed:
            self[symbol] = self._union(symbol.arguments)
        elif type(symbol) is Joined:
            self[symbol] = self._union(symbol.parts)
        else:
            raise UncheckedError("its code moves data between threads")
        return self[symbol]

    def _union(self, values: tuple[Content, ...]) -> tuple[Register, ...]:
        groups = [self.of(value) for value in values]
        singles = [group[0] for group in groups if len(group) == 1]
        if any(a.source == b.source and a.index > b.index for a, b in pairwise(singles)):
            self.is_ordered = False
        return tuple(dict.fromkeys(register for group in groups for register in group))


def check_elementwise(segment: Segment) -> Fault | None:
    op, machine = segment.op, segment.machine
    is_foreign = op.form.spec.may_be_pure
    for instruction, *_ in machine.effects:
        is_own = isinstance(instruction, Invoke) or (
            isinstance(instruction, Unknown) and instruction.is_foreign
        )
        if not (is_foreign and is_own):
            raise UncheckedError("its code has an instruction that is not known")
    if is_foreign and machine.effects:
        segment.assumed.append(Assumption.ELEMENTWISE_CODE)
    for result, content in enumerate(segment.results):
        is_settled = content is None or _is_plain(segment, content)
        if not is_settled and (fault := _check_inputs(segment, result)):
            return fault
    return None


def _arguments(segment: Segment, count: int) -> Iterator[tuple[Content, ...]]:
    """For each register of a result, those of the operands that it must be computed from."""
    columns = [bound.registers for bound in segment.operands if bound]
    if any(len(column) not in (1, count) for column in columns):
        raise UncheckedError("its operands have other registers than its result")
    return (tuple([column[n % len(column)] for column in columns]) for n in range(count))


def _is_plain(segment: Segment, content: Content) -> bool:
    """The common case: each register is one instruction on the same register of each operand."""
    op, registers = segment.op, content if type(content) is tuple else (content,)
    first, bits = registers[0], bits_of(op.results[0].type)
    if type(first) is not Computed or first.name != (instruction_for(op) or first.name):
        return False
    if len(op.results) > 1 or (bits and first.bits != bits):
        return False
    return all(
        type(register) is Computed
        and register.name == first.name
        and is_same(register.arguments, wanted)
        for register, wanted in zip(registers, _arguments(segment, len(registers)), strict=True)
    )


def _check_inputs(segment: Segment, result: int) -> Fault | None:
    op, inputs = segment.op, _Inputs()
    registers, holdings = segment.result_registers(result)
    tensors = {b.value for b in segment.operands if b and type(b.content) is tuple}
    needed = {b.value for b in segment.operands if b and constant_of(b.registers[0]) is None}
    if op.regions or op.form.spec.may_be_pure:
        needed = set()  # the user's code need not use its operands
    own, name = holdings.own, instruction_for(op)
    arguments = list(_arguments(segment, len(registers)))
    is_foldable = any(b and constant_of(b.registers[0]) is not None for b in segment.operands)
    packs: dict[frozenset[int], list[int]] = {}
    reused: list[tuple[int, int]] = []
    for index, register in enumerate(registers):
        if type(register) is int and is_foldable and register == registers[0]:
            continue
        read = inputs.of(register)
        if isinstance(register, Symbol) and register.bits not in (
            0,
            bits_of(op.results[result].type),
        ):
            raise UncheckedError("its code gives a value of another width")
        if not needed <= {source.source for source in read}:
            raise UncheckedError("its code does not use all its operands")
        varying = [r for r in read if r.source in tensors and r.constant is None]
        elements = frozenset(own[r.index] for r in varying)
        if len(elements) > 1 and not name and _reads_alike(varying, own):
            if own[index] not in elements:
                return _misread(segment, result, index, varying[0])
            packs.setdefault(elements, []).append(index)
            continue
        stray = next((r for r in varying if own[r.index] != own[index]), None)
        if stray and len(elements) > 1:
            return _misread(segment, result, index, stray)
        if stray:
            reused.append((index, stray.index))
        if name and not _is_instruction(
            op, register, name, arguments[varying[0].index if varying else index], own
        ):
            raise UncheckedError(f"its code is not the instruction {name.split()[0]}")
    if packs:
        _require_order(segment, registers, own, packs, inputs)
    if reused:
        index, other = reused[0]
        stray = next(
            r for r in inputs.of(registers[index]) if r.source in tensors and r.index == other
        )
        # Reuse copies a register that has its own element. Anything else is a mix-up.
        looks_wrong = any(registers[a] is not registers[b] for a, b in reused)
        fault = _misread(segment, result, index, stray)
        value = op.results[result]
        segment.claims.append(
            EqualityClaim(value, holdings.layout, tuple(reused), fault, looks_wrong)
        )
    return None


def _reads_alike(registers: list[Register], own: list[int]) -> bool:
    """Whether the same elements of each operand are among the registers."""
    by_operand: dict[int, set[int]] = {}
    for register in registers:
        by_operand.setdefault(register.source, set()).add(own[register.index])
    return all(a == b for a, b in pairwise(by_operand.values()))


def _is_instruction(
    op: Op, register: Content, name: str, wanted: tuple[Content, ...], own: list[int]
) -> bool:
    def fits(got: Content, expected: Content) -> bool:
        if type(got) is Register and type(expected) is Register and got.source == expected.source:
            return (
                got.index >= len(own)
                or own[got.index] == own[expected.index]
                or is_same(got, expected)
            )
        return is_same(got, expected)

    if type(register) is not Computed or register.name != name:
        return False
    scalar = scalar_of(op.form)
    orders = (wanted, wanted[::-1]) if scalar and scalar.commutative else (wanted,)
    return len(wanted) == len(register.arguments) and any(
        all(map(fits, register.arguments, order)) for order in orders
    )


def _require_order(
    segment: Segment,
    registers: tuple[Content, ...],
    own: list[int],
    packs: dict[frozenset[int], list[int]],
    inputs: _Inputs,
) -> None:
    """An instruction that takes several elements is trusted to give its results in their order."""
    made: dict[Symbol, int] = {symbol: n for n, symbol in enumerate(segment.machine.computed)}

    def place(value: Content) -> tuple[int, int]:
        while type(value) is Computed and value.name == "trunc":
            value = value.arguments[0]
        return (
            (made.get(value.whole, 0), value.offset)
            if type(value) is Piece
            else (made.get(value, 0), 0)
        )

    for members in packs.values():
        distinct = {own[index]: index for index in reversed(members)}.values()
        places = [place(registers[index]) for index in sorted(distinct)]
        if not inputs.is_ordered or any(a >= b for a, b in pairwise(places)):
            raise UncheckedError("its code packs several elements, and not in their order")
    if segment.op.regions or segment.op.form.spec.may_be_pure:
        segment.assumed.append(Assumption.ELEMENTWISE_CODE)


def _misread(segment: Segment, result: int, index: int, stray: Register) -> Fault:
    own = next(b for b in segment.operands if b and b.value == stray.source).registers[index]
    got, expected = (f"the result for {segment.name_of(r, 0)}" for r in (stray, own))
    return segment.wrong_element(result, index, 0, got, expected)


def is_elementwise(op: Op) -> bool:
    """Whether an op without a meaning computes each element from the same one of its operands."""
    spec = op.form.spec
    if spec.may_be_pure:
        return True
    tensors = {
        (t.shape, t.encoding)
        for v in (*op.operands, *op.results)
        if isinstance(t := v.type, TensorType)
    }
    is_plain = spec.known and not spec.effect and not spec.placed and not op.regions
    return (
        is_plain and len(tensors) < 2 and all(bits_of(v.type) for v in (*op.operands, *op.results))
    )

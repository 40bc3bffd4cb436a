"""Elementwise ops: register `i` of a result is computed from register `i` of each operand.

Code of one instruction must be the op's own, on its operands. Longer code is trusted to compute the
op, if it takes the operands in their order and is the same for each register.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from verifier.core.assumptions import Assumption
from verifier.ir.module import Op
from verifier.ir.types import TensorType
from verifier.ops.instructions import Invoke, Unknown
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.rules.lowering import integers
from verifier.rules.lowering.checks.foreign_code import require_foreign_code
from verifier.rules.lowering.checks.op_instructions import (
    RESIZES,
    foreign_name,
    instruction_for,
    is_of_target,
    keeps_bits,
    may_stand_for,
)
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.segments import Bound, EqualityClaim, Segment
from verifier.rules.lowering.threads import bits_of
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
    lanes_of,
)
from verifier.targets.instructions.llvm import INSTRUCTION_OF, ON_SIGN_BIT
from verifier.targets.instructions.spelling import unqualified

_RIGHT_IDENTITIES = {"sub": 0, "shl": 0, "lshr": 0, "ashr": 0, "sdiv": 1, "udiv": 1}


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
        if name in RESIZES:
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


class _Formulas(dict[Symbol, int]):
    """Numbers values so that two have one number if they differ only in the registers they read."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}

    def of(self, value: Content) -> int:
        if isinstance(value, Symbol):
            return self[value]
        return (
            self._number(*map(self.of, value)) if type(value) is tuple else self._number(f"{value}")
        )

    def __missing__(self, symbol: Symbol) -> int:
        match symbol:
            case Register():
                self[symbol] = self._number("operand", symbol.source)
            case Computed():
                self[symbol] = self._number(symbol.name, self.of(symbol.arguments))
            case Piece():
                self[symbol] = self.of(symbol.whole)
            case _:
                self[symbol] = self.of(getattr(symbol, "parts", ()))
        return self[symbol]

    def _number(self, *key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


def _require_own_effects(segment: Segment) -> None:
    """Only the user's function or assembly may have an effect, and each run gives a result."""
    op, inputs = segment.op, _Inputs()
    inputs.of(tuple(content for content in segment.results if content is not None))
    lines = {symbol.line for symbol in inputs}
    for instruction, _, _, line in segment.machine.effects:
        is_foreign = isinstance(instruction, Unknown) and instruction.is_foreign
        is_foreign |= isinstance(instruction, Invoke)
        if not (op.form.spec.may_be_pure and is_foreign and line in lines):
            raise UncheckedError("its code has an instruction that is not known")
    segment.assumed.append(Assumption.ELEMENTWISE_CODE)


def _require_own_divisions(segment: Segment, name: str) -> None:
    """A division that gives no result must also be the op's. Reuse of results leaves such ones."""

    def keys(values: tuple[Content, ...]) -> tuple[tuple[str, int], ...]:
        return tuple(
            ("register", id(v)) if (n := constant_of(v)) is None else ("constant", n)
            for v in values
        )

    own = set(map(keys, _arguments(segment, len(segment.bound(0).registers))))
    divisions = (s for s in segment.machine.partial if unqualified(s.name)[0] == name)
    if any(keys(division.arguments) not in own for division in divisions):
        raise UncheckedError("its code divides other values than its operands")


def check_elementwise(segment: Segment) -> Fault | None:
    if name := foreign_name(segment.op):
        require_foreign_code(segment, name)
    if segment.machine.effects:
        _require_own_effects(segment)
    if (own := instruction_for(segment.op)) in integers.DIVISIONS:
        _require_own_divisions(segment, own)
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
    op, registers = segment.op, lanes_of(content, 1)
    first = registers[0]
    if type(first) is not Computed or len(op.results) > 1 or keeps_bits(op):
        return False
    if not may_stand_for(op, first.name):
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
    own, name = holdings.own, instruction_for(op)
    arguments = list(_arguments(segment, len(registers)))
    is_foldable = any(b and constant_of(b.registers[0]) is not None for b in segment.operands)
    packs: dict[frozenset[int], list[int]] = {}
    reused: list[tuple[int, int]] = []
    for index, register in enumerate(registers):
        if type(register) is int and register == registers[0] and _folds_to(segment, register):
            continue
        read = inputs.of(register)
        if not needed <= {source.source for source in read}:
            if not is_foldable and _takes_one_operand_twice(op, register):
                wanted = " and ".join(segment.name_of(r, 0) for r in arguments[index])
                got = f"the result for {segment.name_of(read[0], 0)} twice"
                return segment.wrong_element(result, index, 0, got, f"that for {wanted}")
            raise UncheckedError("its code does not use all its operands")
        varying = [r for r in read if r.source in tensors and r.constant is None]
        elements = frozenset(own[r.index] for r in varying)
        if not name:
            _require_operand_order(segment, read)
        if len(elements) > 1 and not name and _reads_alike(varying, own):
            if not _may_pack(op):
                raise UncheckedError("its code computes a register from several elements")
            if own[index] not in elements:
                return _misread(segment, result, index, varying[0])
            packs.setdefault(elements, []).append(index)
            continue
        stray = next((r for r in varying if own[r.index] != own[index]), None)
        if stray and len(elements) > 1:
            return _misread(segment, result, index, stray)
        if stray:
            reused.append((index, stray.index))
        wanted_arguments = arguments[varying[0].index if varying else index]
        is_trusted = not name and _is_spelt_out(op, register)
        if not is_trusted and not _is_instruction(op, register, wanted_arguments, own):
            raise UncheckedError("its code is not its own instruction on its operands")
    if packs:
        _require_order(segment, registers, own, packs, inputs)
    elif not name and len(set(map(_Formulas().of, registers))) > 1:
        raise UncheckedError("its code computes some registers otherwise than the rest")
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


def _may_pack(op: Op) -> bool:
    """Whether one instruction may take several elements: that of a conversion, or a foreign one."""
    if not scalar_of(op.form):
        return True
    return len(op.operands) == 1 and op.operands[0].type.scalar != op.results[0].type.scalar


def _folds_to(segment: Segment, bits: int) -> bool:
    """Whether the op's constant operands let it give this constant."""
    constants = [constant_of(b.registers[0]) for b in segment.operands if b]
    pairs = zip(segment.operands, constants, strict=False)
    same = folded(segment.op, [b if n is None else Bound.fixed(n) for b, n in pairs])
    if same:
        return is_same(same.content, bits)
    # Code that converts with integer instructions alone gives a constant for a constant.
    return None not in constants and _may_pack(segment.op)


def _require_operand_order(segment: Segment, read: tuple[Register, ...]) -> None:
    scalar = scalar_of(segment.op.form)
    taken = list(dict.fromkeys(register.source for register in read))
    given = dict.fromkeys(b.value for b in segment.operands if b and b.value in taken)
    if taken != list(given) and not (scalar and scalar.commutative):
        raise UncheckedError("its code takes its operands in another order")


def _is_spelt_out(op: Op, register: Content) -> bool:
    """Whether enough code lies behind a register for it to give the op in other terms."""
    if keeps_bits(op):
        return False
    if type(register) is not Computed:
        is_repacked = type(register) in (Piece, Joined) and _may_pack(op)
        return is_repacked or _has_instruction(register) or bool(foreign_name(op))
    if not all(type(argument) in (Register, int) for argument in register.arguments):
        return True
    if len(register.arguments) == len(op.operands):
        return False
    scalar, sign = scalar_of(op.form), 1 << register.bits >> 1
    is_sign = ON_SIGN_BIT.get((scalar.name if scalar else "", register.name))
    if is_sign is None:
        return is_of_target(register.name)
    return is_same(register.arguments[1], sign if is_sign else sign - 1)


def _has_instruction(value: Content) -> bool:
    if type(value) is Joined:
        return any(map(_has_instruction, value.parts))
    return type(value.whole if type(value) is Piece else value) is Computed


def _takes_one_operand_twice(op: Op, register: Content) -> bool:
    scalar = scalar_of(op.form)
    match register:
        case Computed(name=name, arguments=(Register() as a, Register() as b)) if scalar:
            return a is b and unqualified(name)[0] == INSTRUCTION_OF.get(scalar.name)
    return False


def _reads_alike(registers: list[Register], own: list[int]) -> bool:
    """Whether the same elements of each operand are among the registers."""
    by_operand: dict[int, set[int]] = {}
    for register in registers:
        by_operand.setdefault(register.source, set()).add(own[register.index])
    return all(a == b for a, b in pairwise(by_operand.values()))


def _is_instruction(op: Op, register: Content, wanted: tuple[Content, ...], own: list[int]) -> bool:
    def fits(got: Content, expected: Content) -> bool:
        if type(got) is Register and type(expected) is Register and got.source == expected.source:
            return (
                got.index >= len(own)
                or own[got.index] == own[expected.index]
                or is_same(got, expected)
            )
        return is_same(got, expected)

    if keeps_bits(op):
        return fits(register, wanted[0])
    if type(register) is not Computed or not may_stand_for(op, register.name):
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

    for elements, members in packs.items():
        if {own[index] for index in members} != elements:
            raise UncheckedError("its code mixes several elements, and does not give them all")
        distinct = {own[index]: index for index in reversed(members)}.values()
        places = [place(registers[index]) for index in sorted(distinct)]
        if not inputs.is_ordered or any(a >= b for a, b in pairwise(places)):
            raise UncheckedError("its code packs several elements, and not in their order")
    if segment.op.form.spec.may_be_pure:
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

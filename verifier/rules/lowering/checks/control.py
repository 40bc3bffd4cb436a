"""Branches, calls, returns, assumes and asserts take their own operands, and barriers stay."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.ir.types import TensorType
from verifier.ops.instructions import Barrier, Invoke, Jump, Leave, Promise, StopIf
from verifier.ops.meanings.control_flow import Branch, Call
from verifier.rules.lowering.faults import ELEMENT_RULE, Fault
from verifier.rules.lowering.segments import Segment
from verifier.rules.lowering.values import (
    UNDEFINED,
    Computed,
    Content,
    Register,
    UncheckedError,
    constant_of,
    is_same,
)


def _passed(segment: Segment, positions: Iterable[int], contents: list[Content]) -> Fault | None:
    """Each of `contents` must be the operand at its position, unless that is not followed."""
    positions = list(positions)
    if len(positions) != len(contents):
        raise UncheckedError("its code passes another number of values")
    for position, content in zip(positions, contents, strict=True):
        bound, value = segment.operands[position], segment.op.operands[position]
        if bound is None or bound.content is UNDEFINED or is_same(bound.content, content):
            continue
        is_shuffled = (
            isinstance(value.type, TensorType)
            and type(content) is tuple
            and len(content) == len(bound.registers)
            and all(type(field) is Register and field.source == bound.value for field in content)
        )
        if not is_shuffled:
            raise UncheckedError(f"its code passes another value for {value.name}")
        own = segment.operand_holdings(position).own
        for register, field in enumerate(content):
            if own[field.index] != own[register]:
                got, expected = (segment.name_of(r, 0) for r in (field, bound.registers[register]))
                message = f"register {register} of thread 0 gets {got}, and should get {expected}"
                facts = {"thread": 0, "register": register, "got": got, "expected": expected}
                return Fault(ELEMENT_RULE, message, ((segment.line, "passed here"),), facts)
    return None


def check_terminator(segment: Segment) -> Fault | None:
    op, (instruction, values, *_) = segment.op, segment.statements[-1]
    contents = [segment.machine.seen(value) for value in values]
    meaning = op.form.meaning
    if not isinstance(meaning, Branch):
        if not isinstance(instruction, Leave):
            raise UncheckedError("its code is not a return")
        is_packed = len(op.operands) > 1 and len(contents) == 1 and type(contents[0]) is tuple
        return _passed(
            segment, range(len(op.operands)), list(contents[0]) if is_packed else contents
        )
    groups = meaning.arguments[: len(op.successors)]
    if not isinstance(instruction, Jump) or instruction.counts != tuple(map(len, groups)):
        raise UncheckedError("its code is not the same kind of branch")
    condition = [] if meaning.condition is None else [meaning.condition]
    return _passed(segment, [*condition, *(n for group in groups for n in group)], contents)


def check_call(segment: Segment) -> Fault | None:
    """The arguments that the lowering adds are checked with the callee's accesses, in `races`."""
    op, effects = segment.op, segment.machine.effects
    assert isinstance(op.form.meaning, Call)
    call = effects[0].instruction if len(effects) == 1 else None
    if not isinstance(call, Invoke) or call.callee != op.form.meaning.callee:
        raise UncheckedError("its code is not one call of its callee")
    returned = effects[0].result
    results = [returned] if len(op.results) == 1 else list(returned if op.results else ())
    if not all(a is None or is_same(a, b) for a, b in zip(segment.results, results, strict=False)):
        raise UncheckedError("its results are not those of the call")
    count = len(op.operands)
    return _passed(segment, range(count), list(effects[0].operands[:count]))


def check_assume(segment: Segment) -> Fault | None:
    effects = segment.machine.effects
    if len(effects) != 1 or not isinstance(effects[0].instruction, Promise):
        raise UncheckedError("its code is not one assume")
    return _passed(segment, [0], list(effects[0].operands))


def check_assert(segment: Segment) -> Fault | None:
    """The kernel must stop exactly where some element of the operand is false."""
    effects, registers = segment.machine.effects, segment.bound(0).registers
    if len(effects) != 1 or not isinstance(effects[0].instruction, StopIf):
        raise UncheckedError("its code is not one branch to a stop")
    own, tested, pending = segment.operand_holdings(0).own, set(), list(effects[0].operands)
    for value in pending:
        match value:
            case Computed(name="or"):
                pending += value.arguments
            case Computed(name="eq", arguments=(Register() as register, int(0))):
                tested.add(own[register.index])
            case int(0):
                pass
            case _:
                raise UncheckedError("its code stops for something else than a false element")
    if tested != set(own) and constant_of(registers[0]) != 1:
        raise UncheckedError("its code does not test every element")
    return None


def check_barrier(segment: Segment) -> Fault | None:
    machine = segment.machine
    barriers = [event for event in machine.shared.trace if isinstance(event, Barrier)]
    if not any(not barrier.is_warp_only or machine.threads.warps == 1 for barrier in barriers):
        raise UncheckedError("its code has no barrier for all threads")
    return None

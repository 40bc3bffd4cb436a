"""Gathers. The code runs once for all indices: arrays get a first axis for the index's value."""

from __future__ import annotations

import numpy as np

from verifier.grammar.lowered.code import LoweredStatement
from verifier.ir.module import Op
from verifier.ir.types import shape_of
from verifier.ops.instructions import GetField, Pack
from verifier.ops.meanings.on_tensors import Gather
from verifier.rules.lowering.checks.moves import Sources, compare
from verifier.rules.lowering.faults import ELEMENT_RULE, Fault
from verifier.rules.lowering.segments import Bound, Segment
from verifier.rules.lowering.threads import Threads, bits_of
from verifier.rules.lowering.values import Array, Content, UncheckedError

_MOST_CASES = 1 << 21  # of an index value and a register of some thread
_MOST_STEPS = 1 << 26  # of an index value, a thread and a statement; each keeps 8 bytes or more
_SOURCE, _INDICES = 0, 1


def _index_values(op: Op) -> Array:
    assert isinstance(op.form.meaning, Gather)
    size = shape_of(op.operands[_SOURCE].type)[op.form.meaning.axis]
    return np.arange(min(size, 1 << bits_of(op.operands[_INDICES].type) - 1))


def every_index(op: Op, operands: list[Bound | None], threads: Threads) -> dict[int, Content]:
    """What the code sees in place of the indices."""
    source, indices = operands
    assert source
    assert indices
    values, registers = _index_values(op).astype(np.uint64), len(indices.registers)
    if source.value == indices.value:
        raise UncheckedError("it gathers from its own indices")
    if len(values) * threads.count * max(registers, len(source.registers)) > _MOST_CASES:
        raise UncheckedError("it has too many pairs of an element and an index to try")
    return {
        indices.value: (np.broadcast_to(values[:, None], (len(values), threads.count)),) * registers
    }


def require_short(op: Op, threads: Threads, statements: int) -> None:
    if len(_index_values(op)) * threads.count * statements > _MOST_STEPS:
        raise UncheckedError("its code is too long to try with every index")


def check_gather(segment: Segment) -> Fault | None:
    op = segment.op
    assert isinstance(op.form.meaning, Gather)
    sources, (_, holdings) = Sources(segment, [_SOURCE]), segment.result_registers(0)
    segment.are_copies = sources.are_copies
    elements = holdings.elements[:, None, :]
    coordinates = list(np.unravel_index(elements, holdings.layout.shape))
    coordinates[op.form.meaning.axis] = _index_values(op)[:, None]
    try:
        expected = np.ravel_multi_index(coordinates, shape_of(op.operands[_SOURCE].type))
    except ValueError:
        raise UncheckedError("its shapes do not fit") from None
    # Of a vector, the index alone names the element.
    expected = expected + np.zeros_like(elements)
    return compare(segment, 0, sources, expected) or _foreign_index(segment)


def _foreign_index(segment: Segment) -> Fault | None:
    """All registers had the same index in the run, so each result must read only its own."""
    indices, own = segment.bound(_INDICES).value, segment.operand_holdings(_INDICES).own
    reads = {indices: frozenset(own)}
    structs: dict[int | None, LoweredStatement] = {}
    for statement in segment.statements:
        instruction, operands = statement.instruction, statement.operands
        if isinstance(instruction, GetField) and operands[0] == indices:
            reads[statement.result] = frozenset((own[instruction.index],))
        else:
            reads[statement.result] = frozenset().union(*(reads.get(n, ()) for n in operands))
        structs[statement.result] = statement
    if not segment.machine.never_branched:
        raise UncheckedError("its code branches")
    if not isinstance(structs[segment.result_values[0]].instruction, Pack):
        raise UncheckedError("its result is not put together register by register")
    for register, value in enumerate(structs[segment.result_values[0]].operands):
        if others := reads.get(value, frozenset()) - {own[register]}:
            if own[register] in reads[value]:
                raise UncheckedError("a result depends on several indices")
            other = own.index(min(others))
            message = (
                f"register {register} of each thread is chosen by the index in register {other}"
            )
            facts = {"thread": 0, "register": register, "index_register": other}
            return Fault(ELEMENT_RULE, message, ((structs[value].line, "chosen here"),), facts)
    return None

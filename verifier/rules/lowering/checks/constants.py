"""Ops whose result depends on no data: constants, ranges and the program's place in the grid."""

from __future__ import annotations

import numpy as np

from verifier.ir.attributes import Real
from verifier.ir.module import Op
from verifier.ir.types import ScalarType
from verifier.ops.literals import literal_bits
from verifier.ops.meanings.on_tensors import Constant, Grid, Range
from verifier.rules.lowering import integers
from verifier.rules.lowering.arithmetic import grid_name
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.segments import Segment, first_true
from verifier.rules.lowering.threads import bits_of
from verifier.rules.lowering.values import Computed, Symbol, UncheckedError, constant_of


def constant_bits(op: Op) -> int | None:
    """The bits of each element of a constant, if they are all alike and known."""
    assert isinstance(op.form.meaning, Constant)
    value, element = op.form.meaning.value, op.results[0].type.scalar
    if not isinstance(element, ScalarType):
        return None
    if isinstance(value, int):
        return value % (1 << element.width)
    return literal_bits(str(value), element) if isinstance(value, Real | str) else None


def check_constant(segment: Segment) -> Fault | None:
    assert isinstance(segment.op.form.meaning, Constant)
    registers, _ = segment.result_registers(0)
    bits = constant_bits(segment.op)
    if bits is None:
        raise UncheckedError("its elements differ, or their bits are not known")
    if not all(type(register) is int for register in registers):
        raise UncheckedError("its code is not a constant")
    for register, got in enumerate(registers):
        if got != bits:
            return segment.wrong_element(0, register, 0, f"{got:#x}", f"{bits:#x}")
    return None


def check_range(segment: Segment) -> Fault | None:
    meaning, (registers, holdings) = segment.op.form.meaning, segment.result_registers(0)
    assert isinstance(meaning, Range)
    if meaning.start is None or any(isinstance(register, Symbol) for register in registers):
        raise UncheckedError("its code is not a function of the thread")
    bits, got = bits_of(segment.op.results[0].type), np.empty(holdings.elements.shape, np.uint64)
    for row, register in zip(got, registers, strict=True):
        row[:] = register
    got, expected = integers.signed(got, bits), holdings.elements + meaning.start
    if (got == expected).all():
        return None
    register, thread = first_true(got != expected)
    numbers = (str(table[register, thread]) for table in (got, expected))
    return segment.wrong_element(0, register, thread, next(numbers), next(numbers))


def check_grid(segment: Segment) -> Fault | None:
    meaning, result = segment.op.form.meaning, segment.results[0]
    assert isinstance(meaning, Grid)
    if type(result) is Computed and result.name == "udiv" and segment.machine.threads.ctas > 1:
        result, divisor = result.arguments  # the hardware counts CTAs, and a program has several
        if constant_of(divisor) != segment.machine.threads.ctas:
            raise UncheckedError("its code reads another register of the grid")
    if type(result) is Computed and (result.name, result.bits) == ("trunc", 32):
        result = result.arguments[0]  # a library gives the size as 64 bits
    if type(result) is not Computed or result.name != grid_name(meaning.axis, meaning.is_size):
        raise UncheckedError("its code reads another register of the grid")
    return None

"""Loads and stores of a buffer in shared memory: each element is at its address."""

from __future__ import annotations

import numpy as np

from verifier.ir.types import shape_of
from verifier.ops.meanings.on_memory import Allocate, Write
from verifier.rules.lowering.buffers import BufferState, extent_of
from verifier.rules.lowering.checks.moves import Sources
from verifier.rules.lowering.faults import ADDRESS_RULE, ELEMENT_RULE, Fault
from verifier.rules.lowering.segments import Segment, element_name, first_true
from verifier.rules.lowering.threads import size_of
from verifier.rules.lowering.values import Array, UncheckedError


def _byte_addresses(segment: Segment, state: BufferState, position: int | None) -> Array:
    """A row of bytes for each element, by its row-major index."""
    op = segment.op
    tensor = op.results[0].type if position is None else op.operands[position].type
    addresses = state.addresses
    if addresses.shape != shape_of(tensor):
        raise UncheckedError("its tensor and its buffer differ in shape")
    start, end = extent_of(state.allocation)
    name = state.allocation.results[0].name
    segment.machine.shared.require_within(
        start, end, f"{name}, which has bytes {start} to {end - 1}"
    )
    return np.asarray(addresses.reshape(-1, 1) + np.arange(size_of(tensor)))


def check_local_load(segment: Segment) -> Fault | None:
    assert segment.buffer is not None
    (registers, holdings), buffer = segment.result_registers(0), segment.op.operands[0]
    if any(touch.kind != "load" for touch in segment.machine.shared.touches):
        raise UncheckedError("its code writes shared memory")
    addresses = _byte_addresses(segment, segment.buffer, None)
    labels = segment.labels_of(registers, addresses.shape[1])
    is_wrong = (-1 - labels != addresses[holdings.elements]).any(axis=-1)
    if not is_wrong.any():
        return None
    register, thread = first_true(is_wrong)
    found, index = labels[register, thread], holdings.elements[register, thread]
    matches = (addresses == -1 - found).all(axis=-1)
    got = (
        element_name(buffer, holdings, int(matches.argmax()))
        if matches.any()
        else segment.describe(found)
    )
    note = f"that element is at byte {addresses[index, 0]} of shared memory"
    return segment.wrong_element(
        0, register, thread, got, element_name(buffer, holdings, index), note
    )


def check_local_store(segment: Segment) -> Fault | None:
    meaning = segment.op.form.meaning
    assert segment.buffer is not None
    assert isinstance(meaning, Write)
    assert isinstance(meaning.value, int)
    return _check_contents(segment, segment.buffer, meaning.value)


def check_allocation(segment: Segment) -> Fault | None:
    op, struct, shared = segment.op, segment.results[0], segment.machine.shared
    assert isinstance(op.form.meaning, Allocate)
    if type(struct) is not tuple or not all(type(field) is int for field in struct):
        raise UncheckedError("its code gives no fixed address")
    segment.buffer = BufferState(op, (), struct)
    if op.form.meaning.value is not None:
        return _check_contents(segment, segment.buffer, op.form.meaning.value)
    if shared.touches:
        raise UncheckedError("its code accesses shared memory")
    start, got = extent_of(op)[0], struct[0] - segment.machine.threads.shared_base
    if got == start:
        return None
    message = f"the buffer starts at byte {got} of shared memory, and is placed at byte {start}"
    return Fault(ADDRESS_RULE, message, ((segment.line, "its address"),), {"byte": got})


def _check_contents(segment: Segment, state: BufferState, position: int) -> Fault | None:
    shared, sources = segment.machine.shared, Sources(segment, [position])
    touches, segment.are_copies = shared.touches, sources.are_copies
    if not touches or any(touch.kind != "store" for touch in touches):
        raise UncheckedError("its code is not made of stores to shared memory")
    addresses = _byte_addresses(segment, state, position)
    if addresses.max() >= segment.machine.threads.shared_size:
        raise UncheckedError("its buffer lies outside the shared memory of the kernel")
    labels = shared.contents(addresses)
    wanted = np.arange(len(addresses))[:, None] << 8 | np.arange(addresses.shape[1])
    is_wrong = (sources.bytes_at(labels) != wanted).any(axis=-1)
    if is_wrong.any():
        index = first_true(is_wrong)[0]
        return _misplaced(segment, sources, position, index, addresses[index], labels[index])
    is_own = np.zeros(segment.machine.threads.shared_size, bool)
    is_own[addresses] = True
    for touch in touches:
        if not is_own[touch.addresses].all():
            row, byte = first_true(~is_own[touch.addresses])
            facts = {"thread": int(touch.threads[row]), "byte": int(touch.addresses[row, byte])}
            message = (
                "thread {thread} writes byte {byte} of shared memory, which the view does not have"
            )
            return Fault(
                ADDRESS_RULE, message.format(**facts), ((touch.line, "this store"),), facts
            )
    return None


def _misplaced(
    segment: Segment, sources: Sources, position: int, index: int, addresses: Array, labels: Array
) -> Fault:
    holdings, expected = segment.operand_holdings(position), sources.name(index)
    register, thread = first_true(holdings.elements == index)
    got = "nothing" if labels.max() < 0 else segment.describe(labels)
    touches = segment.machine.shared.touches
    writers = (t for t in reversed(touches) if (t.addresses == addresses[0]).any())
    holders = (
        t
        for t in touches
        if t.labels is not None and (sources.bytes_at(t.labels) == index << 8).any()
    )
    line = (next(writers, None) or next(holders, touches[0])).line
    facts = {"thread": thread, "register": register, "element": holdings.coordinates(index)}
    facts |= {"byte": int(addresses[0]), "got": got, "expected": expected}
    message = f"byte {addresses[0]} of shared memory gets {got}, and should get {expected}"
    note = f"that element is in register {register} of thread {thread}"
    return Fault(ELEMENT_RULE, message, ((line, "this store"),), facts, (note,))

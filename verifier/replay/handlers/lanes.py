"""Which lanes of an access to global memory take part, and at which addresses."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.types import DescriptorType, Shape, Type
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.on_memory import DescriptorBlock, Pointers
from verifier.replay.boxes import StridedBox
from verifier.replay.dataflow import sources
from verifier.replay.global_memory import OUTSIDE_ITS_BUFFER
from verifier.replay.handlers.descriptors import moved_origin
from verifier.replay.handlers.elementwise import offset_pointers, pointee
from verifier.replay.number_formats import Array, size_of
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import InconclusiveError, NotModelledError
from verifier.replay.tensors import Tensor
from verifier.replay.vectors import neighbours_in_a_thread, register_layout, vector_fault

# A buffer op's offset is 32 unsigned bits, in bytes, and Triton gives each buffer this size.
_BUFFER_BYTES = 2**31 - 2


class Lanes(NamedTuple):
    """The lanes of an access: the mask of the `active` ones, and their `addresses` in order.

    A buffer op has `dropped` the lanes whose offsets are out of range: they read zero.
    """

    active: Array
    addresses: Array
    element: Type
    dropped: Array | None = None


def lanes_of(step: ConcreteStep, place: Pointers | DescriptorBlock) -> Lanes:
    return _of_pointers(step, place) if isinstance(place, Pointers) else _of_block(step, place)


def in_lanes(values: Tensor, active: Array) -> Tensor:
    """The active lanes of `values`, in order."""
    return values.reshaped((active.size,)) if active.all() else values[active]


def _of_pointers(step: ConcreteStep, place: Pointers) -> Lanes:
    run, element = step.run, pointee(step, place.base)
    pointers = step[place.base]
    if place.offsets is not None:
        pointers = offset_pointers(step, place.base, place.offsets)
    active = True if place.mask is None else run.certain(step[place.mask])
    active, dropped = np.broadcast_to(active, pointers.shape), None
    addresses = run.certain(in_lanes(pointers, active))
    if run.strictness.is_ordinary and pointers.shape:
        _check_vectors(step, place, pointers.data, active, size_of(element))
    if place.offsets is not None and len(addresses):
        base, size = step[place.base].data, size_of(element)
        if addresses.min() < base or addresses.max() + size > base + _BUFFER_BYTES:
            rules = run.strictness
            if rules.is_modest and (rules.stops or not rules.is_ordinary):
                raise InconclusiveError(OUTSIDE_ITS_BUFFER)
            offsets = (pointers.data - base) % 2**32
            dropped = active & (offsets + size > _BUFFER_BYTES)
            active = active & ~dropped
            addresses = (base + offsets)[active]
    return Lanes(active, addresses, element, dropped)


def _check_vectors(
    step: ConcreteStep, place: Pointers, addresses: Array, active: Array, size: int
) -> None:
    """Report an access that its `contiguity`, or a false hint on its addresses, makes too wide."""
    run, claimed = step.run, step.op.form.attributes.get("contiguity", 1)
    if claimed == 1 and not run.broken_promises:
        return
    layout = register_layout(step.type_of(place.base if place.offsets is None else place.offsets))
    if layout is None:
        return
    neighbours = neighbours_in_a_thread(layout)
    # A copy's vectors are also neighbours in shared memory.
    width = min(claimed, neighbours) if isinstance(step.op.form.meaning, Issue) else claimed
    if fault := vector_fault(layout, width, addresses, active, size, must_align=False):
        run.undefined(f"{step.op.name} has contiguity = {claimed}, but {fault}")
    operands = [step.op.operands[at] for at in (place.base, place.offsets) if at is not None]
    feeding = sources(run.module, operands) if run.broken_promises else set()
    hints = [hint for value, hint in run.broken_promises.items() if value in feeding]
    must_align = place.offsets is None
    if hints and (fault := vector_fault(layout, neighbours, addresses, active, size, must_align)):
        cause = hints[0], "the hint on this value is false"
        run.undefined(f"{step.op.name} trusts a false hint: {fault}", cause)


def _of_block(step: ConcreteStep, block: DescriptorBlock) -> Lanes:
    descriptor, type_ = step[block.descriptor], step.type_of(block.descriptor)
    if not isinstance(type_, DescriptorType) or type_.im2col:
        raise NotModelledError("an im2col descriptor is not modelled")
    starts = step.numbers(block.indices)
    corner = moved_origin(descriptor, starts if block.rows is None else (0, *(starts or (0,))))
    spans = zip(corner, type_.shape, descriptor.shape, strict=True)
    if block.rows is None and all(0 <= at <= whole - size for at, size, whole in spans):
        first = descriptor.base + sum(map(int.__mul__, corner, descriptor.strides))
        everywhere, offsets = _whole_block(type_.shape, descriptor.strides)
        return Lanes(everywhere, offsets + first, type_.element)
    axes = [np.arange(size) + at for size, at in zip(type_.shape, corner, strict=True)]
    if block.rows is not None:
        axes[0] = step.run.certain(step[block.rows]) + corner[0]
    addresses, inside = np.array(descriptor.base), np.array(True)
    for axis, size, stride in zip(np.ix_(*axes), descriptor.shape, descriptor.strides, strict=True):
        addresses, inside = addresses + axis * stride, inside & (axis >= 0) & (axis < size)
    return Lanes(inside, addresses[inside], type_.element)


@remembered(16)
def _whole_block(shape: Shape, strides: tuple[int, ...]) -> tuple[Array, Array]:
    """The mask of a block that lies within its tensor, and the offsets of its elements."""
    return np.ones(shape, bool), StridedBox(0, shape, strides).outer(np.arange(prod(shape)))

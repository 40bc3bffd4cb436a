"""Which lanes of an access to global memory take part, and at which addresses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from verifier.ir.types import DescriptorType, Type
from verifier.ops.meanings import DescriptorBlock, Pointers
from verifier.replay.handlers.descriptors import moved_origin
from verifier.replay.handlers.elementwise import offset_pointers, pointee
from verifier.replay.interpreter import ConcreteStep
from verifier.replay.number_formats import Array
from verifier.replay.stops import NotModelledError


class Lanes(NamedTuple):
    """The lanes of an access: the mask of the `active` ones, and their `addresses` in order."""

    active: Array
    addresses: Array
    element: Type


def lanes_of(step: ConcreteStep, place: Pointers | DescriptorBlock) -> Lanes:
    return _of_pointers(step, place) if isinstance(place, Pointers) else _of_block(step, place)


def _of_pointers(step: ConcreteStep, place: Pointers) -> Lanes:
    run, (base, offsets, mask) = step.run, place
    pointers = step[base] if offsets is None else offset_pointers(step, base, offsets)
    active = np.broadcast_to(True if mask is None else run.certain(step[mask]), pointers.shape)
    return Lanes(active, run.certain(pointers[active]), pointee(step, base))


def _of_block(step: ConcreteStep, block: DescriptorBlock) -> Lanes:
    descriptor, type_ = step[block.descriptor], step.type_of(block.descriptor)
    if not isinstance(type_, DescriptorType) or type_.im2col:
        raise NotModelledError("an im2col descriptor is not modelled")
    starts = step.numbers(block.indices)
    corner = moved_origin(descriptor, starts if block.rows is None else (0, *(starts or (0,))))
    axes = [np.arange(size) + at for size, at in zip(type_.shape, corner, strict=True)]
    if block.rows is not None:
        axes[0] = step.run.certain(step[block.rows]) + corner[0]
    addresses, inside = np.array(descriptor.base), np.array(True)
    for axis, size, stride in zip(np.ix_(*axes), descriptor.shape, descriptor.strides, strict=True):
        addresses, inside = addresses + axis * stride, inside & (axis >= 0) & (axis < size)
    return Lanes(inside, addresses[inside], type_.element)

"""The primitives that make tensor descriptors."""

from __future__ import annotations

import numpy as np

from verifier.ir.types import PointerType
from verifier.ops.meanings.on_memory import (
    AllocateScratch,
    MakeDescriptor,
    MoveDescriptor,
    ReadTensorMap,
    WriteTensorMap,
)
from verifier.replay.interpreter import runs
from verifier.replay.number_formats import size_of
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import InconclusiveError, NotModelledError
from verifier.replay.tensors import Descriptor, Tensor

_ALIGNMENT = 16


@runs(MakeDescriptor)
def _make(step: ConcreteStep, make: MakeDescriptor) -> list[Descriptor]:
    size, base = size_of(step.result_type.element), step.run.number(step[make.base])
    shape, strides = step.numbers(make.shape), tuple(size * n for n in step.numbers(make.strides))
    if strides[-1] != size or any(n % _ALIGNMENT or n < 0 for n in (base, *strides[:-1])):
        step.run.undefined("a descriptor is not aligned")
    if min(shape) < 0:
        step.run.undefined("a descriptor has a negative size")
    return [Descriptor(base, shape, strides, make.pads_with_nan)]


@runs(AllocateScratch)
def _scratch(step: ConcreteStep, _: AllocateScratch) -> list[Tensor]:
    """The address is in no region, so it can hold a tensor map and nothing else."""
    step.run.has_scratch = True
    return [Tensor(np.int64(-128 * step.run.budget.work))]


@runs(WriteTensorMap)
def _write_tensor_map(step: ConcreteStep, write: WriteTensorMap) -> list[None]:
    pointer = step.type_of(write.base)
    if not isinstance(pointer, PointerType) or set(step.numbers(write.element_strides)) != {1}:
        raise NotModelledError("a tensor map with element strides is not modelled")
    address, base = step.numbers((write.address, write.base))
    strides = (*step.numbers(write.strides), size_of(pointer.pointee))
    descriptor = Descriptor(base, step.numbers(write.shape), strides, write.pads_with_nan)
    step.run.tensor_maps[address] = descriptor
    return []


@runs(ReadTensorMap)
def _read_tensor_map(step: ConcreteStep, read: ReadTensorMap) -> list[Descriptor]:
    descriptor = step.run.tensor_maps.get(step.run.number(step.operands[0]))
    if descriptor is None and step.run.has_scratch:
        # A pipeliner names the map of an iteration that a short loop does not have.
        raise InconclusiveError("a tensor map is named before it is written")
    if descriptor is None:
        raise NotModelledError("a tensor map that the host made is not modelled")
    if read.counts_half_bytes:
        descriptor = descriptor._replace(shape=(*descriptor.shape[:-1], descriptor.shape[-1] // 2))
    return [descriptor]


@runs(MoveDescriptor)
def _move(step: ConcreteStep, move: MoveDescriptor) -> list[Descriptor]:
    descriptor = step[move.descriptor]
    descriptor = descriptor._replace(origin=moved_origin(descriptor, step.numbers(move.offsets)))
    if move.predicate is not None:
        descriptor = descriptor._replace(is_enabled=step.is_enabled(move.predicate))
    return [descriptor]


def moved_origin(descriptor: Descriptor, offsets: tuple[int, ...]) -> tuple[int, ...]:
    """The descriptor's origin plus `offsets`. Either may be empty, for zeros."""
    zeros = (0,) * len(descriptor.shape)
    return tuple(map(sum, zip(descriptor.origin or zeros, offsets or zeros, strict=True)))

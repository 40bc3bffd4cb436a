"""Tensor descriptors, and the TMA and TDM copies that stand for their loads and stores."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from verifier.ir.types import DescriptorType, PointerType, Type
from verifier.ops.meanings import Meaning
from verifier.replay.formats import Array, float_format, from_numbers, size_of
from verifier.replay.handlers.accesses import filled, update
from verifier.replay.interpreter import Step, runs
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Buffer, Tensor

ALIGNMENT = 16


class Descriptor(NamedTuple):
    """Strides count bytes. `origin` and `is_enabled` are what AMD's update op has set."""

    base: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    pads_with_nan: bool = False
    origin: tuple[int, ...] = ()
    is_enabled: bool = True


def _numbers(step: Step, role: str) -> tuple[int, ...]:
    return tuple(map(step.run.number, step.all(role)))


@runs(Meaning.MAKE_DESCRIPTOR)
def _make(step: Step) -> list[Descriptor]:
    size, base = size_of(step.result_type.element), step.run.number(step["base"])
    shape, strides = _numbers(step, "shape"), tuple(size * n for n in _numbers(step, "strides"))
    if strides[-1] != size or any(n % ALIGNMENT or n < 0 for n in (base, *strides[:-1])):
        step.run.undefined("a descriptor is not aligned")
    if min(shape) < 0:
        step.run.undefined("a descriptor has a negative size")
    return [Descriptor(base, shape, strides, step.attributes.get("padding") == "nan")]


@runs("ttg.global_scratch_alloc")
def _scratch(step: Step) -> list[Tensor]:
    """The address is in no region, so it can hold a tensor map and nothing else."""
    return [Tensor(np.int64(-128 * step.run.budget.work))]


@runs("ttng.tensormap_create")
def _create_tensor_map(step: Step) -> list[Any]:
    """A tensor map lists the innermost axis first, and leaves out its stride."""
    pointer = step.op.form.type_of("base")
    if not isinstance(pointer, PointerType) or set(_numbers(step, "element_strides")) != {1}:
        raise NotModelledError("a tensor map with element strides is not modelled")
    strides = (*_numbers(step, "strides")[::-1], size_of(pointer.pointee))
    shape, pads_with_nan = _numbers(step, "shape")[::-1], step.attributes.get("fill_mode") == 1
    descriptor = Descriptor(step.run.number(step["base"]), shape, strides, pads_with_nan)
    step.run.state["tensor map", step.run.number(step["tensormap"])] = descriptor
    return []


@runs("ttng.reinterpret_tensor_descriptor")
def _reinterpret(step: Step) -> list[Descriptor]:
    key = "tensor map", step.run.number(step["source"])
    if key not in step.run.state:
        raise NotModelledError("a tensor map that the host made is not modelled")
    descriptor = step.run.state[key]
    if _pads_fp4(step.result_type):  # its map counts two elements for each byte of a row
        descriptor = descriptor._replace(shape=(*descriptor.shape[:-1], descriptor.shape[-1] // 2))
    return [descriptor]


def _pads_fp4(type_: Type) -> bool:
    return getattr(getattr(type_, "encoding", None), "fields", {}).get("fp4Padded") is True


@runs("amdg.update_tensor_descriptor")
def _update(step: Step) -> list[Descriptor]:
    descriptor, offsets = step["descriptor"], _numbers(step, "offsets")
    if step.all("bounds") or (offsets and not step.attributes.get("clamp_bounds")):
        raise NotModelledError("a descriptor whose bounds move is not modelled")
    if offsets:
        descriptor = descriptor._replace(origin=_moved(descriptor, offsets))
    if step.get("predicate") is not None:
        descriptor = descriptor._replace(is_enabled=step.is_enabled())
    return [descriptor]


def _moved(descriptor: Descriptor, offsets: tuple[int, ...]) -> tuple[int, ...]:
    zeros = (0,) * len(descriptor.shape)
    return tuple(map(sum, zip(descriptor.origin or zeros, offsets or zeros, strict=True)))


def _column(step: Step) -> int:
    return (0, *_numbers(step, "indices"), *_numbers(step, "column"))[-1]


def _block(step: Step) -> tuple[Array, Array, Type]:
    """Which elements of the block are in bounds, their addresses, and their type."""
    descriptor, type_ = step["descriptor"], step.op.form.type_of("descriptor")
    if not isinstance(type_, DescriptorType) or type_.im2col:
        raise NotModelledError("an im2col descriptor is not modelled")
    rows = step.get("rows")
    starts = _numbers(step, "indices") if rows is None else (0, *(_numbers(step, "column") or (0,)))
    corner = _moved(descriptor, starts)
    axes = [np.arange(size) + at for size, at in zip(type_.shape, corner, strict=True)]
    if rows is not None:
        axes[0] = step.run.certain(rows) + corner[0]
    addresses, inside = np.array(descriptor.base), np.array(True)
    for axis, size, stride in zip(np.ix_(*axes), descriptor.shape, descriptor.strides, strict=True):
        addresses, inside = addresses + axis * stride, inside & (axis >= 0) & (axis < size)
    return inside, addresses[inside], type_.element


def _read(step: Step) -> Tensor:
    inside, addresses, element = _block(step)
    is_nan = step["descriptor"].pads_with_nan and float_format(element)
    padding = Tensor(from_numbers(np.nan if is_nan else 0, element))
    return filled(inside, step.run.load(addresses, element), padding)


def _write(step: Step, block: Tensor) -> None:
    inside, addresses, element = _block(step)
    values = block.reshaped(inside.shape)[inside]
    if "kind" not in step.attributes:
        step.run.store(addresses, values, element)
        return
    kind = step.attributes["kind"]
    is_unsigned = kind in ("min", "max") and str(element).startswith("ui")
    update(step, "u" + kind if is_unsigned else kind, addresses, values, element)


@runs(Meaning.DESCRIPTOR_LOAD)
def _load(step: Step) -> list[Tensor]:
    return [_read(step).reshaped(step.result_type.shape)]


@runs(Meaning.DESCRIPTOR_STORE)
def _store(step: Step) -> list[Tensor]:
    _write(step, step["value"])
    return []


@runs(
    "ttng.async_tma_copy_global_to_local",
    "ttng.async_tma_gather",
    "amdg.async_tdm_copy_global_to_local",
    "amdg.async_tdm_gather",
)
def _copy_in(step: Step) -> list[None]:
    if step.is_enabled() and step["descriptor"].is_enabled:
        buffer: Buffer = step["buffer"]
        block = _read(step).reshaped(buffer.index.shape)
        # This column counts half-bytes up to Triton 3.6, and bytes since. The IR shows no release.
        if _pads_fp4(step.op.form.type_of("descriptor")) and _column(step):
            block = block.marked(doubt=np.inf)
        buffer.write(block)
    return step.tokens()


@runs(
    "ttng.async_tma_copy_local_to_global",
    "ttng.async_tma_reduce",
    "ttng.async_tma_scatter",
    "amdg.async_tdm_copy_local_to_global",
    "amdg.async_tdm_scatter",
)
def _copy_out(step: Step) -> list[None]:
    if step.is_enabled() and step["descriptor"].is_enabled:
        _write(step, step["buffer"].read())
    return step.tokens()

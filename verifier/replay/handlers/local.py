"""Shared and tensor memory, by logical index.

An asynchronous op completes at once. That is one of the schedules that the hardware may take, so
what it shows is real; a missing wait does not show.
"""

from __future__ import annotations

from typing import Any

from verifier.ir.types import TensorType
from verifier.ops.meanings import Meaning
from verifier.replay.handlers.accesses import load
from verifier.replay.handlers.views import moves
from verifier.replay.interpreter import Step, runs
from verifier.replay.stops import NotModelledError
from verifier.replay.support import WAITS
from verifier.replay.tensors import Buffer


@runs(Meaning.LOCAL_ALLOC)
def _allocate(step: Step) -> list[Any]:
    type_ = step.result_type
    contents = step.get("value") or step.run.poison(type_.shape, type_.element)
    return [Buffer.holding(contents.reshaped(type_.shape)), *step.tokens(after=1)]


@runs(Meaning.LOCAL_LOAD)
def _load(step: Step) -> list[Any]:
    if any(isinstance(type_, TensorType) for type_ in step.op.form.result_types[1:]):
        raise NotModelledError(f"{step.op.name} with a reduction is not modelled")
    return [step["buffer"].read().reshaped(step.result_type.shape), *step.tokens(after=1)]


@runs(Meaning.LOCAL_STORE)
def _store(step: Step) -> list[None]:
    if step.is_enabled():
        step["buffer"].write(step["value"])
    return step.tokens()


@runs(Meaning.COPY_TO_LOCAL)
def _copy(step: Step) -> list[None]:
    step["buffer"].write(load(step))
    return step.tokens()


@runs(Meaning.LOCAL_DEALLOC, Meaning.FENCE, *WAITS)
def _nothing(step: Step) -> list[None]:
    return step.tokens()


@runs(Meaning.BUFFER_VIEW)
def _view(step: Step) -> list[Buffer]:
    return [step["source"].view(move) for move in moves(step.op.form)]


@runs(Meaning.BUFFER_SLICE)
def _slice(step: Step) -> list[Buffer]:
    """The result has the trailing axes of the source, or parts of them."""
    source, shape, attributes = step["source"], step.result_type.shape, step.attributes
    whole = source.index.shape
    starts = [*attributes.get("offsets", map(step.run.number, step.all("indices")))]
    starts += [0] * (len(whole) - len(starts))
    if step.op.name == "ttng.tmem_subslice":
        starts[attributes.get("dim", -1)] = attributes.get("offset", attributes.get("N"))
    sizes = (1,) * (len(whole) - len(shape)) + shape
    inside = [start % (n - size + 1) for start, size, n in zip(starts, sizes, whole, strict=True)]
    if inside != starts:
        step.run.undefined(f"{step.op.name} reaches outside its buffer")
    box = tuple(slice(start, start + size) for start, size in zip(inside, sizes, strict=True))
    return [source.view(lambda index: index[box].reshape(shape))]

"""The primitives that allocate and slice shared and tensor memory."""

from __future__ import annotations

from verifier.ops.meanings import Allocate, Free, Slice
from verifier.replay.allocations import BufferView
from verifier.replay.interpreter import ConcreteStep, runs
from verifier.replay.lazy import Known


@runs(Allocate)
def _allocate(step: ConcreteStep, allocate: Allocate) -> list[BufferView | None]:
    type_, value = step.result_type, allocate.value
    contents = step.run.poison(type_.shape, type_.element) if value is None else step[value]
    return [
        BufferView.holding(Known(contents.reshaped(type_.shape)), step.op),
        *step.tokens(after=1),
    ]


@runs(Free)
def _free(step: ConcreteStep, _: Free) -> list[None]:
    """Lifetimes are not followed."""
    return []


@runs(Slice)
def _slice(step: ConcreteStep, slice_: Slice) -> list[BufferView]:
    source, shape = step.operands[0], step.result_type.shape
    whole, starts = source.shape, [*(slice_.offsets or step.numbers(slice_.indices))]
    starts += [0] * (len(whole) - len(starts))
    sizes = (1,) * (len(whole) - len(shape)) + shape
    inside = [start % (n - size + 1) for start, size, n in zip(starts, sizes, whole, strict=True)]
    if any(size > n for size, n in zip(sizes, whole, strict=True)):
        raise ValueError("the slice is larger than its buffer")
    if inside != starts:
        step.run.undefined(f"{step.op.name} reaches outside its buffer")
    box = source.box.part(inside, sizes, (1,) * len(sizes))
    return [source._replace(box=box.keeping(range(len(whole) - len(shape), len(whole))))]

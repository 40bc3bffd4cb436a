"""The primitives that allocate and slice shared and tensor memory, and the accesses to both."""

from __future__ import annotations

from verifier.ir.types import contents_of
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.on_memory import Allocate, Free, Slice
from verifier.replay.allocations import Allocation, BufferView
from verifier.replay.interpreter import runs
from verifier.replay.lazy import Known
from verifier.replay.pending import is_asynchronous, pending_in
from verifier.replay.placement import placement_of
from verifier.replay.steps import ConcreteStep, UndefinedStep
from verifier.replay.tensors import Tensor


def read_buffer(step: ConcreteStep, view: BufferView) -> Tensor:
    allocation, contents = usable(step, view).allocation, view.read()
    if step.run.keeps_trace:
        step.writers = [*step.writers, *allocation.writers_of(view.extent)]
    if contents.poison is not None and (writer := allocation.overwritten_by):
        cause = writer, "this writes another buffer at the same address"
        step.run.spoiled[step] = UndefinedStep(
            step, "two buffers that are live together overlap", (cause,)
        )
    if not is_asynchronous(step.run.module):
        return contents
    pending, extent = pending_in(step.run), view.extent
    if not isinstance(step.op.form.meaning, Issue):
        pending.access(step, [extent], [])
    return contents.marked(poison=True) if extent in pending.unready else contents


def write_buffer(step: ConcreteStep, view: BufferView, value: Tensor) -> None:
    view.write(step.op, value)
    _note_write(step, view, value)


def _note_write(step: ConcreteStep, view: BufferView, value: Tensor) -> None:
    allocation = usable(step, view).allocation
    if step.run.keeps_trace and allocation.alloc:
        step.written, step.written_as = value, allocation.alloc.form.result_types[0]
        allocation.writes.append((view.extent, step))
    if is_asynchronous(step.run.module) and not isinstance(step.op.form.meaning, Issue):
        pending_in(step.run).access(step, [], [view.extent])
    _overwrite_neighbours(step, allocation)


def usable(step: ConcreteStep, view: BufferView) -> BufferView:
    """The view. It is undefined to use one of a freed buffer, or one outside its buffer."""
    if ending := view.allocation.ended_by:
        is_freed = isinstance(ending.op.form.meaning, Free)
        what, remark = (
            ("a freed buffer", "freed") if is_freed else ("a slot outside its buffer", "taken")
        )
        step.run.undefined(f"{step.op.name} uses {what}", (ending, f"{remark} here"))
    return view


def _overwrite_neighbours(step: ConcreteStep, written: Allocation) -> None:
    """Make poison of each allocation that was placed where `written` lies."""
    placed = step.run.placed
    if written.alloc in placed:
        own, _ = placed[written.alloc]
        for alloc, (placement, other) in placed.items():
            if alloc is not written.alloc and placement.overlaps(own):
                junk = step.run.poison((), contents_of(alloc.form.result_types[0]))
                other.contents, other.overwritten_by = Known(junk, other.contents.shape), step


@runs(Allocate)
def _allocate(step: ConcreteStep, allocate: Allocate) -> list[BufferView | None]:
    run, type_, value = step.run, step.result_type, allocate.value
    contents = run.poison(type_.shape, type_.element) if value is None else step[value]
    view = BufferView.holding(Known(contents.reshaped(type_.shape)), step.op)
    if placement := placement_of(run.module, step.op):
        run.placed[step.op] = placement, view.allocation
    if value is not None:
        _note_write(step, view, contents)
    return [view, *step.tokens(after=1)]


@runs(Free)
def _free(step: ConcreteStep, _: Free) -> list[None]:
    allocation, pending = step.operands[0].allocation, pending_in(step.run)
    allocation.ended_by = step
    pending.machine.free(pending.actor(step), allocation)
    pending.settle(step)
    return []


@runs(Slice)
def _slice(step: ConcreteStep, slice_: Slice) -> list[BufferView]:
    source, shape = step.operands[0], step.result_type.shape
    whole, starts = source.shape, [*(slice_.offsets or step.numbers(slice_.indices))]
    starts += [0] * (len(whole) - len(starts))
    sizes = (1,) * (len(whole) - len(shape)) + shape
    if any(size > n for size, n in zip(sizes, whole, strict=True)):
        raise ValueError("the slice is larger than its buffer")
    if all(0 <= start <= n - size for start, size, n in zip(starts, sizes, whole, strict=True)):
        return [source.sliced(starts, shape)]
    # A pipeline may take such a view and never use it.
    outside = BufferView.holding(Known(step.run.poison((), step.result_type.element), shape))
    outside.allocation.ended_by = step
    return [outside]

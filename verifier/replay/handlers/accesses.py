"""Reads, writes and atomic updates, of global memory and of local buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from verifier.ir.types import Type
from verifier.ops.meanings.asynchronous import Issue, work_of
from verifier.ops.meanings.on_memory import (
    DescriptorBlock,
    Exchange,
    LocalBuffer,
    Padding,
    Pointers,
    Read,
    Update,
    Write,
)
from verifier.ops.meanings.on_tensors import Flags
from verifier.ops.signature import Operand
from verifier.replay.allocations import BufferView
from verifier.replay.arithmetic import apply
from verifier.replay.global_memory import sharing
from verifier.replay.handlers.lanes import Lanes, in_lanes, lanes_of
from verifier.replay.handlers.local import read_buffer, write_buffer
from verifier.replay.interpreter import ConcreteRun, runs
from verifier.replay.number_formats import Array, float_format, from_numbers, to_bits
from verifier.replay.pending import pending_in
from verifier.replay.steps import ConcreteStep, VisibleEvent
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Tensor, chosen, either, scattered, unknown
from verifier.targets import target_of


def _filled(active: Array, values: Tensor, others: Tensor) -> Tensor:
    """`values` in the active lanes, in order, and `others` elsewhere."""
    if values.data.size == active.size:
        return values.reshaped(active.shape)
    return scattered(others.spread(active.shape), active, values)


def _contents(step: ConcreteStep, read: Read) -> Tensor:
    run, place = step.run, read.place
    if isinstance(place, LocalBuffer):
        return read_buffer(step, step[place.buffer])
    active, addresses, element, dropped = lanes_of(step, place)
    if read.is_volatile and len(addresses):
        run.events.append(VisibleEvent("a volatile load", step, addresses))
    if isinstance(step.op.form.meaning, Issue) and (token := pending_in(run).issued):
        pending_in(run).fetches.append((token, addresses, step))
    if isinstance(place, Pointers):  # a descriptor says itself how large its tensor is
        _check_range(run, addresses, element)
    padding = _padding(step, read, element)
    if dropped is not None:
        padding = chosen(dropped, Tensor(from_numbers(0, element)), padding)
    contents = _filled(active, run.load(addresses, element), padding)
    is_in_doubt = (
        isinstance(place, DescriptorBlock)
        and place.has_unknown_unit
        and any(step.numbers(place.indices[-1:]))
    )
    return contents.marked(doubt=np.inf) if is_in_doubt else contents


def _check_range(run: ConcreteRun, addresses: Array, element: Type) -> None:
    """The buffers may end where the before's accesses do."""
    if run.buffer_ends is not None and not run.fault:
        stray = run.memory.first_beyond(addresses, run.buffer_ends)
        if stray is not None:
            place = run.memory.place_of(stray, element)
            run.undefined(f"{run.step.op.name} reads {place}, beyond all that the before touches")


def _padding(step: ConcreteStep, read: Read, element: Type) -> Tensor:
    """What the lanes get that do not take part."""
    if isinstance(read.place, DescriptorBlock):
        is_nan = step[read.place.descriptor].pads_with_nan and float_format(element)
        return Tensor(from_numbers(np.nan if is_nan else 0, element))
    if read.is_padded_by_target:
        target, zero = target_of(step.run.module), Tensor(from_numbers(0, element))
        if target is None:
            return zero.marked(doubt=np.inf)
        if target.copies_pad_with_zero:
            # The op says `other` and the hardware gives zero, so a program may rely on neither.
            is_open = not isinstance(read.other, Padding) and step[read.other].data != 0
            return chosen(np.asarray(is_open), step.run.poison((), element), zero)
        if isinstance(read.other, Padding):
            return _unwritten(step, element)
    if read.other is Padding.POISON:
        return step.run.poison((), element)
    return Tensor(from_numbers(0, element)) if isinstance(read.other, Padding) else step[read.other]


def _unwritten(step: ConcreteStep, element: Type) -> Tensor:
    """The lanes that a copy leaves as they were.

    The passes that rework a pipeline take them for those of a load with no `other`.
    """
    if step.run.strictness.stops and step.run.strictness.is_modest:
        return step.run.poison((), element)
    work: Any = work_of(step.op.form)
    held: Tensor = step[work.place.buffer].read()
    return held


@runs(Read)
def _read(step: ConcreteStep, read: Read) -> list[Tensor | None]:
    if read.also_reduces:
        raise NotModelledError(f"{step.op.name} with a reduction is not modelled")
    contents = _contents(step, read)
    if not isinstance(read.place, Pointers):  # a block may be read as a tensor of lower rank
        contents = contents.reshaped(step.result_type.shape)
    return [contents, *step.tokens(after=1)]


def _value(step: ConcreteStep, value: Operand | Read, shape: tuple[int, ...]) -> Tensor:
    tensor: Tensor = _contents(step, value) if isinstance(value, Read) else step[value]
    return tensor.reshaped(shape)


def _active_values(step: ConcreteStep, value: Operand | Read, lanes: Lanes) -> Tensor:
    whole = _value(step, value, lanes.active.shape)
    if step.run.keeps_trace:
        step.written, step.written_as, step.lanes = whole, lanes.element, lanes[:2]
    return in_lanes(whole, lanes.active)


@runs(Write)
def _write(step: ConcreteStep, write: Write) -> list[None]:
    if not step.is_enabled(write.predicate):
        return step.tokens()
    if isinstance(write.place, LocalBuffer):
        buffer: BufferView = step[write.place.buffer]
        write_buffer(step, buffer, _value(step, write.value, buffer.shape))
    else:
        lanes = lanes_of(step, write.place)
        pending_in(step.run).overwrite(step, lanes.addresses)
        step.run.store(lanes.addresses, _active_values(step, write.value, lanes), lanes.element)
    return step.tokens()


@runs(Update)
def _update(step: ConcreteStep, update: Update) -> Sequence[Tensor | None]:
    run, lanes = step.run, lanes_of(step, update.place)
    values, (_, addresses, element, _) = _active_values(step, update.value, lanes), lanes
    old, shared = run.load(addresses, element), sharing(addresses)

    def combine(first: Tensor, second: Tensor) -> Tensor:
        if update.combiner is None:
            raise NotModelledError(f"an atomic {update.kind} of {element} is not modelled")
        return apply(run, update.combiner, [first, second], element, element, Flags())

    if len(addresses):
        run.events.append(VisibleEvent(f"an atomic {update.kind}", step, addresses, (values,)))
        if shared is None:
            run.store(addresses, combine(old, values), element)
        else:
            groups, firsts = shared
            run.store(
                addresses[firsts], combine(old[firsts], _totals(combine, groups, values)), element
            )
    return [_seen(run, lanes, old, shared)] if isinstance(update.place, Pointers) else step.tokens()


def _totals(combine: Callable[[Tensor, Tensor], Tensor], groups: Array, values: Tensor) -> Tensor:
    """The values of each group combined, by halving every group until one value is left."""
    order = np.argsort(groups, kind="stable")
    groups, values = groups[order], values[order]
    while len(groups) > groups[-1] + 1:
        kept = np.flatnonzero((np.arange(len(groups)) - np.searchsorted(groups, groups)) % 2 == 0)
        partners = np.minimum(kept + 1, len(groups) - 1)
        is_paired = (partners > kept) & (groups[partners] == groups[kept])
        merged = combine(values[kept], values[partners])
        groups, values = groups[kept], chosen(is_paired, merged, values[kept])
    return values


@runs(Exchange)
def _exchange(step: ConcreteStep, exchange: Exchange) -> list[Tensor]:
    run, lanes = step.run, lanes_of(step, exchange.place)
    values, (_, addresses, element, _) = _active_values(step, exchange.value, lanes), lanes
    old, shared = run.load(addresses, element), sharing(addresses)
    event, new = VisibleEvent("an atomic exch", step, addresses, (values,)), values
    if exchange.expected is not None:
        expected = _active_values(step, exchange.expected, lanes)
        event = VisibleEvent("an atomic compare-and-swap", step, addresses, (expected, values))
        is_equal = to_bits(old.data, element) == to_bits(expected.data, element)
        doubt = unknown(either(old.doubt, expected.doubt, _collisions(shared)))
        new = chosen(is_equal, values, old).marked(either(old.poison, expected.poison), doubt)
    if len(addresses):
        run.events.append(event)
        run.store(addresses, new, element)
    return [_seen(run, lanes, old, shared)]


def _seen(
    run: ConcreteRun, lanes: Lanes, old: Tensor, shared: tuple[Array, Array] | None
) -> Tensor:
    """The result of an atomic: the old contents, which are not known where lanes collide."""
    known = old.marked(doubt=_collisions(shared))
    return _filled(lanes.active, known, run.poison((), lanes.element))


def _collisions(shared: tuple[Array, Array] | None) -> Any:
    return None if shared is None else unknown(np.bincount(shared[0])[shared[0]] > 1)

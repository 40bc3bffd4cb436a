"""Loads, stores and atomics on global memory, and the other ops that can be seen from outside."""

from __future__ import annotations

from typing import Any

import numpy as np

from verifier.ir.types import Type
from verifier.ops.meanings import Meaning
from verifier.ops.scalars import SCALARS
from verifier.replay.arithmetic import apply
from verifier.replay.formats import Array, float_format, from_numbers, to_bits
from verifier.replay.handlers.elementwise import offset_pointers, pointee
from verifier.replay.interpreter import Event, Run, Step, TrapError, runs
from verifier.replay.memory import sharing
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Buffer, Tensor, chosen, either, unknown

_ON_INTEGERS = {
    "and": "andi",
    "or": "ori",
    "xor": "xori",
    "add": "addi",
    "max": "maxsi",
    "min": "minsi",
    "umax": "maxui",
    "umin": "minui",
}
_ON_FLOATS = {"add": "addf", "fadd": "addf", "max": "maxnumf", "min": "minnumf"}
_NOWHERE = np.zeros(0, np.int64)


def active_lanes(step: Step) -> tuple[Array, Array]:
    """The mask of an access, and the addresses of the lanes in which it is set."""
    pointers = step["ptr"] if step.get("offsets") is None else offset_pointers(step)
    mask = step.get("mask")
    active = np.broadcast_to(True if mask is None else step.run.certain(mask), pointers.shape)
    return active, step.run.certain(pointers[active])


def filled(active: Array, values: Tensor, others: Tensor) -> Tensor:
    """`values` in the active lanes, in order, and `others` elsewhere."""
    if values.data.size == active.size:
        return values.reshaped(active.shape)
    lanes = Buffer.holding(others.spread(active.shape))
    lanes.view(lambda index: index[active]).write(values)
    return lanes.read()


def load(step: Step) -> Tensor:
    run, element = step.run, pointee(step)
    active, addresses = active_lanes(step)
    if step.attributes.get("isVolatile") and len(addresses):
        run.events.append(Event("a volatile load", step, addresses))
    others = step.get("other")
    if others is None:
        # Buffer loads and asynchronous copies fill with zeros, and passes rely on it.
        is_plain = step.op.name == "tt.load"
        others = run.poison((), element) if is_plain else Tensor(from_numbers(0, element))
    return filled(active, run.load(addresses, element), others)


@runs(Meaning.LOAD)
def _load(step: Step) -> list[Tensor]:
    return [load(step)]


@runs(Meaning.STORE)
def _store(step: Step) -> list[Tensor]:
    active, addresses = active_lanes(step)
    step.run.store(addresses, step["value"][active], pointee(step))
    return []


@runs(Meaning.ATOMIC_RMW)
def _read_modify_write(step: Step) -> list[Tensor]:
    active, addresses = active_lanes(step)
    old = update(
        step, step.attributes["atomic_rmw_op"], addresses, step["value"][active], pointee(step)
    )
    return [filled(active, old, step.run.poison((), pointee(step)))]


def update(step: Step, kind: str, addresses: Array, values: Tensor, element: Type) -> Tensor:
    """Apply an atomic op and give the old values, which are not known where lanes collide."""
    run = step.run
    old = run.load(addresses, element)
    if not len(addresses):
        return old
    run.events.append(Event(f"an atomic {kind}", step, addresses, (values,)))
    shared = sharing(addresses)
    if kind == "exch":
        run.store(addresses, values, element)
    elif shared is None:
        run.store(addresses, _combine(run, kind, old, values, element), element)
    else:
        groups, firsts = shared
        totals = _totals(run, kind, groups, values, element)
        run.store(addresses[firsts], _combine(run, kind, old[firsts], totals, element), element)
    return old.marked(doubt=_collisions(shared))


def _collisions(shared: tuple[Array, Array] | None) -> Any:
    return None if shared is None else unknown(np.bincount(shared[0])[shared[0]] > 1)


def _combine(run: Run, kind: str, first: Tensor, second: Tensor, element: Type) -> Tensor:
    names = _ON_FLOATS if float_format(element) else _ON_INTEGERS
    if kind not in names:
        raise NotModelledError(f"an atomic {kind} of {element} is not modelled")
    return apply(run, SCALARS[names[kind]], [first, second], element, element, {})


def _totals(run: Run, kind: str, groups: Array, values: Tensor, element: Type) -> Tensor:
    """The values of each group combined, by halving every group until one value is left."""
    order = np.argsort(groups, kind="stable")
    groups, values = groups[order], values[order]
    while len(groups) > groups[-1] + 1:
        kept = np.flatnonzero((np.arange(len(groups)) - np.searchsorted(groups, groups)) % 2 == 0)
        partners = np.minimum(kept + 1, len(groups) - 1)
        is_paired = (partners > kept) & (groups[partners] == groups[kept])
        merged = _combine(run, kind, values[kept], values[partners], element)
        groups, values = groups[kept], chosen(is_paired, merged, values[kept])
    return values


@runs(Meaning.ATOMIC_CAS)
def _compare_and_swap(step: Step) -> list[Tensor]:
    run, element = step.run, pointee(step)
    active, addresses = active_lanes(step)
    expected, values = step["expected"][active], step["value"][active]
    old = run.load(addresses, element)
    if len(addresses):
        run.events.append(Event("an atomic compare-and-swap", step, addresses, (expected, values)))
    collisions = _collisions(sharing(addresses))
    is_equal = to_bits(old.data, element) == to_bits(expected.data, element)
    doubt = unknown(either(old.doubt, expected.doubt, collisions))
    new = chosen(is_equal, values, old).marked(either(old.poison, expected.poison), doubt)
    run.store(addresses, new, element)
    return [filled(active, old.marked(doubt=collisions), run.poison((), element))]


@runs("tt.print")
def _print(step: Step) -> list[Tensor]:
    kind = f"a print of {step.attributes['prefix']!r}"
    step.run.events.append(Event(kind, step, _NOWHERE, tuple(step.operands)))
    return []


@runs("tt.assert")
def _assert(step: Step) -> list[Tensor]:
    if not step.run.certain(step["condition"]).all():
        kind = f"a failure of the assertion {step.attributes['message']!r}"
        step.run.events.append(Event(kind, step, _NOWHERE))
        raise TrapError
    return []


@runs(Meaning.ASSUME)
def _assume(step: Step) -> list[Tensor]:
    if not step.run.certain(step["condition"]).all():
        step.run.undefined("an assumption does not hold")
    return []

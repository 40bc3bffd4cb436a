"""Runs on large tensors, which compute only what feeds a sample of each store's lanes.

A pure op on large tensors gives a `Deferred` value, whose elements are computed when they are asked
for. Addresses, masks and conditions are always asked for whole, so the course of the run is the
real one. A store asks for a few lanes and leaves the others unknown, and an unknown element never
makes a witness. Nor is it checked, so a fault in the other lanes goes unseen.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.module import Form, Op
from verifier.ir.types import TensorType, shape_of
from verifier.ops.attributes import has_axis_claims
from verifier.ops.index_maps import IndexMap, axis_bits
from verifier.ops.meanings import (
    AddPointer,
    Constant,
    Forwarding,
    Map,
    MatrixProduct,
    Pointers,
    Reduce,
    Reindex,
    Scan,
    Select,
    Write,
    scalar_of,
    work_of,
)
from verifier.ops.scalars import DIVISIONS
from verifier.ops.signature import Operand
from verifier.replay import windows
from verifier.replay.budget import SAMPLED_ALLOWANCE
from verifier.replay.formats import float_format
from verifier.replay.interpreter import Run, Step
from verifier.replay.tensors import Buffer, Tensor
from verifier.replay.windows import FIRST, SAMPLE_ELEMENTS, Window

_POINTWISE = (Map, Select, AddPointer)


class Deferred:
    """One result of a step that has not run. `varies` says along which axes it may."""

    def __init__(self, step: Step, number: int, varies: tuple[bool, ...]) -> None:
        self.step, self.number, self.varies = step, number, varies
        self.shape = shape_of(step.op.form.result_types[number])
        self.parts: dict[Window, Tensor] = {}


class _Plan(NamedTuple):
    """How to compute one part: the window of each operand, and what to do with those parts."""

    needs: list[Window]
    compute: Callable[[list[Tensor]], Tensor]


class Sampler:
    """Takes the place of `Run.execute`. `seed` and `landmarks` choose both sides' lanes."""

    def __init__(self, seed: int, landmarks: Sequence[int] = ()) -> None:
        self._seed, self._landmarks = seed, landmarks

    def perform(self, step: Step) -> Sequence[Any]:
        run, form = step.run, step.op.form
        if isinstance(form.meaning, Forwarding) or run.lane_count:
            return run.execute(step)
        if _may_wait(step):
            run.budget.spend(ops=1)
            return [Deferred(step, n, _varies(step, n)) for n in range(len(step.op.results))]
        stored = mask = None
        match form.meaning:
            case Write(Pointers() as pointers, Operand() as position):
                stored, mask = position, pointers.mask
        step.operands = [x if n == stored else whole(x) for n, x in enumerate(step.operands)]
        if stored is None or not isinstance(value := step.operands[stored], Deferred):
            return [_compact(result) for result in run.execute(step)]
        part, step.operands[stored] = self.sampled(value, True if mask is None else step[mask].data)
        results = run.execute(step)
        step.operands[stored] = part  # the report follows this back to the first difference
        return results

    def sampled(self, value: Deferred, mask: Any = True) -> tuple[Tensor, Tensor]:
        """A part of the value, and the whole of it with the other lanes unknown."""
        value.step.run.budget.afford(prod(value.shape))
        window = windows.sample(np.broadcast_to(mask, value.shape), self._seed, self._landmarks)
        part = part_of(value, window)
        lanes = Buffer.holding(Tensor(np.zeros(value.shape, part.data.dtype), doubt=np.inf))
        lanes.view(lambda index: index[np.ix_(*windows.indices_of(window, value.shape))]).write(
            part
        )
        return part, lanes.read()

    def returned(self, value: Any) -> Any:
        return self.sampled(value)[1] if isinstance(value, Deferred) else value


def whole(value: Any) -> Any:
    if not isinstance(value, Deferred):
        return value
    return part_of(value, (None,) * len(value.shape)).spread(value.shape)


def part_of(value: Deferred, window: Window) -> Tensor:
    """An axis along which the value does not vary has one element."""
    # Chains of ops are too long for recursion.
    pending = [(value, window := _narrowed(value, window))]
    while pending:
        top, wanted = pending[-1]
        if wanted in top.parts:
            pending.pop()
            continue
        plan = _plan(top, wanted)
        needs = [(x, _narrowed(x, w)) for x, w in zip(top.step.operands, plan.needs, strict=True)]
        if missing := [(x, w) for x, w in needs if isinstance(x, Deferred) and w not in x.parts]:
            pending += missing
        else:
            parts = [x.parts[w] if isinstance(x, Deferred) else windows.cut(x, w) for x, w in needs]
            top.parts[wanted] = plan.compute(parts)
    return value.parts[window]


def _narrowed(value: Deferred | Tensor, window: Window) -> Window:
    return tuple(
        axis if varies else FIRST for axis, varies in zip(window, _axes(value), strict=True)
    )


def _axes(value: Deferred | Tensor) -> tuple[bool, ...]:
    """Along which a value may vary."""
    if isinstance(value, Deferred):
        return value.varies
    planes = [plane for plane in (value.data, value.poison, value.doubt) if plane is not None]
    return tuple(n > 1 and any(x.strides[at] for x in planes) for at, n in enumerate(value.shape))


def _compact(value: Any) -> Any:
    """A tensor of equal elements is marked as such, so that what follows from it costs nothing."""
    if type(value) is not Tensor or value.data.size <= SAMPLE_ELEMENTS or not value.is_plain:
        return value
    first = value.data[(slice(1),) * value.data.ndim]
    bits = value.data.view(f"u{value.data.itemsize}")
    return Tensor(first.copy()).spread(value.shape) if (bits == bits.flat[0]).all() else value


def _may_wait(step: Step) -> bool:
    # A subclass of Tensor carries more than its elements.
    are_plain = all(type(operand) in (Tensor, Deferred) for operand in step.operands)
    if are_plain and scalar_of(step.op.form) in DIVISIONS:
        divisor = step.operands[1] = whole(step.operands[1])
        if not divisor.data.all():
            return False  # the run may be undefined
    return are_plain and _is_deferrable(step.op.form) and not _captures(step.op, step.run)


@lru_cache(maxsize=4096)
def _is_deferrable(form: Form) -> bool:
    result, meaning = next(iter(form.result_types), None), form.meaning
    sizes = [t.size for t in (*form.operand_types, result) if isinstance(t, TensorType)]
    if (
        not isinstance(result, TensorType)
        or max(sizes) <= SAMPLE_ELEMENTS
        or has_axis_claims(form.attributes)
    ):
        return False
    if isinstance(meaning, Reindex):
        return meaning.maps is not None
    if isinstance(product := work_of(form), MatrixProduct):
        return len(form.operand_types) == 3 and product.a.format is None
    return isinstance(meaning, (*_POINTWISE, Reduce, Scan))


def _captures(op: Op, run: Run) -> bool:
    """Whether its region does more than compute, or uses a value that may have changed by then."""
    inner = list(op.walk())[1:] if op.regions else []
    own = {value for part in inner for value in part.results}
    own.update(v for part in (op, *inner) for r in part.regions for b in r for v in b.arguments)
    outer = [run.module.definitions[v] for part in inner for v in part.operands if v not in own]
    is_pure = not any(part.form.spec.effect for part in inner)
    return not is_pure or not all(isinstance(part.form.meaning, Constant) for part in outer)


def _varies(step: Step, number: int) -> tuple[bool, ...]:
    form, shape = step.op.form, shape_of(step.op.form.result_types[number])
    operands = [_axes(operand) for operand in step.operands if operand.shape]
    if isinstance(form.meaning, _POINTWISE):
        return tuple(any(axes[at] for axes in operands) for at in range(len(shape)))
    if not (isinstance(form.meaning, Reindex) and form.meaning.maps):
        return tuple(size > 1 for size in shape)
    wiring, sources = form.meaning.maps[number], axis_bits(form.operand_types[0]) or []
    varying = zip(sources, _axes(step.operands[0]), strict=True)
    wires = {wiring[bit] for bits, varies in varying if varies for bit in bits}
    return tuple(not wires.isdisjoint(bits) for bits in axis_bits(form.result_types[number]) or [])


def _plan(value: Deferred, window: Window) -> _Plan:
    step, meaning = value.step, work_of(value.step.op.form)
    if isinstance(meaning, Reindex) and meaning.maps:
        return _view_plan(value, window, meaning.maps[value.number])
    needs: list[Window] = [window if operand.shape else () for operand in step.operands]
    computed = window
    rest: Window = (None,) * len(window)
    if isinstance(meaning, MatrixProduct):
        needs = [(*window[:-1], None), (*window[:-2], None, window[-1]), window]
    elif isinstance(meaning, Reduce):
        axis = meaning.axis
        needs = [(*window[:axis], None, *window[axis:])] * len(needs)
    elif isinstance(meaning, Scan):
        axis = meaning.axis
        computed = (*window[:axis], None, *window[axis + 1 :])
        needs, rest = [computed] * len(needs), (*rest[:axis], window[axis], *rest[axis + 1 :])

    def compute(parts: list[Tensor]) -> Tensor:
        if not isinstance(meaning, _POINTWISE):
            shapes = map(windows.shape_at, needs, [operand.shape for operand in step.operands])
            parts = [part.spread(shape) for part, shape in zip(parts, shapes, strict=True)]
        shape = windows.shape_at(computed, value.shape)
        own = _part_step(value, computed, parts, max(prod(shape), parts[0].data.size))
        own.results = [result.spread(shape) for result in step.run.execute(own)]
        return windows.cut(own.results[value.number], rest)

    return _Plan(needs, compute)


def _view_plan(value: Deferred, window: Window, wiring: IndexMap) -> _Plan:
    step, (source,) = value.step, value.step.operands
    shape = windows.shape_at(window, value.shape)
    step.run.budget.afford(max(prod(shape), *source.shape, 0))
    places = windows.sources_of(window, value.shape, wiring, source.shape) if source.shape else ()
    needed = _narrowed(source, tuple(map(windows.axis_of, places, source.shape)))

    def compute(parts: list[Tensor]) -> Tensor:
        step.run.budget.spend(prod(shape), ops=1)
        held = windows.indices_of(needed, source.shape)
        within = tuple(
            np.minimum(np.searchsorted(h, p), len(h) - 1) for h, p in zip(held, places, strict=True)
        )
        own = _part_step(value, window, parts, prod(shape))
        own.results = [result := parts[0][within].spread(shape)]
        step.run.note(own)
        return result

    return _Plan([needed], compute)


def _part_step(value: Deferred, window: Window, operands: list[Tensor], size: int) -> Step:
    own = Step(value.step.run, value.step.op, operands)
    # A sampled run's budget is for addresses. A float with its doubt takes more memory.
    is_float = float_format(value.step.result_type.scalar) is not None
    own.window, own.size = window, size * (SAMPLED_ALLOWANCE if is_float else 1)
    return own

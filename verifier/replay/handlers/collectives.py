"""The primitives in which one element of the result depends on many of an operand."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import numpy as np

from verifier.ir.module import Region
from verifier.ir.types import Type
from verifier.ops.meanings.on_tensors import Gather, Histogram, Reduce, Scan, scalar_of
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.replay.interpreter import ConcreteRun, runs
from verifier.replay.number_formats import Array, float_format, from_numbers
from verifier.replay.steps import ConcreteStep
from verifier.replay.tensors import Tensor, combined, differs, either, unknown

_PROBES, _TRIPLES = range(-999, 1000, 2), 64
SKIP_NANS = (SCALARS["maxnumf"], SCALARS["minnumf"])


def fold(run: ConcreteRun, combiner: Region, inputs: Sequence[Tensor], axis: int) -> list[Tensor]:
    """Combine neighbours, then pairs of them, and so on; the earlier one is always on the left."""
    rows = [_axis_moved(tensor, axis, 0) for tensor in inputs]
    known = plain_combiner(combiner)
    counts_all_orders = run.rival is not None and run.strictness.stops
    if counts_all_orders and not (known or _seems_associative(run, combiner)):
        rows = [row.marked(doubt=np.inf) for row in rows]
    while (count := rows[0].shape[0]) > 1:
        halves = [row[first : count - 1 + first : 2] for first in (0, 1) for row in rows]
        merged = run.lanewise(combiner, halves)
        if counts_all_orders and known is None:
            exchanged = run.lanewise(combiner, halves[len(rows) :] + halves[: len(rows)])
            merged = list(map(_in_either_order, merged, exchanged))
        if count % 2:
            merged = [_chained(new, row[-1:]) for new, row in zip(merged, rows, strict=True)]
        rows = merged
    if counts_all_orders and known in SKIP_NANS and not run.strictness.may_be_all_nan:
        rows = [row.marked(doubt=unknown(np.isnan(row.data))) for row in rows]
    return [row[0] for row in rows]


def plain_combiner(combiner: Region) -> ScalarOp | None:
    """The combiner's one op, if it has only one and that is associative and commutative."""
    body = combiner[0]
    first, scalar = body.ops[0], scalar_of(body.ops[0].form)
    is_all = set(first.operands) == set(body.arguments) and body.ops[-1].operands == first.results
    return scalar if is_all and scalar and scalar.identity else None


def _seems_associative(run: ConcreteRun, combiner: Region) -> bool:
    """Whether both groupings agree on some fixed numbers. The input's own may agree by chance."""
    body, random = combiner[0], Random(0)
    if any(op.form.spec.effect for op in body.ops):
        return True

    def probe(element: Type) -> Tensor:
        numbers = np.array(random.choices(_PROBES, k=_TRIPLES))
        return Tensor(from_numbers(numbers / 610 if float_format(element) else numbers, element))

    elements = [argument.type for argument in body.arguments[: len(body.arguments) // 2]]
    a, b, c = (list(map(probe, elements)) for _ in range(3))
    left = run.lanewise(combiner, run.lanewise(combiner, a + b) + c)
    right = run.lanewise(combiner, a + run.lanewise(combiner, b + c))
    return not any(differs(x, y).any() for x, y in zip(left, right, strict=True))


def _in_either_order(first: Tensor, second: Tensor) -> Tensor:
    """A reduction has no fixed order, so the before may give either, as for an argmax's tie."""
    is_open = differs(first, second) | differs(second, first) | np.isinf(second.planes()[2])
    return first.marked(doubt=unknown(is_open))


def _axis_moved(tensor: Tensor, source: int, target: int) -> Tensor:
    return tensor.rearranged(lambda plane: np.moveaxis(plane, source, target))


def _chained(*parts: Tensor) -> Tensor:
    return combined(lambda *planes: np.concatenate(planes), *parts)


@runs(Reduce)
def _reduce(step: ConcreteStep, reduce: Reduce) -> list[Tensor]:
    return fold(step.run, step.op.regions[0], step.operands, reduce.axis)


@runs(Scan)
def _scan(step: ConcreteStep, scan: Scan) -> list[Tensor]:
    axis, direction = scan.axis, -1 if scan.is_reversed else 1
    rows = [_axis_moved(tensor, axis, 0)[::direction] for tensor in step.operands]
    reach = 1
    while reach < rows[0].shape[0]:
        halves = [row[:-reach] for row in rows] + [row[reach:] for row in rows]
        merged = step.run.lanewise(step.op.regions[0], halves)
        rows = [_chained(row[:reach], new) for row, new in zip(rows, merged, strict=True)]
        reach *= 2
    return [_axis_moved(row[::direction], 0, axis) for row in rows]


@runs(Gather)
def _gather(step: ConcreteStep, gather: Gather) -> list[Tensor]:
    (source, indices), axis = step.operands, gather.axis
    places = indices.data % source.shape[axis]
    result = source.rearranged(lambda plane: np.take_along_axis(plane, places, axis))
    return [result.marked(either(indices.poison, places != indices.data), indices.doubt)]


@runs(Histogram)
def _histogram(step: ConcreteStep, histogram: Histogram) -> list[Tensor]:
    source, bins = step[histogram.keys], step.result_type.size
    mask = None if histogram.mask is None else step[histogram.mask]
    keys: Tensor = source if mask is None else source[mask.data]
    # Releases differ on a key that has no bin: some drop it, some count its low bits.
    is_outside: Array = (keys.data < 0) | (keys.data >= bins)
    counts = np.bincount(keys.data[~is_outside].astype(np.int64), minlength=bins)
    inputs = [keys] if mask is None else [keys, mask]
    is_poison = any(tensor.poison is not None for tensor in inputs)
    is_unknown = any(tensor.doubt is not None for tensor in inputs)
    maybe_counted = np.bincount(keys.data[is_outside] % bins, minlength=bins) > 0
    return [Tensor(counts, is_poison, unknown(maybe_counted | is_unknown))]

"""Which elements of a step's inputs go into some elements of its result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.on_memory import Pointers, Read, Update, Write
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    ExternalMap,
    Map,
    MatrixProduct,
    Reduce,
    Reindex,
    Select,
)
from verifier.replay.boxes import box_of
from verifier.replay.number_formats import Array
from verifier.replay.steps import ConcreteStep
from verifier.replay.tensors import Tensor

Marks: TypeAlias = Array | None  # of a value's elements; None for all of them
_ELEMENTWISE = (Map, ExternalMap, AddPointer, Select, Read, Write, Update)


def inputs_of(step: ConcreteStep) -> list[Tensor]:
    """The step's tensor operands, and the values that other steps left in the memory it reads."""
    stored = [writer.written for writer in step.writers]
    return [value for value in (*step.operands, *stored) if isinstance(value, Tensor)]


def feeding(step: ConcreteStep, wanted: Marks) -> Iterator[tuple[Tensor, Marks]]:
    """Each input that goes into the `wanted` elements, with the elements of it that do."""
    if wanted is None or step.positions is not None:
        yield from ((value, None) for value in inputs_of(step))
        return
    for position, value in enumerate(step.operands):
        if isinstance(value, Tensor):
            marks = _marks(step, position, wanted)
            if marks is None or marks.any():
                is_fitting = marks is not None and marks.shape == value.shape
                yield value, marks if is_fitting else None
    yield from ((x.written, None) for x in step.writers if x.written is not None)


def _marks(step: ConcreteStep, position: int, wanted: Array) -> Marks:
    work, shape = work_of(step.op.form), step.operands[position].shape
    match work:
        case Select() if position:
            return np.asarray(wanted & (step.operands[0].data == (position == 1)))
        case Read(Pointers(mask=int() as mask), other) if position != mask:
            return np.asarray(wanted & (step.operands[mask].data == (position != other)))
        case Reindex([index_map]):
            marks = np.zeros(shape, bool)
            marks.flat[box_of(index_map, wanted.size).outer(np.flatnonzero(wanted))] = True
            return marks
        case Reduce(axis):
            return np.broadcast_to(np.expand_dims(wanted, axis), shape)
        case MatrixProduct(a, b, c) if a.format is None and position in (a.operand, b.operand, c):
            depth = -1 if position == a.operand else -2 if position == b.operand else 0
            return np.broadcast_to(wanted.any(depth, keepdims=True), shape) if depth else wanted
    return wanted if isinstance(work, _ELEMENTWISE) else None

"""Where a difference starts: the first value on the way to it that the other side never has."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from verifier.ir.types import Type
from verifier.ops.spec import Effect
from verifier.replay.any_order import AnyOrderRun
from verifier.replay.decisions import fingerprint
from verifier.replay.interpreter import ConcreteStep
from verifier.replay.tensors import Tensor

_WRITTEN_BY = {Effect.READS_GLOBAL: Effect.WRITES_GLOBAL, Effect.READS_LOCAL: Effect.WRITES_LOCAL}


class TracedValue(NamedTuple):
    """A tensor, with the step that computed it and its element type."""

    step: ConcreteStep
    value: Tensor
    element: Type


class ValueTrace:
    """The tensors that one run computed, in order.

    They are matched with the other side's by content, since a pass changes names, encodings and
    the number of copies.
    """

    def __init__(self, run: AnyOrderRun) -> None:
        self._trace = run.trace
        self._origins: dict[int, tuple[int, TracedValue]] = {}
        for time, step in enumerate(run.trace):
            for value, type_ in zip(step.results, step.op.form.result_types, strict=False):
                if isinstance(value, Tensor):
                    self._origins.setdefault(
                        id(value), (time, TracedValue(step, value, type_.scalar))
                    )
        self._prints = {key: _short(origin.value) for key, (_, origin) in self._origins.items()}
        self._contents = set(self._prints.values())

    def first_divergence(self, end: ConcreteStep | None, other: ValueTrace) -> TracedValue | None:
        """Follow the operands of `end` back for as long as they are new to `other`."""
        found, news = None, self._new(end.operands if end else [], other)
        if end and not news:
            news = self._newly_written(end, len(self._trace), other)
        while news:
            time, found = min(news, key=lambda entry: entry[0])
            news = self._new(found.step.operands, other)
            news = news or self._newly_written(found.step, time, other)
        return found

    def counterpart(self, origin: TracedValue) -> TracedValue | None:
        """A value that this side makes from the operands from which the other makes `origin`."""
        operands = _operand_prints(origin.step)
        alike = (
            own
            for _, own in self._origins.values()
            if own.value.shape == origin.value.shape and _short(own.value) != _short(origin.value)
        )
        return next((x for x in alike if operands and _operand_prints(x.step) == operands), None)

    def _new(self, values: list[Any], other: ValueTrace) -> list[tuple[int, TracedValue]]:
        keys = [id(value) for value in values if id(value) in self._origins]
        return [self._origins[key] for key in keys if self._prints[key] not in other._contents]

    def _newly_written(
        self, reader: ConcreteStep, time: int, other: ValueTrace
    ) -> list[tuple[int, TracedValue]]:
        """New values that went to memory before `time`, if `reader` may have read them."""
        writes = sum(
            write for read, write in _WRITTEN_BY.items() if reader.op.form.spec.effect & read
        )
        steps = [step for step in self._trace[:time] if step.op.form.spec.effect & writes]
        return self._new([value for step in steps for value in step.operands], other)


def _short(tensor: Tensor) -> Hashable:
    """A hash of the contents. A collision can only change which lines a report shows."""
    return hash(fingerprint(tensor))


def _operand_prints(step: ConcreteStep) -> set[Hashable]:
    return {_short(value) for value in step.operands if isinstance(value, Tensor)}

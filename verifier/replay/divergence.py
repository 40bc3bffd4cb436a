"""Where a difference starts: the first value on the way to it that the other side never has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from verifier.ir.types import Type, contents_of
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.replay.any_order import AnyOrderRun
from verifier.replay.decisions import fingerprint
from verifier.replay.feeding import Marks, feeding, inputs_of
from verifier.replay.steps import ConcreteStep
from verifier.replay.tensors import Tensor, differs


class TracedValue(NamedTuple):
    """A tensor, with the step that computed it at some `time`, and its element type.

    `marks` are its elements that go into the wrong output.
    """

    time: int
    step: ConcreteStep
    value: Tensor
    element: Type
    marks: Marks = None


class ValueTrace:
    """The tensors that one run computed, in order. The step `end` gave the wrong output.

    They are matched with the other side's by content, since a pass changes names, encodings and
    the number of copies.
    """

    def __init__(self, run: AnyOrderRun, end: ConcreteStep | None, marks: Marks) -> None:
        self._end, self._marks = end, marks
        self._scalars = {None, *map(scalar_of, run.module.forms)}
        self._origins: dict[int, TracedValue] = {}
        for time, step in enumerate(run.trace):
            made = list(zip(step.results, step.op.form.result_types, strict=False))
            made += [(step.written, step.written_as)] if step.written is not None else []
            for value, type_ in made:
                if isinstance(value, Tensor):
                    traced = TracedValue(time, step, value, contents_of(type_))
                    self._origins.setdefault(id(value), traced)
        self._prints = {key: _short(origin.value) for key, origin in self._origins.items()}
        self._contents = set(self._prints.values())
        self._by_kind: dict[Hashable, list[Tensor]] = defaultdict(list)
        for origin in self._origins.values():
            self._by_kind[_kind(origin)].append(origin.value)

    def first_divergence(self, other: ValueTrace) -> TracedValue | None:
        """Follow the wrong output back, for as long as what feeds it is new to `other`."""
        found, news = None, self._new(feeding(self._end, self._marks), other) if self._end else []
        while news:
            found = min(news, key=lambda origin: origin.time)
            earlier = self._new(feeding(found.step, found.marks), other)
            # A new op may well need new constants, which are then not the fault.
            is_new_op = scalar_of(found.step.op.form) not in other._scalars
            news = [
                x for x in earlier if x.time < found.time and (x.step.operands or not is_new_op)
            ]
        return found

    def counterpart(self, origin: TracedValue) -> TracedValue | None:
        """A value behind this side's output, made from the operands that `origin` is made from."""
        operands = _operand_prints(origin.step)
        alike = (
            own._replace(marks=origin.marks)
            for own in self._behind_the_output()
            if own.value.shape == origin.value.shape and _short(own.value) != _short(origin.value)
        )
        return next((x for x in alike if operands and _operand_prints(x.step) == operands), None)

    def _behind_the_output(self) -> list[TracedValue]:
        found: dict[int, TracedValue] = {}
        pending = [self._end] if self._end else []
        while pending:
            for key in map(id, inputs_of(pending.pop())):
                if key in self._origins and key not in found:
                    found[key] = self._origins[key]
                    pending.append(found[key].step)
        return sorted(found.values(), key=lambda origin: origin.time)

    def _new(self, values: Iterable[tuple[Tensor, Marks]], other: ValueTrace) -> list[TracedValue]:
        traced = [
            self._origins[id(value)]._replace(marks=marks)
            for value, marks in values
            if id(value) in self._origins and self._prints[id(value)] not in other._contents
        ]
        news = []
        for origin in traced:
            if _is_exact_cast(origin):  # the same numbers in another type are no difference
                news += self._new(feeding(origin.step, origin.marks), other)
            elif not other._agrees_where_marked(origin):
                news.append(origin)
        return news

    def _agrees_where_marked(self, origin: TracedValue) -> bool:
        """Whether an op of the same kind gave this side the marked elements, or poison for them."""
        index = ... if origin.marks is None else origin.marks
        theirs = _bare(origin.value)[index]
        own = (_bare(value)[index] for value in self._by_kind.get(_kind(origin), ()))
        return any(not differs(x, theirs).any() and not _is_all_poison(x) for x in own)


def _is_exact_cast(origin: TracedValue) -> bool:
    """Whether the value is its op's one operand in another type, in all marked elements."""
    step, index = origin.step, ... if origin.marks is None else origin.marks
    if not scalar_of(step.op.form) or len(step.operands) != 1:
        return False
    source, result = step.operands[0], origin.value
    if contents_of(step.op.form.operand_types[0]) is origin.element or result.poison is not None:
        return False
    return source.shape == result.shape and bool((source.data == result.data)[index].all())


def _is_all_poison(tensor: Tensor) -> bool:
    return tensor.poison is not None and bool(tensor.poison.all())


def _bare(tensor: Tensor) -> Tensor:
    return Tensor(tensor.data, tensor.poison)


def _kind(origin: TracedValue) -> Hashable:
    form = origin.step.op.form
    return scalar_of(form), type(work_of(form)).__name__, origin.element, origin.value.shape


def _short(tensor: Tensor) -> Hashable:
    """A hash of the contents. A collision can only change which lines a report shows."""
    return hash((fingerprint(tensor), None if tensor.poison is None else tensor.poison.tobytes()))


def _operand_prints(step: ConcreteStep) -> set[Hashable]:
    return {_short(value) for value in step.operands if isinstance(value, Tensor)}

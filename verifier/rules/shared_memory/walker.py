"""Runs a function on buffers and integers alone, and gives the graph of its events.

There are three depths. `CONSTANTS` knows only constant indices and takes every branch. `INDICES`
also follows the integers that pick a buffer of a ring, and visits a loop once for each state that
they can be in. Both cover every run. With `Inputs`, the walk is one run.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import lcm
from typing import Any, TypeAlias

from verifier.core.assumptions import NARROWEST_INDEX
from verifier.ir.module import Op, Region, Value
from verifier.ir.types import DescriptorType, MemDescType, PointerType
from verifier.ops.functions import parameters_of
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.meetings import run_by
from verifier.rules.shared_memory import numbers
from verifier.rules.shared_memory.control import Edge, Node, counter_of
from verifier.rules.shared_memory.emitter import Emitter, Frame
from verifier.rules.shared_memory.events import Stage
from verifier.rules.shared_memory.extents import derived
from verifier.rules.shared_memory.numbers import Inputs, Residue
from verifier.rules.shared_memory.slices import Slicer, Treatment, step_of
from verifier.targets.target import waits_obey_tokens

Values: TypeAlias = dict[Value, Any]
_MOST_VALUES = 12  # of one integer at one place, before it is taken for a counter
_LARGEST_MODULUS = 60
_DEEPEST_CALL = 40


class OutOfWorkError(Exception):
    """The walk stopped early. The stages of a run so far are still a prefix of that run."""


class Walker:
    """One run of a function.

    `stages` is the graph, once `walk` has run. `work` counts down the steps that it may take.
    If it `trusts_counters`, the graph covers only the runs on which no counter overflows.
    """

    def __init__(self, slicer: Slicer, work: int, inputs: Inputs | None = None) -> None:
        self.stages: list[Stage] = []
        self.work = work
        self.trusts_counters = False
        self._slicer, self._inputs, self._module = slicer, inputs, slicer.module
        self._emitter = Emitter(
            slicer.with_global, inputs is not None, waits_obey_tokens(slicer.module)
        )
        self._seen: dict[tuple[Node, Value], set[int]] = {}

    def walk(self, function: Op) -> None:
        values: Values = {}
        live = self._slicer.graph(function.regions[0]).nodes[0].live
        arguments = zip(function.regions[0][0].arguments, parameters_of(function), strict=True)
        for position, (value, parameter) in enumerate(arguments):
            if isinstance(value.type, MemDescType | PointerType):
                values[value] = self._emitter.argument(function, value, position)
            elif isinstance(value.type, DescriptorType):
                values[value] = -1
            elif self._inputs and value in live and value.type.is_integer:
                values[value] = self._inputs.argument(
                    value.name, position, value.type, parameter.divisor
                )
        warps = self._module.attributes.get("ttg.num-warps")
        frame = Frame(function, warps if isinstance(warps, int) else 1)
        for last, _ in self._region(function.regions[0], values, frame, self._stage([])):
            self._emitter.emit_end(frame, last.events)

    def _stage(self, predecessors: Iterable[Stage]) -> Stage:
        self.stages.append(Stage(len(self.stages)))
        for predecessor in predecessors:
            predecessor.successors.append(self.stages[-1])
        return self.stages[-1]

    def _region(
        self, region: Region, values: Values, frame: Frame, start: Stage
    ) -> list[tuple[Stage, list[Any]]]:
        """Walk a region from `start`. Returns the stages that leave it, with what each gives."""
        exits, visited = [], dict[tuple[Any, ...], Stage]()
        waiting = [(self._slicer.graph(region).nodes[0], values, self._stage([start]))]
        while waiting:
            node, values, stage = waiting.pop()
            self.work -= len(node.ops) + 1
            if self.work < 0:
                raise OutOfWorkError
            for op in node.ops:
                stage = self._op(op, values, frame, stage)
            if node.returned is not None:
                exits.append((stage, [values.get(value) for value in node.returned]))
            for edge in node.edges:
                if not self._is_taken(edge, values):
                    continue
                passed = self._passed(edge, values)
                if self._inputs:
                    waiting.append((edge.target, passed, stage))
                elif (key := (edge.target, *passed.values())) in visited:
                    stage.successors.append(visited[key])
                else:
                    visited[key] = self._stage([stage])
                    waiting.append((edge.target, passed, visited[key]))
        return exits

    def _is_taken(self, edge: Edge, values: Values) -> bool:
        guard = edge.guard
        if guard is None:
            return True
        if isinstance(guard, Value):
            holds = values.get(guard)
        else:
            counter, bound = values.get(counter_of(guard)), values.get(guard.operands[1])
            mask = (1 << 64) - 1 if getattr(guard.form.meaning, "is_unsigned", False) else -1
            is_known = isinstance(counter, int) and isinstance(bound, int)
            holds = (counter & mask < bound & mask) if is_known else None  # type: ignore[operator]
        return bool(holds) == edge.when if isinstance(holds, int) else self._inputs is None

    def _passed(self, edge: Edge, values: Values) -> Values:
        """The values that are live at the edge's target."""
        passed = {value: values.get(value) for value in edge.target.live}
        moved = {target: values.get(source) for target, source in edge.moves}
        if edge.repeats and (counter := counter_of(edge.repeats)) in passed:
            step = values.get(edge.repeats.operands[2])
            moved[counter] = numbers.stepped(values.get(counter), step, counter.type)
        for value, number in moved.items():
            if isinstance(number, int) and not self._inputs:
                number = self._widened(edge.target, value, number)
            passed[value] = number
        return passed

    def _widened(self, node: Node, value: Value, number: int) -> int | Residue | None:
        seen = self._seen.setdefault((node, value), set())
        if len(seen) < _MOST_VALUES:
            seen.add(number)
        if number in seen:
            return number
        modulus = lcm(*self._slicer.moduli)
        is_periodic = number >= 0 and 1 < modulus <= _LARGEST_MODULUS
        is_periodic &= numbers.width_of(value.type) >= NARROWEST_INDEX
        return Residue(number % modulus, modulus) if is_periodic else None

    def _op(self, op: Op, values: Values, frame: Frame, stage: Stage) -> Stage:
        step, operands = step_of(op.form), [values.get(value) for value in op.operands]
        results: Sequence[Any] = ()
        if step is Treatment.COMPUTE:
            results = [numbers.compute(op.form, operands)]
            self.trusts_counters |= type(results[0]) is int and Residue in map(type, operands)
        elif step is Treatment.VIEW:
            indices = [each if isinstance(each, int) else None for each in operands[1:]]
            if type(operands[0]) is tuple:
                results = [tuple(derived(view, op.form, indices) for view in operands[0])]
        elif step is Treatment.CHOOSE:
            condition, *choices = operands
            results = [choices[not condition] if isinstance(condition, int) else _joined(choices)]
        elif step is Treatment.PROMISE:
            if self._inputs and operands[0] == 0:
                # No input may break an assume. A failed assert only ends the run.
                self.stages = self.stages if op.form.spec.may_stop else []
                raise OutOfWorkError
        elif step is Treatment.CALL:
            stage, results = self._call(op, operands, frame, stage)
        elif step is Treatment.FORK:
            stage, results = self._fork(op, operands, values, frame, stage)
        else:
            if isinstance(op.form.meaning, Allocate):
                self._emitter.outdate(op, values, frame, stage.events)
            results = self._emitter.emit(op, operands, frame, stage.events)
            if self._inputs:
                results = [
                    self._inputs.result(op, value.type) if value.type.is_integer else given
                    for value, given in zip(op.results, results, strict=True)
                ]
        if step in (Treatment.CALL, Treatment.FORK) and tuple in map(type, results):
            # The op's next run would make such a buffer anew, unseen by those that hold this one.
            inner = run_by([op], self._module)
            results = [None if _is_placed_by(inner, each) else each for each in results]
        values.update(dict.fromkeys(op.results))
        values.update(zip(op.results, results, strict=False))
        return stage

    def _call(
        self, op: Op, operands: list[Any], frame: Frame, stage: Stage
    ) -> tuple[Stage, Sequence[Any]]:
        callee = self._module.functions.get(getattr(op.form.meaning, "callee", ""))
        if callee is None or not callee.regions[0]:
            return stage, self._emitter.emit_unknown(op, operands, frame, stage.events)
        if frame.calls >= _DEEPEST_CALL:
            raise OutOfWorkError
        values = dict(zip(callee.regions[0][0].arguments, operands, strict=False))
        exits = self._region(callee.regions[0], values, frame.called(op, callee), stage)
        return self._stage(last for last, _ in exits), _results(exits)

    def _fork(
        self, op: Op, operands: list[Any], values: Values, frame: Frame, stage: Stage
    ) -> tuple[Stage, Sequence[Any]]:
        self._emitter.emit_fork(op, frame, stage.events)
        ends, results = [], list[Any]()
        for index, region in enumerate(op.regions):
            if not region:
                continue
            inner = frame.partitioned(op, index)
            captured = values | dict(zip(region[0].arguments, operands, strict=False))
            exits = self._region(region, captured, inner, stage)
            ends.append(self._stage(last for last, _ in exits))
            self._emitter.emit_join(op, inner, ends[-1].events)
            results = results if index else _results(exits)
        return self._stage(ends), results


def _is_placed_by(ops: set[Op], views: Any) -> bool:
    allocations = (view.allocation for view in views) if type(views) is tuple else ()
    return any(each.is_placed and each.op in ops for each in allocations)


def _results(exits: list[tuple[Stage, list[Any]]]) -> list[Any]:
    return [_joined(choices) for choices in zip(*(given for _, given in exits), strict=False)]


def _joined(choices: Sequence[Any]) -> Any:
    """A value that stands for any of the choices."""
    if all(choice == choices[0] for choice in choices):
        return choices[0]
    if all(type(choice) is tuple for choice in choices):
        views = {view: None for choice in choices for view in choice}
        return tuple(sorted(views, key=lambda view: (view.allocation.op.line, view.start)))
    return None

"""What can be seen to differ between two finished runs: memory, returned values and events."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.types import Type
from verifier.replay.allocations import BufferView
from verifier.replay.element_text import spell_element, spell_index
from verifier.replay.global_memory import sharing
from verifier.replay.interpreter import ConcreteRun
from verifier.replay.number_formats import Array
from verifier.replay.steps import ConcreteStep, VisibleEvent
from verifier.replay.tensors import Tensor, differs

_READ_AT_ONCE = 2**16


class Seen(NamedTuple):
    """What one side gives for an output, and the step that gave it, if any did."""

    text: str
    step: ConcreteStep | None


class OutputDifference(NamedTuple):
    """An output that differs, named by `place`. Its `kind` is "memory", "result" or "event".

    It is "fault" if the outputs agree or were not reached, and the after is undefined.
    An element of global memory has an `address`.
    """

    kind: str
    place: str
    before: Seen
    after: Seen
    note: str = ""
    address: int | None = None


class Observer:
    """Compares the outputs of two finished runs. `names` are those of the arguments."""

    def __init__(self, before: ConcreteRun, after: ConcreteRun, names: list[str]) -> None:
        self._runs = before, after
        self._names = names

    def first_difference(self) -> OutputDifference | None:
        before, after = self._runs
        if not after.is_finished:
            found = None
        elif before.trapped or after.trapped:
            found = self._in_events()
        else:
            found = self._in_memory() or self._in_results() or self._in_events()
        if found is None and after.fault:
            ends = Seen("defined", None), Seen("undefined", after.fault.step)
            return OutputDifference("fault", "the behaviour", *ends)
        return found

    def _in_memory(self) -> OutputDifference | None:
        if self._runs[0].memory.has_same_stores(self._runs[1].memory):
            return None
        writes = [write for run in self._runs for write in run.memory.writes]
        for element in dict.fromkeys(write.element for write in writes):
            addresses = np.concatenate([w.addresses for w in writes if w.element is element])
            addresses.sort(kind="stable")
            addresses = addresses[np.append(True, np.diff(addresses) != 0)]
            for part in np.array_split(addresses, 1 + len(addresses) // _READ_AT_ONCE):
                wrong = differs(*(run.memory.load(part, element) for run in self._runs))
                if wrong.any():
                    return self.at(int(part[wrong][0]), element)
        return None

    def at(self, address: int, element: Type) -> OutputDifference:
        addresses, sides = np.array([address]), []
        for run in self._runs:
            write = run.memory.last_writes(addresses, element).max()
            text = spell_element(run.memory.load(addresses, element), 0, element)
            sides.append(Seen(text, run.memory.writes[write].writer if write >= 0 else None))
        return OutputDifference(
            "memory",
            self._runs[0].memory.place_of(address, element),
            sides[0],
            sides[1],
            address=address,
        )

    def _in_results(self) -> OutputDifference | None:
        before, after = self._runs
        for position, pair in enumerate(zip(before.returned, after.returned, strict=False)):
            element = before.step.op.operands[position].type.scalar
            if found := _in_values("result", f"result {position}", pair, self._ends(), element):
                return found
        for name, *buffers in zip(self._names, before.arguments, after.arguments, strict=True):
            if isinstance(buffers[0], BufferView):
                contents = [buffer.read() for buffer in buffers]
                if found := _in_values("memory", name, contents, self._ends()):
                    return found
        return None

    def _ends(self) -> list[ConcreteStep]:
        return [run.step for run in self._runs]

    def _in_events(self) -> OutputDifference | None:
        """The first event that differs. Those of partitions have no one order to compare."""
        before, after = self._runs
        if before.is_concurrent or after.is_concurrent:
            return None
        for number, events in enumerate(zip_longest(before.events, after.events), 1):
            old, new = events
            place = f"event {number}"
            if not (old and new and old.kind == new.kind and _same_addresses(old, new)):
                return OutputDifference("event", place, self._seen(old, new), self._seen(new, old))
            if sharing(old.addresses) is None:
                for pair in zip(_by_address(old), _by_address(new), strict=False):
                    operand = f"the operand of {place} ({old.kind})"
                    if found := _in_values("event", operand, pair, [old.step, new.step]):
                        return found
        return None

    def _seen(self, event: VisibleEvent | None, other: VisibleEvent | None) -> Seen:
        if event is None:
            return Seen("nothing", None)
        if not len(event.addresses):
            return Seen(event.kind, event.step)
        own = np.setdiff1d(event.addresses, other.addresses if other else [])
        first = self._runs[0].memory.place_of(int(own[0] if len(own) else event.addresses.min()))
        more = f" and {len(event.addresses) - 1} more" if len(event.addresses) > 1 else ""
        return Seen(f"{event.kind} of {first}{more}", event.step)


def _same_addresses(first: VisibleEvent, second: VisibleEvent) -> bool:
    return np.array_equal(np.sort(first.addresses), np.sort(second.addresses))


def _by_address(event: VisibleEvent) -> list[Tensor]:
    order: Array = np.argsort(event.addresses)
    return [values[order] if len(order) else values for values in event.values]


def _in_values(
    kind: str, place: str, pair: Any, steps: list[ConcreteStep], element: Type | None = None
) -> OutputDifference | None:
    before, after = pair
    if not all(isinstance(value, Tensor) for value in pair) or before.shape != after.shape:
        return None
    wrong = np.flatnonzero(differs(before, after))
    if not len(wrong):
        return None
    index = int(wrong[0])
    sides = [Seen(spell_element(x, index, element), at) for x, at in zip(pair, steps, strict=True)]
    where = f" at {spell_index(index, before.shape)}" if before.shape else ""
    return OutputDifference(kind, place + where, sides[0], sides[1])

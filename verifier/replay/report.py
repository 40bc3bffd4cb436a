"""A witness as a finding, and a finding's counterexample as an input again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from verifier.core.findings import Excerpt, Finding, Table, Verdict
from verifier.ir.types import DescriptorType, shape_of
from verifier.ops.functions import FunctionParameter
from verifier.ops.signature import TOKEN
from verifier.replay.arguments import KernelInput, descriptor_shape
from verifier.replay.differences import OutputDifference, Seen
from verifier.replay.divergence import TracedValue, ValueTrace
from verifier.replay.element_text import spell_element, spell_index, spell_number
from verifier.replay.feeding import Marks
from verifier.replay.number_formats import from_numbers
from verifier.replay.steps import ConcreteStep, UndefinedStep
from verifier.replay.tensors import Tensor, differs
from verifier.replay.trial import Trials, Witness

RULE = "value-changed"
_MESSAGES = {
    "memory": "the rewrite changes what is stored",
    "result": "the rewrite changes what is returned",
    "event": "the rewrite changes the sequence of atomics, volatile loads, prints and assertions",
    "fault": "the after is undefined on an input on which the before is defined",
}
_NUMBERS_SHOWN = 7


def finding_of(trials: Trials, witness: Witness) -> Finding:
    given, difference = witness.input, witness.difference
    output = (difference.place, difference.before.text, difference.after.text)
    rows = [_row(trials.parameters, position, given) for position in range(len(given.numbers))]
    if any(given.program_id) or max(given.num_programs) > 1:
        rows.append(("program", "", f"{list(given.program_id)} of {list(given.num_programs)}"))
    inputs = [Table(("input", "type", "value"), tuple(rows))] if rows else []
    excerpts, fault = _excerpts(trials.name, witness)
    notes = [difference.note]
    if fault and difference.kind != "fault":
        line = _excerpt(fault.step, "").line
        notes.append(f"on line {line} of the after, {fault.reason}")
    return Finding(
        RULE,
        Verdict.REFUTED,
        _MESSAGES[difference.kind] + _overlap(trials.parameters, given),
        excerpts=(*excerpts, *map(_cause, fault.causes if fault else ())),
        tables=(*inputs, Table(("output", "before", "after"), (output,))),
        notes=tuple(filter(None, notes)),
        counterexample={
            "function": trials.name,
            "arguments": [_entry(x, at, given) for at, x in enumerate(trials.parameters)],
            "program_id": list(given.program_id),
            "num_programs": list(given.num_programs),
            "output": dict(zip(("element", "before", "after"), output, strict=True)),
            **({"undefined": fault.reason} if fault else {}),
        },
        function=trials.name,
    )


def input_like(
    counterexample: Mapping[str, Any], parameters: list[FunctionParameter], rest: KernelInput
) -> KernelInput:
    """The counterexample's arguments, matched by name and type. `rest` supplies the others."""
    entries = counterexample["arguments"]
    known = {
        (parameter.name, str(parameter.type.erased)): at for at, parameter in enumerate(parameters)
    }
    positions = [known.get((entry["name"], entry["type"])) for entry in entries]
    numbers, aliases = list(rest.numbers), {}
    for position, entry in zip(positions, entries, strict=True):
        if position is None:
            continue
        if shown := [entry["value"]] if "value" in entry else entry.get("pattern"):
            numbers[position] = tuple(float(x) if isinstance(x, str) else x for x in shown)
        elif "alias_of" in entry and (owner := positions[entry["alias_of"]]) is not None:
            aliases[position] = owner, entry["byte_offset"]
    grid = tuple(counterexample["program_id"]), tuple(counterexample["num_programs"])
    return KernelInput(tuple(numbers), aliases, *grid)


def _overlap(parameters: list[FunctionParameter], given: KernelInput) -> str:
    """The end of the headline. Shrinking has left only the aliases that the witness needs."""
    positions = sorted({*given.aliases, *(owner for owner, _ in given.aliases.values())})
    *others, last = [parameters[position].name for position in positions] or [""]
    return f" when {', '.join(others)} and {last} overlap" if others else ""


def _cause(cause: tuple[ConcreteStep, str]) -> Excerpt:
    return _excerpt(cause[0], f"after: {cause[1]}")


def _wrong_element(difference: OutputDifference, step: ConcreteStep | None) -> Marks:
    """The lanes of a store that reach the wrong element of memory."""
    if step is None or step.lanes is None:
        return None
    active, addresses = step.lanes
    marks = np.zeros(active.shape, bool)
    marks[active] = addresses == difference.address
    return marks if marks.any() else None


def _excerpts(name: str, witness: Witness) -> tuple[Sequence[Excerpt], UndefinedStep | None]:
    """The lines to show, and what is undefined in the after on the way to the output."""
    difference, fault = witness.difference, witness.after.fault
    if fault and difference.kind == "fault":
        return [_excerpt(fault.step, f"after: {fault.reason}")], fault
    old, new = (
        ValueTrace(run, seen.step, _wrong_element(difference, seen.step))
        for run, seen in ((witness.before, difference.before), (witness.after, difference.after))
    )
    in_after, in_before = new.first_divergence(old), old.first_divergence(new)
    # A wrong value may by chance equal some other value, and then only one side shows the start.
    in_after = in_after or (in_before and new.counterpart(in_before))
    origins = {"after": in_after, "before": (in_after and old.counterpart(in_after)) or in_before}
    index = _first_difference(origins["before"], origins["after"])
    starts = {
        side: _excerpt(origin.step, f"{side}: first value that differs{_shown(origin, index)}")
        for side, origin in origins.items()
        if origin
    }
    ends = {
        "after": _end("after", difference.place, difference.after),
        "before": _end("before", difference.place, difference.before),
    }
    if ends["after"] is None:
        module = witness.after.module
        label = f"after: nothing gives {difference.place}"
        ends["after"] = Excerpt.of(module.source, module.functions[name].line, label)
    first = starts.get("after") or ends.pop("after")
    rest = [starts.get("before"), ends.get("after"), ends["before"]]
    cause = witness.after.spoiled.get(in_after.step) if in_after else None
    return [excerpt for excerpt in (first, *rest) if excerpt], cause or fault


def _excerpt(step: ConcreteStep, label: str) -> Excerpt:
    return step.run.module.excerpt(step.op, label)


def _end(side: str, place: str, seen: Seen) -> Excerpt | None:
    return _excerpt(seen.step, f"{side}: {place} is {seen.text}") if seen.step else None


def _first_difference(before: TracedValue | None, after: TracedValue | None) -> int | None:
    """The first element in which two values differ, if they have one type and shape."""
    if not before or not after or before.element is not after.element:
        return None
    parts: list[Any] = [before.step.positions, after.step.positions]
    if before.value.shape != after.value.shape or not np.array_equal(*parts):
        return None
    apart = differs(*(Tensor(x.value.data, x.value.poison) for x in (before, after)))
    wrong = np.flatnonzero(apart if after.marks is None else apart & after.marks)
    return int(wrong[0]) if len(wrong) else None


def _shown(origin: TracedValue, index: int | None) -> str:
    value = origin.value
    if index is None:
        index = 0 if origin.marks is None else int(origin.marks.argmax())
    element = f"element {_place(origin, index)}" if value.shape else "it"
    return f"; {element} is {spell_element(value, index, origin.element)}"


def _place(origin: TracedValue, index: int) -> str:
    """The index in the op's result of an element of the part that was computed."""
    if origin.step.positions is None:
        return spell_index(index, origin.value.shape)
    return spell_index(int(origin.step.positions[index]), shape_of(origin.step.result_type))


def _row(
    parameters: list[FunctionParameter], position: int, given: KernelInput
) -> tuple[str, str, str]:
    parameter = parameters[position]
    if position in given.aliases:
        owner, offset = given.aliases[position]
        text = parameters[owner].name + (f" + {offset} bytes" if offset else "")
    elif parameter.type is TOKEN:
        text = ""
    else:
        numbers = from_numbers(given.numbers[position], parameter.element)
        shown = [spell_number(np.asarray(n), parameter.element) for n in numbers[:_NUMBERS_SHOWN]]
        text = ", ".join(shown)
        if len(numbers) > _NUMBERS_SHOWN:
            text += f", ... ({len(numbers)} values, repeated)"
        elif not parameter.is_scalar:
            text = f"{text}, repeated" if len(numbers) > 1 else f"all {text}"
    return parameter.name, str(parameter.type.erased), text


def _entry(parameter: FunctionParameter, position: int, given: KernelInput) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": parameter.name, "type": str(parameter.type.erased)}
    if position in given.aliases:
        return entry | dict(zip(("alias_of", "byte_offset"), given.aliases[position], strict=True))
    if parameter.type is TOKEN:
        return entry
    if isinstance(parameter.type, DescriptorType):
        entry["shape"] = list(descriptor_shape(parameter.type, given.trips))
    exact = from_numbers(given.numbers[position], parameter.element).tolist()
    numbers = [number if isfinite(number) else str(number) for number in exact]
    return entry | ({"value": numbers[0]} if parameter.is_scalar else {"pattern": numbers})

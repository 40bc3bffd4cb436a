"""A witness as a finding."""

from __future__ import annotations

from math import isfinite
from typing import Any

import numpy as np

from verifier.core.findings import Excerpt, Finding, Table, Verdict
from verifier.ir.types import DescriptorType, shape_of
from verifier.ops.functions import FunctionParameter
from verifier.ops.signature import TOKEN
from verifier.replay.arguments import KernelInput, descriptor_shape
from verifier.replay.differences import Seen
from verifier.replay.divergence import TracedValue, ValueTrace
from verifier.replay.element_text import spell_element, spell_index, spell_number
from verifier.replay.interpreter import ConcreteStep
from verifier.replay.number_formats import from_numbers
from verifier.replay.tensors import Tensor, differs
from verifier.replay.trial import Trials, Witness

RULE = "value-changed"
_MESSAGES = {
    "memory": "the rewrite changes what is stored",
    "result": "the rewrite changes what is returned",
    "event": "the rewrite changes the sequence of atomics, volatile loads, prints and assertions",
}
_NUMBERS_SHOWN = 7


def finding_of(trials: Trials, witness: Witness) -> Finding:
    given, difference = witness.input, witness.difference
    output = (difference.place, difference.before.text, difference.after.text)
    rows = [_row(trials.parameters, position, given) for position in range(len(given.numbers))]
    if any(given.program_id) or max(given.num_programs) > 1:
        rows.append(("program", "", f"{list(given.program_id)} of {list(given.num_programs)}"))
    inputs = [Table(("input", "type", "value"), tuple(rows))] if rows else []
    return Finding(
        RULE,
        Verdict.REFUTED,
        _MESSAGES[difference.kind],
        excerpts=_excerpts(trials.name, witness),
        tables=(*inputs, Table(("output", "before", "after"), (output,))),
        notes=(difference.note,) if difference.note else (),
        counterexample={
            "function": trials.name,
            "arguments": [_entry(x, at, given) for at, x in enumerate(trials.parameters)],
            "program_id": list(given.program_id),
            "num_programs": list(given.num_programs),
            "output": dict(zip(("element", "before", "after"), output, strict=True)),
        },
        function=trials.name,
    )


def _excerpts(name: str, witness: Witness) -> tuple[Excerpt, ...]:
    difference = witness.difference
    old, new = ValueTrace(witness.before), ValueTrace(witness.after)
    in_after = new.first_divergence(difference.after.step, old)
    in_before = old.first_divergence(difference.before.step, new)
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
    return tuple(excerpt for excerpt in (first, *rest) if excerpt)


def _excerpt(step: ConcreteStep, label: str) -> Excerpt:
    return Excerpt.of(step.run.module.source, step.op.line, label, step.op.name)


def _end(side: str, place: str, seen: Seen) -> Excerpt | None:
    return _excerpt(seen.step, f"{side}: {place} is {seen.text}") if seen.step else None


def _first_difference(before: TracedValue | None, after: TracedValue | None) -> int | None:
    """The first element in which two values differ, if they have one type and shape."""
    if not before or not after or before.element is not after.element:
        return None
    parts: list[Any] = [before.step.positions, after.step.positions]
    if before.value.shape != after.value.shape or not np.array_equal(*parts):
        return None
    wrong = np.flatnonzero(differs(Tensor(before.value.data), Tensor(after.value.data)))
    return int(wrong[0]) if len(wrong) else None


def _shown(origin: TracedValue, index: int | None) -> str:
    value, index = origin.value, index or 0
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
        entry["shape"] = list(descriptor_shape(parameter.type))
    exact = from_numbers(given.numbers[position], parameter.element).tolist()
    numbers = [number if isfinite(number) else str(number) for number in exact]
    return entry | ({"value": numbers[0]} if parameter.is_scalar else {"pattern": numbers})

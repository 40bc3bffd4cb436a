"""The launch that shows a fault on a GPU: the arguments, and what the kernel should store."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from verifier.core.findings import Finding
from verifier.ir.module import Module
from verifier.ir.types import ShapedType
from verifier.ops.functions import FunctionParameter, parameters_of

_PATTERN_LENGTH = 61  # a prime, so that no power of two maps an element to its like
_USUAL_SCALAR = 3


def launch_of(finding: Finding, module: Module) -> dict[str, Any] | None:
    """As `gpu_launch.py` takes it, or None if the function's arguments are not those of a kernel.

    `module` is the input of the pass at fault. A finding that has no whole input gets a plain one.
    """
    function = finding.counterexample.get("function") or finding.function
    if function not in module.functions:
        return None
    parameters = parameters_of(module.functions[function])
    if any(isinstance(each.type, ShapedType) or "!" in str(each.element) for each in parameters):
        return None
    witness = finding.counterexample
    if "program_id" not in witness:
        named = witness.get("inputs", {})
        arguments = [_plain(n, parameter, named) for n, parameter in enumerate(parameters)]
        witness = {"arguments": arguments, "program_id": [0] * 3, "num_programs": [1] * 3}
    expected = _shown_output(witness) or _replayed(module, function, witness)
    return {"arguments": witness["arguments"], "grid": witness["num_programs"], "stores": expected}


def _plain(position: int, parameter: FunctionParameter, named: Mapping[str, Any]) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": parameter.name, "type": str(parameter.type.erased)}
    if parameter.has_buffer:
        steps = range(position, position + _PATTERN_LENGTH)
        most = 2 if str(parameter.element) == "i1" else 7
        return entry | {"pattern": [step * step % _PATTERN_LENGTH % most for step in steps]}
    value = str(named.get(parameter.name))
    is_named = re.fullmatch(r"-?\d+", value)
    return entry | {"value": int(value) if is_named else _USUAL_SCALAR * parameter.divisor}


def _shown_output(witness: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The element that the finding shows, if it is a number in a buffer."""
    output, names = witness.get("output", {}), [each["name"] for each in witness["arguments"]]
    place = re.fullmatch(r"(.*)\[(-?\d+)\]", output.get("element", ""))
    if (
        not place
        or place[1] not in names
        or not re.fullmatch(r"[-+.\de]+|-?inf|nan", output["before"])
    ):
        return []
    return [
        {"argument": names.index(place[1]), "first": int(place[2]), "values": [output["before"]]}
    ]


def _replayed(module: Module, function: str, witness: Mapping[str, Any]) -> list[dict[str, Any]]:
    from verifier.replay.arguments import KernelInput
    from verifier.replay.expectations import expected_stores

    arguments = witness["arguments"]
    numbers = tuple(
        tuple(
            float(x) if isinstance(x, str) else x
            for x in each.get("pattern", [each.get("value", 0)])
        )
        for each in arguments
    )
    aliases = {
        n: (a["alias_of"], a["byte_offset"]) for n, a in enumerate(arguments) if "alias_of" in a
    }
    given = KernelInput(numbers, aliases, witness["program_id"], witness["num_programs"])
    return [stored._asdict() for stored in expected_stores(module, function, given)]

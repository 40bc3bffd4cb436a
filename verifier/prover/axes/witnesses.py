"""Looks for an input on which a function breaks a requirement, and describes it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from verifier.core.findings import Verdict
from verifier.encodings.layout import unflatten
from verifier.ir.module import Op
from verifier.ir.types import PointerType
from verifier.prover.axes import nodes
from verifier.prover.axes.arrays import Violation
from verifier.prover.axes.decisions import Decision, Witness
from verifier.prover.axes.inference import Inference
from verifier.prover.axes.inputs import BUFFER_BITS, Inputs, parameters_in
from verifier.prover.axes.requirements import Question, Requirement
from verifier.prover.axes.runs import Run


class Breach(NamedTuple):
    """A requirement that a run broke, with the iterations of the loops that were open then."""

    requirement: Requirement
    violation: Violation
    iterations: dict[int, int]


def refutation(
    question: Question,
    inference: Inference,
    function: str,
    candidates: Iterable[Inputs],
    promises: Inference | None,
) -> Decision | None:
    """A witness must keep the hints and assumes of `promises`, or else of the module itself."""
    for inputs in candidates:
        breaches: list[Breach] = []

        def visit(run: Run, op: Op, breaches: list[Breach] = breaches) -> None:
            for requirement in question.requirements if op is question.op and not breaches else ():
                if found := run.breaks(requirement):
                    breaches.append(Breach(requirement, found, dict(run.iterations)))
                    return

        run = Run(inference, inputs, visit).start(function)
        if breaches and promises:
            run = Run(promises, inputs, lambda run, op: None).start(function)
        if breaches and run.is_defined and run.keeps_hints:
            witness = witness_of(question, breaches[0], inference, function, inputs)
            return Decision(Verdict.REFUTED, breaches[0].requirement.fault, witness=witness)
    return None


def witness_of(
    question: Question, breach: Breach, inference: Inference, function: str, inputs: Inputs
) -> Witness:
    graph, (indices, values) = inference.graph, breach.violation
    used = set(graph.slice_of([*breach.requirement.roots, *graph.conditions[question.op]]))
    given: dict[str, int] = {}
    buffers: dict[int, tuple[str, int]] = {}
    for node, parameter in parameters_in(graph, function).items():
        assert isinstance(node.kind, nodes.Argument)
        number = inputs.arguments.get(node, 0)
        if isinstance(parameter.type.scalar, PointerType):
            buffers[node.kind.position] = parameter.name, number
            if node in used and number:
                given[f"the address of {parameter.name} within its page"] = number
        elif node in used:
            given[parameter.name] = -number if node.width == 1 else number
    grid = (node.kind for node in used if isinstance(node.kind, nodes.GridValue))
    for is_size, axis in sorted((kind.is_size, kind.axis) for kind in grid):
        name = "programs" if is_size else "program id"
        given[f"{name} {'xyz'[axis]}"] = (inputs.programs if is_size else inputs.program)[axis]
    if any(isinstance(n.kind, nodes.Loaded) or (n in inputs.arguments and n.bits) for n in used):
        given["the first integer of each buffer"] = inputs.memory
        given["what each next integer adds, starting again after 7"] = inputs.spread
    for line, iteration in breach.iterations.items():
        given[f"iteration of the loop on line {graph.module.source.first_line + line}"] = iteration
    elements = tuple(unflatten(index, question.shape) for index in indices)
    location = question.layout.holder(elements[0]) if question.layout else None
    spelt = tuple(_spelt(value, breach.requirement.node.width, buffers) for value in values)
    return Witness(given, elements, spelt, location or {})


def _spelt(value: int, width: int, buffers: dict[int, tuple[str, int]]) -> str:
    if width == 1:
        return "true" if value else "false"
    if value >> BUFFER_BITS - 2 <= 0 or value >> BUFFER_BITS not in buffers:
        return str(value)
    name, start = buffers[value >> BUFFER_BITS]
    distance = value % (1 << BUFFER_BITS) - (1 << BUFFER_BITS - 1) - start
    return f"{name} {'-' if distance < 0 else '+'} {abs(distance)} bytes"

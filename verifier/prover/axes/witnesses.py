"""Looks for an input on which a function breaks a requirement, and describes it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from verifier.core.findings import Verdict
from verifier.encodings.layout import unflatten
from verifier.ir.module import Op
from verifier.ir.types import PointerType
from verifier.prover.axes import nodes
from verifier.prover.axes.arrays import KNOWN, WrongElements, known
from verifier.prover.axes.decisions import ClaimWitness, Decision
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.inference import Inference, Premises
from verifier.prover.axes.inputs import BUFFER_BITS, PAGE, Inputs, address_of, parameters_in
from verifier.prover.axes.nodes import Node
from verifier.prover.axes.requirements import Question, Requirement
from verifier.prover.axes.runs import IntegerRun


class Breach(NamedTuple):
    """A requirement that a run broke, with the iterations of the loops that were open then."""

    requirement: Requirement
    violation: WrongElements
    iterations: dict[int, int]


def refutation(
    question: Question,
    inference: Inference,
    function: str,
    candidates: Iterable[Inputs],
    promises: Inference | None,
    is_long: bool = False,
) -> Decision | None:
    """A witness must keep the hints and assumes of `promises`, or else of the module itself."""
    met_before = defaultdict(list)
    for op, requirement in question.met_before:
        met_before[op].append(requirement)

    def visit_before(run: IntegerRun, op: Op) -> None:
        if any(map(run.breaks, met_before.get(op, ()))):
            run.is_defined = False

    for inputs in candidates:
        breaches: list[Breach] = []

        def visit(run: IntegerRun, op: Op, breaches: list[Breach] = breaches) -> None:
            for requirement in question.requirements if op is question.op and not breaches else ():
                if found := run.breaks(requirement):
                    breaches.append(Breach(requirement, found, dict(run.iterations)))
                    return

        run = IntegerRun(inference, inputs, visit, is_long).start(function)
        if breaches and promises:
            run = IntegerRun(promises, inputs, visit_before).start(function)
            if run.is_defined and not run.is_complete and met_before:
                run = IntegerRun(promises, inputs, visit_before, is_long=True).start(function)
        if breaches and run.is_defined and run.keeps_hints:
            witness = witness_of(question, breaches[0], inference.graph, function, inputs)
            return Decision(Verdict.REFUTED, breaches[0].requirement.fault, witness=witness)
    return None


def accessed_addresses(graph: Graph, function: str, inputs: Inputs) -> set[int] | None:
    """The addresses that a run reads or writes; None if they are unknown or it is undefined."""
    found: set[int] = set()
    unknown: list[Op] = []

    def visit(run: IntegerRun, op: Op) -> None:
        if access := graph.accesses.get(op):
            mask = run[access.mask] if access.mask else known([1])
            addresses, states, is_on, mask_states = np.broadcast_arrays(
                *run[access.addresses], *mask
            )
            found.update(addresses[is_on != 0].tolist())
            if (mask_states != KNOWN).any() or (states[is_on != 0] != KNOWN).any():
                unknown.append(op)

    run = IntegerRun(Inference(graph, Premises()), inputs, visit).start(function)
    return found if run.is_defined and run.keeps_hints and run.is_complete and not unknown else None


def witness_of(
    question: Question, breach: Breach, graph: Graph, function: str, inputs: Inputs
) -> ClaimWitness:
    indices, values = breach.violation
    used = set(graph.slice_of([*breach.requirement.roots, *graph.conditions[question.op]]))
    named = list(_named_inputs(graph, function, inputs))
    given = {name: number for node, name, number in named if node in used}
    others = {name: number for _, name, number in named if name not in given}
    for line, iteration in breach.iterations.items():
        given[f"iteration of the loop on line {graph.module.source.first_line + line}"] = iteration
    buffers = {
        address_of(node, inputs): parameter.name
        for node, parameter in parameters_in(graph, function).items()
        if isinstance(parameter.type.scalar, PointerType)
    }
    elements = tuple(unflatten(index, question.shape) for index in indices)
    location = question.layout.holder(elements[0]) if question.layout else None
    spelt = tuple(_spelt(value, breach.requirement.node.width, buffers) for value in values)
    return ClaimWitness(given, others, elements, spelt, location or {})


def _named_inputs(graph: Graph, function: str, inputs: Inputs) -> Iterator[tuple[Node, str, int]]:
    for node, parameter in parameters_in(graph, function).items():
        number = inputs.arguments.get(node, 0)
        if not isinstance(parameter.type.scalar, PointerType):
            if not parameter.type.scalar.is_float:
                yield node, parameter.name, -number if node.width == 1 else number
        elif number:
            yield node, f"the address of {parameter.name} modulo {PAGE}", number
        if node.bits:
            yield (
                node,
                f"the step between elements of {parameter.name}, in rounds of 7",
                inputs.spread,
            )
    for node in map(nodes.unhinted, graph.nodes.values()):
        if isinstance(node.kind, nodes.GridValue):
            name, grid = (
                ("programs", inputs.programs)
                if node.kind.is_size
                else ("program id", inputs.program)
            )
            yield node, f"{name} {'xyz'[node.kind.axis]}", grid[node.kind.axis]
        elif isinstance(node.kind, nodes.Loaded) and node.kind.is_integer:
            yield (
                node,
                f"{'the first' if inputs.spread else 'each'} integer in memory",
                inputs.memory,
            )
            if inputs.spread:
                yield node, "the step between integers in memory, in rounds of 7", inputs.spread


def _spelt(value: int, width: int, buffers: dict[int, str]) -> str:
    if width == 1:
        return "true" if value else "false"
    for start, name in buffers.items():
        if abs(value - start) < 1 << BUFFER_BITS - 2:
            return f"{name} {'-' if value < start else '+'} {abs(value - start)} bytes"
    return str(value)

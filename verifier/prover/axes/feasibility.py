"""Whether some input meets what a proof takes for granted. If none does, the proof is empty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.solver import Answer, Solver
from verifier.ir.module import Op
from verifier.prover.axes import nodes
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.inference import Bound, Inference, Premises, grid_divisor
from verifier.prover.axes.inputs import Inputs, from_model, ordinary, sampled
from verifier.prover.axes.requirements import Elements, Requirement

if TYPE_CHECKING:
    from verifier.prover.axes.witnesses import Breach

_ORDINARY_SIZES = (128, 1, 1024)
_SAMPLES = 6


class Unmet(NamedTuple):
    """An input on which an op does not meet it. If `is_certain`, no input that reaches it does."""

    op: Op
    function: str
    inputs: Inputs
    breach: Breach
    is_certain: bool


class Feasibility:
    """Asks whether some input that reaches an op keeps `premises`, and meets its requirements.

    The premises count in the elements that a requirement speaks of, and that its mask lets through.
    """

    def __init__(self, graph: Graph, solver: Solver) -> None:
        self._graph, self._solver = graph, solver
        self._pinned: Inference | None = None

    def unmet(
        self, op: Op, requirements: Sequence[Requirement], premises: Premises
    ) -> Unmet | None:
        """None if an input meets them, or if no input that was tried reaches the op."""
        if self._fits_when_pinned(requirements, premises):
            return None
        inference, first = Inference(self._graph, premises), None
        for function in self._graph.entries_reaching(op):
            for inputs in _candidates(self._graph, function):
                is_reached, breach = _first_breach(op, requirements, inference, function, inputs)
                if is_reached and not breach:
                    return None
                first = first or (breach and Unmet(op, function, inputs, breach, False))
        return first and self._settled(first, requirements, inference)

    def _fits_when_pinned(self, requirements: Sequence[Requirement], premises: Premises) -> bool:
        """Whether the facts show it for one ordinary input, which spares running the function."""
        pinned = self._pinned = self._pinned or Inference(self._graph, _pinned(self._graph))
        for node in self._graph.slice_of(root for each in requirements for root in each.roots):
            divisor = grid_divisor(node) if premises.nonnegative else None
            if divisor and (fact := pinned[divisor]) and fact.low < 0:
                return False
            if premises.no_overflow and pinned.may_overflow(node):
                return False
        return all(each.follows_from(fact) for each in requirements if (fact := pinned[each.node]))

    def _settled(
        self, unmet: Unmet, requirements: Sequence[Requirement], inference: Inference
    ) -> Unmet | None:
        """Ask Z3 for an input on which the element that failed does not."""
        import z3

        from verifier.prover.axes.formulas import Translator, index_of

        translator, requirement = Translator(inference), unmet.breach.requirement
        index = index_of(Elements((), unmet.breach.violation.indices[0]), requirement.node.bits)
        is_valid = translator.at(requirement.node, index).is_valid
        is_met = z3.And(is_valid, z3.Not(translator.violates_at(requirement, index)))
        is_spared = z3.Or(z3.Not(translator.is_on(requirement, index)), is_met)
        guards = translator.holds(self._graph.conditions[unmet.op])
        outcome = self._solver.refute("some-input", *guards, is_spared, logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS:
            return unmet._replace(is_certain=outcome.answer is Answer.HOLDS)
        model = {node: outcome.value(value) for node, value in translator.inputs.items()}
        inputs = from_model(self._graph, unmet.function, model, 1)
        is_reached, breach = _first_breach(
            unmet.op, requirements, inference, unmet.function, inputs
        )
        return None if is_reached and not breach else unmet


def _pinned(graph: Graph) -> Premises:
    """Premises that fix the inputs: the first program alone, and integers of an ordinary size."""
    size, bounds = _ORDINARY_SIZES[0], []
    given = {
        n: v for name in graph.entries for n, v in ordinary(graph, name, size).arguments.items()
    }
    for node in map(nodes.unhinted, graph.nodes.values()):
        if isinstance(node.kind, nodes.GridValue):
            bounds.append(Bound(node, node.kind.is_size, node.kind.is_size))
        elif isinstance(node.kind, nodes.Argument | nodes.Loaded) and node.kind.is_integer:
            number = given.get(node, 1)
            # The fill of a masked load is no input, and keeps its own bounds.
            bounds.append(Bound(node, *(number, number) if len(node.operands) < 3 else (-1, size)))
    return Premises(bounds=tuple(dict.fromkeys(bounds)))


def _candidates(graph: Graph, function: str) -> Iterator[Inputs]:
    yield from (ordinary(graph, function, size) for size in _ORDINARY_SIZES)
    yield from islice(sampled(graph, function, may_be_negative=False), _SAMPLES)


def _first_breach(
    target: Op,
    requirements: Sequence[Requirement],
    inference: Inference,
    function: str,
    inputs: Inputs,
) -> tuple[bool, Breach | None]:
    """Whether a run reaches the op, and the first requirement or premise that it breaks there."""
    from verifier.prover.axes.runs import Run
    from verifier.prover.axes.witnesses import Breach

    breaches: list[Breach | None] = []

    def visit(run: Run, op: Op) -> None:
        for each in requirements if op is target and not any(breaches) else ():
            found = run.excludes(each) or run.breaks(each)
            breaches.append(found and Breach(each, found, dict(run.iterations)))

    run = Run(inference, inputs, visit).start(function)
    is_reached = run.is_defined and bool(breaches)
    return is_reached, next(filter(None, breaches), None) if is_reached else None

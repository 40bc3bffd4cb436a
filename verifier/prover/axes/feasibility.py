"""Whether some input meets what a proof takes for granted. If none does, the proof is empty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.solver import Answer, Solver
from verifier.ir.module import Op
from verifier.prover.axes import nodes
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.inference import Bound, Inference, Premises, grid_divisor
from verifier.prover.axes.inputs import Inputs, from_model, ordinary, sampled
from verifier.prover.axes.nodes import Node
from verifier.prover.axes.requirements import Elements, Requirement, anything, is_true

if TYPE_CHECKING:
    from verifier.prover.axes.witnesses import Breach

Claims = Mapping[Op, Sequence[Requirement]]
_ORDINARY_SIZES = (128, 1, 1024)
_SAMPLES = 6


class Unmet(NamedTuple):
    """An input on which an op does not meet it. If `is_certain`, no input that reaches it does."""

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
        self._models: dict[object, Mapping[Node, int] | None] = {}

    @cached_property
    def _pinned(self) -> Inference:
        return Inference(self._graph, _pinned(self._graph))

    def agrees_with_assumes(self, op: Op, premises: Premises) -> bool:
        """Whether some input keeps the premises, and the assumes of each run that reaches `op`."""
        return self._keeping_assumes(op, premises) is not None

    def _keeping_assumes(self, op: Op, premises: Premises) -> Mapping[Node, int] | None:
        """The numbers of such an input. It is empty if an ordinary input will do."""
        graph = self._graph
        end = graph.module.functions[graph.functions[op]].regions[0][0].ops[-1]
        assumes = tuple(
            condition
            for each in (op, end)
            for condition in graph.conditions[each]
            if not condition.varies and condition not in graph.guards[each]
        )
        if (key := (assumes, premises)) not in self._models:
            is_ordinary = all(self._pinned.proves(is_true(each, "")) for each in assumes)
            self._models[key] = {} if is_ordinary else self._model_of(assumes, premises)
        return self._models[key]

    def _model_of(self, assumes: Sequence[Node], premises: Premises) -> Mapping[Node, int] | None:
        from verifier.prover.axes.formulas import Translator

        translator = Translator(Inference(self._graph, premises))
        outcome = self._solver.refute("some-input", *translator.holds(assumes), logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS:
            return None
        return {node: outcome.value(value) for node, value in translator.inputs.items()}

    def unmet(self, claims: Claims, premises: Premises) -> dict[Op, Unmet]:
        """The ops that some input reaches, while none is found that meets their requirements."""
        graph, inference = self._graph, Inference(self._graph, premises)
        open_ = {
            op: each
            for op, each in claims.items()
            if self._keeping_assumes(op, Premises()) or not self._fits_when_pinned(each, premises)
        }
        found: dict[Op, Unmet] = {}
        for function in dict.fromkeys(name for op in open_ for name in graph.entries_reaching(op)):
            models = {id(m): m for op in open_ if (m := self._keeping_assumes(op, Premises()))}
            for count, inputs in enumerate(_candidates(graph, function, models.values())):
                if not (open_ if count < len(_ORDINARY_SIZES) + len(models) else found):
                    break
                for op, breach in _first_breaches(open_, inference, function, inputs).items():
                    if breach:
                        found.setdefault(op, Unmet(function, inputs, breach, False))
                    else:
                        del open_[op]
                        found.pop(op, None)
        settled = {op: self._settled(op, claims[op], each, inference) for op, each in found.items()}
        return {op: each for op, each in settled.items() if each}

    def overflowing(self, accesses: Iterable[Op]) -> dict[Op, Unmet]:
        """The accesses for which no input is found that meets `no-index-overflow`."""
        held = {op: self._graph.accesses[op] for op in accesses}
        claims = {op: [anything(each.addresses, each.mask)] for op, each in held.items()}
        return self.unmet(claims, Premises(no_overflow=True))

    def _fits_when_pinned(self, requirements: Sequence[Requirement], premises: Premises) -> bool:
        """Whether the facts show it for one ordinary input, which spares running the function."""
        pinned = self._pinned
        for node in self._graph.slice_of(root for each in requirements for root in each.roots):
            divisor = grid_divisor(node) if premises.nonnegative else None
            if divisor and (fact := pinned[divisor]) and fact.low < 0:
                return False
            if premises.no_overflow and pinned.may_overflow(node):
                return False
        return all(each.follows_from(fact) for each in requirements if (fact := pinned[each.node]))

    def _settled(
        self, op: Op, requirements: Sequence[Requirement], unmet: Unmet, inference: Inference
    ) -> Unmet | None:
        """Ask Z3 for an input on which the element that failed does not."""
        import z3

        from verifier.prover.axes.formulas import Translator, index_of

        translator, requirement = Translator(inference), unmet.breach.requirement
        index = index_of(Elements((), unmet.breach.violation.indices[0]), requirement.node.bits)
        is_valid = translator.at(requirement.node, index).is_valid
        is_met = z3.And(is_valid, z3.Not(translator.violates_at(requirement, index)))
        is_spared = z3.Or(z3.Not(translator.is_on(requirement, index)), is_met)
        guards = translator.holds(self._graph.conditions[op])
        outcome = self._solver.refute("some-input", *guards, is_spared, logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS:
            return unmet._replace(is_certain=outcome.answer is Answer.HOLDS)
        model = {node: outcome.value(value) for node, value in translator.inputs.items()}
        inputs = from_model(self._graph, unmet.function, model, 1)
        breaches = _first_breaches({op: requirements}, inference, unmet.function, inputs)
        return unmet if breaches.get(op, True) else None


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


def _candidates(
    graph: Graph, function: str, models: Iterable[Mapping[Node, int]]
) -> Iterator[Inputs]:
    """`models` keep the assumes that rule out ordinary inputs."""
    yield from (ordinary(graph, function, size) for size in _ORDINARY_SIZES)
    yield from (from_model(graph, function, model, 1) for model in models)
    yield from islice(sampled(graph, function, may_be_negative=False), _SAMPLES)


def _first_breaches(
    claims: Claims, inference: Inference, function: str, inputs: Inputs
) -> dict[Op, Breach | None]:
    """For each op that a run reaches, the first requirement or premise that it breaks there."""
    from verifier.prover.axes.runs import Run
    from verifier.prover.axes.witnesses import Breach

    breaches: dict[Op, Breach | None] = {}

    def visit(run: Run, op: Op) -> None:
        for each in claims.get(op, ()):
            if not breaches.get(op):
                found = run.excludes(each) or run.breaks(each)
                breaches[op] = found and Breach(each, found, dict(run.iterations))

    return breaches if Run(inference, inputs, visit).start(function).is_defined else {}

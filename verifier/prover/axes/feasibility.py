"""Whether some input meets what a proof takes for granted. If none does, the proof is empty."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.solver import Answer, Session, Solver
from verifier.ir.module import Op
from verifier.prover.axes import nodes
from verifier.prover.axes.graph import Conditions, Graph
from verifier.prover.axes.inference import Inference, KnownRange, Premises, grid_divisor
from verifier.prover.axes.inputs import Inputs, from_model, lopsided, ordinary, sampled
from verifier.prover.axes.nodes import Node
from verifier.prover.axes.requirements import IndexSet, Requirement, anything, is_true

if TYPE_CHECKING:
    from verifier.prover.axes.runs import IntegerRun
    from verifier.prover.axes.witnesses import Breach

Claims = Mapping[Op, Sequence[Requirement]]
_ORDINARY_SIZES = (128, 1, 1024)
_SAMPLES, _GUESSES = 6, 8
_SMALL = 255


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
    def _session(self) -> Session:
        return Session(self._solver)

    @cached_property
    def _pinned(self) -> Inference:
        return Inference(self._graph, _pinned(self._graph))

    def can_reach(self, op: Op, premises: Premises) -> bool:
        """Whether some input keeps the premises, the assumes, and the guards of `op`."""
        if self._keeping_assumes(op, premises) is None:
            return False
        guards = tuple(guard for guard in self._graph.guards[op] if not guard.varies)
        return self._keeping(guards, premises) is not None

    def can_hold(self, op: Op, condition: Node) -> bool:
        """Whether some input keeps the assumes, and makes `condition` true."""
        from verifier.prover.axes.arrays import hold_by_chance

        conditions = *self._assumes(op), condition
        return hold_by_chance(conditions) or self._keeping(conditions, Premises()) is not None

    def _keeping_assumes(self, op: Op, premises: Premises) -> Mapping[Node, int] | None:
        return self._keeping(self._assumes(op), premises)

    def _assumes(self, op: Op) -> Conditions:
        graph = self._graph
        end = graph.module.functions[graph.functions[op]].regions[0][0].ops[-1]
        return tuple(
            condition
            for each in (op, end)
            for condition in graph.conditions[each]
            if not condition.varies and condition not in graph.guards[each]
        )

    def _keeping(self, conditions: Conditions, premises: Premises) -> Mapping[Node, int] | None:
        """The numbers of an input that keeps both. It is empty if an ordinary input will do."""
        if (key := (conditions, premises)) not in self._models:
            is_ordinary = all(self._pinned.proves(is_true(each, "")) for each in conditions)
            self._models[key] = {} if is_ordinary else self._model_of(conditions, premises)[1]
        return self._models[key]

    def _model_of(
        self, conditions: Conditions, premises: Premises, used: Requirement | None = None
    ) -> tuple[Answer, Mapping[Node, int] | None]:
        """An input that keeps both. With `used`, its mask must also let some element through.

        Its numbers are then small and not negative if they can be: others tend to overflow.
        """
        from verifier.prover.axes.formulas import NodeTranslator

        translator = NodeTranslator(Inference(self._graph, premises))
        facts = translator.holds(conditions) + ([translator.is_used(used)] if used else [])
        outcome = self._session.search("some-input", *facts, logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS:
            return outcome.answer, None
        if used:
            small = translator.inputs_within(0, _ORDINARY_SIZES[0])
            modest = self._session.search("some-input-small", *facts, *small, logic="QF_UFBV")
            outcome = modest if modest.answer is Answer.FAILS else outcome
        return outcome.answer, {n: outcome.value(value) for n, value in translator.inputs.items()}

    def unmet(self, claims: Claims, premises: Premises) -> dict[Op, Unmet | None]:
        """The ops that an input may reach, while none is found that meets their requirements.

        An op has None if no run shows how it fails, as under a condition on floats.
        """
        graph = self._graph
        open_ = {
            op: each
            for op, each in claims.items()
            if self._keeping_assumes(op, Premises()) != {}
            or self._is_idle_when_pinned(op, each)
            or not self._fits_when_pinned(each, premises)
        }
        runs = _Runs(open_, Inference(graph, premises))
        for function in dict.fromkeys(name for op in open_ for name in graph.entries_reaching(op)):
            models = {id(m): m for op in open_ if (m := self._keeping_assumes(op, Premises()))}
            runs.guess(function, models.values())
        unmet: dict[Op, Unmet | None] = {}
        for op, requirements in list(open_.items()):
            if op not in open_ or (op not in runs.breaches and self._is_met_or_dead(op, runs)):
                continue
            if op not in runs.breaches:
                unmet[op] = None
            elif left := self._settled(op, requirements, runs.breaches[op], runs.inference):
                is_certain = left.is_certain and self._is_used_without_overflow(op, left)
                unmet[op] = left._replace(is_certain=is_certain)
        return unmet

    def _is_used_without_overflow(self, op: Op, unmet: Unmet) -> bool:
        """An op that runs only if a guard or a mask overflows is dead code, and refutes nothing."""
        requirement, exact = unmet.breach.requirement, Premises(no_overflow=True)
        return self._model_of(self._graph.conditions[op], exact, requirement)[1] is not None

    def _is_met_or_dead(self, op: Op, runs: _Runs) -> bool:
        """Ask Z3 about an op that no guessed input uses. False if it gives up.

        Where no run follows its model to the op, the first and the last element stand for all.
        """
        requirements = runs.open[op]
        ends = [(each, n) for each in requirements for n in (0, each.elements.free_bits)]
        answer, model = self._sparing(op, ends, runs.inference)
        is_spared = model is not None
        if not is_spared:
            answer, model = self._model_of(self._graph.conditions[op], Premises(), requirements[0])
        if model is None:
            return answer is Answer.HOLDS
        for function in self._graph.entries_reaching(op):
            runs.run(function, from_model(self._graph, function, model, 1))
        return op not in runs.open or (is_spared and op not in runs.breaches)

    def _sparing(
        self, op: Op, elements: Sequence[tuple[Requirement, int]], inference: Inference
    ) -> tuple[Answer, Mapping[Node, int] | None]:
        """Ask Z3 for an input on which these elements do not fail, and not all are masked off."""
        import z3

        from verifier.prover.axes.formulas import NodeTranslator, index_of

        translator = NodeTranslator(inference)
        is_reached, facts = translator.holds(self._graph.conditions[op]), []
        for requirement, number in elements:
            index = index_of(IndexSet((), number), requirement.node.bits)
            is_met = translator.is_met(requirement, index)
            facts.append(z3.Implies(translator.is_on(requirement, index), is_met))
            some = index_of(requirement.elements, requirement.node.bits)
            facts.append(translator.is_met(requirement, some))
            is_reached.append(translator.is_used(requirement))
        # Z3 is slow on the products in an address, and nearly any small input will do for those.
        small = translator.inputs_within(0, _SMALL)
        outcome = self._session.search("some-input", *is_reached, *small, logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS or not outcome.value(z3.And(facts)):
            outcome = self._session.search("some-input", *is_reached, *facts, logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS:
            return outcome.answer, None
        return outcome.answer, {n: outcome.value(value) for n, value in translator.inputs.items()}

    def overflowing(self, accesses: Iterable[Op]) -> dict[Op, Unmet | None]:
        """The accesses for which no input is found that meets `no-index-overflow`."""
        held = {op: self._graph.accesses[op] for op in accesses}
        claims = {op: [anything(each.addresses, each.mask)] for op, each in held.items()}
        return self.unmet(claims, Premises(no_overflow=True))

    def _is_idle_when_pinned(self, op: Op, requirements: Sequence[Requirement]) -> bool:
        """Whether a guard or a mask is false for the ordinary input, which then shows nothing."""
        switches = [*self._graph.guards[op], *[each.mask for each in requirements if each.mask]]
        return any((fact := self._pinned[each]) and fact.constant == 0 for each in switches)

    def _fits_when_pinned(self, requirements: Sequence[Requirement], premises: Premises) -> bool:
        """Whether the facts show it for one ordinary input, which spares running the function."""
        pinned = self._pinned
        for node in self._graph.slice_of(root for each in requirements for root in each.roots):
            divisor = grid_divisor(node) if premises.nonnegative else None
            if divisor and (fact := pinned[divisor]) and fact.low < 0:
                return False
            if premises.is_exact(node) and pinned.may_overflow(node):
                return False
        return all(each.follows_from(fact) for each in requirements if (fact := pinned[each.node]))

    def _settled(
        self, op: Op, requirements: Sequence[Requirement], unmet: Unmet, inference: Inference
    ) -> Unmet | None:
        """Ask Z3 for an input on which the element that failed does not."""
        failed = unmet.breach.requirement, unmet.breach.violation.indices[0]
        answer, model = self._sparing(op, [failed], inference)
        if model is None:
            return unmet._replace(is_certain=answer is Answer.HOLDS)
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
            bounds.append(KnownRange(node, node.kind.is_size, node.kind.is_size))
        elif isinstance(node.kind, nodes.Argument | nodes.Loaded) and node.kind.is_integer:
            number = given.get(node, 1)
            # The fill of a masked load is no input, and keeps its own bounds.
            bounds.append(
                KnownRange(node, *(number, number) if len(node.operands) < 3 else (-1, size))
            )
    return Premises(bounds=tuple(dict.fromkeys(bounds)))


class _Runs:
    """Runs functions on inputs. An op leaves `open` once a run uses it and meets its requirements.

    `breaches` has the first run on which an open op failed.
    """

    def __init__(self, open_: dict[Op, Sequence[Requirement]], inference: Inference) -> None:
        self.open, self.inference = open_, inference
        self.breaches: dict[Op, Unmet] = {}

    def guess(self, function: str, models: Iterable[Mapping[Node, int]]) -> None:
        """`models` keep the assumes that rule out ordinary inputs."""
        graph = self.inference.graph
        for size in _ORDINARY_SIZES:
            self.run(function, ordinary(graph, function, size))
        for model in models:
            self.run(function, from_model(graph, function, model, 1))
        for inputs in islice(sampled(graph, function, may_be_negative=False), _SAMPLES):
            if self.breaches:
                self.run(function, inputs)
        if not (unused := self.open.keys() - self.breaches.keys()):
            return
        guards = [guard for op in unused for guard in graph.guards[op]]
        masks = [each.mask for op in unused for each in self.open[op] if each.mask]
        tested = set(graph.slice_of(guards + masks))
        for inputs in islice(lopsided(graph, function, tested), _GUESSES):
            if not unused.isdisjoint(self.open):
                self.run(function, inputs, may_blame=False)

    def run(self, function: str, inputs: Inputs, may_blame: bool = True) -> None:
        found = _first_breaches(self.open, self.inference, function, inputs) if self.open else {}
        for op, breach in found.items():
            if not breach:
                del self.open[op]
                self.breaches.pop(op, None)
            elif may_blame:
                self.breaches.setdefault(op, Unmet(function, inputs, breach, False))


def _first_breaches(
    claims: Claims, inference: Inference, function: str, inputs: Inputs
) -> dict[Op, Breach | None]:
    """For each op that a run uses, the first requirement or premise that it breaks there."""
    from verifier.prover.axes.last_trips import SkippingRun
    from verifier.prover.axes.witnesses import Breach

    breaches: dict[Op, Breach | None] = {}

    def visit(run: IntegerRun, op: Op) -> None:
        for each in claims.get(op, ()):
            is_off = each.mask and not (run[each.mask].data.any() or run[each.mask].states.any())
            if not (breaches.get(op) or is_off):
                found = run.excludes(each) or run.breaks(each)
                if found or not skipping.is_guessing:
                    breaches[op] = found and Breach(each, found, dict(run.iterations))

    skipping = SkippingRun(inference, inputs, visit)
    return breaches if skipping.start(function).is_defined else {}

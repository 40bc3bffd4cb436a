"""Checks the hints of divisibility, contiguity and constancy on ops and on called functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.ir.module import Module, Op, Value
from verifier.ops import scalars
from verifier.ops.attributes import claims, claims_on_rounding
from verifier.ops.functions import argument_attributes
from verifier.ops.meanings import control_flow
from verifier.ops.spec import Effect
from verifier.prover.axes import nodes
from verifier.prover.axes.decisions import PROVED, Decision, undecided
from verifier.prover.axes.forms import hint_of, result_hints
from verifier.prover.axes.graph import Conditions, Graph
from verifier.prover.axes.inference import Inference, Premises
from verifier.prover.axes.nodes import Hinted, Node, moved, node_of, postorder
from verifier.prover.axes.plain_runs import is_plain_run
from verifier.prover.axes.requirements import Promise, Question, hint_requirements, is_true
from verifier.rules.claims.checker import ClaimChecker, checkers
from verifier.rules.claims.loops import check_loop_hints
from verifier.rules.claims.rules import HINT_RULE, Carries, forms_that
from verifier.rules.claims.stops import stops_in
from verifier.rules.registry import Context


class _Hint(NamedTuple):
    """A hinted result of an op. `node` is the value before the hint."""

    op: Op
    value: Value
    node: Node
    hint: Hinted


def check_hints(module: Module, context: Context) -> Iterator[Finding]:
    for checker in checkers(HINT_RULE, module, context, assumes_signs=True):
        hints = _HintChecker(checker)
        yield from hints.on_ops()
        yield from hints.on_parameters()
        if forms_that(Carries.LOOP_HINTS, checker.module):
            yield from check_loop_hints(checker)


def _hints_in(graph: Graph) -> Iterator[_Hint]:
    forms = forms_that(Carries.RESULT_HINTS, graph.module)
    for op in [op for op in graph.conditions if op.form in forms] if forms else ():
        for value, hint in zip(op.results, result_hints(op.form), strict=True):
            if hint and value in graph.nodes:
                yield _Hint(op, value, graph.nodes[value].operands[0], hint)


class _HintChecker:
    def __init__(self, checker: ClaimChecker) -> None:
        self._checker, self._analysis = checker, checker.analysis

    @cached_property
    def _olds(self) -> dict[Hinted, list[_Hint]]:
        found = defaultdict(list)
        for old in _hints_in(self._checker.old):
            found[old.hint].append(old)
        return found

    @cached_property
    def _old_nodes(self) -> set[Node]:
        return set(self._checker.old.nodes.values())

    @cached_property
    def _new_nodes(self) -> set[Node]:
        return {new.node for new in _hints_in(self._checker.new)}

    @cached_property
    def _old_facts(self) -> Inference:
        return Inference(self._checker.old, Premises())

    @cached_property
    def _knows_all_guards(self) -> bool:
        """Whether each op that may end the before is among the guards of each of its hints."""
        old = self._checker.old
        return all(
            isinstance(stop.form.meaning, control_flow.Assert)
            and old.nodes.get(stop.operands[0]) in old.guards[hint.op]
            for stop in stops_in(old.module)
            for alike in self._olds.values()
            for hint in alike
        )

    def on_ops(self) -> Iterator[Finding]:
        """A hint that is not `settled` here must be matched with the before's by the prover."""
        checker, settled = self._checker, self._checker.context.settled_hints
        open_ = set()
        for new in _hints_in(checker.new):
            alike = self._olds.get(new.hint, [])
            same = {old.op: checker.old.guards[old.op] for old in alike if old.node is new.node}
            is_read_alike = not self._speaks_of_more(new, alike)
            if is_read_alike and any(self._is_guarded(new.op, each) for each in same.values()):
                continue
            if guards := [
                x for op, x in same.items() if checker.can_rely_on(op, [new.node], new.op)
            ]:
                made, uses = self._reach(new.value)
                checks = [self._at_use(new, made, use, guards) for use in uses]
            elif is_read_alike and (same or (alike and new.node not in self._old_nodes)):
                # The pass rewrote the operands of a hinted op. Only the prover can tell how.
                question = self._question(self._after(new.op), new.node, new.hint)
                inference = self._analysis.inference(question.op, Premises())
                is_shown = all(map(inference.proves, question.requirements))
                is_plain = is_shown and not question.left_out
                checks = [(PROVED, ())] if is_plain else []
                open_ |= set() if is_plain else {new.op}
            else:
                question = self._question(self._after(new.op), new.node, new.hint)
                checks = [(self._analysis.decide(question), ())]
            checks.sort(key=lambda check: list(Verdict).index(check[0].verdict))
            for decision, excerpts in checks:
                claim = f"{new.value.name} keeps its hints"
                yield from checker.report(new.op, claim, decision, *excerpts)
                if decision.verdict is not Verdict.PROVED:
                    open_.add(new.op)
                    break
            if self._knows_all_guards:
                settled.add(new.op)
        settled -= open_ | {op for op in settled if claims_on_rounding(op.form.attributes)}

    def on_parameters(self) -> Iterator[Finding]:
        checker = self._checker
        if not forms_that(Carries.PARAMETER_HINTS, checker.module):
            return
        olds = defaultdict(list)
        for call, _, node, hint, _ in _passed(checker.old):
            olds[node, hint].append(call)
        old_places = {(place, hint) for _, place, _, hint, _ in _passed(checker.old)}
        settled, passed = checker.context.settled_hints, list(_passed(checker.new))
        settled.update(call for call, *_ in passed if not claims(call.form.attributes))
        for call, place, node, hint, parameter in passed:
            was = olds[node, hint]
            if any(checker.covers(old, [node], call) for old in was):
                continue
            decision = self._analysis.decide(self._question(call, node, hint))
            is_rewritten = was or node not in self._old_nodes
            if decision.verdict is Verdict.UNKNOWN and is_rewritten and (place, hint) in old_places:
                settled.discard(call)  # the prover must find the hint on an equal value
            else:
                claim = f"this call keeps the hints on {parameter.name} of @{place[0]}"
                excerpt = checker.module.excerpt(parameter)
                yield from checker.report(call, claim, decision, excerpt)

    def _speaks_of_more(self, new: _Hint, alike: list[_Hint]) -> bool:
        """Whether a divisibility may have lost a run, and so speaks of more elements."""
        is_inferred = any(x.contiguity is None and x.divisibility > 1 for x in new.hint.axes)
        if not (new.node.bits and is_inferred):
            return False
        same = [old for old in alike if old.node is new.node]
        if same and self._checker.means_the_same([new.node]):
            return False
        rewritten = [old for old in alike if old.node not in self._new_nodes]
        runs, plain = _runs_of(self._analysis.inference(new.op, Premises()), new)
        olds = (_runs_of(self._old_facts, old) for old in same or rewritten or alike)
        return not all(old_runs <= runs and old_plain <= plain for old_runs, old_plain in olds)

    def _is_guarded(self, op: Op, guards: Conditions) -> bool:
        """Whether the op runs only under the guards, as far as facts can tell."""
        facts, known = self._analysis.inference(op, Premises()), self._checker.new.conditions[op]
        return all(guard in known or facts.proves(is_true(guard, "")) for guard in guards)

    def _question(self, op: Op, node: Node, hint: Hinted) -> Question:
        question = self._analysis.hint_question(op, node, hint)
        return question._replace(promises=self._promises(op, node))

    def _promises(self, op: Op, subject: Node) -> tuple[Promise, ...]:
        """The before's hints. Of a value that varies, only those on `subject` itself are of use."""
        checker, found = self._checker, []
        for old in (each for alike in self._olds.values() for each in alike):
            conditions = checker.old.guards[old.op]
            is_usable = old.node is subject or not any(n.varies for n in (old.node, *conditions))
            is_usable = is_usable and checker.can_rely_on(old.op, [old.node], op)
            if is_usable and checker.keeps_way_to(old.op, op):
                groups = self._old_facts.groups_of(old.node, old.hint)
                promised = hint_requirements(old.node, old.hint, groups, is_promise=True)
                found += [Promise(conditions, requirement) for requirement in promised]
        return tuple(found)

    def _at_use(
        self, new: _Hint, made: set[Value], use: Op, guards: list[Conditions]
    ) -> tuple[Decision, tuple[Excerpt, ...]]:
        """Whether a hint that has lost a guard holds where `use` takes a value `made` from it."""
        graph = self._checker.new
        access = graph.access_of(use)
        switches = _scalar_conjuncts(access.mask) if access and access.mask else []
        if not made.isdisjoint(use.operands_in("other")):
            switches = []  # a load gives its fill just where the mask is false
        rests = ([guard for guard in each if guard not in switches] for each in guards)
        if any(self._analysis.implies(use, rest) for rest in rests):
            return PROVED, ()
        question, mask = self._question(use, new.node, new.hint), None
        # A switch that is made from a hint may be off only because that hint is taken for true.
        unhinted = (
            each for each in switches if not any(map(_is_hint_on_op, graph.slice_of([each])))
        )
        for switch in (moved(each, (), new.node.bits) for each in unhinted):
            operands = (mask, switch) if mask else ()
            mask = node_of(nodes.Apply(scalars.AND), operands, 1, switch.bits) if mask else switch
        masked = tuple(replace(each, mask=mask) for each in question.requirements)
        decision = self._analysis.decide(question._replace(requirements=masked))
        if decision.verdict is Verdict.REFUTED and access is None:
            decision = undecided("it has left its guard, and what takes it may not use it")
        label = "used here, outside the guard that the hint had"
        return decision, (self._checker.module.excerpt(use, label),)

    @cached_property
    def _users(self) -> dict[Value, list[Op]]:
        found = defaultdict(list)
        for op in self._checker.new.conditions:
            for value in op.operands:
                found[value].append(op)
        return found

    def _reach(self, value: Value) -> tuple[set[Value], list[Op]]:
        """The value and those made from it, and the ops that do more with one than make another."""
        values, seen, found = [value], set(), []
        for each in values:
            for op in self._users[each]:
                if op not in seen:
                    seen.add(op)
                    is_pure = op.form.effect == Effect.PURE
                    if is_pure and op.results and not op.regions:
                        values += op.results
                    else:
                        found.append(op)
        return set(values), found

    @cached_property
    def _next_ops(self) -> dict[Op, Op]:
        holders = self._checker.module.region_ops
        blocks = (block for op in holders for block in op.blocks)
        return {op: following for block in blocks for op, following in pairwise(block.ops)}

    def _after(self, op: Op) -> Op:
        """An op at which the results of `op` are known."""
        has_body = op.regions or isinstance(op.form.meaning, control_flow.Call)
        return self._next_ops.get(op, op) if has_body else op


def _runs_of(facts: Inference, hinted: _Hint) -> tuple[set[int], set[int]]:
    """The bits of the index within a run, and those within a run that Triton is sure to see."""
    groups = list(filter(None, facts.groups_of(hinted.node, hinted.hint)))
    plain = (each for each in groups if is_plain_run(facts.optimistic, hinted.node, each))
    return {bit for each in groups for bit in each}, {bit for each in plain for bit in each}


def _passed(graph: Graph) -> Iterator[tuple[Op, tuple[str, int], Node, Hinted, Value]]:
    """For each call and each hinted parameter: its function and position, and what it is given."""
    for call in graph.calls:
        assert isinstance(call.form.meaning, control_flow.Call)
        name = call.form.meaning.callee
        callee = graph.module.functions[name]
        parameters = callee.regions[0][0].arguments
        for position, (value, parameter) in enumerate(zip(call.operands, parameters, strict=False)):
            hint = hint_of(argument_attributes(callee, position), value.type)
            if hint and value in graph.nodes:
                yield call, (name, position), graph.nodes[value], hint, parameter


def _is_hint_on_op(node: Node) -> bool:
    return isinstance(node.kind, Hinted) and not isinstance(node.operands[0].kind, nodes.Argument)


def _scalar_conjuncts(mask: Node) -> list[Node]:
    """Scalars that are true if any lane of the mask is."""

    def parts(node: Node) -> tuple[Node, ...]:
        is_and = node.kind == nodes.Apply(scalars.AND)
        return node.operands if is_and or isinstance(node.kind, nodes.Move) else ()

    return [node for node in postorder([mask], parts) if not node.bits]

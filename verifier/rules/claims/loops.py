"""Checks what is claimed of loops: that they run, and the hints on their arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op, Value
from verifier.ops.attributes import claims_on_arguments
from verifier.prover.axes.decisions import undecided
from verifier.prover.axes.forms import hint_of
from verifier.prover.axes.graph import Graph, is_entered
from verifier.prover.axes.nodes import Counter, Node
from verifier.prover.axes.requirements import Promise, Question, is_true
from verifier.rules.claims.checker import ClaimChecker, checkers
from verifier.rules.claims.rules import MUST_EXECUTE_RULE, Carries, forms_that
from verifier.rules.registry import Context

_NO_ITERATION = "the lower bound is not below the upper"


def check_must_execute(module: Module, context: Context) -> Iterator[Finding]:
    claim = "this loop runs at least once"
    for checker in checkers(MUST_EXECUTE_RULE, module, context):
        marked = dict(_marked_loops(checker.old))
        for op, entered in _marked_loops(checker.new):
            if entered is None:
                yield from checker.report(op, claim, undecided("its bounds are not understood"))
                continue
            promises = [
                Promise(checker.old.guards[old], is_true(promised, _NO_ITERATION))
                for old, promised in marked.items()
                if promised
                and checker.can_rely_on(old, [promised], op)
                and checker.keeps_way_to(old, op)
            ]
            requirement, now = is_true(entered, _NO_ITERATION), set(checker.new.conditions[op])
            if any(p.requirement == requirement and now.issuperset(p.conditions) for p in promises):
                continue
            usable = tuple(p for p in promises if not p.requirement.node.varies)
            decision = checker.analysis.decide(Question(op, (requirement,), promises=usable))
            if marked and decision.verdict is Verdict.REFUTED:
                # The witness may be one that the before's own marked loop rules out.
                decision = undecided("it does not follow from the marked loops of the before")
            yield from checker.report(op, claim, decision)


def _marked_loops(graph: Graph) -> Iterator[tuple[Op, Node | None]]:
    """Each loop that must run, with the condition that it does."""
    forms = forms_that(Carries.MUST_EXECUTE, graph.module)
    for op in graph.module.region_ops:
        if op.form in forms and op in graph.conditions:
            counter = next((graph.nodes.get(value) for value in _arguments_of(op)), None)
            is_counted = counter and isinstance(counter.kind, Counter)
            yield op, is_entered(counter) if counter and is_counted else None


class _LoopHints(NamedTuple):
    """The hints on one argument of a loop, under the names that they have on an op."""

    loop: Op
    position: int
    hints: dict[str, Any]

    @property
    def argument(self) -> Value | None:
        return next(iter(_arguments_of(self.loop)[self.position :]), None)


def check_loop_hints(checker: ClaimChecker) -> Iterator[Finding]:
    """Checks hints such as `tt.divisibility_arg1`, which go by the number of a loop's argument.

    Triton's passes renumber a loop's arguments and leave these hints as they were, and its axis
    analysis does not read them. So in a log, only a hint with a new number or value is checked.
    """
    olds = list(_loop_hints(checker.old))
    for new in _loop_hints(checker.new):
        value, (loop, position, hints) = new.argument, new
        node = checker.new.nodes.get(value) if value else None
        alike = [old for old in olds if old.hints.items() >= hints.items()]
        if checker.context.pass_name and any(old.position == position for old in alike):
            continue
        tied = (
            old for old in alike if old.argument and checker.old.nodes.get(old.argument) is node
        )
        hint = value and hint_of(hints, value.type)
        if not (value and node and hint) or any(checker.covers(x.loop, [node], loop) for x in tied):
            continue
        question = checker.analysis.hint_question(loop.regions[0][0].ops[0], node, hint)
        decision = checker.analysis.decide(question)
        if olds and decision.verdict is Verdict.REFUTED:
            # The witness may be one that the before's own hints rule out.
            decision = undecided("the before has no such hint on this value")
        yield from checker.report(loop, f"{value.name} keeps its hints", decision)


def _loop_hints(graph: Graph) -> Iterator[_LoopHints]:
    forms = forms_that(Carries.LOOP_HINTS, graph.module)
    for op in graph.module.region_ops:
        by_position: dict[int, dict[str, Any]] = {}
        for key, hint in claims_on_arguments(op.form.attributes) if op.form in forms else ():
            if found := re.fullmatch(r"(.*)_arg(\d{1,9})", key):
                by_position.setdefault(int(found[2]), {})[found[1]] = hint
        if by_position and _arguments_of(op) and op.regions[0][0].ops:
            yield from (_LoopHints(op, *each) for each in by_position.items())


def _arguments_of(loop: Op) -> list[Value]:
    return loop.regions[0][0].arguments if loop.regions[0] else []

"""Checks the `contiguity` of buffer ops and asynchronous copies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from verifier.core.findings import Finding, Verdict
from verifier.encodings import NoLayoutError, layout_of
from verifier.ir.module import Module, Op
from verifier.ir.types import TensorType
from verifier.ops.meanings.asynchronous import pointers_of
from verifier.prover.axes.decisions import Decision, undecided
from verifier.prover.axes.nodes import Argument
from verifier.prover.axes.requirements import Question, Requirement
from verifier.rules.claims.checker import ClaimChecker, checkers
from verifier.rules.claims.rules import CONTIGUITY_RULE, Carries, forms_that
from verifier.rules.notes import notes
from verifier.rules.registry import Context


class _Settled(NamedTuple):
    """A claim of a snapshot. One with no `decision` is the promise of whoever wrote the module."""

    op: Op
    decision: Decision | None


# Most passes leave these claims as they were, and the next snapshot then takes the decisions over.
_SETTLED: WeakKeyDictionary[Module, dict[tuple[Requirement, ...], _Settled]] = notes()


def check_contiguity(module: Module, context: Context) -> Iterator[Finding]:
    for checker in checkers(CONTIGUITY_RULE, module, context, assumes_signs=True):
        forms = forms_that(Carries.CONTIGUITY, checker.module)
        earlier = _SETTLED.get(checker.before, {}) if checker.before else {}
        settled = _SETTLED[checker.module] = {}
        # An input that breaks an open claim of the before shows no fault of this pass.
        open_claims = tuple(
            (old.op, each)
            for requirements, old in earlier.items()
            if old.decision and old.decision.verdict is Verdict.UNKNOWN
            for each in requirements
        )
        for op in (op for op in checker.module.ops if op.form in forms):
            claim = f"this access has a contiguity of {op.form.attributes['contiguity']}"
            question = _question(checker, op)
            if isinstance(question, str):
                if not (
                    checker.before and op.form in checker.before.forms and _is_same(checker, op)
                ):
                    yield from _report(checker, op, claim, undecided(question))
                continue
            old = earlier.get(question.requirements)
            if old and checker.covers(old.op, question.roots, op):
                settled[question.requirements] = _Settled(op, old.decision)
                if old.decision and old.decision.verdict is Verdict.REFUTED:
                    yield checker.finding(op, claim, old.decision)
            elif checker.before is None and _takes_tensors(checker, question):
                settled[question.requirements] = _Settled(op, None)
            else:
                decision = checker.analysis.decide(question._replace(met_before=open_claims))
                settled[question.requirements] = _Settled(op, decision)
                yield from _report(checker, op, claim, decision)


def _report(checker: ClaimChecker, op: Op, claim: str, decision: Decision) -> Iterator[Finding]:
    if decision.verdict is not Verdict.UNKNOWN or checker.before:
        yield from checker.report(op, claim, decision)
    elif checker.context.standalone:
        yield checker.finding(op, claim, decision)
    else:
        checker.context.skipped["undecided claims of contiguity in an input"] += 1


def _question(checker: ClaimChecker, op: Op) -> Question | str:
    """The question, or why there is none."""
    place, width = pointers_of(op.form), op.form.attributes["contiguity"]
    if place is None or not isinstance(width, int):
        return "the op is not modelled"
    type_ = op.form.operand_types[place.base if place.offsets is None else place.offsets]
    if not isinstance(type_, TensorType) or type_.encoding is None:
        return Question(op, ())
    try:
        layout = layout_of(type_)
    except NoLayoutError:
        return "its layout is not known"
    width = min(width, layout.count("register"))
    return checker.analysis.vector_question(op, layout, width) or "it is no power of two"


def _is_same(checker: ClaimChecker, op: Op) -> bool:
    """Whether the before has the op, with the same operands as far as those have nodes."""
    operands = [checker.new.nodes.get(value) for value in op.operands]
    twins = (old for old in checker.old.module.ops if old.form is op.form)
    is_alike = any(list(map(checker.old.nodes.get, old.operands)) == operands for old in twins)
    return is_alike and checker.means_the_same(filter(None, operands))


def _takes_tensors(checker: ClaimChecker, question: Question) -> bool:
    """No kernel has a tensor argument. A test that has one states the contiguity as a promise."""
    below = checker.new.slice_of(question.roots)
    return any(isinstance(node.kind, Argument) and node.bits for node in below)

"""Compares two modules of buffer IR, one function at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.core.assumptions import Assumption
from verifier.core.findings import Finding, Values, Verdict
from verifier.core.solver import Answer, Solver
from verifier.ir.module import Module, Op
from verifier.ops.attributes import significant
from verifier.ops.declared_attributes import ARGUMENT_PROMISES
from verifier.ops.dialects import ARITHMETIC, STRUCTURED_CONTROL
from verifier.ops.functions import argument_conventions
from verifier.ops.meanings.control_flow import Assume, Function, Yield
from verifier.ops.meanings.on_memrefs import MemrefMeaning
from verifier.ops.outlines import outline
from verifier.prover.interfaces import raised_promise
from verifier.prover.symbolic.memref_run import MemrefReading, may_be_called
from verifier.prover.symbolic.state import NotModelledError
from verifier.rules.comparison import Comparison
from verifier.rules.concat import pages as rules
from verifier.rules.concat.targets import on_target
from verifier.targets.ascend import ASCEND

if TYPE_CHECKING:
    from verifier.prover.memref_refinement import MemrefAttempt
    from verifier.prover.tactics.memref_elements import Doubt

SNAPSHOT = Assumption.SNAPSHOT_TENSORS.statement
_MOST_DOUBTS = 4


def compare_modules(
    before: Module, after: Module, solver: Solver, records: bool = False
) -> Comparison:
    if mismatch := _mismatch(before, after):
        return Comparison(Values.UNKNOWN, (mismatch,))
    changed = [
        name
        for name, function in after.functions.items()
        if _content(before, before.functions[name]) != _content(after, function)
    ]
    if not changed:
        return Comparison(Values.UNCHANGED)
    results = [compare_functions(before, after, name, solver, records) for name in changed]
    findings = [finding for result in results for finding in result.findings]
    findings += on_target(after, before)
    values = {result.values for result in results}
    worst = next(each for each in (Values.REFUTED, Values.UNKNOWN, Values.PROVED) if each in values)
    assumptions = {assumption for result in results for assumption in result.assumptions}
    comparison = Comparison(worst, tuple(findings), tuple(assumptions))
    if worst is not Values.PROVED:
        return comparison
    from verifier.prover.methods import method_of

    grounds = tuple(proof for result in results for proof in result.grounds)
    return replace(comparison, method=method_of(grounds), grounds=grounds)


def _content(module: Module, op: Op) -> Hashable:
    """Equal for two ops that differ only in names, and in where their constants stand."""
    key, inputs = outline(op)
    forms = (module.definitions.get(value, op).form for value in inputs)
    return key, tuple((significant(form), form.result_types) for form in forms)


def _identity(module: Module, op: Op) -> Hashable:
    """What the other side must have of an op that stands outside any function."""
    if op.name == module.root.name:
        return op.name, significant(op.form, ASCEND.attribute)
    if op is module.functions.get(op.form.attributes.get("sym_name", "")):
        return significant(op.form, "arg_attrs"), argument_conventions(op)
    return op if op.operands else _content(module, op)


def _mismatch(before: Module, after: Module) -> Finding | None:
    """Only the bodies of functions are compared, so all else must be the same."""

    def surroundings(module: Module) -> dict[Hashable, Op]:
        found: dict[Hashable, Op] = {}
        seen: Counter[Hashable] = Counter()
        pending: list[tuple[Hashable, Op]] = [(None, module.root)]
        for parent, op in pending:
            kind = parent, _identity(module, op)
            seen[kind] += 1
            found[kind, seen[kind]] = op
            if op.name == module.root.name:
                pending += [((kind, seen[kind]), each) for block in op.blocks for each in block.ops]
        return found

    old, new = surroundings(before), surroundings(after)
    for module, own, other, side in ((after, new, old, "before"), (before, old, new, "after")):
        for op in (op for key, op in own.items() if key not in other):
            reason = f"the {side} has no {op.name} with this one's name, type and attributes"
            reason = f"{op.name} stands outside any function" if op.operands else reason
            return _undecided(module, op, reason)
    for name, function in after.functions.items():
        position = raised_promise(before.functions[name], function, ARGUMENT_PROMISES)
        if position is not None:
            return _undecided(
                after, function, f"@{name} expects more of argument {position} than it did"
            )
    return None


def compare_functions(
    before: Module, after: Module, name: str, solver: Solver, records: bool = False
) -> Comparison:
    from verifier.prover.memref_refinement import MemrefAttempt

    functions, reading = (before, after, name), MemrefReading()
    try:
        attempt = MemrefAttempt(*functions, solver, reading, records)
        finding = _first_fault(before, after, name, attempt)
        if finding and finding.verdict is Verdict.UNKNOWN and attempt.before.is_approximate:
            reading = MemrefReading(is_exact=True)
            attempt = MemrefAttempt(*functions, solver, reading, records)
            finding = _first_fault(before, after, name, attempt)
    except NotModelledError as error:
        op = error.op or after.functions[name]
        finding = _undecided(after if op in after.ops else before, op, str(error))
    except RecursionError:
        finding = _undecided(
            after, after.functions[name], "too long a chain of ops leads to one value"
        )
    if finding and finding.verdict is Verdict.UNKNOWN:
        return Comparison(Values.UNKNOWN, (finding,))
    stale = [run for run in (attempt.before, attempt.after) if run.reads_stale]
    with_aliases = reading._replace(is_alias=True)
    rests_on_snapshot = bool(stale) and (
        (finding is None and any(run.spreads_alias for run in stale))
        or _holds(*functions, solver, with_aliases) != (finding is None)
    )
    assumptions = (SNAPSHOT,) if rests_on_snapshot else ()
    if finding is None:
        assert attempt.proof is not None
        return Comparison(Values.PROVED, (), assumptions, grounds=(attempt.proof,))
    if rests_on_snapshot:
        note = f"this holds only if {SNAPSHOT}; if it gives an alias, the rewrite is right"
        finding = replace(finding, notes=(*finding.notes, note))
    return Comparison(Values.REFUTED, (finding,), assumptions)


def _holds(
    before: Module, after: Module, name: str, solver: Solver, reading: MemrefReading
) -> bool:
    from verifier.prover.memref_refinement import MemrefAttempt

    try:
        return not MemrefAttempt(before, after, name, solver, reading).failures
    except (NotModelledError, RecursionError):
        return False


def _first_fault(
    before: Module, after: Module, name: str, attempt: MemrefAttempt
) -> Finding | None:
    """A refutation if there is one; else the first doubt, on an op that is not modelled if any.

    What follows such an op is in doubt only because of it.
    """
    undecided = None
    failures = sorted(attempt.failures[:_MOST_DOUBTS], key=lambda each: not _is_foreign(each.op))
    for op, reason, doubt in failures:
        witness = _refutation(before, after, name, attempt, doubt)
        if isinstance(witness, Finding):
            return witness
        if _is_foreign(op):
            reason = f"{op.name} is not modelled, and {reason.replace(f'this {op.name}', 'it')}"
        elif foreign := next(filter(_is_foreign, after.functions[name].walk()), None):
            reason += f", and {foreign.name} is not modelled"
        undecided = undecided or _undecided(
            after if op in after.ops else before, op, reason, witness
        )
    return undecided


def _is_foreign(op: Op) -> bool:
    meaning = op.form.meaning
    is_plain = op.name.startswith(ARITHMETIC + STRUCTURED_CONTROL) and op.form.spec.known
    return not (is_plain or isinstance(meaning, MemrefMeaning | Function | Yield | Assume))


def _refutation(
    before: Module, after: Module, name: str, attempt: MemrefAttempt, doubt: Doubt
) -> Finding | str:
    """The finding for an input that shows the doubt in a replay, or why there is none."""
    if doubt.outcome.answer is Answer.GAVE_UP:
        return "the solver reached its limit, which `--rlimit` raises"
    if may_be_called(before, name):
        return "the function's callers decide which of its inputs can occur"

    from verifier.replay import stops
    from verifier.rules.concat.diagnosis import finding_of
    from verifier.rules.concat.inputs import inputs_for
    from verifier.rules.concat.witness import FILLINGS, replay

    reason = "the solver's inputs show no difference in a replay"
    for given in inputs_for(attempt, doubt):
        try:
            for filling in FILLINGS:
                if witness := replay(before, after, name, given, filling):
                    return finding_of(before, after, name, witness)
        except stops.StopError as error:
            reason = f"no replay can settle it: {error}"
            if isinstance(error, stops.NotModelledError):
                break
    return reason


def _undecided(module: Module, op: Op, reason: str, *notes: str) -> Finding:
    return Finding(rules.VALUES, Verdict.UNKNOWN, reason, (module.excerpt(op),), notes=notes)

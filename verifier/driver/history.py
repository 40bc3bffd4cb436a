"""Follows a module through its rewrites: the passes of a compile, or the one step of a pair."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from verifier.core.findings import Finding, PassRun, Report, Values, Verdict
from verifier.core.source import Source
from verifier.driver.module_checker import ModuleChecker, make_room, place
from verifier.driver.options import Options, Selection
from verifier.ir.module import Module
from verifier.prover.orders import reorders
from verifier.rules.claims.rules import OFFSET_RULE, with_claims_checked, with_some_input
from verifier.rules.claims.vacuity import unless_vacuous
from verifier.rules.comparison import VALUE_RULE, Comparison, under_assumptions
from verifier.rules.concat import rule as concat
from verifier.rules.notes import has_notes
from verifier.rules.registry import Context
from verifier.rules.values.allowances import (
    LOWERED_PAIR,
    PAIR,
    WHOLE_STAGE,
    Allowance,
    allowance_of,
)
from verifier.rules.values.judge import Judge
from verifier.targets import NO_ROLE, Role, roles_of

if TYPE_CHECKING:
    from verifier.driver.certification import Certification

_LEFT_OUT = Comparison(Values.NOT_COVERED, selected=False)

# All that a module with no fault takes from its past, as plain data: the roles of the passes so
# far, and the group of each reordering op, which is None unless its order is free.
Past: TypeAlias = tuple[int, list[int | None] | None]


class History:
    """Checks each state of a module, and compares it with the state before."""

    def __init__(self, options: Options, report: Report, is_within_another: bool = False) -> None:
        if not is_within_another:
            make_room(options)
        self.module: Module | None = None
        self.is_lowered_next = False
        self.upcoming = NO_ROLE
        self._options, self._report = options, report
        self._checker = ModuleChecker(options, report)
        self._judge = Judge()
        self._established = NO_ROLE
        self._inherited: list[Finding] = []  # reported with an earlier part of the compile
        self._certification: Certification | None = None

    def try_first(self, counterexample: Mapping[str, Any]) -> None:
        """Replay this input before any proof. Call it before `start`."""
        self._judge = Judge(suspect=counterexample)

    def past(self, is_lowered_next: bool = False) -> Past | None:
        """None if there is no module, or if the rules on its successor need more than this."""
        if self.module is None or self._checker.has_faults:
            return None
        if has_notes(self.module) and not is_lowered_next:
            return None
        freedom = self._judge.freedom
        groups = None if freedom is None else list(map(freedom.get, reorders(self.module)))
        return self._established.value, groups

    def go_on_from(self, module: Module, past: Past) -> None:
        """Forget all else, so that what follows is the same whether or not the past was checked."""
        roles, groups = past
        ops = zip(reorders(module), groups or (), strict=False)
        freedom = {op: group for op, group in ops if group is not None}
        self.module, self._established = module, Role(roles)
        self._judge = Judge(None if groups is None else freedom)
        self._checker = ModuleChecker(self._options, self._report)
        self._checker.take_as_checked(module)
        self._inherited, self._certification = [], None

    def start(self, module: Module, standalone: bool = False) -> None:
        """Report the faults of a module that no pass is to blame for."""
        context = self._restart(module, standalone)
        for finding in self._checker.new_findings(module, context):
            self._report.add(finding)
        for finding in context.undecided if standalone else ():
            if finding.rule in self._options.rules:
                self._leave_open(place(finding, module, context))
        self._report.module_assumptions.update(context.assumptions.printed)

    def _leave_open(self, doubt: Finding) -> None:
        if self._options.strict:
            self._report.add(doubt)
        else:
            where = doubt.file, doubt.rule, Values.NOT_COVERED, doubt.line, doubt.function
            self._report.open_rules.append(PassRun(*where, reason=doubt.message))

    def resume(self, module: Module, established: Role) -> None:
        """Go on from `module`, whose faults have been reported, after passes with these roles."""
        context = self._restart(module, standalone=False)
        self._established = context.established = established
        context.is_lowering_input = False  # an earlier pass made it, and has the blame
        self._inherited = self._checker.new_findings(module, context)

    def _restart(self, module: Module, standalone: bool) -> Context:
        self.module = module
        self._established = NO_ROLE
        self._judge.follow(None, module)
        context = self._checker.context(None, None, self._chosen(PAIR), standalone)
        context.is_lowering_input = self.is_lowered_next
        return context

    def advance(
        self, module: Module, pass_name: str | None, compare: bool = True, may_restart: bool = False
    ) -> Comparison:
        """Report what the step to `module` broke. A pair's step has no pass name.

        If it `may_restart`, `module` may be a new input, on which no pass has run yet.
        """
        roles = roles_of(pass_name or "")
        self._established = NO_ROLE if may_restart else self._established | roles
        return self._advance(module, pass_name, allowance_of(pass_name), compare)

    def keep(self, module: Module, pass_name: str) -> Comparison:
        """Report what a pass that changed nothing had to establish, and did not."""
        self._established |= roles_of(pass_name)
        allowance = self._chosen(allowance_of(pass_name))
        context = self._context(pass_name, module, allowance)
        findings = self._checker.unmet(module, context, roles_of(pass_name))
        if pass_name not in self._options.passes:
            return Comparison(Values.UNCHANGED)
        for finding in findings:
            self._report.add(finding)
        if any(finding.verdict is Verdict.REFUTED for finding in findings):
            return Comparison(Values.REFUTED)
        granted = under_assumptions(Comparison(Values.PROVED), context.assumptions)
        context.undecided += granted.findings
        comparison = Comparison(Values.UNCHANGED, assumptions=granted.assumptions)
        return self._with_undecided(comparison, module, context, allowance)

    def advance_stage(self, module: Module) -> Comparison:
        """Report what broke on the way from a kernel's `.ttir` to `module`, its `.ttgir`."""
        return self._advance(module, None, WHOLE_STAGE, compare=True)

    def advance_to_other_build(self, module: Module) -> Comparison:
        """Report where `module`, which another compiler made of the same kernel, differs."""
        return self._advance(module, None, WHOLE_STAGE._replace(may_stay_open=False), compare=True)

    def lower(self, lowered: Source, pass_name: str | None) -> Comparison:
        """Report what the lowering of the latest module broke. A pair's has no pass name."""
        module, options = self.module, self._options
        assert module is not None
        if VALUE_RULE not in options.rules or (pass_name and pass_name not in options.passes):
            return _LEFT_OUT
        from verifier.rules.lowering.comparing import compare_lowering

        allowance = self._chosen(allowance_of(pass_name) if pass_name else LOWERED_PAIR)
        context = self._context(pass_name, None, allowance)
        faults = [*self._inherited, *self._report.findings]
        is_faulty = any(f.verdict is Verdict.REFUTED and f.rule != VALUE_RULE for f in faults)
        comparison = compare_lowering(module, lowered, context, is_faulty)
        comparison = under_assumptions(comparison, context.assumptions)
        comparison = unless_vacuous(comparison, module, module, context)
        if comparison.values is Values.UNKNOWN and allowance.may_stay_open:
            return Comparison(Values.NOT_COVERED, comparison.findings)
        kept = [finding for finding in comparison.findings if finding.rule in options.rules]
        for finding in kept:
            self._report.add(place(finding, module, context))
        return comparison if kept or not comparison.findings else _LEFT_OUT

    def _chosen(self, allowance: Allowance) -> Allowance:
        options = self._options
        allowance = allowance.chosen(options.assume, options.no_assume)
        return allowance._replace(may_stay_open=False) if options.strict else allowance

    def _context(
        self, pass_name: str | None, before: Module | None, allowance: Allowance
    ) -> Context:
        context = self._checker.context(pass_name, before, allowance)
        context.established, context.upcoming = self._established, self.upcoming
        return context

    def _with_undecided(
        self, comparison: Comparison, after: Module, context: Context, allowance: Allowance
    ) -> Comparison:
        """The comparison, left open if a rule could not decide an obligation of the run."""
        undecided = tuple(f for f in context.undecided if f.rule in self._options.rules)
        if not undecided or comparison.values not in (Values.PROVED, Values.UNCHANGED):
            return comparison
        if allowance.may_stay_open:
            return Comparison(Values.NOT_COVERED, undecided)
        for finding in undecided:
            self._report.add(place(finding, after, context))
        return Comparison(Values.UNKNOWN, undecided)

    def _advance(
        self, module: Module, pass_name: str | None, allowance: Allowance, compare: bool
    ) -> Comparison:
        before, self.module = self.module, module
        allowance = self._chosen(allowance)
        context = self._context(pass_name, before, allowance)
        findings = self._checker.new_findings(module, context)
        if pass_name is not None and pass_name not in self._options.passes:
            self._report.skipped["passes that were not selected"] += 1
            self._judge.follow(before, module)
            return _LEFT_OUT
        for finding in findings:
            self._report.add(finding)
        if any(finding.verdict is Verdict.REFUTED for finding in findings):
            self._judge.follow(before, module)
            return Comparison(Values.REFUTED)
        if before is None or not compare:
            self._judge.follow(before, module)
            return Comparison(Values.NOT_COVERED)
        comparison = self._compare(before, module, context, allowance)
        comparison = self._with_undecided(comparison, module, context, allowance)
        doubts = tuple(finding for finding in findings if finding.verdict is Verdict.UNKNOWN)
        if doubts and comparison.values is Values.PROVED:  # the proof rests on those rules
            comparison = Comparison(Values.UNKNOWN, doubts)
        if comparison.values is Values.PROVED and (fault := self._checker.altered_fault):
            message = f"its input does not pass {fault.rule}, and it changes an op that does not"
            doubt = replace(fault, verdict=Verdict.UNKNOWN, message=message)
            comparison = self.not_compared(doubt)
        if self._options.rules != Selection():
            comparison = with_claims_checked(comparison, module, self._options.rules)
        if self._options.certify and comparison.values is Values.PROVED:
            comparison = self._certified(comparison, module, context)
            for finding in comparison.findings if comparison.values is Values.UNKNOWN else ():
                self._report.add(place(finding, module, context))
        return comparison

    def _certified(self, comparison: Comparison, module: Module, context: Context) -> Comparison:
        from verifier.driver.certification import Certification

        self._certification = self._certification or Certification(self._options.solver)
        return self._certification.of(comparison, module, context)

    def _compare(
        self, before: Module, after: Module, context: Context, allowance: Allowance
    ) -> Comparison:
        if concat.applies(before) or concat.applies(after):
            comparison = concat.compare(before, after, context)
        elif VALUE_RULE in self._options.rules:
            comparison = self._judge.compare(before, after, context, allowance)
            if allowance.narrows_offsets and OFFSET_RULE in self._options.rules:
                comparison = with_some_input(comparison, after, context)
        else:
            return _LEFT_OUT
        comparison = under_assumptions(comparison, context.assumptions)
        comparison = unless_vacuous(comparison, before, after, context)
        if comparison.values is Values.UNKNOWN and allowance.may_stay_open:
            return Comparison(Values.NOT_COVERED, comparison.findings)
        kept = [finding for finding in comparison.findings if finding.rule in self._options.rules]
        for finding in kept:
            self._report.add(place(finding, after, context))
        return comparison

    def not_compared(self, finding: Finding) -> Comparison:
        """A run that is not checked. Only `--strict` reports `finding`, which says why."""
        options = self._options
        selected = (finding.pass_name or "") in options.passes and finding.rule in options.rules
        if not (selected and options.strict):
            return Comparison(Values.NOT_COVERED, (finding,), selected=selected)
        self._report.add(finding)
        return Comparison(Values.UNKNOWN, (finding,))

    def record(self, file: str, name: str, line: int | None, comparison: Comparison) -> None:
        is_open = comparison.values in (Values.UNKNOWN, Values.NOT_COVERED)
        reason = comparison.findings[0].message if is_open and comparison.findings else None
        kernel = next(iter(self.module.functions), None) if self.module else None
        values, assumptions = comparison.values, comparison.assumptions
        run = PassRun(file, name, values, line, kernel, assumptions, reason, comparison.selected)
        if values is Values.PROVED:
            run = replace(run, method=comparison.method)
            if self._options.certify:
                why_not = comparison.uncertified
                trusted = () if why_not else comparison.trusted
                run = replace(run, certified=not why_not, reason=why_not, trusted=trusted)
        self._report.passes.append(run)

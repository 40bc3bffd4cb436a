"""Follows a module through its rewrites: the passes of a compile, or the one step of a pair."""

from __future__ import annotations

from verifier.driver.modules import ModuleChecker, place
from verifier.driver.options import Options
from verifier.findings import Finding, PassRun, Report, Values, Verdict
from verifier.ir.module import Module
from verifier.logs.runs import is_layout_pass
from verifier.rules import concat
from verifier.rules.comparison import Comparison
from verifier.rules.registry import Context
from verifier.rules.values import VALUE_RULE, Judge


class History:
    def __init__(self, options: Options, report: Report) -> None:
        self.module: Module | None = None
        self._options, self._report = options, report
        self._checker = ModuleChecker(options, report)
        self._judge = Judge()

    def start(self, module: Module, standalone: bool = False) -> list[Finding]:
        """The faults of a module that no pass is to blame for."""
        self.module = module
        self._judge.follow(None, module)
        return self._checker.new_findings(module, self._checker.context(None, None, standalone))

    def advance(self, module: Module, pass_name: str | None, compare: bool = True) -> Comparison:
        """Report what the step to `module` broke. A pair's step has no pass name."""
        before, self.module = self.module, module
        context = self._checker.context(pass_name, before)
        findings = self._checker.new_findings(module, context)
        if pass_name is not None and pass_name not in self._options.passes:
            self._report.skipped["passes that were not selected"] += 1
            compare, findings = False, []
        for finding in findings:
            self._report.add(finding)
        if any(finding.verdict is Verdict.REFUTED for finding in findings):
            self._judge.follow(before, module)
            return Comparison(Values.REFUTED)
        if before is None or not compare:
            self._judge.follow(before, module)
            return Comparison(Values.NOT_COVERED)
        return self._compare(before, module, context)

    def _compare(self, before: Module, after: Module, context: Context) -> Comparison:
        is_layout = context.pass_name is None or is_layout_pass(context.pass_name)
        is_required = is_layout or self._options.strict
        if concat.applies(before) or concat.applies(after):
            comparison = concat.compare(before, after, context)
        elif VALUE_RULE in self._options.rules:
            comparison = self._judge.compare(before, after, context, is_layout, is_required)
        else:
            return Comparison(Values.NOT_COVERED)
        if comparison.values is Values.UNKNOWN and not is_required:
            return Comparison(Values.NOT_COVERED, comparison.findings)
        kept = [finding for finding in comparison.findings if finding.rule in self._options.rules]
        for finding in kept:
            self._report.add(place(finding, after, context))
        return comparison

    def record(self, file: str, name: str, line: int | None, comparison: Comparison) -> None:
        is_open = comparison.values in (Values.UNKNOWN, Values.NOT_COVERED)
        reason = comparison.findings[0].message if is_open and comparison.findings else None
        kernel = next(iter(self.module.functions), None) if self.module else None
        run = PassRun(file, name, comparison.values, line, kernel, comparison.assumptions, reason)
        self._report.passes.append(run)

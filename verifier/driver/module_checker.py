"""Runs the single-module rules, and tells a module's new faults from those it inherited."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.assumptions import Assumptions
from verifier.core.caches import forget_cached_results
from verifier.core.findings import Finding, Report, Verdict
from verifier.driver.options import Options
from verifier.driver.problems.inputs import unknown_syntax
from verifier.ir.module import Form, Module
from verifier.ops import spec_of
from verifier.rules import load_rules
from verifier.rules.comparison import VALUE_RULE
from verifier.rules.registry import ESTABLISHED_BY, FORM_RULES, MODULE_RULES, Context, ModuleCheck
from verifier.rules.values.allowances import Allowance
from verifier.targets import Role

if TYPE_CHECKING:
    from verifier.driver.inheritance import FaultyModule

MOST_NEW_OBJECTS = 700_000  # about thirty kernels' worth, or 50 MB


class _FormResult(NamedTuple):
    proved: list[str]
    skipped: list[str]
    findings: list[Finding]


class _FormResults(dict[Form, _FormResult]):
    """What the form rules say of each form. Forms recur across snapshots, logs and files."""

    def __init__(self, options: Options) -> None:
        load_rules()
        self._context = Context(options.solver, options.solve_all_views)
        self._rules = {
            op: [(name, check) for name, check in rules if name in options.rules]
            for op, rules in FORM_RULES.items()
        }
        self.objects_when_empty = sys.getallocatedblocks()
        self._reports_syntax = "unknown-op-syntax" in options.rules
        self.module_rules = [check for name, check in MODULE_RULES if name in options.rules]

    def __missing__(self, form: Form) -> _FormResult:
        result, skipped = _FormResult([], [], []), self._context.skipped
        rules = self._rules.get(form.name, [])
        if not form.spec.known:
            if self._reports_syntax and (rules or spec_of(form.name).descriptor_use):
                result.findings.append(unknown_syntax(form.name))
            rules = []
        for name, check in rules:
            if finding := check(form, self._context):
                result.findings.append(finding)
            elif not skipped:
                result.proved.append(name)
            if skipped:
                result.skipped.extend(skipped.elements())
                skipped.clear()
        self[form] = result
        return result


_form_results = lru_cache(maxsize=4)(_FormResults)


def make_room(options: Options) -> None:
    """Empty the caches if they are full. Within a compile, equal forms must stay one object."""
    results = _form_results(options)
    if sys.getallocatedblocks() - results.objects_when_empty > MOST_NEW_OBJECTS:
        results.clear()
        forget_cached_results()
        results.objects_when_empty = sys.getallocatedblocks()


class ModuleChecker:
    """Checks the snapshots of one compile, in order."""

    def __init__(self, options: Options, report: Report) -> None:
        self._options, self._report = options, report
        self._results = _form_results(options)
        self._seen: set[Form] = set()
        self._faulty: dict[Form, list[Finding]] = {}
        self._earlier: FaultyModule | None = None
        self.altered_fault: Finding | None = None  # of the latest module, by `altered_since`
        self._latest: dict[ModuleCheck, list[Finding]] = {}

    def context(
        self,
        pass_name: str | None,
        before: Module | None,
        allowance: Allowance,
        standalone: bool = False,
    ) -> Context:
        options, report = self._options, self._report
        return Context(
            options.solver,
            options.solve_all_views,
            pass_name,
            before,
            standalone,
            report.proved,
            report.skipped,
            Assumptions(allowance.granted),
            compares_values=VALUE_RULE in options.rules,
            certifies=options.certify,
            withdrawn=options.no_assume,
        )

    def new_findings(self, module: Module, context: Context) -> list[Finding]:
        self._report.modules += 1
        names = list(module.functions)
        self._report.functions.update((module.source.file, names[0], name) for name in names)
        return self._new_findings(module, context, self._results.module_rules)

    @property
    def has_faults(self) -> bool:
        """Whether the latest module has a fault, new or inherited."""
        return self._earlier is not None

    def take_as_checked(self, module: Module) -> None:
        """Go on from a module that has no fault."""
        self._seen.update(module.forms)

    def unmet(self, module: Module, context: Context, roles: Role) -> list[Finding]:
        """What the latest module lacks of that which a pass with these roles must establish."""
        due = [check for check in self._results.module_rules if ESTABLISHED_BY[check] & roles]
        return self._new_findings(module, context, due) if due else []

    def _new_findings(
        self, module: Module, context: Context, checks: list[ModuleCheck]
    ) -> list[Finding]:
        findings = self._check_forms(module)
        self._latest |= {check: list(check(module, context)) for check in checks}
        findings += [finding for found in self._latest.values() for finding in found]
        placed = sorted((place(f, module, context) for f in findings), key=lambda f: f.line or 0)
        earlier, self._earlier, self.altered_fault = self._earlier, None, None
        if not placed:
            return []
        from verifier.driver.inheritance import FaultyModule

        self._earlier = FaultyModule(module, placed)
        if earlier is None:
            return placed
        self.altered_fault = self._earlier.altered_since(earlier)
        return self._earlier.new_since(earlier)

    def _check_forms(self, module: Module) -> list[Finding]:
        forms = module.forms
        if unseen := forms.keys() - self._seen:
            self._seen |= unseen
            results = [self._results[form] for form in unseen]
            self._report.proved.update([name for result in results for name in result.proved])
            self._report.skipped.update([why for result in results for why in result.skipped])
            self._faulty |= {
                f: r.findings for f, r in zip(unseen, results, strict=True) if r.findings
            }
        if self._faulty.keys().isdisjoint(forms):
            return []
        return [
            replace(finding, excerpts=(module.excerpt(op),))
            for op in module.ops
            for finding in self._faulty.get(op.form, ())
            if finding.verdict is Verdict.REFUTED or op is forms[op.form]
        ]


def place(finding: Finding, module: Module, context: Context) -> Finding:
    """Fill in where the finding is, and the snapshots that a report may show."""
    source = module.source
    line = finding.excerpts[0].line if finding.excerpts else source.first_line + module.root.line
    return replace(
        finding,
        file=finding.excerpts[0].file if finding.excerpts else source.file,
        line=line,
        function=finding.function or module.function_at(line - source.first_line),
        pass_name=context.pass_name,
        before=context.before.source if context.before else None,
        after=source,
    )

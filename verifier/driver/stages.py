"""Compares a kernel's `.source`, `.ttir` and `.ttgir`, as a cache or a dump folder holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

from verifier.core.errors import InputError
from verifier.core.findings import PassRun, Report, Values, Verdict
from verifier.driver.check import check_compile, finish
from verifier.driver.faults_by_config import attribute_to
from verifier.driver.history import History
from verifier.driver.options import Options
from verifier.driver.problems.inputs import (
    mentioning_overrides,
    not_compared,
)
from verifier.driver.reading import modules_of, reporting_faults
from verifier.driver.recognition import name_known_bugs
from verifier.grammar.logs.boundaries import shows_override
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.folders import stage_of
from verifier.grammar.logs.metadata import Metadata
from verifier.ir.module import Module
from verifier.targets.triton import LOWERING_STAGE


def check_stages(files: Sequence[Compile], metadata: Metadata, options: Options) -> Report:
    """Check each file, and compare it with the one before if both hold the same kernel.

    `files` are in the order of the stages.
    """
    report = Report()
    history = History(options, report)
    overridden = stage_of(metadata.override) if metadata.override else None
    modules = [module_of_stage(file) for file in files]
    compared = [False, *(_is_compared(a, b, options, report) for a, b in pairwise(modules)), False]
    for n, (file, module) in enumerate(zip(files, modules, strict=True)):
        if module is None or not (compared[n] or compared[n + 1]):
            report.extend(finish(file.file, check_compile(file, options)))
            continue
        report.files.append(file.file)
        with reporting_faults(report, file.file):
            if compared[n] and (before := modules[n - 1]):
                _advance(history, before, module, overridden, report)
            else:
                history.start(module)
    name_known_bugs(report, metadata.config.triton if metadata.config else "")
    if metadata.config:
        attribute_to(metadata.config, report)
    return report


def unchecked_lowering(llir: str, options: Options) -> Report:
    """The `not-covered` run of the lowering that made a kernel's `.llir` file."""
    report = Report(pass_names={LOWERING_STAGE})
    history = History(options, report)
    reason = "LLVM has optimised this file; check a pass log to cover the lowering"
    finding = not_compared(llir, 1, LOWERING_STAGE, reason)
    history.record(llir, LOWERING_STAGE, None, history.not_compared(finding))
    return report


def _run_name(before: Module, after: Module) -> str:
    return f"{stage_of(before.source.file)}-to-{stage_of(after.source.file)}"


def _is_compared(
    before: Module | None, after: Module | None, options: Options, report: Report
) -> bool:
    """Whether two stages are to be compared. If they are not, the reason goes into `report`."""
    if before is None or after is None or before.functions.keys().isdisjoint(after.functions):
        report.skipped["the values of two stages' files that are not one kernel"] += 1
        return False
    name = _run_name(before, after)
    report.pass_names.add(name)
    if name not in options.passes:
        report.skipped["passes that were not selected"] += 1
        file, kernel = after.source.file, next(iter(after.functions))
        report.passes.append(PassRun(file, name, Values.NOT_COVERED, kernel=kernel, selected=False))
    return name in options.passes


def _advance(
    history: History, before: Module, after: Module, overridden: str | None, report: Report
) -> None:
    file, name = after.source.file, _run_name(before, after)
    if stage_of(file) == overridden or shows_override(before.source, after.source):
        history.start(after)
        comparison = history.not_compared(
            not_compared(file, 1, name, "an override replaced its output")
        )
    else:
        known, remarked = len(report.findings), len(report.remarks)
        comparison = history.advance_stage(after)
        report.findings[known:] = [
            mentioning_overrides(finding) if finding.verdict is Verdict.REFUTED else finding
            for finding in report.findings[known:]
        ]
        # A single-module finding drops its before, so that its fingerprint is the same as when
        # the file is checked alone.
        comparing = {finding.rule for finding in comparison.findings}
        for found, n in ((report.findings, known), (report.remarks, remarked)):
            found[n:] = [f if f.rule in comparing else replace(f, before=None) for f in found[n:]]
    history.record(file, name, None, comparison)
    report.passes[-1] = replace(report.passes[-1], earlier_file=before.source.file)


def module_of_stage(file: Compile) -> Module | None:
    """The file's module, if it has exactly one that can be read."""
    if [section.kind for section in file.sections] != ["plain"]:
        return None
    try:
        modules = list(islice(modules_of(file.sections[0], in_log=False), 2))
    except InputError:
        return None  # the check of the file alone reports it
    return modules[0] if len(modules) == 1 else None

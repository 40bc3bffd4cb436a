"""Compares a kernel's `.ttir` with its `.ttgir`, as a cache or a dump folder holds them."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from verifier.driver.check import finish
from verifier.driver.compiles import check_compile, modules_of, reporting_faults
from verifier.driver.history import STAGE, History
from verifier.driver.options import Options
from verifier.errors import InputError
from verifier.findings import PassRun, Report, Values
from verifier.ir.module import Module
from verifier.logs.compiles import Compile
from verifier.logs.runs import LOWERING_STAGE
from verifier.rules.inputs import LOWERINGS_ARE_NOT_CHECKED, not_compared


def check_stages(ttir: Compile, ttgir: Compile, options: Options) -> Report:
    """Each `Compile` is a whole file. Files that are not stages of one kernel are checked apart."""
    before, after = _only_module(ttir), _only_module(ttgir)
    report = Report()
    if before is None or after is None or before.functions.keys().isdisjoint(after.functions):
        report.skipped["the values of a .ttir and a .ttgir that are not one kernel"] += 1
    elif STAGE not in options.passes:
        report.pass_names.add(STAGE)
        report.skipped["passes that were not selected"] += 1
        kernel = next(iter(after.functions))
        report.passes.append(
            PassRun(ttgir.file, STAGE, Values.NOT_COVERED, kernel=kernel, selected=False)
        )
    else:
        return _compare(before, after, options)
    for part in (ttir, ttgir):
        report.extend(finish(part.file, check_compile(part, options)))
    return report


def unchecked_lowering(llir: str, options: Options) -> Report:
    """A kernel's `.llir` shows that it was lowered, which is in scope and is not checked."""
    report = Report(pass_names={LOWERING_STAGE})
    history = History(options, report)
    finding = not_compared(llir, 1, LOWERING_STAGE, LOWERINGS_ARE_NOT_CHECKED)
    history.record(llir, LOWERING_STAGE, None, history.not_compared(finding))
    return report


def _compare(before: Module, after: Module, options: Options) -> Report:
    report = Report(files=[before.source.file, after.source.file], pass_names={STAGE})
    history = History(options, report)
    with reporting_faults(report, after.source.file):
        for finding in history.start(before):
            report.add(finding)
        comparison = history.advance_stage(after)
        history.record(after.source.file, STAGE, None, comparison)
        report.passes[-1] = replace(report.passes[-1], ttir=before.source.file)
        # A fault of one module has one fingerprint, whether or not a `.ttir` lies beside it.
        comparing = {finding.rule for finding in comparison.findings}
        for findings in (report.findings, report.remarks):
            findings[:] = [f if f.rule in comparing else replace(f, before=None) for f in findings]
    return report


def _only_module(file: Compile) -> Module | None:
    if [section.kind for section in file.sections] != ["plain"]:
        return None
    try:
        modules = list(islice(modules_of(file.sections[0], in_log=False), 2))
    except InputError:
        return None  # the check of the file alone reports it
    return modules[0] if len(modules) == 1 else None

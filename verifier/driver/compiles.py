"""Checks one compile of a log, or one part of a lit file."""

from __future__ import annotations

from verifier.core.findings import Report
from verifier.driver.options import Options
from verifier.driver.plain import check_plain
from verifier.driver.problems.inputs import unreadable
from verifier.driver.steps import LogChecker
from verifier.grammar.logs.compiles import Compile


def check_compile(compile_: Compile, options: Options) -> Report:
    """Never raises for bad input. The report lists no file: `check.finish` does that."""
    report = Report()
    if compile_.fault is not None:
        report.add(unreadable(compile_.file, compile_.fault))
    elif compile_.sections[0].kind == "plain":
        check_plain(compile_.sections[0], compile_.in_log, options, report)
    else:
        LogChecker(compile_, options, report).check()
    return report

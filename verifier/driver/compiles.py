"""Checks one compile of a log, or one part of a lit file."""

from __future__ import annotations

from verifier.driver.options import Options
from verifier.driver.plain import check_plain
from verifier.driver.steps import LogChecker
from verifier.findings import Report
from verifier.logs.compiles import Compile
from verifier.rules.inputs import unreadable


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

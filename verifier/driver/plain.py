"""Checks text that stands under no dump's header: a module, or one part of a lit file."""

from __future__ import annotations

from itertools import chain

from verifier.core.findings import Report
from verifier.driver.history import History
from verifier.driver.lit_tests import drop_expected
from verifier.driver.options import Options
from verifier.driver.problems.inputs import compile_failed
from verifier.driver.reading import (
    add_if_selected,
    check_for_damaged_header,
    modules_of,
    reporting_faults,
)
from verifier.grammar.logs.expectations import lines_expecting_errors
from verifier.grammar.logs.sections import Section, complaint_in
from verifier.grammar.modules import read_modules
from verifier.ir.module import Module


def check_plain(section: Section, in_log: bool, options: Options, report: Report) -> None:
    source, failure = section.source, section.failure()
    # A crash prints its reproducer, perhaps twice, among other output.
    in_log |= failure is not None and "mlir_reproducer" in source.text
    expecting = [] if in_log else lines_expecting_errors(source)
    modules: list[Module] = []
    with reporting_faults(report, source.file, source.first_line):
        strays = (
            read_modules(s.source, in_log=True) for s in section.headerless_modules() if in_log
        )
        for module in chain(modules_of(section, in_log), chain.from_iterable(strays)):
            History(options, report).start(module, standalone=True)
            modules += [module] * bool(expecting)
    if expecting:
        drop_expected(report, modules, expecting)
    if in_log:
        check_for_damaged_header(section, report)
    if failure:
        (line, evidence), complaint = failure, complaint_in([source.text])
        add_if_selected(
            report, options, compile_failed(source.file, line, None, evidence, complaint)
        )

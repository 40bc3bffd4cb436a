"""Checks a file, a text, one compile or a pair. Bad input becomes a finding, not an exception."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from verifier.core.errors import InputError
from verifier.core.findings import Report
from verifier.core.source import Source
from verifier.driver.faults_by_config import attribute_to
from verifier.driver.history import History
from verifier.driver.lit_tests import LEFT_TO_THE_TEST, keep_what_passes_bring_in
from verifier.driver.log_checker import LogChecker
from verifier.driver.options import Options
from verifier.driver.plain import check_plain
from verifier.driver.problems.inputs import unreadable
from verifier.driver.reading import modules_of, reporting_faults
from verifier.driver.recognition import name_known_bugs
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.inputs import decode, display_name, read_blocks, read_compiles
from verifier.grammar.logs.sections import is_lowered_text
from verifier.grammar.logs.stored import OnProgress
from verifier.grammar.modules import enclosing
from verifier.ir.module import Module

PAIR = "rewrite"


def check_input(
    path: str, options: Options, on_progress: OnProgress | None = None, report: Report | None = None
) -> Report:
    """Check one file. A given `report` grows compile by compile, so it survives an interrupt."""
    return _check(display_name(path), read_blocks(path, on_progress), options, report or Report())


def check_text(text: str, name: str, options: Options) -> Report:
    return _check(name, decode([text.encode(errors="replace")]), options, Report())


def _check(name: str, blocks: Iterable[str], options: Options, report: Report) -> Report:
    for compile_ in read_compiles(name, blocks):
        report.extend(check_compile(compile_, options))
    return finish(name, report)


def check_compile(compile_: Compile, options: Options) -> Report:
    """Check one compile of a log, or one part of a lit file. `finish` adds the file's name."""
    if compile_.stages:
        from verifier.driver.stages import check_stages  # which checks each stage through here

        return replace(check_stages(compile_.stages, compile_.metadata, options), files=[])
    report = Report()
    if compile_.fault is not None:
        report.add(unreadable(compile_.file, compile_.fault))
    elif compile_.sections[0].kind == "plain":
        check_plain(compile_.sections[0], compile_.in_log, options, report)
    else:
        report = _check_dumps(compile_, options)
    if compile_.is_tool_call:
        keep_what_passes_bring_in(report)
    name_known_bugs(report, compile_.config.triton if compile_.config else "")
    if compile_.config:
        attribute_to(compile_.config, report)
    return report


def _check_dumps(compile_: Compile, options: Options) -> Report:
    report, kept = Report(), None
    if options.keeps(compile_.size):
        from verifier.driver.results.reuse import KeptCompile

        kept = KeptCompile(compile_, options)
        if found := kept.find(-1, compile_.continues):
            return found[0]
    LogChecker(compile_, options, report).check(kept)
    if kept:
        kept.keep(-1, compile_.continues, report)
    gc.collect(1)  # it goes by counts of objects, and would leave arrays and solvers for long
    return report


def finish(name: str, report: Report) -> Report:
    """Close the report of one file, once it holds those of all the file's compiles."""
    report.files.append(name)
    if not (report.modules or report.findings or report.skipped.keys() & LEFT_TO_THE_TEST):
        report.add(unreadable(name, _no_ir()))
    return report


def _no_ir() -> InputError:
    return InputError(
        "there is no TTIR or TTGIR in this input",
        help="Triton prints nothing for a kernel that it has cached:"
        " run with MLIR_ENABLE_DUMP=1 TRITON_ALWAYS_COMPILE=1 and capture standard error",
    )


def check_pair(before: str, after: str, options: Options) -> Report:
    report = Report(files=[display_name(before), display_name(after)])
    sides: list[Module | Source] = []
    for path, read in ((before, read_only_module), (after, _read_after)):
        with reporting_faults(report, display_name(path)):
            sides.append(read(path))
    if len(sides) == 2 and isinstance(sides[0], Module):
        with reporting_faults(report, display_name(after)):
            report.extend(check_rewrite(sides[0], sides[1], options))
    return report


def check_rewrite(
    before: Module,
    after: Module | Source,
    options: Options,
    suspect: Mapping[str, Any] | None = None,
) -> Report:
    """An `after` that is only text is what the lowering to LLVM made of `before`.

    `suspect` is the counterexample of a similar rewrite. If it refutes this one, no proof is tried.
    """
    report = Report()
    history = History(options, report)
    if suspect:
        history.try_first(suspect)
    history.is_lowered_next = isinstance(after, Source)
    history.start(before)
    if isinstance(after, Source):
        history.record(after.file, PAIR, None, history.lower(after, None))
    else:
        history.record(after.source.file, PAIR, None, history.advance(after, None))
    name_known_bugs(report)
    return report


def _read_after(path: str) -> Module | Source:
    parts = list(read_compiles(display_name(path), read_blocks(path)))
    sections = [s for part in parts for s in part.sections if s.source.text.strip()]
    is_readable = len(sections) == 1 and not sections[0].is_oversized and not parts[-1].fault
    if is_readable and is_lowered_text(sections[0].source.text):
        return sections[0].source
    return only_module(parts)


def read_only_module(path: str) -> Module:
    """The module that is one side of a pair. Raises `InputError` if the file has several."""
    return only_module(read_compiles(display_name(path), read_blocks(path)))


def only_module(parts: Iterable[Compile]) -> Module:
    found = [module for part in parts for module in _modules_of(part)]
    if not found:
        raise _no_ir()
    if second := next((module for module in found if module.source is not found[0].source), None):
        line = second.source.first_line + second.root.line
        raise InputError("each side of a pair is one module, but this is a second", line)
    return found[0] if len(found) == 1 else enclosing(found)


def _modules_of(compile_: Compile) -> list[Module]:
    if compile_.fault is not None:
        raise compile_.fault
    return [
        m for section in compile_.sections for m in modules_of(section, section.kind != "plain")
    ]

"""Checks each captured log, and keeps it only if it has findings."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from verifier.core.files import write_whole
from verifier.core.findings import Finding, Report
from verifier.driver.check import check_compile, check_text, finish
from verifier.driver.options import Options
from verifier.driver.problems.inputs import compile_failed
from verifier.driver.problems.invocation import output_failed
from verifier.driver.problems.running import not_captured
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.tasks import Task
from verifier.grammar.logs.compiles import Compile, compiles
from verifier.grammar.logs.inputs import decode
from verifier.ops.families.control import TRITON_FUNC, TRITON_RETURN
from verifier.tools.capture.recordings import Capture

_NOT_KEPT = "logs that were not kept, as they have no finding; --strict keeps a partial one"
_LONGEST_NAME = 200  # of the 255 bytes that file systems allow


class CaptureChecker:
    """Checks each captured log as it arrives."""

    def __init__(self, options: Options, folder: str, batch: Batch) -> None:
        self._options, self._folder, self._batch = options, folder, batch
        self.reports: list[tuple[str, Report]] = []

    def warm_up(self) -> None:
        """Load the grammar and the rules while the command is still starting."""
        function = f"  {TRITON_FUNC.name} @f() {{\n    {TRITON_RETURN.name}\n  }}"
        check_text(f"module {{\n{function}\n}}\n", "", self._options)

    def take(self, path: Path) -> None:
        capture = Capture(path)
        file = os.path.join(self._folder, _file_name(capture))
        parts = list(compiles(file, decode(capture.chunks())))
        fault = _fault_of(capture, file, parts[-1])
        if not capture.is_flushed and parts[-1].sections:
            parts[-1].sections.pop()
            parts[-1].continues = True
        task = Task(file, None, partial(_check, file, parts, fault, self._options))
        self._batch.add(task, partial(self._finish, capture, file))

    def _finish(self, capture: Capture, file: str, report: Report) -> None:
        if report.findings:
            try:
                self._keep(capture, file)
            except OSError as fault:
                report.add(output_failed(file, fault))
        elif any(run.is_uncovered for run in report.passes):
            report.skipped[_NOT_KEPT] += 1
        capture.path.unlink()
        for findings in (report.findings, report.remarks):
            findings[:] = [replace(finding, test=capture.label.test) for finding in findings]
        self.reports.append((capture.label.test or "", report))

    def _keep(self, capture: Capture, file: str) -> None:
        if self._folder and not os.path.exists(self._folder):
            write_whole(os.path.join(self._folder, ".gitignore"), "*\n")
        with open(file, "wb") as kept:
            kept.writelines(capture.chunks())


def _file_name(capture: Capture) -> str:
    """Such as `peaks-cuda90-num_warps=4-num_stages=3-BLOCK=128-d627f15f98.log`."""
    config = capture.label.config
    words = [config.kernel[:100], config.target.replace(":", ""), *config.assignments]
    name = re.sub(r"[^\w.=-]", "_", "-".join(filter(None, words)), flags=re.ASCII)
    if len(name) > _LONGEST_NAME:
        name = name[: name.rindex("-", 0, _LONGEST_NAME)]
    return f"{name}-{capture.digest[:10]}.log"


def _fault_of(capture: Capture, file: str, last: Compile) -> Finding | None:
    kernel = capture.label.config.kernel
    if not capture.has_ended:
        section = last.sections[-1] if last.sections else None
        where = f" in or after {section.name}" if section and section.name else ""
        evidence = f"the process that compiled {kernel} did not finish: it stopped{where}"
        finding = compile_failed(file, section.header_line if section else 1, None, evidence)
        return replace(finding, help="it was killed, or it outlived the command")
    if not capture.is_flushed:
        hint = "see that the temporary folder has room; TMPDIR chooses another"
        return not_captured(file, [kernel], "its log is cut short", hint)
    return None


def _check(file: str, parts: list[Compile], fault: Finding | None, options: Options) -> Report:
    report = Report()
    for part in parts:
        if part.sections or part.fault:
            report.extend(check_compile(part, options))
    if fault is not None:
        report.add(replace(fault, config=parts[-1].config))
        report.configs[:] = [check._replace(is_cut_short=True) for check in report.configs]
    return finish(file, report)

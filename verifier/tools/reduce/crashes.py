"""Reduces a compile that failed: the input of the pass shrinks while the pass fails in that way."""

from __future__ import annotations

from dataclasses import replace

from verifier.core.findings import Finding, Report
from verifier.driver.baseline.fingerprints import INCIDENTAL
from verifier.driver.options import Options
from verifier.tools.reduce.cases import Case, Reducer
from verifier.tools.reduce.compilers import Compiler
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.editing import Sides


def crash_case(finding: Finding, before: Draft) -> Case:
    complaint = finding.counterexample.get("complaint")
    notes = (complaint, *finding.notes[1:]) if complaint else finding.notes
    finding = replace(finding, file=before.file, line=None, help=None, before=None, notes=notes)
    return Case((before,), Report([finding], files=[before.file]), finding)


class CrashReducer(Reducer):
    def __init__(self, case: Case, compiler: Compiler, options: Options) -> None:
        super().__init__(case, options, is_same=lambda _: True)
        self._compiler = compiler
        self._complaint = INCIDENTAL.sub("", case.finding.counterexample.get("complaint", ""))

    def cases_of(self, sides: Sides) -> list[Case]:
        """A log that does not say why its compile failed matches any failure of the pass."""
        said = self._compiler.failure(sides[0].text)
        is_same = said is not None and self._complaint in ("", INCIDENTAL.sub("", said))
        return [crash_case(self.case.finding, sides[0])] if is_same else []

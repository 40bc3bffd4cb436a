"""Says of a refutation or a crash that it is a known bug of Triton, and how to avoid it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from verifier.core.caches import remembered
from verifier.core.errors import InputError
from verifier.core.findings import Finding, Report, Verdict
from verifier.core.source import Source
from verifier.driver.problems.inputs import COMPILE_FAILED
from verifier.grammar.modules import read_modules
from verifier.ir.module import Module, Op

if TYPE_CHECKING:
    from verifier.targets.known_bugs.bug import KnownBug


# The modules on both sides of a pass, and their ops by file and line
_Sides = tuple[Module | None, Module | None, dict[tuple[str, int], Op]]


def name_known_bugs(report: Report, release: str = "") -> None:
    """`release` is that of the Triton which made the report's input, if it is known."""
    for n, finding in enumerate(report.findings):
        is_fault = finding.verdict is Verdict.REFUTED or finding.rule == COMPILE_FAILED
        if is_fault and not finding.known_bug and (bug := recognise(finding, release)):
            upstream = f"; Triton's {bug.upstream}" if bug.upstream else ""
            notes = (
                f"this matches the known bug {bug.name}, seen in Triton {bug.releases}{upstream}:"
                f" {bug.what}",
                f"workaround: {bug.advice}",
            )
            report.findings[n] = replace(finding, known_bug=bug.name, notes=finding.notes + notes)


def recognise(finding: Finding, release: str = "") -> KnownBug | None:
    from verifier.targets.known_bugs.bug import Evidence
    from verifier.targets.known_bugs.catalogue import KNOWN_BUGS

    possible = [b for b in KNOWN_BUGS if b.may_be_after(finding.pass_name) and b.may_be_in(release)]
    if finding.rule == COMPILE_FAILED:
        said = finding.counterexample.get("complaint", "")
        return next((b for b in possible if b.complaint and re.search(b.complaint, said)), None)
    candidates = [bug for bug in possible if finding.rule in bug.rules]
    if not candidates:
        return None
    before, after, places = _read_again(finding.before, finding.after)
    if after is None:
        return None
    shown = [op for each in finding.excerpts if (op := places.get((each.file, each.line)))]
    evidence = Evidence(finding, before, after, shown)
    for bug in candidates:
        # The IR of a refuted pass may be ill formed in any way, and the finding must not be lost.
        with suppress(LookupError, TypeError, ValueError, RecursionError):
            if bug.sign and bug.sign(evidence):
                return bug
    return None


@remembered(1)
def _read_again(before: Source | None, after: Source | None) -> _Sides:
    """Both sides of a pass run, read once for all of its findings, which may be hundreds."""
    old, new = _module(before), _module(after)
    places = {
        (side.source.file, side.source.first_line + op.line): op
        for side in (old, new)
        if side
        for op in side.ops
    }
    return old, new, places


def _module(source: Source | None) -> Module | None:
    try:
        return next(read_modules(source, in_log=True), None) if source else None
    except InputError:
        return None

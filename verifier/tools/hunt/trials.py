"""Compiles and verifies one kernel, and names the cause of each thing that went wrong."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from verifier.core.findings import Finding, Report, Values, Verdict
from verifier.driver.check import check_text
from verifier.driver.options import Options
from verifier.driver.problems.inputs import COMPILE_FAILED
from verifier.ops.spec import SPECS
from verifier.targets import Role, roles_of
from verifier.tools.hunt.compile_server import REJECTED, STOPPED, TOO_LARGE
from verifier.tools.hunt.compiling import Triton
from verifier.tools.hunt.kernels import Kernel

LOG = "compile.log"
_PATIENCE = 5
# A line of the compiler's own source is not incidental: it tells two causes apart.
_INCIDENTAL = re.compile(
    r"\S*/|%[\w$.#-]+|\b0x\w+|\[[^]]*\]|\w+<.*>|(?<![A-Za-z\d])(?<!\.cpp:)(?<!\.h:)-?\d+"
)
_DECLARED_LIMIT = re.compile(r"unsupported|not (yet )?(support|implemented)|\bNYI\b", re.IGNORECASE)
_NOT_CHECKED = "not checked: "
_DOTTED = re.compile(r"\b\w+(?:\.\w+)+")


class Kind(StrEnum):
    """The first three are findings. A lead is something that layoutcheck could not decide."""

    REFUTED = "refuted"
    CRASH = "crash"
    HANG = "hang"
    UNSUPPORTED = "unsupported"
    LEAD = "lead"

    @property
    def is_finding(self) -> bool:
        return self not in (Kind.UNSUPPORTED, Kind.LEAD)


class Cause(NamedTuple):
    """What the kernels of one group share. `wording` is the message without names and numbers."""

    kind: Kind
    rule: str
    pass_name: str
    wording: str
    known_bug: str = ""

    @property
    def key(self) -> str:
        return self.known_bug or " | ".join(self[:-1])


@dataclass
class Trial(Report):
    """What became of a kernel. It is a `Report` only because that is what workers send back.

    `work` has the passes that changed the kernel, and the ops that reached the lowering.
    `refusal` is the front end's message, if the kernel was rejected.
    """

    causes: list[Cause] = field(default_factory=list)
    outcome: str = REJECTED
    work: frozenset[str] = frozenset()
    log: str = ""
    refusal: str = ""
    seconds: float = 0.0


def try_kernel(triton: Triton, kernel: Kernel, options: Options) -> Trial:
    start = time.thread_time()
    compiled, trial = triton.compile(kernel), Trial()
    trial.outcome = compiled.ending
    if compiled.ending == REJECTED:
        trial.refusal = compiled.log.strip().rpartition("\n")[2]
    elif compiled.ending != TOO_LARGE:
        report = check_text(compiled.log, LOG, options)
        trial.causes = _causes(report, compiled.ending)
        trial.outcome = report.verdict
        trial.work = _work(report, compiled.log)
        trial.log = compiled.log if trial.causes else ""
    trial.seconds = compiled.seconds + time.thread_time() - start
    return trial


def try_patiently(triton: Triton, kernel: Kernel, options: Options) -> Trial:
    """A compile that meets its limit may only be slow. Unless it is a known hang, it gets more."""
    trial = try_kernel(triton, kernel, options)
    if not any(cause.kind is Kind.HANG and not cause.known_bug for cause in trial.causes):
        return trial
    again = try_kernel(triton._replace(seconds=triton.seconds * _PATIENCE), kernel, options)
    again.seconds += trial.seconds
    return again


def cause_of(finding: Finding, ending: str = "") -> Cause:
    kind, said = Kind.LEAD, " ".join([finding.message, *finding.notes[:1]])
    if finding.verdict is Verdict.REFUTED:
        # What follows a lowering's first comma is about the element at hand.
        said = finding.counterexample.get("undefined") or finding.message.partition(", and")[0]
        kind = Kind.REFUTED
    elif finding.rule == COMPILE_FAILED:
        said = finding.counterexample.get("complaint", "it fails without saying why")
        kind = Kind.HANG if ending == STOPPED else Kind.CRASH
        kind = Kind.UNSUPPORTED if _DECLARED_LIMIT.search(said) and not finding.known_bug else kind
    return Cause(
        kind, finding.rule, finding.pass_name or "", _wording(said), finding.known_bug or ""
    )


def _causes(report: Report, ending: str) -> list[Cause]:
    causes = [cause_of(finding, ending) for finding in report.findings]
    if any(cause.kind is Kind.REFUTED for cause in causes):
        # What goes wrong after a refuted pass is most often its consequence.
        return list({c.key: c for c in causes if c.kind is Kind.REFUTED}.values())
    causes += [
        Cause(Kind.LEAD, run.values, run.name, _wording(reason))
        for run in report.passes
        if run.is_uncovered and run.name not in {cause.pass_name for cause in causes}
        for reason in _reasons(run.reason or "")
    ]
    return list({cause.key: cause for cause in causes}.values())


def _reasons(text: str) -> list[str]:
    """Why a proof stopped, or why a lowering's check gave up on an op.

    An op that is listed without a reason is never checked, which is a limit and no lead.
    """
    if not text.startswith(_NOT_CHECKED):
        return [text.partition("; ")[0]]
    parts = text.removeprefix(_NOT_CHECKED).split("; ")
    return [_NOT_CHECKED + part for part in parts if "(" in part]


def _wording(text: str) -> str:
    return " ".join(_INCIDENTAL.sub(lambda found: "_" * (found[0][-1] != "/"), text).split())[:200]


def _work(report: Report, log: str) -> frozenset[str]:
    work = {run.name for run in report.passes if run.values is not Values.UNCHANGED}
    for name in filter(lambda name: Role.LOWERING in roles_of(name), list(work)):
        lowered = log[max(log.rfind(name), 0) :].partition("IR Dump")[0]
        work |= SPECS.keys() & _DOTTED.findall(lowered)
    return frozenset(work)

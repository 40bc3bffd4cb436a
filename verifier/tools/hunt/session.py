"""One run of a hunt: hands kernels to the workers, and files what comes back."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import NamedTuple

from verifier.core.findings import Report, Verdict
from verifier.driver.options import Options
from verifier.driver.problems.invocation import SettingsError
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.tasks import Task
from verifier.tools.hunt.compile_server import REJECTED
from verifier.tools.hunt.compiling import Triton
from verifier.tools.hunt.generators.programs import generate
from verifier.tools.hunt.kernels import Kernel
from verifier.tools.hunt.ledger import Group, HuntFolder, Ledger
from verifier.tools.hunt.shrinking import shrink
from verifier.tools.hunt.steering import Steering
from verifier.tools.hunt.trials import LOG, Cause, Trial, cause_of, try_patiently

KERNEL = "kernel.py"
_OTHERS_KEPT = 3
_SAVE_SECONDS = 10
_FAILURES_IN_A_ROW = 8


class Specimen(NamedTuple):
    """A kernel that shows a cause, and the log of its compile."""

    kernel: Kernel
    cause: Cause
    log: str


class Plan(NamedTuple):
    """A run ends after `minutes`, or after so many `kernels`.

    `script` gives the text of a kernel's file, and `write_up` all files of a group's folder.
    """

    triton: Triton
    targets: Sequence[str]
    minutes: float
    kernels: int | None
    options: Options
    script: Callable[[Kernel], str]
    write_up: Callable[[Specimen, Options], Mapping[str, str]]


@dataclass
class _WriteUp(Report):
    texts: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 0.0


class Session:
    def __init__(
        self, plan: Plan, folder: HuntFolder, on_progress: Callable[[Ledger], None] | None
    ) -> None:
        self._plan, self._folder, self._on_progress = plan, folder, on_progress
        self._ledger = folder.ledger
        stream = " ".join([str(self._ledger.seed), *plan.targets])
        self._steering = self._ledger.streams.setdefault(stream, Steering())
        self._to_shrink: list[tuple[Group, Kernel]] = []
        self._shrinking: set[str] = set()
        self._failures, self._saved_at = 0, time.monotonic()
        self._write_ups_due, self._is_stopped = 0, False

    def run(self, batch: Batch) -> None:
        try:
            self._hand_out(batch)
        finally:
            # A signal to the whole process group kills the workers too. No kernel is to blame.
            self._is_stopped = True

    def _hand_out(self, batch: Batch) -> None:
        plan, first = self._plan, self._steering.kernels
        deadline, number = time.monotonic() + 60 * plan.minutes, first
        while True:
            is_over = time.monotonic() >= deadline or number - first == plan.kernels
            if self._to_shrink:
                group, kernel = self._to_shrink.pop(0)
                task = Task(KERNEL, None, partial(_write_up, plan, kernel, group.cause))
                self._write_ups_due += 1
                batch.add(task, partial(self._file_write_up, group))
            elif not is_over and (weights := self._steering.weights_for(number)) is not None:
                target = plan.targets[number % len(plan.targets)]
                kernel = generate(Random(f"{self._ledger.seed} {number}"), target, weights)
                task = Task(KERNEL, None, partial(try_patiently, plan.triton, kernel, plan.options))
                batch.add(task, partial(self._file_trial, number, kernel))
                number += 1
            elif self._steering.kernels < number or self._write_ups_due:
                batch.poll(1)
            else:
                return

    def _file_trial(self, number: int, kernel: Kernel, report: Report) -> None:
        if number != self._steering.kernels:
            return  # an interrupt lost one before it, and the next run must go on from there
        if self._is_stopped and not isinstance(report, Trial):
            return
        trial = report if isinstance(report, Trial) else self._lost(report)
        self._failures *= not isinstance(report, Trial)
        for cause in trial.causes:
            self._file(Specimen(kernel, cause, trial.log), number)
        self._ledger.outcomes[trial.outcome] = self._ledger.outcomes.get(trial.outcome, 0) + 1
        self._steering.learn(kernel.traits, trial.work)
        self._account(trial.seconds, must_save=bool(self._to_shrink))
        rejected = self._ledger.outcomes.get(REJECTED, 0)
        if _FAILURES_IN_A_ROW <= rejected == sum(self._ledger.outcomes.values()):
            raise SettingsError(f"Triton rejects every kernel: {trial.refusal}")

    def _lost(self, report: Report) -> Trial:
        """A kernel may kill a worker. When all do, the workers or their Triton are at fault."""
        self._failures += 1
        if self._failures == _FAILURES_IN_A_ROW:
            raise SettingsError(f"no kernel can be tried: {report.findings[0].message}")
        return Trial(causes=list(map(cause_of, report.findings)), outcome=Verdict.ERROR)

    def _file(self, specimen: Specimen, number: int) -> None:
        kernel, cause, log = specimen
        group, size = self._folder.group(cause), len(kernel.source)
        script = self._plan.script(kernel)
        if not cause.kind.is_finding:
            if not group.kernels or size < group.size:
                self._folder.write(group, {KERNEL: script, f"{LOG}.gz": log})
                group.size = size
        elif not group.is_shrunk and cause.key not in self._shrinking:
            self._folder.write(group, {KERNEL: script, LOG: log})
            self._shrinking.add(cause.key)
            self._to_shrink.append((group, kernel))
        elif group.kernels <= _OTHERS_KEPT:
            stem = f"others/{self._ledger.seed}-{number}"
            self._folder.write(group, {f"{stem}.py": script, f"{stem}.log.gz": log})
        group.kernels += 1
        group.targets = sorted({*group.targets, kernel.target})

    def _file_write_up(self, group: Group, report: Report) -> None:
        self._write_ups_due -= 1
        if isinstance(report, _WriteUp):
            self._folder.write(group, report.texts)
            group.is_shrunk = bool(report.texts)
            self._account(report.seconds, must_save=True)
        elif not self._is_stopped:
            for finding in report.findings:
                self._folder.group(cause_of(finding)).kernels += 1

    def _account(self, seconds: float, must_save: bool) -> None:
        self._ledger.seconds += seconds
        if must_save or time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._folder.save()
            self._saved_at = time.monotonic()
        if self._on_progress:
            self._on_progress(self._ledger)


def _write_up(plan: Plan, kernel: Kernel, cause: Cause) -> _WriteUp:
    smallest, log, seconds = shrink(plan.triton, kernel, cause, plan.options)
    start = time.thread_time()
    texts = plan.write_up(Specimen(smallest, cause, log), plan.options) if log else {}
    return _WriteUp(texts=texts, seconds=seconds + time.thread_time() - start)

"""Checks many inputs, with the report that one process would give."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from verifier.core.findings import Report
from verifier.driver.check import check_compile, check_input, finish
from verifier.driver.options import Options
from verifier.driver.stages import check_stages, unchecked_lowering
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.tasks import Task
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.folders import Input, metadata_beside
from verifier.grammar.logs.inputs import display_name, read_blocks, read_compiles
from verifier.grammar.logs.stored import COMPRESSED, STANDARD_INPUT, OnProgress

if TYPE_CHECKING:
    from verifier.driver.results.reuse import KeptFile

LARGE_INPUT_BYTES = 128 * 2**20
SMALL_FILE_BYTES = 16 * 2**20
_USUAL_EXPANSION = 20


def check_all(
    found: Sequence[Input],
    options: Options,
    report: Report,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: OnProgress | None = None,
) -> None:
    """Check `found` into `report`, which after an interrupt holds all that was finished.

    With no `jobs`, every core may be used.
    """
    groups = [[_File(path, options, on_progress) for path in each.paths] for each in found]
    total = sum(each.size or 0 for group in groups for each in group)
    unmerged = deque(zip(found, groups, strict=True))

    def merge_next() -> None:
        given, group = unmerged.popleft()
        for each in group:
            report.extend(each.close())
        if given.llir:
            report.extend(unchecked_lowering(given.llir, options))

    try:
        with Batch(jobs, scheduler, is_large=total > LARGE_INPUT_BYTES) as batch:
            # A worker reads a file for itself, unless the others would be left waiting for it.
            largest_whole = max(SMALL_FILE_BYTES, total / (8 * batch.jobs))
            for group in groups:
                _send(group, batch, largest_whole)
                # A library that ends the process from C leaves no time to merge.
                while unmerged and unmerged[0][1][-1].is_checked:
                    merge_next()
    finally:
        while unmerged:
            merge_next()


def _send(group: list[_File], batch: Batch, largest_whole: float) -> None:
    for n, each in enumerate(group):
        if each is not group[-1] and group[-1].send_with_earlier(group[n:-1], batch):
            return
        if len(group) == 1 and each.take_kept():
            return
        is_small = each.size is not None and each.size <= largest_whole
        if is_small and batch.has_local_workers():
            each.send_whole(batch)
        else:
            each.send_by_compile(batch)


class _File:
    """One input, which is sent to the batch whole or compile by compile, and its report."""

    def __init__(self, path: str, options: Options, on_progress: OnProgress | None) -> None:
        self._path, self._options, self._on_progress = path, options, on_progress
        self._name = display_name(path)
        self._report = Report()
        self._is_split = self._is_taken = False
        self._outstanding = 0
        self._kept: KeptFile | None = None
        # A pipe has no size, and only this process can open it.
        is_file = path != STANDARD_INPUT and os.path.isfile(path) and not path.startswith("/dev/")
        self._stored = os.path.getsize(path) if is_file else 0
        expansion = _USUAL_EXPANSION if path.endswith(COMPRESSED) else 1
        self.size = self._stored * expansion if is_file else None

    def take_kept(self) -> bool:
        """Take the report that an earlier run made of the same bytes, if there is one."""
        if self._options.keeps(self.size or 0):
            from verifier.driver.results.reuse import KeptFile

            self._kept = KeptFile(self._path, self._options)
            if self._kept.report is not None:
                self._take_whole(self._kept.report)
        return self._is_taken

    def send_whole(self, batch: Batch) -> None:
        task = Task(self._name, None, partial(check_input, self._path, self._options))
        batch.add(task, self._take_whole)

    def send_by_compile(self, batch: Batch) -> None:
        for compile_ in read_compiles(self._name, read_blocks(self._path, self._on_progress)):
            line = compile_.sections[0].header_line if compile_.sections else None
            task = Task(self._name, line, partial(check_compile, compile_, self._options))
            self._outstanding += 1
            batch.add(task, self._take_compile)
        self._is_split = True

    def send_with_earlier(self, earlier: list[_File], batch: Batch) -> bool:
        """Send this stage and the `earlier` ones as one task. False if they cannot be compared."""
        parts = [part for file in (*earlier, self) if (part := file._only_part())]
        if len(parts) <= len(earlier):
            return False
        self._stored += sum(file._stored for file in earlier)
        check = partial(check_stages, parts, metadata_beside(self._path), self._options)
        task = Task(self._name, None, check)
        batch.add(task, self._take_whole)
        return True

    def _only_part(self) -> Compile | None:
        parts = list(islice(read_compiles(self._name, read_blocks(self._path)), 2))
        return parts[0] if len(parts) == 1 else None

    @property
    def is_checked(self) -> bool:
        return self._is_taken or (self._is_split and not self._outstanding)

    def close(self) -> Report:
        needs_finish = self._is_split and self.is_checked
        report = finish(self._name, self._report) if needs_finish else self._report
        if self._kept and self.is_checked:
            self._kept.keep(report)
        return report

    def _take_whole(self, report: Report) -> None:
        self._report, self._is_taken = report, True
        if self._on_progress:
            self._on_progress(self._stored)

    def _take_compile(self, report: Report) -> None:
        self._report.extend(report)
        self._outstanding -= 1

"""A progress bar on standard error, for runs that are long enough to need one."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from verifier.grammar.logs.inputs import expand
from verifier.grammar.logs.stored import OnProgress

if TYPE_CHECKING:
    from rich.progress import Progress

_FIRST_DRAW_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


@contextmanager
def progress(paths: Sequence[str]) -> Iterator[OnProgress | None]:
    """Gives a function to call with each count of bytes read; in a pipe, None."""
    if not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        yield _Meter(lambda: stack.enter_context(_bar(paths))).advance


class _Meter:
    """Draws from the caller's thread: a refresh thread would be unsafe beside a forking pool."""

    def __init__(self, open_bar: Callable[[], Progress]) -> None:
        self._open_bar = open_bar
        self._bar: Progress | None = None
        self._done = 0
        self._next_draw = time.monotonic() + _FIRST_DRAW_SECONDS

    def advance(self, count: int) -> None:
        self._done += count
        if time.monotonic() >= self._next_draw:
            self._bar = self._bar or self._open_bar()
            self._bar.update(self._bar.task_ids[0], completed=self._done, refresh=True)
            self._next_draw = time.monotonic() + _REDRAW_SECONDS


def _bar(paths: Sequence[str]) -> Progress:
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from verifier.reports.terminal import console

    columns = ("verifying", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console(stderr=True), auto_refresh=False, transient=True)
    files = expand(paths)
    is_sized = all(map(os.path.isfile, files))
    bar.add_task("", total=sum(map(os.path.getsize, files)) if is_sized else None)
    return bar

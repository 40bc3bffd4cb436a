"""Showing lines to a user: in colour at a terminal, and as plain text anywhere else."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from verifier.reports.spans import PIPE_WIDTH, VERDICT_STYLES, Line, plain, wrapped


def show(lay_out: Callable[[int], list[Line]], stderr: bool = False) -> None:
    """Print what `lay_out` gives for the width at hand. Only a terminal pays for importing rich."""
    stream = sys.stderr if stderr else sys.stdout
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        from verifier.reports.terminal import console, styled

        terminal = console(stderr)
        terminal.print(styled(lay_out(terminal.width)), soft_wrap=True)
    else:
        columns = os.environ.get("COLUMNS", "")
        stream.write(plain(lay_out(int(columns) if columns.isdecimal() else PIPE_WIDTH)))
    stream.flush()


def show_error(message: str, help: str | None = None) -> None:
    """Say on standard error why a command stops."""
    show(
        lambda width: (
            wrapped(("error: ", VERDICT_STYLES["error"]), message, width)
            + wrapped((" help: ", "bold"), help or "", width)
        ),
        stderr=True,
    )

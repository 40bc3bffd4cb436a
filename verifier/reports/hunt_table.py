"""The table of what a hunt has found: at its end, and on standard error while it runs."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from verifier.core.findings import Table
from verifier.core.wording import counted
from verifier.reports.drawing import table_lines
from verifier.reports.screen import show
from verifier.reports.spans import VERDICT_STYLES, Line, wrapped
from verifier.tools.hunt.ledger import Ledger
from verifier.tools.hunt.trials import Kind

_REDRAW_SECONDS, _PIPE_SECONDS = 0.5, 60


def hunt_lines(ledger: Ledger, width: int) -> list[Line]:
    rows = tuple(
        (g.folder, g.cause.kind, str(g.kernels), "known" if g.cause.known_bug else "new")
        for g in ledger.findings
    )
    table = table_lines(Table(("folder", "kind", "kernels", ""), rows), width) if rows else []
    return [*table, *([[]] if rows else []), *_summary(ledger, width)]


def _summary(ledger: Ledger, width: int) -> list[Line]:
    found = ledger.findings
    new = sum(not group.cause.known_bug for group in found)
    leads = sum(group.cause.kind is Kind.LEAD for group in ledger.groups.values())
    outcomes = ", ".join(f"{n:,} {name}" for name, n in sorted(ledger.outcomes.items()))
    lead = (f"{counted(len(found), 'fault')}", VERDICT_STYLES["refuted" if found else "proved"])
    text = (
        f"({new:,} new) in {counted(sum(ledger.outcomes.values()), 'kernel')} on Triton"
        f" {ledger.triton}, in {ledger.seconds / 60:.1f} minutes of CPU time"
        + f"; {outcomes}" * bool(outcomes)
        + f"; {counted(leads, 'lead')} on layoutcheck itself" * bool(leads)
    )
    return wrapped((f"{lead[0]} ", lead[1]), text, width)


@contextmanager
def running_table() -> Iterator[Callable[[Ledger], None]]:
    """Gives the function that shows a ledger. A pipe gets each new fault, and a line a minute."""
    if not sys.stderr.isatty():
        yield _Lines().show
        return
    from rich.live import Live

    from verifier.reports.terminal import console, styled

    terminal, drawn_at = console(stderr=True), 0.0
    # A refresh thread would be unsafe beside a forking pool.
    with Live(
        console=terminal,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:

        def draw(ledger: Ledger) -> None:
            nonlocal drawn_at
            if time.monotonic() - drawn_at > _REDRAW_SECONDS:
                live.update(styled(hunt_lines(ledger, terminal.width)), refresh=True)
                drawn_at = time.monotonic()

        yield draw


class _Lines:
    def __init__(self) -> None:
        self._told, self._shown_at = 0, time.monotonic()

    def show(self, ledger: Ledger) -> None:
        found = ledger.findings
        if new := found[self._told :]:
            show(lambda _: [[(f"found {g.folder}: {g.cause.wording}", "")] for g in new], True)
        self._told = len(found)
        if time.monotonic() - self._shown_at > _PIPE_SECONDS:
            show(lambda width: _summary(ledger, width), stderr=True)
            self._shown_at = time.monotonic()

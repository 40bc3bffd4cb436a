"""Drawing on a terminal, with rich. Import this module late: rich takes a while to load."""

from __future__ import annotations

import os
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text
from rich.theme import Theme

from verifier.reports.drawing import TONES
from verifier.reports.spans import PIPE_WIDTH, Line, inert

# Light backgrounds under black text read well on light and dark terminals alike.
_PASTELS = (153, 223, 157, 218, 189, 229, 159, 216, 183, 193, 152, 224)
_BASIC_COLOURS = (6, 3, 2, 5, 7, 14, 11, 10, 13, 12, 15, 9)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # rich would exit with 1, which means "refuted" here.
        raise BrokenPipeError


def console(stderr: bool = False) -> Console:
    """Reads no markup in what it prints. In a pipe it writes plain text of a fixed width."""
    result = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not result.is_terminal and "COLUMNS" not in os.environ:
        result.width = PIPE_WIDTH
    black, colours = (0, _BASIC_COLOURS) if result.color_system == "standard" else (16, _PASTELS)
    tones = {f"tone{n}": f"color({black}) on color({colours[n]})" for n in range(TONES)}
    result.push_theme(Theme(tones))
    return result


def styled(lines: Iterable[Line]) -> Text:
    """Lines that are already laid out. Print them with `soft_wrap=True`."""
    texts = (Text.assemble(*((inert(text), style) for text, style in line)) for line in lines)
    return Text("\n").join(texts)

"""Styled text as plain data, so that output to a pipe or a file needs no terminal library."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

Span = tuple[str, str]  # text, and a style as rich spells it
Line = list[Span]

PIPE_WIDTH = 100
VERDICT_STYLES = {
    "refuted": "bold red",
    "error": "bold magenta",
    "unknown": "bold yellow",
    "partial": "bold blue",
    "proved": "bold green",
    "warning": "bold cyan",
}


def printable(text: str) -> str:
    """`text` on one line, with control characters spelt out: they would steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.replace("\t", " "))


def plain(lines: Iterable[Line]) -> str:
    """The text of `lines`, each made printable."""
    return "".join(inert("".join(text for text, _ in line)).rstrip() + "\n" for line in lines)


def inert(line: str) -> str:
    """A printable line that a CI log cannot take for a command: `::name` or `##[name]`."""
    line = printable(line).replace("##[", r"##\x5b")
    return line.replace(":", r"\x3a", 1) if line.lstrip().startswith("::") else line


def wrapped(lead: Span, text: str, width: int, style: str = "") -> list[Line]:
    """`text` after `lead`, with later lines hanging under its start. Words are never split."""
    indent = len(lead[0])
    rows = textwrap.wrap(
        printable(text), max(width - indent, 20), break_long_words=False, break_on_hyphens=False
    )
    return [[(" " * indent, "") if at else lead, (row, style)] for at, row in enumerate(rows)]

"""Two snapshots lined up side by side, for the HTML report."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.core.findings import Excerpt, Finding
from verifier.core.source import Source
from verifier.reports.diagnostic import without_locations
from verifier.reports.spans import printable

# Aligning takes quadratic time at worst, so a longer snapshot is shown in windows of this size.
_WINDOW = 2000
_RENAMED = re.compile(r"%[\w$.#-]+|, #[\w$]+|#[\w$]+")
_OP_NAME = re.compile(r'\s*(?:%[^=]*= )?"?(\w+\.[\w.]+)')
_GENERIC = re.compile(r'\w"\(')
_TENSOR = re.compile(r"tensor<\w+")

Side = tuple[int, str] | None  # a line's number in its file, and its text
Row = tuple[Side, Side, bool]  # before, after, and whether they differ


class View(NamedTuple):
    """What a finding shows. Findings with equal views share one copy in the page."""

    before: Source | None
    after: Source
    before_window: int
    after_window: int

    @staticmethod
    def of(finding: Finding, after: Source) -> View:
        windows = [
            next((line // _WINDOW for line, _ in _marked(source, finding)), 0)
            for source in (finding.before, after)
        ]
        return View(finding.before, after, windows[0], windows[1])

    def rows(self) -> list[Row]:
        after = _lines(self.after, self.after_window)
        if self.before is None:
            return [(None, line, False) for line in after]
        before = _lines(self.before, self.before_window)
        keys = [[_outline(text) for _, text in side] for side in (before, after)]
        return [
            (old, new, not (tag == "equal" and old and new and _is_alike(old[1], new[1])))
            for tag, a, a_end, b, b_end in SequenceMatcher(None, keys[0], keys[1]).get_opcodes()
            for old, new in zip_longest(before[a:a_end], after[b:b_end])
        ]


def _outline(line: str) -> str:
    """An op's name and its last tensor type, which are the same in custom and generic form."""
    name = _OP_NAME.match(line)
    if name is None:
        return "}" if line.lstrip().startswith("}") else _RENAMED.sub("", line)
    return name[1] + "".join(_TENSOR.findall(line)[-1:])


def _is_alike(old: str, new: str) -> bool:
    """Passes renumber values and aliases, and a failed one prints generic form: no real change."""
    is_reprinted = bool(_GENERIC.search(old)) != bool(_GENERIC.search(new))
    return is_reprinted or _RENAMED.sub("", old).strip() == _RENAMED.sub("", new).strip()


def marks(source: Source | None, finding: Finding) -> dict[int, tuple[str, str]]:
    """By line number, the part to underline and the remark."""
    return {
        excerpt.line: (printable(excerpt.underline), printable(excerpt.label))
        for _, excerpt in _marked(source, finding)
    }


def _marked(source: Source | None, finding: Finding) -> list[tuple[int, Excerpt]]:
    if source is None:
        return []
    placed = ((e.line - source.first_line, e) for e in finding.excerpts if e.file == source.file)
    return [(line, excerpt) for line, excerpt in placed if 0 <= line < len(source.lines)]


@remembered(4)
def _lines(source: Source, window: int) -> list[tuple[int, str]]:
    margin = _WINDOW // 20
    start = max(window * _WINDOW - margin, 0)
    lines = enumerate(source.lines[start : (window + 1) * _WINDOW + margin], start)
    return [
        (source.first_line + number, printable(without_locations(text)))
        for number, text in lines
        if text.strip() and not text.startswith("#loc")
    ]

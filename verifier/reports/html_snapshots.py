"""The snapshots that a finding shows in the HTML report, cut to the lines round it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from verifier.core.findings import Finding
from verifier.core.source import Source
from verifier.reports.diagnostic import without_locations
from verifier.reports.snapshot_diff import Change, Row, rows_between, snapshot_of
from verifier.reports.spans import printable

# A long snapshot is kept in parts of so many rows: those with a mark, and their neighbours.
_PART = 700
_PART_OF_LOWERED = 40
_WHOLE = 5  # parts
_LONG_STRUCT = re.compile(r"(struct<\((?:[^,()]+, ){2})[^()]{20,}")

Side = tuple[int, str] | None  # a line's number in its file, and its text
# Before, after, the kind of change, and a remark; or the number of rows that were cut.
Drawn = tuple[Side, Side, Change, str] | int


class Panel(NamedTuple):
    """One panel of a finding. Findings with equal views share one copy in the page.

    `parts` numbers the parts that are kept; all are if it is None.
    """

    before: Source | None
    after: Source
    is_lowered: bool = False
    parts: frozenset[int] | None = None

    @property
    def _part_size(self) -> int:
        return _PART_OF_LOWERED if self.is_lowered else _PART

    def _all_rows(self) -> Sequence[Row]:
        if self.before is not None:
            return rows_between(self.before, self.after)
        if self.is_lowered:
            lines = enumerate(self.after.lines)
            return [Row(None, n) for n, text in lines if text.strip() and text[:4] != "#loc"]
        return [Row(None, line) for line in snapshot_of(self.after).shown]

    def cut_for(self, finding: Finding) -> Panel:
        rows, size = self._all_rows(), self._part_size
        if len(rows) <= _WHOLE * size:
            return self
        before, after = (_marked_lines(source, finding) for source in (self.before, self.after))
        places = [at for at, row in enumerate(rows) if row.before in before or row.after in after]
        places = places or [next((at for at, row in enumerate(rows) if row.change), 0)]
        parts = {at // size + step for at in places for step in (-1, 0, 1)}
        # The first part has the aliases.
        return self._replace(parts=frozenset(parts if self.is_lowered else {0, *parts}))

    def rows(self) -> list[Drawn]:
        def is_kept(entry: tuple[int, Row]) -> bool:
            return self.parts is None or entry[0] // self._part_size in self.parts

        drawn: list[Drawn] = []
        for kept, run in groupby(enumerate(self._all_rows()), is_kept):
            rows = [row for _, row in run]
            drawn += map(self._drawn, rows) if kept else [len(rows)]
        return drawn

    def _drawn(self, row: Row) -> Drawn:
        def side(source: Source | None, line: int | None) -> Side:
            if source is None or line is None:
                return None
            text = printable(without_locations(source.lines[line]))
            return source.first_line + line, _LONG_STRUCT.sub(r"\1...", text)

        sides = side(self.before, row.before), side(self.after, row.after)
        return *sides, row.change, printable(row.remark)


def panels_of(finding: Finding) -> Iterator[Panel]:
    """The snapshots on both sides of the pass. A lowering's are too unlike to be lined up."""
    if finding.after is not None:
        yield Panel(finding.before, finding.after).cut_for(finding)
    if finding.lowered is not None:
        yield Panel(None, finding.lowered, is_lowered=True).cut_for(finding)


def marks(source: Source | None, finding: Finding) -> dict[int, tuple[str, str]]:
    """The part to underline and the remarks, by line number."""
    found: dict[int, tuple[str, str]] = {}
    for excerpt in finding.excerpts if source else ():
        assert source is not None
        is_within = 0 <= excerpt.line - source.first_line < len(source.lines)
        if excerpt.file == source.file and is_within:
            part, label = found.get(excerpt.line, (printable(excerpt.underline), ""))
            found[excerpt.line] = part, "; ".join(filter(None, (label, printable(excerpt.label))))
    return found


def _marked_lines(source: Source | None, finding: Finding) -> set[int]:
    return {line - source.first_line for line in marks(source, finding)} if source else set()

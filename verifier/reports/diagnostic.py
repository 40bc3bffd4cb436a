"""One finding, laid out like a compiler's diagnostic."""

from __future__ import annotations

import re
import textwrap

from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.core.wording import place
from verifier.reports.drawing import grid_lines, table_lines
from verifier.reports.spans import PIPE_WIDTH, VERDICT_STYLES, Line, plain, printable, wrapped

_GUTTER = "bold blue"
_GRID_ROWS = 8
_EXCERPT_ROWS = 5


def severity(finding: Finding) -> str:
    return "warning" if finding.verdict is Verdict.PROVED else finding.verdict.value


def origin(finding: Finding) -> list[tuple[str, str]]:
    """What is known of where a finding comes from, as names and values."""
    facts = (
        ("pass", finding.pass_name),
        ("function", finding.function),
        ("config", finding.config),
        ("source", finding.python),
        ("test", finding.test),
    )
    return [(name, str(value)) for name, value in facts if value]


def without_locations(text: str) -> str:
    """A line of IR without its `loc(...)`, which are shown as Python lines instead."""
    kept, start, depth = [], 0, 0
    for token in re.finditer(r'"(?>(?:[^"\\]|\\.)*)"?| loc\(|[()]', text):
        if depth:
            depth += token[0].endswith("(") - (token[0] == ")")
            start = token.end()
        elif token[0] == " loc(":
            kept.append(text[start : token.start()])
            start, depth = token.end(), 1
    return "".join(kept) + text[start:]


def remark_on(excerpt: Excerpt, finding: Finding) -> str:
    """The excerpt's label, with its Python line unless that is the finding's own."""
    is_elsewhere = excerpt.python and excerpt.python != finding.python
    return f"{excerpt.label} ({excerpt.python})".lstrip() if is_elsewhere else excerpt.label


def underlined(excerpt: Excerpt) -> tuple[str, range]:
    """The line as it is shown, and the place of its mark: `%1` is not the start of `%12`."""
    text, part = printable(without_locations(excerpt.text).strip()), printable(excerpt.underline)
    found = re.search(rf"{re.escape(part)}(?![\w$])", text)
    start = found.start() if found else text.find(part)
    return text, range(start, start + len(part)) if part and start >= 0 else range(0)


def diagnostic(finding: Finding, width: int, with_grids: bool = True) -> list[Line]:
    style = VERDICT_STYLES[severity(finding)]
    digits = max((len(str(excerpt.line)) for excerpt in finding.excerpts), default=1)
    margin = " " * digits
    lines = _headline(finding, width)
    if finding.file:
        lines.append([(f"{margin}--> ", _GUTTER), (place(finding.file, finding.line), "")])
    lines += [[(f"{margin}    {name}: ", "dim"), (value, "")] for name, value in origin(finding)]
    file = finding.file
    for at, excerpt in enumerate(finding.excerpts):
        if excerpt.file != file:
            file = excerpt.file
            lines.append([(f"{margin}--> ", _GUTTER), (place(file, excerpt.line), "")])
        remark = remark_on(excerpt, finding)
        lines.append([(f"{margin} |", _GUTTER)])
        lines += _excerpt(excerpt, remark, digits, width, _GUTTER if at else style)
    room = width - digits - 3
    pictures = [table_lines(table, room) for table in finding.tables]
    pictures += [grid_lines(grid, room, _GRID_ROWS) for grid in finding.grids if with_grids]
    for picture in pictures:
        lines += [[], *([(f"{margin}   ", ""), *line] for line in picture)]
    if pictures and (finding.notes or finding.help):
        lines.append([])
    for note in finding.notes:
        lines += wrapped((f"{margin} = note: ", "bold"), note, width)
    return lines + wrapped((f"{margin} = help: ", "bold green"), finding.help or "", width)


def _headline(finding: Finding, width: int) -> list[Line]:
    tag, style = f"{severity(finding)}[{finding.rule}]", VERDICT_STYLES[severity(finding)]
    first, *rest = textwrap.wrap(
        f"{tag}: {printable(finding.message)}",
        width,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [[(tag, style), (first[len(tag) :], "bold")], *([(row, "bold")] for row in rest)]


def _excerpt(excerpt: Excerpt, remark: str, digits: int, width: int, style: str) -> list[Line]:
    """The line of IR, folded to fit, with carets under the part that the remark is about."""
    text, marked = underlined(excerpt)
    room = max(width - digits - 3, 24)
    bar = (f"{'':{digits}} | ", _GUTTER)
    lines: list[Line] = []
    for row in _shown(_fold(text, room), marked):
        if row is None:
            lines.append([bar, ("  ...", "dim")])
            continue
        indent = "  " if row.start else ""
        gutter = bar if lines else (f"{excerpt.line:>{digits}} | ", _GUTTER)
        lines.append([gutter, (indent + text[row.start : row.stop], "")])
        if under := range(max(row.start, marked.start), min(row.stop, marked.stop)):
            carets = indent + " " * (under.start - row.start) + "^" * len(under)
            if marked.stop <= row.stop and len(carets) + 1 + len(remark) <= room:
                carets, remark = f"{carets} {remark}", ""
            lines.append([bar, (carets, style)])
    return lines + [[bar, *line] for line in wrapped(("`- ", style), remark, room, style)]


def _fold(text: str, room: int) -> list[range]:
    """Rows of `text`, broken between an op's parts if possible, and otherwise at a space."""
    rows: list[range] = []
    start = 0
    while len(text) - start > (size := room - 2 * bool(rows)):
        window = text[start : start + size + 1]
        between_parts = max(map(window.rfind, (" : (", " : tensor", " : memref", " : !", " -> ")))
        end = between_parts if between_parts > size // 3 else window.rfind(" ")
        rows.append(range(start, start + (end if end > 0 else size)))
        start = rows[-1].stop + (end > 0)
    return [*rows, range(start, len(text))]


def _shown(rows: list[range], marked: range) -> list[range | None]:
    """The rows to show: of many, the first and the marked ones. None stands for a gap."""
    if len(rows) <= _EXCERPT_ROWS:
        return list(rows)
    at = next((at for at, row in enumerate(rows) if marked.start < row.stop), 0)
    kept = {0, *range(at, at + _EXCERPT_ROWS - 2)}
    return [row if at in kept else None for at, row in enumerate(rows) if {at, at - 1} & kept]


def plain_diagnostic(finding: Finding) -> str:
    """For formats that quote the diagnostic. Grids are left out: they need room and colour."""
    return plain(diagnostic(finding, PIPE_WIDTH, with_grids=False))

"""Tables and grids as lines of text."""

from __future__ import annotations

from verifier.core.findings import Grid, Table
from verifier.reports.spans import Line, printable, wrapped

TONES = 12  # styles `tone0` and on, which the terminal defines with the colours that it has
_MARKED = "bold white on red"
_GAP = 2


def table_lines(table: Table, width: int) -> list[Line]:
    """Aligned columns; or, where those do not fit, a record for each row."""
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    columns = range(max(map(len, rows)))
    rows = [row + [""] * (len(columns) - len(row)) for row in rows]
    widths = [max(len(row[at]) for row in rows) for at in columns]
    if sum(widths) + _GAP * (len(widths) - 1) > width:
        return [line for row in rows[1:] for line in _record(rows[0], row, width)]
    numeric = [all(row[at].lstrip("-").isdigit() for row in rows[1:]) for at in columns]

    def aligned(row: list[str]) -> str:
        cells = zip(row, widths, numeric, strict=True)
        return (" " * _GAP).join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells)

    header: list[Line] = [[(aligned(rows[0]), "dim")]] if any(table.header) else []
    return header + [[(aligned(row), "")] for row in rows[1:]]


def _record(header: list[str], row: list[str], width: int) -> list[Line]:
    lines = wrapped((f"{header[0]} ".lstrip(), "dim"), row[0], width, "bold")
    for name, cell in zip(header[1:], row[1:], strict=True):
        lines += wrapped((f"  {name}: " if name else "  ", "dim"), cell, width)
    return lines


def grid_lines(grid: Grid, width: int, height: int | None = None) -> list[Line]:
    """The part of `grid` that fits, round its marked cell, which is in brackets."""
    title = wrapped(("", ""), grid.title, width, "bold")
    if not grid.rows or not grid.rows[0]:
        return title
    marked_row, marked_column = grid.marked or (0, 0)
    top, left = grid.origin
    rows = _window(len(grid.rows), height or len(grid.rows), marked_row)
    margin = len(str(top + rows[-1]))
    longest = max(len(cell.text) for y in rows for cell in grid.rows[y])
    size = max(longest, len(str(left + len(grid.rows[0]) - 1))) + (2 if grid.marked else 1)
    columns = _window(len(grid.rows[0]), (width - margin - 1) // size, marked_column)

    def cell(y: int, x: int) -> tuple[str, str]:
        text, tone = grid.rows[y][x].text, grid.rows[y][x].tone
        if (y, x) == grid.marked:
            return f"[{text}]".rjust(size), _MARKED
        return f"{text} ".rjust(size), f"tone{tone % TONES}"

    ruler = " " * (margin + 1) + "".join(f"{left + x} ".rjust(size) for x in columns)
    body = [[(f"{top + y:>{margin}} ", "dim"), *(cell(y, x) for x in columns)] for y in rows]
    remarks = [grid.legend] if grid.legend else []
    if (len(rows), len(columns)) != (len(grid.rows), len(grid.rows[0])):
        remarks.append("cropped")
    return [*title, [(ruler, "dim")], *body, *wrapped(("", ""), "; ".join(remarks), width, "dim")]


def _window(length: int, room: int, keep: int) -> range:
    """An aligned run that holds `keep`, cropped to a power of two, as layouts repeat in those."""
    if length <= room:
        return range(length)
    size = 1 << (max(room, 1).bit_length() - 1)
    start = min(keep, length - 1) // size * size
    return range(start, min(start + size, length))

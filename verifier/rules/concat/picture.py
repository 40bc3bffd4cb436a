"""Draws the buffer that a wrong element comes out of."""

from __future__ import annotations

import numpy as np

from verifier.core.findings import Cell, Grid
from verifier.core.source import Source
from verifier.core.wording import spell_shape
from verifier.ir.module import Op
from verifier.ops.meanings.on_memrefs import Fill
from verifier.replay.lazy import Overlaid, layers, writes
from verifier.rules.concat.origins import Cursor

_ROWS, _COLUMNS = 16, 16
_LEGEND = "c copied, p padded, u uninitialised; in capitals where it is read"
_UNINITIALISED, _PADDED, _FIRST_COPY = range(3)


def tile_grid(side: str, source: Source, alloc: Op, tile: Cursor) -> Grid:
    """The window of the last two dimensions that holds the element."""
    shape = tile.lazy.shape
    height, width = (1, 1, *shape)[-2:]
    plane, offset = divmod(tile.position, height * width)
    row, column = divmod(offset, width)
    top, left = _start(row, height, _ROWS), _start(column, width, _COLUMNS)
    rows, columns = np.arange(top, top + _ROWS), np.arange(left, left + _COLUMNS)
    window = np.add.outer((plane * height + rows[:height]) * width, columns[:width])
    positions = window.ravel()
    is_read = np.isin(positions, tile.reads)
    copies = [write.op for write in writes(tile.lazy) if not _is_fill(write)][::-1]
    cells = [Cell("", 0)] * len(positions)
    for layer, chosen, _ in layers(tile.lazy, positions):
        if isinstance(layer, Overlaid):
            state = "padded" if _is_fill(layer) else "copied"
            tone = _PADDED if _is_fill(layer) else _FIRST_COPY + copies.index(layer.op)
            detail = f"{state} on line {source.first_line + layer.op.line}"
        else:
            tone, detail = _UNINITIALISED, "uninitialised"
        letter = detail[0]
        unread, read = Cell(letter, tone, detail), Cell(letter.upper(), tone, f"{detail}, and read")
        for at in chosen:
            cells[at] = read if is_read[at] else unread
    title = f"{side}: {alloc.results[0].name}, {spell_shape(shape)}"
    if len(shape) > 2:
        leading = ", ".join(map(str, np.unravel_index(plane, shape[:-2])))
        title += f", at [{leading}, :, :]"
    count = window.shape[1]
    lines = tuple(tuple(cells[start : start + count]) for start in range(0, len(cells), count))
    return Grid(title, lines, _LEGEND, (top, left), (row - top, column - left))


def _start(marked: int, extent: int, room: int) -> int:
    return max(min(marked - room // 2, extent - room), 0)


def _is_fill(write: Overlaid) -> bool:
    return isinstance(write.op.form.meaning, Fill)

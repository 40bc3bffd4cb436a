"""A picture of who holds which element."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from verifier.encodings.layout import LinearLayout, Location, flatten, unflatten
from verifier.findings import Cell, Grid

WINDOW = 128


def describe_location(location: Location) -> str:
    """Such as `block 0, warp 1, lane 5, register 2`."""
    names = reversed(location) if "row" not in location else ("block", "row", "col")
    return ", ".join(f"{name} {location[name]}" for name in names)


def ownership_grid(
    layout: LinearLayout, title: str, marked: Sequence[int] | None = None, window: int = WINDOW
) -> Grid:
    """The first holder of each element, in a square of at most `window` cells round `marked`.

    The last dimension runs across; all the others run down, in row-major order.
    """
    width = prod(layout.shape[-1:])
    height = prod(layout.shape) // width
    row, column = divmod(flatten(marked, layout.shape), width) if marked is not None else (0, 0)
    top, left = row - row % window, column - column % window
    columns = range(left, min(left + window, width))
    rows = tuple(
        tuple(_cell(layout, y * width + x) for x in columns)
        for y in range(top, min(top + window, height))
    )
    mark = None if marked is None else (row - top, column - left)
    return Grid(title, rows, _legend(layout), (top, left), mark)


def _cell(layout: LinearLayout, index: int) -> Cell:
    element, slot = list(unflatten(index, layout.shape)), layout.span.solve(index)
    if slot is None:
        return Cell("-", 0, f"{element}: held nowhere")
    at = layout.location(slot)
    if "lane" in at:
        thread = at["warp"] * layout.count("lane") + at["lane"]
        text, tone = f"T{thread}:{at['register']}", slot // layout.count("register")
    elif "row" in at:
        text, tone = f"{at['row']}:{at['col']}", at["row"]
    else:
        text, tone = str(at["offset"]), at["offset"] // 8 % 8
    for name, letter in (("partition", "P"), ("block", "B")):
        if any(layout.bases.get(name, ())):
            text = f"{letter}{at[name]}:{text}"
    return Cell(text, tone, f"{element}: {describe_location(at)}")


def _legend(layout: LinearLayout) -> str:
    if "lane" in layout.bases:
        legend = f"T<thread>:<register>, where thread = {layout.count('lane')} * warp + lane"
    else:
        legend = "<row>:<col>" if "row" in layout.bases else "<offset>"
    for name in ("partition", "block"):
        if any(layout.bases.get(name, ())):
            legend = f"{name[0].upper()}<{name}>:{legend}"
    if layout.copies > 1:
        legend += f"; the first of {layout.copies} copies"
    if len(layout.shape) > 2:
        legend += f"; rows run over dimensions 0 to {len(layout.shape) - 2}"
    return legend

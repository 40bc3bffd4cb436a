"""A picture of who holds which element."""

from __future__ import annotations

from math import prod

from verifier.core.caches import remembered
from verifier.core.findings import Cell, Grid
from verifier.encodings.gf2 import identity, log2
from verifier.encodings.layout import Coordinates, LinearLayout, Location, flatten, unflatten

WINDOW = 128
OUTERMOST_FIRST = ("block", "partition", "warp", "lane", "register", "offset", "row", "col")
_WARP_WINDOW = 16


def describe_location(location: Location) -> str:
    """Such as `block 0, warp 1, lane 5, register 2`."""
    return ", ".join(f"{name} {location[name]}" for name in OUTERMOST_FIRST if name in location)


@remembered(64)
def ownership_grid(
    layout: LinearLayout, title: str, marked: Coordinates | None = None, window: int = WINDOW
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
    part = f"; part of {height}x{width}" if max(height, width) > window else ""
    return Grid(title, rows, _legend(layout) + part, (top, left), mark)


def warp_grid(layout: LinearLayout, title: str) -> Grid:
    """A coarser picture, whose cells are the largest boxes that one warp holds all of."""
    width = prod(layout.shape[-1:])
    height = prod(layout.shape) // width

    def box(stride: int, length: int) -> int:
        steps = (step for step in identity(log2(length)) if _warp_of(layout, step * stride) != 0)
        return next(steps, length)

    def cell(index: int) -> Cell:
        warp = _warp_of(layout, index)
        if warp is None:
            return Cell("-", 0)
        block, own = divmod(warp, layout.count("warp"))
        return Cell(f"B{block}:W{own}" if any(layout.bases["block"]) else f"W{own}", warp)

    tall, wide = box(width, height), box(1, width)
    rows = tuple(
        tuple(cell(y * width + x) for x in range(0, width, wide)[:_WARP_WINDOW])
        for y in range(0, height, tall)[:_WARP_WINDOW]
    )
    legend = f"each cell is {tall}x{wide} elements, of {height // tall}x{width // wide} such cells"
    return Grid(title, rows, legend)


def _warp_of(layout: LinearLayout, index: int) -> int | None:
    slot = layout.span.solve(index)
    return None if slot is None else slot // (layout.count("register") * layout.count("lane"))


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
        legend = f"T<{layout.count('lane')} * warp + lane>:<register>"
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

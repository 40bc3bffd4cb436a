"""The answers of `layoutcheck layout`, as lines of text and as JSON."""

from __future__ import annotations

from typing import Any

from verifier.core.findings import Verdict
from verifier.core.solver import Answer
from verifier.core.wording import counted, spell_shape
from verifier.encodings import (
    LinearLayout,
    Shared,
    describe_location,
    encoding_of,
    full_spelling,
    layout_of,
    ownership_grid,
    short_spelling,
)
from verifier.encodings.picture import OUTERMOST_FIRST, warp_grid
from verifier.ir.types import ShapedType
from verifier.reports.drawing import grid_lines
from verifier.reports.spans import VERDICT_STYLES, Line, wrapped
from verifier.tools.layout import Description, Holding, Reshaped

_WINDOW, _ROWS, _WARP_ROWS = 64, 32, 8
_VERDICTS = {
    Answer.HOLDS: Verdict.PROVED,
    Answer.FAILS: Verdict.REFUTED,
    Answer.GAVE_UP: Verdict.UNKNOWN,
}


def verdict_of(description: Description) -> Verdict:
    return _VERDICTS[description.reshaped.proof] if description.reshaped else Verdict.PROVED


def as_json(description: Description) -> dict[str, Any]:
    type_, layout, holding, reshaped = description
    answer: dict[str, Any] = {
        "bases": layout.coordinate_bases(),
        "shape": layout.shape,
        "copies": layout.copies,
    }
    if padding := _padding(type_):
        answer["padding"] = padding
    if holding:
        answer |= {"element": holding.element, "holders": holding.holders}
        if holding.address is not None:
            answer["byte_address"] = holding.address
    if reshaped:
        answer["reshape"] = {
            "encoding": full_spelling(reshaped.type.encoding),
            "shape": reshaped.type.shape,
            "bases": layout_of(reshaped.type).coordinate_bases(),
            "is_hint": reshaped.is_hint,
            "verdict": verdict_of(description),
        }
    return answer


def as_lines(description: Description, width: int) -> list[Line]:
    type_, layout, holding, reshaped = description
    lines = _overview(type_, layout, width)
    if not reshaped or holding:
        lines += _pictures(layout, holding, width)
    if holding:
        lines += [[], *_holders(holding, layout, width)]
    if reshaped:
        lines += [[], *_inference(reshaped, verdict_of(description), width)]
    return lines


def _overview(type_: ShapedType, layout: LinearLayout, width: int) -> list[Line]:
    sizes = spell_shape(layout.shape)
    lines = wrapped(("", ""), f"{sizes} in {short_spelling(type_.encoding)}", width, "bold")
    lines += wrapped(("", ""), _summary(type_, layout), width)
    lines.append([])
    margin = max(map(len, layout.bases)) + 2
    for name, bases in layout.coordinate_bases().items():
        text = " ".join(str(list(basis)).replace(" ", "") for basis in bases)
        lines += wrapped((name.ljust(margin), "cyan"), text or "none", width, "" if text else "dim")
    return lines


def _summary(type_: ShapedType, layout: LinearLayout) -> str:
    nouns = {"block": "CTA", "col": "column"}
    counts = [
        counted(layout.count(name), nouns.get(name, name))
        for name in OUTERMOST_FIRST
        if name in layout.bases and (name != "block" or layout.bases[name])
    ]
    facts = [" x ".join(counts)]
    if not layout.is_surjective:
        facts.append("some elements are held nowhere")
    else:
        facts.append(
            f"each element is held {'once' if layout.copies == 1 else f'{layout.copies} times'}"
        )
    facts += (f"{pad} unused after every {interval}" for interval, pad in _padding(type_))
    if type_.shape != layout.shape:
        facts.append("this is one whole buffer of the allocation")
    return "; ".join(facts)


def _padding(type_: ShapedType) -> tuple[tuple[int, int], ...]:
    encoding = encoding_of(type_.encoding)
    return encoding.padding if isinstance(encoding, Shared) else ()


def _pictures(layout: LinearLayout, holding: Holding | None, width: int) -> list[Line]:
    lines: list[Line] = []
    if any(layout.bases.get("warp", ())):
        lines += [[], *grid_lines(warp_grid(layout, "Warps"), width, _WARP_ROWS)]
    grid = ownership_grid(layout, "Elements", holding.element if holding else None, _WINDOW)
    return [*lines, [], *grid_lines(grid, width, _WARP_ROWS if holding else _ROWS)]


def _holders(holding: Holding, layout: LinearLayout, width: int) -> list[Line]:
    where = [describe_location(holder) for holder in holding.holders] or ["held nowhere"]
    if holding.address is not None:
        where[0] += f" (byte {holding.address})"
    if 0 < len(holding.holders) < layout.copies:
        where.append(f"and {layout.copies - len(holding.holders):,} more")
    lead = f"element {list(holding.element)}: "
    leads = [lead, *[" " * len(lead)] * (len(where) - 1)]
    pairs = zip(leads, where, strict=True)
    return [line for lead, text in pairs for line in wrapped((lead, "bold"), text, width)]


def _inference(reshaped: Reshaped, verdict: Verdict, width: int) -> list[Line]:
    sizes = spell_shape(reshaped.type.shape)
    # On one line whatever the width, so that it can be copied.
    lines: list[Line] = [
        [(f"reshaped to {sizes}:", "bold")],
        [(full_spelling(reshaped.type.encoding), "")],
        [],
    ]
    if reshaped.is_hint is not None:
        remark = "it has this layout" if reshaped.is_hint else "it is not valid for this reshape"
        lines += wrapped(("hint: ", "bold"), remark, width)
    claim = "every element stays in its thread and register, " + (
        "and none is doubled or lost" if reshaped.reorders else "in row-major order"
    )
    return lines + wrapped((f"{verdict}: ", VERDICT_STYLES[verdict]), f"{claim} (Z3)", width)

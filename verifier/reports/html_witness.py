"""Draws a finding's witness for the HTML report: its threads, its race, or its pipeline's slots."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from verifier.core.findings import Finding, Grid, Table
from verifier.encodings import NoLayoutError, layout_of
from verifier.encodings.picture import describe_location, ownership_grid
from verifier.ir.module import Op
from verifier.ir.types import TensorType
from verifier.reports.html_markup import table
from verifier.reports.snapshot_diff import snapshot_of

_GRID_WINDOW = 16


def tables_of(finding: Finding) -> str:
    """The finding's own tables, after any that its counterexample gives."""
    facts = finding.counterexample
    drawn = _race(finding, facts) or _wrong_element(finding, facts)
    return drawn + "".join(map(_table, finding.tables))


def _table(shown: Table) -> str:
    is_ring = bool(shown.rows) and all(row and row[0].startswith("slot ") for row in shown.rows)

    def style(text: str) -> str:
        uses = (use for use in ("fault", "write", "read") if use in text)
        return next(uses, "") if is_ring else ""

    rows = ([(text, style(text)) for text in row] for row in shown.rows)
    return table(shown.header, rows, "slots" if is_ring else "")


def _race(finding: Finding, facts: Mapping[str, Any]) -> str:
    """A column for each thread, with time running down."""
    match facts:
        case {"first": {"warp": _} as first, "second": {"warp": _} as second}:
            threads = [describe_location(access) for access in (first, second)]
            steps = [
                f"{'writes' if access['writes'] else 'reads'} it: {access['op']},"
                f" line {access['line']}"
                for access in (first, second)
            ]
        case {"threads": [first, second]} if len(finding.excerpts) > 2:
            threads = [_thread(finding, first), _thread(finding, second)]
            steps = [f"{e.label.removesuffix(' here')}: line {e.line}" for e in finding.excerpts]
            steps = steps[:-3:-1]  # they end with the later instruction, and then the earlier
        case _:
            return ""
    where = "".join(f"{unit} {facts[unit]}" for unit in ("byte", "cell") if unit in facts)
    earlier, later = ((step, "read" if "reads" in step else "write") for step in steps)
    rows = [
        [("first", ""), earlier, ("", "")],
        [("between", ""), *[("no barrier", "fault")] * 2],
        [("then", ""), ("", ""), later],
    ]
    return table((where, *threads), rows, "race")


def _wrong_element(finding: Finding, facts: Mapping[str, Any]) -> str:
    if not {"thread", "register", "got", "expected"} <= facts.keys():
        return ""
    holder = f"{_thread(finding, facts['thread'])}, register {facts['register']}"
    place = f"byte {facts['byte']}, for {holder}" if "byte" in facts else holder
    row = [(place, ""), (str(facts["got"]), "fault"), (str(facts["expected"]), "")]
    return table(("where", "gets", "should get"), [row], "thread")


def _thread(finding: Finding, number: int) -> str:
    module = finding.after and snapshot_of(finding.after).module
    lanes = module.attributes.get("ttg.threads-per-warp", 32) if module else 32
    return f"thread {number} (warp {number // lanes}, lane {number % lanes})"


def grids_of(finding: Finding) -> tuple[Grid, ...]:
    """The finding's own; or, for a fault of the lowering, which thread has each element."""
    facts = finding.counterexample
    element = facts.get("element") or next(iter(facts.get("elements", ())), None)
    if finding.grids or not (finding.lowered and finding.after and finding.line and element):
        return finding.grids
    op = snapshot_of(finding.after).ops.get(finding.line - finding.after.first_line)
    return tuple(_owners(op, element))[:1] if op else ()


def _owners(op: Op, element: list[int]) -> Iterator[Grid]:
    for value in (*op.results, *op.operands):
        type_ = value.type
        if not isinstance(type_, TensorType) or len(type_.shape) != len(element):
            continue
        if all(map(int.__lt__, element, type_.shape)):
            title = f"who should hold each element of {value.name}"
            with suppress(NoLayoutError):
                yield ownership_grid(layout_of(type_), title, tuple(element), _GRID_WINDOW)

"""The report as one self-contained page.

Grids and snapshots are most of its bulk. They are stored compressed, once each, and the page's
script draws them when their finding is opened.
"""

from __future__ import annotations

import hashlib
import html
import json
import zlib
from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files

from verifier.core.findings import Finding, Grid, Report
from verifier.core.wording import place
from verifier.reports.diagnostic import body, severity
from verifier.reports.html_snapshots import View, marks
from verifier.reports.html_timeline import escaped, timeline
from verifier.reports.spans import printable
from verifier.reports.summary import outcome, sections
from verifier.reports.uncovered import name_of, reason_of, uncovered_runs

_WIDTH = 130
_OPENED = 3


class _Store:
    """Compressed JSON, by number."""

    def __init__(self) -> None:
        self.blobs: list[str] = []
        self._numbers: dict[object, int] = {}

    def number(self, key: object, content: Callable[[], object]) -> int:
        number = self._numbers.setdefault(key, len(self.blobs))
        if number == len(self.blobs):
            self.blobs.append(b64encode(zlib.compress(json.dumps(content()).encode(), 3)).decode())
        return number


def render(report: Report) -> str:
    style, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    store = _Store()
    groups = {"Findings": report.findings, "Warnings": report.remarks, "Known": report.known}
    cards, number = "", 0
    for title, findings in groups.items():
        group = "".join(_card(finding, at, store) for at, finding in enumerate(findings, number))
        cards += f"<section><h2>{title}</h2>{group}</section>" if group else ""
        number += len(findings)
    summary = "".join(
        f"<h2>{title}</h2><ul>{''.join(f'<li>{escaped(item)}</li>' for item in items)}</ul>"
        for title, items in sections(report).items()
        if title != "Not covered"  # it has a section of its own, with every run
    )
    verdict = report.verdict
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>layoutcheck: {verdict}</title><style>{style}</style></head><body>
<header><h1>layoutcheck</h1><b class="tag {verdict}">{verdict}</b>
{escaped(outcome(report))}</header>
{timeline(report, [finding for findings in groups.values() for finding in findings])}
{cards}{_uncovered(report)}
<section id="summary">{summary}</section>
<script type="application/json" id="blobs">{json.dumps(store.blobs)}</script>
<script>{script}</script></body></html>
"""
    # A CI log would take `##[` for a command, should the page be printed there.
    return page.replace("##[", "##&#91;").encode("ascii", "xmlcharrefreplace").decode()


def _uncovered(report: Report) -> str:
    items = "".join(
        f"<li><b>{escaped(name_of(run))}</b>: {escaped(reason_of(run))}"
        f"<small>{escaped(place(run.file, run.line))}</small></li>"
        for run in uncovered_runs(report)
    )
    return items and f'<section id="uncovered"><h2>Not covered</h2><ul>{items}</ul></section>'


def _hash(content: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _card(finding: Finding, number: int, store: _Store) -> str:
    kind = severity(finding)
    facts = (
        finding.function,
        finding.pass_name,
        finding.python or place(finding.file, finding.line),
    )
    grids = "".join(
        f'<figure data-grid="{_stored_grid(grid, store)}"></figure>' for grid in finding.grids
    )
    return (
        f'<details id="finding-{number}"{" open" * (number < _OPENED)}>'
        f'<summary><b class="tag {kind}">{kind}</b><span>{escaped(finding.message)}'
        f"<small>{' · '.join(escaped(f) for f in (finding.rule, *facts) if f)}</small></span>"
        f'</summary><pre>{_text(finding)}</pre><div class="grids">{grids}</div>'
        f"{_snapshots(finding, store)}</details>\n"
    )


def _text(finding: Finding) -> str:
    def span(text: str, style: str) -> str:
        return f'<span class="{style}">{escaped(text)}</span>' if style else escaped(text)

    return "\n".join("".join(span(*part) for part in line) for line in body(finding, _WIDTH))


def _stored_grid(grid: Grid, store: _Store) -> int:
    return store.number(
        grid,
        lambda: {
            "title": printable(grid.title),
            "legend": printable(grid.legend),
            "origin": grid.origin,
            "marked": grid.marked,
            "rows": [[(cell.text, cell.tone, cell.detail) for cell in row] for row in grid.rows],
        },
    )


def _snapshots(finding: Finding, store: _Store) -> str:
    if finding.after is None:
        return ""
    view = View.of(finding, finding.after)
    marked = html.escape(json.dumps([marks(view.before, finding), marks(view.after, finding)]))
    blamed = escaped(finding.pass_name or "")
    titles = f"<b>before {blamed}</b><b>after {blamed}</b>" if view.before else "<b>module</b>"
    return (
        f'<div class="snapshots{" pair" * bool(view.before)}" data-marks="{marked}"'
        f' data-rows="{store.number(view, view.rows)}"><div class="titles">{titles}</div></div>'
    )

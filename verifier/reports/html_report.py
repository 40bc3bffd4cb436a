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
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.resources import files

from verifier.core.findings import Finding, Grid, Report
from verifier.core.wording import place
from verifier.driver.faults_by_config import faults
from verifier.reports.config_tables import each_with_configs
from verifier.reports.diagnostic import remark_on, severity, underlined
from verifier.reports.html_markup import escaped, facets, prose
from verifier.reports.html_snapshots import Panel, marks, panels_of
from verifier.reports.html_timeline import Timeline
from verifier.reports.html_witness import grids_of, tables_of
from verifier.reports.spans import printable
from verifier.reports.summary import outcome, sections
from verifier.reports.uncovered import name_of, reason_of, uncovered_runs

_MOST_LETTERS = 400  # of an excerpt, on each side of its mark
_REPEATS = "The same faults in other configs"
_OPENED = 3
# The script fills in the choices, from the items on the page.
_FILTER = """<form id="filter" role="search" hidden>
<label>Kernel <select name="kernel"></select></label>
<label>Pass <select name="pass"></select></label>
<label>Verdict <select name="verdict"></select></label>
<label>File <input name="file" type="search"></label>
<button type="reset">Show all</button><output></output></form>"""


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
        "".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)
        for names in (["page.css"], ["page.js", "page_grids.js", "page_navigation.js"])
    )
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    store = _Store()
    findings = [*each_with_configs(report), *report.remarks, *report.known]
    timeline = Timeline(report, findings)
    groups: dict[str, str] = defaultdict(str)
    for number, (finding, title) in enumerate(zip(findings, _titles(report), strict=True)):
        is_open = number < _OPENED and title != _REPEATS
        groups[title] += _card(finding, number, timeline.kernel_of(number), is_open, store)
    cards = "".join(
        f'<section class="listing"><h2>{title}</h2>{group}</section>'
        for title, group in groups.items()
    )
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
{_FILTER}
{timeline.render()}
{cards}{_uncovered(report)}
<section id="summary">{summary}</section>
<script type="application/json" id="blobs">{json.dumps(store.blobs)}</script>
<script>{script}</script></body></html>
"""
    # A CI log would take `##[` for a command, should the page be printed there.
    return page.replace("##[", "##&#91;").encode("ascii", "xmlcharrefreplace").decode()


def _titles(report: Report) -> list[str]:
    """The section of each finding, warning and known finding."""
    repeats = {id(finding) for fault in faults(report) for finding in fault.findings[1:]}
    titles = [_REPEATS if id(finding) in repeats else "Findings" for finding in report.findings]
    return titles + ["Warnings"] * len(report.remarks) + ["Known"] * len(report.known)


def _uncovered(report: Report) -> str:
    items = "".join(
        f'<li id="uncovered-{number}" tabindex="-1"'
        f"{facets(kernel=run.kernel, file=run.file, verdict=run.values, **{'pass': run.name})}>"
        f"<b>{escaped(name_of(run))}</b>: {escaped(reason_of(run))}"
        f"<small>{escaped(place(run.file, run.line))}</small></li>"
        for number, run in enumerate(uncovered_runs(report))
    )
    section = '<section id="uncovered" class="listing"><h2>Not covered</h2>'
    return items and f"{section}<ul>{items}</ul></section>"


def _hash(content: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _card(finding: Finding, number: int, kernel: str | None, is_open: bool, store: _Store) -> str:
    kind, views = severity(finding), list(panels_of(finding))
    where = (finding.test, finding.python, place(finding.file, finding.line))
    facts = (finding.rule, finding.function, finding.config, finding.pass_name, *where)
    known_by = facets(kernel=kernel, file=finding.file, verdict=kind, **{"pass": finding.pass_name})
    grids = "".join(
        f'<figure data-grid="{_stored_grid(grid, store)}"></figure>' for grid in grids_of(finding)
    )
    remarks = [*(("note", note) for note in finding.notes), ("help", finding.help)]
    notes = "".join(f"<p><b>{name}:</b> {prose(text)}</p>" for name, text in remarks if text)
    return (
        f'<details id="finding-{number}"{" open" * is_open}{known_by}>'
        f'<summary><b class="tag {kind}">{kind}</b><span>{escaped(finding.message)}'
        f"<small>{' · '.join(escaped(fact) for fact in facts if fact)}</small></span>"
        f'<a class="link" href="#finding-{number}" aria-label="Link to this finding">link</a>'
        f'</summary><div class="excerpts">{"".join(_excerpts(finding, views))}</div>'
        f'<div class="tables">{tables_of(finding)}</div>'
        f'<div class="grids">{grids}</div><div class="notes">{notes}</div>'
        f"{''.join(_snapshots(finding, view, store) for view in views)}</details>\n"
    )


def _excerpts(finding: Finding, views: list[Panel]) -> Iterator[str]:
    """The lines that a finding is about. A line's number leads to it in the snapshots."""
    shown = {
        (source.file, line)
        for view in views
        for source in (view.before, view.after)
        if source
        for line in marks(source, finding)
    }
    for excerpt in finding.excerpts:
        text, mark = underlined(excerpt)
        start, end = max(mark.start - _MOST_LETTERS, 0), mark.stop + _MOST_LETTERS
        head = "..." * (start > 0) + text[start : mark.start]
        tail = text[mark.stop : end] + "..." * (end < len(text))
        number = str(excerpt.line)
        if (excerpt.file, excerpt.line) in shown:
            number = (
                f'<button data-line="{escaped(excerpt.file)}:{number}"'
                f' title="Show this line in the snapshot">{number}</button>'
            )
        elsewhere = f"<small>in {escaped(excerpt.file)}</small>" * (excerpt.file != finding.file)
        yield (
            f'<div class="excerpt"><i>{number}</i><code>{escaped(head)}'
            f"<mark>{escaped(text[mark.start : mark.stop])}</mark>{escaped(tail)}"
            f"<em>{escaped(remark_on(excerpt, finding))}</em>{elsewhere}</code></div>"
        )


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


def _snapshots(finding: Finding, view: Panel, store: _Store) -> str:
    sources = view.before, view.after
    marked = html.escape(json.dumps([marks(source, finding) for source in sources]))
    names = html.escape(json.dumps([source and printable(source.file) for source in sources]))
    if view.before:
        sides = ["before", "after"]
    elif finding.lowered:
        sides = ["after" if view.is_lowered else "before"]
    else:
        sides = ["after" if finding.pass_name else "module"]
    titles = "".join(f"<b>{side} {escaped(finding.pass_name or '')}</b>" for side in sides)
    return (
        f'<div class="snapshots{" pair" * bool(view.before)}" data-marks="{marked}"'
        f' data-files="{names}" data-rows="{store.number(view, view.rows)}">'
        f'<div class="titles">{titles}</div></div>'
    )

"""The one way in which users' text enters the HTML report."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable

from verifier.reports.spans import printable


def escaped(text: object) -> str:
    return html.escape(printable(str(text)))


def prose(text: str) -> str:
    """Escaped text, with what stands in backticks as code."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", escaped(text))


def facets(**values: str | None) -> str:
    """The attributes by which the page's filter knows an item, such as `data-kernel`."""
    return "".join(f' data-{name}="{escaped(value)}"' for name, value in values.items() if value)


def table(header: Iterable[str], rows: Iterable[Iterable[tuple[str, str]]], kind: str = "") -> str:
    """Each cell is its text and its class. A wide table scrolls by itself."""
    head = "".join(f"<th>{escaped(name)}</th>" for name in header)
    body = "".join(
        "<tr>"
        + "".join(f'<td class="{style}">{escaped(text)}</td>' for text, style in row)
        + "</tr>"
        for row in rows
    )
    return f'<div class="table {kind}"><table><tr>{head}</tr>{body}</table></div>'

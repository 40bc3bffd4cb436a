"""The report formats. Each is the `render` of the module `NAME_report`, imported on use."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verifier.core.findings import Report

# With the file name suffixes that stand for each.
FORMATS = {
    "text": (),
    "json": (".json",),
    "sarif": (".sarif", ".json"),
    "junit": (".xml",),
    "github": (),
    "markdown": (".md",),
    "html": (".html", ".htm"),
}


def render(report: Report, format: str = "text") -> str:
    """The report as text, json, sarif, junit, github, markdown or html."""
    if format not in FORMATS:
        raise ValueError(f"no format is named {format!r}; there are {', '.join(FORMATS)}")
    text: str = import_module(f"verifier.reports.{format}_report").render(report)
    return text

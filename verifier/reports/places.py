"""Where a code host should pin a finding."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from verifier.findings import Finding


class Place(NamedTuple):
    """`path` is relative to the working directory if it lies below it, as code hosts need."""

    path: Path
    line: int | None

    @staticmethod
    def of(file: str, line: int | None) -> Place:
        path, here = Path(os.path.abspath(file)), Path.cwd()
        return Place(path.relative_to(here) if path.is_relative_to(here) else path, line or None)


def anchor(finding: Finding) -> Place | None:
    """The kernel's line if that is in this checkout, since logs seldom are; or else the IR's."""
    if python := finding.python:
        place = Place.of(python.file, python.line)
        if not place.path.is_absolute() and os.path.isfile(place.path):
            return place
    return Place.of(finding.file, finding.line) if finding.file else None

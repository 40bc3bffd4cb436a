"""Where a code host should pin a finding."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from verifier.core.findings import Finding


class FileLine(NamedTuple):
    """A line of a file.

    `path` is relative to the repository's root if it lies below it, as code hosts need.
    """

    path: Path
    line: int | None


class Checkout:
    """The repository that holds the working directory; outside of one, that directory itself."""

    def __init__(self) -> None:
        here = Path.cwd()
        folders = [here, *here.parents]
        workspace = os.environ.get("GITHUB_WORKSPACE")
        job = [f for f in folders if workspace and str(f) == os.path.realpath(workspace)]
        # A job's own repository comes before a submodule. On a runner without git it has no `.git`.
        roots = (folder for folder in job + folders if os.path.exists(folder / ".git"))
        self._root = next(roots, job[0] if job else here)
        self._paths: dict[str, Path] = {}

    def place(self, file: str, line: int | None) -> FileLine:
        if file not in self._paths:
            # A link may lead into the checkout, or out of it.
            paths = [Path(os.path.realpath(file))] if os.path.exists(file) else []
            paths.append(Path(os.path.abspath(file)))
            inside = (p.relative_to(self._root) for p in paths if p.is_relative_to(self._root))
            self._paths[file] = next(inside, paths[-1])
        return FileLine(self._paths[file], line or None)

    def anchor(self, finding: Finding) -> FileLine | None:
        """The kernel's line if that is in this checkout, as logs seldom are; else the IR's."""
        if python := finding.python:
            for file in (python.file, os.path.join(self._root, python.file)):
                if os.path.isfile(file):
                    place = self.place(file, python.line)
                    if not place.path.is_absolute():
                        return place
        return self.place(finding.file, finding.line) if finding.file else None

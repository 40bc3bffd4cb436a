"""The `expected-error` annotations of a lit file, which mark IR that is invalid on purpose."""

from __future__ import annotations

import re

from verifier.core.source import Source

_ANNOTATION = re.compile(r"//.*?\bexpected-error(?:-re)? *(?:@([+-]\d{1,9}|above|below))? *\{\{")


def lines_expecting_errors(source: Source) -> list[int]:
    """The lines of the text, counted from 0, at which MLIR would look for an error."""
    if "expected-error" not in source.text:
        return []
    lines, found = source.lines, []
    for number, line in enumerate(lines):
        if (annotation := _ANNOTATION.search(line)) is None:
            continue
        step = {"above": -1, "below": 1}.get(annotation[1])
        target = number + (step or int(annotation[1] or 0))
        while step and 0 <= target < len(lines) and lines[target].lstrip().startswith("//"):
            target += step
        found.append(target)
    return found

"""Excerpts of lines that many findings share, such as the head of a loop with a thousand values."""

from __future__ import annotations

import re
from dataclasses import replace

from verifier.core.findings import Excerpt
from verifier.core.source import Source

_NAME = re.compile(r"%[\w$.-]+(?:#\d+)?")
_LONGEST_LINE = 2000
_PART = 200


class Excerpts:
    """Reads each line once, and cuts a long one down to its start and the value in question.

    Quoting all of it for each of its values would make the report's size quadratic.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._whole: dict[int, Excerpt] = {}
        self._names: dict[int, dict[str, int]] = {}

    def of(self, line: int, label: str, underline: str) -> Excerpt:
        if line not in self._whole:
            self._whole[line] = Excerpt.of(self._source, line)
        whole = self._whole[line]
        text = whole.text if len(whole.text) <= _LONGEST_LINE else self._cut(line, underline)
        return replace(whole, text=text, label=label, underline=underline)

    def _cut(self, line: int, name: str) -> str:
        text = self._whole[line].text
        if line not in self._names:
            self._names[line] = {m[0]: m.start() for m in reversed(list(_NAME.finditer(text)))}
        start = self._names[line].get(name, 0)
        if start < _PART:
            return f"{text[: start + _PART]} ..."
        # The start ends before a value's name, and so not inside a location.
        head = text[:_PART].rpartition("%")[0] or text[:_PART]
        return f"{head}... {text[start : start + _PART]}" + " ..." * (start + _PART < len(text))

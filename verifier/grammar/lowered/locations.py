"""Tells whether two snapshots give their ops the same location. They number aliases differently."""

from __future__ import annotations

import re

from verifier.core.source import Source

_ALIAS = re.compile(r"#loc\d*")


class Locations(dict[str, int]):
    """From the text inside a `loc(...)` to a number. Snapshots that share `numbers` agree."""

    def __init__(self, source: Source, numbers: dict[str, int]) -> None:
        self._numbers = numbers
        # An alias is defined before any alias that uses it.
        for alias, text in source.location_aliases.items():
            self[alias] = self[text]

    def __missing__(self, text: str) -> int:
        plain = _ALIAS.sub(lambda alias: f"<{self.get(alias[0])}>", text)
        self[text] = self._numbers.setdefault(plain, len(self._numbers))
        return self[text]

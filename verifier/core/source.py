"""The text that a module was read from. It is looked at again only for a finding."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

# An escaped quote opens nothing, or a string that is never closed would be scanned from each.
STRING = r'"(?<!\\")(?>(?:[^"\\\n]++|\\.)*)"'
_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$]+) *= *loc\((.*)\)[ \t]*$", re.MULTILINE)
_PLACE_OR_ALIAS = re.compile(rf"({STRING})(?::(\d+):(\d+))?|(#[\w$]+)")
_TRITON_LIBRARY = re.compile(r"(^|/)triton/(experimental/gluon/)?language/")
_STRAY_BYTES = {0xDC00 + byte: f"\ufffd{byte:02X}" for byte in range(0x80, 0x100)}
_STRAY_BYTES[0xFFFD] = "\ufffd\ufffd"  # or a real one, before two digits, would read as a byte
_MOST_FRAMES = 200  # the innermost come first


@dataclass(frozen=True)
class PythonLine:
    """A place in a kernel's Python source."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(eq=False)
class Source:
    """The text of one snapshot or module.

    Lines in the IR count from 0 within `text`, which starts at `first_line` of `file`.
    """

    file: str
    text: str
    first_line: int = 1

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def location_aliases(self) -> dict[str, str]:
        return dict(_LOCATION_ALIAS.findall(self.text))

    def python_line(self, line: int) -> PythonLine | None:
        """Where the op on `line` comes from: the innermost frame outside Triton's own library."""
        places = self._places(self.location_text(line))
        own = [place for place in places if not is_triton_library(place.file)]
        return next(iter(own or places), None)

    def location_text(self, line: int) -> str:
        """What follows `loc(` for the op on `line`, the closing bracket included."""
        # An op with regions has its location after its last closing brace.
        depth = 0
        for number in range(line, len(self.lines)):
            text = self.lines[number].strip()
            depth += text.endswith("{") - text.startswith("}")
            if depth <= 0:
                return text.partition(" loc(")[2]
        return ""

    def _places(self, location: str) -> list[PythonLine]:
        places = []
        seen: set[str] = set()
        pending = _PLACE_OR_ALIAS.findall(location)[::-1]
        while pending and len(seen) < _MOST_FRAMES:
            file, line, column, alias = pending.pop()
            if line:
                places.append(PythonLine(unescape(file[1:-1]), int(line[:9]), int(column[:9])))
            elif alias in self.location_aliases and alias not in seen:
                seen.add(alias)
                pending += _PLACE_OR_ALIAS.findall(self.location_aliases[alias])[::-1]
        return places


def is_triton_library(file: str) -> bool:
    return _TRITON_LIBRARY.search(file) is not None


def unescape(text: str) -> str:
    """The contents of an MLIR string, which spells other bytes than ASCII as `\\C3\\A9`.

    A byte that is not UTF-8 keeps its digits after the replacement character, so two such differ.
    """

    def byte(escape: re.Match[bytes]) -> bytes:
        if escape[1]:
            return bytes.fromhex(escape[1].decode())
        return {b"n": b"\n", b"t": b"\t"}.get(escape[2], escape[2])

    data = re.sub(rb"\\(?:([0-9A-Fa-f]{2})|(.))", byte, text.encode())
    return data.decode(errors="surrogateescape").translate(_STRAY_BYTES)

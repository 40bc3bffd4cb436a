"""Takes off what terminals, CI services and launchers put on each line of a log.

Prefixes are learnt from the dumps' headers. Where one names a process, as `[rank1]: ` does, each
process gets a stream of its own, since their lines interleave.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PROCESS = re.compile(r"(?:rank|pid|default|gw|worker)[ =_-]?\d+|^\s*\d+: ", re.IGNORECASE)
_LANDMARKS = ("// -----// IR Dump", "module attributes {", "module {")
_MOST_PREFIXES = 32
_LONGEST_PREFIX = 200


class Untangler:
    def __init__(self) -> None:
        self._prefix: re.Pattern[str] | None = None
        self._patterns: list[str] = []
        self._names_a_process = self._is_log = False

    def runs(self, block: str) -> Iterator[tuple[str, int, str]]:
        """Each run of lines of one process: the process, how many lines are above it, its text."""
        if "\x1b" in block:
            block = _COLOUR.sub("", block)
        for at in self._landmarks(block):
            self._learn(block, at)
        if self._prefix is None or not self._names_a_process:
            yield "", 0, self._prefix.sub("", block) if self._prefix else block
            return
        above = 0
        for process, run in groupby(_lines(self._prefix, block), key=itemgetter(0)):
            lines = [line for _, line in run]
            yield process, above, "".join(lines)
            above += len(lines)

    def _landmarks(self, block: str) -> list[int]:
        """Where the headers are, or else the modules. A clean log is not searched through."""
        for landmark in _LANDMARKS[:1] if self._is_log else _LANDMARKS:
            # One character is found much faster than a string, and lowered IR has few slashes.
            if landmark[0] in block and (first := block.find(landmark)) >= 0:
                self._is_log |= landmark == _LANDMARKS[0]
                ends = (first, block.rfind(landmark))
                if self._prefix is None and all(at == 0 or block[at - 1] == "\n" for at in ends):
                    return []
                return [found.start() for found in re.finditer(re.escape(landmark), block)]
        return []

    def _learn(self, block: str, at: int) -> None:
        prefix = block[max(at - _LONGEST_PREFIX - 1, 0) : at].rpartition("\n")[2]
        if not prefix.strip() or "//" in prefix or len(prefix) > _LONGEST_PREFIX:
            return
        if len(self._patterns) == _MOST_PREFIXES or (
            self._prefix is not None and not self._prefix.sub("", prefix).strip()
        ):
            return
        literals = map(re.escape, re.split(r" *\d+", prefix.rstrip()))
        pattern = r" *\d+".join(literals)
        # pytest's progress dots also stand before a header, but not on the line after it.
        if re.compile(pattern).match(block, block.find("\n", at) + 1 or len(block)):
            self._patterns = sorted({*self._patterns, pattern}, key=lambda p: (-len(p), p))
            self._prefix = re.compile(rf"^(?:{'|'.join(self._patterns)})[ \t]?", re.MULTILINE)
            self._names_a_process |= bool(_PROCESS.search(prefix))


def _lines(prefixes: re.Pattern[str], block: str) -> Iterator[tuple[str, str]]:
    for line in io.StringIO(block, newline="\n"):
        prefix = prefixes.match(line)
        yield (_process_in(prefix[0]), line[prefix.end() :]) if prefix else ("", line)


@lru_cache(maxsize=256)
def _process_in(prefix: str) -> str:
    return " ".join(_PROCESS.findall(prefix)).strip()

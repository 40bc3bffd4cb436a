"""Takes off what terminals, CI services and launchers put on each line of a log.

The prefix is learnt from a dump's header. Where it names a process, as `[rank1]: ` does, each
process gets a stream of its own, since their lines interleave.
"""

from __future__ import annotations

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PROCESS = re.compile(r"(?:rank|pid|default|gw|worker)[ =_-]?\d+|^\s*\d+: ", re.IGNORECASE)
_LANDMARKS = ("// -----// IR Dump", "module attributes {")
_LONGEST_PREFIX = 200


class Untangler:
    def __init__(self) -> None:
        self._prefix: re.Pattern[str] | None = None
        self._names_a_process = False

    def streams(self, block: str) -> dict[str, str]:
        """Each stream's part of the block. Other streams' lines are blank, to keep line numbers."""
        if "\x1b" in block:
            block = _COLOUR.sub("", block)
        if self._prefix is None:
            self._learn(block)
        if self._prefix is None:
            return {"": block}
        if not self._names_a_process:
            return {"": self._prefix.sub("", block)}
        lines = block.split("\n")
        streams: dict[str, list[str]] = {}
        for number, line in enumerate(lines):
            prefix = self._prefix.match(line)
            process = " ".join(_PROCESS.findall(prefix[0])).strip() if prefix else ""
            if process not in streams:
                streams[process] = [""] * len(lines)
            streams[process][number] = line[prefix.end() :] if prefix else line
        return {process: "\n".join(own) for process, own in streams.items()}

    def _learn(self, block: str) -> None:
        at = next((at for landmark in _LANDMARKS if (at := block.find(landmark)) >= 0), 0)
        prefix = block[block.rfind("\n", 0, at) + 1 : at]
        if not prefix.strip() or "//" in prefix or len(prefix) > _LONGEST_PREFIX:
            return
        literals = map(re.escape, re.split(r" *\d+", prefix.rstrip()))
        pattern = re.compile("^" + r" *\d+".join(literals) + r"[ \t]?", re.MULTILINE)
        # pytest's progress dots also stand before a header, but not on the line after it.
        if pattern.match(block, block.find("\n", at) + 1):
            self._prefix, self._names_a_process = pattern, bool(_PROCESS.search(prefix))

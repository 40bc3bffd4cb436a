"""Puts together the lines that an MPI launcher has cut up.

MLIR prints a line in many writes. Open MPI 4 and MPICH tag whatever they have read so far, so a tag
can stand anywhere in a line, and the rest of the line can come after another rank's output:

    [0] %1 = arith.[1] #loc = [0] addi %0, %0 : i32     becomes     [0] %1 = arith.addi %0, %0 : i32
"""

from __future__ import annotations

import re

_OPEN_MPI = re.compile(r"(\[\d+,\d+\]<std(?:out|err)>:)")
_MPICH = re.compile(r"(\[\d+\] )")
_MPICH_LINE = re.compile(r"\n(\[\d+\] )")
_TAKES_AN_OFFSET = re.compile(r"(?:slice|subview) %[\w.$#-]+ ?$")  # as in `subslice %0[0] : ...`


class MpiLineJoiner:
    """Puts together the lines of each rank that an MPI launcher has cut."""

    def __init__(self) -> None:
        self._unfinished: dict[str, str] = {}
        self._ranks: set[str] = set()

    def whole_lines(self, block: str) -> str:
        """The block with its lines put together, each under the tag of the rank that ended it."""
        if "]<std" in block:
            return "\n".join([self._joined(_OPEN_MPI.split(line)) for line in block.split("\n")])
        ranks = _MPICH_LINE.findall(f"\n{block}") if "\n[" in block or block[:1] == "[" else ()
        if not ranks:
            return block
        self._ranks.update(ranks)
        return "\n".join(
            self._joined(_MPICH.split(line), may_be_ir=True) if _MPICH.match(line) else line
            for line in block.split("\n")
        )

    def _joined(self, parts: list[str], may_be_ir: bool = False) -> str:
        """The line that ends here. `parts` are its lead, and then tags and fragments in turn."""
        if len(parts) == 1:
            return parts[0]
        rank, text = parts[1], self._unfinished.pop(parts[1], "") + parts[2]
        for tag, fragment in zip(parts[3::2], parts[4::2], strict=True):
            if may_be_ir and (tag not in self._ranks or _TAKES_AN_OFFSET.search(text[-200:])):
                text += tag + fragment
            else:
                self._unfinished[rank] = text
                rank, text = tag, self._unfinished.pop(tag, "") + fragment
        return parts[0] + rank + text

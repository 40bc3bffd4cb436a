"""Takes off what terminals, CI services and launchers put on each line of a log.

Prefixes are learnt from the dumps' headers. A prefix has parts that change from line to line, such
as a timestamp or a line number, and a name, which is all the rest:

    2026-01-02T10:00:07Z train-1  | #blocked = ...
    timestamp            name

Each name stands for a process and gets a stream of its own, since their lines interleave.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from verifier.grammar.logs.landmarks import HEADER, MODULE_OPENINGS, OPENS_A_DUMP
from verifier.grammar.logs.mpi_lines import MpiLineJoiner
from verifier.ops.families.control import TRITON_FUNC

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LANDMARKS = (HEADER, *MODULE_OPENINGS)
_CALENDAR = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M)"
_PIECE = re.compile(
    rf"""(?P<calendar>\b{_CALENDAR}\b)
    |(?P<address>\ *\d+(?:\.\d+){{3}}\b)
    |(?P<timestamp>\ *(?:
        \d{{4}}[-/]\d\d[-/]\d\dT? | \d{{8}}[-T_]\d{{4,}}              # 2027-01-02, 20270102-1326
        | (?:\d\d?[-/]\d\d(?:[-/]\d+)? | \b[DIWEF]\d{{4}})(?=\ \d\d?:)  # 01/02 or I0102, and a time
        | \d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?!\d)(?:[-+]\d\d:?\d\d)?   # 13:26:07.5+01:00
        | (?<![\w.-])\d+(?:\.\d+|(?=[mun]?s\b)) | (?<!\w)\d{{9,}}     # 7.5, 20ms, Unix time
    ))
    |(?P<number>
        (?<=[^\W\d])\d+ | (?<=\w[-_=\#@/.])\d+                        # gw0, train-1, pid=81
        | (?i:(?<=rank)|(?<=pid)|(?<=worker)):?\ +\d+                 # rank 3
        | (?<=[\[(<,\#])\ *\d+ | ^\ *\d+(?=:\ |\|\w) | \ *\d+(?=:\ $)  # [1,0], 3:
    )
    |(?P<counter>\ *\d+)
    |(?P<spaces>\ +)
    |.""",
    re.VERBOSE,
)
_NUMBER = r" *\d+"
_MOST_PREFIXES = 128
_LONGEST_PREFIX = 200
_LOOK_AHEAD = 2**18


class PrefixStripper:
    """Learns the prefixes of one log, block by block, and takes them off."""

    def __init__(self) -> None:
        self._prefix: re.Pattern[str] | None = None
        self._patterns: list[str] = []
        self._is_log = False
        self._joiner = MpiLineJoiner()

    def by_process(self, block: str) -> Iterator[tuple[str, int, str]]:
        """Each run of lines from one process: its name, its offset in lines, its bare text."""
        if "\x1b" in block:
            block = _COLOUR.sub("", block)
        block = self._joiner.whole_lines(block)
        for at in self._landmarks(block):
            self._learn(block, at)
        if self._prefix is None or not self._prefix.groups:
            yield "", 0, self._prefix.sub("", block) if self._prefix else block
            return
        above = 0
        for process, run in groupby(_lines(self._prefix, block), key=itemgetter(0)):
            lines = [line for _, line in run]
            yield process, above, "".join(lines)
            above += len(lines)

    def _landmarks(self, block: str) -> list[int]:
        """The offsets of the headers, or else of the modules. Empty for a log with no prefix."""
        for landmark in _LANDMARKS[:1] if self._is_log else _LANDMARKS:
            # One character is found much faster than a string, and lowered IR has few slashes.
            if landmark[0] in block and (first := block.find(landmark)) >= 0:
                self._is_log |= landmark == HEADER
                ends = (first, block.rfind(landmark))
                if self._prefix is None and all(at == 0 or block[at - 1] == "\n" for at in ends):
                    return []
                return [found.start() for found in re.finditer(re.escape(landmark), block)]
        return []

    def _learn(self, block: str, at: int) -> None:
        """Learn what stands before the header or module at `at`, if it is a new prefix."""
        prefix = block[max(at - _LONGEST_PREFIX - 1, 0) : at].rpartition("\n")[2]
        if not prefix.strip() or "//" in prefix or len(prefix) > _LONGEST_PREFIX:
            return
        if len(self._patterns) == _MOST_PREFIXES or (
            self._prefix is not None and not self._prefix.sub("", prefix).strip()
        ):
            return
        pieces = _pieces(prefix)
        below = block.find("\n", at) + 1 or len(block)
        following = block[below : below + _LOOK_AHEAD]
        if not _is_on_every_line(pieces, following):
            return
        is_numbered = any(kind in ("number", "address") for kind, _ in pieces)
        if is_numbered and _counts_lines(_pattern(pieces), following):
            pieces, is_numbered = [("counter" if k == "number" else k, t) for k, t in pieces], False
        # Until a second name is seen, one with no number needs no stream apart.
        self._patterns.append(_pattern(pieces, is_named=is_numbered or bool(self._patterns)))
        longest_first = sorted(self._patterns, key=lambda p: (-len(re.sub("[()]", "", p)), p))
        self._prefix = re.compile(rf"^(?:{'|'.join(longest_first)})[ \t]?", re.MULTILINE)


def _pieces(prefix: str) -> list[tuple[str, str]]:
    """Each piece's kind, which is the name of its group in `_PIECE`, and its text."""
    found = [(piece.lastgroup or "text", piece[0]) for piece in _PIECE.finditer(prefix)]
    return found[:-1] if found[-1][1].isspace() else found


def _pattern(pieces: list[tuple[str, str]], is_named: bool = True) -> str:
    """A regex for prefixes of this shape. If `is_named`, its groups capture the process's name."""
    parts = []
    for changes, run in groupby(pieces, lambda p: p[0] in ("calendar", "timestamp", "counter")):
        part = "".join(_piece_pattern(*piece) for piece in run)
        parts.append(f"({part})" if is_named and not changes else part)
    return "".join(parts)


def _piece_pattern(kind: str, text: str) -> str:
    if kind in ("calendar", "spaces"):
        return _CALENDAR if kind == "calendar" else " +"
    return _NUMBER.join(map(re.escape, re.split(_NUMBER, text)))


def _is_on_every_line(pieces: list[tuple[str, str]], following: str) -> bool:
    """Whether the `following` lines have the prefix too, as pytest's progress dots do not.

    The next line may be another process's: it then has the same shape, or the dump comes later.
    """
    pattern = _pattern(pieces, is_named=False)
    if re.match(pattern, following) or re.search(rf"\n{pattern}\s*{OPENS_A_DUMP}", following):
        return True
    prefix = "".join(text for _, text in pieces)
    return prefix[-1] in "|:])>" and _shape(following[: 2 * _LONGEST_PREFIX]).startswith(
        _shape(prefix)
    )


def _shape(text: str) -> str:
    return re.sub(r"[\w.-]+", "w", text).replace(" ", "")


def _counts_lines(pattern: str, following: str) -> bool:
    """Whether the prefix's number is a line number: new on each line, down to a `tt.func`."""
    names: set[tuple[str, ...]] = set()
    for line in re.finditer(rf"(?m)^{pattern}(.*)", following):
        if (name := line.groups()[:-1]) in names:
            break
        if names and TRITON_FUNC.name in line.groups()[-1]:
            return True
        names.add(name)
    return False


def _lines(prefixes: re.Pattern[str], block: str) -> Iterator[tuple[str, str]]:
    for line in io.StringIO(block, newline="\n"):
        if prefix := prefixes.match(line):
            yield "".join(prefix.groups("")).replace(" ", ""), line[prefix.end() :]
        else:
            yield "", line

"""Cuts a stream at each dump's header, and a lit file at each `// -----`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from verifier.core import limits
from verifier.core.source import Source
from verifier.grammar.logs.marks import ENDED
from verifier.grammar.logs.quotations import without_quotations
from verifier.grammar.lowered.struct_types import with_short_structs
from verifier.ops.families.control import FUNC_FUNC, LLVM_FUNC, MODULE, TRITON_FUNC
from verifier.targets import TARGETS

_CUT = re.compile(r"//(?: -----// (.*)| -----[ \t]*$|--- \S+$)", re.MULTILINE)
_HEADER = re.compile(r"IR Dump (Before|After) (.+?)( Failed)?(?:: | \((?!'))([^\s{)]*)")
_FUNCTION = re.compile(r"""operation: @"?(.*?)"?\) //""")
_KERNEL = re.compile(rf'{TRITON_FUNC.regex} (?:public )?@(?:"([^"\n]*)"|([\w.$-]+))')
_MODULE_LINE = re.compile(rf'\n(?:module (?:\{{|@|attributes )|"{MODULE.regex}"\()')
_HEADER_REMAINS = r"(?m)^.{0,12}(?:-----//.*(?:IR Dump (?!//)|operation)|IR Dump .*//----- //)"
_FUNCTION_OF_ASSERTION = re.compile(r"(:\d+: ).*(?=Assertion `)")
_OTHER_FUNCTIONS = TRITON_FUNC.name, f"{FUNC_FUNC.name} ", f'"{FUNC_FUNC.name}"('
_LONGEST_LLVM_HELPERS = 100_000  # characters of llvm.func that may stand above a tt.func
_KEPT_OF_LOWERED = 2**20  # such a module can be tens of megabytes, and only its two ends are read
_FAILURES = (
    "Failures have been detected",
    "PassManager::run failed",
    "Assertion `",
    "LLVM ERROR",
    "UNREACHABLE executed",
    "Fatal Python error",
    "Segmentation fault",
    "errors.MLIRCompilationError",
    ENDED,
)
# These follow a failure of any kind, or are IR.
_NO_COMPLAINTS = (*_FAILURES[:2], "A signal was caught", "loc(#")
_COMPLAINT = re.compile(
    rf"(?:(?<=error: )|Assertion `|LLVM ERROR|UNREACHABLE executed|what\(\): |(?<={ENDED})).*"
)
_ASSERTION = re.compile(r"([\w.]+):\d+: .*(Assertion `.*)")

Kind = Literal["plain", "before", "after", "internal"]


class HeaderlessModule(NamedTuple):
    """A module below a dump's own. It `is_introduced` if a line ending in a colon precedes it."""

    source: Source
    line: int
    is_introduced: bool


@dataclass(eq=False)
class Section:
    """The text under one header, or a `plain` one under none. `name` is the pass's flag name.

    `function` is the one that a function pass ran on, where the header names it.
    """

    kind: Kind
    name: str
    source: Source
    failed: bool = False
    is_oversized: bool = False
    is_lowered: bool = False
    function: str | None = None
    is_abridged: bool = False  # a lowered module so large that its body was not kept
    may_start_compile: bool = False  # or it may be the previous pass's output: nothing shows which

    @property
    def is_whole(self) -> bool:
        """Whether the text goes on to the end of a module."""
        return "\n}" in self.source.text

    @property
    def header_line(self) -> int:
        return max(self.source.first_line - 1, 1)

    @cached_property
    def kernel(self) -> str | None:
        found = _KERNEL.search(self.source.text)
        return found[1] or found[2] if found else None

    def headerless_modules(self) -> Iterator[HeaderlessModule]:
        """The modules after the first, but for lowered ones and a failed compile's reproducer."""
        text, line, counted = self.source.text, self.source.first_line, 0
        first_end = text.find("\n}")
        if first_end < 0 or text.find("module", first_end) < 0:
            return
        starts = [found.start() for found in _MODULE_LINE.finditer(text, first_end)]
        # Each takes the text from the previous one's last line on, for that holds its aliases.
        begins = [
            text.find("\n", max(text.rfind("\n}", above, start) + 1, above + 1))
            for above, start in zip([0, *starts], starts, strict=False)
        ]
        for begin, start, end in zip(begins, starts, [*starts[1:], len(text)], strict=False):
            own, lead = text[begin:end], text[begin:start]
            line, counted = line + text.count("\n", counted, begin), begin
            if "mlir_reproducer" not in own and not is_lowered_text(own):
                source = Source(self.source.file, own, line)
                yield HeaderlessModule(source, line + lead.count("\n") + 1, _introduces(lead))

    def damaged_header(self) -> int | None:
        """The line of what is left of a header."""
        text = self.source.text
        found = re.search(_HEADER_REMAINS, text) if "-----" in text else None
        return self.source.first_line + text.count("\n", 0, found.start()) if found else None

    def failure(self) -> tuple[int, str] | None:
        """The line in which the compiler says that it failed, and its text."""
        text = self.source.text
        marks = (*_FAILURES, *errors_outside_passes())
        for at in sorted(at for mark in marks if (at := text.rfind(mark)) >= 0):
            start = text.rfind("\n", 0, at) + 1
            if '"' not in text[start:at] and "//" not in text[start:at]:
                line = text[max(start, at - 2000) : at + 300].partition("\n")[0].strip()
                line = _FUNCTION_OF_ASSERTION.sub(r"\1", line)[-300:]
                return self.source.first_line + text.count("\n", 0, at), line
        return None


def complaint_in(texts: Iterable[str]) -> str:
    """The compiler's first word on why it failed, without its directories and C++ signatures."""
    for text in texts:
        for found in _COMPLAINT.finditer(text, max(len(text) - _KEPT_OF_LOWERED, 0)):
            line = text[text.rfind("\n", 0, found.start()) + 1 : found.end()]
            if not any(words in line for words in _NO_COMPLAINTS):
                if line.startswith("UNREACHABLE"):  # its reason is the line above
                    above = text[max(found.start() - 300, 0) : found.start()].splitlines()
                    return " ".join([*above[-1:], "UNREACHABLE in", line.rpartition("/")[2]])
                asserted = _ASSERTION.search(line)
                return (": ".join(asserted.groups()) if asserted else found[0]).strip()[:300]
    return ""


def errors_outside_passes() -> list[str]:
    """The exceptions of an assembler or of the front end, which may be at the next kernel."""
    return [error for target in TARGETS for error in target.errors_outside_passes]


def _introduces(lead: str) -> bool:
    said = [line for line in map(str.strip, lead.split("\n")) if line and line[0] not in "#!"]
    return bool(said) and said[-1].endswith(":")


def is_lowered_text(text: str) -> bool:
    """Whether the first module has LLVM functions only."""
    first = text.find(".func")
    if first < 0 or text.endswith("tt", 0, first):
        return False
    llvm = text.find(LLVM_FUNC.name)
    others = (text.find(name, 0, llvm + _LONGEST_LLVM_HELPERS) for name in _OTHER_FUNCTIONS)
    return llvm >= 0 and all(at < 0 or _MODULE_LINE.search(text, llvm, at) for at in others)


class SectionSplitter:
    """Cuts the lines of one process into sections. `line` is the number of the next line."""

    def __init__(self, file: str, first_line: int = 1) -> None:
        self._file = file
        self.line = first_line
        self._follows_lowered = False
        self._open("plain", "")

    def feed(self, block: str, first_line: int) -> Iterator[Section]:
        """The sections that `block`, a run of whole lines, completes.

        Lines of other processes, which were left out above it, become blank.
        """
        self._take("\n" * (first_line - self.line))
        position = 0
        for cut in _CUT.finditer(block):
            line_start = block.rfind("\n", 0, cut.start()) + 1
            lead = block[line_start : cut.start()]
            header = _HEADER.match(cut[1] or "")
            is_dump = header or "internal IR Dump" in cut[0]
            # A lit file may quote a header in a comment, and a log may print a row of dashes.
            if "//" in lead if is_dump else (cut[1] or lead.strip() or self._kind != "plain"):
                continue
            self._take(block[position : cut.start()])
            yield self.finish()
            position = cut.end() + 1
            self.line += 1
            if header:
                name = (
                    header[4] if header[4] and not header[4].startswith("unknown<") else header[2]
                )
                kind: Kind = "before" if header[1] == "Before" else "after"
                function = _FUNCTION.search(cut[1])
                self._open(kind, name, bool(header[3]), function[1] if function else None)
            else:
                self._open("internal" if is_dump else "plain", "")
        self._take(block[position:])

    def finish(self) -> Section:
        text = without_quotations("".join(self._parts))
        self._parts.clear()  # they would double the memory of a snapshot while it is checked
        source = Source(self._file, text, self._first_line)
        is_oversized = self._size > self._most_characters
        is_lowered = self._kind != "plain" and is_lowered_text(text)
        self._follows_lowered = is_lowered
        section = Section(
            self._kind, self._name, source, self._failed, is_oversized, is_lowered, self._function
        )
        section.is_abridged = self._is_abridged
        return section

    def _open(
        self, kind: Kind, name: str, failed: bool = False, function: str | None = None
    ) -> None:
        self._kind, self._name, self._failed, self._function = kind, name, failed, function
        self._first_line, self._size = self.line, 0
        self._parts: list[str] = []
        self._is_lowered: bool | None = False if kind == "plain" else None
        self._is_abridged = self._in_lowered_body = False

    @property
    def _most_characters(self) -> int:
        return limits.SNAPSHOT_CHARACTERS + limits.LOWERED_CHARACTERS * bool(self._is_lowered)

    def _take(self, text: str) -> None:
        """Add to the open section, in pieces, so that the size of a block changes nothing."""
        start = 0
        while start < len(text):
            end = text.find("\n", start + _KEPT_OF_LOWERED) + 1 or len(text)
            self._take_piece(text[start:end])
            start = end

    def _take_piece(self, text: str) -> None:
        """Of a large lowered module, the body and the locations are kept as blank lines."""
        lines = text.count("\n")
        self.line += lines
        if self._in_lowered_body:
            self._in_lowered_body = not text.startswith("}") and "\n}" not in text
        if self._in_lowered_body or (
            self._is_abridged and f"\n{text}".count("\n#loc") == lines > 0
        ):
            text = "\n" * lines
        self._size += len(text)
        if self._size > self._most_characters:
            return
        self._parts.append(with_short_structs(text) if self._is_lowered else text)
        kept = _KEPT_OF_LOWERED if self._follows_lowered else limits.SNAPSHOT_CHARACTERS // 8
        if self._is_lowered is None and self._size > kept:
            head = "".join(self._parts)
            self._parts = [head]
            if head.find(".func", 0, -_LONGEST_LLVM_HELPERS) >= 0:
                self._is_lowered = is_lowered_text(head)
        # The lowering's own output is checked, so it is kept up to its limit.
        is_unwanted = self._follows_lowered or self._size > limits.LOWERED_CHARACTERS
        if self._is_lowered and is_unwanted and not self._is_abridged:
            self._is_abridged, self._in_lowered_body = True, "\n}" not in "".join(self._parts)

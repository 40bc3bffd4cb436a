"""Groups sections into compiles, each of which can be checked apart from the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from verifier.errors import InputError
from verifier.logs.prefixes import Untangler
from verifier.logs.sections import Section, Splitter

_HELD_CHARACTERS = 32 * 2**20


@dataclass
class Compile:
    """The dumps of one run of the compiler, or one `plain` section.

    A plain section is `in_log` if it is the text above a log's first header. A compile too long to
    hold is handed over in parts: each `continues` in the next, which is `resumed` from its last
    section. `fault` is why the input could be read no further.
    """

    file: str
    sections: list[Section] = field(default_factory=list)
    in_log: bool = False
    continues: bool = False
    resumed: bool = False
    fault: InputError | None = None
    size: int = 0


def compiles(file: str, blocks: Iterable[str]) -> Iterator[Compile]:
    untangler, line = Untangler(), 1
    streams: dict[str, tuple[Splitter, _Grouper]] = {}
    fault = None
    try:
        for block in _with_a_line_to_spare(blocks):
            first_line = line
            for process, above, text in untangler.runs(block):
                if process not in streams:
                    streams[process] = Splitter(file, first_line + above), _Grouper(file)
                splitter, grouper = streams[process]
                for section in splitter.feed(text, first_line + above):
                    yield from grouper.add(section)
                line = splitter.line
    except InputError as caught:
        fault = caught
        fault.line = line if line > 1 else None
    for splitter, grouper in streams.values():
        if fault is None:
            yield from grouper.add(splitter.finish())
        grouper.open.continues = fault is not None
        if grouper.open.sections:
            yield grouper.open
    if fault is not None:
        yield Compile(file, fault=fault)


def _with_a_line_to_spare(blocks: Iterable[str]) -> Iterator[str]:
    """Keeps a header with the line after it, which tells whether its prefix is on every line."""
    held = ""
    for block in blocks:
        block, held = held + block, ""
        last_line = block.rfind("\n", 0, -1) + 1
        if block.find("// -----//", last_line) >= 0:
            block, held = block[:last_line], block[last_line:]
        yield block
    yield held


class _Grouper:
    def __init__(self, file: str) -> None:
        self.open = Compile(file)
        self._previous: Section | None = None

    def add(self, section: Section) -> Iterator[Compile]:
        previous, file = self._previous, self.open.file
        if section.kind != "internal":
            self._previous = section
        if previous is not None and _starts_anew(previous, section):
            self.open.in_log = section.kind != "plain"
            yield self.open
            self.open = Compile(file)
        elif section.is_lowered and self.open.sections and self.open.sections[-1].is_lowered:
            # Nothing below the LLVM level is read, but for the way the log ends.
            self.open.size -= len(self.open.sections.pop().source.text)
        elif (
            previous is not None
            and self.open.size > _HELD_CHARACTERS
            and previous.kind == section.kind
            and "dot-operands" not in previous.name
        ):
            self.open.continues = True
            yield self.open
            self.open = Compile(file, [previous], resumed=True)
        self.open.sections.append(section)
        self.open.size += len(section.source.text)


def _starts_anew(previous: Section, section: Section) -> bool:
    """Compiles follow one another with no mark between them."""
    if previous.kind == "plain":
        return True
    if section.kind == "internal" or section.is_lowered:
        return False
    if previous.failed or previous.is_lowered:
        return not section.failed
    if section.kind == "after" and previous.kind == "before":
        return False
    if section.kind == "before" and section.name == "inline":
        return True
    if section.kind == "before" and section.name == "gluon-inline":
        return not previous.name.startswith("convert-")  # it also runs on the way to LLVM
    old, new = previous.source.text, section.source.text
    if old is new or old == new:
        return False
    if has_layouts(old) and not has_layouts(new) and "module" in new:
        return True
    if section.kernel is None or previous.kernel in (None, section.kernel):
        return False
    return f"@{previous.kernel}(" not in new and f'"{previous.kernel}"' not in new


def has_layouts(text: str) -> bool:
    return "ttg." in text and ("ttg.num-warps" in text or "#ttg." in text)

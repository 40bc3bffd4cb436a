"""Groups sections into compiles, each of which can be checked apart from the others."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from verifier.core.configs import Config
from verifier.core.errors import InputError
from verifier.grammar.logs.boundaries import ends_a_stage, has_new_source
from verifier.grammar.logs.marks import LABEL, OVERRIDE, Label, label_in
from verifier.grammar.logs.metadata import Metadata
from verifier.grammar.logs.prefixes import PrefixStripper
from verifier.grammar.logs.sections import Section, SectionSplitter
from verifier.grammar.logs.snapshots import steps
from verifier.ops.families.control import MODULE, TRITON_FUNC, WARP_SPECIALIZE
from verifier.ops.families.pairs import CAT
from verifier.ops.families.view import ALLOW_REORDER
from verifier.targets import NO_ROLE, Role, roles_of, stage_openings

_HELD_CHARACTERS = 32 * 2**20
_RELUCTANCE = 8  # so many times as much is held where a cut may change a verdict
_LONGEST_CLOSING = 3
_PLACED = "ttg.shared = "  # no front end gives a module this attribute
_UNASSIGNED = "#gluon."  # encodings that only a front end writes
_CONTAINER = re.compile(rf'{TRITON_FUNC.regex} (?:public )?@container\(|sym_name = "container"')
_NESTED_MODULE = re.compile(rf'\n[ \t]+(?:module\b|"{MODULE.regex}"\()')


@dataclass
class Compile:
    """The dumps of one run of the compiler, or one `plain` section.

    `in_log`: the plain section is the text above a log's first header.
    `continues`, `resumed`: a compile too long to hold comes in parts. Each but the last continues,
    and each but the first is resumed: it starts with the previous part's last section.
    `earlier`: the roles of the passes that ended in earlier parts.
    `label`: what `layoutcheck run` wrote above the log.
    `stages`, `metadata`: a compile in a trace has no sections, but a `plain` one for each stage.
    `fault`: why the input could be read no further.
    """

    file: str
    sections: list[Section] = field(default_factory=list)
    in_log: bool = False
    continues: bool = False
    resumed: bool = False
    earlier: Role = NO_ROLE
    label: Label | None = None
    stages: list[Compile] = field(default_factory=list)
    metadata: Metadata = field(default_factory=Metadata)
    fault: InputError | None = None
    size: int = 0

    @property
    def marks_overrides(self) -> bool:
        """Whether `layoutcheck run` wrote the log, so that every override has a header."""
        return self.label is not None

    @property
    def is_tool_call(self) -> bool:
        return self.label is not None and self.label.is_tool_call

    @property
    def config(self) -> Config | None:
        return self.label.config if self.label and not self.is_tool_call else None


def compiles(file: str, blocks: Iterable[str]) -> Iterator[Compile]:
    """The compiles in `blocks` of whole lines. Each process of a mixed log has its own."""
    stripper, line = PrefixStripper(), 1
    streams: dict[str, tuple[SectionSplitter, _Grouper]] = {}
    fault = None
    try:
        for block in _never_ending_in_a_header(blocks):
            first_line = line
            for process, above, text in stripper.by_process(block):
                if process not in streams:
                    streams[process] = SectionSplitter(file, first_line + above), _Grouper(file)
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


def _never_ending_in_a_header(blocks: Iterable[str]) -> Iterator[str]:
    """The blocks, recut to keep a header with the next line, from which its prefix is learnt."""
    held = ""
    for block in blocks:
        block, held = held + block, ""
        last_line = block.rfind("\n", 0, -1) + 1
        if block.find("// -----//", last_line) >= 0:
            block, held = block[:last_line], block[last_line:]
        yield block
    yield held


class _Grouper:
    """Gathers one process's sections into the `open` compile, and yields it when it ends."""

    def __init__(self, file: str) -> None:
        self.open = Compile(file)
        self._previous: Section | None = None
        self._passes: tuple[str, ...] = ()  # the latest to start

    def add(self, section: Section) -> Iterator[Compile]:
        previous, file = self._previous, self.open.file
        if section.kind != "plain" and _is_of_a_partition(previous, section):
            section.kind = "internal"
        elif section.kind == "after" and Role.DUMPS_PARTITIONS in roles_of(section.name):
            previous = self._mark_leading_partitions(section)
        if section.kind != "internal":
            self._previous = section
        starts = previous and _starts_a_compile(
            self.open.sections[0], previous, section, self._passes
        )
        if section.kind == "before":
            self._passes = *self._passes[-_LONGEST_CLOSING:], section.name
        section.may_start_compile = previous is not None and starts is None
        if previous is not None and starts:
            self.open.in_log = section.kind != "plain"
            yield self.open
            # A tool may run any passes, and so seem to start several compiles under one label.
            lasting = self.open.label if self.open.is_tool_call else None
            self.open = Compile(file, label=label_in(previous.source.text) or lasting)
        elif section.is_lowered and [s.is_lowered for s in self.open.sections[-2:]] == [True] * 2:
            # Of the LLVM level, only the lowering's output and the way the log ends matter.
            self.open.size -= len(self.open.sections.pop().source.text)
        elif previous is not None and self._ends_a_part(previous, section):
            self.open.continues = True
            yield self.open
            earlier, label = _roles_so_far(self.open), self.open.label
            self.open = Compile(file, [previous], resumed=True, earlier=earlier, label=label)
        self.open.sections.append(section)
        self.open.size += len(section.source.text)

    def _ends_a_part(self, previous: Section, section: Section) -> bool:
        """Whether the open compile is too long to hold, and may be cut between these two dumps."""
        if self.open.size <= _HELD_CHARACTERS or previous.kind != section.kind:
            return False
        if previous.is_lowered or _needs_following_headers(previous.name):
            return False
        outer = self.open.sections[-2:][0] if section.kind == "before" else section
        if Role.CLEANUP in roles_of(previous.name) and Role.NESTS_CLEANUP in roles_of(outer.name):
            return False
        if self.open.size <= _RELUCTANCE * _HELD_CHARACTERS and _may_need_all_headers(previous):
            return False
        return not _has_pinned_orders(previous)

    def _mark_leading_partitions(self, output: Section) -> Section | None:
        """Mark the dumps so far as internal if `output` shows that they were of partitions.

        That happens when a log starts inside the pass. Returns the last dump that is not internal.
        """
        dumps = self.open.sections
        if _has_container(output) or not all(
            s.kind == "after" and _has_container(s) for s in dumps
        ):
            return self._previous
        for dump in dumps:
            dump.kind = "internal"
        return None


def _roles_so_far(part: Compile) -> Role:
    """The roles of the passes that have run on the part's last module."""
    roles = part.earlier
    for step in steps(part.sections):
        is_new = step.pass_name == OVERRIDE or step.output.may_start_compile
        roles = NO_ROLE if is_new else roles | roles_of(step.pass_name)
    return roles


def _may_need_all_headers(section: Section) -> bool:
    """Whether a check near the dump may go by the passes of the whole compile.

    A later pass may owe a buffer its fences. A dump without locations is from `triton-opt`, where
    only the list of passes shows the parts of a split file.
    """
    text = section.source.text
    return "memdesc<" in text or "loc(" not in text


def _needs_following_headers(pass_name: str) -> bool:
    """Whether the pass's run is told from the next headers, so that no part may end with it."""
    opens_a_stage = any(pass_name in opening for opening in stage_openings())
    return opens_a_stage or Role.NESTS_CLEANUP in roles_of(pass_name)


def _has_pinned_orders(section: Section) -> bool:
    """Whether the dump may have a reordering op that only earlier dumps show to be a pass's own."""
    text = section.source.text
    return has_layouts(text) and (ALLOW_REORDER in text or CAT.name in text)


def _is_of_a_partition(previous: Section | None, section: Section) -> bool:
    """Whether the dump is from inside optimize-partition-warps.

    That pass moves a partition's body to the function `container` of a temporary module, and runs
    the layout passes there. With module scope the dump has that module inside the kernel's.
    """
    if Role.STARTS_COMPILE in roles_of(section.name) or not _has_container(section):
        return False
    if _NESTED_MODULE.search(section.source.text):
        return _has_partitions(section)
    return previous is not None and _has_partitions(previous) and not _has_container(previous)


def _has_container(section: Section) -> bool:
    text = section.source.text
    return not section.is_lowered and "container" in text and bool(_CONTAINER.search(text))


def _has_partitions(section: Section) -> bool:
    return WARP_SPECIALIZE.name in section.source.text


def _starts_a_compile(
    first: Section, previous: Section, section: Section, passes: tuple[str, ...]
) -> bool | None:
    """Whether `section` starts the next compile, or None if the log does not show it.

    Triton prints no mark between two compiles. `first` is the first dump of the current one,
    and `passes` are the latest that it started.
    """
    if previous.kind == "plain":
        return True
    if section.kind == "internal" or section.is_lowered:
        return False
    if previous.failed or previous.is_lowered:
        return not section.failed
    old, new = previous.source.text, section.source.text
    if (section.kind == "after" and previous.kind == "before") or old is new or old == new:
        return False
    roles, earlier = roles_of(section.name), roles_of(previous.name)
    is_first_pass = section.kind == "before" and Role.STARTS_COMPILE in roles
    if Role.FLATTENS_LOOPS in earlier and Role.FOLLOWS_FLATTENING in roles and is_first_pass:
        return False
    loses_layouts = has_layouts(old) and not has_layouts(new) and "module" in new
    loses_kernel = _loses_kernel(previous, section)
    if not (is_first_pass or loses_layouts or loses_kernel):
        return False
    # These cuts hide no run: each is recorded as one that lacks its input or its output.
    if section.kind == "after" or earlier & (Role.CONVERSION | Role.LOWERING):
        return True
    if LABEL in old or (section.name == first.name and new == first.source.text):
        return True
    has_new_code = has_new_source(previous.source, section.source)
    if has_new_code:
        # In mid-pipeline, the pass whose output is awaited may have made the locations up.
        may_open = is_first_pass or any(section.name == each[0] for each in stage_openings())
        return previous.kind == "after" or (may_open and ends_a_stage(passes)) or None
    if is_first_pass and _PLACED in new and not loses_kernel:
        return False
    is_renamed = loses_kernel and _loses_kernel(section, previous)
    is_unassigned = _UNASSIGNED in new and _UNASSIGNED not in old
    goes_back = loses_layouts or is_unassigned or (is_renamed and has_new_code is None)
    # Below a Before header, the same text may be the output of a pass that went wrong.
    return True if goes_back and previous.kind == "after" else None


def _loses_kernel(old: Section, new: Section) -> bool:
    """Whether `new` has a kernel, and no function with the name of `old`'s."""
    if new.kernel is None or old.kernel in (None, new.kernel):
        return False
    return f"@{old.kernel}(" not in new.source.text and f'"{old.kernel}"' not in new.source.text


def has_layouts(text: str) -> bool:
    return "ttg" in text and ("ttg.num-warps" in text or "#ttg." in text)

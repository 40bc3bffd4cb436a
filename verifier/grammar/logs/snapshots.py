"""Says which pass made each snapshot of a compile, whichever of Before and After the log prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.grammar.logs.sections import Section
from verifier.targets import Role, roles_of

_DEEPEST_PIPELINE = 32


class LogStep(NamedTuple):
    """A snapshot, and the header that names the pass that made it from the previous one."""

    output: Section
    made_by: Section | None

    @property
    def pass_name(self) -> str:
        """Empty if no pass made the snapshot."""
        return self.made_by.name if self.made_by else ""


def steps(sections: list[Section]) -> Iterator[LogStep]:
    """Each snapshot with its pass. A Before that only repeats the previous After is left out."""
    previous: Section | None = None
    running: list[Section] = []
    for section in snapshots(sections):
        if section.kind == "after":
            names = [header.name for header in running]
            if section.name in names:
                del running[len(names) - 1 - names[::-1].index(section.name) :]
            yield LogStep(section, section)
        elif previous is None or previous.kind == "before":
            yield LogStep(section, previous)
        elif not _are_same_module(section, previous):
            # The IR changed between an After and the next Before: the enclosing pass did that.
            yield LogStep(section, running[-1] if running else None)
        if section.kind == "before":
            running = [*running[-_DEEPEST_PIPELINE:], section]
        previous = section


def unannounced_holders(sections: list[Section]) -> set[Section]:
    """The After dumps, with no Before, whose pass may have made a change that no header names."""
    found, announced, has_gap = set(), set(), False
    if {"before", "after"} <= {section.kind for section in sections}:
        unnamed = {step.output for step in list(steps(sections))[1:] if step.made_by is None}
        for dump in snapshots(sections):
            if dump.kind == "before":
                announced.add(dump.name)
                has_gap |= dump in unnamed
            elif has_gap and dump.name not in announced:
                found.add(dump)
    return found


def _are_same_module(first: Section, second: Section) -> bool:
    """Whether two dumps print one module, white space and any output below it aside."""
    texts = [section.source.text for section in (first, second)]
    if texts[0] == texts[1]:
        return True
    words = [text[: text.rfind("\n}") % (len(text) + 1)].split() for text in texts]
    return words[0] == words[1]


def snapshots(sections: list[Section]) -> list[Section]:
    """The dumps of finished IR: all but internal ones, and those of a nested clean-up pass."""
    dumps = [section for section in sections if section.kind != "internal"]

    def is_nested(position: int) -> bool:
        section = dumps[position]
        neighbour = position + (1 if section.kind == "after" else -1)
        if Role.CLEANUP not in roles_of(section.name) or not 0 <= neighbour < len(dumps):
            return False
        outer = dumps[neighbour]
        is_within = outer.kind == section.kind and Role.NESTS_CLEANUP in roles_of(outer.name)
        return is_within and (section.kind == "after" or _are_same_module(outer, section))

    return [section for position, section in enumerate(dumps) if not is_nested(position)]

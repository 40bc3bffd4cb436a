"""Says which pass made each snapshot of a compile, whichever of Before and After the log prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.logs.sections import Section

MERGE_CONCAT = "merge-concat-load-buffer"
_NESTS_CANONICALIZE = "tritongpu-optimize-dot-operands"
_LAYOUT_PASSES = (
    "convert-triton-to-tritongpu",
    "tritongpu-coalesce",
    "-layout-conversions",
    "optimize-thread-locality",
    "optimize-dot-operands",
    "reduce-data-duplication",
    "optimize-descriptor-encoding",
    "plan-cta",
    "assign-cga-layouts",
    "optimize-cta-locality",
    "optimize-epilogue",
    "in-thread-transpose",
    MERGE_CONCAT,
)


class Step(NamedTuple):
    """A snapshot, and the header that names the pass that made it from the previous one."""

    output: Section
    made_by: Section | None


def is_layout_pass(name: str) -> bool:
    """Whether the values of the pass must be decided."""
    return name.endswith(_LAYOUT_PASSES)


def steps(sections: list[Section]) -> Iterator[Step]:
    previous: Section | None = None
    running: list[Section] = []
    for section in snapshots(sections):
        if section.kind == "after":
            names = [header.name for header in running]
            if section.name in names:
                del running[len(names) - 1 - names[::-1].index(section.name) :]
            yield Step(section, section if previous or section.failed else None)
        elif previous is None or previous.kind == "before":
            yield Step(section, previous)
        elif section.source.text.strip() != previous.source.text.strip():
            # Between two passes, only one that holds them both can have been at work.
            yield Step(section, running[-1] if running else None)
        if section.kind == "before":
            running.append(section)
        previous = section


def snapshots(sections: list[Section]) -> list[Section]:
    """Without internal dumps, and without the pass through which optimize-dot-operands works."""
    dumps = [section for section in sections if section.kind != "internal"]

    def is_nested(position: int) -> bool:
        section = dumps[position]
        neighbour = position + (1 if section.kind == "after" else -1)
        if section.name != "canonicalize" or not 0 <= neighbour < len(dumps):
            return False
        outer = dumps[neighbour]
        is_same_input = (
            section.kind == "after" or outer.source.text.strip() == section.source.text.strip()
        )
        return (outer.name, outer.kind) == (_NESTS_CANONICALIZE, section.kind) and is_same_input

    return [section for position, section in enumerate(dumps) if not is_nested(position)]

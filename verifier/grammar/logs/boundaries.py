"""Finds where a log goes on with another module, though no pass made it.

Python may override the module between two stages of a compile, and `triton-opt -split-input-file`
runs its pipeline again on each part of a file. Neither prints a mark.
"""

from __future__ import annotations

import re

from verifier.core.source import Source
from verifier.grammar.logs.landmarks import OPENS_A_MODULE
from verifier.grammar.logs.sections import Section
from verifier.targets import stage_closings, stage_openings

_LOCATION = re.compile(r'"[^"\n]*":[1-9]\d*:\d+')
_ALIAS = re.compile(r"#loc\d*\b")
_DEFINITION = re.compile(r"^[ \t]*(#loc\d*) = (loc\(.*)", re.MULTILINE)
_MODULE = re.compile(rf"^[ \t]*(?:{OPENS_A_MODULE}).*\{{[ \t]*$", re.MULTILINE)
# USE_IR_LOC points every op at the stage's file in Triton's cache, and overrides nothing.
_IN_CACHE = re.compile(r'/[A-Z2-7]{52}/[^/]*\.(?:ttir|glir|ttgir)"')


def stage_starts(dumps: list[Section]) -> set[Section]:
    """The snapshots that an override may have put in place of the previous pass's output."""
    names = tuple(dump.name for dump in dumps)
    starts, position, openings = set(), 0, stage_openings()
    while position < len(dumps):
        opening = next((o for o in openings if names[position : position + len(o)] == o), ())
        # Only Python overrides, and unlike triton-opt it always prints locations.
        if opening and dumps[position].kind == "before" and "loc(" in dumps[position].source.text:
            starts.add(dumps[position])
        position += len(opening) or 1
    return starts


def ends_a_stage(pass_names: tuple[str, ...]) -> bool:
    """Whether the latest passes are those with which a stage of some known pipeline ends."""
    return any(pass_names[-len(closing) :] == closing for closing in stage_closings())


def shows_override(before: Source, after: Source) -> bool:
    """Whether Triton says so, or `after` has a source location that no pass could have made up."""
    if "\nOverriding kernel with file " in before.text:
        return True
    return not all(map(_IN_CACHE.search, _locations(after) - _locations(before)))


def has_new_source(before: Source, after: Source) -> bool | None:
    """Whether `after` has code that no pass made of `before`. None if either has no locations.

    A pass may bring in code from a file of its own, so a location counts only if `before` names its
    file, or if the two have none in common.
    """
    old, new = _locations(before), _locations(after)
    if not (old and new):
        return None
    files = {location.rsplit(":", 2)[0] for location in old}
    return old.isdisjoint(new) or any(each.rsplit(":", 2)[0] in files for each in new - old)


def restarts(dumps: list[Section]) -> set[Section]:
    """The snapshots with which the whole pipeline may start again, on another part of a file."""
    # A function pass is dumped once for each function, and parts differ in how many they have.
    passes = [dump for dump in dumps if dump.function in (None, dump.kernel)]
    kinds = {dump.kind for dump in passes if not dump.failed}
    if len(kinds) != 1:
        return set()  # both sides of each pass are printed
    has_failed = passes[-1].failed
    passes = [dump for dump in passes if dump.kind in kinds]
    period = _period([dump.name for dump in passes])
    if len(passes) % period and not has_failed:
        return set()
    return {
        passes[n]
        for n in range(period, len(passes), period)
        if not _locations(passes[n].source) & _locations(passes[n - 1].source)
    }


def _period(names: list[str]) -> int:
    """The length of the shortest prefix that the list repeats, by Knuth, Morris and Pratt."""
    borders = [0]
    for name in names[1:]:
        length = borders[-1]
        while length and names[length] != name:
            length = borders[length - 1]
        borders.append(length + (names[length] == name))
    return len(names) - borders[-1]


def _locations(source: Source) -> set[str]:
    """The source locations that the first module uses. Output round it may name others."""
    if "loc(" not in source.text:
        return set()
    aliases = dict(reversed(_DEFINITION.findall(source.text)))
    found: set[str] = set()
    waiting = [_first_module(source.text)]
    while waiting:
        text = waiting.pop()
        found.update(_LOCATION.findall(text))
        waiting += [aliases.pop(name) for name in _ALIAS.findall(text) if name in aliases]
    return found


def _first_module(text: str) -> str:
    opening = _MODULE.search(text)
    lines, depth = [], 0
    for line in map(str.strip, text[opening.start() :].split("\n") if opening else ()):
        lines.append(line)
        depth += line.endswith("{") - line.startswith("}")
        if depth <= 0:
            break
    return "\n".join(lines)

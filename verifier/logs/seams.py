"""Finds where a log goes on with another module, though no pass made it.

Python may override the module between two stages of a compile, and `triton-opt -split-input-file`
runs its pipeline again on each part of a file. Neither prints a mark.
"""

from __future__ import annotations

import re

from verifier.logs.sections import Section

_NVIDIA_OPENING = ("tritongpu-combine-tensor-select-and-if", "tritongpu-allocate-warp-groups")
# The first passes of each stage that follows another, in Triton 3.4 to 3.9.
STAGE_OPENINGS = (
    ("convert-triton-to-tritongpu",),
    ("triton-nvidia-mma-lowering", *_NVIDIA_OPENING),
    ("tritoninstrument-global-sanitizer", *_NVIDIA_OPENING),
    _NVIDIA_OPENING,
    ("tritonamdgpu-update-async-wait-count",),
    ("optimize-amd-lds-usage",),
)
_LOCATION = re.compile(r'"[^"\n]*":[1-9]\d*:\d+')
# USE_IR_LOC points every op at the stage's file in Triton's cache, and overrides nothing.
_IN_CACHE = re.compile(r'/[A-Z2-7]{52}/[^/]*\.(?:ttir|glir|ttgir)"')


def stage_starts(dumps: list[Section]) -> set[Section]:
    """The snapshots that an override may have put in place of the previous pass's output."""
    names = tuple(dump.name for dump in dumps)
    starts, position = set(), 0
    while position < len(dumps):
        opening = next((o for o in STAGE_OPENINGS if names[position:][: len(o)] == o), ())
        # Only Python overrides, and unlike triton-opt it always prints locations.
        if opening and dumps[position].kind == "before" and "loc(" in dumps[position].source.text:
            starts.add(dumps[position])
        position += len(opening) or 1
    return starts


def shows_override(before: Section, after: Section) -> bool:
    """Whether Triton says so, or `after` has a source location that no pass could have made up."""
    if "\nOverriding kernel with file " in before.source.text:
        return True
    return not all(map(_IN_CACHE.search, _locations(after) - _locations(before)))


def restarts(dumps: list[Section]) -> set[Section]:
    """The snapshots with which the whole pipeline starts again, on other IR."""
    # A function pass is dumped once for each function, and parts differ in how many they have.
    passes = [dump for dump in dumps if dump.function in (None, dump.kernel)]
    if len({dump.kind for dump in passes if not dump.failed}) != 1:
        return set()  # both sides of each pass are printed
    has_failed = passes[-1].failed
    passes = [dump for dump in passes if not dump.failed]
    names = [dump.name for dump in passes]
    for period in range(1, len(names)):
        is_whole = len(names) % period == 0 or has_failed
        if is_whole and names[period] == names[0] and names[period:] == names[:-period]:
            return {
                passes[n]
                for n in range(period, len(passes), period)
                if not _locations(passes[n]) & _locations(passes[n - 1])
            }
    return set()


def _locations(section: Section) -> set[str]:
    """Those of the IR. A diagnostic that follows it may name others."""
    lines = (line for line in section.source.text.split("\n") if line.startswith(("#loc", "  ")))
    return {location for line in lines for location in _LOCATION.findall(line)}

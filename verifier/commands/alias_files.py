"""The aliases that `layout --aliases` takes from a module, a lit file or a log."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from verifier.commands.pasted import Paste, statements
from verifier.core.errors import InputError
from verifier.core.source import Source
from verifier.grammar.logs.compiles import compiles
from verifier.grammar.logs.inputs import read_blocks
from verifier.grammar.logs.snapshots import snapshots
from verifier.grammar.outline import without_comments


def aliases_in(place: str) -> tuple[Paste, str | None]:
    """The aliases of FILE, or of the module at FILE:LINE; and a remark if a snapshot was chosen.

    Each snapshot numbers its aliases anew. So a compile stands for its last snapshot, and a name
    on which several modules or compiles disagree is a fault of the types that use it.
    """
    path, line = place, None
    if not os.path.exists(place) and (found := re.fullmatch(r"(.+):(\d{1,12})", place)):
        path, line = found[1], int(found[2])
    try:
        sources = list(_sources(path, line))
    except InputError as fault:
        raise InputError(f"{path}: {fault}", help=fault.help) from None
    tables = [table for source, _ in sources for table in _tables(source)]
    if line is not None:
        if not sources:
            raise InputError(f"{path} has no module on line {line}")
        tables = [table for table in tables if table[0] <= line][-1:] or tables[:1]
    chosen = [source.first_line for source, is_snapshot in sources if is_snapshot and line is None]
    remark = None
    if chosen:
        which = f"the snapshot on line {chosen[0]}" if len(chosen) == 1 else "each last snapshot"
        remark = f"aliases are those of {which}; for another, give --aliases {path}:LINE"
    return Paste.agreed(tables, path), remark


def _sources(path: str, line: int | None) -> Iterator[tuple[Source, bool]]:
    """Each text whose aliases count, and whether it is a snapshot."""
    for compile_ in compiles(path, read_blocks(path)):
        if compile_.fault is not None:
            raise compile_.fault
        if line is not None:
            for section in compile_.sections:
                source = section.source
                if section.header_line <= line < source.first_line + source.text.count("\n"):
                    yield source, section.kind != "plain"
                    return
        elif compile_.sections[0].kind == "plain":
            if not compile_.in_log:
                yield compile_.sections[0].source, False
        elif not compile_.continues:
            dumps = [dump for dump in snapshots(compile_.sections) if not dump.is_lowered]
            yield from ((dump.source, True) for dump in dumps[-1:])


def _tables(source: Source) -> list[tuple[int, Paste]]:
    """The aliases of each module in the text, with the line of the first."""
    tables: list[tuple[int, Paste]] = []
    for line, name, text in statements(without_comments(source.text).split("\n")):
        if name:
            if not tables or tables[-1][1].differs_on(name, text):
                tables.append((source.first_line + line - 1, Paste()))
            tables[-1][1].define(name, text)
    return tables

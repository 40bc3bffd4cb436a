"""What changed between two snapshots, line by line.

Text does not tell. A pass renumbers values and aliases, so equal lines may differ in meaning and
different lines agree, and a failed pass prints generic form. So the ops are compared.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.core.errors import InputError
from verifier.core.source import Source
from verifier.encodings import short_spelling
from verifier.grammar import Aliases, read_modules
from verifier.grammar.lowered.locations import Locations
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import Type
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.reports.line_pairs import paired

_ALIAS = re.compile(r"\s*([#!][\w$-]+)\s*=\s*(?!\s|loc\()(.*)")
_CLOSER = re.compile(r"\s*(?:\}|\^|default \{|partition\d)")
_NAMED = re.compile(r"#(?!loc)[\w$-]+")
_MOST_REMARKS = 3


class Row(NamedTuple):
    """A line of each snapshot, counted from 0. The `remark` says what differs, if text may not."""

    before: int | None
    after: int | None
    is_changed: bool = False
    remark: str = ""


class Snapshot:
    """The lines of a source that are IR. Locations and the compiler's messages are not."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.module: Module | None = None
        with suppress(InputError):
            self.module = next(read_modules(source, True), None)
        self.ops = {op.line: op for op in self.module.ops} if self.module else {}
        lines, end = source.lines, max(self.ops, default=len(source.lines)) + 1
        while end < len(lines) and lines[end].lstrip().startswith("}"):
            end += 1
        start = min(self.ops, default=0)
        self.shown = [
            number
            for number, text in enumerate(lines[:end])
            if text.strip() and not text.startswith("#loc")
            if number >= start or _ALIAS.match(text)
        ]
        self.aliases = self._aliases(start)
        # Arguments that stand under their op: those of a later block, or any in generic form.
        self.arguments: dict[int, list[Type]] = {}
        for value in (value for op in self.ops.values() for value in _arguments(op)):
            self.arguments.setdefault(value.line, []).append(value.type)

    def _aliases(self, end: int) -> dict[int, Hashable]:
        """What each line that defines an alias gives it for a meaning."""
        aliases, meanings = Aliases(), dict[int, Hashable]()
        for number, text in enumerate(self.source.lines[:end]):
            if found := _ALIAS.match(text):
                meanings[number] = found[2]
                with suppress(InputError):
                    aliases.define(found[1], found[2])
                    meanings[number] = aliases.attribute(found[1])
        return meanings

    def keys(self, numbers: dict[str, int]) -> Iterator[tuple[Hashable, ...]]:
        """For each line, what `paired` goes by. Snapshots that share `numbers` agree on it."""
        locations = Locations(self.source, numbers)
        for number in self.shown:
            text = self.source.lines[number].strip()
            if op := self.ops.get(number):
                location = locations[self.source.location_text(number)[:-1]]
                types = tuple(value.type.erased for value in op.results)
                outline = op.name, types
                yield (outline, location, _attributes(op)), outline, op.name, (location, types)
            elif number in self.aliases:
                yield (self.aliases[number],), *[text.partition(" ")[0]] * 3
            else:
                yield (text[0] if _CLOSER.match(text) else text,) * 4


@remembered(8)
def snapshot_of(source: Source) -> Snapshot:
    return Snapshot(source)


@remembered(4)
def rows_between(first: Source, second: Source) -> list[Row]:
    before, after = snapshot_of(first), snapshot_of(second)
    numbers: dict[str, int] = {}
    pairs = paired(list(before.keys(numbers)), list(after.keys(numbers)))
    lines = [(before.shown[a], after.shown[b]) for a, b in pairs]
    values = _Values(before, after, lines)
    rows: list[Row] = []
    a = b = 0
    for a_end, b_end in [*pairs, (len(before.shown), len(after.shown))]:
        for old, new in zip_longest(before.shown[a:a_end], after.shown[b:b_end]):
            is_content = _has_content(before, old) or _has_content(after, new)
            rows.append(Row(old, new, is_content))
        if a_end < len(before.shown):
            rows.append(_compared(before, after, before.shown[a_end], after.shown[b_end], values))
        a, b = a_end + 1, b_end + 1
    return rows


def _has_content(snapshot: Snapshot, line: int | None) -> bool:
    """Generic form has braces and labels that custom form lacks."""
    return line is not None and not _CLOSER.match(snapshot.source.lines[line])


class _Values:
    """Which values of the two snapshots are the same, whatever their names and encodings."""

    def __init__(self, before: Snapshot, after: Snapshot, lines: list[tuple[int, int]]) -> None:
        self._partners: dict[Value, Value] = {}
        self._sources: dict[Value, Value] = {}
        self._terms: dict[Value, int] = {}
        for a, b in lines:
            if (old := before.ops.get(a)) and (new := after.ops.get(b)):
                self._partners.update(zip(old.results, new.results, strict=False))
                self._partners.update(zip(_arguments(old), _arguments(new), strict=False))
        # An op that was moved has no partner. It is known by what it computes, and from what.
        numbers: dict[Hashable, int] = {}
        taken = {*self._partners, *self._partners.values()}
        for op in (*before.ops.values(), *after.ops.values()):
            operands = [self._sources.get(value, value) for value in op.operands]
            if op.form.spec is CONVERT_LAYOUT:
                self._sources.update(zip(op.results, operands, strict=False))
                continue
            inputs = tuple(self._terms.get(v, self._partners.get(v, v)) for v in operands)
            for position, value in enumerate(op.results):
                if value not in taken or not (op.form.spec.effect or op.regions):
                    term = op.name, _attributes(op), inputs, position, value.type.erased
                    self._terms[value] = numbers.setdefault(term, len(numbers))

    def are_same(self, old: Value, new: Value) -> bool:
        old, new = self._sources.get(old, old), self._sources.get(new, new)
        return self._partners.get(old) is new or self._terms.get(old, -1) == self._terms.get(new)


def _compared(before: Snapshot, after: Snapshot, a: int, b: int, values: _Values) -> Row:
    old, new = before.ops.get(a), after.ops.get(b)
    if old is None or new is None:
        meanings = [(s.aliases.get(n), s.arguments.get(n)) for s, n in ((before, a), (after, b))]
        return Row(a, b, meanings[0] != meanings[1])
    remarks = []
    operands = list(zip(old.operands, new.operands, strict=False))
    others = [(x, y) for x, y in operands if not values.are_same(x, y)]
    if len(others) == 2 and all(values.are_same(others[n][0], others[1 - n][1]) for n in (0, 1)):
        remarks.append(f"{others[0][1].name} and {others[1][1].name} are swapped")
    elif len(old.operands) == len(new.operands):
        remarks += [f"{y.name} is not the value that {x.name} was" for x, y in others]
    types = _types(old), _types(new)
    names = [_NAMED.findall(s.source.lines[n]) for s, n in ((before, a), (after, b))]
    for x, y in zip(*types, strict=False) if names[0] == names[1] else ():
        if (was := getattr(x, "encoding", None)) != (now := getattr(y, "encoding", None)):
            remarks.append(f"{short_spelling(was)} becomes {short_spelling(now)}")
    is_changed = bool(others) or types[0] != types[1] or _attributes(old) != _attributes(new)
    is_changed |= (old.name, old.successors) != (new.name, new.successors)
    remarks = list(dict.fromkeys(remarks))
    remarks[_MOST_REMARKS:] = ["and more"] * (len(remarks) > _MOST_REMARKS)
    return Row(a, b, is_changed, "; ".join(remarks))


def _arguments(op: Op) -> list[Value]:
    return [value for region in op.regions for block in region for value in block.arguments]


def _types(op: Op) -> list[Type]:
    entries = (value.type for region in op.regions for b in region[:1] for value in b.arguments)
    return [*op.form.result_types, *op.form.operand_types, *entries]


def _attributes(op: Op) -> Hashable:
    return frozenset(op.form.attributes.items())

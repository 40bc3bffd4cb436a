"""What changed between two snapshots, line by line.

Text does not tell. A pass renumbers values and aliases, so equal lines may differ in meaning and
different lines agree, and a failed pass prints generic form. So the ops are compared.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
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


class Change(StrEnum):
    """A layout pass touches most lines, so what they compute is told apart from how."""

    NONE = ""
    PLACEMENT = "placement"  # another encoding, a conversion, or a pure op moved or cloned
    COMPUTATION = "computation"


class Row(NamedTuple):
    """A line of each snapshot, counted from 0. The `remark` says what differs, if text may not."""

    before: int | None
    after: int | None
    change: Change = Change.NONE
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
                # A conversion takes the location of the op next to it, and is no partner for that.
                rewritten = location, types, op.form.spec is CONVERT_LAYOUT
                yield (outline, location, _attributes(op)), outline, op.name, rewritten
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
            alone = _unpaired(before, old, values), _unpaired(after, new, values)
            rows.append(Row(old, new, max(alone, key=list(Change).index)))
        if a_end < len(before.shown):
            rows.append(_compared(before, after, before.shown[a_end], after.shown[b_end], values))
        a, b = a_end + 1, b_end + 1
    return rows


def _unpaired(snapshot: Snapshot, line: int | None, values: _Values) -> Change:
    # Generic form has braces and labels that custom form lacks.
    if line is None or _CLOSER.match(snapshot.source.lines[line]):
        return Change.NONE
    op = snapshot.ops.get(line)
    if line in snapshot.aliases or (
        op and (op.form.spec is CONVERT_LAYOUT or values.is_in_both(op))
    ):
        return Change.PLACEMENT
    return Change.COMPUTATION


class _Values:
    """Which values of the two snapshots are the same, whatever their names and encodings."""

    def __init__(self, before: Snapshot, after: Snapshot, lines: list[tuple[int, int]]) -> None:
        self._partners: dict[Value, Value] = {}
        self._sources: dict[Value, Value] = {}
        self._terms: dict[Value, int] = {}
        for a, b in lines:
            if (old := before.ops.get(a)) and (new := after.ops.get(b)):
                self._partners |= _matched(old.results, new.results)
                self._partners |= _matched(_arguments(old), _arguments(new))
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
        kept = (
            {self._terms.get(value) for op in side.ops.values() for value in op.results}
            for side in (before, after)
        )
        self._in_both = set.intersection(*kept) - {None}

    def is_in_both(self, op: Op) -> bool:
        """Whether the op is pure, and both snapshots compute its results."""
        is_pure = bool(op.results) and not (op.form.spec.effect or op.regions)
        return is_pure and all(self._terms.get(value) in self._in_both for value in op.results)

    def are_same(self, old: Value, new: Value) -> bool:
        old, new = self._sources.get(old, old), self._sources.get(new, new)
        return self._partners.get(old) is new or self._terms.get(old, -1) == self._terms.get(new)


def _matched(old: Sequence[Value], new: Sequence[Value]) -> dict[Value, Value]:
    """Pairs values by type, as a pass may reorder what a loop carries, or else by position."""
    waiting = defaultdict[Type, deque[Value]](deque)
    for value in new:
        waiting[value.type.erased].append(value)
    by_type = {value: likes.popleft() for value in old if (likes := waiting[value.type.erased])}
    return by_type or dict(zip(old, new, strict=False))


def _compared(before: Snapshot, after: Snapshot, a: int, b: int, values: _Values) -> Row:
    old, new = before.ops.get(a), after.ops.get(b)
    if old is None or new is None:
        if before.aliases.get(a) != after.aliases.get(b):
            return Row(a, b, Change.PLACEMENT)
        return Row(a, b, _type_change(before.arguments.get(a, []), after.arguments.get(b, [])))
    remarks = []
    operands = list(zip(old.operands, new.operands, strict=False))
    others = [(x, y) for x, y in operands if not values.are_same(x, y)]
    if len(others) == 2 and all(values.are_same(others[n][0], others[1 - n][1]) for n in (0, 1)):
        remarks.append(f"{others[0][1].name} and {others[1][1].name} are swapped")
    elif len(old.operands) == len(new.operands):
        remarks += [f"{y.name} is not the value that {x.name} was" for x, y in others]
    types = _types(old), _types(new)
    change = _type_change(*types)
    names = [{*_NAMED.findall(s.source.lines[n])} for s, n in ((before, a), (after, b))]
    if change is Change.PLACEMENT and names[0] == names[1]:
        for x, y in zip(*types, strict=True):
            if (was := getattr(x, "encoding", None)) != (now := getattr(y, "encoding", None)):
                remarks.append(f"{short_spelling(was)} becomes {short_spelling(now)}")
    outlines = [(op.name, op.successors, _attributes(op)) for op in (old, new)]
    if others or outlines[0] != outlines[1]:
        change = Change.COMPUTATION
    # A conversion computes nothing, and a pure op may be lined up with a like one by chance.
    if change and all(op.form.spec is CONVERT_LAYOUT or values.is_in_both(op) for op in (old, new)):
        change = Change.PLACEMENT
    remarks = list(dict.fromkeys(remarks))
    remarks[_MOST_REMARKS:] = ["and more"] * (len(remarks) > _MOST_REMARKS)
    return Row(a, b, change, "; ".join(remarks))


def _type_change(old: list[Type], new: list[Type]) -> Change:
    if old == new:
        return Change.NONE
    is_alike = [type_.erased for type_ in old] == [type_.erased for type_ in new]
    return Change.PLACEMENT if is_alike else Change.COMPUTATION


def _arguments(op: Op) -> list[Value]:
    return [value for block in op.blocks for value in block.arguments]


def _types(op: Op) -> list[Type]:
    entries = (value.type for region in op.regions for b in region[:1] for value in b.arguments)
    return [*op.form.result_types, *op.form.operand_types, *entries]


def _attributes(op: Op) -> Hashable:
    return frozenset(op.form.attributes.items())

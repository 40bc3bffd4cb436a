"""Finds the aliases and modules in a text, among whatever else a terminal or a person put there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from verifier import limits
from verifier.errors import InputError, LimitError
from verifier.grammar.builder import Builder
from verifier.grammar.outline import without_comments
from verifier.grammar.statements import Statement, Statements
from verifier.grammar.values import Aliases
from verifier.ir.module import Block, Form, Module, Op
from verifier.ir.source import Source
from verifier.ops import spec_of

_TRAILING_LOCATION = re.compile(r" loc\(#loc\d*\)\n")
_LOCATION_ALIASES = re.compile(r"(?:\n(?:#loc.*)?)*+")
_ALIAS = re.compile(r"\s*([#!][\w$-]+)\s*=\s*(loc\()?")
_MODULE = re.compile(r'\s*(?:module\s*(?:$|[{@]|attributes\b)|"?builtin\.module\b)')
_FUNCTION = re.compile(r'\s*(?:(?:tt|func)\.func .*@|"(?:tt|func)\.func"\()')
_LOOSE_OP = re.compile(
    r'\s*(?:"?\w+\.func\b|%[\w.$-]+(?::\d+)?\s*=\s*"?\w+\.\w|(?:tt|ttg|ttng|arith|scf)\.\w+ %|\}\s*$)'
)
_PARTITION_ON_NEW_LINE = re.compile(r"\n\s*?((?:default|partition\d+[( ].*) \{)(?=\n)")
_IMPLIED_MODULE = Form("builtin.module", spec_of("builtin.module"), {}, (), (), {})


def essence(text: str) -> str:
    """The text without its comments and most of its locations, on the same lines."""
    end = text.find("\n", text.rfind("}"))
    if end > 0 and _LOCATION_ALIASES.fullmatch(text, end):
        text = text[: end + 1]
    return _TRAILING_LOCATION.sub("\n", without_comments(text))


@lru_cache(maxsize=64)
def _statements_under(definitions: tuple[tuple[str, str], ...]) -> Statements:
    aliases = Aliases()
    for number, (name, text) in enumerate(definitions):
        try:
            aliases.define(name, text)
        except InputError as fault:
            fault.line = number
            raise
    return Statements(aliases)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        text = essence(source.text)
        if "partition0" in text or "default {" in text:
            text = _PARTITION_ON_NEW_LINE.sub(r" \1\n", text)
        self.text = text
        self.lines = text.split("\n")
        self.definitions: list[tuple[str, str]] = []
        self.definition_lines: list[int] = []
        self._offsets: list[int] = []

    def modules(self, in_log: bool) -> Iterator[Module]:
        loose: tuple[list[Statement], list[int]] = [], []
        index, in_metadata = 0, False
        while index < len(self.lines):
            line = self.lines[index]
            if not line or line.startswith("#loc") and " = loc(" in line:
                index += 1
            elif in_metadata or line.lstrip().startswith("{-#"):
                index, in_metadata = index + 1, "#-}" not in line
            elif alias := _ALIAS.match(line):
                index = index + 1 if alias[2] else self._define(alias[1], index, alias.end())
            elif _MODULE.match(line):
                builder, ops, index = self._built(index)
                yield from self._as_modules(builder, ops)
                if in_log:
                    return
            elif (_FUNCTION if in_log else _LOOSE_OP).match(line):
                statements, numbers, index = self._reflowed(index)
                loose[0].extend(statements)
                loose[1].extend(numbers)
                if in_log:
                    break
            else:
                index += 1
        if loose[0]:
            builder = Builder(*loose)
            yield from self._as_modules(builder, builder.top_level())

    def _define(self, name: str, index: int, start: int) -> int:
        self.definition_lines.append(index)
        parts, depth = [], 0
        for line in self.lines[index : index + 1000]:
            parts.append(line[start:])
            depth += sum(map(line.count, "<[{(")) - sum(map(line.count, ">]})"))
            depth += line.count("->") + line.count(" >=") - line.count(" <=")
            start = 0
            if depth <= 0 and parts[-1].strip():
                break
        self.definitions.append((name, " ".join(parts).strip()))
        return index + len(parts)

    def _statements(self) -> Statements:
        try:
            return _statements_under(tuple(self.definitions))
        except InputError as fault:
            fault.line = self.definition_lines[fault.line or 0]
            raise

    def _built(self, start: int) -> tuple[Builder, list[Op], int]:
        known = self._statements()
        try:
            statements = self._printed(start, known)
            builder = Builder(statements, range(start, start + len(statements)))
            return builder, builder.top_level(), start + len(statements)
        except LimitError:
            raise
        except InputError as fault:
            as_printed = fault
        try:
            statements, numbers, end = self._reflowed(start)
            builder = Builder(statements, numbers)
            return builder, builder.top_level(), end
        except InputError as fault:
            # The reading that got further has the better idea of what is wrong.
            raise as_printed if (as_printed.line or 0) >= (fault.line or 0) else fault from None

    def _printed(self, start: int, known: Statements) -> list[Statement]:
        """One statement to a line, as the compiler prints them."""
        statements, depth, lines = [], 0, self.lines
        try:
            for index in range(start, len(lines)):
                statement = known[lines[index]]
                statements.append(statement)
                if statement.depth_change:
                    depth += statement.depth_change
                    if depth <= 0:
                        break
        except InputError as fault:
            raise self._placed(fault, start + len(statements)) from None
        return statements

    def _reflowed(self, start: int) -> tuple[list[Statement], list[int], int]:
        from bisect import bisect_right

        from verifier.grammar import reflow

        if not self._offsets:
            self._offsets = list(accumulate((len(line) + 1 for line in self.lines), initial=0))
        known = self._statements()
        statements, numbers = [], []
        for text, offset in reflow.statements(self.text, self._offsets[start]):
            numbers.append(bisect_right(self._offsets, offset) - 1)
            try:
                statements.append(known[text])
            except InputError as fault:
                raise self._placed(fault, numbers[-1]) from None
        return statements, numbers, numbers[-1] + 1

    def _placed(self, fault: InputError, line: int) -> InputError:
        if (
            type(fault) is InputError
            and not fault.help
            and not "".join(self.lines[line + 1 :]).strip()
        ):
            return InputError("the text ends inside a module: it is cut off", line)
        fault.line = line
        return fault

    def _as_modules(self, builder: Builder, ops: list[Op]) -> Iterator[Module]:
        if len(ops) == 1 and ops[0].name == _IMPLIED_MODULE.name:
            yield Module(ops[0], self.source, builder.ops, builder.early_uses)
        else:
            root = Op(_IMPLIED_MODULE, [], [], ops[0].line, ([Block("", [], ops)],))
            yield Module(
                root, self.source, [root, *builder.ops], builder.early_uses, is_implied=True
            )


def read_modules(source: Source, in_log: bool = False) -> Iterator[Module]:
    """Each module in the text. Functions outside any module come last, as one.

    A log's section holds one module or function, and whatever follows it is other output.
    """
    try:
        if len(source.text) > limits.SNAPSHOT_CHARACTERS:
            message = f"a module is past the limit of {limits.SNAPSHOT_CHARACTERS:,} characters"
            raise LimitError(message, 0)
        yield from _Reader(source).modules(in_log)
    except InputError as fault:
        fault.line = source.first_line + (fault.line or 0)
        raise

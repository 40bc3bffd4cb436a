"""Types as people paste them: among alias definitions and comments, and wrapped anyhow."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from verifier.core.errors import InputError
from verifier.grammar import Aliases
from verifier.grammar.logs.inputs import read_blocks
from verifier.grammar.outline import without_comments

Parsed = TypeVar("Parsed")

_NAME = r"[#!][\w$-]+"
_TYPE_START = r"tensor<|!ttg\.memdesc<|!tt\.tensordesc<|!ttng\.tensordesc_im2col<"
_DEFINITION = re.compile(rf"\s*({_NAME})\s*=(.*)")
_NEW_PIECE = re.compile(rf"(?<!=) (?=%|{_NAME} ?=|{_TYPE_START}|![\w$-]+$)")
_AFTER_TYPE = re.compile(r"(?<=>)(?: loc\(.*| ->| to|,)$")
_STARTS_PIECE = re.compile(rf"\s*(?:{_NAME}\s*=|{_TYPE_START})")


def lines_of(path: str) -> Iterator[str]:
    for block in read_blocks(path):
        if block:
            yield from without_comments(block).removesuffix("\n").split("\n")


def pieces_of(argument: str) -> list[str]:
    """A shell may have joined the lines, so an argument is cut by what its parts look like.

    Of an op such as `%y = tt.trans %x : T -> U`, the types are kept.
    """
    pieces = _NEW_PIECE.split(" ".join(without_comments(argument).split()))
    return [_AFTER_TYPE.sub("", piece) for piece in pieces if not piece.startswith("%")]


class Paste:
    """The aliases in force. An unreadable definition is a fault of the types that use it."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._aliases = Aliases()
        self._names: set[str] = set()
        self._faults: dict[str, str] = {}

    def load(self, path: str) -> None:
        try:
            for _, name, text in _statements(lines_of(path)):
                if name in self._names:
                    raise InputError(f"it defines {name} twice", help="give a file with one module")
                if name:
                    self._define(name, text)
        except InputError as fault:
            raise InputError(f"{path}: {fault}", help=fault.help) from None

    def types(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        """Each type's line and text, given while its aliases are in force."""
        for line, name, text in _statements(lines):
            if not name:
                yield line, text
                continue
            if name in self._names:
                self._forget()  # this is another dump, in which no name need mean the same
            self._define(name, text)

    def read(self, parse: Callable[[str, Aliases], Parsed], text: str) -> Parsed:
        for name in re.findall(_NAME, text) if self._faults else ():
            if name in self._faults:
                raise InputError(self._faults[name])
        return parse(text, self._aliases)

    def _define(self, name: str, text: str) -> None:
        self._names.add(name)
        try:
            self.read(lambda text, aliases: aliases.define(name, text), text)
        except InputError as fault:
            self._faults[name] = f"in the definition of {name}: {fault}"[:500]


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """The line, the name if it is a definition, and the text. Only definitions may wrap."""
    name, parts, depth = "", [""], 0
    for number, line in enumerate(lines, 1):
        if name and _STARTS_PIECE.match(line):
            yield number, name, " ".join(parts)
            name = ""
        if not name and (definition := _DEFINITION.match(line)):
            name, line, parts, depth = definition[1], definition[2], [], 0
        if name:
            parts.append(line)
            depth += line.count("<") - line.count(">")
            if line.lstrip().startswith("loc("):
                name = ""
            elif depth <= 0 and line.strip():
                yield number, name, " ".join(parts).strip()
                name = ""
        elif line.strip():
            yield number, "", line

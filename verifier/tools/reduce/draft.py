"""A module as lines that can be edited: one statement each, with no locations or comments.

Editing the compiler's own text keeps the syntax of its release, which no printer of ours could.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from verifier.core.source import STRING
from verifier.encodings.spelling import full_spelling
from verifier.grammar import Aliases, parse_modules, reflow
from verifier.grammar.modules import essence
from verifier.grammar.outline import skeleton
from verifier.ir.module import Module, Op
from verifier.ir.types import TensorType, Type

_ALIAS_DEFINITION = re.compile(r"^[ \t]*(?=[#!][\w$-]+\s*=(?!\s*loc\())", re.MULTILINE)
_ALIAS = re.compile(r"[#!][\w$-]++(?![.<])")
_NAME_SLOT = re.compile(f"({STRING})|%")


class Line(NamedTuple):
    """One statement of a draft.

    `origin` is the line of the input that it comes from, and names an op across edits.
    """

    text: str
    origin: int | None = None


class Draft:
    """A module's statements, after the definitions of the aliases that they use."""

    def __init__(self, file: str, aliases: Mapping[str, str], body: Sequence[Line]) -> None:
        self.file = file
        self.aliases = _used(aliases, body)
        definitions = (Line(f"{name} = {text}") for name, text in self.aliases.items())
        self.lines = [*definitions, *body]
        self.text = "".join(_indented(line.text for line in self.lines))

    @staticmethod
    def of(module: Module, file: str) -> Draft:
        text = essence(module.source.text)
        starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        lines_by_start = {start: number for number, start in enumerate(starts)}
        tops = module.root.regions[0][0].ops if module.is_implied else [module.root]
        aliases = {}
        for found in _ALIAS_DEFINITION.finditer(text, 0, starts[tops[-1].line]):
            name, _, definition = next(reflow.statements(text, found.end()))[0].partition("=")
            aliases[name.strip()] = definition.strip()
        body = []
        for top in dict.fromkeys(op.line for op in tops):
            for statement, offset in reflow.statements(text, starts[top]):
                line = lines_by_start[text.rfind("\n", 0, offset) + 1]
                if statement:
                    body.append(Line(_tidy(statement), module.source.first_line + line))
        return Draft(file, aliases, body)

    @cached_property
    def module(self) -> Module:
        return parse_modules(self.text, self.file)[0]

    @cached_property
    def ops(self) -> list[Op]:
        """The ops that have a line of their own: a module and a `scf.yield` may be implied."""
        implied = self.module.root if self.module.is_implied else None
        return [
            op
            for op in self.module.ops
            if op is not implied and not self.lines[op.line].text.startswith("}")
        ]

    def owners(self) -> Iterator[tuple[int, Op]]:
        """Each line of the body, with the op whose head, label or closing brace it is."""
        heads = {op.line: op for op in self.ops}
        enclosing: list[Op] = []
        for number in range(len(self.aliases), len(self.lines)):
            text = self.lines[number].text
            owner = enclosing.pop() if text.startswith("}") else heads.get(number) or enclosing[-1]
            if text.endswith("{"):
                enclosing.append(owner)
            yield number, owner

    def origin(self, op: Op) -> int | None:
        return self.lines[op.line].origin

    def spell(self, type_: Type) -> str:
        """A scalar, pointer or tensor type, with this module's aliases."""
        if not isinstance(type_, TensorType) or type_.encoding is None:
            return str(type_)
        encoding = full_spelling(type_.encoding)
        for spelling, name in self._alias_spellings:
            encoding = encoding.replace(spelling, name)
        return f"{str(type_.erased)[:-1]}, {encoding}>"

    @cached_property
    def _alias_spellings(self) -> list[tuple[str, str]]:
        table = Aliases()
        for name, text in self.aliases.items():
            table.define(name, text)
        spellings = [(full_spelling(table.attribute(name)), name) for name in self.aliases]
        return sorted((s for s in spellings if s[0].endswith(">")), key=lambda s: -len(s[0]))


def renamed(statement: str, names: Mapping[str, str]) -> str:
    """The statement without locations, and with other names for some values."""
    text, old = skeleton(statement)
    new = (names.get(name.removesuffix("#0"), name) for name in old)
    return _NAME_SLOT.sub(lambda slot: slot[1] or next(new), text)


def _tidy(statement: str) -> str:
    return re.sub(rf"({STRING})|\s+", lambda found: found[1] or " ", renamed(statement, {}))


def _used(aliases: Mapping[str, str], body: Sequence[Line]) -> dict[str, str]:
    used = {name for line in body for name in _ALIAS.findall(line.text)}
    for name in reversed(list(aliases)):
        if name in used:
            used.update(_ALIAS.findall(aliases[name]))
    return {name: text for name, text in aliases.items() if name in used}


def _indented(statements: Iterable[str]) -> Iterator[str]:
    depth = 0
    for text in statements:
        depth -= text.startswith("}")
        yield "  " * (depth - text.startswith("^")) + text + "\n"
        depth += text.endswith("{")

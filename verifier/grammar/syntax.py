"""Lark's side of the reader: an outline in, a tree of tuples out. Lark's own trees stay here."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, v_args

from verifier.core.caches import remembered
from verifier.core.errors import InputError
from verifier.grammar.outline import HOLE


class Group(NamedTuple):
    """Comma-separated phrases within one kind of bracket."""

    bracket: str
    phrases: list[list[Node]]


Node: TypeAlias = str | Group


class Tree(NamedTuple):
    """A statement. `results` says of each result whether it is a group, `%x:2`."""

    kind: str
    head: str
    results: list[bool]
    clause: list[Node]
    opens: bool


@v_args(inline=True)
class _Tuples(Transformer[Token, Any]):
    def op(self, results: list[bool] | None, name: str, clause: list[Node], opens: Any) -> Tree:
        return Tree("op", str(name), results or [], clause, opens is not None)

    def closing(self, _: str, clause: list[Node], opens: Any) -> Tree:
        return Tree("closing", "", [], clause, opens is not None)

    def label(self, name: str, arguments: Group | None, _: str) -> Tree:
        return Tree("label", str(name), [], [arguments] if arguments else [], False)

    def results(self, *results: bool) -> list[bool]:
        return list(results[:-1])

    def result(self, _: str, colon: str | None, count: str | None) -> bool:
        return count is not None

    def phrase(self, *nodes: Node) -> list[Node]:
        return [str(node) if isinstance(node, str) else node for node in nodes]

    clause = phrase

    def parameters(self, *phrases: list[Node]) -> list[list[Node]]:
        return list(phrases)

    def parentheses(self, phrases: list[list[Node]]) -> Group:
        return Group("(", phrases)

    def brackets(self, phrases: list[list[Node]]) -> Group:
        return Group("[", phrases)

    def dictionary(self, phrases: list[list[Node]]) -> Group:
        return Group("{", phrases)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("mlir.lark").read_text()
    starts = ["statement", "parameters"]
    return Lark(grammar, parser="lalr", lexer="basic", start=starts, transformer=_Tuples())


@remembered(20_000)
def parse(outline: str, start: str) -> Any:
    """A `Tree` for a "statement", a list of phrases for "parameters"."""
    try:
        return _parser().parse(outline, start)
    except UnexpectedCharacters as fault:
        raise InputError(f"unexpected character {fault.char!r}") from None
    except UnexpectedInput as fault:
        token = getattr(fault, "token", "")
        found = {"": "end of the statement", HOLE: "type or literal"}.get(str(token), f"'{token}'")
        raise InputError(f"unexpected {found}") from None

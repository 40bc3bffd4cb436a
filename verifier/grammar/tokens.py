"""Flattens the parsed text of an op into tokens and attributes, ready for its pattern."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from verifier.core.errors import InputError
from verifier.grammar.patterns import REGION, Name
from verifier.ir.attributes import Dictionary, Named, Parenthesized, Phrase, Word
from verifier.ir.types import ScalarType

AGAIN = " again"
_BRACKETS = {tuple: (Word("["), Word("]")), Parenthesized: (Word("("), Word(")"))}
# Only custom syntax sets these. In braces, the same name is an attribute that the op does not read.
_ONLY_AS_KEYWORDS = frozenset(("exact", "nneg", "overflow", "lhs", "rhs"))


def put(attributes: dict[str, Any], key: str, value: Any) -> None:
    """Add an attribute. MLIR lets a discardable one have a property's name, so both are kept."""
    while key in attributes:
        key += AGAIN
    attributes[key] = value


class Tokens:
    """Gathers the tokens and the attributes of one op in custom form."""

    def __init__(self, first_name: int = 0) -> None:
        self.tokens: list[Any] = []
        self.attributes: dict[str, Any] = {}
        self.in_braces: set[str] = set()  # the attributes that stand outside any `<{...}>`
        self.items: list[Any] = []
        self._names = first_name

    def add_clause(self, items: Sequence[Any], opens: bool = False) -> None:
        self.items += [*items, REGION] if opens else items
        position = 0
        while position < len(items):
            item, following = items[position], items[position + 1 : position + 3]
            position += 1
            if isinstance(item, Dictionary) or _is_properties(item):
                if any(key.endswith((".return", ".yield")) for key in item.fields):
                    raise InputError("expected attributes, found an op")  # a region on one line
                self.in_braces.update(item.fields if isinstance(item, Dictionary) else ())
                for key, value in item.fields.items():
                    put(self.attributes, f"{{{key}}}" if key in _ONLY_AS_KEYWORDS else key, value)
            elif item == "attributes" and following and isinstance(following[0], Dictionary):
                continue
            elif len(following) == 2 and following[0] == "=" and _is_keyword(item, following[1]):
                value = following[1]
                put(self.attributes, item, Word(value) if isinstance(value, ScalarType) else value)
                position += 2
            elif item == "@" and following and type(following[0]) is str:
                self.tokens.append(Word(f"@{following[0]}"))
                position += 1
            else:
                self._add(item)
        if opens:
            self.tokens.append(REGION)

    def _add(self, item: Any) -> None:
        kind = type(item)
        if kind is Word and item == "%":
            self.tokens.append(Name(self._names))
            self._names += 1
        elif kind is Phrase:
            for part in item.parts:
                self._add(part)
        elif kind in _BRACKETS:
            self.tokens.append(_BRACKETS[kind][0])
            for part in item if kind is tuple else item.items:
                self._add(part)
            self.tokens.append(_BRACKETS[kind][1])
        else:
            self.tokens.append(item)


def _is_properties(item: Any) -> bool:
    """`<{...}>`"""
    return (
        isinstance(item, Named) and not item.name and list(map(type, item.params)) == [Dictionary]
    )


def _is_keyword(key: Any, value: Any) -> bool:
    return isinstance(key, Word) and key != "%" and not _holds_a_name(value)


def _holds_a_name(item: Any) -> bool:
    if isinstance(item, Word):
        return item == "%" or item.startswith("^")
    parts = item.parts if isinstance(item, Phrase) else getattr(item, "items", item)
    return isinstance(parts, tuple) and any(map(_holds_a_name, parts))

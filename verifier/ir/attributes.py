"""Attribute values. Integers, booleans, strings and lists are `int`, `bool`, `str` and `tuple`.

Aliases are already expanded, and a number's type is dropped: `1 : i32` is `1`. Only an unknown op
keeps it, in a `WithNumberTypes`.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, TypeAlias

from verifier.ir.interned import Interned

Attribute: TypeAlias = "int | str | tuple[Attribute, ...] | Interned"


class Real(Interned):
    """A float literal, kept as text because Python takes `-0.0` and `0.0` for one key."""

    __match_args__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


class Word(str):
    """A bare keyword, a symbol or a punctuation mark. It equals the `str` of its text."""

    __slots__ = ()


class Dictionary(Interned):
    """`{a = 1, b}`, sorted by key. A key with no value holds `True`."""

    __match_args__ = ("items",)
    items: tuple[tuple[str, Attribute], ...]

    @staticmethod
    def of(entries: dict[str, Any]) -> Dictionary:
        return Dictionary(tuple(sorted(entries.items())))

    @cached_property
    def fields(self) -> dict[str, Any]:
        return dict(self.items)

    def __str__(self) -> str:
        return "{" + ", ".join(map(_spell_entry, self.items)) + "}"


class Phrase(Interned):
    """Tokens with no comma between them, such as `32:+4` or `[32:+4] {order = [0]}`."""

    __match_args__ = ("parts",)
    parts: tuple[Attribute, ...]

    def __str__(self) -> str:
        return re.sub(r"(?<=\d) : \+ ", ":+", " ".join(map(spell, self.parts)))


class Parenthesized(Interned):
    __match_args__ = ("items",)
    items: tuple[Attribute, ...]

    def __str__(self) -> str:
        return "(" + ", ".join(map(spell, self.items)) + ")"


class Named(Interned):
    """`name<params>`: a dialect attribute (`#ttg.blocked`) or a builtin one (`dense`, `strided`).

    `name` keeps its `#`. `params` are the parameters without a key, `keyed` the others.
    """

    __match_args__ = ("name", "params", "keyed")
    name: str
    params: tuple[Attribute, ...]
    keyed: Dictionary

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Every `key = value`, whether or not it stands in braces."""
        parts = [part for p in self.params for part in (p.parts if isinstance(p, Phrase) else [p])]
        braced = [item for part in parts if isinstance(part, Dictionary) for item in part.items]
        return dict(braced) | self.keyed.fields

    def __str__(self) -> str:
        inside = [*map(spell, self.params), *map(_spell_entry, self.keyed.items)]
        return f"{self.name}<{', '.join(inside)}>" if inside else self.name


class WithNumberTypes(Interned):
    """An attribute with the `types` of its numbers, in the order of the text."""

    __match_args__ = ("value", "types")
    value: Attribute
    types: tuple[str, ...]

    def __str__(self) -> str:
        return spell(self.value)


class AsWritten(Interned):
    """The `tokens` of custom text that has no known pattern, and the `items` that they come from.

    The items also tell how the tokens are grouped, and where each attribute stands among them.
    """

    __match_args__ = ("tokens", "items")
    tokens: Phrase
    items: tuple[Attribute, ...]

    def __str__(self) -> str:
        return str(self.tokens)


class Resource(Interned):
    """A `dense_resource`, with its bytes in hexadecimal.

    One whose `data` is not in the text may have the `place` of its op, and equals no other.
    """

    __match_args__ = ("written", "data", "place")
    written: Named
    data: str | None
    place: tuple[str, int] | None

    def __str__(self) -> str:
        return str(self.written)


NO_ENTRIES = Dictionary(())


def spell(attribute: object) -> str:
    """The attribute as MLIR text."""
    if isinstance(attribute, bool):
        return str(attribute).lower()
    if isinstance(attribute, tuple):
        return "[" + ", ".join(map(spell, attribute)) + "]"
    if isinstance(attribute, str) and not isinstance(attribute, Word):
        return f'"{attribute}"'
    return str(attribute)


def _spell_entry(entry: tuple[str, Attribute]) -> str:
    return f"{entry[0]} = {spell(entry[1])}"

"""Matches the tokens of an op against a custom form from the op table.

Commas and attribute dictionaries are gone by now, and so is each `keyword = literal`. Flags such
as `allow_reorder` or `overflow<nsw>` may stand before the first colon of any form.

    $role  $role?  $role*    operands             T  T?  T*   types, bound to a variable
    &role                    operands and numbers (T*)        types in parentheses, or just one
    @name  @name?  @name*    literal attributes   T=i1        a type that is not printed
    @name:symbol             a symbol             ^T          an argument of the next region
    @name:word               a flag               ^T=$role    pairs of argument and operand
    < ... >  < ... >*        optional, repeated   {}          a region

FUNCTION is `(operand types) -> result types`. PARAMETERS and RETURNS are those of a function, and
SUCCESSOR is a block's label. Anything else stands for itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from verifier.ir.attributes import NO_ENTRIES, Dictionary, Named, Word
from verifier.ir.types import ScalarType, Type

REGION = Word("{}")
GENERIC = "( $operands* ) < [ SUCCESSOR* ] > < {} >* : FUNCTION"
_FUNCTION = "( INPUTS* ) -> (OUTPUTS*)"


@dataclass(frozen=True, slots=True)
class Name:
    """A value's name, by its position among the names of the op's text."""

    index: int


class Capture(NamedTuple):
    """The tokens that one element of a pattern took."""

    element: str
    tokens: Sequence[Any]


class _Choice(NamedTuple):
    options: tuple[Pattern, ...]
    repeats: bool = False


Pattern: TypeAlias = tuple[str | _Choice, ...]


@cache
def _compiled(text: str) -> Pattern:
    words = text.replace("FUNCTION", _FUNCTION).split()
    if ":" in words:
        words.insert(words.index(":"), "FLAGS")
    nest: list[list[str | _Choice]] = [[]]
    for word in words:
        if word == "<":
            nest.append([])
        elif word in (">", ">*"):
            group = tuple(nest.pop())
            nest[-1].append(_Choice((group, ()), repeats=word == ">*"))
        elif word[0] == "(" and word != "(":
            nest[-1].append(_Choice((("(", word[1:-1], ")"), (word[1:-2],))))
        elif word == "RETURNS":
            nest[-1].append(_Choice((("(", "RETURNS", ")"), ("OUTPUTS",))))
        else:
            nest[-1].append(word)
    return tuple(nest[0])


def match(pattern: str, tokens: Sequence[Any]) -> list[Capture] | None:
    return _match(_compiled(pattern), tokens, 0)


def _match(pattern: Pattern, tokens: Sequence[Any], start: int) -> list[Capture] | None:
    if not pattern:
        return [] if start == len(tokens) else None
    element, rest = pattern[0], pattern[1:]
    if isinstance(element, _Choice):
        for option in element.options:
            again = (element,) if option and element.repeats else ()
            if (found := _match((*option, *again, *rest), tokens, start)) is not None:
                return found
        return None
    for end in _ends(element, tokens, start):
        if (found := _match(rest, tokens, end)) is not None:
            return [Capture(element, tokens[start:end]), *found]
    return None


def _ends(element: str, tokens: Sequence[Any], start: int) -> Iterator[int]:
    """Where `element` may end, the longest match first."""
    if element[0].isupper() and "=" in element:
        return iter([start])
    is_list = element[0] == "&" or "=$" in element or element in ("FLAGS", "PARAMETERS", "RETURNS")
    repeats = is_list or (element[-1] == "*" and element != "*")
    limit = len(tokens) if repeats else min(start + 1, len(tokens))
    end = start
    while end < limit and _takes(element, tokens[end]):
        end += 1
    fewest = start if repeats or element[-1] == "?" else start + 1
    # Giving back more than a few tokens never helps, and would make a long list quadratic.
    return iter(range(end, max(fewest, end - 2) - 1, -1))


def _takes(element: str, token: Any) -> bool:
    if element[0] in "$^":
        return isinstance(token, Name) or ("=" in element and token == "=")
    if element[0] == "&":
        return isinstance(token, Name | int)
    if element[0] == "@":
        kind = element.rstrip("?*").partition(":")[2]
        if kind == "symbol":
            return isinstance(token, Word) and token.startswith("@")
        return bool(token == kind) if kind else _is_literal(token)
    if element == "FLAGS":
        return isinstance(token, Named) or (isinstance(token, Word) and token[0].isalpha())
    if element in ("PARAMETERS", "RETURNS"):
        return isinstance(token, Name | Type | Dictionary) or token == ":"
    if element.startswith("SUCCESSOR"):
        return isinstance(token, Word) and token.startswith("^")
    if element[0].isupper():
        return isinstance(token, Type) or (isinstance(token, Named) and not token.name)
    if element == "partition":
        return isinstance(token, Word) and token.rstrip("0123456789") == element
    return isinstance(token, Word) and token == element


def _is_literal(token: Any) -> bool:
    if isinstance(token, Word):
        return token[0].isalpha()
    return not isinstance(token, Name | Type)


class Parameter(NamedTuple):
    """A parameter of a function or a block, as it is written."""

    name: Name | None
    type: Type
    attributes: Dictionary


def parameters(tokens: Sequence[Any]) -> list[Parameter]:
    """`%a: T {attributes}, ...`, where a declaration has no names."""
    found: list[Parameter] = []
    for position, token in enumerate(tokens):
        if isinstance(token, Type):
            name = tokens[position - 2] if position > 1 and tokens[position - 1] == ":" else None
            found.append(Parameter(name if isinstance(name, Name) else None, token, NO_ENTRIES))
        elif isinstance(token, Dictionary) and found:
            found[-1] = found[-1]._replace(attributes=token)
    return found


def unprinted_type(element: str) -> Type:
    return ScalarType(element.partition("=")[2])

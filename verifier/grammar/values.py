"""From the text of a type or an attribute to its interned value, under one set of aliases."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

from verifier.core import limits
from verifier.core.caches import remembered
from verifier.core.errors import InputError, LimitError
from verifier.core.source import unescape
from verifier.grammar import syntax
from verifier.grammar.outline import HOLE, outline
from verifier.ir.attributes import (
    NO_ENTRIES,
    Dictionary,
    Named,
    Parenthesized,
    Phrase,
    Real,
    Word,
    spell,
)
from verifier.ir.types import (
    DYNAMIC,
    DescriptorType,
    FunctionType,
    MemDescType,
    MemRefType,
    OpaqueType,
    PointerType,
    ScalarType,
    Shape,
    TensorType,
    Type,
)

_SCALAR_TYPE = re.compile(r"[su]?i[1-9]\d{0,3}|index|bf16|f(?:16|32|64|80|128)|f[468]E\w+")
_SIZES = re.compile(r"\s*(?:(?:\d+|[?*])\s*x\s*)*")
_ALIAS = re.compile(r"[#!][\w$-]++(?![.<])")
_DESCRIPTORS = {"!tt.tensordesc": False, "!ttng.tensordesc_im2col": True}
_SHAPED = {"tensor", "memref", "!ttg.memdesc", "", *_DESCRIPTORS}
_LONGEST_NUMBER = 400
_WITHOUT_ALIASES: dict[str, Any] = {}  # values that are the same in every snapshot


class Aliases:
    """An alias may use only those defined before it, so there are no cycles."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._extents: dict[str, tuple[int, int]] = {}

    def define(self, name: str, text: str) -> None:
        used = [self._extents.get(alias, (0, 0)) for alias in _ALIAS.findall(text)]
        size = len(text) + sum(size for size, _ in used)
        depth = 1 + max((depth for _, depth in used), default=0)
        if size > limits.ALIAS_CHARACTERS or depth > limits.BRACKET_NESTING:
            raise LimitError(
                f"alias {name} expands past the limit of {limits.ALIAS_CHARACTERS:,} characters"
                f" or {limits.BRACKET_NESTING} levels"
            )
        if name in self._extents:
            raise InputError(
                f"alias {name} is defined twice",
                help="separate independent modules with a line `// -----`",
            )
        self._values[name] = self.attribute(text)
        self._extents[name] = size, depth

    def forget_uses(self) -> None:
        """Drop the values of the texts that were read, which are kept only for speed."""
        self._values = {name: self._values[name] for name in self._extents}

    def attribute(self, text: str) -> Any:
        """The value of a text that is one whole type or attribute."""
        shape, holes = self.outline(text)
        values = _parameters(shape, holes)
        if len(values) != 1:
            raise InputError(f"expected one type or attribute, found {len(values)}")
        return values[0]

    def outline(self, text: str) -> tuple[str, tuple[Any, ...]]:
        """The outline of `text`, and the value of each hole."""
        shape, holes = _outline(text)
        known = self._values
        return shape, tuple([known[hole] if hole in known else self._hole(hole) for hole in holes])

    def _hole(self, text: str) -> Any:
        value = _WITHOUT_ALIASES.get(text)
        if value is None:
            value = self._value(text)
            if len(_WITHOUT_ALIASES) < 50_000 and len(text) < 500 and not _ALIAS.search(text):
                _WITHOUT_ALIASES[text] = value
        self._values[text] = value
        return value

    def _value(self, text: str) -> Any:
        if text[-1] == ">":
            name, sizes, body = _split_angles(text)
            return _angled(name, sizes, *self.outline(body))
        if text[0] == "[":
            return _parameters(*self.outline(text[1:-1]))
        if text[0] == "{":
            return _dictionary(_parameters(*self.outline(text[1:-1])))
        if _ALIAS.fullmatch(text):
            raise InputError(
                f"alias {text} is used but not defined",
                help=f"include the line `{text} = ...`, which stands above the module",
            )
        return _literal(text)


_outline = remembered(50_000)(outline)


@remembered(20_000)
def _literal(text: str) -> Any:
    if "\N{REPLACEMENT CHARACTER}" in text:  # it stands for any such byte
        raise InputError("a string has a byte that is not UTF-8", help="escape it, as in \\E9")
    if text[0] == '"':
        return unescape(text[1:-1]) if "\\" in text else text[1:-1]
    if text[0] == "@":
        return Word(text)
    if text[0] in "#!":
        return _named(text, ())
    if len(text) > _LONGEST_NUMBER:
        raise LimitError(f"a number is longer than the limit of {_LONGEST_NUMBER} digits")
    if text.lstrip("-").startswith("0x"):
        return int(text, 16)
    return Word(text) if "x" in text else Real(text) if "." in text else int(text)


@remembered(20_000)
def _split_angles(text: str) -> tuple[str, str, str]:
    name, _, body = text[:-1].partition("<")
    name = name.strip()
    if _ALIAS.fullmatch(name) and (long_form := re.fullmatch(r"\s*(\w+)<(.*)>\s*", body)):
        name, body = f"{name}.{long_form[1]}", long_form[2]  # `!tt<ptr<f32>>`
    sizes = _SIZES.match(body) if name in _SHAPED else None
    return (name, sizes[0].strip(), body[sizes.end() :]) if sizes else (name, "", body)


@remembered(20_000)
def _angled(name: str, sizes: str, shape: str, holes: tuple[Any, ...]) -> Any:
    params = _parameters(shape, holes)
    if name == "array":
        first = params[0].parts[2:] if params and isinstance(params[0], Phrase) else ()
        return (*first, *params[1:])
    if name == "" and params and isinstance(params[0], Type):
        name = _elided_name(sizes, params)
    if name in _SHAPED - {""} or name == "!tt.ptr":
        if not params or not isinstance(params[0], Type):
            raise InputError(f"{name}<...> needs an element type")
        if "*" in sizes:  # of unknown rank
            return OpaqueType(
                Named(name, (Phrase((Word("*x"), params[0])), *params[1:]), NO_ENTRIES)
            )
        return _type(name, _shape(sizes), params[0], params[1:])
    return _named(name, params)


def _elided_name(sizes: str, params: Sequence[Any]) -> str:
    """An op that fixes the kind of a type leaves out its name."""
    if sizes or isinstance(params[0], TensorType):
        return "!ttg.memdesc" if len(params) > 2 else "!tt.tensordesc"
    return "!tt.ptr"


def _shape(sizes: str) -> Shape:
    words = re.findall(r"\d+|\?", sizes)
    if len(words) > limits.RANK:
        raise LimitError(f"rank {len(words)} is past the limit of {limits.RANK}")
    shape = tuple(DYNAMIC if word == "?" else int(word[:_LONGEST_NUMBER]) for word in words)
    if prod(size for size in shape if size > 0) > limits.TENSOR_ELEMENTS:
        raise LimitError(f"a shape is past the limit of {limits.TENSOR_ELEMENTS:,} elements")
    return shape


def _type(name: str, shape: Shape, element: Type, rest: Sequence[Any]) -> Type:
    first, second = (*rest, None, None)[:2]
    if len(rest) > {"!ttg.memdesc": 4, "memref": 2}.get(name, 1):
        raise InputError(f"{name}<...> has too many parameters")
    if name == "!tt.ptr":
        return PointerType(element, {1: None, "global": None, 0: "descriptor"}.get(first, first))
    if name == "tensor":
        return TensorType(shape, element, first)
    if name == "memref":
        is_layout = isinstance(first, Named) and first.name in ("strided", "affine_map")
        return MemRefType(shape, element, *((first, second) if is_layout else (None, first)))
    if name in _DESCRIPTORS:
        if isinstance(element, TensorType):  # the spelling up to 3.7
            return DescriptorType(
                element.shape, element.element, element.encoding, _DESCRIPTORS[name]
            )
        return DescriptorType(shape, element, first, _DESCRIPTORS[name])
    allocation = [_shape(str(word)) for word in rest[2:] if word != "mutable"]
    return MemDescType(shape, element, first, second, "mutable" in rest, (*allocation, shape)[0])


def _named(name: str, params: Sequence[Any]) -> Any:
    keyed = dict(entry for param in params if (entry := _entry(param)))
    plain = tuple(param for param in params if not _entry(param))
    if len(plain) + len(keyed) < len(params) or plain != tuple(params[: len(plain)]):
        plain = tuple(params)  # a key stands twice or before a plain parameter, so order may count
    named = Named(name, plain, Dictionary.of(keyed) if keyed else NO_ENTRIES)
    return OpaqueType(named) if name.startswith("!") or name in ("vector", "complex") else named


def _entry(value: Any) -> tuple[str, Any] | None:
    parts = value.parts if isinstance(value, Phrase) else ()
    if len(parts) > 2 and parts[1] == "=" and isinstance(parts[0], str):
        return str(parts[0]), _phrase(parts[2:])
    return None


def _parameters(shape: str, holes: tuple[Any, ...]) -> tuple[Any, ...]:
    if shape == HOLE:
        return holes
    filling = iter(holes)
    return tuple([_phrase(fill(nodes, filling)) for nodes in syntax.parse(shape, "parameters")])


def fill(nodes: list[syntax.Node], holes: Iterator[Any], depth: int = 0) -> list[Any]:
    """The value of each node, with the holes filled in order."""
    if depth > limits.BRACKET_NESTING:
        raise LimitError(f"brackets nest past the limit of {limits.BRACKET_NESTING}")
    values = []
    for node in nodes:
        if isinstance(node, str):
            values.append(next(holes) if node == HOLE else _word(node))
            continue
        items = tuple([_phrase(fill(phrase, holes, depth + 1)) for phrase in node.phrases])
        if node.bracket == "{":
            values.append(_dictionary(items))
        else:
            values.append(items if node.bracket == "[" else Parenthesized(items))
    return values


@remembered(20_000)
def _word(text: str) -> Any:
    if _SCALAR_TYPE.fullmatch(text):
        return ScalarType(text)
    return {"true": True, "false": False}.get(text, Word(text))


def _dictionary(items: Sequence[Any]) -> Dictionary:
    entries = {}
    for item in items:
        if isinstance(item, Phrase) and isinstance(item.parts[0], ScalarType):
            item = Phrase((str(item.parts[0]), *item.parts[1:]))  # a key such as `index`
        entry = (str(item), True) if isinstance(item, str | ScalarType) else _entry(item)
        if entry is None or entry[0] in entries:
            raise InputError(f"expected a new `key = value` in braces, found `{spell(item)}`")
        entries[entry[0]] = entry[1]
    return Dictionary.of(entries)


def _phrase(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if len(parts) == 3:
        left, mark, right = parts
        if mark == ":" and isinstance(left, int | Real) and isinstance(right, ScalarType):
            return left
        if mark == "->" and isinstance(left, Parenthesized):
            results = right.items if isinstance(right, Parenthesized) else (right,)
            if all(isinstance(type_, Type) for type_ in (*left.items, *results)):
                return FunctionType(left.items, results)
    return Phrase(tuple(parts))

"""Reads the short spelling of encodings that reports print, such as `blocked<[1], [32], ...>`."""

from __future__ import annotations

import re

from verifier.core.errors import InputError
from verifier.encodings.base import ENCODINGS

_KEYED = re.compile(r"\w+ ?=")
_PADDING = re.compile(r" *(\[[^\]]*: ?\+[^\]]*\])")
_SIZES = ("sizePerThread", "threadsPerWarp", "warpsPerCTA", "order")
_DEEPEST = 32


def short_start() -> str:
    """A pattern for the name of an encoding without its dialect, and the bracket after it."""
    names = "|".join(name.partition(".")[2] for name in ENCODINGS)
    return rf"(?<![\w.#!$-])(?:(?:{names})<|tensor_memory_scales_encoding\b(?!<))"


def from_short_form(text: str, depth: int = 0) -> str:
    """The text with each short spelling written as MLIR. It undoes `short_spelling`."""
    parts = []
    while found := re.search(short_start(), text):
        if depth > _DEEPEST:
            raise InputError(f"encodings are nested more than {_DEEPEST} deep")
        short = found[0].removesuffix("<")
        name = next(name for name in ENCODINGS if name.partition(".")[2] == short)
        items, end = bracketed(text, found.end()) if short != found[0] else ([], found.end())
        items = [from_short_form(item, depth + 1) for item in items]
        parts += [text[: found.start()], _written_out(name, items)]
        text = text[end:]
    return "".join(parts) + text


def bracketed(text: str, start: int) -> tuple[list[str], int]:
    """The items in the bracket that opens just before `start`, and the position after it."""
    items, depth, first = [], 0, start
    for mark in re.compile(r"[][<>(){},]").finditer(text, start):
        if depth == 0 and mark[0] in ",>)]}":
            items.append(text[first : mark.start()].strip())
            first = mark.end()
            if mark[0] != ",":
                return list(filter(None, items)), first
        else:
            depth += (mark[0] in "<([{") - (mark[0] in ">)]}")
    raise InputError(f"a bracket is never closed: {text[max(start - 30, 0) : start + 30].strip()}")


def _written_out(name: str, items: list[str]) -> str:
    if items and items[0].startswith("{"):  # only the dialect was left out
        return f"{name}<{', '.join(items)}>"
    padding = _PADDING.match(items[0]) if items else None
    if padding:
        items = [items[0][padding.end() :].strip(), *items[1:]]
    inner = "partitionLayout" if any(i.startswith("numPartitions") for i in items) else "parent"
    sizes = iter(_SIZES)
    entries = []
    for item in items:
        key = next(sizes, None) if item.startswith("[") else inner
        if key is None:
            raise InputError(f"{item[:40]} in {name} needs a name, as in CGALayout=[[1,0]]")
        entries.append(item if _KEYED.match(item) or item.startswith("{") else f"{key} = {item}")
    fields = ", ".join(entries)
    fields = fields if fields.startswith("{") else f"{{{fields}}}"
    return f"{name}<{padding[1]} {fields}>" if padding else f"{name}<{fields}>"

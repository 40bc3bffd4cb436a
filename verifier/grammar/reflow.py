"""Finds where each statement starts in text that is not printed one statement to a line.

MLIR has no terminator, but outside brackets only the start of an op looks like one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from verifier.core import limits
from verifier.core.errors import InputError, LimitError
from verifier.core.source import STRING
from verifier.grammar import crowded
from verifier.grammar.outline import LOST_VALUE, VALUE, balanced
from verifier.ops import spec_of
from verifier.ops.spec import canonical_name

_RESULT = rf"{VALUE}\s*+(?::\s*+\d++\s*+)?"
_NAME = r"[A-Za-z_]\w*+(?>(?:\.[\w$]++)+)(?!\s*[=<])|(?:module|return|call)\b(?!\.)"
_OP = re.compile(rf"(?:(?>(?:{_RESULT},\s*+)*){_RESULT}=\s*+)?(?:({_NAME})|{STRING}(?=\s*\())")
_LABEL = re.compile(r"\^[\w.$-]++\s*+(?:" + balanced(r"\(", r"\)", 8) + r")?\s*+:")
_TOKEN = re.compile(
    rf"{STRING}|{LOST_VALUE}|{VALUE}|@\s*{STRING}|[@#!^]?[\w.$]++|->|(?<= )[<>]=|\S|\n"
)
_NAME_LIST = re.compile(rf"{_RESULT}(?:,\s*+{_RESULT})*(?=,\s*%)")
_KEY = rf"(?:[A-Za-z_][\w.$]*+|{STRING})"
_DICTIONARY = re.compile(rf"\{{\s*+{_KEY}(?:\s*+[=,]|(?<!return)(?<!yield)\s*+\}})")
_EMPTY = re.compile(r"\{\s*+\}")
_CONTINUES = re.compile(r"\s*+(?:[:(]|->|\{(?!-#)|loc\(|attributes\b|[@%][\w.$\"-]++(?!\s*[=:,]))")
_LOCATION_ALIAS = re.compile(r"#[\w$-]++\s*+=\s*+loc\(")
_REGION = "region"
_DEEPEST = 2 * limits.REGION_NESTING + limits.BRACKET_NESTING


def statements(text: str, start: int) -> Iterator[tuple[str, int]]:
    """The statements of the top-level ops that begin on the line at `start`.

    Each comes with the offset at which it begins. The last is empty, and marks the end.
    """
    open_brackets: list[str] = []
    takes_regions = [False]
    begin, position, previous, operands_end = start, start, "", 0
    while token := _TOKEN.search(text, position):
        word, position = token[0], token.end()
        outside = not open_brackets or open_brackets[-1] == _REGION
        cut = None
        if word == "\n":
            is_open = open_brackets or previous in ("=", ":", "->", ",", "attributes")
            if not is_open and not _CONTINUES.match(text, position):
                break
            continue
        if not open_brackets and _LOCATION_ALIAS.match(text, token.start()):
            yield from _ending_in_locations(text, begin, token.start())
            return
        may_start = outside and token.start() >= operands_end
        if may_start and (op := _OP.match(text, token.start())):
            cut, position = token.start(), op.end()
            takes_regions[-1] = spec_of(canonical_name(op[1] or "")).has_regions
        elif may_start and (names := _NAME_LIST.match(text, token.start())):
            operands_end = names.end()  # or a long list would be scanned from each of its names
        elif outside and word[0] == "^" and _LABEL.match(text, token.start()):
            cut = token.start()
        elif word == "{" and _opens_region(
            text, token.start(), open_brackets, previous, takes_regions[-1]
        ):
            open_brackets.append(_REGION)
            takes_regions.append(False)
            cut = position
        elif word in ("(", "[", "{", "<"):
            open_brackets.append(word)
        elif _closes(word, open_brackets) and open_brackets.pop() == _REGION:
            takes_regions.pop()
            cut = token.start()
        if len(open_brackets) > _DEEPEST:
            message = f"regions and brackets nest past the limit of {_DEEPEST}"
            raise LimitError(message, text.count("\n", 0, position))
        if cut is not None:
            yield from _statement(text, begin, cut)
            begin = cut
        previous = word
    end = token.start() if token else len(text)
    yield from _statement(text, begin, end)
    yield "", end


def _ending_in_locations(text: str, begin: int, at: int) -> Iterator[tuple[str, int]]:
    """The last statement, when the aliases of locations follow it on its line."""
    others, end = crowded.definitions(text, at)
    if others or text[end : end + 1].strip():
        hint = "put each module at the start of a line"
        raise InputError("more IR follows a module on its line", text.count("\n", 0, at), hint)
    yield from _statement(text, begin, at)
    yield "", end


def _closes(word: str, open_brackets: list[str]) -> bool:
    return bool(open_brackets) and (
        word in (")", "]", "}") or (word, open_brackets[-1]) == (">", "<")
    )


def _opens_region(
    text: str, at: int, open_brackets: list[str], previous: str, takes_regions: bool
) -> bool:
    innermost = open_brackets[-1] if open_brackets else _REGION
    if _EMPTY.match(text, at):
        is_generic = innermost == "(" and previous in ("(", ",")
        return is_generic or (innermost == _REGION and takes_regions and previous != "attributes")
    if previous == "attributes" or _DICTIONARY.match(text, at):
        return False
    return innermost == _REGION or (innermost == "(" and previous in ("(", ","))


def _statement(text: str, begin: int, end: int) -> Iterator[tuple[str, int]]:
    if statement := text[begin:end].lstrip():
        yield statement.replace("\n", " "), end - len(statement)

"""Blanks the source lines that an error message quotes above a `^`, which can look like IR."""

from __future__ import annotations

import re

# MLIR quotes one line, after a message that may have several.
_DIAGNOSTIC = re.compile(
    r":\d+:(?P<column>\d+): (?:error|warning|note|remark): .*\n"
    r"(?P<rest>(?:(?!.*:\d+:\d+: ).*\n){0,20}?)"
    r"(?P<quoted>.*\n(?P<indent>[ \t]*)\^[ \t]*)$",
    re.MULTILINE,
)
# Triton's front end quotes up to twelve.
_EXCERPT = re.compile(
    r"(?:Error: |^)at \d+:\d+:\n(?P<quoted>(?:.*\n){1,12}? *\^[ \t]*)$", re.MULTILINE
)
_CARET = re.compile(r"\^[ \t]*$", re.MULTILINE)


def without_quotations(text: str) -> str:
    """The text with quoted lines left blank. A caret outside an error message blanks nothing."""
    if "^" not in text or not _CARET.search(text):
        return text
    return _EXCERPT.sub(_blanked, _DIAGNOSTIC.sub(_blanked_if_pointed_at, text))


def _blanked_if_pointed_at(found: re.Match[str]) -> str:
    is_quotation = not found["rest"] or found["column"] == str(len(found["indent"]) + 1)
    return _blanked(found) if is_quotation else found[0]


def _blanked(found: re.Match[str]) -> str:
    return found[0].removesuffix(found["quoted"]) + "\n" * found["quoted"].count("\n")

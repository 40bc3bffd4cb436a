"""Cuts apart alias definitions that share a line with each other, or with the module below."""

from __future__ import annotations

import re

from verifier.core.source import STRING
from verifier.ops.families.control import MODULE, TRITON_FUNC

_DEFINITION = r"([#!][\w$-]++)\s*+="
_TOP_LEVEL_OP = (
    r"(?<![\w.$#!])(?:module\s*+(?:[{@]|attributes\b)"
    rf'|"?(?:{MODULE.regex}|{TRITON_FUNC.regex})\b)'
)
MORE = re.compile(f"{_DEFINITION}|{_TOP_LEVEL_OP}")
_TOKEN = re.compile(
    rf"{_DEFINITION}|({_TOP_LEVEL_OP}|\n)|{STRING}|->|(?<= )[<>]=|([(\[{{<])|([)\]}}>])"
)


def definitions(text: str, start: int) -> tuple[list[tuple[str, str, int]], int]:
    """The name, text and offset of each alias but locations, and the offset at which they end.

    They run from `start` to the first op or line break that stands outside all brackets.
    """
    heads: list[re.Match[str]] = []
    depth, end = 0, len(text)
    for token in _TOKEN.finditer(text, start):
        depth += bool(token[3]) - bool(token[4])
        if depth <= 0 and token[1]:
            heads.append(token)
        elif depth <= 0 and token[2] and text[heads[-1].end() : token.start()].strip():
            end = token.start()
            break
    ends = [head.start() for head in heads[1:]] + [end]
    found = [
        (head[1], text[head.end() : stop].replace("\n", " ").strip(), head.start())
        for head, stop in zip(heads, ends, strict=True)
    ]
    return [each for each in found if not each[1].startswith("loc(")], end

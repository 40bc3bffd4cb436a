"""Changes to the lists in a statement: a function's arguments, and what a loop or branch gives."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from verifier.core.source import STRING
from verifier.ops.families.control import FOR, IF, YIELD

_PUNCTUATION = re.compile(rf"{STRING}|->|[<>()\[\]{{}},:]")
_FUNCTION_NAME = rf"@(?:{STRING}|[\w.$-]+) ?\("


def can_prune(head: str, yields: Sequence[str]) -> bool:
    """Whether these lines of a `scf.for` or `scf.if` are in the custom form, and give results."""
    is_custom = re.match(rf'[^"]*= ?(?:{FOR.regex}|{IF.regex}) .*-> ?\(', head) is not None
    return is_custom and all(text.startswith(f"{YIELD.name} ") for text in yields)


def pruned_head(head: str, name: str, kept: Collection[int]) -> str:
    head = head[head.index("=") + 1 :].lstrip()
    for opening in (r" ?iter_args ?\(", r" ?-> ?\("):
        head = _edited(head, opening, kept, (), may_vanish=True)
    return {0: "", 1: f"{name} = "}.get(len(kept), f"{name}:{len(kept)} = ") + head


def pruned_yield(text: str, kept: Collection[int]) -> str:
    start = text.index("%")
    (values, types), _ = _split(text, start, ":")
    lists = (", ".join(_only(_split(part, 0, ",")[0], kept)) for part in (values, types))
    return text[:start] + " : ".join(lists)


def with_arguments(text: str, kept: Collection[int], added: Sequence[tuple[str, str]]) -> str:
    """`text` is the head of a function, or its first label. `added` has names and types."""
    typed = [f"{name}: {type_}" for name, type_ in added]
    if text.startswith("^"):
        return _edited(text, r"\(", kept, typed)
    if not text.startswith('"'):
        return _edited(text, _FUNCTION_NAME, kept, typed)
    text = _edited(text, r"arg_attrs ?= ?\[", kept, ["{}"] * len(added))
    return _edited(text, r"function_type ?= ?\(", kept, [type_ for _, type_ in added])


def arguments_in(head: str) -> list[str]:
    """The arguments in the head of a function, each with its type and its attributes."""
    found = re.search(_FUNCTION_NAME, head)
    return [item for item in _split(head, found.end(), ",")[0] if item] if found else []


def _edited(
    text: str, opening: str, kept: Collection[int], added: Sequence[str], may_vanish: bool = False
) -> str:
    found = re.search(opening, text)
    if found is None:
        return text
    items, end = _split(text, found.end(), ",")
    items = [*_only(items, kept), *added]
    if may_vanish and not items:
        return text[: found.start()] + text[end + 1 :]
    return text[: found.end()] + ", ".join(items) + text[end:]


def _only(items: list[str], kept: Collection[int]) -> list[str]:
    return [item for position, item in enumerate(items) if position in kept]


def _split(text: str, start: int, separator: str) -> tuple[list[str], int]:
    """The items from `start` to the bracket that closes their list, and where that is."""
    items, depth, end = [], 0, len(text)
    for mark in _PUNCTUATION.finditer(text, start):
        depth += (mark[0] in "<([{") - (mark[0] in ">)]}")
        if depth < 0:
            end = mark.start()
            break
        if not depth and mark[0] == separator:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:end].strip()], end

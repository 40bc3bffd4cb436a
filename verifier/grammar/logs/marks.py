"""What `layoutcheck run` and `hunt` write into the logs that they capture."""

from __future__ import annotations

import json
from typing import NamedTuple

from verifier.core.configs import Config

LABEL = "// layoutcheck run: "
ENDED = "layoutcheck saw the compiler end: "  # by a signal, an exception or a limit
OVERRIDE = "override-between-stages"


class Label(NamedTuple):
    """The first line of a captured log. One that `is_tool_call` is of `triton-opt`, not Python."""

    config: Config
    test: str | None = None
    is_tool_call: bool = False


def label_in(text: str) -> Label | None:
    """The last label in `text`, unless it is damaged."""
    if (start := text.rfind(LABEL)) < 0:
        return None
    try:
        fields = json.loads(text[start + len(LABEL) :].partition("\n")[0])
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    test = fields.get("test")
    return Label(
        Config.from_json(fields), test if isinstance(test, str) else None, "call" in fields
    )

"""Routes the calls of `triton-opt` in lit's RUN lines through layoutcheck's shim.

lit gives its tests an environment of its own and names tools by their full paths, so the shim on
PATH would not be reached.
"""

from __future__ import annotations

import functools
import os
import re
import shlex
from typing import Any

from . import handover

_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s"'|&;()<>])+"""
# The start of a command, what may stand before its program, and the program.
_COMMAND = re.compile(
    rf"(?P<lead>(?:^%dbg\([^)]*\)|^|[|&;({{])\s*"
    rf"(?P<wrappers>(?:(?:!|(?:\S*/)?(?:not|env)|--crash|\w+=(?:{_WORD})?)\s+)*))"
    rf"(?P<program>{_WORD})"
)


def _through_shim(line: str, test: str) -> str:
    """A RUN line in which the shim stands before each call of the tool."""
    shim = os.path.join(handover.SPOOL, handover.SHIMS, handover.LIT_SHIM)

    def shimmed(command: re.Match[str]) -> str:
        if os.path.basename(command["program"].strip("\"'")) != handover.TOOL:
            return command[0]
        is_negated = re.search(r"(?:^|[\s/])(?:not|!)\s", command["wrappers"])
        expected = handover.FAILS if is_negated else handover.SUCCEEDS
        return f"{command['lead']}{shlex.join([shim, test, expected])} {command['program']}"

    return _COMMAND.sub(shimmed, line)


def watch_lit(runner: Any) -> None:
    """`runner` is the module `lit.TestRunner`, which runs a script in one of two shells."""

    def watched(execute: Any) -> Any:
        @functools.wraps(execute)
        def execute_shimmed(
            test: Any, config: Any, base: Any, commands: list[str], *rest: Any, **more: Any
        ) -> Any:
            shimmed = [_through_shim(line, test.getFullName()) for line in commands]
            return execute(test, config, base, shimmed, *rest, **more)

        return execute_shimmed

    for name in ("executeScript", "executeScriptInternal"):
        setattr(runner, name, watched(getattr(runner, name)))

"""Describes a call of `triton.compile`, for the first line of its log."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import zlib
from typing import Any

_LONGEST_VALUE = 60


def describe_compile(
    source: Any, target: Any = None, options: Any = None, *_: Any, **__: Any
) -> dict[str, Any]:
    """The test, and the fields of `verifier.core.configs.Config`."""
    triton = sys.modules["triton"]
    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    fields = {
        "kernel": getattr(source, "name", None) or os.path.basename(str(source)),
        "test": re.sub(r" \((setup|call|teardown)\)$", "", test) or None,
        "triton": triton.__version__,
    }
    # A source that is a file has no signature, and a fork of Triton may differ in anything.
    with contextlib.suppress(Exception):
        target = target or triton.runtime.driver.active.get_current_target()
        fields["target"] = f"{target.backend}:{target.arch}"
        fields.update(_specialisation(source))
        fields["options"] = _options(triton.compiler.make_backend(target), dict(options or {}))
    return fields


def _options(backend: Any, given: dict[str, Any]) -> dict[str, str]:
    """The warps and the stages, and each other number or flag that is not the default."""
    chosen, defaults = vars(backend.parse_options(given)), vars(backend.parse_options({}))
    others = [
        name
        for name, value in chosen.items()
        if isinstance(value, int) and value != defaults.get(name)
    ]
    return {name: str(chosen[name]) for name in ("num_warps", "num_stages", *others)}


def _specialisation(source: Any) -> dict[str, Any]:
    constexprs, arguments = {}, {}
    for position, parameter in enumerate(source.fn.params):
        path, name = (position,), parameter.name
        if path not in source.constants:
            hints = dict(source.attrs.get(path, ()))
            multiple = "".join(f":{n}" for hint, n in hints.items() if "divisibility" in hint)
            arguments[name] = _spelled(source.signature.get(name)) + multiple
        elif parameter.is_constexpr:
            constexprs[name] = _spelled(source.constants[path])
        else:
            arguments[name] = _spelled(source.constants[path])
    return {"constexprs": constexprs, "arguments": arguments, "defined_in": source.fn.__module__}


def _spelled(value: Any) -> str:
    if type(value).__name__ == "constexpr":
        value = value.value
    # An address would give the log another name in each run.
    text = re.sub(r" at 0x\w+", "", str(getattr(value, "__name__", value)))
    if len(text) <= _LONGEST_VALUE:
        return text
    # The checksum keeps two configs apart whose values differ only in what is cut off.
    ending = f"...{zlib.crc32(ascii(text).encode()):08x}"
    return text[: _LONGEST_VALUE - len(ending)] + ending

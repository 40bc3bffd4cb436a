"""Reads a trace of tritonparse: a JSON object on each line, of which some hold a compile's IR."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from verifier.core.errors import InputError
from verifier.grammar.logs.compiles import Compile, compiles
from verifier.grammar.logs.metadata import STAGES, metadata_of

# What tritonparse writes in place of a file's text.
_PLACEHOLDERS = ("<file too large", "<error reading file")


def trace_compiles(file: str, blocks: Iterable[str]) -> Iterator[Compile]:
    """A compile with `stages` for each kernel, once, and with a `fault` for each damaged place."""
    seen: set[bytes] = set()
    number, last_bad = 0, -1
    try:
        for number, line in enumerate(_lines(blocks), 1):
            try:
                found = _compile_on(file, number, line, seen)
            except InputError as fault:
                found = Compile(file, fault=fault) if last_bad < number - 1 else None
                last_bad = number
            if found:
                yield found
    except InputError as fault:
        fault.line = number + 1
        yield Compile(file, fault=fault)
    if not seen and last_bad < 0:
        hint = "tritonparse records IR only if it is set up before the first kernel is launched"
        yield Compile(file, fault=InputError("no event of this trace holds IR", help=hint))


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        yield from block.removesuffix("\n").split("\n") if block else ()


def _compile_on(file: str, number: int, line: str, seen: set[bytes]) -> Compile | None:
    if not line.strip():
        return None
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        message = "this line of the trace is no JSON object: it is damaged or cut off"
        raise InputError(message, number, "a trace has one event on each line, as from `jq -c`")
    payload = _member(event, "payload")
    texts = {
        os.path.basename(name): text
        for stage in STAGES
        for name, text in _member(payload, "file_content").items()
        if name.endswith(stage) and isinstance(text, str)
    }
    python = _member(payload, "python_source").get("code")
    metadata = metadata_of(_member(payload, "metadata"), python)
    # A hit in Triton's cache is an event too.
    digest = hashlib.sha256(ascii((texts, metadata)).encode()).digest()
    if not texts or digest in seen:
        return None
    seen.add(digest)
    stages = [_stage(f"{file}#{number}/{name}", text) for name, text in texts.items()]
    return Compile(file, stages=stages, metadata=metadata)


def _stage(name: str, text: str) -> Compile:
    if text.startswith(_PLACEHOLDERS):
        return Compile(name, fault=InputError(f"the trace lacks this IR: {text[:100]}"))
    parts = list(compiles(name, [text.encode(errors="replace").decode()]))
    if len(parts) != 1:
        return Compile(name, fault=InputError("this text of the trace is not one module"))
    return parts[0]


def _member(value: object, name: str) -> dict[str, Any]:
    member = value.get(name) if isinstance(value, dict) else None
    return member if isinstance(member, dict) else {}

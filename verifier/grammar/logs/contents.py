"""Tells whether a file that was found in a folder holds IR, without parsing it."""

from __future__ import annotations

import codecs
import os
import re
from itertools import chain

from verifier.core.errors import InputError
from verifier.grammar.logs.landmarks import holds_ir, opens_a_trace
from verifier.grammar.logs.stored import TEXT_BYTES, plain_name, read_chunks, without_hole

SUFFIXES = (".ttgir", ".ttir", ".mlir", ".log")
TRACE_SUFFIX = ".ndjson"
NO_IR = "files that hold no IR"
BINARY = "binary files"
QUOTING = "source files and documents, which at most quote IR"

_QUOTING_SUFFIX = re.compile(
    r"\.(?:pyi?|ipynb|c|cc|cpp|cuh?|h|hpp|inc|td|rs|js|ts|sh|cmake|patch|diff|orig|rej"
    r"|md|mdx|rst|tex|html?|xml|svg|jsonl?|sarif|ya?ml|toml)~?$"
)
_CONTROL = bytes([*range(7), *range(14, 27), *range(28, 32)])
_OPENING_BYTES = 2**13


def reason_to_skip(path: str) -> str | None:
    """Why this regular file is not worth checking, or None if it is.

    A file that is named as IR or a log, or that cannot be read, is checked, to report its fault.
    """
    name = plain_name(path).lower()
    if name.endswith(SUFFIXES):
        return None
    try:
        chunks = without_hole(read_chunks(path))
        first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        if _is_binary(first[:_OPENING_BYTES]):
            return BINARY
        if name.endswith(TRACE_SUFFIX) and not opens_a_trace(first):  # its start may be cut off
            return None if any(b'"file_content"' in c for c in chain([first], chunks)) else NO_IR
        is_source = bool(_QUOTING_SUFFIX.search(name))
        if opens_a_trace(first) or holds_ir(chain([first], chunks), is_source):
            return None
        return QUOTING if is_source else NO_IR
    except InputError:
        return None


def is_read_as_trace(name: str, opening: bytes) -> bool:
    return plain_name(name).endswith(TRACE_SUFFIX) or opens_a_trace(opening)


def is_trace(path: str) -> bool:
    """Whether the path is a regular file that holds a trace of tritonparse."""
    try:
        return os.path.isfile(path) and is_read_as_trace(path, next(read_chunks(path), b""))
    except InputError:
        return False


def _is_binary(opening: bytes) -> bool:
    """Whether a file that starts so is binary. A terminal's log has controls too, but is UTF-8."""
    if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    most = 0.98 * len(opening)
    is_text = (
        b"\0" not in opening[:TEXT_BYTES] and len(opening.decode(errors="ignore").encode()) >= most
    )
    return not is_text and len(opening.translate(None, _CONTROL)) < most

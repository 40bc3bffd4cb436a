"""Tells whether a file that was found in a folder holds IR, without parsing it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from itertools import chain

from verifier.errors import InputError
from verifier.logs.stored import plain_name, read_chunks

SUFFIXES = (".ttgir", ".ttir", ".mlir", ".log")
NO_IR = "files that hold no IR"
BINARY = "binary files"
QUOTING = "source files and documents, which at most quote IR"

_QUOTING_SUFFIX = re.compile(
    r"\.(?:pyi?|ipynb|c|cc|cpp|cuh?|h|hpp|inc|td|rs|js|ts|sh|cmake|patch|diff|orig|rej"
    r"|md|mdx|rst|tex|html?|xml|svg|jsonl?|sarif|ya?ml|toml)~?$"
)
_HEADER = rb"// -----// IR Dump (?:Before|After) "
_FUNCTION = (
    rb"\.func(?:(?<=\btt\.func)|(?<=\bfunc\.func))"
    rb'(?:"\(\) |\s+(?:\w+\s+)?@(?:[\w.$-]+|"[^"\n]*")\s*\()'
)
_LANDMARKS = re.compile(_HEADER), re.compile(_FUNCTION)
_OPENS_WITH_IR = re.compile(
    rb"\s*(?:%b|#[\w$-]+ = (?:loc\(|#)|module (?:attributes )?\{)" % _HEADER
)
_QUOTATION = re.compile(rb"//|`|%0A|(?:^|\s)\d+ \| ")  # the last is a line of our own report
_CONTROL = bytes([*range(7), *range(14, 27), *range(28, 32)])
_OPENING_BYTES = 2**13
_OVERLAP_BYTES = 2**12


def reason_to_skip(path: str) -> str | None:
    """Why this regular file is not worth checking, or None if it is.

    A file that is named as IR or a log, or that cannot be read, is checked, to report its fault.
    """
    name = plain_name(path).lower()
    if name.endswith(SUFFIXES):
        return None
    try:
        chunks = read_chunks(path)
        first = next(chunks)
        opening = first[:_OPENING_BYTES].removeprefix(codecs.BOM_UTF8)
        if _is_binary(opening):
            return BINARY
        if _QUOTING_SUFFIX.search(name) and not _OPENS_WITH_IR.match(opening):
            return QUOTING
        return None if _holds_ir(chain([first], chunks)) else NO_IR
    except InputError:
        return None


def _is_binary(opening: bytes) -> bool:
    """A log may have a stray control character. One in ten random bytes is one."""
    if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    return len(opening.translate(None, _CONTROL)) < 0.98 * len(opening)


def _holds_ir(chunks: Iterable[bytes]) -> bool:
    """Whether a dump's header or a function stands outside every string, comment and excerpt."""
    text = b""
    for chunk in chunks:
        # Without its NULs UTF-16 is found too, and can then be refused by name.
        kept = text[-_OVERLAP_BYTES:]
        text = kept + chunk.replace(b"\0", b"")
        # What is kept was searched before: its first half serves only to tell a line's lead.
        start = len(kept) // 2 if len(kept) == _OVERLAP_BYTES else 0
        for found in chain.from_iterable(mark.finditer(text, start) for mark in _LANDMARKS):
            lead = text[max(found.start() - _OVERLAP_BYTES, 0) : found.start()].rpartition(b"\n")[2]
            lead = lead.removesuffix(b'"tt').removesuffix(b'"func')
            if lead.count(b'"') % 2 == 0 and not _QUOTATION.search(lead):
                return True
    return False

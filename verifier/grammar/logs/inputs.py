"""Files and standard input, as blocks of whole lines and as compiles."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from verifier.core import limits
from verifier.core.errors import InputError, LimitError
from verifier.core.source import STRING
from verifier.grammar.logs.compiles import Compile, compiles
from verifier.grammar.logs.contents import is_read_as_trace
from verifier.grammar.logs.folders import find_inputs
from verifier.grammar.logs.landmarks import opens_a_trace
from verifier.grammar.logs.stored import (
    STANDARD_INPUT,
    TEXT_BYTES,
    OnProgress,
    read_chunks,
    without_hole,
)
from verifier.ops.families.control import TRITON_FUNC

_OPENING = 2**12
_BAD_BYTE = "\N{REPLACEMENT CHARACTER}"
_NO_BREAK = "\N{NO-BREAK SPACE}"
_IR_IN_UTF16 = re.compile("|".join(map(_BAD_BYTE.join, ("IR Dump ", TRITON_FUNC.name))))
_SAVE_AS_UTF8 = "PowerShell's > and >> write UTF-16: redirect from cmd, or convert with iconv"


def expand(paths: Iterable[str]) -> list[str]:
    """The files that the paths stand for."""
    return [path for found in find_inputs(paths, Counter()) for path in found.paths]


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path


def read_blocks(path: str, on_progress: OnProgress | None = None) -> Iterator[str]:
    """The text of a file, in blocks of whole lines.

    `on_progress` is told how many more bytes of the file, as stored, have been read.
    """
    if path != STANDARD_INPUT and os.path.isdir(path):
        try:
            os.scandir(path).close()
        except OSError as fault:
            raise InputError(f"cannot list the folder: {fault.strerror}") from None
        raise InputError("no file in this folder holds TTIR, TTGIR or a log of them")
    yield from decode(without_hole(read_chunks(path, on_progress)))


def read_compiles(name: str, blocks: Iterable[str]) -> Iterator[Compile]:
    """The compiles of a text, and last a fault if IR in UTF-16 was passed over among them."""
    faults: list[InputError] = []
    blocks = iter(blocks)
    try:
        first = next(blocks, "")
    except InputError as fault:
        yield Compile(name, fault=fault)
        return
    if is_read_as_trace(name, first[:_OPENING].encode(errors="replace")):
        from verifier.grammar.logs.traces import trace_compiles

        yield from trace_compiles(name, chain([first], blocks))
        return

    def watched() -> Iterator[str]:
        line = 1
        for block in chain([first], blocks):
            if not faults and _BAD_BYTE in block and (found := _IR_IN_UTF16.search(block)):
                message = "IR in UTF-16 was added to UTF-8 text here, and is not read"
                at = line + block.count("\n", 0, found.start())
                faults.append(InputError(message, at, _SAVE_AS_UTF8))
            line += block.count("\n")
            yield block

    yield from compiles(name, watched())
    yield from (Compile(name, fault=fault) for fault in faults)


def decode(chunks: Iterable[bytes]) -> Iterator[str]:
    """Blocks that end at a line's end, whatever the chunks did; the last may lack its newline."""
    utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    partial, opening, longest = "", TEXT_BYTES, limits.LINE_CHARACTERS
    for chunk in chunks:
        if opening == TEXT_BYTES and opens_a_trace(chunk):
            longest = limits.TRACE_LINE_CHARACTERS
        if b"\0" in chunk[:opening]:
            raise InputError(
                "this is not UTF-8 text: it is binary or UTF-16",
                help="give the text of the IR or the log, plain or in gzip, xz, zstd or bzip2",
            )
        opening = max(opening - len(chunk), 0)
        # Later on, a NUL is like any other bad byte: harmless unless it stands in the IR.
        text = decoder.decode(chunk).replace("\0", _BAD_BYTE)
        if end := text.rfind("\n") + 1:
            yield _with_plain_spaces(partial + text[:end])
            partial = ""
        partial += text[end:]
        if len(partial) > longest:
            raise LimitError(f"a line is past the limit of {longest:,} characters")
    yield _with_plain_spaces(partial + decoder.decode(b"", final=True))


def _with_plain_spaces(block: str) -> str:
    """Undoes a web page's no-break spaces. A line with them only in strings is MLIR as it is."""
    if _NO_BREAK not in block:
        return block
    return "\n".join(
        line.replace(_NO_BREAK, " ") if _NO_BREAK in re.sub(STRING, "", line) else line
        for line in block.split("\n")
    )

"""Files, folders and standard input, as blocks of whole lines."""

from __future__ import annotations

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import BinaryIO

from verifier import limits
from verifier.errors import InputError, LimitError

STANDARD_INPUT = "-"
SUFFIXES = (".ttgir", ".ttir", ".mlir", ".log")
_PIECE_BYTES = 2**13
_PIECES_OF_CHUNK = 128
_OPENING_BYTES = 256

OnProgress = Callable[[int], None]


def expand(paths: Iterable[str]) -> list[str]:
    """A folder stands for the IR and logs below it.

    One that has none, or that cannot be listed, stays, to be reported.
    """
    found = []
    for path in paths:
        faults: list[OSError] = []
        inside = [
            os.path.join(folder, name)
            for folder, _, names in os.walk(path, onerror=faults.append)
            for name in names
            if name.removesuffix(".gz").removesuffix(".xz").endswith(SUFFIXES)
        ]
        inside += [fault.filename for fault in faults]
        found += sorted(inside) if inside and path != STANDARD_INPUT else [path]
    return found


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path


def read_blocks(path: str, on_progress: OnProgress | None = None) -> Iterator[str]:
    """`on_progress` is told how many more bytes of the file, as stored, have been read."""
    from xopen import xopen

    try:
        if path != STANDARD_INPUT and os.path.isdir(path):
            os.scandir(path).close()
            raise InputError(f"this folder holds no {', '.join(SUFFIXES)} files")
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as file:
            stream = xopen(file, "rb", threads=0)
            reported = size = 0
            for block in decode(_chunks(stream)):
                yield block
                size += len(block)
                position = file.tell() if file.seekable() else size
                if size > max(limits.EXPANSION * position, limits.FREE_EXPANSION):
                    message = f"the file expands past the limit of {limits.EXPANSION:,} to 1"
                    raise LimitError(message, help="if it is a real log, give it uncompressed")
                if on_progress:
                    on_progress(position - reported)
                    reported = position
    except OSError as fault:
        raise InputError(f"cannot read the file: {fault.strerror}") from None


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    """A decompressor drops the piece in which it meets damage, so small pieces are joined."""
    pieces: list[bytes] = []
    try:
        while piece := stream.read1(_PIECE_BYTES):  # type: ignore[attr-defined]
            pieces.append(piece)
            if len(piece) < _PIECE_BYTES or len(pieces) == _PIECES_OF_CHUNK:
                yield b"".join(pieces)
                pieces = []
        yield b"".join(pieces)
    except Exception as fault:  # each decompressor has errors of its own
        yield b"".join(pieces)
        if isinstance(fault, OSError) and fault.errno:
            raise
        raise InputError(f"the compressed file is damaged or cut off: {fault}") from None


def decode(chunks: Iterable[bytes]) -> Iterator[str]:
    """Blocks that end at a line's end, whatever the chunks did; the last may lack its newline."""
    utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    partial, opening = "", _OPENING_BYTES
    for chunk in chunks:
        if b"\0" in chunk[:opening]:
            raise InputError(
                "this is not UTF-8 text: it is binary or UTF-16",
                help="give the text of the IR or the log, plain or in gzip, xz, zstd or bzip2",
            )
        opening = max(opening - len(chunk), 0)
        # Later on, a NUL is like any other bad byte: harmless unless it stands in the IR.
        text = decoder.decode(chunk).replace("\0", "\N{REPLACEMENT CHARACTER}")
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # from a web page; MLIR would escape it
        if end := text.rfind("\n") + 1:
            yield partial + text[:end]
            partial = ""
        partial += text[end:]
        if len(partial) > limits.LINE_CHARACTERS:
            raise LimitError(f"a line is past the limit of {limits.LINE_CHARACTERS:,} characters")
    yield partial + decoder.decode(b"", final=True)

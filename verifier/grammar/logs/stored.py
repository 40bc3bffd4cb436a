"""The bytes of a file or of standard input, decompressed if they need it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from io import BufferedIOBase
from typing import Any

from verifier.core import limits
from verifier.core.errors import InputError, LimitError

STANDARD_INPUT = "-"
TEXT_BYTES = 256  # a text has no NUL in so many of its first bytes
COMPRESSED = (".gz", ".xz", ".zst", ".bz2")
_PIECE_BYTES = 2**13
_CHUNK_BYTES = 2**20

OnProgress = Callable[[int], None]


def plain_name(path: str) -> str:
    """The path without the suffix of its compression."""
    return path.rpartition(".")[0] if path.endswith(COMPRESSED) else path


def read_chunks(path: str, on_progress: OnProgress | None = None) -> Iterator[bytes]:
    """The file's bytes. The first chunk is small, since it often tells what the file is.

    `on_progress` is told how many more bytes of the file, as stored, have been read.
    """
    from xopen import xopen

    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as file:
            reported = size = 0
            stream: Any = xopen(file, "rb", threads=0)
            read = _plain if stream is file else _unpacked
            for chunk in read(stream):
                yield chunk
                size += len(chunk)
                position = file.tell() if file.seekable() else size
                if size > max(limits.EXPANSION * position, limits.FREE_EXPANSION):
                    message = f"the file expands past the limit of {limits.EXPANSION:,} to 1"
                    raise LimitError(message, help="if it is a real log, give it uncompressed")
                if on_progress:
                    on_progress(position - reported)
                    reported = position
    except OSError as fault:
        raise InputError(f"cannot read the file: {fault.strerror}") from None


def _plain(file: BufferedIOBase) -> Iterator[bytes]:
    yield file.read1(_PIECE_BYTES)
    yield from iter(lambda: file.read1(_CHUNK_BYTES), b"")


def _unpacked(stream: BufferedIOBase) -> Iterator[bytes]:
    """The chunks of a compressed file, read in small pieces: damage loses a whole piece."""
    pieces: list[bytes] = []
    try:
        yield stream.read1(_PIECE_BYTES)
        while piece := stream.read1(_PIECE_BYTES):
            pieces.append(piece)
            if len(pieces) * _PIECE_BYTES == _CHUNK_BYTES:
                yield b"".join(pieces)
                pieces = []
        yield b"".join(pieces)
    except Exception as fault:  # each decompressor has errors of its own
        yield b"".join(pieces)
        raise InputError(f"the compressed file is damaged or cut off: {fault}") from None


def without_hole(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The chunks without the leading NULs of a log that was truncated, as by logrotate."""
    first = next(chunks, b"")
    if first.startswith(bytes(TEXT_BYTES)):
        first = first.lstrip(b"\0") or next(filter(None, (c.lstrip(b"\0") for c in chunks)), b"")
    yield first
    yield from chunks

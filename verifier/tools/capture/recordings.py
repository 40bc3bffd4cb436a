"""Reads one compile's log from the spool, a block at a time: a lowered module can be huge."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from verifier.core.configs import Config
from verifier.grammar.logs.marks import Label, label_in
from verifier.tools.capture.injected import handover, recorder

_HEADER = b"// -----// IR Dump "
_PADDING = re.compile(rb'\bloc\("' + recorder.PADDING.encode() + rb"\.{64}")
_PADDING_WITHIN = 400  # bytes of its header
_BLOCK_BYTES = 2**20
# Triton's own words, which it prints only in the traceback.
_FAILURE = b"RuntimeError: PassManager::run failed\n"


class Capture:
    """The log of one compile. Unless `is_flushed`, the end of its last dump is missing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_ended = path.suffix in (handover.DONE, handover.FAILED)
        self._size = path.stat().st_size  # a process that outlives the command goes on writing
        with path.open("rb") as file:
            self._label = file.readline()
        # There is none if the disk was full.
        self.label = label_in(self._label.decode(errors="replace")) or Label(Config("a kernel"))
        digest, self.is_flushed = hashlib.sha256(self._label), False
        for piece, is_padding in self._pieces():
            self.is_flushed = is_padding
            digest.update(b"" if is_padding else piece)
        self.digest = digest.hexdigest()
        self.is_flushed |= self.label.is_tool_call  # the tool has exited, so it needs no padding

    def chunks(self) -> Iterator[bytes]:
        """The log without its padding."""
        yield self._label
        yield from (piece for piece, is_padding in self._pieces() if not is_padding)
        if self.path.suffix == handover.FAILED:
            yield _FAILURE

    def _pieces(self) -> Iterator[tuple[bytes, bool]]:
        """Each piece of a dump, and whether that dump is padding.

        Above the first header is what the stream's buffer kept of an earlier compile's padding.
        """
        is_padding = None
        for block in self._blocks():
            rest, *dumps = block.split(_HEADER)
            if is_padding is not None:
                yield rest, is_padding
            for dump in dumps:
                is_padding = _PADDING.search(dump, 0, _PADDING_WITHIN) is not None
                yield _HEADER + dump, is_padding

    def _blocks(self) -> Iterator[bytes]:
        """Runs of whole lines, which keep a header with the start of its dump."""
        with self.path.open("rb") as file:
            file.seek(len(self._label))
            while block := file.read(_BLOCK_BYTES) + file.readline():
                while _HEADER in block[-_PADDING_WITHIN:] and (line := file.readline()):
                    block += line
                yield block[: max(len(block) + self._size - file.tell(), 0)]

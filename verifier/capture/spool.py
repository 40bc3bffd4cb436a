"""The private folder through which a command's processes hand over their logs."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from verifier.capture.injected import recorder

_HEADER = b"// -----// IR Dump "
_PADDING = re.compile(rb'\bloc\("' + recorder.PADDING.encode() + rb"\.{64}")
_SOURCES = (".source", ".ttir", ".glir", ".ttgir")
# Triton's own words, which it prints only in the traceback.
_FAILURE = b"RuntimeError: PassManager::run failed\n"


class Capture(NamedTuple):
    """The log of one compile. Unless `is_flushed`, the end of its last dump is missing."""

    log: bytes
    kernel: str
    test: str | None
    has_ended: bool
    is_flushed: bool


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._logs, self._cache = self._folder / recorder.LOGS, self._folder / recorder.CACHE
        self._site = self._folder / "site"
        for inner in (self._logs, self._cache, self._site):
            inner.mkdir()
        for name in ("recorder.py", "sitecustomize.py"):
            shutil.copyfile(Path(recorder.__file__).with_name(name), self._site / name)

    def environment(self) -> dict[str, str]:
        search_path = filter(None, (str(self._site), os.environ.get("PYTHONPATH")))
        return {
            **os.environ,
            "LAYOUTCHECK_SPOOL": str(self._folder),
            "PYTHONPATH": os.pathsep.join(search_path),
            "TRITON_CACHE_DIR": str(self._cache),
            # A hit in PyTorch's cache never reaches Triton.
            "TORCHINDUCTOR_CACHE_DIR": str(self._folder / "inductor"),
        }

    def waiting(self, open_too: bool) -> list[Path]:
        """Logs in the order in which their compiles began. Delete each once it is read."""
        suffixes = (recorder.DONE, recorder.FAILED, *[recorder.OPEN] * open_too)
        return sorted(path for path in self._logs.iterdir() if path.suffix in suffixes)

    def missed_kernels(self) -> list[str]:
        """Those that reached the private cache, but left no log."""
        return sorted(
            {
                file.stem
                for file in self._cache.glob("*/*")
                if file.suffix in _SOURCES and not file.with_name(recorder.CAPTURED).exists()
            }
        )


def read_capture(path: Path) -> Capture:
    first_line, _, dumps = path.read_bytes().partition(b"\n")
    try:
        label = json.loads(first_line.removeprefix(recorder.LABEL.encode()))
    except ValueError:  # the disk was full
        label = {"kernel": "a kernel", "test": None}
    log, is_flushed = _without_padding(dumps)
    ending = _FAILURE if path.suffix == recorder.FAILED else b""
    whole = b"".join((first_line, b"\n", log, ending))
    return Capture(whole, label["kernel"], label["test"], path.suffix != recorder.OPEN, is_flushed)


def _without_padding(dumps: bytes) -> tuple[bytes, bool]:
    """Also says whether padding came last. What the buffer kept of one comes before a header."""
    parts = [_HEADER + part for part in dumps.split(_HEADER)[1:]]
    is_padding = [_PADDING.search(part, 0, 400) is not None for part in parts]
    kept = (part for part, skip in zip(parts, is_padding, strict=True) if not skip)
    return b"".join(kept), is_padding[-1:] == [True]

"""Writing a file whole or not at all, and never over what another program wrote to a stream."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

StrPath = str | os.PathLike[str]
_DESCRIPTOR = re.compile(r"(/dev|/proc/(?P<process>\d+)(/task/\d+)?)/fd/(?P<number>\d{1,9})")
_MOST_LINKS = 40


def write_whole(path: StrPath, text: str) -> None:
    """Replace the file in one step, so that a full disk or a kill leaves the old one.

    A file that `is_appended_to` keeps what it has.
    """
    content = text.encode(errors="backslashreplace")
    if is_appended_to(path):
        _append(path, content)
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".layoutcheck-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def is_appended_to(path: StrPath) -> bool:
    """Whether others write there too: a device, a pipe, an open descriptor or a job's summary."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or _is_job_summary(path) or bool(_standard_stream(path) or _descriptor(path))


def _append(path: StrPath, content: bytes) -> None:
    named = _descriptor(path)
    is_ours = named is not None and named["process"] in (None, str(os.getpid()))
    # Opened again, the file would have two positions, and later output would overwrite ours.
    ours = int(named["number"]) if named and is_ours else _standard_stream(path)
    with open(path if ours is None else ours, "ab", closefd=ours is None) as file:
        if _is_job_summary(path) and file.seekable() and file.tell():
            file.write(b"\n\n")  # ends the block of Markdown before it
        file.write(content)


def _is_job_summary(path: StrPath) -> bool:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary and os.path.realpath(summary) == os.path.realpath(path))


def _standard_stream(path: StrPath) -> int | None:
    """1 or 2, if standard output or error goes to this very file."""
    for number in (1, 2):
        with suppress(OSError):
            if os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(number)):
                return number
    return None


def _descriptor(path: StrPath) -> re.Match[str] | None:
    """The name such as /dev/fd/3 that `path` is, or links to."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)
        if (named := _DESCRIPTOR.fullmatch(path)) or not os.path.islink(path):
            return named
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return None

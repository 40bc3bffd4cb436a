"""The files through which a command's processes and layoutcheck talk. They lie in the spool."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import threading
import time
from typing import Any

PACKAGE = "layoutcheck_injected"  # this package's name in the spool
SPOOL = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
SETTINGS, EVENTS = "settings.json", "events.jsonl"
LOGS, CACHE, READER_LOCK = "logs", "cache", "reader.lock"
# The suffixes of a log.
OPEN, DONE, FAILED = ".open", ".done", ".failed"
# The kinds of event: a launch was skipped; a test failed because of that, or for another reason.
LAUNCHED, STOPPED, BROKE = "launched", "stopped", "broke"
# A call of the tool was left out on purpose, or its log could not be written.
SKIPPED, LOST = "skipped", "lost"

TOOL = "triton-opt"
SHIMS, LIT_SHIM = "shims", "layoutcheck-shim"
FAILS, SUCCEEDS = "fails", "succeeds"  # what a RUN line expects of a call


@functools.cache
def settings() -> dict[str, Any]:
    with open(os.path.join(SPOOL, SETTINGS), encoding="ascii") as file:
        return dict(json.load(file))


def new_log_stem() -> str:
    """A path without its suffix. Logs sort by the time at which they began."""
    return os.path.join(SPOOL, LOGS, f"{time.time_ns():020}-{os.getpid()}-{threading.get_ident()}")


def label_line(fields: dict[str, Any]) -> bytes:
    # A constexpr or a test's name may hold what looks like a dump's header, or like this line.
    text = json.dumps(fields).replace("//", r"/\/")
    return f"{settings()['label']}{text}\n".encode()


def tell(kind: str, **details: str) -> None:
    """Add an event. One short write to a file that is open for appending is never interleaved."""
    with contextlib.suppress(OSError), open(os.path.join(SPOOL, EVENTS), "ab", buffering=0) as file:
        file.write(f"{json.dumps({'kind': kind, **details})}\n".encode())

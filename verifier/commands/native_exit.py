"""Turns the end of the process inside a C library into an error with a report.

OpenBLAS, which numpy loads, calls `exit(1)` when it gets no memory, and Z3 aborts or crashes. No
Python exception is raised then, and the status 1 would mean `refuted`.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from verifier.commands.main import ERROR

# The handler, which C does not keep alive, and the way past it.
_guards: list[tuple[object, Callable[[int], object]]] = []
_last_words: list[Callable[[str], object]] = []


def guard_native_exits() -> None:
    """From here on, only `let_exit` lets the process end with a status of its own choosing."""
    if sys.platform == "win32":
        return
    import ctypes
    import signal

    owner = os.getpid()
    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: _end(owner))
    libc = ctypes.CDLL(None)
    at_exit, leave = libc["__cxa_atexit"], libc["_exit"]
    at_exit(handler, None, None)
    _guards.append((handler, lambda status: at_exit(leave, ctypes.c_void_p(status), None)))
    for number in (signal.SIGABRT, signal.SIGSEGV):
        libc.signal(number, handler)


def let_exit(status: int) -> None:
    """Exit handlers run last to first, so this one ends the process before the guard's runs."""
    for _, exit_first_with in _guards:
        exit_first_with(status)


@contextmanager
def last_words(report: Callable[[str], object]) -> Iterator[None]:
    """If a library ends the process in this block, `report` is told so, and may `sys.exit`."""
    _last_words.append(report)
    try:
        yield
    finally:
        _last_words.pop()


def _end(owner: int) -> None:
    status = ERROR
    try:
        import signal

        signal.alarm(60)  # the library may hold a lock that the report needs
        message = "numpy or Z3 ended the process, most likely for lack of memory"
        if os.getpid() != owner:  # a worker, whose death its parent reports
            return
        if _last_words:
            _last_words.pop()(message)
        os.write(2, f"error: {message}\n".encode())
    except SystemExit as ending:
        sys.stdout.flush()
        status = ending.code if isinstance(ending.code, int) else ERROR
    finally:
        os._exit(status)

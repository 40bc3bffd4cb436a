"""How any command ends when something outside its job goes wrong: briefly, and never with 0."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import click

from verifier.commands.main import ERROR, INTERRUPTED
from verifier.core.errors import InputError


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Left to themselves, click and Python would exit with 1, which means `refuted`."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (KeyboardInterrupt, click.Abort):
        _stop(INTERRUPTED, "interrupted")
    except BrokenPipeError:
        _stop(ERROR)
    except InputError as fault:
        where = f"line {fault.line}: " if fault.line else ""
        _stop(ERROR, where + fault.message, fault.help)
    except OSError as fault:
        where = f"{fault.filename}: " if fault.filename else ""
        _stop(ERROR, f"{where}{fault.strerror or fault}")
    except MemoryError:
        _stop(ERROR, "out of memory")
    except Exception as fault:
        if os.environ.get("LAYOUTCHECK_TRACEBACK"):
            sys.excepthook(type(fault), fault, fault.__traceback__)
        hint = "please report this; LAYOUTCHECK_TRACEBACK=1 shows where it happened"
        _stop(ERROR, f"internal error: {type(fault).__name__}: {fault}", hint)


def _stop(exit_code: int, message: str | None = None, help: str | None = None) -> NoReturn:
    from verifier.reports.screen import show_error

    if message:
        with suppress(OSError):
            show_error(message, help)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python flushes again at exit, and would print a complaint and change the code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(exit_code)

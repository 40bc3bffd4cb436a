"""The process of the `layoutcheck` command, which exits with 1 only for a refutation.

Python exits with 1 when an import fails, so whatever can fail is imported inside `main`.
"""

import os
import sys

ERROR, INTERRUPTED = 2, 130


def main() -> None:
    try:
        _prepare()
        from verifier.commands.group import cli

        cli(prog_name="layoutcheck")
    except SystemExit as ending:
        from verifier.commands.native_exit import let_exit

        let_exit(ending.code if isinstance(ending.code, int) else ERROR)
        raise
    except BaseException as fault:
        try:
            os.write(2, f"error: layoutcheck cannot go on: {fault!a}\n".encode())
        finally:
            os._exit(INTERRUPTED if isinstance(fault, KeyboardInterrupt) else ERROR)


def _prepare() -> None:
    import atexit
    import gc
    import io
    import signal

    from verifier.commands.native_exit import guard_native_exits

    _fill_closed_streams()
    guard_native_exits()
    # A CI runner cancels a job with SIGTERM, which should leave a report as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _repeat_lost_interrupt
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Replays are small, and idle threads spin and take address space. This does not change
    # `os.environ`, from which the command of `run` gets its environment.
    os.putenv("OPENBLAS_NUM_THREADS", os.environ.get("OPENBLAS_NUM_THREADS", "1"))
    gc.set_threshold(200_000, 20, 20)  # snapshots hold no cycles, and are freed without it
    atexit.register(gc.freeze)  # or a last collection walks every cache, only to end the process


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finalizer, and Z3 runs one for every term."""
    if lost.exc_type is KeyboardInterrupt:
        import signal
        import threading

        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(lost)


def _fill_closed_streams() -> None:
    """Open the null device for each closed stream, or the next file would get its output.

    Input and output are opened the wrong way round, so that using them is still an error.
    """
    streams = (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    )
    for name, mode, access in streams:
        if getattr(sys, name) is None:
            number = os.open(os.devnull, access)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, mode, errors="backslashreplace"))

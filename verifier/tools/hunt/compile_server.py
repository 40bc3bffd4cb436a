"""Compiles kernels with the Triton of the Python that runs this file, without a GPU.

It reads one request of JSON to a line, and answers each with a line. Triton is imported once, and
each compile is a fork, which may crash or be killed. Nothing after the lowering to LLVM is run.
"""

from __future__ import annotations

import ctypes
import inspect
import json
import os
import re
import resource
import runpy
import select
import signal
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

COMPILED, REJECTED, FAILED, STOPPED = "compiled", "rejected", "failed", "stopped"
TOO_LARGE = "too large"
_ENDINGS = {0: COMPILED, 3: REJECTED, -signal.SIGXCPU: STOPPED, -signal.SIGALRM: STOPPED}
_LOWERED = re.compile(rb"!llvm\.struct")
_SLOWEST_CLOCK = 30  # seconds that may pass for one of CPU time, before a compile counts as asleep
_LARGEST_LOG = 256 << 20
_KERNEL, _DUMP, _MESSAGES = "kernel.py", "dump", "messages"


class LoweredError(Exception):
    """Ends a compile once the output of the lowering is printed."""


def stop_after_lowering(library: Any) -> None:
    """Triton prints the IR before each pass, so one cheap pass follows the lowering."""

    def stopping(add_lowering: Any) -> Any:
        def add_and_run(manager: Any, *arguments: Any) -> None:
            add_lowering(manager, *arguments)
            library.passes.common.add_symbol_dce(manager)
            raise LoweredError(manager)

        return add_and_run

    for backend in vars(library).values():
        passes: Any = getattr(getattr(backend, "passes", None), "ttgpuir", None)
        if hasattr(passes, "add_to_llvmir"):
            passes.add_to_llvmir = stopping(passes.add_to_llvmir)


def source_of(request: dict[str, Any]) -> Any:
    function = runpy.run_path(_KERNEL)[request["name"]]
    signature = {name: type_ for name, type_, _ in request["parameters"]}
    hints = {(n,): hints for n, (_, _, hints) in enumerate(request["parameters"])}
    if request["is_gluon"]:
        kind = import_module("triton.experimental.gluon._runtime").GluonASTSource
    else:
        kind = import_module("triton.compiler").ASTSource
    return kind(function, signature, {}, hints)


def compile_kernel(request: dict[str, Any]) -> int:
    """Runs the stages as `triton.compile` does, but keeps nothing. Gives the exit status."""
    ir = import_module("triton._C.libtriton").ir
    vendor, chip = request["target"].split(":")
    try:
        target = import_module("triton.backends.compiler").GPUTarget(
            vendor, int(chip) if chip.isdecimal() else chip, request["lanes"]
        )
        backend = import_module("triton.compiler").make_backend(target)
        source, options = source_of(request), backend.parse_options(request["options"])
        context, stages = ir.context(), dict[str, Any]()
        ir.load_dialects(context)
        backend.load_dialects(context)
        backend.add_stages(stages, options, source.language)
        helpers = backend.get_codegen_implementation(options), backend.get_module_map()
        takes_target = "target" in inspect.signature(source.make_ir).parameters  # from 3.5 on
        module = source.make_ir(*[target] * takes_target, options, *helpers, context)
    except Exception as error:
        print(f"{type(error).__name__}: {error}\n{error.__cause__ or ''}", file=sys.stderr)
        return 3
    try:
        try:
            for stage in stages.values():
                module = stage(module, {})
        except LoweredError as stop:
            run = stop.args[0].run
            run(module, *["make_llir"] * (": str" in run.__doc__))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    return 0


def compile_in_child(
    request: dict[str, Any], seconds: int, is_buffered: bool
) -> tuple[str, int, float]:
    """How the child ended, its exit status or negated signal, and its CPU time."""
    ended, running = os.pipe()
    if child := os.fork():
        try:
            os.close(running)
            # No request comes during a compile, so the input is ready only if its writer has died.
            if ended not in select.select([ended, sys.stdin], [], [])[0]:
                sys.exit()
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            os.close(ended)
            _, status, usage = os.wait4(child, 0)
        status, spent = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
        # Triton may catch the limit's signal, and fail as it does for any other.
        return _ENDINGS.get(status, STOPPED if spent > 0.95 * seconds else FAILED), status, spent
    status = 1
    try:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (request["bytes"], request["bytes"]))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_LOG, _LARGEST_LOG))
        signal.alarm(seconds * _SLOWEST_CLOCK)
        # MLIR would catch these, and report a pass that failed without saying why.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGSEGV, signal.SIGFPE])
        said = os.open(_MESSAGES, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        for stream in (1, 2):
            os.dup2(said, stream)
        if is_buffered:
            os.environ["MLIR_DUMP_PATH"] = _DUMP
        status = compile_kernel(request)
        sys.stderr.flush()
        if is_buffered and not status:
            ctypes.CDLL(None).exit(0)  # only C's exit writes out the dump's end
    finally:
        os._exit(status)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """A dump to a file is far quicker than one to standard error, but a crash cuts it short.

    So a compile that fails or is stopped is done again, to learn in which pass.
    """
    Path(_KERNEL).write_text(request["source"], encoding="utf-8")
    Path(_DUMP).write_bytes(b"")
    limit = request["seconds"]
    ending, status, seconds = compile_in_child(request, limit, is_buffered=True)
    # Up to Triton 3.7, the pipeliner prints dumps of its own among the messages.
    is_in_dump = ending == COMPILED and Path(_DUMP).stat().st_size > 0
    if ending == STOPPED and _LOWERED.search(Path(_DUMP).read_bytes()):
        ending = TOO_LARGE  # the passes ended, and the time went into printing
    elif ending in (FAILED, STOPPED):
        limit = limit if ending == FAILED else limit // 3 + 1
        again, status, more = compile_in_child(request, limit, is_buffered=False)
        ending, seconds = TOO_LARGE if again == STOPPED != ending else again, seconds + more
    written = Path(_DUMP if is_in_dump else _MESSAGES)
    if written.stat().st_size >= _LARGEST_LOG:
        ending = TOO_LARGE  # the limit cut the log off
    log = "" if ending == TOO_LARGE else written.read_text("utf-8", "replace")
    log = log.replace(os.getcwd() + os.sep, "")
    return {"ending": ending, "status": status, "seconds": seconds, "log": log}


def main() -> None:
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A worker of layoutcheck ignores this signal, by which the server is closed.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    triton = import_module("triton")
    stop_after_lowering(import_module("triton._C.libtriton"))
    import_module("triton.experimental.gluon.language")
    with tempfile.TemporaryDirectory(prefix="layoutcheck-") as folder:
        os.chdir(folder)
        os.environ.update(MLIR_ENABLE_DUMP="1", TRITON_CACHE_DIR=folder)
        # The server may be closed as soon as it has answered, so its folder is made first.
        print(json.dumps(triton.__version__), flush=True)
        for line in sys.stdin:
            print(json.dumps(answer(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

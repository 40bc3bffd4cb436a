"""Runs inside the process that compiles, and writes one pass log for each compile.

Triton dumps through one buffered stream per process, which it opens once and never flushes. So its
file descriptor is pointed at the right log for each run of a pass manager, and a dump of padding
then pushes the buffer out. The reader strips the padding.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import handover
from .configs import describe_compile
from .handover import CACHE, DONE, FAILED, LOGS, OPEN, READER_LOCK
from .pipelines import Pipelines

PADDING = "layoutcheck-padding"
CAPTURED = "layoutcheck-captured"
BACKLOG_BYTES = 2**29
# Under these, the padding's run would overwrite the user's reproducer and print timings.
_QUIET = {"TRITON_REPRODUCER_PATH": "", "MLIR_ENABLE_TIMING": "0"}


class Recording:
    """The log of one compile. Its suffix tells the reader whether it is finished.

    Unless it `is_whole`, it ends with the lowering's output, and a later pass `fails_unseen`.
    """

    def __init__(self, describe: Callable[[], dict[str, Any]], is_whole: bool) -> None:
        self.stem = handover.new_log_stem()
        self.describe, self.is_whole, self.fails_unseen = describe, is_whole, False
        self.cache_entry = ""
        self.descriptor: int | None = None
        self.outcome = DONE
        self.module: Any = None

    def open(self) -> int:
        """Put off until a pass runs: a cache hit or an error in the front end leaves no log."""
        if self.descriptor is None:
            label = handover.label_line(self.describe())
            self.descriptor = os.open(self.stem + OPEN, os.O_WRONLY | os.O_CREAT, 0o600)
            os.write(self.descriptor, label)
            open(os.path.join(self.cache_entry, CAPTURED), "w").close()
        return self.descriptor

    def follow(self, module: Any) -> None:
        """Note the module that is compiled next. If it replaces another, dump that one first.

        Triton never prints what the last pass of an overridden stage made. The padding's header
        comes last, to claim what the stream's buffer still holds.
        """
        replaced, self.module = self.module, module
        if replaced is not None and replaced is not module:
            mark = handover.settings()["override"]
            header = f"// -----// IR Dump Before Override ({mark}) //----- //\n"
            text = f'{header}{replaced}\n{header}loc("{PADDING}{"." * 64}'
            with open(self.open(), "wb", closefd=False) as log:
                log.write(text.encode())

    def close(self) -> None:
        if self.descriptor is not None:
            with contextlib.suppress(OSError):  # the reader reports a log that stays open
                os.close(self.descriptor)
                if self.fails_unseen:
                    os.remove(self.stem + OPEN)
                else:
                    os.rename(self.stem + OPEN, self.stem + self.outcome)


class Recorder:
    """Writes the pass log of each of this process's compiles to the spool."""

    def __init__(self, spool: str) -> None:
        self.spool = spool
        self.thread, self.pipelines = threading.local(), Pipelines()
        self.stream: int | None = None
        self.lock = lock = threading.RLock()
        # A child must not inherit half of another thread's dump.
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=self._renew_lock
        )

    def attach(self, compiler: Any) -> None:
        """`compiler` is the module `triton.compiler.compiler`, before anyone imports from it."""
        self.ir = compiler.ir
        manager = self.ir.pass_manager
        self.triton_compile = compiler.compile
        self.triton_run, self.triton_enable_debug = manager.run, manager.enable_debug
        compiler.compile = _in_place_of(compiler.compile, self._compile)
        compiler.get_cache_manager = self._private_cache
        manager.run = _in_place_of(manager.run, self._run)
        manager.enable_debug = _in_place_of(manager.enable_debug, self._enable_debug)
        self.pipelines.watch(sys.modules["triton._C.libtriton"])

    @property
    def recording(self) -> Recording | None:
        return getattr(self.thread, "recording", None)

    def _renew_lock(self) -> None:
        self.lock._at_fork_reinit()  # type: ignore[attr-defined]

    def _compile(self, src: Any, *arguments: Any, **keywords: Any) -> Any:
        _wait_for_reader(self.spool)
        describe = functools.partial(describe_compile, src, *arguments, **keywords)
        compile_ = functools.partial(self.triton_compile, src, *arguments, **keywords)
        recording = Recording(describe, is_whole=False)
        try:
            return self._record(compile_, recording)
        finally:
            if recording.fails_unseen:  # only a whole log shows which pass failed, and on what
                again = Recording(describe, is_whole=True)
                again.outcome = FAILED  # even if the pass does not fail this time
                with contextlib.suppress(Exception):
                    self._record(compile_, again)

    def _record(self, compile_: Callable[[], Any], recording: Recording) -> Any:
        outer, self.thread.recording = self.recording, recording
        try:
            return compile_()
        finally:
            recording.close()
            self.thread.recording = outer

    def _private_cache(self, key: str) -> Any:
        """Whichever cache the program chooses, a hit means that this run has seen the compile."""
        name = base64.b32encode(bytes.fromhex(key)).decode().rstrip("=")
        entry = os.path.join(self.spool, CACHE, name)
        if self.recording:
            self.recording.cache_entry = entry
        # The manager joins its key to its folder, and an absolute path wins.
        return sys.modules["triton.runtime.cache"].FileCacheManager(entry)

    def _enable_debug(self, manager: Any) -> Any:
        """The user's own dump to stderr goes on as ever; a dump to a file would take our stream."""
        with self.lock:
            return False if os.environ.get("MLIR_DUMP_PATH") else self.triton_enable_debug(manager)

    def _run(self, manager: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
        recording = self.recording
        halves = self.pipelines.halves(manager, lambda: self.ir.pass_manager(module.context))
        if recording is None or recording.is_whole or halves is None:
            return self._run_dumping(manager, module, *arguments, **keywords)
        self._run_dumping(halves[0], module, *arguments, **keywords)
        try:
            return self.triton_run(halves[1], module, *arguments, **keywords)
        except Exception:
            recording.fails_unseen = True
            raise

    def _run_dumping(self, manager: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
        recording = self.recording
        with contextlib.ExitStack() as stack:
            if recording:
                with contextlib.suppress(OSError):  # the reader reports what it did not get
                    recording.follow(module)
                    stack.enter_context(self._dumping(manager, recording))
            try:
                return self.triton_run(manager, module, *arguments, **keywords)
            except Exception:
                if recording:
                    recording.outcome = FAILED
                raise

    @contextlib.contextmanager
    def _dumping(self, manager: Any, recording: Recording) -> Iterator[None]:
        with self.lock:
            log = recording.open()
            if self.stream is None:
                # Triton truncates the file that it opens.
                first = recording.stem + ".first"
                self._turn_on_dump(manager, first)
                self.stream = _descriptor_of(first)
                os.remove(first)
            else:
                self._turn_on_dump(manager, os.devnull)
            os.dup2(log, self.stream, inheritable=False)
            try:
                yield
            finally:
                self._pad(max(2**14, os.fstat(log).st_blksize))
                with open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), self.stream, inheritable=False)

    def _turn_on_dump(self, manager: Any, path: str) -> None:
        """Triton reads the variables only here, so the program and its children never see them."""
        with _seen_by_triton({"MLIR_ENABLE_DUMP": "1", "MLIR_DUMP_PATH": path}):
            self.triton_enable_debug(manager)

    def _pad(self, size: int) -> None:
        context = self.ir.context()
        builder = self.ir.builder(context)
        builder.set_loc(PADDING + "." * size, 0, 0)
        manager = self.ir.pass_manager(context)
        self._turn_on_dump(manager, os.devnull)
        sys.modules["triton._C.libtriton"].passes.common.add_symbol_dce(manager)
        module = builder.create_module()
        with _seen_by_triton(_QUIET):
            try:
                self.triton_run(manager, module, PADDING)
            except TypeError:  # before 3.6, a run has no name
                self.triton_run(manager, module)


def attach(compiler: Any) -> None:
    Recorder(handover.SPOOL).attach(compiler)


@contextlib.contextmanager
def _seen_by_triton(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for Triton's C++ code, and leave `os.environ` as it is."""
    try:
        for name, value in variables.items():
            os.putenv(name, value)
        yield
    finally:
        for name in variables:
            if name in os.environ:
                os.putenv(name, os.environ[name])
            else:
                os.unsetenv(name)


def _wait_for_reader(spool: str) -> None:
    """Hold a compile back while too many logs are unchecked, or they would fill the disk."""
    with contextlib.suppress(OSError):  # the run is over
        while _backlog(spool) > BACKLOG_BYTES and _has_reader(spool):
            time.sleep(0.2)


def _backlog(spool: str) -> int:
    """The size of the finished logs. An open one may be a dead process's, and stay to the end."""
    size = 0
    for entry in os.scandir(os.path.join(spool, LOGS)):
        with contextlib.suppress(FileNotFoundError):
            size += entry.stat().st_size if entry.name.endswith((DONE, FAILED)) else 0
    return size


def _has_reader(spool: str) -> bool:
    import fcntl  # only POSIX has it, and `verify` imports this module for its names

    with open(os.path.join(spool, READER_LOCK)) as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def _in_place_of(original: Any, method: Callable[..., Any]) -> Any:
    """A plain function, which binds and pickles as `original` does."""

    @functools.wraps(original)
    def replacement(*arguments: Any, **keywords: Any) -> Any:
        return method(*arguments, **keywords)

    return replacement


def _descriptor_of(path: str) -> int:
    wanted = os.stat(path)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # the listing's own descriptor is closed by now
            if os.path.samestat(os.fstat(descriptor), wanted):
                return descriptor
    raise FileNotFoundError(path)

"""Compiles a kernel in the Python that has Triton, through `compile_server.py`."""

from __future__ import annotations

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from verifier.core.configs import Config
from verifier.driver.problems.invocation import SettingsError
from verifier.grammar.logs.marks import ENDED, LABEL
from verifier.tools.hunt.compile_server import FAILED, STOPPED
from verifier.tools.hunt.kernels import NAME, Kernel

_SERVER = Path(__file__).with_name("compile_server.py")
_MOST_BYTES = 4 << 30


class Compiled(NamedTuple):
    """`ending` is one of those of `compile_server`. `seconds` are of CPU time."""

    ending: str
    log: str
    seconds: float


class Triton(NamedTuple):
    """A Python with Triton, and the CPU time that one compile may take."""

    python: str
    seconds: int

    @property
    def version(self) -> str:
        return _server(self.python).version

    def compile(self, kernel: Kernel) -> Compiled:
        request = {
            "source": kernel.source,
            "name": NAME,
            "is_gluon": kernel.is_gluon,
            "parameters": kernel.parameters,
            "target": kernel.target,
            "lanes": kernel.lanes,
            "options": dict(kernel.options),
            "seconds": self.seconds,
            "bytes": _MOST_BYTES,
        }
        reply = json.loads(_server(self.python).ask(json.dumps(request)))
        options = tuple((name, str(value)) for name, value in kernel.options)
        label = json.dumps(Config(NAME, kernel.target, options, triton=self.version).to_json())
        log = f"{LABEL}{label}\n{reply['log']}"
        if reply["ending"] == STOPPED:
            log += f"\n{ENDED}it did not finish within its limit of time\n"
        elif reply["ending"] == FAILED and reply["status"] < 0:
            log += f"\n{ENDED}{signal.Signals(-reply['status']).name}\n"
        elif reply["ending"] == FAILED:
            exception = log.strip().rpartition("\n")[2]
            log += f"\n{ENDED}{exception}\n"
        return Compiled(reply["ending"], log, reply["seconds"])


class _Server:
    """Ends when its input closes, as it does when this process dies."""

    def __init__(self, python: str) -> None:
        self._python = python
        self._errors = TemporaryFile()  # noqa: SIM115 (it lives as long as the server)
        # The user's settings of the dump would send it elsewhere, or leave parts out.
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("MLIR_", "LLVM_IR"))
        }
        environment.pop("TRITON_INTERPRET", None)
        try:
            self._process = subprocess.Popen(
                [python, str(_SERVER)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=environment,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as fault:
            raise SettingsError(f"cannot run {python}: {fault.strerror}") from None
        try:
            self.version = str(json.loads(self._read()))
        except ValueError:
            self.close()
            raise SettingsError(f"{python} is not a Python") from None

    def ask(self, request: str) -> str:
        assert self._process.stdin is not None
        try:
            with suppress(BrokenPipeError):  # the reading tells why
                print(request, file=self._process.stdin, flush=True)
            return self._read()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        _servers.pop((os.getpid(), self._python), None)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGINT)
        with suppress(OSError, ValueError):
            self._process.communicate()
        self._errors.close()

    def _read(self) -> str:
        assert self._process.stdout is not None
        if line := self._process.stdout.readline():
            return line
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise SettingsError(
            f"{self._python} cannot compile with Triton: {said or 'it stopped'}",
            help="give --python a Python that has Triton 3.4 or later",
        )


# By process too: a worker that is forked must not talk to its parent's server.
_servers: dict[tuple[int, str], _Server] = {}


def _server(python: str) -> _Server:
    key = os.getpid(), python
    if key not in _servers:
        _servers[key] = _Server(python)
    return _servers[key]


def close_servers() -> None:
    for (process, _), server in list(_servers.items()):
        if process == os.getpid():
            server.close()

"""The real pass, run by a `triton-opt` or by a Python that has Triton."""

from __future__ import annotations

import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from verifier.core.source import Source
from verifier.driver.problems.invocation import SettingsError
from verifier.grammar import read_modules
from verifier.grammar.logs.sections import complaint_in
from verifier.ir.module import Module

SCRIPT = Path(__file__).with_name("run_pass.py")
SECONDS = 120
_SHOW_FAILURE = (
    "--mlir-print-ir-after-failure",
    "--mlir-print-ir-module-scope",
    "--mlir-disable-threading",
)
_FAILED_HEADER = re.compile(r"// -----// IR Dump After .* Failed.*\n")
_UNREAD = "Parse MLIR file failed"


class Compiler:
    """Runs one real pass on a module's text.

    `flag` is the pass as `triton-opt` takes it. `complaint` is the last run's error.
    """

    def __init__(self, program: str, is_python: bool, flag: str) -> None:
        self.is_python, self.complaint = is_python, ""
        self._command = [program, str(SCRIPT)] if is_python else [program]
        self._flags = [flag] if is_python else [flag, *_SHOW_FAILURE]
        done = self._call(["--version"])
        if done is None or done.returncode:
            kind = "a Python with Triton" if is_python else "a triton-opt"
            raise SettingsError(f"{program} is not {kind}: {self.complaint}")
        lines = map(str.strip, done.stdout.splitlines())
        version = next((line for line in lines if re.search(r"\d\.\d", line)), "")
        self.version = version if is_python else f"triton-opt, {version}"
        self._rejected: set[str] = set()

    def run(self, text: str) -> Module | None:
        output = self.output(text)
        return None if output is None else next(read_modules(Source("", output), in_log=True), None)

    def output(self, text: str) -> str | None:
        """What the pass leaves, even if Triton's verifier then rejects it."""
        done = self._run_pass(text)
        if done is None or done.returncode < 0:
            return None
        if done.returncode:
            self._rejected.add(text)
        return done.stdout.strip() or "".join(_FAILED_HEADER.split(done.stderr)[1:2])

    def failure(self, text: str) -> str | None:
        """What the compiler says as it fails on `text`, or None if it does not fail."""
        done = self._run_pass(text)
        if done is None or not done.returncode or _UNREAD in done.stderr:
            return None
        self._rejected.add(text)
        died = signal.Signals(-done.returncode).name if done.returncode < 0 else ""
        return complaint_in([done.stderr]) or died

    def _run_pass(self, text: str) -> subprocess.CompletedProcess[str] | None:
        with TemporaryDirectory(prefix="layoutcheck-") as folder:
            file = Path(folder, "before.mlir")
            file.write_text(text, encoding="utf-8")
            return self._call([str(file), *self._flags])

    def rejects(self, text: str) -> bool:
        """Whether an earlier `run` of `text` failed."""
        return text in self._rejected

    def _call(self, arguments: Sequence[str]) -> subprocess.CompletedProcess[str] | None:
        try:
            done = subprocess.run(
                [*self._command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            self.complaint = f"it took more than {SECONDS} s"
            return None
        except OSError as fault:
            self.complaint = str(fault.strerror)
            return None
        lines = done.stderr.strip().splitlines() if done.returncode else []
        errors = [line.partition("error: ")[2] for line in lines if "error: " in line]
        self.complaint = next(iter(errors or lines[-1:]), "")[:300]
        return done

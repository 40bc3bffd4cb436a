"""The private folder through which a command's processes hand over their logs."""

from __future__ import annotations

import fcntl
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import verifier
from verifier.grammar.logs.marks import LABEL, OVERRIDE
from verifier.tools.capture import tool_shim
from verifier.tools.capture.injected import handover, recorder
from verifier.tools.capture.stand_ins import StandIn

ABANDONED = ".abandoned"
_SOURCES = (".source", ".ttir", ".glir", ".ttgir")


def _outside_lit(tool: str) -> list[str]:
    """The shim's arguments for a call that no test makes."""
    return ["", handover.SUCCEEDS, tool]


class Spool:
    """The temporary folder through which the command's processes hand over their logs."""

    def __init__(self, folder: str, stand_in: StandIn | None = None) -> None:
        self._folder, self._stand_in = Path(folder), stand_in
        self._logs, self._cache = self._folder / handover.LOGS, self._folder / handover.CACHE
        self._site = self._folder / "site"
        self._handed_out: set[str] = set()
        for inner in (self._logs, self._cache, self._site):
            inner.mkdir()
        # The site stays on the command's sys.path, where a plain name could hide a user's module.
        package = self._site / handover.PACKAGE
        package.mkdir()
        for file in Path(handover.__file__).parent.glob("*.py"):
            place = self._site if file.stem == "sitecustomize" else package
            shutil.copyfile(file, place / file.name)
        gpu = stand_in.description if stand_in else None
        settings = {"label": LABEL, "override": OVERRIDE, "gpu": gpu}
        (self._folder / handover.SETTINGS).write_text(json.dumps(settings))
        self._shims = self._folder / handover.SHIMS
        self._write_shims()

    def _write_shims(self) -> None:
        """Write two stand-ins for the tool: for lit's RUN lines, which name the test, and PATH."""
        self._shims.mkdir()
        root = str(Path(verifier.__file__).parents[1])
        code = f"import sys; sys.path.append({root!r}); from {tool_shim.__name__} import main;"
        start = [sys.executable, "-IS", "-c", f"{code} main(*sys.argv[1:])", str(self._folder)]
        for name, words in ((handover.LIT_SHIM, []), (handover.TOOL, _outside_lit(handover.TOOL))):
            (self._shims / name).write_text(f'#!/bin/sh\nexec {shlex.join(start + words)} "$@"\n')
            (self._shims / name).chmod(0o700)

    def command(self, words: Sequence[str]) -> list[str]:
        """The command to start. One that is the tool itself may name it by a path."""
        if os.path.basename(words[0]) != handover.TOOL or not shutil.which(words[0]):
            return list(words)
        return [str(self._shims / handover.LIT_SHIM), *_outside_lit(words[0]), *words[1:]]

    def environment(self) -> dict[str, str]:
        variables = {
            **os.environ,
            "LAYOUTCHECK_SPOOL": str(self._folder),
            "TRITON_CACHE_DIR": str(self._cache),
            # A hit in PyTorch's caches never reaches Triton. The tag is part of their keys, so it
            # also empties a remote cache and a folder that the program chooses.
            "TORCHINDUCTOR_CACHE_DIR": str(self._folder / "inductor"),
            "TORCH_COMPILE_CACHE_KEY_TAG": self._folder.name,
        }
        # Where the second is set, Inductor's workers get it in place of the first.
        for name in {"PYTHONPATH"} | {"TORCH_CUSTOM_PYTHONPATH"} & variables.keys():
            variables[name] = os.pathsep.join(filter(None, (str(self._site), variables.get(name))))
        if shutil.which(handover.TOOL):
            variables["PATH"] = os.pathsep.join([str(self._shims), *os.get_exec_path()])
        variables.pop("LAYOUTCHECK_TARGET", None)  # an enclosing run's
        if self._stand_in:
            plugins = (variables.get("PYTEST_PLUGINS"), f"{handover.PACKAGE}.stops")
            variables["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
            # Inductor would see where the tensors really are, and make kernels for the CPU.
            variables |= {"LAYOUTCHECK_TARGET": self._stand_in.target, "TORCHDYNAMO_DISABLE": "1"}
        return variables

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Compiles wait for room in the spool only while a process is within this block."""
        with (self._folder / handover.READER_LOCK).open("w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            yield

    def new_logs(self, open_too: bool) -> list[Path]:
        """Logs in the order in which their compiles began. Delete each once it is checked."""
        if open_too:
            for path in self._logs.glob(f"*{handover.OPEN}"):
                # A process that outlives the command could otherwise rename its log under us.
                with suppress(FileNotFoundError):
                    path.rename(path.with_suffix(ABANDONED))
        suffixes = (handover.DONE, handover.FAILED, ABANDONED)
        names = {name for name in os.listdir(self._logs) if name.endswith(suffixes)}
        new, self._handed_out = names - self._handed_out, names
        return [self._logs / name for name in sorted(new)]

    def missed_kernels(self) -> list[str]:
        """The kernels that reached the private cache, but left no log."""
        return sorted(
            {
                file.stem
                for file in self._cache.glob("*/*")
                if file.suffix in _SOURCES and not file.with_name(recorder.CAPTURED).exists()
            }
        )

    def events(self) -> list[dict[str, Any]]:
        """What the command's processes have told `handover.tell`, in order."""
        events = []
        with suppress(FileNotFoundError):
            for line in (self._folder / handover.EVENTS).read_bytes().splitlines():
                with suppress(ValueError):  # the disk was full
                    events.append(json.loads(line))
        return events

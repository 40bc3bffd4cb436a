"""The folder of a bug report, in which only the files of an earlier report are ever replaced."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from verifier.core.files import write_whole
from verifier.driver.problems.invocation import SettingsError
from verifier.reports.bug_report import (
    FAILS_ON,
    FROM_COMPILER,
    GPU_SCRIPT,
    LIT_TEST,
    REPORT,
    WHAT_GOES_WRONG,
    WITNESS,
)
from verifier.tools.reduce.compilers import SCRIPT

_NAMED_IR = re.compile(
    r"(?:^## |its whole input is )`((?:before|after|module|input)\.(?:ttgir|ttir|mlir))`",
    re.MULTILINE,
)
_ANOTHER_FOLDER = "give --output another folder"


def check_folder(folder: str, inputs: Iterable[str], may_replace: bool) -> None:
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise SettingsError(f"{folder} is not a folder")
    check_names(folder, (REPORT, WITNESS))
    for path in (os.path.join(folder, name) for name in _earlier_names(folder)):
        if any(os.path.exists(given) and os.path.samefile(given, path) for given in inputs):
            raise SettingsError(f"{path} is an input", help=_ANOTHER_FOLDER)
        if not may_replace:
            raise SettingsError(f"{path} exists", help="give another folder, or --force")


def check_names(folder: str, names: Iterable[str]) -> None:
    """Refuse to write `names` if one of them is the user's own file."""
    for name in sorted(set(names).difference(_earlier_names(folder))):
        if os.path.lexists(path := os.path.join(folder, name)):
            message = f"{path} exists, and is not part of an earlier report"
            raise SettingsError(message, help=f"move it, or {_ANOTHER_FOLDER}")


def write_bundle(folder: str, files: dict[str, str]) -> None:
    """The report comes first, so that it names the other files even if writing them fails."""
    check_names(folder, files)
    stale = set(_earlier_names(folder)).difference(files)
    for name in sorted(files, key=lambda name: name != REPORT):
        write_whole(os.path.join(folder, name), files[name])
    for name in stale:
        os.remove(os.path.join(folder, name))


def _earlier_names(folder: str) -> list[str]:
    """The files of the report that is in `folder`, as its text tells them."""
    report = Path(folder, REPORT)
    text = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    if WHAT_GOES_WRONG not in text or "layoutcheck verify" not in text:
        return []
    names = [REPORT, WITNESS, *_NAMED_IR.findall(text)]
    names += [LIT_TEST] * (FROM_COMPILER in text or FAILS_ON in text)
    names += [SCRIPT.name] * (f" {SCRIPT.name} " in text) + [GPU_SCRIPT] * (GPU_SCRIPT in text)
    return [name for name in names if os.path.exists(os.path.join(folder, name))]

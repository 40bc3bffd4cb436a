"""Stands before `triton-opt`: logs what the call's passes do, then makes the call as it was given.

The log comes from runs of its own, one for each part of the input. So the call's output is never
touched, and no part is taken for what a pass made of the part before it.

`main` is given the spool, the test or nothing, the expected outcome, and the command.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

from verifier.tools.capture.injected import handover

_DUMPING = (
    *("--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope"),
    *("--mlir-print-debuginfo", "--mlir-disable-threading", "-o", os.devnull),
)
# Options that would change the dumps, or write files. The first kind has a value.
_DROPPED_WITH_VALUE = re.compile(
    r"o|mlir-print-ir-(before|after|tree-dir)|mlir-pass-pipeline-crash-reproducer"
    r"|mlir-generate-reproducer|log-actions-to|mlir-elide-.*-larger|mlir-print-.*-larger"
)
_DROPPED = re.compile(
    r"split-input-file|verify-diagnostics|mlir-disable-threading|emit-bytecode|debug|debug-only"
    r"|mlir-print-(?!op-generic).*|mlir-pretty-debuginfo|mlir-timing.*|mlir-pass-statistics.*"
)
_KEPT_WITH_VALUE = re.compile(r"p|pass-pipeline|load-\w+-plugin|irdl-file")
_RUNS_NO_PASS = re.compile(r"h|help.*|version|show-dialects|list-passes")
_EXPECTED_ERROR = re.compile(rb"expected-error(-re)? *(@\S+?)? *\{\{")
_PART_MARKER = "// -----"


class ToolCall(NamedTuple):
    """The arguments of one call of `triton-opt`.

    `file` is None for standard input. `marker` is what the input is split at, if it is.
    """

    options: list[str]
    file: str | None
    marker: str | None
    expects_diagnostics: bool


def parse_call(arguments: Sequence[str]) -> ToolCall | None:
    """The call that these arguments make, or None if it runs no pass."""
    options: list[str] = []
    file = marker = None
    expects_diagnostics = False
    words = iter(arguments)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if word == "-" or not word.startswith("-"):
            file = None if word in ("-", "/dev/stdin") else word
        elif _KEPT_WITH_VALUE.fullmatch(name) and not equals:
            options += [word, next(words, "")]
        elif _RUNS_NO_PASS.fullmatch(name):
            return None
        elif _DROPPED_WITH_VALUE.fullmatch(name):
            if not equals:
                next(words, None)
        elif not _DROPPED.fullmatch(name):
            options.append(word)
        elif name == "split-input-file":
            marker = value or _PART_MARKER
        elif name == "verify-diagnostics":
            expects_diagnostics = True
    return ToolCall(options, file, marker, expects_diagnostics) if options else None


def _parts(text: bytes, marker: str | None) -> Iterator[tuple[int, bytes]]:
    """Each part of the input, with the number of lines above it."""
    above = 0
    for part in re.split(re.escape(marker.encode()) + rb"(?!-|//)", text) if marker else [text]:
        yield above, part
        above += part.count(b"\n")


def _capture(program: str, call: ToolCall, text: bytes, test: str) -> None:
    name = call.file or "<stdin>"
    for above, part in _parts(text, call.marker):
        if call.expects_diagnostics and _EXPECTED_ERROR.search(part):
            handover.tell(
                handover.SKIPPED, why="parts of a tool's input that have an expected-error"
            )
            continue
        # Blank lines keep each location that of the whole file.
        command = [program, *call.options, *_DUMPING]
        done = subprocess.run(command, input=b"\n" * above + part, capture_output=True)
        if b"// -----// IR Dump " not in done.stderr:
            continue
        log = done.stderr.replace(b'"<stdin>"', json.dumps(name, ensure_ascii=False).encode())
        kernel = f"{os.path.splitext(os.path.basename(name))[0]}-{above + 1}"
        fields = {"kernel": kernel, "test": test or None, "call": [handover.TOOL, *call.options]}
        stem = handover.new_log_stem()
        with open(stem + handover.OPEN, "wb") as stream:
            stream.writelines((handover.label_line(fields), log))
        os.rename(stem + handover.OPEN, stem + handover.DONE)


def _real_program(program: str) -> str:
    """The tool that the command meant, which is never the shim on PATH."""
    shims = os.path.join(handover.SPOOL, handover.SHIMS)
    others = os.pathsep.join(folder for folder in os.get_exec_path() if folder != shims)
    name = handover.TOOL if os.path.dirname(program) == shims else program
    return shutil.which(name, path=others) or sys.exit(f"{name}: command not found")


def _input_of(call: ToolCall) -> bytes | None:
    """The text, if it can be read without taking it from the tool."""
    if call.file is None:
        text = sys.stdin.buffer.read()
        with tempfile.TemporaryFile() as copy:
            copy.write(text)
            copy.seek(0)
            os.dup2(copy.fileno(), sys.stdin.fileno())
        return text
    if not os.path.isfile(call.file):
        handover.tell(
            handover.SKIPPED, why=f"calls of {handover.TOOL} whose input is no plain file"
        )
        return None
    with open(call.file, "rb") as stream:
        return stream.read()


def main(spool: str, test: str, expected: str, program: str, *arguments: str) -> NoReturn:
    handover.SPOOL = spool
    program = _real_program(program)
    if expected == handover.FAILS:
        handover.tell(handover.SKIPPED, why=f"calls of {handover.TOOL} that are expected to fail")
    elif call := parse_call(arguments):
        try:
            if (text := _input_of(call)) is not None:
                _capture(program, call, text, test)
        except OSError as fault:
            handover.tell(handover.LOST, test=test or call.file or "", error=str(fault.strerror))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would too
    os.execv(program, [program, *arguments])

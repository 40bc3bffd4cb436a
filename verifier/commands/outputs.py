"""Where a report goes: to standard output in one format, and to any number of files."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from verifier.core.files import is_appended_to, write_whole
from verifier.core.findings import Report
from verifier.driver.problems.inputs import internal_error
from verifier.driver.problems.invocation import SettingsError, output_failed
from verifier.grammar.logs.contents import reason_to_skip
from verifier.grammar.logs.landmarks import holds_ir
from verifier.grammar.logs.stored import COMPRESSED, STANDARD_INPUT
from verifier.reports.formats import FORMATS, render

_PRECIOUS_SUFFIXES = (".ttgir", ".ttir", ".mlir", ".log", ".py", ".toml", *COMPRESSED)
_BASELINE = re.compile(rb'\W*"layoutcheck-baseline"')


class Output(NamedTuple):
    """A file to write the report to, and its format."""

    format: str
    file: str

    @property
    def replaces(self) -> bool:
        return not is_appended_to(self.file)


class Outputs(NamedTuple):
    """The format that is `shown` on standard output, and the files."""

    shown: str = "text"
    files: tuple[Output, ...] = ()

    @staticmethod
    def of(format: str, words: Sequence[str]) -> Outputs:
        """From `--format` and each `--output`. A format that goes to a file is not shown too."""
        files = tuple(_output(format, word) for word in words)
        targets = [os.path.realpath(output.file) for output in files if output.replaces]
        if len(set(targets)) < len(targets):
            raise SettingsError("two outputs go to the same file")
        is_taken = any(output == (format, word) for output, word in zip(files, words, strict=True))
        return Outputs("text" if is_taken else format, files)

    def spare(self, inputs: Iterable[str]) -> None:
        """`-o *.log`, or `-o` with its value forgotten, must not replace what it then names."""
        if not self.files:
            return
        named = {os.path.realpath("/dev/stdin" if n == STANDARD_INPUT else n) for n in inputs}
        for output in self.files:
            file = output.file
            is_input = os.path.realpath(file) in named and (output.replaces or os.path.isfile(file))
            if is_input or (output.replaces and _is_precious(file)):
                message = "a report must not take the place of an input, a source or a baseline"
                raise SettingsError(message, file, help="give --output another name")

    def write(self, report: Report) -> None:
        """Replace the files. One that fails is added to `report`, and so to the others."""
        files = [output for output in self.files if output.replaces]
        written = [output for output in files if _write(report, output)]
        if len(written) < len(files):
            for output in written:
                _write(report, output)

    def append(self, report: Report) -> None:
        """Write to the streams. They come last and once, as nothing can be taken back from them."""
        outcomes = [_write(report, output) for output in self.files if not output.replaces]
        if not all(outcomes):
            self.write(report)

    def show(self, report: Report) -> None:
        if self.shown == "text":
            from verifier.reports import screen, text_report

            screen.show(lambda width: text_report.lines(report, width))
        else:
            sys.stdout.write(render(report, self.shown))


def _output(format: str, word: str) -> Output:
    name, equals, file = word.partition("=")
    if equals and name in FORMATS:
        format = name
    else:
        file, suffix = word, os.path.splitext(word)[1].lower()
        if equals and name.isalpha():
            hint = f"the formats are {', '.join(FORMATS)}; for a file of this name, write ./{word}"
            raise SettingsError(f"no format is named '{name}'", help=hint)
        if suffix not in FORMATS[format]:
            format = next((name for name in FORMATS if suffix in FORMATS[name]), format)
    if not file or file.startswith("-"):
        raise SettingsError(
            f"--output '{word}' names no file", help="--format chooses what is shown"
        )
    return Output(format, file)


def _is_precious(file: str) -> bool:
    if file.endswith(_PRECIOUS_SUFFIXES):
        return True
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return False
    with open(file, "rb") as stream:
        opening = stream.read(2**20)
    # The second spares a document that quotes IR, and the third all that a folder's check reads.
    return bool(_BASELINE.match(opening)) or holds_ir([opening]) or reason_to_skip(file) is None


def _write(report: Report, output: Output) -> bool:
    try:
        write_whole(output.file, render(report, output.format))
    except OSError as fault:
        report.add(output_failed(output.file, fault))
    except Exception as fault:
        report.add(internal_error(output.file, None, fault))
    else:
        return True
    return False

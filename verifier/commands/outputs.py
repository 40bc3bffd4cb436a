"""Where a report goes: to standard output in one format, and to any number of files."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from verifier.findings import Report
from verifier.reports.formats import FORMATS, render
from verifier.rules.inputs import internal_error
from verifier.rules.invocation import SettingsError, output_failed


class Output(NamedTuple):
    format: str
    file: str


class Outputs(NamedTuple):
    shown: str = "text"
    files: tuple[Output, ...] = ()

    @staticmethod
    def of(format: str, words: Sequence[str]) -> Outputs:
        """From `--format` and each `--output`. A format that goes to a file is not shown too."""
        files = tuple(_output(format, word) for word in words)
        targets = [os.path.realpath(output.file) for output in files]
        if len(set(targets)) < len(targets):
            raise SettingsError("two outputs go to the same file")
        is_taken = any(output == (format, word) for output, word in zip(files, words, strict=True))
        return Outputs("text" if is_taken else format, files)

    def deliver(self, report: Report) -> None:
        """Files first: standard output may be a closed pipe. A failure is added to `report`."""
        written = [output for output in self.files if _write(report, output)]
        if len(written) < len(self.files):
            for output in written:
                _write(report, output)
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


def _write(report: Report, output: Output) -> bool:
    from verifier.reports.files import write_whole

    try:
        write_whole(output.file, render(report, output.format))
    except OSError as fault:
        report.add(output_failed(output.file, fault))
    except Exception as fault:
        report.add(internal_error(output.file, None, fault))
    else:
        return True
    return False

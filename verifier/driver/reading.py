"""Reads a section's modules, and turns what goes wrong into findings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from verifier.core import limits
from verifier.core.errors import InputError, LimitError
from verifier.core.findings import Finding, Report
from verifier.driver.options import Options
from verifier.driver.problems.inputs import internal_error, unreadable
from verifier.grammar.logs.sections import Section
from verifier.grammar.modules import read_modules
from verifier.ir.module import Module

MIXED_OUTPUT = (
    "if several processes or threads wrote to one stream, give each its own file,"
    " or use `layoutcheck run`"
)


@contextmanager
def reporting_faults(report: Report, file: str, line: int | None = None) -> Iterator[None]:
    """Turn an exception of the block into a finding in `report`."""
    try:
        yield
    except InputError as fault:
        report.add(unreadable(file, fault))
    except Exception as fault:
        report.add(internal_error(file, line, fault))


def modules_of(section: Section, in_log: bool) -> Iterator[Module]:
    if section.is_oversized:
        message = f"a snapshot is past the limit of {limits.SNAPSHOT_CHARACTERS:,} characters"
        raise LimitError(message, section.source.first_line)
    return read_modules(section.source, in_log)


def check_for_damaged_header(section: Section, report: Report) -> None:
    """Report the remains of a header, at the start or the end of a compile.

    A module with no header at all is normal there, unlike one between two dumps.
    """
    if line := section.damaged_header():
        fault = InputError("this header is damaged or cut off", line, MIXED_OUTPUT)
        report.add(unreadable(section.source.file, fault))


def add_if_selected(report: Report, options: Options, finding: Finding) -> None:
    if finding.rule in options.rules:
        report.add(finding)

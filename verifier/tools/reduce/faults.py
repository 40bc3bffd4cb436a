"""Finds the fault to reduce, with what its input says of the compiler that made it."""

from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from verifier.core.errors import InputError
from verifier.core.findings import Finding, Report, Verdict
from verifier.core.source import Source
from verifier.core.wording import counted, place
from verifier.driver.check import check_compile, check_pair, finish
from verifier.driver.options import Options
from verifier.driver.problems.inputs import COMPILE_FAILED, without_override
from verifier.driver.workers.files import check_all
from verifier.grammar import read_modules
from verifier.grammar.logs.compiles import Compile, compiles
from verifier.grammar.logs.folders import find_inputs
from verifier.grammar.logs.inputs import display_name, read_blocks
from verifier.grammar.logs.marks import LABEL
from verifier.ir.module import Module

_PASS_OPTIONS = re.compile(r"IR Dump (?:Before|After) .*?: ([\w-]+)\{(.*)\} \('")
_VERSION = re.compile(re.escape(LABEL) + r'.*"triton": "([\w.+-]+)"')


class FaultToReduce(NamedTuple):
    """The finding to reduce, with the modules that show it.

    `modules` are the before, if there is one, and the after. `flag` is for `triton-opt`.
    """

    finding: Finding
    modules: tuple[Module, ...]
    flag: str | None = None
    version: str | None = None
    is_certain: bool = True  # that no override explains it

    @property
    def is_crash(self) -> bool:
        """Then the one module is the input of the pass that failed."""
        return self.finding.after is None


def fault_in_pair(before: str, after: str, number: int, options: Options) -> FaultToReduce:
    finding = _chosen(check_pair(before, after, options), number)
    return FaultToReduce(finding, _modules(finding))


def fault_in_input(path: str, number: int, options: Options) -> FaultToReduce:
    """Reads no further than the compile that has it. `path` may be a folder."""
    report, watchers = Report(), defaultdict[str, _Watcher](_Watcher)
    for found in find_inputs([path], Counter()):
        if found.earlier:
            check_all([found], options, report, jobs=1)
        else:
            name, left = display_name(found.path), number - len(_refuted(report))
            report.extend(
                _check_until(name, read_blocks(found.path), left, watchers[name], options)
            )
        if len(_refuted(report)) >= number:
            break
    finding = _chosen(report, number)
    watcher = watchers[finding.file]
    is_certain = number <= len(_refuted(report)) or finding.after is None
    return FaultToReduce(
        finding, _modules(finding), watcher.flag(finding), watcher.version, is_certain
    )


def fault_in_log(
    log: str, name: str, is_wanted: Callable[[Finding], bool], options: Options
) -> FaultToReduce:
    watcher = _Watcher()
    report = _check_until(name, [log], sys.maxsize, watcher, options)
    finding = next(filter(is_wanted, report.findings))
    return FaultToReduce(finding, _modules(finding), watcher.flag(finding), watcher.version)


def _check_until(
    name: str, blocks: Iterable[str], refutations: int, watcher: _Watcher, options: Options
) -> Report:
    report = Report()
    for compile_ in compiles(name, watcher.watch(blocks)):
        checked = check_compile(compile_, options)
        checked.findings = [_with_input(finding, compile_) for finding in checked.findings]
        report.extend(checked)
        if len(_refuted(report)) >= refutations:
            break
    return finish(name, report)


def _with_input(finding: Finding, compile_: Compile) -> Finding:
    """A pass that failed is given the module that it was run on, as its `before`."""
    if finding.rule != COMPILE_FAILED:
        return finding
    dumps = (s for s in reversed(compile_.sections) if s.kind == "before" and not s.is_lowered)
    dump = next((section for section in dumps if section.name == finding.pass_name), None)
    return replace(finding, before=dump.source) if dump else finding


def _refuted(report: Report) -> list[Finding]:
    return [f for f in report.findings if f.verdict is Verdict.REFUTED and f.after is not None]


def _chosen(report: Report, number: int) -> Finding:
    """The nth finding: first the refuted, then those an override may excuse, then crashes."""
    refuted = [*_refuted(report), *filter(None, map(without_override, report.findings))]
    refuted += [f for f in report.findings if f.rule == COMPILE_FAILED and f.before]
    if len(refuted) >= number:
        return refuted[number - 1]
    if refuted:
        raise InputError(f"the input has only {counted(len(refuted), 'refuted finding')}")
    if error := next((f for f in report.findings if f.verdict is Verdict.ERROR), None):
        raise InputError(f"{place(error.file, error.line)}: {error.message}", help=error.help)
    raise InputError(f"there is nothing to reduce: the verdict is {report.verdict}, not refuted")


def _modules(finding: Finding) -> tuple[Module, ...]:
    sources = filter(None, (finding.before, finding.after))
    return tuple(_module_of(finding, source) for source in sources)


def _module_of(finding: Finding, source: Source) -> Module:
    modules = read_modules(source, in_log=finding.pass_name is not None)
    found = [next(modules)]
    if finding.before is None:  # one part of a lit file may hold several
        line = (finding.line or 0) - source.first_line
        with suppress(InputError):
            found += takewhile(lambda module: module.root.line <= line, modules)
    return found[-1]


class _Watcher:
    """Notes the options that headers give from 3.8 on, and the label that `run` writes."""

    def __init__(self) -> None:
        self.version: str | None = None
        self._options: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def watch(self, blocks: Iterable[str]) -> Iterator[str]:
        line = 1
        for block in blocks:
            if line == 1 and (label := _VERSION.match(block)):
                self.version = f"Triton {label[1]}"
            position = 0
            for header in _PASS_OPTIONS.finditer(block):
                line += block.count("\n", position, header.start())
                position = header.start()
                self._options[header[1]].append((line, " ".join(header[2].split())))
            line += block.count("\n", position)
            yield block

    def flag(self, finding: Finding) -> str | None:
        if finding.pass_name is None or (last := finding.after or finding.before) is None:
            return None
        end = last.first_line - bool(finding.before and finding.after)
        headers = self._options[finding.pass_name]
        # The header just above the output is the next pass's, unless the log prints After.
        earlier = [text for line, text in headers if line < end] or [
            text for _, text in headers[:1]
        ]
        return f"--{finding.pass_name}" + "".join(f"={text}" for text in earlier[-1:] if text)

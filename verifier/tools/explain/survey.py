"""The conversions and shared accesses of each module or compile of an input."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from verifier.core.errors import InputError
from verifier.core.findings import Report
from verifier.core.solver import Solver
from verifier.core.source import Source
from verifier.driver.check import finish
from verifier.driver.reading import modules_of, reporting_faults
from verifier.grammar.logs.compiles import Compile, compiles, has_layouts
from verifier.grammar.logs.inputs import display_name, read_blocks
from verifier.grammar.logs.sections import Section
from verifier.grammar.logs.snapshots import steps
from verifier.ir.module import Module, Op
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.targets import Role, roles_of
from verifier.tools.explain.costs import Cost, cost_of
from verifier.tools.explain.dataflow import Dataflow
from verifier.tools.explain.loops import loop_depths
from verifier.tools.explain.ranking import Conversion, SharedAccess, cost_given
from verifier.tools.explain.removal import removal_of
from verifier.tools.explain.traffic import buffer_access, traffic_in


class Census(NamedTuple):
    """The number of conversions of each cost after a pass. With no `pass_name`, at the start."""

    pass_name: str | None
    line: int
    counts: Counter[Cost]


class Survey(NamedTuple):
    """A module and its costs. For a log, `module` is a compile's last snapshot that has loops.

    `lowered` is the compile's code in LLVM, and `shared_bytes` all the shared memory that it takes.
    """

    module: Module
    conversions: list[Conversion]
    accesses: list[SharedAccess]
    passes: list[Census]
    lowered: Source | None
    shared_bytes: int | None


def surveys(path: str, solver: Solver, faults: Report) -> Iterator[Survey]:
    """A survey of each module or compile in the file. What cannot be read goes into `faults`."""
    name, report = display_name(path), Report()
    for log in _logs(compiles(name, read_blocks(path)), report):
        assert log.last is not None
        report.modules += 1
        with reporting_faults(report, name, log.last.source.first_line):
            yield _survey(log.last, log, solver, report)
    # A line that cannot be read recurs in every later snapshot.
    firsts = {finding.message: finding for finding in reversed(report.findings)}
    report.findings = [f for f in report.findings if firsts[f.message] is f]
    faults.extend(finish(name, report))


def _logs(parts: Iterator[Compile], faults: Report) -> Iterator[_Log]:
    """Each compile that has a snapshot. A plain module counts as one."""
    log = _Log(faults)
    for compile_ in parts:
        with reporting_faults(faults, compile_.file):
            if compile_.fault is not None:
                raise compile_.fault
            if (first := compile_.sections[0]).kind != "plain":
                log.read(compile_)
            else:
                yield from (_Log(faults, module) for module in modules_of(first, compile_.in_log))
        if not compile_.continues:
            if log.last is not None:
                yield log
            log = _Log(faults)


def _survey(module: Module, log: _Log, solver: Solver, faults: Report) -> Survey:
    flow, depths = Dataflow(module), loop_depths(module)
    accesses = {op: access for op in module.ops if (access := buffer_access(op.form))}
    ops, latest, lowered = [*_in(module), *accesses], module, None
    if log.latest:
        with reporting_faults(faults, module.source.file, log.latest.header_line):
            latest = next(modules_of(log.latest, in_log=True), module)
    if log.lowered:
        with reporting_faults(faults, module.source.file, log.lowered.header_line):
            counted = traffic_in(module, ops, latest, log.lowered.source)
            lowered = log.lowered.source
    if lowered is None:
        counted = traffic_in(module, ops, latest, None)
    conversions = [
        Conversion(op, *cost_given(op, traffic), removal_of(flow, op, solver), depths[op], traffic)
        for op, traffic in ((op, counted.get(op)) for op in _in(module))
    ]
    shared = [
        SharedAccess(op, access, depths[op], counted.get(op)) for op, access in accesses.items()
    ]
    size = latest.attributes.get("ttg.shared")
    return Survey(
        module, conversions, shared, log.passes, lowered, size if type(size) is int else None
    )


def _in(module: Module) -> list[Op]:
    return [op for op in module.ops if op.form.spec is CONVERT_LAYOUT]


class _Log:
    """Counts the conversions after each pass of one compile, which may be read in several parts.

    `latest` is the last whole snapshot above LLVM, and `lowered` what the lowering made of it.
    """

    def __init__(self, faults: Report, last: Module | None = None) -> None:
        self.last = last
        self.passes: list[Census] = []
        self.latest: Section | None = None
        self.lowered: Section | None = None
        self._faults = faults
        self._unread: Section | None = None
        self._follows_ttgir = False
        self._is_over = False

    def read(self, compile_: Compile) -> None:
        for output, made_by in list(steps(compile_.sections))[compile_.resumed :]:
            name = made_by.name if made_by else None
            # Plain branches say nothing of what the layout passes could do.
            self._is_over |= output.is_lowered or Role.FLATTENS_LOOPS in roles_of(name or "")
            is_whole = output.is_whole and not (output.failed or output.is_abridged)
            if not (output.is_lowered or self.lowered):
                # A snapshot that the census has read needs no second reading.
                self.latest = output if is_whole and self._is_over else None
            elif is_whole and self._follows_ttgir and Role.LOWERING in roles_of(name or ""):
                self.lowered = output
            self._follows_ttgir = is_whole and not output.is_lowered
            if not self._is_over:
                with reporting_faults(self._faults, compile_.file, output.header_line):
                    self._count(output, name, (made_by or output).header_line)
        if self._unread and not compile_.continues:
            with reporting_faults(self._faults, compile_.file, self._unread.header_line):
                self._take(self._unread)

    def _count(self, output: Section, name: str | None, line: int) -> None:
        # Most of a log may lie before layouts exist. Such a snapshot is read only if it is last.
        self._unread = None if has_layouts(output.source.text) else output
        if self._unread is None:
            counts = Counter(cost_of(op.form)[0] for op in _in(self._take(output)))
            self.passes.append(Census(name, line, counts))

    def _take(self, output: Section) -> Module:
        if self.last is None or output.source.text != self.last.source.text:
            if (module := next(modules_of(output, in_log=True), None)) is None:
                raise InputError("no module follows this header", output.header_line)
            self.last = module
        return self.last

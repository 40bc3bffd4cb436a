"""The conversions of each module or compile of an input."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from verifier.core.errors import InputError
from verifier.core.findings import Report
from verifier.core.solver import Solver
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
from verifier.tools.explain.removal import Removal, removal_of


class Conversion(NamedTuple):
    op: Op
    cost: Cost
    why: str
    removal: Removal


class Census(NamedTuple):
    """The number of conversions of each cost after a pass. With no `pass_name`, at the start."""

    pass_name: str | None
    line: int
    counts: Counter[Cost]


class Survey(NamedTuple):
    """A module and its conversions. For a log, `module` is the last snapshot of one compile."""

    module: Module
    conversions: list[Conversion]
    passes: list[Census]


def surveys(path: str, solver: Solver, faults: Report) -> Iterator[Survey]:
    """A survey of each module or compile in the file. What cannot be read goes into `faults`."""
    name, report = display_name(path), Report()
    for module, passes in _final_modules(compiles(name, read_blocks(path)), report):
        report.modules += 1
        with reporting_faults(report, name, module.source.first_line):
            yield _survey(module, passes, solver)
    faults.extend(finish(name, report))


def _final_modules(
    parts: Iterator[Compile], faults: Report
) -> Iterator[tuple[Module, list[Census]]]:
    log = _Log(faults)
    for compile_ in parts:
        with reporting_faults(faults, compile_.file):
            if compile_.fault is not None:
                raise compile_.fault
            if (first := compile_.sections[0]).kind == "plain":
                yield from ((module, []) for module in modules_of(first, compile_.in_log))
            else:
                log.read(compile_)
        if not compile_.continues:
            if log.last is not None:
                yield log.last, log.passes
            log = _Log(faults)


def _survey(module: Module, passes: list[Census], solver: Solver) -> Survey:
    flow = Dataflow(module)
    found = [Conversion(op, *cost_of(op.form), removal_of(flow, op, solver)) for op in _in(module)]
    return Survey(module, found, passes)


def _in(module: Module) -> list[Op]:
    return [op for op in module.ops if op.form.spec is CONVERT_LAYOUT]


class _Log:
    """Counts the conversions after each pass of one compile, which may be read in several parts."""

    def __init__(self, faults: Report) -> None:
        self.last: Module | None = None
        self.passes: list[Census] = []
        self._faults = faults
        self._is_over = False

    def read(self, compile_: Compile) -> None:
        for output, made_by in list(steps(compile_.sections))[compile_.resumed :]:
            name = made_by.name if made_by else None
            # Plain branches say nothing of what the layout passes could do.
            self._is_over |= output.is_lowered or Role.FLATTENS_LOOPS in roles_of(name or "")
            if not self._is_over:
                with reporting_faults(self._faults, compile_.file, output.header_line):
                    self._count(output, name, (made_by or output).header_line)

    def _count(self, output: Section, name: str | None, line: int) -> None:
        text = output.source.text
        if self.last is None or text != self.last.source.text:
            if (module := next(modules_of(output, in_log=True), None)) is None:
                raise InputError("no module follows this header", output.header_line)
            self.last = module
        if has_layouts(text):
            counts = Counter(cost_of(op.form)[0] for op in _in(self.last))
            self.passes.append(Census(name, line, counts))

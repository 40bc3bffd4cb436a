"""One diagnostic for each fault, with a table of the configs that have it and those that do not."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from verifier.core.configs import Config
from verifier.core.findings import Finding, Report, Table, Verdict
from verifier.core.wording import counted
from verifier.driver.faults_by_config import FaultInConfigs, Presence, faults

_MOST_ROWS = 24  # of each presence


def one_for_each_fault(report: Report) -> list[Finding]:
    """The first finding of each fault. It has the table if its kernel has several configs."""
    return [_with_table(fault) for fault in faults(report)]


def each_with_configs(report: Report) -> list[Finding]:
    """Every finding, for formats that list them all. A fault's first has the table."""
    firsts = {id(fault.findings[0]): _with_table(fault) for fault in faults(report)}
    return [firsts.get(id(finding), finding) for finding in report.findings]


def _with_table(fault: FaultInConfigs) -> Finding:
    first = fault.findings[0]
    if len(fault.configs) < 2:
        return first
    cells = {config: _cells(config) for config in fault.configs}
    names = dict.fromkeys(name for row in cells.values() for name in row)
    columns = [name for name in names if len({row.get(name) for row in cells.values()}) > 1]
    counts = Counter(fault.configs.values())
    rows: list[tuple[str, ...]] = []
    for presence in Presence:
        configs = (config for config, its in fault.configs.items() if its is presence)
        values = sorted(([cells[c].get(n, "-") for n in columns] for c in configs), key=_by_number)
        rows += [(presence.value, *row) for row in values[:_MOST_ROWS]]
    note = f"{counts[Presence.YES]:,} of {counted(counts.total(), 'config')} of this kernel"
    noun = "fault" if first.verdict is Verdict.REFUTED else "finding"
    note += f" {'has' if counts[Presence.YES] == 1 else 'have'} this {noun}"
    if len(rows) < counts.total():
        note += f"; the table leaves out {counts.total() - len(rows):,}, and --format json has all"
    table = Table(("has it", *columns), tuple(rows))
    return replace(first, tables=(*first.tables, table), notes=(note, *first.notes))


def _cells(config: Config) -> dict[str, str]:
    cells = {"Triton": config.triton, "target": config.target, **dict(config.options)}
    parameters = (*config.constexprs, *config.arguments)
    return cells | {f"{name} (parameter)" if name in cells else name: v for name, v in parameters}


def _by_number(row: list[str]) -> list[str]:
    """A key by which 32 comes before 128."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), cell) for cell in row]

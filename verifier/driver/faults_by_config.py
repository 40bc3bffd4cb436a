"""Gathers the findings that are one fault, met in several configs of a kernel."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from verifier.core.configs import Config, ConfigCheck
from verifier.core.findings import Finding, Report, Values
from verifier.targets import Role, roles_of

_SIZES_AND_NAMES = re.compile(r"%[\w$.#-]+|\d+")


class Presence(StrEnum):
    """Whether a config has a fault."""

    YES = "yes"
    NO = "no"
    UNDECIDED = "undecided"  # the pass at fault is neither proved nor refuted in this way


class FaultInConfigs(NamedTuple):
    """One fault: its `findings`, and each config of its kernel. Without a config it has none."""

    findings: list[Finding]
    configs: dict[Config, Presence]


def attribute_to(config: Config, report: Report) -> None:
    """Mark the report of one compile as that of `config`."""
    if not report.modules and not report.findings:
        return
    for findings in (report.findings, report.remarks):
        findings[:] = [replace(finding, config=config) for finding in findings]
    kept = (Values.PROVED, Values.UNCHANGED)
    open_passes = frozenset(run.name for run in report.passes if run.values not in kept)
    passes = frozenset(run.name for run in report.passes)
    # A compile that a refuted pass ended has no finding of its own for that.
    is_cut_short = bool(report.findings) and not any(Role.LOWERING in roles_of(n) for n in passes)
    report.configs.append(ConfigCheck(config, passes, open_passes, is_cut_short))


def faults(report: Report) -> list[FaultInConfigs]:
    """The report's findings by fault, in the order of each fault's first finding."""
    checks: dict[Hashable, list[ConfigCheck]] = defaultdict(list)
    for check in report.configs:
        checks[_kernel(check.config)].append(check)
    # A config whose finding the baseline accepts still has the fault.
    grouped = _grouped([*report.findings, *(known for known in report.known if known.config)])
    reported = set(map(id, report.findings))
    result = []
    for findings in grouped:
        first = findings[0]
        if id(first) not in reported:
            continue
        configs = {finding.config: Presence.YES for finding in findings if finding.config}
        for check in checks[_kernel(first.config)] if first.config else ():
            if configs.get(check.config, Presence.NO) is Presence.NO:
                configs[check.config] = _presence(first, check)
        result.append(FaultInConfigs([f for f in findings if id(f) in reported], configs))
    return result


def _grouped(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Two findings of one compile stay apart, however alike: the nth joins the others' nth."""
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    seen: dict[Hashable, int] = defaultdict(int)
    for finding in findings:
        if finding.config is None:
            groups[object()].append(finding)
            continue
        identity = _kernel(finding.config), _identity(finding)
        seen[identity, finding.file, finding.config] += 1
        groups[identity, seen[identity, finding.file, finding.config]].append(finding)
    return list(groups.values())


def _kernel(config: Config) -> Hashable:
    return config.kernel, config.defined_in


def _identity(finding: Finding) -> Hashable:
    if finding.known_bug:
        return finding.known_bug
    message = _SIZES_AND_NAMES.sub("", finding.message)
    return finding.rule, finding.verdict, finding.pass_name, finding.python, message


def _presence(fault: Finding, check: ConfigCheck) -> Presence:
    """Whether a config with no finding of this fault is free of it, or undecided."""
    if fault.pass_name is None:
        is_open = check.is_cut_short or (fault.before is not None and bool(check.open_passes))
    elif fault.pass_name in check.passes:
        is_open = fault.pass_name in check.open_passes
    else:
        is_open = check.is_cut_short
    return Presence.UNDECIDED if is_open else Presence.NO

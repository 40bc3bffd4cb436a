"""What a run proved, under which assumptions, and what it did not look at."""

from __future__ import annotations

from collections import Counter, defaultdict

from verifier.findings import Finding, Report, Values, Verdict
from verifier.reports.spans import counted


def outcome(report: Report) -> str:
    """What follows the verdict, such as `2 refuted, 1 unknown in 3 files (41 modules)`."""
    found = Counter(finding.verdict for finding in report.findings)
    parts = [
        counted(found[verdict], "error")
        if verdict is Verdict.ERROR
        else f"{found[verdict]:,} {verdict}"
        for verdict in Verdict
        if found[verdict]
    ] or ["no new findings" if report.known else "no findings"]
    if report.known:
        parts.append(f"{len(report.known):,} known")
    files, modules = counted(len(report.files), "file"), counted(report.modules, "module")
    return ", ".join(parts) + (f" in {files} ({modules})" if report.files else "")


def sections(report: Report) -> dict[str, list[str]]:
    """The summary's lists, by title. Empty ones are left out."""
    assumptions = Counter(
        name for run in report.passes if run.values is Values.PROVED for name in run.assumptions
    )
    found = {
        "Proved": _proved(report),
        "Assuming": [
            f"{name} ({counted(runs, 'pass run')})" for name, runs in _ranked(assumptions)
        ],
        "Known, and accepted by the baseline": [
            f"{what} ({count:,})" for what, count in Counter(map(label, report.known)).items()
        ],
        "Not looked at": _not_looked_at(report),
    }
    return {title: items for title, items in found.items() if items}


def label(finding: Finding) -> str:
    """Such as `value-changed in softmax after tritongpu-coalesce`."""
    function = f" in {finding.function}" if finding.function else ""
    return finding.rule + function + (f" after {finding.pass_name}" if finding.pass_name else "")


def _proved(report: Report) -> list[str]:
    runs = Counter(run.values for run in report.passes)
    items = []
    if kept := runs[Values.PROVED] + runs[Values.UNCHANGED]:
        items.append(
            f"values kept by {kept:,} of {counted(runs.total(), 'pass run')} "
            f"({runs[Values.PROVED]:,} proved, {runs[Values.UNCHANGED]:,} unchanged)"
        )
    if proved := +report.proved:
        items.append(f"{counted(proved.total(), 'obligation')}: {_tally(proved)}")
    return items


def _not_looked_at(report: Report) -> list[str]:
    items = []
    if passes := Counter(run.name for run in report.passes if run.values is Values.NOT_COVERED):
        runs = counted(passes.total(), "pass run")
        items.append(f"the values of {runs} (not-covered): {_tally(passes)}")
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for phrase, count in _ranked(report.skipped):
        reason, _, name = phrase.partition(": ")
        reasons[reason][name] = count
    return items + [
        f"{reason} ({names.total():,})" if "" in names else f"{reason}: {_tally(names)}"
        for reason, names in reasons.items()
    ]


def _tally(counts: Counter[str]) -> str:
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in _ranked(counts))


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    """Ties go by name, so that the order does not depend on how the work was shared out."""
    return sorted((+counts).items(), key=lambda item: (-item[1], item[0]))

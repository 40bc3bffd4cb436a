"""What a run proved, under which assumptions, and what it did not look at."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from verifier.core.findings import Finding, PassRun, Report, Values, Verdict
from verifier.core.wording import counted, first_few
from verifier.driver.faults_by_config import faults
from verifier.driver.problems.running import STOPPED_EARLY
from verifier.grammar.logs.contents import BINARY, NO_IR, QUOTING
from verifier.reports.pass_runs import by_compile
from verifier.reports.uncovered import reason_of, uncovered_runs
from verifier.rules.comparison import VALUE_RULE
from verifier.targets import Role, roles_of

_MOST_NAMES = 5


def outcome(report: Report) -> str:
    """What follows the verdict in the last line: the findings, how far the check reached, and what
    it left. An example is `12 of 14 changing passes proved; not proved: tritongpu-pipeline x2`.
    """
    left = _open_rules(report), _left_out(report), _passed_over(report), _stopped_early(report)
    parts = _findings(report), *_reach(report), *left
    return "; ".join(filter(None, parts)) or "nothing was checked"


def _findings(report: Report) -> str:
    rules = {v: Counter(f.rule for f in report.findings if f.verdict is v) for v in Verdict}
    parts = [_with_verdict(verdict, found) for verdict, found in rules.items() if found]
    if report.known:
        parts.append(f"{len(report.known):,} known to the baseline")
    where = f" in {len(report.files):,} files" if parts and len(report.files) > 1 else ""
    if report.configs and (distinct := len(faults(report))) < len(report.findings):
        where += f" ({counted(distinct, 'distinct finding')})"
    return ", ".join(parts) + where


def _with_verdict(verdict: Verdict, rules: Counter[str]) -> str:
    """Such as `2 unknown (compile-failed x2)`. What befell a pass is said later, by its name."""
    total = rules.total()
    count = counted(total, "error") if verdict is Verdict.ERROR else f"{total:,} {verdict}"
    is_said_later = verdict is Verdict.REFUTED or rules.keys() == {VALUE_RULE}
    return count if is_said_later else f"{count} ({_first_few(rules)})"


def _reach(report: Report) -> list[str]:
    changing = [r for r in report.passes if r.selected and r.values is not Values.UNCHANGED]
    if not changing:
        if not report.modules:
            return []
        modules = counted(report.modules, "module")
        is_clean = not (report.findings or report.known or report.open_rules)
        state = f"{'is' if report.modules == 1 else 'are'} well formed" if is_clean else "checked"
        unchanged = sum(run.values is Values.UNCHANGED for run in report.passes)
        rest = f"{counted(unchanged, 'pass', 'passes')} changed nothing" if unchanged else ""
        return [f"{modules} {state}{_under(report)}", rest or "no values compared"]
    proved = [run for run in changing if run.values is Values.PROVED]
    passes = counted(len(changing), "changing pass", "changing passes")
    checked = [run.certified for run in proved if run.certified is not None]
    certified = f", {sum(checked):,} certified" if checked else ""
    parts = [f"{len(proved):,} of {passes} proved{certified}{_under(report)}", *_refuted(report)]
    if open_runs := Counter(run.name for run in changing if run.is_undecided):
        parts.append(f"not proved: {_first_few(open_runs)}")
    return [*parts, _short_of_llvm(report)]


def _short_of_llvm(report: Report) -> str:
    def reaches(names: Iterable[str]) -> bool:
        return any(Role.LOWERING in roles_of(name) for name in names)

    if report.pass_names and not reaches(report.pass_names):
        return "the input ends before the lowering to LLVM"
    compiles = by_compile([run for run in report.passes if run.name in report.pass_names])
    short = sum(not reaches(run.name for run in runs) for runs in compiles)
    if not 0 < short < len(compiles):
        return ""
    verb = "ends" if short == 1 else "end"
    return f"{short:,} of {len(compiles):,} compiles {verb} before the lowering to LLVM"


def _assumed_by_runs(report: Report) -> Counter[str]:
    held = (run for run in report.passes if run.values in (Values.PROVED, Values.UNCHANGED))
    return Counter(each for run in held for each in run.assumptions)


def _under(report: Report) -> str:
    used = {*report.module_assumptions, *_assumed_by_runs(report)}
    names = {each.partition(":")[0] for each in used}
    return f", under {counted(len(names), 'assumption')}" if names else ""


def _refuted(report: Report) -> list[str]:
    """Names every refuted pass, however many there are."""
    runs = Counter(r.name for r in report.passes if r.selected and r.values is Values.REFUTED)
    failing = {f.pass_name for f in report.findings if f.verdict is Verdict.REFUTED}
    known = {f.pass_name for f in report.known if f.verdict is Verdict.REFUTED} - failing
    # The finding of a rewrite between two files names no pass.
    accepted = known if failing or not known else set(runs)
    groups = {
        "refuted": [item for item in runs.items() if item[0] not in accepted],
        "refuted, but accepted by the baseline": [i for i in runs.items() if i[0] in accepted],
    }
    return [f"{title}: {_listed(items)}" for title, items in groups.items() if items]


def _open_rules(report: Report) -> str:
    rules = Counter(each.name for each in report.open_rules)
    return f"not decided: {_first_few(rules)}" if rules else ""


def _passed_over(report: Report) -> str:
    files = sum(n for why, n in report.skipped.items() if why.startswith((NO_IR, BINARY, QUOTING)))
    return f"{counted(files, 'file')} passed over" if files else ""


def _stopped_early(report: Report) -> str:
    tests = sum(n for why, n in report.skipped.items() if why.startswith(STOPPED_EARLY))
    return f"{counted(tests, 'test')} stopped early" if tests else ""


def _left_out(report: Report) -> str:
    passes = Counter({run.name: 1 for run in report.passes if not run.selected})
    if VALUE_RULE in report.rules_left_out:
        passes.clear()  # the rule's name says it all
    names = passes + Counter(sorted(report.rules_left_out, key=lambda n: (n != VALUE_RULE, n)))
    return f"left out by options: {_first_few(names)}" if names else ""


def _first_few(counts: Counter[str]) -> str:
    return first_few([_listed([item]) for item in counts.items()], _MOST_NAMES)


def sections(report: Report) -> dict[str, list[str]]:
    """The summary's lists, by title. Empty ones are left out."""
    assumptions = _assumed_by_runs(report)
    found = {
        "Proved": _proved(report),
        "Assuming": [
            f"{name} ({counted(count, unit)})"
            for unit, used in (("pass run", assumptions), ("module", report.module_assumptions))
            for name, count in _ranked(used)
        ],
        "Known, and accepted by the baseline": [
            f"{what} ({count:,})" for what, count in Counter(map(label, report.known)).items()
        ],
        "Not covered": _reasons(report, uncovered_runs(report)),
        "Not certified": _reasons(report, [r for r in report.passes if r.certified is False]),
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
    if methods := Counter(str(run.method) for run in report.passes if run.method):
        items.append(f"by {_tally(methods)}")
    if certified := [run for run in report.passes if run.certified]:
        trusted = Counter(str(part) for run in certified for part in run.trusted)
        rest = f", which took for granted: {_tally(trusted)}" if trusted else ""
        items.append(f"{counted(len(certified), 'run')} certified by Z3{rest}")
    if proved := +report.proved:
        items.append(f"{counted(proved.total(), 'obligation')}: {_tally(proved)}")
    return items


def _reasons(report: Report, open_runs: Iterable[PassRun]) -> list[str]:
    """An item for each pass, with the reason of its first run among these."""
    runs: dict[str, list[PassRun]] = defaultdict(list)
    for run in open_runs:
        runs[run.name].append(run)
    items = []
    for name, (first, *others) in runs.items():
        count = f" ({counted(len(others) + 1, 'run')}; the first)" if others else ""
        where = f" in {first.file}" if len(report.files) > 1 else ""
        items.append(f"{name}{count}{where}: {reason_of(first)}")
    return items


def _not_looked_at(report: Report) -> list[str]:
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for phrase, count in _ranked(report.skipped):
        reason, _, name = phrase.partition(": ")
        reasons[reason][name] = count
    return [
        f"{reason} ({names.total():,})" if "" in names else f"{reason}: {_tally(names)}"
        for reason, names in reasons.items()
    ]


def _tally(counts: Counter[str]) -> str:
    return _listed(_ranked(counts))


def _listed(counts: list[tuple[str, int]]) -> str:
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in counts)


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    """Ties go by name, so that the order does not depend on how the work was shared out."""
    return sorted((+counts).items(), key=lambda item: (-item[1], item[0]))

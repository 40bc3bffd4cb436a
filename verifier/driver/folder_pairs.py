"""`verify --before DIR --after DIR`: compares each kernel with its partner in the other folder."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from verifier.core.findings import Finding, Report, Values, Verdict
from verifier.driver.check import PAIR
from verifier.driver.faults_by_config import attribute_to
from verifier.driver.history import History
from verifier.driver.options import Options, Selection
from verifier.driver.partners import Pair, partners, stored_kernels
from verifier.driver.problems.inputs import no_partner, not_compared, nothing_paired
from verifier.driver.recognition import name_known_bugs
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.tasks import Task
from verifier.grammar.modules import essence
from verifier.grammar.resources import may_hide_data
from verifier.rules.comparison import VALUE_RULE, Comparison

_EITHER_SIDE = (
    "either compiler may be at fault: `layoutcheck verify` on each folder compares its kernels with"
    " their sources"
)


def check_folders(before: str, after: str, options: Options, report: Report, batch: Batch) -> None:
    """Fill `report`, which after an interrupt holds all that was finished."""
    befores, afters = stored_kernels(before, report), stored_kernels(after, report)
    pairs, only_before, only_after = partners(befores, afters)
    with batch:
        for pair in pairs:
            batch.add(Task(pair.after.file, None, partial(_check, pair, options)), report.extend)
    for lonely, other in ((only_before, after), (only_after, before)):
        for kernel in lonely:
            report.add(replace(no_partner(kernel.file, str(kernel), other), function=kernel.name))
    for kernel in only_after:
        history = History(options, report)
        finding = not_compared(kernel.file, 1, PAIR, f"{kernel} has no partner in {before}")
        outcome = history.not_compared(replace(finding, pass_name=None, help=None))
        history.record(kernel.file, PAIR, None, outcome)
        report.passes[-1] = replace(report.passes[-1], kernel=kernel.name)
    if not pairs and report.verdict is not Verdict.ERROR:
        report.add(nothing_paired(before, after))


def _check(pair: Pair, options: Options) -> Report:
    report = Report()
    history = History(options, report)
    before, after = pair.before.last_module(), pair.after.last_module()
    history.start(before)
    text = after.source.text
    if essence(before.source.text) == essence(text) and not may_hide_data(text, in_log=False):
        comparison = Comparison(Values.UNCHANGED)
    else:
        comparison = history.advance_to_other_build(after)
    differences = [f for f in report.findings if _is_difference(f)]
    if differences and not (pair.is_sure or _have_one_source(pair, options)):
        report.findings[:] = [_doubted(f) if _is_difference(f) else f for f in report.findings]
        comparison = Comparison(Values.UNKNOWN, tuple(map(_doubted, differences)))
    report.findings[:] = [
        replace(f, notes=(*f.notes, _EITHER_SIDE)) if _is_difference(f) else f
        for f in report.findings
    ]
    history.record(after.source.file, PAIR, None, comparison)
    report.passes[-1] = replace(report.passes[-1], earlier_file=before.source.file)
    name_known_bugs(report)
    if pair.after.config:
        attribute_to(pair.after.config, report)
    return report


def _is_difference(finding: Finding) -> bool:
    return finding.rule == VALUE_RULE and finding.verdict is Verdict.REFUTED


def _have_one_source(pair: Pair, options: Options) -> bool:
    """Whether an earlier stage of the two is proved to be one program, though its texts differ."""
    befores, afters = pair.before.earlier_modules(), pair.after.earlier_modules()
    only_values = replace(options, rules=Selection((VALUE_RULE,)), certify=False)
    for stage in filter(afters.__contains__, befores):
        history = History(only_values, Report())
        history.start(befores[stage])
        if history.advance_stage(afters[stage]).values is Values.PROVED:
            return True
    return False


def _doubted(refutation: Finding) -> Finding:
    return replace(
        refutation,
        verdict=Verdict.UNKNOWN,
        message=f"{refutation.message}, but the two kernels may have other constexprs or sources",
        help="if they are one kernel, give the two files to --before and --after",
    )

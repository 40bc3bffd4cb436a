"""Makes sure that a choice of rules, passes or assumptions names something: no typo may pass."""

from __future__ import annotations

from collections.abc import Collection
from fnmatch import fnmatchcase

from verifier.core.assumptions import Assumption
from verifier.core.findings import Report, Verdict
from verifier.driver.options import Options, Selection
from verifier.driver.problems import all_pages
from verifier.driver.problems.invocation import SettingsError, invalid_settings


def suggestion(word: str, names: Collection[str]) -> str | None:
    from difflib import get_close_matches

    longer = sorted(name for name in names if word and word.lower() in name.lower())
    close = longer[:3] or get_close_matches(word.lower(), names, n=1)
    return f"did you mean {' or '.join(close)}?" if close else None


def no_such_rule(name: str) -> SettingsError:
    hint = suggestion(name, all_pages()) or "`layoutcheck rules` lists them"
    return SettingsError(f"no rule is named '{name}'", help=hint)


def check_rule_names(rules: Selection) -> None:
    if rules == Selection():
        return
    names = all_pages()
    if unmatched := _unmatched((*rules.only, *rules.skip), names):
        raise no_such_rule(unmatched[0])
    if not any(name in rules for name in names):
        raise SettingsError("every rule is skipped, so nothing would be checked")


def named_assumptions(
    granted: Collection[str], withdrawn: Collection[str]
) -> tuple[frozenset[Assumption], frozenset[Assumption]]:
    """The assumptions that `--assume` and `--no-assume` name."""
    names = [assumption.value for assumption in Assumption]
    for name in (*granted, *withdrawn):
        if name not in names:
            hint = suggestion(name, names) or f"the assumptions are {', '.join(names)}"
            raise SettingsError(f"no assumption is named '{name}'", help=hint)
        if name in granted and name in withdrawn:
            raise SettingsError(f"'{name}' is both assumed and not assumed")
    return frozenset(map(Assumption, granted)), frozenset(map(Assumption, withdrawn))


def account_for_selection(report: Report, options: Options) -> None:
    """Add to a finished report the rules left out, and the pass patterns that matched nothing.

    Passes differ between releases and targets, so their names are known only after the run.
    """
    if options.rules != Selection():
        left_out = [name for name in all_pages() if name not in options.rules]
        report.rules_left_out.update(left_out)
        report.skipped.update(f"rules that were not selected: {name}" for name in left_out)
    passes, names = options.passes, report.pass_names
    for pattern in _unmatched((*passes.only, *passes.skip), names):
        fault = SettingsError(
            f"no pass in the input is named '{pattern}'", help=suggestion(pattern, names)
        )
        is_harmless = pattern not in passes.only or not names
        report.add(invalid_settings(fault, Verdict.PROVED if is_harmless else Verdict.ERROR))
    if names and passes.skip and not any(name in passes for name in names):
        report.add(invalid_settings(SettingsError("every pass in the input is skipped")))


def _unmatched(patterns: tuple[str, ...], names: Collection[str]) -> list[str]:
    return [p for p in patterns if not any(fnmatchcase(name, p) for name in names)]

"""What the command line and the configuration ask for, and the path from a report to an exit."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from verifier.commands.main import INTERRUPTED
from verifier.commands.native_exit import last_words
from verifier.commands.outputs import Outputs
from verifier.core.errors import InputError
from verifier.core.findings import Report, Verdict
from verifier.driver.configuration import Configuration, load_configuration
from verifier.driver.options import Options
from verifier.driver.problems.inputs import internal_error, unreadable
from verifier.driver.problems.invocation import (
    SettingsError,
    interrupted,
    invalid_settings,
    output_failed,
)

if TYPE_CHECKING:
    from verifier.driver.baseline.entries import Baseline


class Settings(NamedTuple):
    """All that a run of `verify` or `run` was asked for.

    `new_baseline` is the file that this run's findings go to, under `--update-baseline`.

    `command` is the one that `run` wraps.
    """

    outputs: Outputs
    options: Options = Options()
    jobs: int | None = None
    scheduler: str | None = None
    baseline: Baseline | None = None
    new_baseline: str | None = None
    command: tuple[str, ...] = ()

    @contextmanager
    def reporting(self) -> Iterator[Report]:
        """Gives a report to fill. However the block ends, delivers it and exits with its code."""
        report = Report()
        try:
            with last_words(partial(self._abandon, report)):
                yield report
        except KeyboardInterrupt:
            report.add(interrupted())
            self._finish(report, INTERRUPTED)
        except SettingsError as fault:
            report.add(invalid_settings(fault))
        except InputError as fault:
            report.add(unreadable("", fault))
        except Exception as fault:
            report.add(internal_error("", None, fault))
        self._finish(report)

    def _abandon(self, report: Report, why: str) -> NoReturn:
        hint = "this report is not complete. Allow more memory; if there is enough, report this"
        report.add(replace(internal_error("", None, MemoryError()), message=why, help=hint))
        self._finish(report)

    def _finish(self, report: Report, exit_code: int | None = None) -> NoReturn:
        # Files come first, since standard output may be a closed pipe.
        try:
            report = self._without_known(report)
            self.outputs.write(report)
        except KeyboardInterrupt:
            report.add(interrupted())
            exit_code = INTERRUPTED
            self.outputs.write(report)
        self.outputs.append(report)
        self.outputs.show(report)
        sys.exit(exit_code or report.verdict.exit_code)

    def _without_known(self, report: Report) -> Report:
        try:
            if baseline := self._updated(report) or self.baseline:
                return baseline.apply(report)
        except Exception as fault:
            report.add(internal_error("", None, fault))
        return report

    def _updated(self, report: Report) -> Baseline | None:
        if self.new_baseline is None:
            return None
        if any(finding.verdict is Verdict.ERROR for finding in report.findings):
            message = "the baseline is left as it was: with errors, findings may be missing"
            report.add(invalid_settings(SettingsError(message, self.new_baseline), Verdict.PROVED))
            return None
        from verifier.driver.baseline.entries import Baseline
        from verifier.driver.baseline.scope import Scope

        scope = Scope(report, self.options, self.new_baseline, self.command)
        baseline, kept = (self.baseline or Baseline()).updated(report, scope)
        if kept:
            report.skipped["entries of the baseline, which the update keeps"] = kept
        try:
            baseline.save(self.new_baseline)
        except OSError as fault:
            report.add(output_failed(self.new_baseline, fault))
            return None
        return baseline


def read_settings(
    inputs: list[str], format: str, output: tuple[str, ...], **arguments: Any
) -> Settings:
    """A fault in them is reported as the run's result, in the formats that were asked for."""
    outputs = Outputs(format)
    try:
        asked = Outputs.of(format, output)
        asked.spare(filter(None, [*inputs, arguments["baseline"], arguments["config"]]))
        outputs = asked
        settings = _settings(outputs, **arguments)
        outputs = Outputs(format)
        asked.spare(
            filter(None, [settings.new_baseline])
        )  # a configured one that is yet to be made
        return settings
    except SettingsError:
        with Settings(outputs).reporting():
            raise


def _settings(
    outputs: Outputs,
    config: str | None,
    no_config: bool,
    no_baseline: bool,
    update_baseline: bool,
    emit_smt: str | None,
    scheduler: str | None,
    **keys: Any,
) -> Settings:
    configured = Configuration() if no_config else load_configuration(config)
    # An option also overrides what the configuration says of the same assumption the other way.
    configured = configured._replace(
        assume=tuple(set(configured.assume) - set(keys["no_assume"] or ())),
        no_assume=tuple(set(configured.no_assume) - set(keys["assume"] or ())),
    )
    chosen = configured._replace(**{key: keys[key] for key in keys if keys[key] is not None})
    options = chosen.options(None if emit_smt is None else _folder(emit_smt))
    settings = Settings(outputs, options, chosen.jobs, scheduler)
    file = None if no_baseline else chosen.baseline
    if not file:
        if update_baseline:
            raise SettingsError("--update-baseline needs a file", help="add --baseline FILE")
        return settings
    from verifier.driver.baseline.entries import Baseline, is_absent

    # Reading first means that an update never replaces a file of another kind.
    baseline = None if update_baseline and is_absent(file) else Baseline.load(file)
    return settings._replace(baseline=baseline, new_baseline=file if update_baseline else None)


def _folder(name: str) -> Path:
    try:
        os.makedirs(name, exist_ok=True)
    except OSError as fault:
        raise SettingsError(f"cannot make this folder: {fault.strerror}", name) from None
    return Path(name).absolute()

"""What the command line and the configuration ask for, and the path from a report to an exit."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from verifier.commands.faults import INTERRUPTED
from verifier.commands.outputs import Outputs
from verifier.configuration import Configuration, load_configuration
from verifier.driver.options import Options
from verifier.errors import InputError
from verifier.findings import Report, Verdict
from verifier.logs.inputs import SUFFIXES
from verifier.rules.inputs import internal_error, unreadable
from verifier.rules.invocation import SettingsError, interrupted, invalid_settings, output_failed

if TYPE_CHECKING:
    from verifier.baseline import Baseline


class Settings(NamedTuple):
    """`new_baseline` is the file that this run's findings go to, under `--update-baseline`."""

    outputs: Outputs
    options: Options = Options()
    jobs: int | None = None
    scheduler: str | None = None
    baseline: Baseline | None = None
    new_baseline: str | None = None

    @contextmanager
    def reporting(self) -> Iterator[Report]:
        """Gives a report to fill. However the block ends, delivers it and exits with its code."""
        report = Report()
        try:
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

    def _finish(self, report: Report, exit_code: int | None = None) -> NoReturn:
        try:
            if baseline := self._updated(report) or self.baseline:
                report = baseline.apply(report)
        except KeyboardInterrupt:
            report.add(interrupted())
            exit_code = INTERRUPTED
        except Exception as fault:
            report.add(internal_error("", None, fault))
        self.outputs.deliver(report)
        sys.exit(exit_code or report.verdict.exit_code)

    def _updated(self, report: Report) -> Baseline | None:
        if self.new_baseline is None:
            return None
        if any(finding.verdict is Verdict.ERROR for finding in report.findings):
            message = "the baseline is left as it was: with errors, findings may be missing"
            report.add(invalid_settings(SettingsError(message, self.new_baseline), Verdict.PROVED))
            return None
        from verifier.baseline import Baseline

        baseline = Baseline.of(report)
        try:
            baseline.save(self.new_baseline)
        except OSError as fault:
            report.add(output_failed(self.new_baseline, fault))
            return None
        return baseline


def read_settings(format: str, output: tuple[str, ...], **arguments: Any) -> Settings:
    """A fault in them is reported as the run's result, in the formats that were asked for."""
    outputs = Outputs(format)
    try:
        outputs = _harmless(Outputs.of(format, output))
        return _settings(outputs, **arguments)
    except SettingsError:
        with Settings(outputs).reporting():
            raise


def _harmless(outputs: Outputs) -> Outputs:
    """`-o *.log`, or `-o` with its value forgotten, must not replace an input or a baseline."""
    for _, file in outputs.files:
        if os.path.isfile(file) and _is_precious(file):
            hint = "give --output another name, or delete the file first"
            raise SettingsError("a report would replace this file", file, help=hint)
    return outputs


def _is_precious(file: str) -> bool:
    if file.endswith((*SUFFIXES, ".gz", ".py", ".toml")):
        return True
    try:
        with open(file, "rb") as stream:
            start = stream.read(64)
    except OSError:
        return False
    return b'"layoutcheck-baseline"' in start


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
    chosen = configured._replace(**{key: keys[key] for key in keys if keys[key] is not None})
    options = chosen.options(None if emit_smt is None else _folder(emit_smt))
    settings = Settings(outputs, options, chosen.jobs, scheduler)
    file = None if no_baseline else chosen.baseline
    if not file:
        if update_baseline:
            raise SettingsError("--update-baseline needs a file", help="add --baseline FILE")
        return settings
    from verifier.baseline import Baseline

    # Reading first means that an update never replaces a file of another kind.
    baseline = None if update_baseline and not os.path.exists(file) else Baseline.load(file)
    return settings._replace(baseline=baseline, new_baseline=file if update_baseline else None)


def _folder(name: str) -> Path:
    try:
        os.makedirs(name, exist_ok=True)
    except OSError as fault:
        raise SettingsError(f"cannot make this folder: {fault.strerror}", name) from None
    return Path(name).absolute()

"""The Python interface, which the command line uses too. See docs/reference/api.md."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from verifier.core.assumptions import Assumption
from verifier.core.findings import Finding, Method, PassRun, Report, Trusted, Values, Verdict
from verifier.core.solver import Solver
from verifier.driver.baseline.entries import Baseline
from verifier.driver.check import check_pair, check_text
from verifier.driver.configuration import Configuration, load_configuration
from verifier.driver.options import Options, Selection
from verifier.driver.problems.invocation import SettingsError
from verifier.driver.selection import account_for_selection, check_rule_names
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.files import check_all
from verifier.grammar.logs.contents import is_trace
from verifier.grammar.logs.folders import find_inputs
from verifier.grammar.logs.stored import STANDARD_INPUT, OnProgress
from verifier.reports.formats import render

if TYPE_CHECKING:
    from verifier.tools.hunt.ledger import Ledger

__all__ = [
    "Assumption",
    "Baseline",
    "Configuration",
    "Finding",
    "Method",
    "Options",
    "PassRun",
    "Report",
    "Selection",
    "SettingsError",
    "Solver",
    "Trusted",
    "Values",
    "Verdict",
    "hunt",
    "load_configuration",
    "render",
    "verify",
    "verify_pair",
    "verify_text",
]

StrPath = str | os.PathLike[str]
_DEFAULTS = Options()


def verify(
    paths: StrPath | Iterable[StrPath],
    options: Options = _DEFAULTS,
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    on_progress: OnProgress | None = None,
    report: Report | None = None,
) -> Report:
    """Check modules, lit files, logs and folders. Bad input is a finding, never an exception.

    A `report` that is given is filled as the work goes on, so an interrupt leaves it usable.
    """
    names = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names:
        raise SettingsError(
            "there is nothing to verify",
            help="give files or folders, - for standard input, or --before and --after",
        )
    check_rule_names(options.rules)
    report = report or Report()
    check_all(find_inputs(names, report.skipped), options, report, jobs, scheduler, on_progress)
    account_for_selection(report, options)
    return report


def verify_pair(
    before: StrPath,
    after: StrPath,
    options: Options = _DEFAULTS,
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    report: Report | None = None,
) -> Report:
    """Check that the module in `after` computes what the one in `before` does.

    Of two cache folders, dump folders or traces, each kernel is compared with its partner.
    """
    if before == after == STANDARD_INPUT:
        raise SettingsError("only one side of a pair can come from standard input")
    check_rule_names(options.rules)
    report, sides = report or Report(), (os.fspath(before), os.fspath(after))
    if any(os.path.isdir(side) or is_trace(side) for side in sides):
        from verifier.driver.folder_pairs import check_folders

        if STANDARD_INPUT in sides:
            raise SettingsError("a folder or a trace cannot be compared with standard input")
        check_folders(*sides, options, report, Batch(jobs, scheduler))
    else:
        report.extend(check_pair(*sides, options))
    account_for_selection(report, options)
    return report


def verify_text(text: str, options: Options = _DEFAULTS, *, name: str = "<text>") -> Report:
    """Check a module or a log that is in memory. Findings give `name` as their file."""
    check_rule_names(options.rules)
    report = check_text(text, name, options)
    account_for_selection(report, options)
    return report


def hunt(
    python: StrPath,
    output: StrPath,
    options: Options = _DEFAULTS,
    *,
    targets: Iterable[str] = (),
    seed: int | None = None,
    minutes: float | None = None,
    kernels: int | None = None,
    compile_seconds: int = 15,
    jobs: int | None = 1,
    scheduler: str | None = None,
    on_progress: Callable[[Ledger], None] | None = None,
) -> Ledger:
    """Verify random kernels that the Triton of `python` compiles, and file the faults in `output`.

    The ledger covers the folder's earlier runs too. An interrupt leaves it saved.
    """
    from verifier.reports.hunt_report import write_up
    from verifier.reports.witness_script import script_for_kernel
    from verifier.targets.kernel_features import HUNTED
    from verifier.tools.capture.stand_ins import stand_ins
    from verifier.tools.hunt.compiling import Triton, close_servers
    from verifier.tools.hunt.ledger import opened
    from verifier.tools.hunt.session import Plan, Session

    check_rule_names(options.rules)
    names = [each.target for each in stand_ins(targets)] or list(HUNTED)
    triton = Triton(os.fspath(python), compile_seconds)
    minutes = minutes or (float("inf") if kernels else 10)
    plan = Plan(triton, names, minutes, kernels, options, script_for_kernel, write_up)
    try:
        version = triton.version
        if jobs != 1 or scheduler:
            close_servers()  # each worker has its own
        with opened(os.fspath(output), version) as folder:
            folder.ledger.seed = folder.ledger.seed if seed is None else seed
            if on_progress:
                on_progress(folder.ledger)
            with Batch(jobs, scheduler, is_large=True) as batch:
                Session(plan, folder, on_progress).run(batch)
    finally:
        close_servers()
    return folder.ledger

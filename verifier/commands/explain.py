"""`layoutcheck explain`."""

from __future__ import annotations

import sys
from functools import partial

import click


@click.command("explain")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "-f", "--format", type=click.Choice(["text", "json"], case_sensitive=False), default="text"
)
@click.option(
    "--all", "in_full", is_flag=True, help="List free conversions and every pass, and cut no table."
)
def command(paths: tuple[str, ...], format: str, in_full: bool) -> None:
    """Rank the layout conversions and shared accesses by cost, and say why each conversion remains.

    A PATH is a module, the log of MLIR_ENABLE_DUMP=1, a .gz of one of those, a folder, or - for
    standard input. For a log, the conversions are those of each compile's last snapshot, and they
    are counted by class after each pass. Bytes, barriers, shuffles and bank conflicts are counted
    in the lowered code, if the log has it.

    Exits with 0, or with 2 if an input could not be read.
    """
    from verifier.core.findings import Report
    from verifier.core.solver import Solver
    from verifier.grammar.logs.inputs import expand
    from verifier.reports import explanation, explanation_text
    from verifier.reports.diagnostic import diagnostic
    from verifier.reports.screen import show
    from verifier.tools.explain.survey import surveys

    faults = Report()
    found = (survey for path in expand(paths) for survey in surveys(path, Solver(), faults))
    modules = map(explanation.described, found)
    if format == "json":
        sys.stdout.write(explanation.as_json(list(modules), faults))
    else:
        for module in modules:
            show(partial(explanation_text.lines, module, in_full))
        for fault in faults.findings:
            show(partial(diagnostic, fault), stderr=True)
    raise click.exceptions.Exit(faults.verdict.exit_code)

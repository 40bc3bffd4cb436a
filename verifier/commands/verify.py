"""`layoutcheck verify`."""

import sys

import click

from verifier.driver.check import check_input, check_pair
from verifier.driver.options import Options
from verifier.findings import Report
from verifier.logs.inputs import expand
from verifier.reports import json_report, text_report
from verifier.solver import Solver


@click.command("verify")
@click.argument("paths", nargs=-1)
@click.option("--before")
@click.option("--after")
@click.option("--format", "format_", type=click.Choice(["text", "json"]), default="text")
@click.option("--strict", is_flag=True)
@click.option("--solve-all-views", is_flag=True)
def command(paths, before, after, format_, strict, solve_all_views) -> None:
    options = Options(strict=strict, solve_all_views=solve_all_views, solver=Solver())
    report = check_pair(before, after, options) if before else Report()
    for path in expand(paths):
        report.extend(check_input(path, options))
    sys.stdout.write({"text": text_report, "json": json_report}[format_].render(report))
    sys.exit(report.verdict.exit_code)

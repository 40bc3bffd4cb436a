"""`layoutcheck reduce`."""

from __future__ import annotations

import os
import re
import sys

import click

from verifier.commands.main import INTERRUPTED


@click.command("reduce")
@click.argument("path", required=False, metavar="[INPUT]")
@click.option("--before", metavar="FILE", help="The input of one rewrite.")
@click.option("--after", metavar="FILE", help="Its output.")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the report.")
@click.option("--force", is_flag=True, help="Replace an earlier report in that folder.")
@click.option(
    "--finding",
    "number",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Which refuted finding to reduce, counting from 1.",
)
@click.option("--triton", metavar="PYTHON", help="Run the real pass with this Python's Triton.")
@click.option("--triton-opt", metavar="PROGRAM", help="Run the real pass with this triton-opt.")
@click.option(
    "--pass",
    "pass_",
    metavar="NAME[=OPTIONS]",
    help="The pass to run, as triton-opt names it; by default, the one that the log blames.",
)
def command(
    path: str | None,
    before: str | None,
    after: str | None,
    output: str,
    force: bool,
    number: int,
    triton: str | None,
    triton_opt: str | None,
    pass_: str | None,
) -> None:
    """Shrink a fault to a small bug report.

    INPUT is a pass log, a module, a folder, or - for standard input. By default both sides are
    sliced to what the fault depends on. With --triton or --triton-opt, the before is shrunk while
    the real pass still goes wrong in the same way, and a lit test is written. That shrinks a
    crash of the compiler too.
    """
    from verifier.driver.configuration import load_configuration
    from verifier.grammar.logs.inputs import expand
    from verifier.reports import bug_folder, bug_report
    from verifier.reports.screen import show
    from verifier.tools.reduce.compilers import Compiler
    from verifier.tools.reduce.faults import fault_in_input, fault_in_pair
    from verifier.tools.reduce.reduction import reduce, side_names

    if triton and triton_opt:
        raise click.UsageError("give either --triton or --triton-opt")
    if pass_ is not None and not re.fullmatch(r"-*\w[\w-]*(=.*)?", pass_):
        raise click.UsageError("--pass takes NAME, or NAME='OPTION=VALUE ...'")
    bug_folder.check_folder(output, expand(filter(None, (path, before, after))), force)
    options = load_configuration(None).options(None)
    if path is not None and before is None and after is None:
        fault = fault_in_input(path, number, options)
    elif path is None and before is not None and after is not None:
        fault = fault_in_pair(before, after, number, options)
    else:
        raise click.UsageError("give either INPUT, or --before and --after")
    if pass_:
        fault = fault._replace(flag=f"--{pass_.lstrip('-')}")
    compiler = None
    if program := triton or triton_opt:
        if len(side_names(fault)) == 1 and not fault.is_crash:
            raise click.UsageError("this fault is in one module, so there is no pass to run")
        if fault.flag is None:
            raise click.UsageError("name the pass to run with --pass")
        compiler = Compiler(program, bool(triton), fault.flag)
    bug_folder.check_names(output, bug_report.planned_names(fault, compiler))
    reduction = reduce(fault, compiler, options)
    files = bug_report.bundle(reduction)
    bug_folder.write_bundle(output, files)
    finding = reduction.case.finding
    lines = [f"{finding.rule}: {finding.message}"]
    for whole, side in zip(reduction.whole.sides, reduction.case.sides, strict=True):
        lines.append(f"  {side.file}: {len(side.lines)} lines, from {len(whole.lines)}")
    if reduction.warning:
        instead = (
            "Its input is kept whole." if fault.is_crash else "Both sides were sliced instead."
        )
        lines.append(f"{reduction.warning} {instead}")
    if not fault.is_certain and reduction.compiler is None:
        lines.append("If ir_override or TRITON_KERNEL_OVERRIDE was used, the pass is not to blame.")
    if reduction.was_interrupted:
        lines.append("Interrupted: this is the smallest case so far.")
    lines.append(f"Wrote {os.path.join(output, bug_report.REPORT)}")
    show(lambda _: [[(line, "")] for line in lines])
    sys.exit(INTERRUPTED * reduction.was_interrupted)

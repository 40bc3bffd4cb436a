"""`layoutcheck prove`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from verifier.core import limits
from verifier.core.solver import Solver
from verifier.tools.theorems import THEOREMS, theorem_named

if TYPE_CHECKING:
    from verifier.tools.theorems.theorem import Theorem


@click.command("prove")
@click.argument("rules", nargs=-1, metavar="[RULE]...", type=click.Choice(THEOREMS))
@click.option(
    "--emit",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each counterexample there as IR.",
)
@click.option(
    "-b",
    "--bound",
    "settings",
    metavar="NAME=N",
    multiple=True,
    help="Set a bound, such as values=8; or RULE.NAME=N, for one rule alone.",
)
@click.option("--list", "only_list", is_flag=True, help="Show the rules and their bounds.")
@click.option(
    "-f", "--format", type=click.Choice(["text", "json"], case_sensitive=False), default="text"
)
@click.option(
    "--rlimit",
    type=click.IntRange(1, limits.RLIMIT),
    default=10**9,
    metavar="N",
    show_default=True,
    help="Z3's budget for one query, in its own units of work.",
)
@click.option(
    "--emit-smt",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each solver query there as SMT-LIB.",
)
def command(
    rules: tuple[str, ...],
    emit: Path | None,
    settings: tuple[str, ...],
    only_list: bool,
    format: str,
    rlimit: int,
    emit_smt: Path | None,
) -> None:
    """Prove rewrite rules of the compiler and of the prover, each up to a bound.

    A RULE is one of these; the default is all four. Nothing is shown for larger inputs, unless
    --bound raises a limit.

    \b
    reshape     ranks up to 3 and up to 2^12 elements (rank=3, bits=12)
    remat       dataflow graphs of up to 6 values (values=6)
    concat      ranks up to 3 and up to 3 copies into each buffer (rank=3, copies=3)
    simplifier  the usual types, and all integers of up to 8 bits (width=8, product=32)

    Z3 must also find a counterexample to each known faulty variant of a rule, which `verify` must
    refute.

    Exits with 0 if all of that came out as expected, 1 if not, 2 for an error and 3 if Z3 gave up.
    """
    from verifier.core.files import write_whole
    from verifier.reports import theorem_report
    from verifier.reports.screen import show
    from verifier.tools.theorems.proving import exit_code, try_theorem

    theorems = [theorem_named(name) for name in dict.fromkeys(rules or THEOREMS)]
    bounds = _bounds(theorems, settings)
    if only_list:
        if format == "json":
            sys.stdout.write(theorem_report.listing_json(theorems))
        else:
            show(partial(theorem_report.listing_lines, theorems))
        return
    if emit:
        emit.mkdir(parents=True, exist_ok=True)  # a bad folder must not cost the user a long proof
    trials = []
    for theorem in theorems:
        trials.append(trial := try_theorem(theorem, bounds[theorem.name], Solver(rlimit, emit_smt)))
        if emit:
            for name, text in (file for result in trial.results for file in result.files.items()):
                write_whole(emit / name, text)
        if format == "text":
            show(partial(theorem_report.trial_lines, trial, emit))
    if format == "json":
        sys.stdout.write(theorem_report.trials_json(trials, emit))
    else:
        show(partial(theorem_report.closing_lines, trials, emit))
    raise click.exceptions.Exit(exit_code(trials))


def _bounds(theorems: list[Theorem], settings: tuple[str, ...]) -> dict[str, dict[str, int]]:
    chosen = {t.name: t.default_bounds for t in theorems}
    known = {f"{t.name}.{bound.name}": (t, bound) for t in theorems for bound in t.bounds}
    for setting in settings:
        name, _, number = map(str.strip, setting.partition("="))
        named = [key for key, (_, bound) in known.items() if name in (key, bound.name)]
        if not named:
            message = f"there is no bound {name!r}; choose from {', '.join(known)}"
            raise click.BadParameter(message, param_hint="--bound")
        for key in named:
            theorem, bound = known[key]
            if number not in map(str, range(bound.least, bound.most + 1)):
                message = f"write {key}=N, with N from {bound.least} to {bound.most}"
                raise click.BadParameter(message, param_hint="--bound")
            chosen[theorem.name][bound.name] = int(number)
    return chosen

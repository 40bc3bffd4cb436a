"""`layoutcheck hunt`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from verifier.commands.main import INTERRUPTED

if TYPE_CHECKING:
    from verifier.tools.hunt.ledger import Ledger


@click.command("hunt")
@click.option("--python", required=True, metavar="PYTHON", help="A Python that has Triton.")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for what is found.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="Compile for this one, such as cuda:90. Repeatable; by default, six take turns.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="N",
    help="Which kernels to write; by default, the folder's last seed, or 0.",
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    metavar="M",
    help="Start no kernel after this long; by default 10, unless --kernels is given.",
)
@click.option("--kernels", type=click.IntRange(1), metavar="N", help="Stop after this many.")
@click.option(
    "--compile-seconds",
    type=click.IntRange(1, 3600),
    default=15,
    show_default=True,
    metavar="S",
    help="The CPU time after which a compile counts as a hang.",
)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Processes to use; by default, one for each core.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over a Dask cluster.")
def command(
    python: str,
    output: str,
    targets: tuple[str, ...],
    seed: int | None,
    minutes: float | None,
    kernels: int | None,
    compile_seconds: int,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Look for bugs of Triton by verifying random kernels. It needs no GPU.

    Each distinct fault gets a folder under DIR, with a shrunk kernel and a report. A second run
    goes on in the same folder. Exits with 1 if the folder holds a fault, and with 0 if not.
    """
    from verifier.api import hunt
    from verifier.reports.hunt_table import hunt_lines, running_table
    from verifier.reports.screen import show

    if minutes != minutes:
        raise click.BadParameter("it is not a number", param_hint="--minutes")
    latest: list[Ledger] = []
    was_interrupted = False
    try:
        with running_table() as draw:

            def on_progress(ledger: Ledger) -> None:
                latest[:] = [ledger]
                draw(ledger)

            hunt(
                python,
                output,
                targets=targets,
                seed=seed,
                minutes=minutes,
                kernels=kernels,
                compile_seconds=compile_seconds,
                jobs=jobs,
                scheduler=scheduler,
                on_progress=on_progress,
            )
    except KeyboardInterrupt:
        if not latest:
            raise
        was_interrupted = True
    show(lambda width: hunt_lines(latest[0], width))
    sys.exit(INTERRUPTED if was_interrupted else int(bool(latest[0].findings)))

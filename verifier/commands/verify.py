"""`layoutcheck verify`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from verifier.commands.checking import check_options

if TYPE_CHECKING:
    from verifier.commands.settings import Settings


@click.command("verify")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--before", metavar="PATH", help="The input of one rewrite, or a folder of kernels.")
@click.option(
    "--after", metavar="PATH", help="Its output, or the same kernels from another Triton."
)
@check_options
def command(
    settings: Settings, paths: tuple[str, ...], before: str | None, after: str | None
) -> None:
    """Prove or refute modules, pass logs, or one rewrite.

    A PATH is a module, a lit file, the log of MLIR_ENABLE_DUMP=1, a trace of tritonparse, a .gz of
    one of those, a folder, or - for standard input.

    Exits with 0 for proved or partial, 1 for refuted, 2 for an error and 3 for unknown.
    """
    with settings.reporting() as report:
        from verifier import api
        from verifier.reports.progress import progress

        if before is None and after is None:
            with progress(paths) as on_progress:
                api.verify(
                    paths,
                    settings.options,
                    jobs=settings.jobs,
                    scheduler=settings.scheduler,
                    on_progress=on_progress,
                    report=report,
                )
        elif before is None or after is None:
            raise api.SettingsError("a rewrite needs both --before and --after")
        elif paths:
            raise api.SettingsError("give either paths, or --before and --after")
        else:
            api.verify_pair(
                before,
                after,
                settings.options,
                jobs=settings.jobs,
                scheduler=settings.scheduler,
                report=report,
            )

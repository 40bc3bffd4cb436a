"""`layoutcheck run`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from verifier.commands.checking import check_options

if TYPE_CHECKING:
    from verifier.commands.settings import Settings

_STANDARD_ERROR = 2


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND [ARGUMENT]...")
@click.option(
    "--logs",
    default="layoutcheck-logs",
    show_default=True,
    metavar="DIR",
    help="Where to keep the logs that have findings.",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="Need no GPU: compile each launch for this one, such as cuda:90 or hip:gfx942, and do not"
    " run it. Repeatable; the command runs once for each.",
)
@check_options
def command(
    settings: Settings, words: tuple[str, ...], logs: str, targets: tuple[str, ...]
) -> None:
    """Verify everything that a command compiles.

    For example: layoutcheck run -- pytest test_kernels.py

    Exits with 0 if the command succeeds, compiles a kernel and no compile has a finding;
    otherwise with 1 for refuted, 2 for an error or a failed command, and 3 for unknown.
    """
    with settings.reporting() as report:
        from verifier.driver.problems.invocation import SettingsError
        from verifier.driver.selection import account_for_selection, check_rule_names
        from verifier.driver.workers.batch import Batch
        from verifier.tools.capture.session import check_command
        from verifier.tools.capture.stand_ins import stand_ins

        if not words:
            hint = "give it after --, as in `layoutcheck run -- pytest`"
            raise SettingsError("there is no command to run", help=hint)
        check_rule_names(settings.options.rules)
        # A document on standard output would not parse with the command's output before it.
        stdout = None if settings.outputs.shown in ("text", "github") else _STANDARD_ERROR
        for stand_in in stand_ins(targets) if targets else [None]:
            batch = Batch(settings.jobs, settings.scheduler)
            check_command(words, settings.options, report, batch, logs, stdout, stand_in)
        account_for_selection(report, settings.options)

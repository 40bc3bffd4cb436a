"""The options that `verify` and `run` share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from verifier.core import limits
from verifier.reports.formats import FORMATS


def _names(flag: str, name: str, help: str) -> click.Option:
    def split(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> Any:
        return tuple(part.strip() for word in words for part in word.split(",")) or None

    return click.Option([flag, name], multiple=True, metavar="NAME", callback=split, help=help)


_OPTIONS = (
    click.Option(
        ["-f", "--format"],
        type=click.Choice(list(FORMATS), case_sensitive=False),
        default="text",
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)}.",
    ),
    click.Option(
        ["-o", "--output"],
        multiple=True,
        metavar="[FORMAT=]FILE",
        help="Also write the report to a file. Its suffix, or else --format, gives the format."
        " Repeatable.",
    ),
    click.Option(["--baseline"], metavar="FILE", help="Accept the known findings in this file."),
    click.Option(
        ["--update-baseline"],
        is_flag=True,
        help="Make the baseline accept this run's findings, and drop those that it shows fixed.",
    ),
    click.Option(["--no-baseline"], is_flag=True, help="Ignore the configured baseline."),
    _names("--rule", "rules", "Check only these rules. Repeatable; takes commas and *."),
    _names("--skip-rule", "skip_rules", "Leave these rules out."),
    _names("--pass", "passes", "Check only these passes of a log."),
    _names("--skip-pass", "skip_passes", "Leave these passes out."),
    _names("--assume", "assume", "Grant these assumptions to every pass and pair."),
    _names("--no-assume", "no_assume", "Withdraw these assumptions from every pass and pair."),
    click.Option(
        ["--strict/--no-strict"], default=None, help="Fail on passes that are not covered."
    ),
    click.Option(
        ["--solve-all-views/--no-solve-all-views"],
        default=None,
        help="Send every view op through Z3, not only reshapes.",
    ),
    click.Option(
        ["--certify/--no-certify"],
        default=None,
        help="Have Z3 check each proof again, step by step.",
    ),
    click.Option(
        ["--rlimit"],
        type=click.IntRange(1, limits.RLIMIT),
        metavar="N",
        help="Z3's budget for one query, in its own units of work.",
    ),
    click.Option(["--emit-smt"], metavar="DIR", help="Write each solver query there as SMT-LIB."),
    click.Option(
        ["-j", "--jobs"],
        type=click.IntRange(1),
        metavar="N",
        help="Processes to use; by default, one for each core.",
    ),
    click.Option(
        ["--cache/--no-cache"],
        default=None,
        help="Reuse the results of logs and compiles that were checked before. On by default.",
    ),
    click.Option(["--scheduler"], metavar="ADDRESS", help="Spread the work over a Dask cluster."),
    click.Option(["--config"], metavar="FILE", help="Read [tool.layoutcheck] from this file."),
    click.Option(["--no-config"], is_flag=True, help="Read no pyproject.toml."),
)


def check_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to `command`, which gets them as the one argument `settings`."""

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        # Imported here so that --help stays quick.
        from verifier.commands.settings import read_settings

        shared = {option.name: arguments.pop(option.name) for option in _OPTIONS if option.name}
        values = (value if isinstance(value, tuple) else [value] for value in arguments.values())
        inputs = [word for words in values for word in words if isinstance(word, str)]
        # A baseline's update must tell a run for one target from a run for another.
        run = (*sorted(arguments.get("targets", ())), *arguments.get("words", ()))
        settings = read_settings(inputs, **shared)._replace(command=run)
        command(settings=settings, **arguments)

    own = getattr(command, "__click_params__", [])
    with_settings.__click_params__ = [*reversed(_OPTIONS), *own]  # type: ignore[attr-defined]
    return with_settings

"""The `layoutcheck` command. Each subcommand is the `command` of the module of its name."""

from importlib import import_module
from typing import Any

import click

from verifier.commands.faults import ending_cleanly

COMMANDS = {
    "verify": "Prove or refute modules, pass logs, or one rewrite.",
    "run": "Verify everything that a command compiles.",
    "layout": "Show which thread or address holds each element of a type.",
    "explain": "List the layout conversions that remain, and why.",
    "reduce": "Shrink a fault to a small bug report.",
    "hunt": "Look for bugs of Triton by verifying random kernels.",
    "prove": "Prove three rewrite rules, up to rank 3 or 6 values by default.",
    "rules": "Describe the rules.",
}


class LazyGroup(click.Group):
    """Imports only the subcommand that runs, to keep start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"verifier.commands.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with ending_cleanly():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with ending_cleanly():
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="layoutcheck")
def cli() -> None:
    """Verify the layout transformations of the Triton compiler."""

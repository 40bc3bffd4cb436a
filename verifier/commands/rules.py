"""`layoutcheck rules`."""

import sys

import click


@click.command("rules")
@click.argument("name", required=False)
@click.option(
    "-f",
    "--format",
    type=click.Choice(["text", "markdown"]),
    default="text",
    help="markdown, with no NAME, gives every page.",
)
def command(name: str | None, format: str) -> None:
    """List the rules and the problems, or print the page of NAME."""
    from verifier.driver.selection import no_such_rule
    from verifier.reports import rule_pages, screen

    if name is not None and name not in rule_pages.pages():
        raise no_such_rule(name)
    if name is None and format == "text":
        screen.show(rule_pages.index_lines)
    elif name is None:
        sys.stdout.write(rule_pages.manual())
    elif format == "text" and sys.stdout.isatty():
        from rich.markdown import Markdown

        from verifier.reports.terminal import console

        console().print(Markdown(rule_pages.page_markdown(name)))
    else:
        sys.stdout.write(rule_pages.page_markdown(name))

"""The rules' pages, for `layoutcheck rules` and for docs/rules.md."""

from __future__ import annotations

from verifier.driver.problems import load_pages
from verifier.reports.spans import Line, wrapped
from verifier.rules.registry import PAGES

_PREAMBLE = """\
# Rules

<!-- Generated from the rules' docstrings: layoutcheck rules --format markdown > docs/rules.md -->

Each rule is a claim that layoutcheck proves or refutes. `layoutcheck rules NAME` prints a rule's
page, and [`--rule` and `--skip-rule`](verify.md#choosing-rules-and-passes) choose among them.
"""


def pages() -> dict[str, str]:
    load_pages()
    return dict(sorted(PAGES.items()))


def claim(page: str) -> str:
    """A page's first paragraph, on one line."""
    return " ".join(page.partition("\n\n")[0].split())


def index_lines(width: int) -> list[Line]:
    lines: list[Line] = []
    for name, page in pages().items():
        lines += [[(name, "bold")], *wrapped(("    ", ""), claim(page), width)]
    return lines


def page_markdown(name: str) -> str:
    return f"## {name}\n\n{pages()[name]}\n"


def manual() -> str:
    rows = "".join(
        f"| [{name}](#{name}) | {claim(page).replace('|', '&#124;')} |\n"
        for name, page in pages().items()
    )
    return "\n".join(
        [_PREAMBLE, f"| Rule | Claim |\n|---|---|\n{rows}", *map(page_markdown, pages())]
    )

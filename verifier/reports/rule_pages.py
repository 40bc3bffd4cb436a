"""The pages of the rules and the problems, for `layoutcheck rules` and for the manual."""

from __future__ import annotations

from verifier.driver.problems import all_pages, problem_pages
from verifier.reports.spans import Line, wrapped

_PREAMBLE = """\
# Rules and problems

<!-- Generated from docstrings: python docs/generate.py -->

Each finding has the name of a [rule](#rules) or of a [problem](#problems). `layoutcheck rules NAME`
prints its page. [`--rule` and `--skip-rule`](verify.md#choosing-rules-and-passes) take both.
"""
_INTRODUCTIONS = {
    "Rules": "A rule is a claim about the compiler's IR, which layoutcheck proves or refutes.",
    "Problems": "A problem is with an input or with the run, and keeps something from being"
    " checked. It is reported when its claim does not hold.",
}


def pages() -> dict[str, str]:
    return dict(sorted(all_pages().items()))


def _pages_by_heading() -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {heading: {} for heading in _INTRODUCTIONS}
    for name, page in pages().items():
        groups["Problems" if name in problem_pages() else "Rules"][name] = page
    return groups


def claim(page: str) -> str:
    """A page's first paragraph, on one line."""
    return " ".join(page.partition("\n\n")[0].split())


def index_lines(width: int) -> list[Line]:
    lines: list[Line] = []
    for heading, group in _pages_by_heading().items():
        lines += [[], [(f"{heading}:", "bold")], []]
        for name, page in group.items():
            lines += [[(name, "bold")], *wrapped(("    ", ""), claim(page), width)]
    return lines[1:]


def page_markdown(name: str) -> str:
    return f"## {name}\n\n{pages()[name]}\n"


def manual() -> str:
    parts = [_PREAMBLE]
    for heading, group in _pages_by_heading().items():
        rows = "".join(
            f"| [{name}](#{name}) | {claim(page).replace('|', '&#124;')} |\n"
            for name, page in group.items()
        )
        parts += [
            f"## {heading}\n\n{_INTRODUCTIONS[heading]}\n",
            f"| Name | Claim |\n|---|---|\n{rows}",
        ]
        parts += [f"#{page_markdown(name)}" for name in group]  # one level below the heading
    return "\n".join(parts)

"""Problems: findings about an input or about the run, where a rule's are about the compiler's IR.

A problem has a name and a page, as a rule has, and options and baselines name the two alike.
"""

from collections.abc import Callable
from importlib import import_module
from inspect import cleandoc
from typing import TypeVar

from verifier.rules import load_rules
from verifier.rules.registry import PAGES

Documented = TypeVar("Documented")

_PAGES: dict[str, str] = {}


def problem(name: str) -> Callable[[Documented], Documented]:
    """Declare a problem. The docstring of the function that reports it is its page."""

    def register(documented: Documented) -> Documented:
        _PAGES[name] = cleandoc(documented.__doc__ or "")
        return documented

    return register


def problem_pages() -> dict[str, str]:
    for module in ("inputs", "invocation", "running"):
        import_module(f"{__name__}.{module}")
    return _PAGES


def all_pages() -> dict[str, str]:
    """The page of every name that a finding can have: the rules', then the problems'."""
    load_rules()
    return PAGES | problem_pages()

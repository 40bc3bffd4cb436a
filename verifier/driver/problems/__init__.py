"""Findings about the input or the run as a whole. They have names and pages, as rules do."""

from importlib import import_module

from verifier.rules import load_rules


def load_pages() -> None:
    """Register the page of every name that a finding can have."""
    load_rules()
    for name in ("inputs", "invocation", "running"):
        import_module(f"{__name__}.{name}")

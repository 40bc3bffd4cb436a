"""Theorems about the compiler's rewrite rules. Each is the `theorem` of the module of its name."""

from importlib import import_module

from verifier.tools.theorems.theorem import Theorem

THEOREMS = ("reshape", "remat", "concat", "simplifier")


def theorem_named(name: str) -> Theorem:
    """Imports Z3, and only the theorem that is asked for."""
    theorem: Theorem = import_module(f"verifier.tools.theorems.{name}").theorem
    return theorem

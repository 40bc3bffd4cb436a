"""The outcome of comparing the values of a module before and after a rewrite."""

from dataclasses import dataclass

from verifier.findings import Finding, Values


@dataclass(frozen=True)
class Comparison:
    """`findings` holds a refutation's witness, why the values are unknown, and any warnings.

    The driver turns `unknown` into `not-covered` for a pass that need not be decided.
    """

    values: Values
    findings: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()

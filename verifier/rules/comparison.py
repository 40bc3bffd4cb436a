"""The outcome of comparing the values of a module before and after a rewrite."""

from dataclasses import dataclass

from verifier.core.findings import Finding, Values

VALUE_RULE = "value-changed"


@dataclass(frozen=True)
class Comparison:
    """`findings` holds a refutation's witness, why the values are unknown, and any warnings.

    The driver turns `unknown` into `not-covered` for a pass that need not be decided. A comparison
    that an option left out is not `selected`.
    """

    values: Values
    findings: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()
    selected: bool = True

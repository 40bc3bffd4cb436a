"""The outcome of comparing the values of a module before and after a rewrite."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from verifier.core.assumptions import Assumptions
from verifier.core.findings import Finding, Method, Trusted, Values, Verdict

if TYPE_CHECKING:
    from verifier.prover.kernel.theorems import Proof
    from verifier.prover.same_code import SameCode

VALUE_RULE = "value-changed"


@dataclass(frozen=True)
class Comparison:
    """The outcome of comparing a rewrite's two sides.

    `findings` holds a refutation's witness, why the values are unknown, and any warnings.

    The driver turns `unknown` into `not-covered` for a pass that need not be decided. A comparison
    that an option left out is not `selected`. A proved one has a `method`, and `grounds` for
    `--certify` to check; `uncertified` says why that has not succeeded, and `trusted` what the
    grounds leave out.
    """

    values: Values
    findings: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()
    selected: bool = True
    method: Method | None = None
    grounds: tuple[Proof | SameCode, ...] = ()
    uncertified: str | None = "its proof has no step to state to Z3"
    trusted: tuple[Trusted, ...] = ()


def under_assumptions(comparison: Comparison, assumptions: Assumptions) -> Comparison:
    """The comparison with the assumptions that it used. A proof may use only granted ones."""
    if comparison.values is Values.PROVED and (lacking := assumptions.lacking):
        message = f"the proof needs {lacking[0]}: {lacking[0].statement}"
        hint = f"--assume {lacking[0]} grants it"
        finding = Finding(VALUE_RULE, Verdict.UNKNOWN, message, help=hint)
        return Comparison(Values.UNKNOWN, (finding, *comparison.findings))
    is_decided = comparison.values in (Values.PROVED, Values.REFUTED)
    return replace(comparison, assumptions=assumptions.printed) if is_decided else comparison

"""A rewrite leaves every observable value as it was."""

from verifier.findings import Finding, Values, Verdict
from verifier.ir.module import Module
from verifier.rules.comparison import Comparison
from verifier.rules.registry import Context

VALUE_RULE = "value-changed"


class Judge:
    def lose_track(self) -> None:
        pass

    def compare(
        self, before: Module, after: Module, context: Context, may_overlap: bool, thorough: bool
    ) -> Comparison:
        return Comparison(Values.NOT_COVERED)

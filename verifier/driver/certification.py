"""What `--certify` adds to the outcome of a proved run."""

from __future__ import annotations

from dataclasses import replace

from verifier.core.findings import Values
from verifier.core.solver import Solver
from verifier.driver.problems.inputs import internal_error
from verifier.ir.module import Module
from verifier.prover.certificates.certifier import Certifier
from verifier.prover.certificates.claims import ContradictionError, UnstatedError
from verifier.rules.comparison import Comparison


class Certification:
    """Serves the runs of one compile."""

    def __init__(self, solver: Solver) -> None:
        self._certifier = Certifier(solver)

    def of(self, comparison: Comparison, after: Module) -> Comparison:
        """A proof that Z3 contradicts is none: the run is `unknown`, with an internal error."""
        try:
            for proof in comparison.grounds:
                self._certifier.certify(proof)
        except UnstatedError as step:
            return replace(comparison, uncertified=f"Z3 did not confirm {step}")
        except ContradictionError as fault:
            error = internal_error(after.source.file, after.source.first_line, fault)
            message = (
                f"internal error: the proof that this rewrite keeps its values is wrong: {fault}"
            )
            return Comparison(Values.UNKNOWN, (replace(error, message=message),))
        return replace(comparison, uncertified=None) if comparison.grounds else comparison

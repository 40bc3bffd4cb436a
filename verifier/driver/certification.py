"""What `--certify` adds to the outcome of a proved run."""

from __future__ import annotations

from dataclasses import replace

from verifier.core.findings import Trusted, Values
from verifier.core.solver import Solver
from verifier.driver.problems.inputs import internal_error
from verifier.ir.module import Module
from verifier.prover.certificates.certifier import Certifier
from verifier.prover.certificates.claims import ContradictionError, UnstatedError
from verifier.prover.methods import trusted_in
from verifier.rules.comparison import Comparison
from verifier.rules.registry import Context
from verifier.targets import Role, roles_of

_ESTABLISHES = (
    Role.PLACES_SHARED_MEMORY
    | Role.PLACES_TENSOR_MEMORY
    | Role.INSERTS_BARRIERS
    | Role.INSERTS_PROXY_FENCES
    | Role.INSERTS_TENSOR_WAITS
)


class Certification:
    """Serves the runs of one compile."""

    def __init__(self, solver: Solver) -> None:
        self._certifier = Certifier(solver)

    def of(self, comparison: Comparison, after: Module, context: Context) -> Comparison:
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
        if not comparison.grounds:
            return comparison
        trusted = {*comparison.trusted, *trusted_in(comparison.grounds)}
        if context.settled_hints:
            trusted.add(Trusted.HINTS)
        if roles_of(context.pass_name or "") & _ESTABLISHES:
            trusted.add(Trusted.MEMORY_RULES)
        return replace(comparison, uncertified=None, trusted=tuple(sorted(trusted)))

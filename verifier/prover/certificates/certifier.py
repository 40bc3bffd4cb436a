"""Certifies proofs: from the outputs and conditions of the two sides down to the last lemma."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from verifier.core.solver import Solver
from verifier.prover.certificates.claims import (
    Claim,
    ContradictionError,
    Obligation,
    UnstatedError,
)
from verifier.prover.certificates.descent import check_descent
from verifier.prover.certificates.discharge import SolverTask, discharge
from verifier.prover.certificates.lemmas import Lemmas
from verifier.prover.certificates.same_ops import same_op_tasks
from verifier.prover.certificates.sides import Side
from verifier.prover.certificates.statements import scripts_of
from verifier.prover.certificates.steps import Steps
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.certificates.transcripts import Transcript
from verifier.prover.kernel.algebra import CaptureError, Terms
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.kernel.theorems import Behaviour, Proof
from verifier.prover.same_code import SameCode
from verifier.prover.tactics.search import deep_walks


class Certifier:
    """Serves the runs of one compile in turn, and does not show again what it has shown."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._start(Terms())

    def _start(self, terms: Terms) -> None:
        self._survey = TermSurvey(has_axes=isinstance(terms, Space))
        self._sides: WeakKeyDictionary[Transcript, Side] = WeakKeyDictionary()
        self._lemmas = Lemmas(terms, self._survey)

    def certify(self, proof: Proof | SameCode) -> None:
        """Raises `ContradictionError` for a wrong proof, and `UnstatedError` if Z3 cannot tell."""
        if isinstance(proof, SameCode):
            discharge(list(same_op_tasks(*proof)), self._solver)
            return
        if proof.terms is not self._lemmas.terms:
            self._start(proof.terms)
        try:
            with deep_walks():
                before = self._side(proof.before, "before", None)
                after = self._side(proof.after, "after", before)
                self._show([*before.claims, *after.claims, *self._ends(proof, before, after)])
        except CaptureError:
            raise UnstatedError("a substitution into an inner loop") from None
        except RecursionError:
            raise UnstatedError("a chain of ops that is too long to follow") from None

    def _side(self, behaviour: Behaviour, name: str, other: Side | None) -> Side:
        if not isinstance(transcript := behaviour.terms, Transcript):
            raise UnstatedError(f"the ops of the {name}, which were not recorded")
        if transcript not in self._sides:
            self._sides[transcript] = Side(transcript, self._lemmas, name, other)
        return self._sides[transcript]

    def _ends(self, proof: Proof, before: Side, after: Side) -> Iterator[Claim]:
        """What the proof is of, in the written terms of the two sides."""
        steps = Steps(proof, self._lemmas, self._survey)
        theorems = {(theorem.before, theorem.after): theorem for theorem in proof.theorems}
        if len(proof.before.observed) != len(proof.after.observed):
            raise ContradictionError("the two sides have different outputs")

        def end(title: str, old: Term, new: Term, facts: Iterable[Term] = ()) -> Claim:
            theorem = steps.claim(theorems[old, new]) if (old, new) in theorems else None
            uses = theorem, before.latest.get(old), after.latest.get(new)
            ends = before.written(old), after.written(new)
            return Claim(title, *ends, lambda claim: [Obligation(claim, *uses)], False, facts)

        outputs = zip(proof.before.observed, proof.after.observed, strict=True)
        for number, (old, new) in enumerate(outputs):
            yield end(f"output {number} of the after against that of the before", old, new)
        relied_on = frozenset(proof.before.conditions)
        for new in dict.fromkeys(proof.after.conditions):
            yield end("a condition of the after", new if new in relied_on else TRUE, new)

    def _show(self, roots: list[Claim]) -> None:
        """Discharge the obligations of the claims, and of all that those use."""
        argued: dict[Claim, None] = {}
        obligations: list[Obligation] = []
        while roots:
            first, tasks = len(obligations), []
            while roots:
                if (claim := roots.pop()).argue and claim not in argued:
                    argued[claim] = None
                    for obligation in claim.argue(claim):
                        obligations.append(obligation)
                        scripts = scripts_of(obligation, self._survey, self._lemmas.unfolding)
                        tasks.append(SolverTask(claim.title, next(scripts), scripts))
                        roots += [used for used, _ in obligation.uses]
            discharge(tasks[::-1], self._solver)
            # A second statement of an obligation may have used more.
            uses = (used for each in obligations[first:] for used, _ in each.uses)
            roots = [used for used in uses if used.argue and used not in argued]
        check_descent(obligations)
        for claim in argued:
            claim.argue = None

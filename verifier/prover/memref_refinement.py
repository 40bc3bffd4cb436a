"""Proves that one function on memrefs refines another, or says what is in doubt."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.solver import Answer, Solver
from verifier.ir.module import Module, Op
from verifier.ir.types import ScalarType
from verifier.prover.certificates.transcripts import SpaceTranscript
from verifier.prover.coverage import Gap, goals
from verifier.prover.kernel import heads
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import NONE, Term
from verifier.prover.kernel.theorems import Proof, Refines
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.memref_run import MemrefReading, MemrefRun
from verifier.prover.symbolic.memrefs import execution_on_memrefs
from verifier.prover.symbolic.state import NotModelledError
from verifier.prover.tactics.congruence import reachable
from verifier.prover.tactics.facts import in_order
from verifier.prover.tactics.memref_elements import Doubt, Elements, is_whole
from verifier.prover.tactics.search import Search, deep_walks

_MOST_GAPS = 4
_VACUOUS = "the before is undefined on every input, so nothing can be said of the after"
_MAYBE_VACUOUS = "the solver reached its limit before it found an input that defines the before"


class Failure(NamedTuple):
    """A doubt, with the op that it is about and what that op may do."""

    op: Op
    reason: str
    doubt: Doubt


class MemrefAttempt:
    """Either a `proof`, or `failures`, of which the likeliest to be real come first.

    If it `records`, the proof can be certified. Raises `NotModelledError` for a function
    that cannot be run.
    """

    def __init__(
        self,
        before: Module,
        after: Module,
        name: str,
        solver: Solver,
        reading: MemrefReading,
        records: bool = False,
    ) -> None:
        self.space, self.solver = Space(), solver
        self.proof: Proof | None = None
        self.failures: list[Failure] = []
        self.before, self.after = (
            MemrefRun(
                each.functions[name],
                each,
                SpaceTranscript(self.space) if records else self.space,
                reading._replace(spoils=is_after),
            )
            for each, is_after in ((before, False), (after, True))
        )
        with deep_walks():
            old, new = map(execution_on_memrefs, (self.before, self.after))
            # The before is modelled only where its strides are positive, so that is a goal too.
            backward = [each for each in old.hazards if each.risk is Risk.BACKWARD]
            self.old = old.with_hazards([x for x in old.hazards if x.risk is not Risk.BACKWARD])
            self._new = new.with_hazards(backward + new.hazards)
            self._prove(40_000 + 100 * (len(before.ops) + len(after.ops)))

    def _prove(self, fuel: int) -> None:
        kernel = Kernel(self.space, self.old.behaviour, self._new.behaviour, frozenset())
        elements: Elements
        tactics = [lambda _, a, b, facts: elements.refines(a, b, facts)]
        self.search = search = Search(kernel, self.solver, self.old.hazards, tactics, fuel)
        search.is_whole, search.loops.are_in_step = is_whole, True
        elements = Elements(search, self.space, self.before.reads | self.after.reads)
        theorems, gaps = list[Refines](), list[Gap]()
        for goal in goals(search, self._new, elements.harmless):
            if isinstance(goal, Refines):
                theorems.append(goal)
            elif len(gaps := [*gaps, goal]) == _MOST_GAPS:
                break
        search.refuel(fuel)
        if gaps and isinstance(inputs := elements.any_input(), Doubt):
            self.failures = self._failures(gaps[0], elements, inputs)
        elif gaps:
            raise NotModelledError(_VACUOUS, self.before.function)
        else:
            if kernel.axioms:
                self._require_some_input(elements)
            self.proof = kernel.conclude(theorems)

    def in_first_iterations(self) -> list[Term]:
        """The conditions that each loop of the before has just begun."""
        found = []
        for term in in_order(reachable(self.old.behaviour)):
            if isinstance(term.head, heads.Iteration):
                found.append(self.space.agrees(NONE, term))
            elif isinstance(term.head, heads.Carried) and isinstance(term.head.type, ScalarType):
                found.append(self.space.agrees(term.args[0], term))
        return found

    def _require_some_input(self, elements: Elements) -> None:
        inputs = elements.any_input(*self.in_first_iterations())
        if isinstance(inputs, Refines):
            raise NotModelledError(_VACUOUS, self.before.function)
        if inputs.outcome.answer is not Answer.FAILS:
            raise NotModelledError(_MAYBE_VACUOUS, self.before.function)

    def _failures(self, first: Gap, elements: Elements, inputs: Doubt) -> list[Failure]:
        sites = self.old.sites | self._new.sites
        at_hazards, at_events, others = list[Failure](), list[Failure](), []
        for doubt in elements.doubts:
            if doubt.subject in sites:
                op = sites[doubt.subject]
                failure = Failure(op, f"this {op.name} {doubt.reason}", doubt)
                (at_hazards if doubt.subject.head.type else at_events).append(failure)
            else:
                others.append(doubt)
        # Any input may show a difference that no query was asked about.
        others = [*reversed(others), *elements.detours, inputs]
        last = self.after.function.regions[0][0].ops[-1]
        op = sites.get(first.new, last) if first.new else last
        return [*at_hazards, *at_events, *(Failure(op, first.doubt, doubt) for doubt in others)]

"""Decides whether one function refines another, or says what is in doubt. This imports Z3."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.core.solver import Answer, Formula, Outcome, Solver
from verifier.ir.module import Op
from verifier.prover.kernel.terms import Term
from verifier.prover.memrefs import obligations
from verifier.prover.memrefs.execution import trace_of
from verifier.prover.memrefs.lemmas import Lemmas
from verifier.prover.memrefs.obligations import Obligation
from verifier.prover.memrefs.space import Space, subterms
from verifier.prover.memrefs.state import Reading, Setting
from verifier.prover.memrefs.trace import Fold, UndecidedError
from verifier.prover.smt import Bits, Translator


class Doubt(NamedTuple):
    """An obligation that is not proved. A model of `facts` may lead to a witness."""

    obligation: Obligation
    lemmas: Lemmas
    facts: list[Formula]
    outcome: Outcome


class Proof:
    """Raises `UndecidedError` for a function that it cannot run."""

    def __init__(self, before: Op, after: Op, solver: Solver, reading: Reading) -> None:
        self.space = Space()
        self._translate = Translator(self.space.terms)
        self._translated: set[Term] = set()
        self._solver = solver
        self._folds: dict[Fold, int] = {}
        apart: set[tuple[int, int]] = set()
        while True:
            self.before, self.after = (
                trace_of(function, Setting(self.space, self._folds, apart, is_after, reading))
                for function, is_after in ((before, False), (after, True))
            )
            self._unmatched = obligations.unmatched(self.space, self.before, self.after)
            found = set() if self._unmatched else set(self._not_inductive(apart))
            if not found:
                break
            apart |= found

    def doubts(self) -> Iterator[Doubt]:
        """With none, the after refines the before."""
        if self._unmatched:
            yield self._tried(self._unmatched)
            return
        is_proved = True
        for obligation in obligations.of_traces(self.space, self.before, self.after):
            if doubt := self._doubt(obligation):
                is_proved = False
                yield doubt
        if is_proved and self._is_never_defined():
            reason = "the before is undefined on every input, so nothing can be said of the after"
            raise UndecidedError(reason, self.before.function, is_after=False)

    def bits(self, term: Term) -> Bits:
        """From the leaves up, so that a long chain of writes needs no deep recursion."""
        for each in subterms(term, seen=self._translated):
            self._translate(each)
        return self._translate(term)

    def check(self, *facts: Formula) -> Outcome:
        return self._solver.refute("concat", *facts)

    def _not_inductive(self, apart: set[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        for number, new in self.after.loops.items():
            old = self.before.loops[number]
            for slot in new.carried:
                if (number, slot) not in apart and (
                    not obligations.carry_alike(old, new, slot)
                    or any(map(self._doubt, obligations.of_carried(self.space, old, new, slot)))
                ):
                    yield number, slot

    def _lemmas(self) -> Lemmas:
        return Lemmas(self.space, self.bits, list(self._folds), self.before, self.after)

    def _doubt(self, obligation: Obligation) -> Doubt | None:
        if obligation.is_trivial:
            return None
        doubt = self._tried(obligation)
        return None if doubt.outcome.answer is Answer.HOLDS else doubt

    def _tried(self, obligation: Obligation) -> Doubt:
        lemmas, (_, _, premise, before, after, _) = self._lemmas(), obligation
        assumed = lemmas.assume_defined()
        if not self._unmatched:
            lemmas.relate([premise, before, *assumed], [premise, after])
        facts = [*lemmas.facts, lemmas.holds(premise), lemmas.diverges(before, after)]
        facts += lemmas.commutations()
        outcome = self.check(*facts)
        if outcome.answer is Answer.FAILS and (more := [*lemmas.spread_poison(), *lemmas.frames()]):
            facts += more
            outcome = self.check(*facts)
        return Doubt(obligation, lemmas, facts, outcome)

    def _is_never_defined(self) -> bool:
        lemmas = self._lemmas()
        if not lemmas.assume_defined():
            return False
        firsts = [lemmas.holds(loop.is_first) for loop in self.before.loops.values()]
        return self.check(*lemmas.facts, *firsts).answer is Answer.HOLDS

"""One question to Z3 about integer terms, at one symbolic element."""

from __future__ import annotations

from collections.abc import Iterable

import z3

from verifier.prover.arithmetic import Arithmetic
from verifier.prover.atoms import Atoms
from verifier.prover.equality import Facts
from verifier.prover.interpreted import is_interpreted
from verifier.prover.smt import Bits, Translator, any_of
from verifier.semantics.terms import Kind, Term, width_of
from verifier.solver import Answer, Formula, Outcome

_FUEL_PER_QUERY = 400


class Query:
    def __init__(self, arithmetic: Arithmetic, facts: Facts) -> None:
        self._arithmetic, self._equality = arithmetic, arithmetic.equality
        self._facts = sorted(facts, key=lambda fact: fact[0].number)
        self._atoms = Atoms(self._equality, facts)
        self._variables: dict[Term, Formula] = {}
        self._premises: list[Formula] = []
        self._translate = Translator(self._equality.terms, self._variable)

    def proves_equal(self, a: Term, b: Term) -> bool:
        conditions = [condition for condition, _ in self._facts]
        old = self._gather([a, *self._arithmetic.preconditions.promises, *conditions], True)
        self._atoms.identify(list(dict.fromkeys(old + self._gather([b, *conditions], False))))
        before, after = self._translate(a), self._translate(b)
        defined = [] if before.poison is None else [z3.Not(before.poison)]
        outcome = self._ask(*defined, any_of(before.value != after.value, after.poison))
        if outcome.answer is Answer.FAILS:
            arguments = self._arithmetic.preconditions.arguments
            hint = {
                arguments[t][0]: outcome.value(v)
                for t, v in self._variables.items()
                if t in arguments
            }
            self._arithmetic.hints.append(hint)
        self._arithmetic.gave_up |= outcome.answer is Answer.GAVE_UP
        return outcome.answer is Answer.HOLDS

    def premises_contradict(self) -> bool:
        return self._ask().answer is Answer.HOLDS

    def _ask(self, *goal: Formula) -> Outcome:
        self._equality.spend(_FUEL_PER_QUERY)
        known = [self._translate.holds(condition) == holds for condition, holds in self._facts]
        known += [self._translate.holds(p) for p in self._arithmetic.preconditions.promises]
        return self._arithmetic.solver.refute(
            "value-changed", *known, *goal, *self._premises, logic="QF_BV"
        )

    def _gather(self, roots: Iterable[Term], is_before: bool) -> list[Term]:
        found, seen, pending = [], set(), list(roots)
        while pending:
            if (term := self._equality.terms.unfold(pending.pop())) not in seen:
                seen.add(term)
                if is_interpreted(term) or term.head.kind is Kind.SELECT:
                    pending += term.args
                else:
                    self._atoms.add(term, is_before)
                    found.append(term)
        self._equality.spend(len(seen))
        return found

    def _variable(self, atom: Term) -> Bits:
        atom = self._atoms.representative(atom)
        if atom not in self._variables:
            name = f"{atom.head.kind.name.lower()}{len(self._variables)}"
            self._variables[atom] = variable = z3.BitVec(name, width_of(atom.head.type))
            self._premises += self._known_of(atom, variable)
        return Bits(self._variables[atom])

    def _known_of(self, atom: Term, variable: Formula) -> list[Formula]:
        head, arguments = atom.head, self._arithmetic.preconditions.arguments
        if atom in arguments:
            divisor = arguments[atom][1]
            return [variable & (divisor & -divisor) - 1 == 0] if divisor > 1 else []
        if head.kind is Kind.INPUT and head.data[0][0] in (
            "tt.get_program_id",
            "tt.get_num_programs",
        ):
            return [variable >= int(head.data[0][0] == "tt.get_num_programs")]
        if head.kind is Kind.COUNTER and not head.data[1]:
            lower, upper, _ = (self._translate(arg).value for arg in atom.args)
            return [lower <= variable, variable < upper]
        return []

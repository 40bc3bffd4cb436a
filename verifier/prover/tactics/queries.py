"""One question about integer terms, at one symbolic element."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.solver import Answer, Formula, Solver
from verifier.prover.equality import Equality
from verifier.prover.facts import Facts
from verifier.prover.interpreted import is_interpreted, is_nonlinear
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import (
    FALSE,
    TRUE,
    Term,
    unsigned_value,
    width_of,
)
from verifier.prover.tactics.atoms import Atoms
from verifier.prover.tactics.sampling import Sample

if TYPE_CHECKING:
    from verifier.prover.smt import Bits

_FUEL_PER_QUERY = 1000
_SAMPLES = 10


class Preconditions(NamedTuple):
    """What the before promises: each argument's position and divisibility, and its assumes.

    With `bounded_counters`, a counter lies within its loop's bounds.
    """

    arguments: Mapping[Term, tuple[int, int]]
    promises: list[Term]
    bounded_counters: bool


class Query:
    """`hint` has the scalar arguments of a counterexample, once one is found."""

    def __init__(
        self, equality: Equality, solver: Solver, preconditions: Preconditions, facts: Facts
    ) -> None:
        self._equality, self._solver = equality, solver
        self._arguments, _, self._bounded_counters = preconditions
        self._facts = sorted(facts, key=lambda fact: fact[0].number)
        self._known = self._facts + [(promise, True) for promise in preconditions.promises]
        self._atoms = Atoms(equality, facts)
        self._is_nonlinear = False
        self._may_be_poison: set[Term] = set()
        self.hint: dict[int, int] = {}

    def refines(self, a: Term, b: Term) -> Answer:
        conditions = [condition for condition, _ in self._known]
        olds, news = self._gather([a, *conditions], True), self._gather([b], False)
        self._atoms.identify(list(dict.fromkeys(olds + news)))
        # To take an atom of the before alone for defined only makes the claim stronger.
        tainted = filter(self._equality.poison.reaches, news)
        self._may_be_poison = set(map(self._atoms.representative, tainted))
        for sample in self._samples():
            old, new = sample.value(a), sample.value(b)
            if old and new and old is not new:
                chosen = [(self._arguments.get(t), value) for t, value in sample.values.items()]
                self.hint = {
                    place[0]: unsigned_value(value) for place, value in chosen if place and value
                }
                return Answer.FAILS
        if self._is_nonlinear and self._ask((a, b), is_linear=True) is Answer.HOLDS:
            return Answer.HOLDS
        return self._ask((a, b))

    def premises_contradict(self) -> bool:
        return not any(self._samples()) and self._ask(None) is Answer.HOLDS

    def _samples(self) -> Iterable[Sample]:
        """Those in which all that is known holds."""
        for seed in range(_SAMPLES):
            sample = Sample(self._equality.terms, self._atom_and_step, seed)
            for condition, holds in self._known:
                if sample.value(condition) is not (TRUE if holds else FALSE):
                    break
            else:
                yield sample

    def _atom_and_step(self, term: Term) -> tuple[Term, int]:
        atom = self._atoms.representative(term)
        return atom, self._arguments.get(atom, (0, 1))[1]

    def _gather(self, roots: Iterable[Term], is_before: bool) -> list[Term]:
        found, seen, pending = [], set(), list(roots)
        while pending:
            if (term := self._equality.terms.unfold(pending.pop())) not in seen:
                seen.add(term)
                if is_interpreted(term) or isinstance(term.head, heads.Select):
                    pending += term.args
                    self._is_nonlinear |= is_nonlinear(term)
                else:
                    self._atoms.add(term, is_before)
                    found.append(term)
        self._equality.spend(len(seen))
        return found

    def _ask(self, pair: tuple[Term, Term] | None, is_linear: bool = False) -> Answer:
        import z3

        from verifier.prover.smt import Bits, Translator, any_of

        variables: dict[Term, Formula] = {}
        facts: list[Formula] = []

        def variable(term: Term) -> Bits:
            atom, step = self._atom_and_step(term)
            if atom not in variables:
                head, name = atom.head, f"{type(atom.head).__name__.lower()}{len(variables)}"
                value = variables[atom] = z3.BitVec(name, width_of(head.type))
                if step > 1:
                    facts.append(value & (step & -step) - 1 == 0)
                if isinstance(head, heads.Grid):
                    facts.append(value >= head.least)
                if (
                    isinstance(head, heads.Counter)
                    and self._bounded_counters
                    and not head.is_unsigned
                ):
                    lower, upper = translate(atom.args[0]).value, translate(atom.args[1]).value
                    facts.extend([lower <= value, value < upper])
            if atom not in self._may_be_poison:
                return Bits(variables[atom])
            return Bits(variables[atom], z3.Bool(f"{variables[atom]}_poison"))

        self._equality.spend(_FUEL_PER_QUERY)
        translate = Translator(self._equality.terms, variable, is_linear)
        facts.extend([translate.holds(condition) == holds for condition, holds in self._known])
        faults = [translate(condition).poison for condition, _ in self._facts]
        facts.extend([z3.Not(fault) for fault in faults if fault is not None])
        if pair is not None:
            before, after = translate(pair[0]), translate(pair[1])
            facts.extend([] if before.poison is None else [z3.Not(before.poison)])
            facts.append(any_of(before.value != after.value, after.poison))
        logic = "QF_UFBV" if is_linear else "QF_BV"
        outcome = self._solver.refute("value-changed", *facts, logic=logic)
        if outcome.answer is Answer.FAILS and not is_linear:
            arguments = [term for term in variables if term in self._arguments]
            self.hint = {
                self._arguments[term][0]: outcome.value(variables[term]) for term in arguments
            }
        return outcome.answer

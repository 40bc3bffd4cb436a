"""Proves that one function on memrefs refines another, or says what is in doubt.

Importing this imports Z3.
"""

from __future__ import annotations

from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from verifier.core.solver import Answer, Formula, Solver
from verifier.ir.module import Module, Op
from verifier.ir.types import ScalarType
from verifier.prover.congruence import Congruence
from verifier.prover.coverage import Gap, gaps
from verifier.prover.equality import Equality, OutOfFuelError, deep_walks
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.memref_run import MemrefRun, Reading
from verifier.prover.symbolic.memrefs import behaviour_on_memrefs
from verifier.prover.symbolic.state import NotModelledError
from verifier.prover.tactics.elements import Doubt, Elements, is_whole

_MOST_GAPS = 4
_VACUOUS = "the before is undefined on every input, so nothing can be said of the after"


class Failure(NamedTuple):
    """A doubt, with the op that it is about and what that op may do."""

    op: Op
    reason: str
    doubt: Doubt


class MemrefProof:
    """With no `failures`, the after refines the before. The likeliest to be real come first.

    Raises `NotModelledError` for a function that cannot be run.
    """

    def __init__(
        self, before: Module, after: Module, name: str, solver: Solver, reading: Reading
    ) -> None:
        terms, size = Terms(), len(before.ops) + len(after.ops)
        self.before, self.after = (
            MemrefRun(module.functions[name], module, terms, reading) for module in (before, after)
        )
        with deep_walks():
            self.old, self._new = map(behaviour_on_memrefs, (self.before, self.after))
            code = Congruence(self.old, self._new, in_order=False)
            self._equality = equality = Equality(terms, 40_000 + 100 * size, False, code)
            self._assumed = self._conditions(Risk.UNDEFINED)
            self.elements = Elements(equality, solver, self._assumed)
            equality.is_whole, equality.loop_guards = is_whole, self.before.loop_guards
            equality.tactics = (self.elements.tactic,)
            self._old_terms = sorted(code.old_terms, key=attrgetter("number"))
            self._new_terms = sorted(code.new_terms - code.old_terms, key=attrgetter("number"))
            self.failures = self._failures()
        if not self.failures and self._is_never_defined():
            raise NotModelledError(_VACUOUS, self.before.function)

    def terms_of(self, kind: type[heads.Head]) -> list[Term]:
        """The before's terms of that kind."""
        return [term for term in self._old_terms if isinstance(term.head, kind)]

    def new_counters(self) -> list[Term]:
        """The counters of the loops that only the after has."""
        return [term for term in self._new_terms if isinstance(term.head, heads.Counter)]

    def in_first_iterations(self) -> list[Formula]:
        """For each counter and each carried scalar of the before: it has its first value."""
        bits, looped = self.elements.bits, self.terms_of(heads.Counter)
        looped += [
            term for term in self.terms_of(heads.Carried) if isinstance(term.head.type, ScalarType)
        ]
        return [bits(term).value == bits(term.args[0]).value for term in looped]

    def _conditions(self, risk: Risk) -> list[Term]:
        return list(dict.fromkeys(each.term for each in self.old.hazards if each.risk is risk))

    def _failures(self) -> list[Failure]:
        equality, elements = self._equality, self.elements
        try:
            # The before is modelled only where its strides are positive.
            backward = (x for x in self._conditions(Risk.BACKWARD) if not equality.equal(TRUE, x))
            gap = next((Gap(Risk.BACKWARD.value, None, term) for term in backward), None)
        except OutOfFuelError:
            gap = Gap()
        found = [gap] if gap else list(islice(gaps(equality, self.old, self._new), _MOST_GAPS))
        if not found:
            return []
        sites = self._new.sites | self.old.sites if gap else self.old.sites | self._new.sites
        reasons = {each.new: _without_subject(each.doubt) for each in found if not each.old}
        at_hazards, at_events, others = [], [], []
        for doubt in elements.doubts:
            _, _, after, event, reason = doubt.claim
            if after in reasons and after in sites:
                at_hazards.append(_failure(sites[after], reasons[after], doubt))
            elif event:
                at_events.append(_failure(sites[event], reason, doubt))
            else:
                others.append(doubt)
        # Any input may show a difference that no query was asked about.
        others = [*reversed(others), *elements.detours, elements.any_input()]
        first, last = found[0], self.after.function.regions[0][0].ops[-1]
        op = sites.get(first.new, last) if first.new else last
        return [*at_hazards, *at_events, *(Failure(op, first.doubt, doubt) for doubt in others)]

    def _is_never_defined(self) -> bool:
        if not self._assumed:
            return False
        facts = [*self.elements.lemmas().facts, *self.in_first_iterations()]
        return self.elements.check(*facts).answer is Answer.HOLDS


def _without_subject(doubt: str) -> str:
    """What a `Risk` says of the after, worded to follow the name of an op."""
    return doubt.removeprefix("it ").removeprefix("one of its loops ")


def _failure(op: Op, what: str, doubt: Doubt) -> Failure:
    return Failure(op, f"this {op.name} {what}", doubt)

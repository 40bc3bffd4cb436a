"""The rule that asks Z3 whether one integer term refines another, at one symbolic element."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cache, cached_property
from math import prod
from typing import TYPE_CHECKING

from verifier.core.assumptions import LARGEST_OFFSET, NARROWEST_INDEX, Assumption
from verifier.core.solver import AS_CIRCUIT, Answer, Formula, Outcome, Session, Solver
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.inequalities import TooHardError
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.loop_bounds import Inequalities
from verifier.prover.kernel.space import subterms
from verifier.prover.kernel.terms import (
    TRUE,
    Term,
    are_constants,
    is_integer,
    signed_value,
    width_of,
)
from verifier.prover.kernel.theorems import Facts, Refines, Step, require

if TYPE_CHECKING:
    from verifier.prover.kernel.bitvectors import Translator

_NAME = "value-changed"


class Theory(Enum):
    INTEGERS = auto()
    LINEAR_BITS = auto()  # bit-vectors, with products and quotients as unknown functions
    BITS = auto()
    ELEMENTS = auto()  # bit-vectors, with floats, tensors and memory as unknown functions


class Solving:
    """The kernel's rules that call Z3. `exact` is the arithmetic that they took not to wrap."""

    def __init__(self, kernel: Kernel, solver: Solver) -> None:
        self._kernel, self._solver = kernel, solver
        self._translators: dict[Theory, Translator] = {}
        self.exact: set[Term] = set()
        self._are_bounds: dict[Term, bool] = {}
        self._sizes: dict[Term, int] = {}
        # The after's bounds do not count, or a pass could make any number one by an empty loop.
        for count in kernel.before.counts:
            for bound in count.args:
                # The simplifier joins the constants of `(x + c) + d`, which hides `x + c`.
                is_offset = op_of(bound) in (scalars.ADD, scalars.MULTIPLY) and are_constants(
                    bound.args[1]
                )
                self._are_bounds |= dict.fromkeys((bound, *bound.args[:1] * is_offset), True)
        self._written = dict.fromkeys(self._are_bounds)
        self._alike: dict[tuple[Term, Term], bool] = {}

    def _are_alike(self, a: Term, b: Term) -> bool:
        """Whether the two are one expression, but for the state of memory and of the loops."""
        if a is b or a.head.type is None is b.head.type:
            return True
        if a.head is b.head and a.args and (a, b) not in self._alike:
            args = a.args[:1] if isinstance(a.head, heads.Carried) else a.args
            commutes = isinstance(a.head, heads.Scalar) and a.head.op.commutative
            orders = (b.args, b.args[::-1])[: 1 + commutes]
            self._alike[a, b] = any(all(map(self._are_alike, args, each)) for each in orders)
        return self._alike.get((a, b), False)

    def originals(self, term: Term) -> list[Term]:
        """The bounds of the before that the term looks like a copy of."""
        if term in self._written or not term.args:
            return []
        return [bound for bound in self._written if self._are_alike(bound, term)]

    def is_bound(self, term: Term) -> bool:
        """Whether the term is a bound, a step or a counter of a loop, or is computed from those.

        What looks like a copy of a bound counts too. No theorem rests on that without a lemma.
        """
        if term not in self._are_bounds:
            self._are_bounds[term] = (
                term.head.type is heads.COUNT or self.is_derived(term) or bool(self.originals(term))
            )
        return self._are_bounds[term]

    def is_derived(self, term: Term) -> bool:
        if are_constants(term):
            return is_integer(term.head.type) and abs(signed_value(term)) <= LARGEST_OFFSET
        is_arithmetic = not term.bits and bool(term.args) and is_interpreted(term)
        return is_arithmetic and all(map(self.is_bound, term.args))

    def _are_on_bounds(self, exact: Iterable[Term], lemmas: Sequence[Refines]) -> bool:
        """Whether a lemma equates with a bound each copy that the arithmetic reads.

        A load from a bound's address may give other data, once a store has come between.
        """
        pairs = [(x.before, x.after) for x in lemmas]
        known = {b for pair in pairs for a, b in (pair, pair[::-1]) if a in self._written}

        @cache
        def is_known(term: Term) -> bool:
            if term in self._written or term in known or term.head.type is heads.COUNT:
                return True
            return self.is_derived(term) and all(map(is_known, term.args))

        return all(is_known(arg) for term in exact for arg in term.args)

    def never_wraps(self, term: Term) -> bool:
        """Whether `no-index-overflow` covers the term. Small inputs must be able to meet it."""
        if Assumption.NO_INDEX_OVERFLOW not in self._kernel.granted or not self.is_derived(term):
            return False
        width = width_of(term.head.type)
        return width >= NARROWEST_INDEX and self._size(term) < 1 << width - 1

    def _size(self, term: Term) -> int:
        """Roughly how large a term on bounds gets, if each bound that is not known is small."""
        if are_constants(term):
            return abs(signed_value(term))
        if isinstance(term.head, heads.Iteration):
            return max(self._kernel.before.most_trips - 1, 1)
        if term not in self._sizes:
            op, is_read = op_of(term), self.is_derived(term)
            sizes = [self._size(arg) for arg in term.args] if is_read else [1]
            is_sum = op in (scalars.ADD, scalars.SUBTRACT)
            self._sizes[term] = (sum if is_sum else prod if op is scalars.MULTIPLY else max)(sizes)
        return self._sizes[term]

    @cached_property
    def _session(self) -> Session:
        return Session(self._solver)

    def close(self) -> None:
        """Free the session, which takes 15 MB. Theorems keep this object for `--certify`."""
        vars(self).pop("_session", None)

    def translator(self, theory: Theory) -> Translator:
        if theory not in self._translators:
            from verifier.prover.kernel.bitvectors import Translator
            from verifier.prover.kernel.integers import IntegerTranslator
            from verifier.prover.kernel.unknowns import ElementTranslator

            terms, reaches = self._kernel.terms, self._kernel.poison.reaches
            speculates = Assumption.HARMLESS_DIVISION in self._kernel.granted
            self._translators[theory] = (
                IntegerTranslator(terms, reaches, self.is_derived, self.never_wraps)
                if theory is Theory.INTEGERS
                else ElementTranslator(terms, reaches)
                if theory is Theory.ELEMENTS
                else Translator(terms, reaches, theory is Theory.LINEAR_BITS, speculates)
            )
        return self._translators[theory]

    def query(
        self, a: Term, b: Term, facts: Facts, lemmas: Sequence[Refines], theory: Theory
    ) -> tuple[list[Formula], Iterable[Term]]:
        """The formulas that a counterexample meets, and the terms that they speak of."""
        import z3

        require(
            a.head.type is b.head.type and (is_integer(a.head.type) or theory is Theory.ELEMENTS)
        )
        translate, known = self.translator(theory), sorted(facts, key=lambda fact: fact.number)
        formulas = [translate.diverges(a, b), *map(translate.holds, known)]
        formulas += [z3.Not(translate.diverges(lemma.before, lemma.after)) for lemma in lemmas]
        sides = [side for lemma in lemmas for side in (lemma.before, lemma.after)]
        roots = [a, b, *known, *sides]
        parts = list(subterms(*roots)) if theory is Theory.ELEMENTS else self.parts(roots)
        return formulas + [each for part in parts for each in translate.known.get(part, ())], parts

    def solved(
        self, a: Term, b: Term, facts: Facts, lemmas: Sequence[Refines], theory: Theory
    ) -> Refines | Outcome:
        """The theorem, or else what the solver answered."""
        translate, (formulas, parts) = (
            self.translator(theory),
            self.query(a, b, facts, lemmas, theory),
        )
        if theory is Theory.INTEGERS:
            outcome = Outcome(self._session.refute(_NAME, *formulas))
        elif theory is not Theory.ELEMENTS:
            logic = "QF_BV" if theory is Theory.BITS else "QF_UFBV"
            outcome = self._session.search(_NAME, *formulas, logic=logic)
        elif (outcome := self._solver.refute(_NAME, *formulas)).answer is Answer.GAVE_UP:
            outcome = self._solver.refute(_NAME, *formulas, logic=AS_CIRCUIT)
        if outcome.answer is not Answer.HOLDS:
            return outcome
        exact: set[Term] = getattr(translate, "exact", set()).intersection(parts)
        if not self._are_on_bounds(exact, lemmas):
            return Outcome(Answer.GAVE_UP)
        self.exact |= exact
        facts = facts.union(*[lemma.facts for lemma in lemmas])
        assumed = (Assumption.NO_INDEX_OVERFLOW,) * bool(exact)
        return Refines(Step.SOLVED, a, b, lemmas, facts, (theory, lambda: formulas), assumed)

    def by_inequalities(
        self, a: Term, b: Term, facts: Facts, lemmas: Sequence[Refines]
    ) -> Refines | Answer:
        """As `solved` over the integers, without Z3. It gives up where Z3 may know better."""
        require(a.head.type is b.head.type and is_integer(a.head.type))
        defined = self._kernel.defined(a, facts, lemmas)
        used = [lemma for lemma in lemmas if defined.has(lemma.before)]
        given = [(TRUE, fact) for fact in sorted(facts, key=lambda fact: fact.number)]
        given += [(x.before, x.after) for x in used if is_integer(x.before.head.type)]
        try:
            question = Inequalities(self._kernel.terms, self.never_wraps)
            if not question.imply(given, a, b):
                # What fails even where nothing wraps is not worth a question to Z3.
                if question.unread:
                    question = Inequalities(self._kernel.terms, lambda _: True)
                    if question.imply(given, a, b):
                        return Answer.GAVE_UP
                is_read = not any(map(self.is_derived, question.unread))
                return Answer.FAILS if is_read else Answer.GAVE_UP
        except TooHardError:
            return Answer.GAVE_UP
        if not (defined.has(b) and self._are_on_bounds(question.exact, lemmas)):
            return Answer.GAVE_UP
        self.exact.update(question.exact)
        detail = Theory.INTEGERS, lambda: self.query(a, b, facts, lemmas, Theory.INTEGERS)[0]
        assumed = (Assumption.NO_INDEX_OVERFLOW,) * bool(question.exact)
        needed = facts.union(*[lemma.facts for lemma in lemmas])
        return Refines(Step.SOLVED, a, b, lemmas, needed, detail, assumed)

    def parts(self, roots: Iterable[Term]) -> dict[Term, None]:
        """The terms that a query on `roots` speaks of."""
        found: dict[Term, None] = {}
        pending = list(roots)
        while pending:
            if (term := self._kernel.terms.unfold(pending.pop())) not in found:
                found[term] = None
                is_open = is_interpreted(term) or isinstance(term.head, heads.Select | heads.Trips)
                pending += term.args if is_open and not isinstance(term.head, heads.View) else ()
        return found

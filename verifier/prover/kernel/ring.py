"""The rule for integer and address arithmetic that polynomials settle, with no solver.

Whatever is not a sum or a product is an atom, and stands for its signed value.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from verifier.core.assumptions import NARROWEST_INDEX, Assumption
from verifier.ir.types import I64, PointerType
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term, is_integer, signed_value, stride_of, width_of
from verifier.prover.kernel.theorems import NO_FACTS, Refines, Step, require

Monomial: TypeAlias = tuple[Term, ...]
Polynomial: TypeAlias = dict[Monomial, int]
_MOST_MONOMIALS, _HIGHEST_DEGREE = 300, 8


class TooLargeError(Exception):
    """The polynomials grow past what is worth trying."""


class Difference:
    """The difference of two terms, as a polynomial.

    `rest` is `a - b`, modulo the size of their type, less multiples of what lemmas make zero.
    """

    def __init__(self, kernel: Kernel, a: Term, b: Term) -> None:
        require(a.head.type is b.head.type and is_integer(a.head.type))
        self._kernel, self._pair, self.width = kernel, (a, b), width_of(a.head.type)
        self._may_be_exact = kernel.exact_offsets and isinstance(a.head.type, PointerType)
        self._is_exact = False
        self._known: dict[Term, Polynomial] = {}
        self._multiples: list[tuple[Refines, Polynomial]] = []
        self._rest = self.between(a, b)

    @property
    def rest(self) -> Polynomial:
        return dict(self._rest)

    def between(self, a: Term, b: Term) -> Polynomial:
        return self._sum(self.of(a), self.of(b), -1)

    def subtract(self, lemma: Refines, times: Polynomial) -> None:
        """Take a multiple of the difference of the lemma's two sides off the rest."""
        zero = self.between(lemma.before, lemma.after)
        self._rest = self._sum(self._rest, self._product(times, zero), -1)
        self._multiples.append((lemma, dict(times)))

    def conclude(self, lemmas: list[Refines]) -> Refines | None:
        """None if something is left, or if `lemmas` do not show that no poison cancelled."""
        subtracted = [lemma for lemma, _ in self._multiples]
        (a, b), used = self._pair, list(dict.fromkeys(subtracted + lemmas))
        defined = self._kernel.defined(a, NO_FACTS.union(*[x.facts for x in used]), used)
        if self._rest or not all(map(defined.has, (b, *[x.before for x in subtracted]))):
            return None
        assumed = (Assumption.NO_INDEX_OVERFLOW,) * self._is_exact
        return Refines(Step.RING, a, b, used, detail=list(self._multiples), assumed=assumed)

    def of(self, term: Term) -> Polynomial:
        if term not in self._known:
            self._known[term] = self._expanded(self._kernel.terms.unfold(term))
        return dict(self._known[term])

    def _expanded(self, term: Term) -> Polynomial:
        head, args = term.head, term.args
        if isinstance(head, heads.Constant):
            return self._reduced({(): signed_value(term)})
        if isinstance(head, heads.AddPointer) and self.width <= width_of(head.type):
            offset = self._kernel.terms.scalar(scalars.SIGN_EXTEND, args[1], type_=I64)
            return self._sum(self.of(args[0]), self.of(offset), stride_of(head.type))
        # An overflow flag changes only where a term is poison, which `conclude` looks at.
        op = head.op if isinstance(head, heads.Scalar) and is_interpreted(term) else None
        if op in (scalars.ADD, scalars.SUBTRACT) and self._sees_through(term):
            return self._sum(self.of(args[0]), self.of(args[1]), 1 if op is scalars.ADD else -1)
        if op is scalars.MULTIPLY and self._sees_through(term):
            return self._product(self.of(args[0]), self.of(args[1]))
        if op is scalars.SHIFT_LEFT and isinstance(shift := args[1].head, heads.Constant):
            if shift.bits < width_of(head.type) and self._sees_through(term):
                return self._sum({}, self.of(args[0]), 1 << shift.bits)
        elif op is scalars.SIGN_EXTEND or (op is scalars.TRUNCATE and self._sees_through(term)):
            return self.of(args[0])
        elif op in (scalars.BITCAST, scalars.ZERO_EXTEND):
            is_whole = min(width_of(args[0].head.type), width_of(head.type)) >= self.width
            return self.of(args[0]) if is_whole else {(term,): 1}
        return {(term,): 1}

    def _sees_through(self, term: Term) -> bool:
        """Arithmetic in a narrower type is that of the integers only if it does not wrap."""
        if width_of(term.head.type) >= self.width:
            return True
        is_exact = self._may_be_exact and width_of(term.head.type) >= NARROWEST_INDEX
        self._is_exact |= is_exact
        return is_exact

    def _sum(self, left: Polynomial, right: Polynomial, times: int) -> Polynomial:
        total = dict(left)
        for monomial, factor in right.items():
            total[monomial] = total.get(monomial, 0) + times * factor
        return self._reduced(total)

    def _product(self, left: Polynomial, right: Polynomial) -> Polynomial:
        total: Polynomial = defaultdict(int)
        for first, factor in left.items():
            for second, other in right.items():
                if len(first) + len(second) > _HIGHEST_DEGREE:
                    raise TooLargeError
                total[tuple(sorted(first + second, key=lambda atom: atom.number))] += factor * other
        return self._reduced(total)

    def _reduced(self, polynomial: Polynomial) -> Polynomial:
        if len(polynomial) > _MOST_MONOMIALS:
            raise TooLargeError
        mask = (1 << self.width) - 1
        return {monomial: factor & mask for monomial, factor in polynomial.items() if factor & mask}

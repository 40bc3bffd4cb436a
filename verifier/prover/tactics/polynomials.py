"""Integer and address arithmetic as polynomials, which settles most of it without the solver.

Whatever is not a sum or a product is an atom. Atoms of the two sides are identified where they can
be proved equal. A difference that is left in carried values is shown to be zero by induction: so a
carried pointer equals a carried base plus a carried offset.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from verifier.ir.types import I64
from verifier.ops import scalars
from verifier.prover.equality import Equality, carried_level
from verifier.prover.facts import Facts, outside, uniform
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import (
    Term,
    signed_value,
    stride_of,
    width_of,
)
from verifier.prover.tactics.atoms import Atoms
from verifier.prover.tactics.poison import adds_no_poison

Monomial: TypeAlias = tuple[Term, ...]
Polynomial: TypeAlias = dict[Monomial, int]
_MOST_MONOMIALS, _HIGHEST_DEGREE, _MOST_HYPOTHESES = 300, 8, 6


class InconclusiveError(Exception):
    """The polynomials grow too large, or a term of the after that cancels may be poison."""


class Difference:
    """Works modulo 2 to the `width`. With `exact`, narrower arithmetic is taken not to wrap."""

    def __init__(self, equality: Equality, facts: Facts, width: int, exact: bool) -> None:
        self._equality, self._facts, self._width, self._exact = equality, facts, width, exact
        self._atoms = Atoms(equality, facts)
        self._known: dict[tuple[Term, bool], Polynomial] = {}
        self.relied_on_exactness = False

    def of(self, a: Term, b: Term) -> Polynomial:
        difference = self._identified(self._sum(self._expand(a, True), self._expand(b, False), -1))
        return self._checked(difference, [a], [b])

    def _checked(self, difference: Polynomial, olds: list[Term], news: list[Term]) -> Polynomial:
        """The difference of `olds` and `news`, if no poison of the after has cancelled in it."""
        left = set(atoms_of(difference))

        def is_left(term: Term) -> bool:
            return self._atoms.representative(term) in left

        if not adds_no_poison(self._equality, olds, news, self._facts, is_left):
            raise InconclusiveError
        return difference

    def vanishes(self, difference: Polynomial, hypotheses: tuple[Polynomial, ...] = ()) -> bool:
        """Whether it is zero in every iteration, if the `hypotheses` are zero in this one."""
        self._equality.spend(len(difference))
        for hypothesis in hypotheses:
            pivot = next(
                (
                    m
                    for m, factor in hypothesis.items()
                    if m in difference
                    and _carries(m)
                    and not _signed(difference[m], self._width) % _signed(factor, self._width)
                ),
                None,
            )
            if pivot is not None:
                times = _signed(difference[pivot], self._width) // _signed(
                    hypothesis[pivot], self._width
                )
                difference = self._sum(difference, hypothesis, -times)
        if not difference:
            return True
        atoms = atoms_of(difference)
        if not atoms:
            return False
        if self._exact and (selects := [a for a in atoms if isinstance(a.head, heads.Select)]):
            return self._vanishes_in_both_cases(difference, selects, hypotheses)
        level = max(
            max(map(carried_level, atoms)),
            *(a.head.level if isinstance(a.head, heads.Exit) else -1 for a in atoms),
        )
        if (
            level < 0
            or len(hypotheses) >= _MOST_HYPOTHESES
            or outside(level, self._facts) != self._facts
        ):
            return False
        if exits := [a for a in atoms if isinstance(a.head, heads.Exit) and a.head.level == level]:
            return self._vanishes_before_exit(difference, exits, level, hypotheses)
        steps = {atom: self._recurrence(atom, level) for atom in atoms}
        if None in steps.values():
            return False
        first, following = ({atom: step[n] for atom, step in steps.items() if step} for n in (0, 1))
        outer = tuple(h for h in hypotheses if not any(a.loops >> level for a in atoms_of(h)))
        return self.vanishes(self._substituted(difference, first), outer) and self.vanishes(
            self._substituted(difference, following), (*hypotheses, difference)
        )

    def _vanishes_in_both_cases(
        self, difference: Polynomial, selects: list[Term], hypotheses: tuple[Polynomial, ...]
    ) -> bool:
        """A base and an offset that are chosen apart, by one condition."""
        condition, alike = max(selects, key=lambda atom: atom.number).args[0], self._equality.alike
        chosen = [s for s in selects if alike(s.args[0], condition) or alike(condition, s.args[0])]
        return all(
            self.vanishes(
                self._substituted(difference, {s: s.args[arm] for s in chosen}), hypotheses
            )
            for arm in (1, 2)
        )

    def _vanishes_before_exit(
        self,
        difference: Polynomial,
        exits: list[Term],
        level: int,
        hypotheses: tuple[Polynomial, ...],
    ) -> bool:
        if any(atom.loops >> level for atom in atoms_of(difference)):
            return False
        # One loop may have been followed by another: only the last is stepped into.
        last = max(exits, key=lambda atom: atom.number).args[0]
        equal, facts = self._equality.equal, uniform(self._facts)
        ending = {atom: atom.args[1] for atom in exits if equal(atom.args[0], last, facts)}
        outer = tuple(h for h in hypotheses if not any(a.loops >> level for a in atoms_of(h)))
        return self.vanishes(self._substituted(difference, ending), outer)

    def _recurrence(self, atom: Term, level: int) -> tuple[Term, ...] | None:
        if isinstance(atom.head, heads.Counter) and atom.head.level == level:
            return atom.args[0], self._equality.terms.scalar(scalars.ADD, atom, atom.args[2])
        return self._equality.recurrence(atom, level)

    def _substituted(self, polynomial: Polynomial, values: dict[Term, Term]) -> Polynomial:
        total: Polynomial = {}
        for monomial, factor in polynomial.items():
            product: Polynomial = {(): factor}
            for atom in monomial:
                value = values.get(atom, atom)
                expanded: Polynomial = (
                    {(atom,): 1}
                    if value is atom
                    else self._expand(value, self._atoms.is_before(atom))
                )
                product = self._product(product, expanded)
            total = self._sum(total, product)
        atoms, is_before = atoms_of(polynomial), self._atoms.is_before
        olds = [values.get(atom, atom) for atom in atoms if is_before(atom)]
        news = [values.get(atom, atom) for atom in atoms if not is_before(atom)]
        return self._checked(self._identified(total), olds, news)

    def _identified(self, polynomial: Polynomial) -> Polynomial:
        if not polynomial:
            return polynomial
        self._atoms.identify(atoms_of(polynomial))
        total: Polynomial = defaultdict(int)
        for monomial, factor in polynomial.items():
            total[_monomial(tuple(map(self._atoms.representative, monomial)))] += factor
        return self._reduced(total)

    def _expand(self, term: Term, is_before: bool) -> Polynomial:
        found = self._known.get((term, is_before))
        if found is None:
            self._equality.spend(1)
            found = self._known[term, is_before] = self._expanded(
                self._equality.resolved(term, self._facts, is_before), is_before
            )
        return found

    def _expanded(self, term: Term, is_before: bool) -> Polynomial:
        head, args = term.head, term.args
        if isinstance(head, heads.Constant):
            return self._reduced({(): signed_value(term)})
        if isinstance(head, heads.AddPointer):
            offset = self._equality.terms.scalar(scalars.SIGN_EXTEND, args[1], type_=I64)
            return self._sum(
                self._expand(args[0], is_before),
                self._expand(offset, is_before),
                stride_of(head.type),
            )
        # An overflow flag makes a sum poison: the before's may be dropped, the after's not.
        op = None
        if (
            isinstance(head, heads.Scalar)
            and is_interpreted(term)
            and (is_before or not head.attributes)
        ):
            op = head.op
        if op in (scalars.ADD, scalars.SUBTRACT, scalars.MULTIPLY) and self._sees_through(term):
            left, right = self._expand(args[0], is_before), self._expand(args[1], is_before)
            return (
                self._product(left, right)
                if op is scalars.MULTIPLY
                else self._sum(left, right, 1 if op is scalars.ADD else -1)
            )
        if (
            op is scalars.SHIFT_LEFT
            and isinstance(args[1].head, heads.Constant)
            and args[1].head.bits < width_of(head.type)
            and self._sees_through(term)
        ):
            return self._sum({}, self._expand(args[0], is_before), 1 << args[1].head.bits)
        if op is scalars.SIGN_EXTEND or (op is scalars.TRUNCATE and self._sees_through(term)):
            return self._expand(args[0], is_before)
        if (
            op in (scalars.BITCAST, scalars.ZERO_EXTEND)
            and min(width_of(args[0].head.type), width_of(head.type)) >= self._width
        ):
            return self._expand(args[0], is_before)
        self._atoms.add(term, is_before)
        return {(term,): 1}

    def _sees_through(self, term: Term) -> bool:
        """An atom stands for its signed value, which narrower arithmetic gives only if exact."""
        if width_of(term.head.type) >= self._width:
            return True
        self.relied_on_exactness |= self._exact
        return self._exact

    def _sum(self, left: Polynomial, right: Polynomial, times: int = 1) -> Polynomial:
        total = dict(left)
        for monomial, factor in right.items():
            total[monomial] = total.get(monomial, 0) + times * factor
        return self._reduced(total)

    def _product(self, left: Polynomial, right: Polynomial) -> Polynomial:
        total: Polynomial = defaultdict(int)
        for first, factor in left.items():
            for second, other in right.items():
                total[_monomial(first + second)] += factor * other
        return self._reduced(total)

    def _reduced(self, polynomial: Polynomial) -> Polynomial:
        if len(polynomial) > _MOST_MONOMIALS:
            raise InconclusiveError
        mask = (1 << self._width) - 1
        return {monomial: factor & mask for monomial, factor in polynomial.items() if factor & mask}


def atoms_of(polynomial: Polynomial) -> list[Term]:
    return list(dict.fromkeys([atom for monomial in polynomial for atom in monomial]))


def _monomial(atoms: Monomial) -> Monomial:
    if len(atoms) > _HIGHEST_DEGREE:
        raise InconclusiveError
    return atoms if len(atoms) < 2 else tuple(sorted(atoms, key=lambda atom: atom.number))


def _carries(monomial: Monomial) -> bool:
    return any(carried_level(atom) >= 0 for atom in monomial)


def _signed(factor: int, width: int) -> int:
    return factor - (factor >> width - 1 << width)

"""The tactic for integers and addresses that differ only as polynomials do.

Atoms of the two sides are identified where they can be proved equal. A difference that is left in
carried values is shown to be zero by induction: so a carried pointer equals a carried base plus a
carried offset.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import chain
from math import gcd
from typing import TYPE_CHECKING

from verifier.core.integers import signed
from verifier.ir.types import I1, ScalarType
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.ring import Difference, Monomial, Polynomial, TooLargeError
from verifier.prover.kernel.terms import Term, constant, is_integer, viewed, width_of
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.cases import on_condition
from verifier.prover.tactics.facts import in_order

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_MOST_STEPS = 200


def by_polynomials(search: Search, a: Term, b: Term, facts: Facts) -> Refines | None:
    type_ = a.head.type
    if type_ is not b.head.type or not is_integer(type_) or type_ is I1:
        return None
    if not any(is_interpreted(x) and not isinstance(x.head, heads.Select) for x in (a, b)):
        return None
    if search.samples.tell_apart(a, b, facts, search.hints):
        return None
    try:
        return _Reduction(search, a, b, facts).theorem()
    except TooLargeError:
        return None


class _Reduction:
    """Takes lemmas off the difference of two terms, until nothing is left."""

    def __init__(self, search: Search, a: Term, b: Term, facts: Facts) -> None:
        self._search, self._pair, self._facts = search, (a, b), facts
        self._difference = Difference(search.kernel, a, b)
        self._olds = set(_atoms_of(self._difference.of(a)))
        self._gone: set[Term] = set()
        self._lemmas: list[Refines] = []

    def theorem(self) -> Refines | None:
        search, (a, b) = self._search, self._pair
        for _ in range(_MOST_STEPS):
            search.spend(len(rest := self._difference.rest))
            if not rest or not (self._by_hypothesis(rest) or self._by_an_atom(rest)):
                break
        if rest and not self._by_recurrence(rest):
            return None
        if theorem := self._difference.conclude([]):
            return theorem
        lemmas: list[Refines] | None = self._lemmas
        for term in (*[lemma.before for lemma in self._lemmas], b):
            lemmas = (
                None if lemmas is None else search.conditions.defining(a, term, self._facts, lemmas)
            )
        return None if lemmas is None else self._difference.conclude(lemmas)

    def _subtract(self, lemma: Refines, times: Polynomial) -> None:
        self._difference.subtract(lemma, times)
        self._lemmas.append(lemma)

    def _by_hypothesis(self, rest: Polynomial) -> bool:
        search, width = self._search, self._difference.width
        for claim in reversed(search.loops.hypotheses):
            type_ = claim.before.head.type
            if not is_integer(type_) or width_of(type_) != width:
                continue
            if any((claim.before, claim.after) == (x.before, x.after) for x in self._lemmas):
                continue
            for monomial, factor in self._difference.between(claim.before, claim.after).items():
                if monomial in rest and any(map(_is_carried, monomial)):
                    times, left = divmod(signed(rest[monomial], width), signed(factor, width))
                    if not left and (lemma := search.conditions.discharged(claim, self._facts)):
                        self._subtract(lemma, {(): times})
                        self._olds.update(_atoms_of(self._difference.of(claim.before)))
                        return True
        return False

    def _by_an_atom(self, rest: Polynomial) -> bool:
        atoms = _atoms_of(rest)
        left = [atom for atom in reversed(atoms) if atom not in self._gone]
        # A select that the facts settle goes first: matched whole, it may take long to fail.
        choices = ((atom, lemma) for atom in left for lemma in self._choice_of(atom))
        matches = ((atom, lemma) for atom in left for lemma in self._lemmas_on(atom, atoms))
        if found := next(chain(choices, matches), None):
            self._eliminate(*found)
        return bool(found)

    def _choice_of(self, atom: Term) -> Iterator[Refines]:
        conditions, is_old = self._search.conditions, atom in self._olds
        choice = conditions.resolved(atom, self._facts, exact=not is_old)
        if choice.after is not atom:
            self._olds.update(_atoms_of(self._difference.of(choice.after)) if is_old else ())
            yield choice if is_old else conditions.backwards(choice)

    def _lemmas_on(self, atom: Term, atoms: list[Term]) -> Iterator[Refines]:
        """Theorems that have the atom as one side."""
        search, facts, is_old = self._search, self._facts, atom in self._olds
        for other in atoms:
            pair = (atom, other) if is_old else (other, atom)
            is_across = (other in self._olds) != is_old and pair != self._pair
            if (
                is_across
                and search.queries.may_match(*pair, facts)
                and (found := search.refines(*pair, facts))
            ):
                yield found
        if not is_old and search.moves_trips and search.solving.is_derived(atom):
            # A pipeliner's epilogue computes from the bounds where its loop ended.
            counts = [x for x in in_order(search.queries.atoms(*facts)) if x.head.type is COUNT]
            for count in (constant(0, COUNT), *counts) if atom.head.type is not COUNT else ():
                old = search.terms.scalar(scalars.TRUNCATE, count, type_=atom.head.type)
                if (old, atom) != self._pair and (found := search.queries.solved(old, atom, facts)):
                    yield found

    def _eliminate(self, atom: Term, lemma: Refines) -> None:
        """Put the lemma's other side in place of the atom."""
        self._gone.add(atom)
        sign = 1 if self._search.terms.unfold(lemma.before) is atom else -1
        for _ in range(3):  # once for each power
            times = {
                _without(m, atom): sign * f for m, f in self._difference.rest.items() if atom in m
            }
            if times:
                self._subtract(lemma, times)

    def _by_recurrence(self, rest: Polynomial) -> bool:
        """Prove what is left as a pair of its own, which the loops then make an invariant."""
        search, atoms = self._search, _atoms_of(rest)
        kinds = {type(viewed(atom).head) for atom in atoms}
        selects = [atom for atom in atoms if isinstance(atom.head, heads.Select)]
        if not (kinds & {heads.Carried, heads.At} or (selects and search.moves_trips)):
            return False
        factors = {m: signed(factor, self._difference.width) for m, factor in rest.items()}
        common = gcd(*factors.values())
        rest = {m: factor // common for m, factor in factors.items()}
        olds = {m: factor for m, factor in rest.items() if self._olds.issuperset(m)}
        a, b = self._term(olds), self._term({m: -f for m, f in rest.items() if m not in olds})
        if theorem := search.kernel.same(a, b) or search.known(a, b, self._facts):
            pass
        elif selects and search.moves_trips:
            # A base and an offset that are chosen apart, by one condition.
            conditions = [search.terms.unfold(select.args[0]) for select in reversed(selects)]
            condition = min(conditions, key=lambda each: bool(each.bits))
            theorem = on_condition(search, a, b, condition, self._facts, by_polynomials)
        elif _ends_last(atoms):
            theorem = search.loops.at_the_end(a, b, self._facts)
        else:
            theorem = search.loops.by_induction(a, b, self._facts)
        if theorem:
            self._subtract(search.remember(theorem), {(): common})
        return bool(theorem)

    def _term(self, polynomial: Polynomial) -> Term:
        """A term of the pair's type that has this polynomial."""
        terms, type_ = self._search.terms, self._pair[0].head.type
        wide = ScalarType(f"i{self._difference.width}")

        def number(atom: Term) -> Term:
            op = scalars.SIGN_EXTEND if isinstance(atom.head.type, ScalarType) else scalars.BITCAST
            return terms.scalar(op, atom, type_=wide)

        total = constant(0, wide)
        for monomial in sorted(polynomial, key=lambda m: [atom.number for atom in m]):
            factors = (*map(number, monomial), constant(polynomial[monomial], wide))
            product = reduce(lambda x, y: terms.scalar(scalars.MULTIPLY, x, y), factors)
            total = terms.scalar(scalars.ADD, total, product)
        return terms.scalar(scalars.BITCAST, total, type_=type_)


def _atoms_of(polynomial: Polynomial) -> list[Term]:
    return in_order({atom for monomial in polynomial for atom in monomial})


def _without(monomial: Monomial, atom: Term) -> Monomial:
    place = monomial.index(atom)
    return monomial[:place] + monomial[place + 1 :]


def _is_carried(atom: Term) -> bool:
    return isinstance(viewed(atom).head, heads.Carried)


def _ends_last(atoms: list[Term]) -> bool:
    """Whether the innermost loop among the atoms is one that has ended."""
    looped = [head for x in atoms if isinstance(head := viewed(x).head, heads.Carried | heads.At)]
    return isinstance(
        max(looped, key=lambda head: (head.level, isinstance(head, heads.Carried))), heads.At
    )

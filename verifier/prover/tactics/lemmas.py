"""Terms with coordinates as Z3 formulas, and the lemmas on their contractions and stores.

Say that the after *diverges* from the before where the before has a value and the after has not
the same. An element of a contraction diverges only if an element that goes into it does. The lemma
names that element by new variables, so no query has a quantifier and none grows with a size.
Importing this imports Z3.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, product
from typing import NamedTuple

import z3

from verifier.core.solver import Formula
from verifier.ir.types import INDEX
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, op_of
from verifier.prover.kernel.boxes import ZERO, place_in_buffer
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.space import Space, scalar_arguments, source_of, subterms
from verifier.prover.kernel.terms import Term, width_of
from verifier.prover.smt import Bits, Translator, any_of

# Leaving a lemma out can only cost a proof.
_MOST_LEMMAS = 200
_MOST_EDGES = 32


class ElementTranslator(Translator):
    """Each tensor or state of memory that is not known is a function of the coordinates."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms, self._unknown)
        self._translated: set[Term] = set()
        self._unknowns: dict[tuple[Head, Term, int], str] = {}

    def bits(self, term: Term) -> Bits:
        """From the leaves up, so that a long chain of writes needs no deep recursion."""
        for each in subterms(term, seen=self._translated):
            self(each)
        return self(term)

    def _unknown(self, term: Term) -> Bits:
        if isinstance(term.head, (heads.Scalar, heads.Function)):
            return self._uninterpreted(term)
        source, place = source_of(term) or term, [self(arg) for arg in scalar_arguments(term)]
        name = f"{type(source.head).__name__.lower()}{len(self._unknowns)}"
        name = self._unknowns.setdefault((term.head, source, len(place)), name)
        values = [coordinate.value for coordinate in place]
        sorts = [value.sort() for value in values]
        value = z3.Function(name, *sorts, z3.BitVecSort(width_of(term.head.type)))(*values)
        faults = [coordinate.poison for coordinate in place]
        # A loop whose bounds are poison is undefined, so its counter is never read.
        if source.may_be_poison and not isinstance(source.head, heads.Counter):
            faults.append(z3.Function(f"{name}_poison", *sorts, z3.BoolSort())(*values))
        return Bits(value, any_of(*faults))


class Inputs(NamedTuple):
    """The `elements` that go into the element `of` a contraction, wherever `is_within` holds."""

    of: Term
    is_within: Term
    elements: list[Term]


class Lemmas:
    """The facts for one query. `terms` are all that they speak of.

    partners: the before's contractions that one of the after may stand for
    shared:   a term of the after, with the before's values in place of those that refine them
    """

    def __init__(
        self,
        space: Space,
        bits: Callable[[Term], Bits],
        partners: Callable[[Term], Sequence[Term]],
        shared: Callable[[Term], Term],
    ) -> None:
        self.facts: list[Formula] = []
        self.terms: list[Term] = []
        self.inputs: list[Inputs] = []  # of the after's contractions
        self._space, self._bits, self._partners, self._shared = space, bits, partners, shared
        self._paired: dict[tuple[Term, Term], None] = {}

    def holds(self, condition: Term) -> Formula:
        self.terms.append(condition)
        value, poison = self._bits(condition)
        return value == 1 if poison is None else z3.And(value == 1, z3.Not(poison))

    def diverges(self, before: Term, after: Term) -> Formula:
        self.terms += (before, after)
        old, new = self._bits(before), self._bits(after)
        differs = old.value != new.value
        differs = differs if new.poison is None else z3.Or(differs, new.poison)
        return differs if old.poison is None else z3.And(differs, z3.Not(old.poison))

    def relate(self, before: Sequence[Term], after: Sequence[Term]) -> None:
        """Add the lemmas on the contractions in these terms."""
        olds = _elements_of(before, heads.Contraction)
        for new in _elements_of(after, heads.Contraction):
            sources = self._partners(new.args[0])
            partners = [old for old in olds if old.args[0] in sources]
            for old in [old for old in partners if old.args[1:] == new.args[1:]] or partners:
                is_new = old is not new and (old, new) not in self._paired
                if is_new and len(self._paired) < _MOST_LEMMAS:
                    self._paired[old, new] = None
                    self._on_contractions(old, new)

    def _variable(self) -> Term:
        return self._space.terms.input(("some", self._space.terms.count), INDEX)

    def _inputs(self, element: Term, inner: Sequence[Term]) -> list[Term]:
        contraction, *place = element.args
        return [self._space.at(array.args[0], [*place, *inner]) for array in contraction.args]

    def _is_within(self, inner: Sequence[Term], extents: Sequence[Term]) -> Term:
        return self._space.all_of(map(partial(self._space.compute, "ult"), inner, extents))

    def _on_contractions(self, old: Term, new: Term) -> None:
        extents = _extents(old)
        inner = [self._variable() for _ in extents]
        olds, news = ([*_extents(each), *self._inputs(each, inner)] for each in (old, new))
        news = list(map(self._shared, news))
        is_within = self._is_within(inner, extents)
        is_folded = self.holds(is_within)
        # What does not depend on the element, as the initial value, counts in an empty fold too.
        causes = [
            z3.And(self.diverges(a, b), set(inner).isdisjoint(subterms(a, b)) or is_folded)
            for a, b in zip(olds, news, strict=True)
            if a is not b
        ]
        places = zip(old.args[1:], new.args[1:], strict=True)
        faults = [self._bits(b).poison for a, b in places if a is not b]
        causes += [fault for fault in faults if fault is not None]
        self.facts.append(z3.Implies(self.diverges(old, new), z3.Or(causes)))
        self.inputs.append(Inputs(new, is_within, news))
        self.relate(olds, news)

    def frames(self) -> Iterator[Formula]:
        """A store changes an element of its own buffer only if some index of it has that offset."""
        space = self._space
        pending = _elements_of(self.terms, heads.Scatter)
        for new in islice(pending, _MOST_LEMMAS):
            store, buffer, offset = new.args
            previous, guard, view = *store.args[:2], space.memref(store.args[2])
            if new.head.type is not view.element_type:
                continue
            place = [self._variable() for _ in view.shape]
            writes = space.within(guard, space.at(space.inside(view.shape), place))
            address = space.at(place_in_buffer(space, view)[0], place)
            old = space.element(previous, new.head.type, [buffer, offset])
            misses = z3.Or(
                self.holds(space.terms.negation(writes)),
                self.holds(space.compute("ne", address, offset)),
            )
            changes = z3.Or(self.diverges(old, new), self.diverges(new, old))
            is_own = self.holds(space.compute("eq", buffer, view.identity))
            yield z3.Implies(z3.And(changes, is_own), z3.Not(misses))
            pending += [term for term in _elements_of([old], heads.Scatter) if term not in pending]

    def commutations(self) -> Iterator[Formula]:
        """Operands are in the order of their age, which need not be the same on both sides."""
        for term in subterms(*self.terms):
            head = term.head
            if isinstance(head, heads.Scalar) and head.op.commutative and not is_interpreted(term):
                swapped = self._space.terms.fresh(head, term.args[::-1], 0, 0)
                yield self._bits(term).value == self._bits(swapped).value

    def spread_poison(self) -> Iterator[Formula]:
        """An element of the before's contraction is poison if any that goes into it is.

        Poison lies in boxes, so it is enough to say that of the elements at their edges.
        """
        for old in dict.fromkeys(old for old, _ in self._paired):
            extents = _extents(old)
            inner = [self._variable() for _ in extents]
            inputs = [element for element in self._inputs(old, inner) if element.may_be_poison]
            edges = [dict.fromkeys(self._edges(inputs, variable)) for variable in inner]
            for edge in islice(product(*edges), _MOST_EDGES) if inputs else ():
                place = dict(zip(inner, edge, strict=True))
                poisons = [self._bits(self._space.substituted(e, place)).poison for e in inputs]
                is_poison = z3.Or([poison for poison in poisons if poison is not None])
                reaches = z3.And(self.holds(self._is_within(edge, extents)), is_poison)
                yield z3.Implies(reaches, self._bits(old).poison)

    def _edges(self, elements: Sequence[Term], variable: Term) -> Iterator[Term]:
        """Where a test `variable + shift < size` may turn."""
        space = self._space
        yield ZERO
        for term in subterms(*elements):
            if (op := op_of(term)) and op.name in ("ult", "eq"):
                tested, size = term.args
                if tested.head.type is INDEX and variable in subterms(tested):
                    start = space.compute("subi", ZERO, space.substituted(tested, {variable: ZERO}))
                    yield from (start, space.compute("addi", start, size))


def _elements_of(roots: Sequence[Term], kind: type[Head]) -> list[Term]:
    elements = (term for term in subterms(*roots) if isinstance(term.head, heads.Element))
    return [term for term in elements if isinstance(term.args[0].head, kind)]


def _extents(element: Term) -> tuple[Term, ...]:
    """The sizes of the loops that the element's contraction folds over."""
    contraction, *place = element.args
    return contraction.args[0].args[1 + len(place) :]

"""Chooses the lemmas for one query about terms with coordinates. Leaving one out costs a proof."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import TYPE_CHECKING

from verifier.ir.types import INDEX
from verifier.prover.kernel import arrays, heads, laws
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.space import PROJECTIONS, Space, scalar_arguments, source_of, subterms
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines, facts_of
from verifier.prover.symbolic.boxes import ZERO
from verifier.prover.tactics.facts import in_order

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_MOST_LAWS = 200
_MOST_EDGES = 32
_FIRST_SPARE_AXIS = 64
_LOOPED = (heads.Carried, heads.At)


class Lemmas:
    """The lemmas chosen for one query.

    `theorems` need no facts, and `terms` are all the scalars that they and the query speak of.

    partners: for each value that only the after has, those of the before that it may stand for
    facts:    those under which two such values are compared, if they differ without them
    """

    def __init__(
        self, search: Search, space: Space, partners: Mapping[Term, Sequence[Term]], facts: Facts
    ) -> None:
        self.theorems: list[Refines] = []
        self.terms: list[Term] = []
        self._search, self._space, self._partners, self._facts = search, space, partners, facts
        self._seen: set[Term] = set()
        self._matches: dict[Term, Refines | None] = {}
        self._paired: dict[tuple[Term, Term], None] = {}

    def add(self, theorems: Iterable[Refines]) -> None:
        for theorem in theorems:
            self.theorems.append(
                arrays.as_condition(self._space, theorem) if theorem.facts else theorem
            )
            self.note(self.theorems[-1].before, self.theorems[-1].after)

    def note(self, *roots: Term) -> None:
        """Add what is known of the loop counts in these terms, and of the after's own values."""
        kernel = self._search.kernel
        for term in list(subterms(*roots, seen=self._seen)):
            self.terms.append(term)
            if (source := source_of(term)) and (match := self._match(source)):
                place = map(kernel.itself, term.args[1:])
                self.add([match if source is term else kernel.congruence(term, [match, *place])])
            if len(term.args) == 2 and term.args[0].head.type is heads.COUNT:
                self._count(term)

    def _match(self, new: Term) -> Refines | None:
        if new not in self._matches:
            search, olds = self._search, self._partners.get(new, ())
            compare = search.refines if isinstance(new.head, arrays.EVENTS) else search.alike
            pairs = product(dict.fromkeys((NO_FACTS, self._facts)), olds)
            found = (self._assumed(old, new) or compare(old, new, facts) for facts, old in pairs)
            self._matches[new] = next(filter(None, found), None)
        return self._matches[new]

    def _assumed(self, old: Term, new: Term) -> Refines | None:
        hypotheses = reversed(self._search.loops.hypotheses)
        return next((x for x in hypotheses if x.before is old and x.after is new), None)

    def _count(self, comparison: Term) -> None:
        parts = [x for x in subterms(comparison) if x.head.type is heads.COUNT]
        counts = [x for x in parts if isinstance(x.head, heads.Iteration | heads.Coordinate)]
        for pair in product([x for x in parts if isinstance(x.head, heads.Trips)], counts):
            if (law := laws.counted(self._space, *pair)).after not in self._seen:
                self.add([law])

    def relate(self, before: Sequence[Term], after: Sequence[Term]) -> None:
        """Add the laws that relate the elements of contractions in these terms."""
        olds = _elements_of(before, heads.Contraction)
        for new in _elements_of(after, heads.Contraction):
            sources = () if self._match(new.args[0]) else self._partners.get(new.args[0], ())
            partners = [old for old in olds if old.args[0] in sources]
            for old in [old for old in partners if old.args[1:] == new.args[1:]] or partners:
                if (old, new) not in self._paired and len(self._paired) < _MOST_LAWS:
                    self._paired[old, new] = None
                    self.add([laws.contracted(self._space, old, new)])
                    self.relate(*[[x for x, _ in side] for side in self._inputs(old, new)])

    def _inputs(self, old: Term, new: Term) -> list[list[tuple[Term, Term]]]:
        inner = laws.differing_step(self._space, old, new)
        return [laws.inputs_at(self._space, element, inner) for element in (old, new)]

    def frames(self) -> Iterator[Refines]:
        """The laws on what stores leave alone. Adding one brings the earlier store into `terms`."""
        loads = (x for x in self.terms if isinstance(x.head, heads.Stored))
        for load in islice(loads, _MOST_LAWS):
            store = load.args[0].head
            is_own = isinstance(store, heads.Scatter) and store.element is load.head.type
            if is_own and not self._match(load.args[0]):
                yield laws.missed(self._space, load)

    def spread_poison(self) -> Iterator[Refines]:
        """Poison lies in boxes, so it is enough to follow it from the elements at their edges."""
        space = self._space
        for old in dict.fromkeys(old for old, _ in self._paired):
            inner = laws.differing_step(space, old, old)
            inputs = [x for x, _ in laws.inputs_at(space, old, inner) if x.may_be_poison]
            if inputs and getattr(old.args[0].head, "is_strict", False):
                edges = [dict.fromkeys(self._edges(inputs, variable)) for variable in inner]
                for edge in islice(product(*edges), _MOST_EDGES):
                    yield laws.poisoned(space, old, edge)

    def _edges(self, elements: Sequence[Term], variable: Term) -> Iterator[Term]:
        """Where a test `variable + shift < size` may turn."""
        space = self._space
        yield ZERO
        for term in subterms(*elements):
            if (op := op_of(term)) and op.name in ("ult", "eq"):
                tested, size = term.args
                if tested.head.type is INDEX and variable in subterms(tested):
                    start = space.compute("subi", ZERO, space.replaced(tested, {variable: ZERO}))
                    yield from (start, space.compute("addi", start, size))

    def carried(self, after: Term, premise: Term) -> Iterator[Refines]:
        """Theorems on carried tensors that do not agree whole, but do in the elements used."""
        space, needed = self._space, dict[Term, Term]()
        _note_needs(space, after, premise, needed)
        for old, new in self._paired:
            for element, when in self._inputs(old, new)[1]:
                _note_needs(space, element, space.within(needed[new], when), needed)
        for new, condition in needed.items():
            source = new.args[0] if isinstance(new.head, PROJECTIONS) else None
            if source and source.head.type and isinstance(source.head, _LOOPED):
                olds = () if self._match(source) else self._partners.get(source, ())
                found = (self._on_element(old, new, condition) for old in olds)
                yield from islice(filter(None, found), 1)

    def _on_element(self, partner: Term, new: Term, condition: Term) -> Refines | None:
        """The induction is on a fixed element, so an axis stands for what varies with the loop."""
        space, search, (source, *place) = self._space, self._search, new.args
        assert isinstance(source.head, _LOOPED)
        if hypothesis := self._assumed(space.apply(new.head, (partner, *place)), new):
            return hypothesis
        facts, level = in_order(self._facts | facts_of(space, condition)), source.head.level
        parts = list(subterms(*place, *facts))
        varying = [x for x in parts if _varies(x, level) and x.head.type]
        first = max([_FIRST_SPARE_AXIS, *[part.bits.bit_length() for part in parts]])
        axes = {x: space.axis(n, x.head.type) for n, x in enumerate(varying, first)}
        place = [space.replaced(coordinate, axes) for coordinate in place]
        fixed = facts_of(space, *[space.replaced(fact, axes) for fact in facts])
        a, b = (space.apply(new.head, (whole, *place)) for whole in (partner, source))
        is_result = isinstance(source.head, heads.At)
        compare = search.loops.at_the_end if is_result else search.loops.by_induction
        theorem = compare(a, b, fixed | frozenset(filter(search.solving.is_derived, facts)))
        return theorem and arrays.placed(space, theorem, {x: term for term, x in axes.items()})


def _varies(term: Term, level: int) -> bool:
    """Whether the term is not arithmetic, and may change from one iteration to the next."""
    if isinstance(term.head, heads.Choice):
        return True
    if term.head.type is heads.COUNT:
        return isinstance(term.head, heads.Iteration) and term.head.level >= level
    return bool((source := source_of(term)) and source.loops >> level)


def _note_needs(space: Space, root: Term, condition: Term, needed: dict[Term, Term]) -> None:
    """Add the condition under which `root` depends on each of its subterms."""
    here = {root: condition}

    def add(to: dict[Term, Term], term: Term, when: Term) -> None:
        to[term] = space.select(to[term], TRUE, when) if to.get(term, when) is not when else when

    for term in reversed(list(subterms(root))):
        whens = [here[term]] * len(scalar_arguments(term))
        if isinstance(term.head, heads.Select):
            arms = term.args[0], space.negation(term.args[0])
            whens[1:] = [space.within(here[term], arm) for arm in arms]
        for arg, when in zip(scalar_arguments(term), whens, strict=True):
            add(here, arg, when)
        add(needed, term, here[term])


def _elements_of(roots: Sequence[Term], kind: type[heads.Head]) -> list[Term]:
    elements = (term for term in subterms(*roots) if isinstance(term.head, heads.Element))
    return [term for term in elements if isinstance(term.args[0].head, kind)]

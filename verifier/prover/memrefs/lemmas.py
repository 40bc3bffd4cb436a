"""What Z3 is told of folds and of carried values, which are uninterpreted functions to it.

Say that the after *diverges* from the before where the before has a value and the after has not
the same. Then:

- an element of a fold diverges only if one of the elements that go into it does;
- an element of a carried value diverges only if there is a first iteration in which it does.

Each lemma names that element or iteration by a new variable, so no query has a quantifier and none
grows with a size or a trip count. Importing this imports Z3.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, islice, product
from typing import Any

import z3

from verifier.core.solver import Formula
from verifier.ir.types import INDEX
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.terms import Term
from verifier.prover.memrefs.obligations import carry_alike
from verifier.prover.memrefs.space import Name, Space, subterms
from verifier.prover.memrefs.state import load
from verifier.prover.memrefs.trace import Fold, Loop, Trace, identity_of
from verifier.prover.memrefs.views import ZERO, place_in_buffer
from verifier.prover.smt import Bits

# Leaving a lemma out can only cost a proof.
_MOST_LEMMAS = 200
_MOST_EDGES = 32


class Lemmas:
    """The facts for one query. `iterations` are the loops in it, each with what stands for its
    counters."""

    def __init__(
        self,
        space: Space,
        bits: Callable[[Term], Bits],
        folds: Sequence[Fold],
        before: Trace,
        after: Trace,
    ) -> None:
        self.facts: list[Formula] = []
        self.terms: list[Term] = []
        self.iterations: list[tuple[Loop, Mapping[Term, Term]]] = []
        self._space, self._bits, self._folds = space, bits, folds
        self._before, self._after = before, after
        self._paired: set[tuple[Term, Term]] = set()
        self._variables = count()
        self._assumed = [each.condition for each in before.requirements if not each.is_limit]
        keys = [[folds[number].key for number in trace.folds] for trace in (before, after)]
        in_turn = zip(before.folds, after.folds, strict=False)
        self._counterparts = set(
            in_turn if keys[0] == keys[1] else product(before.folds, after.folds)
        )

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

    def assume_defined(self) -> list[Term]:
        self.facts += map(self.holds, self._assumed)
        for loop in self._before.loops.values():
            self.iterations.append((loop, {}))
            for slot, (initial, _) in loop.carried.items():
                if not initial.shape:
                    has_moved = self.diverges(initial.element, loop.current[slot])
                    self.facts.append(z3.Not(z3.And(self.holds(loop.is_first), has_moved)))
        return self._assumed

    def relate(
        self, before: Sequence[Term], after: Sequence[Term], within: Sequence[object] = ()
    ) -> None:
        """Add the lemmas on these terms. `within` are the carried parts whose step this is."""
        olds = _applications(before, "fold", "carried")
        for new in _applications(after, "fold", "carried"):
            partners = [old for old in olds if self._correspond(_name(old), _name(new))]
            for old in [old for old in partners if old.args == new.args] or partners:
                kind, place = _name(old)
                is_new = old is not new and (old, new) not in self._paired and place not in within
                if is_new and len(self._paired) < _MOST_LEMMAS:
                    self._paired.add((old, new))
                    (self._on_folds if kind == "fold" else self._on_carried)(old, new, within)

    def _correspond(self, old: Any, new: Any) -> bool:
        if old.kind != new.kind or old.place[1] != new.place[1]:
            return False
        (first, slot, *_), second = old.place, new.place[0]
        if old.kind == "fold":
            is_alike = self._folds[first].key == self._folds[second].key
            return is_alike and (first, second) in self._counterparts
        is_pair = first == second and new.place[2] and not old.place[2]
        return is_pair and carry_alike(self._before.loops[first], self._after.loops[first], slot)

    def _variable(self, like: Term) -> Term:
        return self._space.terms.input(("some", next(self._variables)), like.head.type)

    def _applied(self, application: Term, args: Sequence[Term] | None = None) -> Term:
        head: Any = application.head
        return self._space.value_or_poison(_name(application), head.type, args or application.args)

    def _inputs(self, application: Term, inner: Sequence[Term]) -> list[Term]:
        fold, space = self._folds[_name(application).place[0]], self._space
        names = (*fold.counters, *space.axes(fold.rank + len(fold.extents)))
        place = dict(zip(names, (*application.args, *inner), strict=True))
        return [space.substituted(element, place) for element in fold.inputs]

    def _extents(self, application: Term) -> list[Term]:
        fold = self._folds[_name(application).place[0]]
        counters = dict(zip(fold.counters, application.args, strict=False))
        return [self._space.substituted(extent, counters) for extent in fold.extents]

    def _is_within(self, inner: Sequence[Term], extents: Sequence[Term]) -> Formula:
        return self.holds(
            self._space.all_of(map(partial(self._space.compute, "ult"), inner, extents))
        )

    def _on_folds(self, old: Term, new: Term, within: Sequence[object]) -> None:
        extents = self._extents(old)
        inner = [self._variable(extent) for extent in extents]
        olds, news = (self._extents(each) + self._inputs(each, inner) for each in (old, new))
        is_folded = self._is_within(inner, extents)
        # What does not depend on the element, as the initial value, counts in an empty fold too.
        causes = [
            z3.And(self.diverges(a, b), set(inner).isdisjoint(subterms(a, b)) or is_folded)
            for a, b in zip(olds, news, strict=True)
            if a is not b
        ]
        effect = self.diverges(self._applied(old), self._applied(new))
        self.facts.append(z3.Implies(effect, z3.Or(causes)))
        self.relate(olds, news, within)

    def _on_carried(self, old: Term, new: Term, within: Sequence[object]) -> None:
        space, (number, slot, _) = self._space, _name(old).place
        loop = self._before.loops[number]
        depth, args = len(loop.counters), list(old.args)
        args[depth - 1] = self._variable(args[depth - 1])
        counters = dict(zip(loop.counters, args, strict=False))
        place = counters | dict(zip(space.axes(len(args) - depth), args[depth:], strict=True))
        olds, news = (
            [space.substituted(part.element, place) for part in trace.loops[number].carried[slot]]
            for trace in (self._before, self._after)
        )
        starts_apart, ends_apart = map(self.diverges, olds, news)
        was_apart = self.diverges(self._applied(old, args), self._applied(new, args))
        runs = self.holds(space.substituted(loop.running, counters))
        is_same_place = [
            self._bits(a).value == self._bits(b).value
            for a, b in zip(old.args, new.args, strict=True)
        ]
        effect = z3.And(self.diverges(self._applied(old), self._applied(new)), *is_same_place)
        cause = z3.Or(starts_apart, z3.And(runs, z3.Not(was_apart), ends_apart))
        self.facts.append(z3.Implies(effect, cause))
        assumed = [space.substituted(condition, counters) for condition in self._assumed]
        self.facts += [
            self.holds(condition) for condition in assumed if condition not in self._assumed
        ]
        self.iterations.append((loop, counters))
        self.relate(olds, news, (*within, _name(old).place))

    def frames(self) -> Iterator[Formula]:
        """A store changes an element of its own buffer only if some index of it has that offset."""
        space, bits = self._space, self._bits
        pending = _applications(self.terms, "memory")
        for read in islice(pending, _MOST_LEMMAS):
            name, type_ = _name(read), read.head.type
            if name not in self._before.epochs:
                continue
            (previous, epoch), store = self._before.epochs[name], self._before.events[name.place]
            *counters, buffer, offset = read.args
            view = store.target
            if view is None or type_ is not view.element_type:
                continue
            place = dict(zip(epoch.counters, counters, strict=True))
            place |= {axis: self._variable(axis) for axis in space.axes(len(view.shape))}
            (address,) = place_in_buffer(space, view)
            writes = space.within(store.guard, space.inside(view.shape))
            terms = (writes, address, identity_of(view), *previous.counters)
            writes, address, target, *earlier = (space.substituted(term, place) for term in terms)
            old = load(space, previous.name, type_, [*earlier, buffer, offset])
            new = self._applied(read)
            is_hit = z3.And(self.holds(writes), bits(address).value == bits(offset).value)
            changes = z3.Or(self.diverges(old, new), self.diverges(new, old))
            yield z3.Implies(z3.And(changes, bits(buffer).value == bits(target).value), is_hit)
            pending += [term for term in _applications([old], "memory") if term not in pending]

    def commutations(self) -> Iterator[Formula]:
        """Operands are in the order of their age, which need not be the same on both sides."""
        for term in subterms(*self.terms):
            if (
                isinstance(term.head, heads.Scalar)
                and term.head.op.commutative
                and not is_interpreted(term)
            ):
                swapped = self._space.terms.fresh(term.head, term.args[::-1], 0, 0)
                yield self._bits(term).value == self._bits(swapped).value

    def spread_poison(self) -> list[Formula]:
        """An element of the before's fold is poison if any that goes into it is.

        Poison lies in boxes, so it is enough to say that of the elements at their edges.
        """
        facts = []
        for old in dict.fromkeys(old for old, _ in sorted(self._paired, key=lambda p: p[0].number)):
            if _name(old).kind != "fold":
                continue
            extents = self._extents(old)
            inner = [self._space.terms.input(("edge", n), INDEX) for n in range(len(extents))]
            inputs = list(filter(self._space.may_be_poison, self._inputs(old, inner)))
            edges = [dict.fromkeys(self._edges(inputs, variable)) for variable in inner]
            for edge in islice(product(*edges), _MOST_EDGES) if inputs else ():
                place = dict(zip(inner, edge, strict=True))
                poisons = [self._bits(self._space.substituted(e, place)).poison for e in inputs]
                is_poison = z3.Or([poison for poison in poisons if poison is not None])
                reaches = z3.And(self._is_within(edge, extents), is_poison)
                facts.append(z3.Implies(reaches, self._bits(self._applied(old)).poison))
        return facts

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


def _applications(roots: Sequence[Term], *kinds: str) -> list[Term]:
    return [term for term in subterms(*roots) if (name := name_of(term)) and name.kind in kinds]


def name_of(term: Term) -> Name | None:
    key = term.head.key if isinstance(term.head, heads.Opaque) else None
    return key if isinstance(key, Name) else None


def _name(application: Term) -> Name:
    name = name_of(application)
    assert name is not None
    return name

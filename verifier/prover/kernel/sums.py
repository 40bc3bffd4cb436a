"""The rule for reductions that group the same elements differently, in a tile or across a loop.

Under an associative and commutative op, a value is a bag of addends. Each addend is a term, with
the index bits and the loops that it is summed over.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.ops import scalars
from verifier.ops.index_maps import ONE, ZERO
from verifier.ops.scalars import ScalarOp
from verifier.prover.kernel import floats, heads
from verifier.prover.kernel.algebra import LESS, op_of
from verifier.prover.kernel.folding import identity_of, number
from verifier.prover.kernel.logic import Kernel, with_bit
from verifier.prover.kernel.terms import NONE, Term, are_constants, constant, unsigned_value, viewed
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines, Step, require

_MOST_ADDENDS = 64
_NAN_SKIPPING_SEEDS = {"maxnumf": float("-inf"), "minnumf": float("inf")}
_SUMS = (heads.Fold, heads.ScaledProduct)


class Addend(NamedTuple):
    """One part of a sum.

    `term`, summed over `width` bits of its index and over `loops`, each a level and a count.
    """

    term: Term
    width: int = 0
    loops: tuple[tuple[int, Term], ...] = ()

    @property
    def is_sum(self) -> bool:
        return bool(self.width or self.loops or isinstance(viewed(self.term).head, _SUMS))


class Bags:
    """The addends of two terms. Their summed bits are those from `first_bit` up.

    An addend of more than `widest` bits is cut in halves, as a dot is along its depth.
    """

    def __init__(self, kernel: Kernel, a: Term, b: Term, op: ScalarOp, widest: int) -> None:
        require(op.identity)
        self._kernel, self._terms, self.pair = kernel, kernel.terms, (a, b)
        self.op, self._widest, self.first_bit = op, widest, (a.bits | b.bits).bit_length()
        self._rounds = op.domain == "float" and not op.idempotent
        type_, seed = a.head.type, _NAN_SKIPPING_SEEDS.get(op.name)
        self._seed = None if seed is None else number(seed, type_)
        zero = constant(0, type_) if op is scalars.ADD_FLOAT else None
        self._whole = [self._addends(term) for term in (a, b)]
        neutral = (identity_of(op, type_), zero, self._seed)
        self.olds, self.news = (tuple(x for x in s if x.term not in neutral) for s in self._whole)

    def running(self, addend: Addend) -> Facts:
        """The facts that hold in the iterations over which the addend is summed."""
        terms = self._terms
        return frozenset(terms.scalar(LESS, terms.iteration(level), n) for level, n in addend.loops)

    def conclude(self, matches: Sequence[tuple[int, Sequence[Refines]]]) -> Refines | None:
        """For each of `olds`: one of `news`, with a theorem on each count and one on the terms."""
        require(sorted(place for place, _ in matches) == list(range(len(self.news))))
        facts = NO_FACTS
        for old, (place, theorems) in zip(self.olds, matches, strict=True):
            new = self.news[place]
            olds, news = ([*[n for _, n in x.loops], x.term] for x in (old, new))
            require([(t.before, t.after) for t in theorems] == list(zip(olds, news, strict=True)))
            require([level for level, _ in old.loops] == [level for level, _ in new.loops])
            require(old.width == new.width or self.op.idempotent)
            own = NO_FACTS.union(*[theorem.facts for theorem in theorems[:-1]])
            own |= theorems[-1].facts - self.running(old)
            require(not any(fact.bits >> self.first_bit for fact in own))
            for level, _ in old.loops:
                require(all(theorem.is_free_of(level) for theorem in theorems))
                require(not any(fact.loops >> level for fact in own))
            facts |= own
        rounds = self._rounds
        if not any(addend.is_sum for addend in self.olds + self.news):
            return None
        # Only a reduction may regroup. `(x + big) - big` rounds x on purpose.
        if rounds and any(sum(not x.is_sum for x in side) > 1 for side in (self.olds, self.news)):
            return None
        # With no trip the seed is the result, and there is no NaN for the assumption to rule out.
        if self._shows() and all(map(_may_be_empty, self.olds)):
            return None
        assumed = [Assumption.REGROUPED_FLOATS] * rounds + [Assumption.SOME_NUMBER] * self._shows()
        premises = [theorem for _, theorems in matches for theorem in theorems]
        return Refines(Step.REGROUPED, *self.pair, premises, facts, (self, matches), assumed)

    def _shows(self) -> bool:
        """Whether an infinity that was dropped as neutral could show beside NaNs alone."""
        has_seed = any(x.term is self._seed for side in self._whole for x in side)
        return has_seed and not all(any(map(_is_number, side)) for side in self._whole)

    def _addends(self, root: Term) -> list[Addend]:
        found: list[Addend] = []
        pending = [Addend(root)]
        while pending:
            addend = pending.pop()
            parts = self._parts(addend) if len(found) + len(pending) < _MOST_ADDENDS else None
            if parts is None:
                found.append(addend._replace(term=self._renumbered(addend.term)))
            else:
                pending += parts
        return found

    def _parts(self, addend: Addend) -> list[Addend] | None:
        terms, (term, width, loops) = self._terms, addend
        term, fresh = terms.unfold(term), self.first_bit + width
        source = viewed(term)
        unchanged = tuple(range(source.bits.bit_length()))
        wiring = term.head.wiring if isinstance(term.head, heads.View) else unchanged
        if op_of(term) is self.op and (not self._rounds or self._holds_a_sum(term)):
            return [Addend(arg, width, loops) for arg in term.args]
        if isinstance(term.head, heads.Fold) and term.head.op is self.op:
            wires = (*range(fresh, fresh + term.head.width), *range(term.bits.bit_length()))
            return [Addend(terms.view(term.args[0], wires), width + term.head.width, loops)]
        if isinstance(source.head, heads.Permuted):
            summed = {wire for wire in wiring if wire >= self.first_bit}
            if len(summed) == source.bits.bit_count():  # each element counts once, in any order
                return [Addend(terms.view(source.args[0], wiring), width, loops)]
        if isinstance(source.head, heads.At) and (steps := self._increments(source.args[1])):
            count, total = source.args
            level = source.head.level
            if not count.loops >> level and all(outer < level for outer, _ in loops):
                first, *added = (terms.view(x, wiring) for x in (total.args[0], *steps))
                inner = (*loops, (level, count))
                return [Addend(first, width, loops), *[Addend(x, width, inner) for x in added]]
        if width > self._widest:
            halves = (terms.view(term, with_bit(term, fresh - 1, value)) for value in (ONE, ZERO))
            return [Addend(half, width - 1, loops) for half in halves]
        return None

    def _holds_a_sum(self, term: Term, depth: int = 4) -> bool:
        term = self._terms.unfold(term)
        if op_of(term) is self.op and depth:
            return any(self._holds_a_sum(arg, depth - 1) for arg in term.args)
        return isinstance(viewed(term).head, (*_SUMS, heads.At))

    def _increments(self, total: Term) -> list[Term] | None:
        """What each iteration adds to a carried value, if it does nothing else to it."""
        following = self._terms.unfold(total.args[1])
        added: list[Term] = []
        while op_of(following) is self.op and len(added) < _MOST_ADDENDS:
            first, second = map(self._terms.unfold, following.args)
            is_first = first is total or (second is not total and op_of(first) is self.op)
            following, other = (first, second) if is_first else (second, first)
            added.append(other)
        is_plain = not self._rounds or sum(not self._holds_a_sum(x) for x in added) <= 1
        return added if following is total and is_plain else None

    def _renumbered(self, term: Term) -> Term:
        """With the summed bits named in the order in which its source has them."""
        if not isinstance(term.head, heads.View):
            return term
        first, names = self.first_bit, dict[int, int]()
        wires = [
            w if w < first else names.setdefault(w, first + len(names)) for w in term.head.wiring
        ]
        return self._terms.view(term.args[0], tuple(wires))


def _may_be_empty(addend: Addend) -> bool:
    return not all(are_constants(count) and count is not NONE for _, count in addend.loops)


def _is_number(addend: Addend) -> bool:
    if addend.loops or not are_constants(addend.term):
        return False
    value = floats.from_bits(unsigned_value(addend.term), addend.term.head.type)
    return value == value

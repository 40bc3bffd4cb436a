"""Reductions that group the same elements differently, within a tile or across a loop.

Under an associative and commutative op, a value is a bag of addends. Each addend is a term, with
the index bits and the loops that it is summed over.
"""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.ops import scalars
from verifier.ops.index_maps import IndexMap
from verifier.ops.scalars import ScalarOp
from verifier.prover.equality import Equality, carried_level, viewed
from verifier.prover.facts import Facts, outside, uniform
from verifier.prover.kernel import floats, heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.folding import identity_of, number
from verifier.prover.kernel.terms import Term, constant, level_of, unsigned_value

_FIRST_SUMMED_BIT = 64  # above any bit of a real index
_MOST_ADDENDS = 64
_NAN_SKIPPING_SEEDS = {"maxnumf": float("-inf"), "minnumf": float("inf")}


class _Addend(NamedTuple):
    term: Term
    summed_bits: int
    loops: tuple[Term, ...]


def _are_all_summed(wiring: IndexMap, bits: int) -> bool:
    """Whether a sum takes each element of a tensor once, so that their order cannot matter."""
    return len({wire for wire in wiring if wire >= _FIRST_SUMMED_BIT}) == bits.bit_count()


class Regrouping:
    def __init__(self, equality: Equality) -> None:
        self._equality, self._terms = equality, equality.terms

    def tactic(self, a: Term, b: Term, facts: Facts) -> bool:
        op = self._combiner(a) or self._combiner(b)
        if op is None or (a.bits | b.bits) >> _FIRST_SUMMED_BIT:
            return False
        facts = uniform(facts, -1 << _FIRST_SUMMED_BIT)  # those are an enclosing sum's bits
        sides = [self._addends(term, op) for term in (a, b)]
        if not any(addend.summed_bits or addend.loops for side in sides for addend in side):
            return False
        type_ = a.head.type
        neutral = [identity_of(op, type_), constant(0, type_) if op is scalars.ADD_FLOAT else None]
        seed = (
            number(_NAN_SKIPPING_SEEDS[op.name], type_) if op.name in _NAN_SKIPPING_SEEDS else None
        )
        olds, news = ([x for x in side if x.term not in (*neutral, seed)] for side in sides)
        if len(olds) != len(news) or len(olds) > _MOST_ADDENDS:
            return False
        for old in olds:
            for position, new in enumerate(news):
                if self._is_same(old, new, op, facts):
                    del news[position]
                    break
            else:
                return False
        if op.domain == "float" and not op.idempotent:
            self._equality.assumptions.add(Assumption.REGROUPED_FLOATS)
        if seed and self._needs_a_number(sides, seed):
            self._equality.assumptions.add(Assumption.SOME_NUMBER)
        return True

    def _needs_a_number(self, sides: list[list[_Addend]], seed: Term) -> bool:
        """Whether an infinity that was dropped as neutral could show beside NaNs alone."""
        if all(map(self._is_seeded, sides)):
            return False
        return any(addend.term is seed for side in sides for addend in side)

    def _is_seeded(self, addends: list[_Addend]) -> bool:
        constants = [
            x.term for x in addends if isinstance(x.term.head, heads.Constant) and not x.loops
        ]
        return any((n := floats.from_bits(unsigned_value(c), c.head.type)) == n for c in constants)

    def _is_same(self, old: _Addend, new: _Addend, op: ScalarOp, facts: Facts) -> bool:
        if len(old.loops) != len(new.loops) or (
            old.summed_bits != new.summed_bits and not op.idempotent
        ):
            return False
        for counter in old.loops:
            facts = outside(level_of(counter), facts)
        for first, second in zip(old.loops, new.loops, strict=True):
            if not self._equality.alike(first, second, uniform(facts)):
                return False
        return self._equality.equal(old.term, new.term, facts)

    def _combiner(self, term: Term, depth: int = 4) -> ScalarOp | None:
        """The op of a fold that the term is, or that it ends in."""
        source = viewed(term)
        if isinstance(source.head, heads.Fold):
            return source.head.op
        if isinstance(source.head, heads.Exit) and isinstance(source.args[1].head, heads.Carried):
            source = source.args[1].args[1]
        op = op_of(source)
        if (
            op
            and op.identity
            and depth
            and op in [self._combiner(arg, depth - 1) for arg in source.args]
        ):
            return op
        return None

    def _addends(self, root: Term, op: ScalarOp) -> list[_Addend]:
        found: list[_Addend] = []
        fresh_bits = count(_FIRST_SUMMED_BIT)
        pending = [_Addend(root, 0, ())]
        while pending:
            self._equality.spend(1)
            whole, summed, loops = pending.pop()
            term = self._terms.unfold(whole)
            source, wiring = (
                (term.args[0], term.head.wiring)
                if isinstance(term.head, heads.View)
                else (term, ())
            )
            if len(found) + len(pending) > _MOST_ADDENDS:
                found.append(_Addend(whole, summed, loops))
            elif op_of(term) is op:
                pending += [_Addend(arg, summed, loops) for arg in term.args]
            elif isinstance(source.head, heads.Fold) and source.head.op is op:
                width, axis = source.head.width, source.head.axis
                kept = list(wiring or range(width - len(axis)))
                wires = (
                    *kept[: axis.start],
                    *(next(fresh_bits) for _ in axis),
                    *kept[axis.start :],
                )
                pending.append(
                    _Addend(self._terms.view(source.args[0], wires), summed + len(axis), loops)
                )
            elif isinstance(source.head, heads.Permuted) and _are_all_summed(wiring, source.bits):
                pending.append(_Addend(self._terms.view(source.args[0], wiring), summed, loops))
            elif (accumulated := self._accumulated(term, op)) is not None:
                first, increments = accumulated
                pending.append(_Addend(first, summed, loops))
                pending += [_Addend(step, summed, (*loops, term.args[0])) for step in increments]
            else:
                found.append(_Addend(self._renumbered(whole), summed, loops))
        return found

    def _accumulated(self, term: Term, op: ScalarOp) -> tuple[Term, list[Term]] | None:
        """For the result of a counted loop that adds to a value: its start, and what is added."""
        if not isinstance(term.head, heads.Exit) or not isinstance(
            term.args[0].head, heads.Counter
        ):
            return None
        total = term.args[1]
        if carried_level(total) != term.head.level:
            return None
        first, following = self._equality.recurrence(total, term.head.level) or ()
        leaves: list[Term] = []
        pending = [following]
        while pending and len(leaves) < _MOST_ADDENDS:
            part = pending.pop()
            if op_of(unfolded := self._terms.unfold(part)) is op:
                pending += unfolded.args
            else:
                leaves.append(part)
        if total not in leaves:
            return None
        leaves.remove(total)
        return first, leaves + pending

    def _renumbered(self, term: Term) -> Term:
        """With the summed bits named in the order in which its source has them."""
        if not isinstance(term.head, heads.View):
            return term
        names: dict[int, int] = {}
        wires = [
            w if w < _FIRST_SUMMED_BIT else names.setdefault(w, _FIRST_SUMMED_BIT + len(names))
            for w in term.head.wiring
        ]
        return self._terms.view(term.args[0], tuple(wires))

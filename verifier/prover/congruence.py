"""Finds the terms that are the same code, in one sweep and with no search.

Terms are interned, so equal code without loops gives one term. Each run of a loop makes its own
carried values, though, and so all that is computed from them differs from side to side. Here every
carried value is first taken to equal all that start alike. Those whose next values then differ are
told apart, and that is repeated until nothing changes. What is left equal is so by induction.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import attrgetter

from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term
from verifier.prover.symbolic.functions import Behaviour
from verifier.prover.symbolic.hazards import Hazard

# A round tells apart one more link of a chain of carried values. Past this, the search takes over.
_MOST_ROUNDS = 64


class Congruence:
    """The classes of two behaviours' terms.

    With `in_order`, the allocations of one type are paired in the order in which each side makes
    them. That is one guess among many, so it serves only to prove a whole function.
    """

    def __init__(self, old: Behaviour, new: Behaviour, in_order: bool) -> None:
        self._old, self._new = old, new
        sides = [_reachable(side) for side in (old, new)]
        self.old_terms, self.new_terms = sides
        self.has_buffers = any(isinstance(term.head, heads.Buffer) for term in sides[0])
        paired = _paired_buffers(*sides) if in_order else {}
        self._leaders = _classes(sorted(sides[0] | sides[1], key=attrgetter("number")), paired)

    def leader(self, term: Term) -> Term:
        """The oldest term of the class."""
        return self._leaders.get(term, term)

    def key_of(self, hazard: Hazard) -> object:
        """Equal for two hazards that are the same code."""
        controls = tuple([(level, self.leader(term)) for level, term in hazard.controls])
        return hazard.risk, self.leader(hazard.term), self.leader(hazard.guard), controls

    def proves_all(self) -> bool:
        """Whether the after has the before's outputs, and no hazard of its own."""
        old, new = self._old, self._new
        if list(map(self.leader, old.observed)) != list(map(self.leader, new.observed)):
            return False
        return set(map(self.key_of, new.hazards)) <= set(map(self.key_of, old.hazards))


def _reachable(behaviour: Behaviour) -> set[Term]:
    pending = list(behaviour.observed)
    for hazard in behaviour.hazards:
        pending += [hazard.term, hazard.guard, *[term for _, term in hazard.controls]]
    found: set[Term] = set()
    while pending:
        if (term := pending.pop()) not in found:
            found.add(term)
            pending += term.args
    return found


def _paired_buffers(old: Iterable[Term], new: Iterable[Term]) -> dict[Term, Term]:
    """Each allocation of the after, with the one of the before that has its type and its turn."""
    by_turn: list[dict[object, Term]] = []
    for side in (old, new):
        turns: Counter[object] = Counter()
        by_turn.append({})
        buffers = [term for term in side if isinstance(term.head, heads.Buffer)]
        for buffer in sorted(buffers, key=attrgetter("number")):
            turns[buffer.head] += 1
            by_turn[-1][buffer.head, turns[buffer.head]] = buffer
    return {buffer: by_turn[0][key] for key, buffer in by_turn[1].items() if key in by_turn[0]}


def _classes(terms: Sequence[Term], paired: dict[Term, Term]) -> dict[Term, Term]:
    """The leader of each term that has one. `terms` come after their arguments, loops aside."""
    varying: dict[Term, None] = dict.fromkeys([*paired.values(), *paired])
    for term in terms:
        if isinstance(term.head, heads.Carried) or not varying.keys().isdisjoint(term.args):
            varying[term] = None
    computed = [term for term in varying if term.args]
    carried = [term for term in computed if isinstance(term.head, heads.Carried)]
    # What tells a carried value from others that start alike: its last class, and its next value's.
    marks: dict[Term, object] = dict.fromkeys(carried)
    for _ in range(_MOST_ROUNDS):
        leaders = _numbered(computed, paired, marks)
        marks = {t: (leaders[t], leaders.get(t.args[1], t.args[1])) for t in carried}
        if len(set(marks.values())) == len({leaders[term] for term in carried}):
            return leaders
    return {}


def _numbered(
    terms: Sequence[Term], paired: dict[Term, Term], marks: dict[Term, object]
) -> dict[Term, Term]:
    leaders = dict(paired)
    leader = leaders.get
    by_key: dict[object, Term] = {}
    for term in terms:
        head, args = term.head, term.args
        key: object
        if isinstance(head, heads.Carried):
            key = head, leader(args[0], args[0]), marks[term]
        elif isinstance(head, heads.Scalar) and head.op.commutative:
            key = head, frozenset(map(leader, args, args))
        else:
            key = head, *map(leader, args, args)
        leaders[term] = by_key.setdefault(key, term)
    return leaders

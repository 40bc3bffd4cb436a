"""Finds the terms that are the same code, in one sweep and with no search.

Terms are interned, so equal code without loops gives one term. Each run of a loop makes its own
carried values, though, and so all that is computed from them differs from side to side. Here every
carried value is first taken to equal all that start alike. Those whose next values then differ are
told apart, and that is repeated until nothing changes. What is left equal is so by induction.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term
from verifier.prover.kernel.theorems import Behaviour

# A round tells apart one more link of a chain of carried values. Past this, the search takes over.
_MOST_ROUNDS = 64


def reachable(*behaviours: Behaviour) -> set[Term]:
    pending = [term for side in behaviours for term in (*side.observed, *side.conditions)]
    found: set[Term] = set()
    while pending:
        if (term := pending.pop()) not in found:
            found.add(term)
            pending += term.args
    return found


def classes(old: Behaviour, new: Behaviour) -> dict[Term, Term]:
    """The oldest term of its class, for each term that depends on a carried value."""
    varying: dict[Term, None] = {}
    for term in sorted(reachable(old, new), key=attrgetter("number")):
        if isinstance(term.head, heads.Carried) or not varying.keys().isdisjoint(term.args):
            varying[term] = None
    computed = list(varying)
    carried = [term for term in computed if isinstance(term.head, heads.Carried)]
    # What tells a carried value from others that start alike: its last class, and its next value's.
    marks: dict[Term, object] = dict.fromkeys(carried)
    for _ in range(_MOST_ROUNDS):
        leaders = _numbered(computed, marks)
        marks = {t: (leaders[t], leaders.get(t.args[1], t.args[1])) for t in carried}
        if len(set(marks.values())) == len({leaders[term] for term in carried}):
            return leaders
    return {}


def _numbered(terms: Sequence[Term], marks: dict[Term, object]) -> dict[Term, Term]:
    leaders: dict[Term, Term] = {}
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

"""Ways through a region, and the values where they meet."""

from __future__ import annotations

from bisect import insort
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.state import Cell


class Edge(NamedTuple):
    """One way into a block, with what it carries.

    `path` has the condition of each branch that leads here, in the order of the branches.
    """

    path: tuple[Term, ...]
    values: list[Term]
    memory: dict[Cell, Term]


def condition_of(terms: Terms, path: Sequence[Term], start: Term = TRUE) -> Term:
    return reduce(terms.within, path, start)


def _chosen(terms: Terms, choice: Term, then: Term, otherwise: Term) -> Term:
    """A branch on poison is undefined, so equal arms need no select."""
    return then if then is otherwise else terms.select(choice, then, otherwise)


def merged(terms: Terms, edges: Sequence[Edge]) -> Edge:
    """Of edges of which at most one is taken. The two sides of one branch cancel it."""
    pending = sorted(edges, key=lambda edge: len(edge.path))
    while len(pending) > 1:
        last = pending.pop()
        opposite = (*last.path[:-1], *map(terms.negation, last.path[-1:]))
        twin = next((n for n in reversed(range(len(pending))) if pending[n].path == opposite), None)
        other = pending.pop(-1 if twin is None else twin)
        if twin is None:
            choice = condition_of(terms, last.path)
            path: tuple[Term, ...] = (terms.select(choice, TRUE, condition_of(terms, other.path)),)
        else:
            choice, path = condition_of(terms, last.path[-1:]), last.path[:-1]
        values = [
            _chosen(terms, choice, a, b) for a, b in zip(last.values, other.values, strict=True)
        ]
        cells = [cell for cell in other.memory if cell in last.memory]
        memory = {c: _chosen(terms, choice, last.memory[c], other.memory[c]) for c in cells}
        insort(pending, Edge(path, values, memory), key=lambda edge: len(edge.path))
    return pending[0]

"""Ways through a region, and the values where they meet."""

from __future__ import annotations

from bisect import insort
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.state import ALIVE, Cell


class Edge(NamedTuple):
    """One way into a block, with what it carries.

    `path` has the condition of each branch that leads here, in the order of the branches.
    `reaches` has the `Run.reach_of` of each.
    """

    path: tuple[Term, ...]
    values: list[Term]
    memory: dict[Cell, Term]
    reaches: tuple[Term, ...] = ()


def condition_of(terms: Terms, path: Sequence[Term], start: Term = TRUE) -> Term:
    return reduce(terms.within, path, start)


def _is_taken(terms: Terms, edge: Edge) -> Term:
    """Unlike the edge's path, this is not poison where the run has ended."""
    steps = zip(edge.reaches, edge.path, strict=True)
    return condition_of(terms, [terms.within(*step) for step in steps])


def survives(terms: Terms, edge: Edge) -> Term:
    """That the edge is taken, and that no op on the way has ended the program."""
    return terms.within(_is_taken(terms, edge), edge.memory[ALIVE])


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
            is_either = terms.select(_is_taken(terms, last), TRUE, _is_taken(terms, other))
            reach = TRUE if {*last.reaches, *other.reaches} <= {TRUE} else is_either
            reaches: tuple[Term, ...] = (reach,)
        else:
            choice, path = condition_of(terms, last.path[-1:]), last.path[:-1]
            reach, reaches = condition_of(terms, last.reaches[-1:]), last.reaches[:-1]
        values = [
            _chosen(terms, choice, a, b) for a, b in zip(last.values, other.values, strict=True)
        ]
        cells = [cell for cell in other.memory if cell in last.memory]
        memory = {c: _chosen(terms, choice, last.memory[c], other.memory[c]) for c in cells}
        if last.memory[ALIVE] is not other.memory[ALIVE]:
            memory[ALIVE] = terms.within(reach, memory[ALIVE])
        insort(pending, Edge(path, values, memory, reaches), key=lambda edge: len(edge.path))
    return pending[0]

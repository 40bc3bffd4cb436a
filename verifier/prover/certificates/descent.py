"""Checks that claims which rest on each other do so by induction, and not in a circle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from verifier.prover.certificates.claims import (
    Claim,
    ContradictionError,
    Obligation,
    UnstatedError,
)
from verifier.prover.certificates.points import FIRST, HERE, Iteration, Previous


class _Use(NamedTuple):
    user: Claim
    used: Claim
    moved: dict[int, Iteration]


def check_descent(obligations: Iterable[Obligation]) -> None:
    """Each way round must go back an iteration in some loop, and never on in that or an outer one.

    Then a claim that fails would have to fail in ever earlier iterations.
    """
    uses = [
        _Use(obligation.claim, claim, dict(point.moved))
        for obligation in obligations
        for claim, point in obligation.uses
        if claim.argue
    ]
    for level in sorted({level for use in uses for level in use.moved}):
        earlier, graph = Previous(HERE.iteration(level)), _graph(uses)
        for user, used, moved in uses:
            is_jump = moved.get(level, FIRST) not in (FIRST, earlier)
            if is_jump and _reaches(graph, used, user):
                raise UnstatedError(f"the order of the inductions under {user.title}")
        uses = [use for use in uses if use.moved.get(level) != earlier]
    try:
        TopologicalSorter(_graph(uses)).prepare()
    except CycleError as cycle:
        raise ContradictionError(f"{cycle.args[1][0].title} rests on itself") from None


def _graph(uses: Iterable[_Use]) -> dict[Claim, list[Claim]]:
    graph: dict[Claim, list[Claim]] = defaultdict(list)
    for use in uses:
        graph[use.user].append(use.used)
    return graph


def _reaches(graph: dict[Claim, list[Claim]], start: Claim, end: Claim) -> bool:
    seen, pending = set(), [start]
    while pending and end not in seen:
        if (claim := pending.pop()) not in seen:
            seen.add(claim)
            pending += graph.get(claim, ())
    return end in seen

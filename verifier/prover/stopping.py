"""Where a proof that failed came to a stop, as ops of the two sides."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from verifier.ir.module import Module, Op
from verifier.prover.kernel.terms import Term
from verifier.prover.symbolic.functions import Execution
from verifier.prover.tactics.search import Search


class Stop(NamedTuple):
    """An op of the after that could not be matched, and the op of the before that it was held to.

    Either may be missing: a pass adds and deletes ops.
    """

    after: Op | None = None
    before: Op | None = None


class Sites:
    """The op of one side that gives each term: a value, a state of memory or a hazard."""

    def __init__(self, execution: Execution, module: Module) -> None:
        definitions = module.definitions
        self._ops = execution.sites | {
            term: definitions[value]
            for value, term in reversed(execution.values.items())
            if value in definitions
        }

    def at(self, term: Term) -> Op | None:
        return self._ops.get(term)

    def nearest(self, term: Term) -> Op | None:
        """The op of the term, or else of the closest term that it is computed from."""
        pending, seen = deque([term]), {term}
        while pending:
            if op := self._ops.get(term := pending.popleft()):
                return op
            pending += [arg for arg in term.args if arg not in seen]
            seen.update(term.args)
        return None


def stop_between(search: Search, old: Sites, new: Sites, a: Term, b: Term) -> Stop:
    """The innermost ops on the way down from `a` and `b`, two outputs that were not matched."""
    for x, y in reversed(list(_descent(search, a, b))):
        # The op that uses a constant or an argument says more than the one that defines it.
        if y.args and (after := new.at(y)):
            return Stop(after, old.nearest(x))
    return Stop(new.nearest(b), old.nearest(a))


def _descent(search: Search, a: Term, b: Term) -> Iterator[tuple[Term, Term]]:
    """Pairs that the search failed on, each of operands of the one before it."""
    failed, seen = search.failed_pairs(), set()
    pair: tuple[Term, Term] | None = (a, b)
    while pair is not None:
        yield pair
        seen.add(pair)
        x, y = map(search.terms.unfold, pair)
        same_place = [*zip(pair[0].args, pair[1].args, strict=False)]
        same_place += zip(x.args, y.args, strict=False)
        # A tactic may have taken either side apart, or swapped its operands.
        others = [(p, q) for p in (x, *x.args) for q in (y, *y.args)]
        pair = next((p for p in same_place + others if p in failed and p not in seen), None)

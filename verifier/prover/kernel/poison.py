"""Where poison comes from, and which terms pass it on.

Poison is the value of `ub.poison`, of a masked lane with no `other`, of memory that was never
written and of a sum that breaks its overflow flag. Arithmetic passes it on, even in `0 * poison`.
A select passes it on from its condition and from the arm that it takes.
"""

from __future__ import annotations

from collections.abc import Sequence

from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term, makes_poison, passing_poison


def spoiling(term: Term) -> Sequence[Term]:
    """The arguments that make an element of the term poison whenever theirs is."""
    if isinstance(term.head, (heads.Scalar, heads.AddPointer)):
        return term.args
    return term.args[:1] if isinstance(term.head, heads.Select) else ()


def is_source(term: Term) -> bool:
    """Whether the term can be poison in a defined program, though none of its arguments is.

    A division by zero is no such case: it is a hazard of its own.
    """
    head = term.head
    is_division = isinstance(head, heads.Scalar) and head.op in scalars.DIVISIONS
    return makes_poison(head, term.args) and not (is_division or isinstance(head, heads.Carried))


class PoisonSearch:
    """Sharpens `Term.may_be_poison` once loops are closed, by looking for a source of poison."""

    def __init__(self) -> None:
        self._clean: set[Term] = set()
        self._tainted: set[Term] = set()

    def reaches(self, root: Term) -> bool:
        seen, pending = set(), [root]
        while pending:
            term = pending.pop()
            if term.may_be_poison and term not in seen and term not in self._clean:
                if term in self._tainted or is_source(term):
                    self._tainted.add(root)
                    return True
                seen.add(term)
                pending += passing_poison(term.head, term.args)
        self._clean |= seen
        return False

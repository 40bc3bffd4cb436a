"""Takes the term of a hazard apart, into its guards and the condition that they guard."""

from __future__ import annotations

from verifier.ops.scalars import XOR
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, Terms, op_of
from verifier.prover.kernel.terms import (
    TRUE,
    Term,
    constant,
    width_of,
)

UNINTERPRETED = (heads.Readable, heads.Permitted, heads.NeverWraps)


def guard_of(terms: Terms, term: Term) -> Term | None:
    """The condition outside of which a select is true."""
    if not _is_guarded(term):
        return None
    return term.args[0] if term.args[2] is TRUE else terms.negation(term.args[0])


def _is_guarded(term: Term) -> bool:
    is_select = isinstance(term.head, heads.Select)
    return is_select and TRUE in term.args[1:] and not is_overflow_test(term)


def is_overflow_test(term: Term) -> bool:
    """Whether the term says that a division is not of the least integer by -1.

    It is matched whole: no sample has a divisor of -1, so none could guide that case.
    """
    if not isinstance(term.head, heads.Select) or term.args[2] is not TRUE:
        return False
    first, second = term.args[:2]
    if op_of(first) is not EQUAL or op_of(second) is not XOR or op_of(second.args[0]) is not EQUAL:
        return False
    divisor, dividend = first.args[1], second.args[0].args[1]
    type_ = divisor.head.type
    return divisor is constant(-1, type_) and dividend is constant(1 << width_of(type_) - 1, type_)


def is_poison_test(term: Term) -> bool:
    """Whether the term is `x == x`, which says only that `x` is not poison."""
    return op_of(term) is EQUAL and term.args[0] is term.args[1]


def core_of(term: Term) -> Term:
    """A hazard's condition without its guards and masks."""
    while _is_guarded(term):
        term = term.args[1] if term.args[2] is TRUE else term.args[2]
    return term

"""Which terms are integer arithmetic, about which more is known than congruence."""

from functools import lru_cache

from verifier.ops import scalars
from verifier.prover.kernel.terms import Head, Kind, Term, is_integer

_INTERPRETED = (Kind.CONSTANT, Kind.POISON, Kind.INDEX, Kind.SELECT, Kind.ADD_POINTER)


def is_interpreted(term: Term) -> bool:
    """Of an unfolded term."""
    return _is_interpreted(term.head, term.args[0].head if term.args else term.head)


def is_nonlinear(term: Term) -> bool:
    """Whether a term is a division, or a product of two unknowns. Z3 is slow at both."""
    op = term.head.data[0] if term.head.kind is Kind.SCALAR else None
    if op is scalars.MULTIPLY:
        return all(arg.head.kind is not Kind.CONSTANT for arg in term.args)
    return op in scalars.DIVISIONS


@lru_cache(maxsize=50_000)
def _is_interpreted(head: Head, first_operand: Head) -> bool:
    if head.kind is Kind.VIEW:
        return first_operand.kind is Kind.INDEX
    if head.kind is Kind.SCALAR:
        op, attributes = head.data
        is_on_integers = op.domain in ("int", "bits") and is_integer(first_operand.type)
        is_plain = all(key == "overflow" for key, _ in attributes)
        return is_on_integers and is_integer(head.type) and is_plain
    return head.kind in _INTERPRETED and is_integer(head.type)

"""What an integer term gives on one small input, to show that an assumption can be met."""

from __future__ import annotations

from functools import cache

from verifier.prover.kernel import heads
from verifier.prover.kernel.folding import fold, trip_count
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.terms import TRUE, Term, are_constants, constant, signed_value


def on_small_inputs(root: Term) -> int:
    """The term's value if each part of it that is not integer arithmetic is 1."""

    @cache
    def value(term: Term) -> Term:
        head, found = term.head, term if are_constants(term) else None
        if isinstance(head, heads.Trips):
            lower, upper, step = map(value, term.args)
            found = trip_count(lower, upper, step, head.is_unsigned)
        elif isinstance(head, heads.Select):
            found = value(term.args[1 if value(term.args[0]) is TRUE else 2])
        elif isinstance(head, heads.Scalar) and is_interpreted(term):
            found = fold(head.op, head.type, tuple(map(value, term.args)))
        return found or constant(1, head.type)

    return signed_value(value(root))

"""Which terms are integer arithmetic, about which more is known than congruence."""

from verifier.core.caches import remembered
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.terms import Term, is_integer

_INTERPRETED = (heads.Constant, heads.Poison, heads.Index, heads.Select, heads.AddPointer)


def is_interpreted(term: Term) -> bool:
    """Of an unfolded term."""
    return _is_interpreted(term.head, term.args[0].head if term.args else term.head)


def is_nonlinear(term: Term) -> bool:
    """Whether a term is a division, or a product of two unknowns. Z3 is slow at both."""
    op = term.head.op if isinstance(term.head, heads.Scalar) else None
    if op is scalars.MULTIPLY:
        return all(not isinstance(arg.head, heads.Constant) for arg in term.args)
    return op in scalars.DIVISIONS


@remembered(50_000)
def _is_interpreted(head: Head, first_operand: Head) -> bool:
    if isinstance(head, heads.View):
        return isinstance(first_operand, heads.Index)
    if isinstance(head, heads.Scalar):
        op, attributes = head.op, head.attributes
        is_on_integers = op.domain in ("int", "bits") and is_integer(first_operand.type)
        is_plain = all(key == "overflow" for key, _ in attributes)
        return is_on_integers and is_integer(head.type) and is_plain
    return isinstance(head, _INTERPRETED) and is_integer(head.type)

"""Which terms are integer arithmetic, about which more is known than congruence."""

from verifier.semantics.terms import Kind, Term, is_integer


def is_interpreted(term: Term) -> bool:
    """Of an unfolded term."""
    head = term.head
    if head.kind is Kind.VIEW:
        return term.args[0].head.kind is Kind.INDEX
    if head.kind is Kind.SCALAR:
        op, attributes = head.data
        is_on_integers = op.domain in ("int", "bits") and is_integer(term.args[0].head.type)
        return (
            is_on_integers
            and is_integer(head.type)
            and all(key == "overflow" for key, _ in attributes)
        )
    kinds = (Kind.CONSTANT, Kind.POISON, Kind.INDEX, Kind.SELECT, Kind.ADD_POINTER)
    return head.kind in kinds and is_integer(head.type)

"""A rule of the simplifier at each of its types, with a right side that the simplifier builds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from verifier.ir.types import I1, PointerType, ScalarType, Type
from verifier.ops import scalars
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, scalar_head
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.patterns import NAMED_HEADS, Bindings, Pattern, Rule, literal, matches
from verifier.prover.kernel.terms import Term, is_integer, width_of

_Way: TypeAlias = tuple[tuple[Term, ...], Bindings]
# Which widths of source and result each cast may have. An `index_cast` may extend to fewer bits.
_CASTS: dict[ScalarOp, Callable[[int, int], bool]] = {
    scalars.SIGN_EXTEND: lambda source, result: True,
    scalars.ZERO_EXTEND: lambda source, result: True,
    scalars.TRUNCATE: int.__gt__,
    scalars.BITCAST: int.__eq__,
    scalars.EXTEND_FLOAT: int.__lt__,
    scalars.TRUNCATE_FLOAT: int.__gt__,
    **dict.fromkeys(scalars.TO_FLOAT, lambda source, result: True),
}


class Instance(NamedTuple):
    """Both sides of a rewrite rule, with a term for each of its variables."""

    left: Term
    right: Term
    bound: Bindings


class _AsWritten(Terms):
    def apply(self, head: Head, args: tuple[Term, ...], bits: int | None = None) -> Term:
        return self.make(head, args, bits)


def is_cast(pattern: Pattern) -> bool:
    return SCALARS.get(pattern.name) in _CASTS


class Instances:
    """Each variable may be poison, but for constants and for those that are `defined`."""

    def __init__(self, types: Sequence[Type], defined: Sequence[str] = ()) -> None:
        self._types, self._defined, self._terms = types, {"c", "d", *defined}, _AsWritten()

    def of(self, rule: Rule) -> Iterator[Instance]:
        when = rule.rewrite.when
        for type_ in self._types:
            for left, bound in self._built(rule.left, type_, "", {}):
                if (when is None or when(type_, bound["x"].head.type)) and _is_reached(rule, left):
                    yield Instance(left, self._terms.instance(rule.right, bound, type_), bound)

    def _built(
        self, pattern: Pattern, type_: Type, op: str, bound: Bindings
    ) -> Iterator[tuple[Term, Bindings]]:
        name = pattern.name
        if not pattern.operands:
            kind = heads.Input if name in self._defined else heads.Parameter
            term: Term | None
            if pattern.is_variable:
                term = variable = self._terms.make(head_of(kind, type_, name, 0), ())
                bound = {name: variable} | bound
            else:
                term = literal(name, type_, op)
            if term and term.head.type is type_ and bound.get(name, term) is term:
                yield term, bound
            return
        named = NAMED_HEADS.get(name)
        head = head_of(named, type_) if named else scalar_head(SCALARS[name], type_)
        for signature in self._signatures(head, len(pattern.operands)):
            ways: list[_Way] = [((), bound)]
            for operand, each in zip(pattern.operands, signature, strict=True):
                ways = [
                    ((*args, arg), more)
                    for args, known in ways
                    for arg, more in self._built(operand, each, name, known)
                ]
            yield from ((self._terms.make(head, args), known) for args, known in ways)

    def _signatures(self, head: Head, arity: int) -> Iterator[Sequence[Type]]:
        """The types that the operands of a head may have."""
        result, types = head.type, self._types
        assert result is not None
        if isinstance(head, heads.Select):
            yield I1, result, result
        elif not isinstance(head, heads.Scalar):
            pointers = [result] * isinstance(result, PointerType)
            yield from product(pointers, [t for t in types if _takes(scalars.ADD, t)])
        elif head.op in scalars.COMPARISONS:
            yield from ([t, t] for t in types if result is I1 and _takes(head.op, t))
        elif _takes(head.op, result) and (fits := _CASTS.get(head.op)):
            reader = scalars.ADD if head.op in scalars.TO_FLOAT else head.op
            sources = (t for t in types if _takes(reader, t))
            yield from ([t] for t in sources if fits(width_of(t), width_of(result)))
        elif _takes(head.op, result):
            yield [result] * arity


def _takes(op: ScalarOp, type_: Type) -> bool:
    if op.domain == "bits":
        return True
    return isinstance(type_, ScalarType) and is_integer(type_) == (op.domain == "int")


def _is_reached(rule: Rule, left: Term) -> bool:
    """A cast is rewritten by the first rule that matches it, and its operand has been before it."""
    if not is_cast(rule.left):
        return True
    (operand,) = left.args
    if operand.args and any(matches(operand.head, operand.args)):
        return False
    return all(first == rule for first, _ in list(matches(left.head, left.args))[:1])

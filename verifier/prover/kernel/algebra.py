"""Builds terms in a normal form, so that most folds of the compiler end at the same term."""

from __future__ import annotations

from verifier.ir.types import I1, Type
from verifier.ops import scalars
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.prover.kernel import heads
from verifier.prover.kernel.folding import INEXACT, fold, trip_count
from verifier.prover.kernel.heads import COUNT, Head, head_of
from verifier.prover.kernel.patterns import NAMED_HEADS, Bindings, Pattern, literal, matches
from verifier.prover.kernel.terms import (
    FALSE,
    NONE,
    TRUE,
    Term,
    TermTable,
    are_constants,
    constant,
    signed_value,
)

LESS, EQUAL = SCALARS["slt"], SCALARS["eq"]
# A count that is this far ahead of an unknown one is spelt out, iteration by iteration.
_MOST_UNROLLED = 16


class CaptureError(Exception):
    """A substitution for an iteration would change what an inner loop or an allocation is."""


def scalar_head(
    op: ScalarOp, type_: Type | None, attributes: heads.Attributes = ()
) -> heads.Scalar:
    return head_of(heads.Scalar, type_, op, attributes)


def op_of(term: Term) -> ScalarOp | None:
    """The scalar op that the term applies, if it carries no flag or other attribute."""
    head = term.head
    return head.op if isinstance(head, heads.Scalar) and not head.attributes else None


def is_count(term: Term) -> bool:
    """Whether the term is a number of iterations, which cannot be negative."""
    if op_of(term) in (scalars.ADD, scalars.MULTIPLY):
        return all(map(is_count, term.args))
    if are_constants(term):
        return term.head.type is heads.COUNT and signed_value(term) >= 0
    return isinstance(term.head, heads.Iteration | heads.Trips | heads.Stops)


class Terms(TermTable):
    """Each term that this gives equals the one that was asked for, and is poison where that is."""

    def __init__(self) -> None:
        super().__init__()
        self.substituted: dict[tuple[int, Term], dict[Term, Term]] = {}

    def apply(self, head: Head, args: tuple[Term, ...], bits: int | None = None) -> Term:
        """A head on its arguments, simplified."""
        key = (head, args)
        term = self.known.get(key)
        if term is None:
            term = self.known[key] = self._simplified(head, args) or self.make(head, args, bits)
        return term

    def _simplified(self, head: Head, args: tuple[Term, ...]) -> Term | None:
        if isinstance(head, heads.Scalar):
            # Only zero is folded by a conversion of floats, however that rounds.
            is_plain = not head.attributes or head.op is scalars.CONVERT_FLOAT
            is_closed = is_plain and are_constants(*args) and head.op not in INEXACT
            if is_closed and (folded := fold(head.op, head.type, args)):
                return folded
            if head.op.commutative and args[0].number < args[1].number:
                return self.apply(head, args[::-1])  # constants have the number 0, and go last
        elif isinstance(head, heads.Trips):
            is_defined = not any(arg.may_be_poison for arg in args)
            return trip_count(args[0], args[1], args[2], head.is_unsigned) if is_defined else None
        elif isinstance(head, heads.Read) and isinstance(args[0].head, heads.Frozen):
            return args[0].args[0]
        elif isinstance(head, heads.Store) and args[3] is FALSE:
            return args[1]
        for rule, bound in matches(head, args):
            if not any(bound[name].may_be_poison for name in rule.dropped):
                return self.instance(rule.right, bound, head.type)
        return None

    def instance(self, pattern: Pattern, bound: Bindings, type_: Type | None = None) -> Term:
        """The right side of a rule. Without a `type_`, an op gives that of its first operand."""
        if not pattern.operands:
            term = bound.get(pattern.name) or literal(pattern.name, type_)
            assert term is not None
            return term
        args = [self.instance(pattern.operands[0], bound)]
        for part in pattern.operands[1:]:
            args.append(self.instance(part, bound, None if part.operands else args[0].head.type))
        if kind := NAMED_HEADS.get(pattern.name):
            return self.apply(head_of(kind, type_), tuple(args))
        return self.scalar(SCALARS[pattern.name], *args, type_=type_)

    def scalar(self, op: ScalarOp, *args: Term, type_: Type | None = None) -> Term:
        """Unless it compares or has a `type_`, the result has the first operand's type."""
        result = I1 if op in scalars.COMPARISONS else type_ or args[0].head.type
        return self.apply(scalar_head(op, result), args)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        return self.apply(head_of(heads.Select, then.head.type), (condition, then, otherwise))

    def negation(self, condition: Term) -> Term:
        return self.scalar(scalars.XOR, condition, TRUE)

    def within(self, guard: Term, condition: Term) -> Term:
        """Both hold. The condition is not looked at, and may be poison, outside the guard."""
        return self.select(guard, condition, FALSE)

    def is_defined(self, number: Term) -> Term:
        """True, or else poison."""
        return self.scalar(EQUAL, number, number)

    def fold(self, op: ScalarOp, width: int, elements: Term) -> Term:
        head = head_of(heads.Fold, elements.head.type, op, width)
        return self.make(head, (elements,), elements.bits >> width) if width else elements

    def unfold(self, term: Term) -> Term:
        """Move a view inside the pointwise op or the fold that it is a view of, if there is one."""
        while isinstance(term.head, heads.View):
            source, wiring = term.args[0], term.head.wiring
            if isinstance(source.head, heads.Fold):
                width = source.head.width
                wiring = (*range(width), *[wire + width * (wire >= 0) for wire in wiring])
            elif not source.head.is_pointwise:
                break
            term = self.rebuilt(source, tuple([self.view(arg, wiring) for arg in source.args]))
        return term

    def rebuilt(self, term: Term, args: tuple[Term, ...]) -> Term:
        """The head of a term, which is not a carried value, on other arguments."""
        head = term.head
        if head.is_pointwise:
            return self.apply(head, args)
        if isinstance(head, heads.View):
            return self.view(args[0], head.wiring)
        if isinstance(head, heads.Fold):
            return self.fold(head.op, head.width, args[0])
        if isinstance(head, heads.At):
            return self.at(args[1], head.level, args[0])
        return self.apply(head, args, term.bits)

    def iteration(self, level: int) -> Term:
        return self.make(head_of(heads.Iteration, COUNT, level), (), 0, 1 << level)

    def later(self, count: Term, iterations: int = 1) -> Term:
        return self.scalar(scalars.ADD, count, constant(iterations, COUNT))

    def following(self, term: Term, level: int) -> Term:
        """The term in the next iteration of the loop at `level`."""
        return self.at(term, level, self.later(self.iteration(level)))

    def at(self, term: Term, level: int, count: Term) -> Term:
        """The term after `count` iterations of the loop at `level`. A count is never negative."""
        if not term.loops >> level & 1 or count is self.iteration(level):
            return term
        done = self.substituted.setdefault((level, count), {})
        try:
            return self._at(term, level, count, done)
        except CaptureError:
            done.clear()  # it may hold a clone that has no next value
            raise

    def _at(self, term: Term, level: int, count: Term, done: dict[Term, Term]) -> Term:
        if not term.loops >> level & 1:
            return term
        if term in done:
            return done[term]
        head, args = term.head, term.args
        is_inner = isinstance(head, heads.Carried | heads.Stops) and head.level > level
        if isinstance(head, heads.Buffer) or (is_inner and count.loops >> level + 1):
            raise CaptureError
        if isinstance(head, heads.Carried) and is_inner:
            loops = term.loops & ~(1 << level) | count.loops
            first = self._at(args[0], level, count, done)
            clone = done[term] = self.fresh(head, (first,), term.bits, loops)
            clone.args += (self._at(args[1], level, count, done),)
        elif isinstance(head, heads.Carried):
            done[term] = self._carried_at(term, level, count)
        elif isinstance(head, heads.At) and head.level == level:
            done[term] = self.at(args[1], level, self._at(args[0], level, count, done))
        elif isinstance(head, heads.Iteration):
            done[term] = count
        else:
            done[term] = self.rebuilt(term, tuple([self._at(x, level, count, done) for x in args]))
        return done[term]

    def _carried_at(self, carried: Term, level: int, count: Term) -> Term:
        if count is NONE:
            return carried.args[0]
        ahead = count.args[1].head if op_of(count) is scalars.ADD else None
        if isinstance(ahead, heads.Constant) and 0 < ahead.bits <= _MOST_UNROLLED:
            return self.at(carried.args[1], level, self.later(count, -1))
        head = head_of(heads.At, carried.head.type, level)
        return self.make(head, (count, carried), carried.bits)

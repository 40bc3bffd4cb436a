"""Builds terms in a normal form, so that most folds of the compiler end at the same term."""

from __future__ import annotations

from verifier.ir.types import I1, Type
from verifier.ops import scalars
from verifier.ops.index_maps import ONE, ZERO
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.prover.kernel import heads
from verifier.prover.kernel.folding import compared_with_nan, fold, identity_of, number
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.terms import (
    FALSE,
    TRUE,
    Term,
    TermTable,
    are_constants,
    constant,
    signed_value,
    unsigned_value,
    width_of,
)

# Each comparison as "less than" or "equal": its name, whether to swap, whether to negate.
_COMPARISONS = {
    SCALARS[sign + name]: (SCALARS[sign + "lt"], swaps, negates)
    for sign in "su"
    for name, swaps, negates in (("gt", True, False), ("le", True, True), ("ge", False, True))
} | {SCALARS["ne"]: (SCALARS["eq"], False, True)}
_EXTENSIONS = (scalars.SIGN_EXTEND, scalars.ZERO_EXTEND)
_RIGHT_IDENTITIES = {
    **dict.fromkeys(("subi", "shli", "shrsi", "shrui"), 0),
    **dict.fromkeys(("divsi", "divui", "ceildivsi", "ceildivui", "floordivsi"), 1),
    "subf": 0.0,
    "divf": 1.0,
}


def scalar_head(
    op: ScalarOp, type_: Type | None, attributes: heads.Attributes = ()
) -> heads.Scalar:
    return head_of(heads.Scalar, type_, op, attributes)


def op_of(term: Term) -> ScalarOp | None:
    """The scalar op that the term applies, if it carries no flag or other attribute."""
    head = term.head
    return head.op if isinstance(head, heads.Scalar) and not head.attributes else None


def _has_zero(type_: Type | None) -> bool:
    return "E8M0" not in str(type_)  # a bare exponent


def _is_zero(term: Term) -> bool:
    return term is constant(0, term.head.type) and _has_zero(term.head.type)


class Terms(TermTable):
    """No fold hides poison: `x * 0` stays as it is if `x` may be poison.

    `_cancelled` has each term that was kept for that reason, with what the fold would have given.
    """

    def __init__(self) -> None:
        super().__init__()
        self._cancelled: dict[Term, Term] = {}
        self._refined: dict[Term, Term] = {}

    def apply(self, head: Head, args: tuple[Term, ...]) -> Term:
        """A pointwise head on its arguments, simplified."""
        key = (head, args)
        term = self.known.get(key)
        if term is None:
            if isinstance(head, heads.Scalar):
                term = self._simplified(head, args)
            elif isinstance(head, heads.Select):
                term = self._selected(head, *args)
            elif isinstance(head, heads.AddPointer) and args[1] is constant(0, args[1].head.type):
                term = args[0]
            elif isinstance(head, heads.Read):
                buffer = self.unfold(args[0])
                term = buffer.args[0] if isinstance(buffer.head, heads.Frozen) else None
            term = self.known[key] = term or self.make(head, args)
        return term

    def scalar(self, op: ScalarOp, *args: Term, type_: Type | None = None) -> Term:
        """The result has the first operand's type, unless `type_` says otherwise."""
        return self.apply(scalar_head(op, type_ or args[0].head.type), args)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        """The value after a branch. A branch on poison is undefined, so equal arms need none."""
        if then is otherwise:
            return then
        return self.apply(head_of(heads.Select, then.head.type), (condition, then, otherwise))

    def negation(self, condition: Term) -> Term:
        return self.scalar(scalars.XOR, condition, TRUE)

    def both(self, first: Term, second: Term) -> Term:
        """Of two conditions of branches, either of which may keep the other from being tested."""
        term = self.scalar(scalars.AND, first, second)
        return self._cancelled.get(term, term)

    def either(self, first: Term, second: Term) -> Term:
        term = self.scalar(scalars.OR, first, second)
        return self._cancelled.get(term, term)

    def enters(self, lower: Term, upper: Term, is_unsigned: bool) -> Term:
        """Whether a counted loop runs at all."""
        return self.scalar(SCALARS["ult" if is_unsigned else "slt"], lower, upper, type_=I1)

    def unfold(self, term: Term) -> Term:
        """Move a view inside the pointwise op that it is a view of, where there is one."""
        while isinstance(term.head, heads.View):
            source, wiring = term.args[0], term.head.wiring
            head = source.head
            if isinstance(head, heads.Exit):
                return self.make(head, (source.args[0], self.view(source.args[1], wiring)))
            # A load of more elements than are used can still fault, so it stays whole.
            is_part = isinstance(head, heads.Load) and any(
                wire in (ZERO, ONE) and source.bits >> n & 1 for n, wire in enumerate(wiring)
            )
            if not head.is_pointwise or is_part:
                break
            term = self.apply(head, tuple([self.view(arg, wiring) for arg in source.args]))
        return term

    def second_value(self, carried: Term) -> Term | None:
        """For a carried scalar that starts as a constant: its next value, folded as sccp would."""
        if not isinstance(carried.head, heads.Carried) or carried.bits:
            return None
        first, following = carried.args

        def at_start(term: Term, depth: int) -> Term:
            if not (isinstance(term.head, (heads.Scalar, heads.Select)) and depth and term.loops):
                return first if term is carried else term
            return self.apply(term.head, tuple([at_start(arg, depth - 1) for arg in term.args]))

        return at_start(following, 4) if are_constants(first) else None

    def with_poison_cancelled(self, term: Term) -> Term:
        """The term with the folds made that were refused. It refines the term, but may differ."""
        if not (self._cancelled and term.may_be_poison):
            return term
        if term not in self._refined:
            self._refined[term] = term  # a carried value comes back to itself
            unfolded = self.unfold(term)
            refined = self._refine(unfolded)
            self._refined[term] = term if refined is unfolded else refined
        return self._refined[term]

    def _refine(self, term: Term) -> Term:
        head, args, refined = term.head, term.args, self.with_poison_cancelled
        if term in self._cancelled:
            return refined(self._cancelled[term])
        if (second := self.second_value(term)) and refined(second) is args[0]:
            return args[0]
        if isinstance(head, heads.Exit) and not refined(args[1]).loops >> head.level:
            return refined(args[1])
        if isinstance(head, heads.Load) and refined(args[1]) is FALSE:
            return refined(args[2])
        if isinstance(head, heads.Store) and refined(args[3]) is FALSE:
            return args[0]
        if not isinstance(head, (heads.Scalar, heads.Select, heads.AddPointer)):
            return term
        rebuilt = self.apply(head, tuple([refined(arg) for arg in args]))
        return term if rebuilt is term else refined(rebuilt)

    def _dropping(self, dropped: Term, result: Term, head: Head, *args: Term) -> Term:
        """The `result` of a fold that ignores `dropped`, unless that could hide poison."""
        if not dropped.may_be_poison:
            return result
        kept = self.make(head, args)
        self._cancelled[kept] = result
        return kept

    def _selected(self, head: Head, condition: Term, then: Term, otherwise: Term) -> Term | None:
        if condition is TRUE or condition is FALSE:
            return then if condition is TRUE else otherwise
        if then is otherwise:
            return self._dropping(condition, then, head, condition, then, then)
        if op_of(condition) is scalars.XOR and condition.args[1] is TRUE:
            return self.apply(head, (condition.args[0], otherwise, then))
        if isinstance(then.head, heads.Select) and then.args[0] is condition:
            return self.apply(head, (condition, then.args[1], otherwise))
        if isinstance(otherwise.head, heads.Select) and otherwise.args[0] is condition:
            return self.apply(head, (condition, then, otherwise.args[2]))
        if then.head.type is I1 and are_constants(then, otherwise):
            return condition if then is TRUE else self.negation(condition)
        return None

    def _simplified(self, head: heads.Scalar, args: tuple[Term, ...]) -> Term | None:
        op, attributes = head.op, head.attributes
        first, last = args[0], args[-1]
        if op is scalars.CONVERT_FLOAT and _is_zero(first) and _has_zero(head.type):
            return constant(0, head.type)
        if attributes:
            return None
        if are_constants(*args) and (folded := fold(op, head.type, args)):
            return folded
        if len(args) == 1:
            return self._simplified_unary(op, head.type, first)
        if head.type is I1 and (decided := compared_with_nan(op, args)):
            return self._dropping(last if are_constants(first) else first, decided, head, *args)
        if op in _COMPARISONS:
            plain, swaps, negates = _COMPARISONS[op]
            compared = self.scalar(plain, *(args[::-1] if swaps else args), type_=I1)
            return self.negation(compared) if negates else compared
        if without := self._without_negations(head, first, last):
            return without
        # Constants have the number 0, and go last.
        if op.commutative and first.number < last.number:
            return self.apply(head, (last, first))
        if isinstance(last.head, heads.Constant):
            return self._with_constant(op, head, first, last)
        if first is last and op.idempotent:
            return first
        if first is last and op.name in ("subi", "xori", "slt", "ult", "eq"):
            return self._dropping(first, constant(op.name == "eq", head.type), head, *args)
        if op in (scalars.SUBTRACT, scalars.XOR):
            undone = scalars.ADD if op is scalars.SUBTRACT else op
            if op_of(first) is undone and last in first.args:
                return self._dropping(last, first.args[first.args[0] is last], head, *args)
        return None

    def _without_negations(self, head: heads.Scalar, first: Term, last: Term) -> Term | None:
        """`x + -y` is `x - y`, and `-x * -y` is `x * y`."""
        op, negated = head.op, [op_of(x) is scalars.NEGATE_FLOAT for x in (first, last)]
        if op in (scalars.MULTIPLY_FLOAT, scalars.DIVIDE_FLOAT) and all(negated):
            return self.apply(head, (first.args[0], last.args[0]))
        if op is scalars.ADD_FLOAT and negated.count(True) == 1:
            plain, negation = (last, first) if negated[0] else (first, last)
            return self.scalar(SCALARS["subf"], plain, negation.args[0])
        if op is SCALARS["subf"] and negated[1]:
            return self.scalar(scalars.ADD_FLOAT, first, last.args[0])
        return None

    def _with_constant(self, op: ScalarOp, head: Head, first: Term, last: Term) -> Term | None:
        type_ = last.head.type
        if last is identity_of(op, type_):
            return first
        if op.name in _RIGHT_IDENTITIES and last is number(_RIGHT_IDENTITIES[op.name], type_):
            return first
        if op.domain != "int":
            return None
        if (op in (scalars.MULTIPLY, scalars.AND) and unsigned_value(last) == 0) or (
            op is scalars.OR and signed_value(last) == -1
        ):
            return self._dropping(first, last, head, first, last)
        if op.name in ("remsi", "remui") and signed_value(last) == 1:
            return self._dropping(first, constant(0, type_), head, first, last)
        if op is scalars.SUBTRACT:
            return self.scalar(scalars.ADD, first, constant(-unsigned_value(last), type_))
        if op.identity and first.head is head and isinstance(first.args[1].head, heads.Constant):
            return self.apply(head, (first.args[0], self.apply(head, (first.args[1], last))))
        return None

    def _simplified_unary(self, op: ScalarOp, type_: Type | None, operand: Term) -> Term | None:
        if operand.head.type is type_ and (op in _EXTENSIONS or op is scalars.BITCAST):
            return operand
        if op in _EXTENSIONS and width_of(type_) < width_of(operand.head.type):
            return self.scalar(scalars.TRUNCATE, operand, type_=type_)  # a narrowing index_cast
        inner = op_of(operand)
        if inner is None:
            return None
        source = operand.args[0]
        if inner is op and op in (
            *_EXTENSIONS,
            scalars.TRUNCATE,
            scalars.BITCAST,
            scalars.EXTEND_FLOAT,
        ):
            return self.scalar(op, source, type_=type_)
        is_undone = (
            (op is scalars.TRUNCATE and inner in _EXTENSIONS)
            or (op is scalars.TRUNCATE_FLOAT and inner is scalars.EXTEND_FLOAT)
            or op is inner is scalars.NEGATE_FLOAT
        )
        if not is_undone or source.head.type is type_:
            return source if is_undone else None
        growth = width_of(type_) - width_of(source.head.type)
        return self.scalar(inner if growth > 0 else op, source, type_=type_) if growth else None

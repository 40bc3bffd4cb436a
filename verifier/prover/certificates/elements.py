"""The meaning of terms in SMT-LIB: at each point a value, and whether it is poison.

It shares with the prover only the definitions of the integer ops. A view looks at its source
elsewhere, and a substitution at another iteration: neither builds a new term.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.types import I1, Type
from verifier.ops import scalars
from verifier.prover.certificates.points import (
    CLEAR,
    FIRST,
    SET,
    Counted,
    Iteration,
    Point,
    Previous,
    Substituted,
    argument_point,
)
from verifier.prover.certificates.scalar_meanings import (
    FLOAT_FORMATS,
    SmtScalar,
    number,
    on_bits,
    on_floats,
    resized,
)
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.terms import FALSE, Term, makes_poison, stride_of, width_of

NEVER = "false"
_COUNT_WIDTH = width_of(COUNT)
_MOST_ITERATIONS = number(1 << 65, _COUNT_WIDTH)


class Arithmetic(Enum):
    """Which scalar ops have their meanings. The others are unknown functions."""

    LOGIC = auto()  # those on conditions, sums and comparisons of counts, and equality
    INTEGERS = auto()
    FLOATS = auto()  # too


class SmtElement(NamedTuple):
    """One element of a term in SMT-LIB: its value, and when it is poison."""

    value: str
    poison: str
    type: Type | None


def any_of(*conditions: str) -> str:
    present = [condition for condition in conditions if condition != NEVER]
    return f"(or {' '.join(present)})" if len(present) > 1 else next(iter(present), NEVER)


def agree(old: SmtElement, new: SmtElement, is_equality: bool) -> str:
    """The new one refines the old; for an equality, the old refines the new too."""
    width = max(width_of(old.type), width_of(new.type))
    same = f"(= {' '.join([resized(x.value, width_of(x.type), width) for x in (old, new)])})"
    if old.poison == new.poison == NEVER:
        return same
    if is_equality:
        return f"(and (= {old.poison} {new.poison}) (or {old.poison} {same}))"
    return f"(or {old.poison} (and (not {new.poison}) {same}))"


@remembered()
def _set_bits(mask: int) -> tuple[int, ...]:
    return tuple(n for n in range(mask.bit_length()) if mask >> n & 1)


@remembered()
def _bit_vector(type_: Type | None) -> str:
    return f"(_ BitVec {width_of(type_)})"


class ElementWriter:
    """Writes the elements of terms in SMT-LIB.

    Gathers the `commands` that declare and define names, and the `axioms` that hold of them.

    A term that is not open is unknown. With `are_functions` it is a function of its index and its
    iterations; otherwise it is a new constant at each point, which says less and is far cheaper.
    """

    index_width = 1

    def __init__(
        self,
        survey: TermSurvey,
        is_open: Callable[[Term], bool],
        arithmetic: Arithmetic,
        are_functions: bool = False,
    ) -> None:
        self._survey, self._is_open = survey, is_open
        self._arithmetic, self._are_functions = arithmetic, are_functions
        self.commands: list[str] = []
        self.axioms: list[str] = []
        self.unknown_ops: set[heads.Scalar] = set()
        self.views: list[tuple[Term, Point]] = []
        self._names: dict[Hashable, str] = {}
        self._known: dict[Hashable, SmtElement] = {}

    def of(self, term: Term, point: Point) -> SmtElement:
        index = tuple(map(point.bit, _set_bits(term.bits)))
        iterations = tuple(map(point.iteration, _set_bits(term.loops)))
        key = term, index, iterations, point.scope if term in self._survey.scoped else ""
        if (found := self._known.get(key)) is None:
            found = self._known[key] = self._defined(term, point) or self._unknown(*key)
        return found

    def sort_of(self, type_: Type | None) -> str:
        format_ = self._float_format(type_)
        return f"(_ FloatingPoint {format_})" if format_ else _bit_vector(type_)

    def _float_format(self, type_: Type | None) -> str | None:
        return FLOAT_FORMATS.get(str(type_)) if self._arithmetic is Arithmetic.FLOATS else None

    def declared(self, key: Hashable, hint: str, sort: str, inputs: Sequence[str] = ()) -> str:
        if key not in self._names:
            name = self._names[key] = f"@{hint}{len(self._names)}"
            self.commands.append(f"(declare-fun {name} ({' '.join(inputs)}) {sort})")
        return self._names[key]

    def named(self, formula: str, hint: str, sort: str) -> str:
        if formula[0] == "(" and formula not in self._names:
            name = self._names[formula] = f"@{hint}{len(self._names)}"
            self.commands.append(f"(define-fun {name} () {sort} {formula})")
        return self._names.get(formula, formula)

    def count(self, iteration: Iteration) -> str:
        if isinstance(iteration, Previous):
            return f"(bvsub {self.count(iteration.iteration)} {number(1, _COUNT_WIDTH)})"
        if isinstance(iteration, Counted):
            return self.of(*iteration).value
        if iteration == FIRST:
            return number(0, _COUNT_WIDTH)
        is_new = iteration not in self._names
        name = self.declared(iteration, "iteration", self.sort_of(COUNT))
        self.axioms += [f"(bvult {name} {_MOST_ITERATIONS})"] * is_new
        return name

    def _coordinate(self, name: str | Counted) -> str:
        if name in (CLEAR, SET):
            return number(name == SET, self.index_width)
        return self.declared(name, "index", f"(_ BitVec {self.index_width})")

    def _unknown(
        self,
        term: Term,
        index: tuple[str | Counted, ...],
        iterations: tuple[Iteration, ...],
        scope: str,
    ) -> SmtElement:
        head, hint = term.head, getattr(term, "side", "x")
        key: Hashable = term, index, iterations, scope
        sorts, applied = list[str](), "{}"
        if self._are_functions and (index or iterations):
            key, bit = (term, scope), f"(_ BitVec {self.index_width})"
            sorts = [bit] * len(index) + [self.sort_of(COUNT)] * len(iterations)
            inputs = *map(self._coordinate, index), *map(self.count, iterations)
            applied = f"({{}} {' '.join(inputs)})"
        value, poison = (
            applied.format(self.declared(key, hint, self.sort_of(head.type), sorts)),
            NEVER,
        )
        if self._survey.may_be_poison(term):
            poison = applied.format(self.declared((key, "poison"), "poison", "Bool", sorts))
        if isinstance(head, heads.Trips | heads.Stops):
            self.axioms.append(f"(bvult {value} {_MOST_ITERATIONS})")
        elif isinstance(head, heads.Grid):
            self.axioms.append(f"(bvsge {value} {number(head.least, width_of(head.type))})")
        return SmtElement(value, poison, head.type)

    def _defined(self, term: Term, point: Point) -> SmtElement | None:
        """None for a term that is not open, and for one whose head has no meaning of its own."""
        head, args, type_ = term.head, term.args, term.head.type
        if not args or isinstance(head, heads.Carried):
            return self._leaf(term, point)
        is_counting = self._are_functions and type_ is COUNT and isinstance(head, heads.Scalar)
        if not (self._is_open(term) or is_counting or isinstance(head, Substituted)):
            return None
        if isinstance(head, heads.View):
            self.views.append((term, point))
        if (position := _passed_on(term)) is not None:
            found = self.of(args[position], argument_point(term, position, point))
            if not isinstance(head, heads.At):
                return found
            return found._replace(poison=any_of(found.poison, self.of(args[0], point).poison))
        if isinstance(head, heads.Read) and isinstance(args[0].head, heads.Frozen):
            return self.of(args[0].args[0], point)
        if not (head.is_pointwise or isinstance(head, heads.Trips)):
            return None
        value, poison = self._computed(term, [self.of(arg, point) for arg in args])
        value = self.named(value, getattr(term, "side", "v"), self.sort_of(type_))
        return SmtElement(value, self.named(poison or NEVER, "poison", "Bool"), type_)

    def _leaf(self, term: Term, point: Point) -> SmtElement | None:
        head, type_, width = term.head, term.head.type, width_of(term.head.type)
        if isinstance(head, heads.Constant | heads.Poison):
            value = number(getattr(head, "bits", 0), width)
            if format_ := self._float_format(type_):
                value = f"((_ to_fp {format_}) {value})"
            return SmtElement(value, "true" if isinstance(head, heads.Poison) else NEVER, type_)
        if isinstance(head, heads.Iteration):
            return SmtElement(self.count(point.iteration(head.level)), NEVER, type_)
        if not isinstance(head, heads.Index) or not self._is_open(term):
            return None
        value = "#b0"
        for bit in reversed(range(head.width)):
            value = f"(concat {value} {self._coordinate(point.bit(bit))})"
        return SmtElement(resized(value, head.width + 1, width), NEVER, type_)

    def _computed(self, term: Term, args: list[SmtElement]) -> SmtScalar:
        head, poisons = term.head, [arg.poison for arg in args]
        if isinstance(head, heads.Select):
            condition = args[0]
            chosen = f"(ite (= {condition.value} #b1) {{}} {{}})".format
            arms = (resized(x.value, width_of(x.type), width_of(head.type)) for x in args[1:])
            taken = NEVER if any_of(*poisons[1:]) == NEVER else chosen(*poisons[1:])
            return SmtScalar(chosen(*arms), any_of(condition.poison, taken))
        if isinstance(head, heads.Scalar):
            value, poison = self._scalar(term, head, args)
            return SmtScalar(value, any_of(poison or NEVER, *poisons))
        is_exact = self._arithmetic is not Arithmetic.LOGIC
        if isinstance(head, heads.AddPointer) and is_exact:
            offset = resized(args[1].value, width_of(args[1].type), 64, signed=True)
            moved = f"(bvadd {args[0].value} (bvmul {offset} {number(stride_of(head.type), 64)}))"
            return SmtScalar(moved, any_of(*poisons))
        if isinstance(head, heads.Trips):
            return SmtScalar(self._trips(head, args, is_exact), any_of(*poisons))
        if isinstance(head, heads.AddPointer | heads.Function):
            return SmtScalar(self._applied(head, args), any_of(*poisons))
        # The other heads may give a value for poison, but the same one for all poison.
        settled = []
        for value, poison, type_ in args:
            blank = self.declared(("blank", self.sort_of(type_)), "blank", self.sort_of(type_))
            settled.append(SmtElement(f"(ite {poison} {blank} {value})", NEVER, type_))
            settled.append(SmtElement(f"(ite {poison} #b1 #b0)", NEVER, I1))
        may_be_poison = self._survey.may_be_poison(term)
        poison = self._applied(head, settled, "Bool") if may_be_poison else None
        return SmtScalar(self._applied(head, settled), poison)

    def _applied(self, head: heads.Head, args: Sequence[SmtElement], sort: str = "") -> str:
        sorts, sort = tuple([self.sort_of(x.type) for x in args]), sort or self.sort_of(head.type)
        hint = head.op.name if isinstance(head, heads.Scalar) else type(head).__name__.lower()
        name = self.declared((head, sorts, sort), hint, sort, sorts)
        return f"({name} {' '.join([arg.value for arg in args])})"

    def _scalar(self, term: Term, head: heads.Scalar, args: list[SmtElement]) -> SmtScalar:
        types = [arg.type for arg in args]
        if any(map(self._float_format, (head.type, *types))):
            meaning = on_floats(head, *types)
        else:
            meaning = on_bits(head, *types)
        operands = " ".join(f"({name} {arg.value})" for name, arg in zip("ab", args, strict=False))
        poison = None
        if makes_poison(head, term.args) and not meaning:
            poison = self._applied(head, args, "Bool")
        elif meaning and meaning.poison:
            poison = f"(let ({operands}) {meaning.poison})"
        is_counting = types[0] is COUNT and head.op not in (scalars.MULTIPLY, scalars.TRUNCATE)
        is_logic = head.op is EQUAL or types[0] is I1 or is_counting
        if meaning and (is_logic or self._arithmetic is not Arithmetic.LOGIC):
            value = f"(let ({operands}) {meaning.value})"
        else:
            value = self._unknown_op(head, args, has_unknown_poison=bool(poison and not meaning))
        if head.op is scalars.MULTIPLY and head.type is COUNT:
            signs = [f"(bvslt {arg.value} {self.count(FIRST)})" for arg in args]
            self.axioms.append(any_of(*signs, f"(bvult {value} {_MOST_ITERATIONS})"))
        return SmtScalar(value, poison)

    def _unknown_op(
        self, head: heads.Scalar, args: list[SmtElement], has_unknown_poison: bool
    ) -> str:
        self.unknown_ops.add(head)
        if head.op.commutative:
            for sort in ("", "Bool") if has_unknown_poison else ("",):
                both = (self._applied(head, order, sort) for order in (args, args[::-1]))
                self.axioms.append(f"(= {' '.join(both)})")
        elif head.op is scalars.CONVERT_FLOAT and "E8M0" not in f"{args[0].type} {head.type}":
            self._keeps_zero(head, args[0])
        return self._applied(head, args)

    def _keeps_zero(self, head: heads.Scalar, source: SmtElement) -> None:
        """However a conversion rounds, and between whichever formats."""
        if self._arithmetic is not Arithmetic.FLOATS:
            zero = source._replace(value=number(0, width_of(source.type)))
            self.axioms.append(
                f"(= {self._applied(head, [zero])} {number(0, width_of(head.type))})"
            )

    def _trips(self, head: heads.Trips, args: list[SmtElement], is_exact: bool) -> str:
        unknown = self._applied(head, args)
        self.axioms.append(f"(bvult {unknown} {_MOST_ITERATIONS})")
        if not is_exact:
            return unknown
        signs = not head.is_unsigned, not head.is_unsigned, True
        lower, upper, step = (
            resized(arg.value, width_of(arg.type), _COUNT_WIDTH, signed)
            for arg, signed in zip(args, signs, strict=True)
        )
        zero, one = (number(n, _COUNT_WIDTH) for n in (0, 1))
        rounded_up = f"(bvadd (bvudiv (bvsub (bvsub {upper} {lower}) {one}) {step}) {one})"
        running = f"(ite (bvsgt {step} {zero}) {rounded_up} {unknown})"
        return f"(ite (bvsle {upper} {lower}) {zero} {running})"


def _passed_on(term: Term) -> int | None:
    """The argument that the term is, at some point."""
    head = term.head
    if isinstance(head, heads.View) or (isinstance(head, heads.Fold) and not head.width):
        return 0
    is_idle = isinstance(head, heads.Store) and term.args[3] is FALSE
    return 1 if is_idle or isinstance(head, heads.At | Substituted) else None

"""The prover's own simplifier keeps each value, and each poison that it says it keeps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product

import z3

from verifier.core.solver import Formula, Outcome
from verifier.grammar import parse_type
from verifier.ir.types import F32, I1, I32, I64, ScalarType, Type
from verifier.ops.scalars import SCALARS
from verifier.prover.certificates import claims
from verifier.prover.certificates.elements import Arithmetic, ElementWriter
from verifier.prover.certificates.points import HERE
from verifier.prover.certificates.scalar_meanings import FLOAT_FORMATS
from verifier.prover.certificates.statements import SmtQuery
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.patterns import read_rule
from verifier.prover.kernel.rewrites import REWRITES, Rewrite
from verifier.prover.kernel.terms import Term, constant, width_of
from verifier.tools.theorems.simplifier_instances import Instance, Instances, is_cast
from verifier.tools.theorems.simplifier_ir import kernel_storing
from verifier.tools.theorems.theorem import Bound, Bounds, Example, Proposition, Theorem, Variant

_USUAL_WIDTHS = (1, 8, 16, 32, 64, width_of(COUNT))
_NARROW = 8  # a cast of a cast has three types, so it is tried at odd widths only up to this
_QUIET_NAN = 0x7FC00000

# What `ops/scalars.py` declares. A sum or a product of floats is regrouped only by assumption.
_LAWS = (
    *(Rewrite("order", f"{n}(x, y) = {n}(y, x)") for n, op in SCALARS.items() if op.commutative),
    *(
        Rewrite("grouping", f"{n}({n}(x, y), z) = {n}(x, {n}(y, z))")
        for n, op in SCALARS.items()
        if op.identity and (op.domain == "int" or op.idempotent)
    ),
)
_FAULTS = (
    (Rewrite("identity", "addf(x, 0.0) = x"), "forgets that -0 + 0 is +0"),
    (Rewrite("constants", "subi(subi(x, c), d) = subi(x, subi(c, d))"), "regroups a difference"),
    (Rewrite("comparison", "ugt(x, y) = slt(y, x)"), "reads unsigned numbers as signed"),
    (Rewrite("cancellation", "muli(x, 0) = 0"), "takes a refinement for an equality"),
    (Rewrite("negation", "subf(0.0, x) = negf(x)"), "loses the sign of a zero"),
    (Rewrite("cast", "extsi(trunci(x)) = x", lambda result, x: result is x), "restores lost bits"),
    (Rewrite("select", "select(b, x, x) = x"), "forgets that the condition may be poison"),
    (Rewrite("order", "subi(x, y) = subi(y, x)"), "takes a difference to commute"),
    (Rewrite("grouping", "subi(subi(x, y), z) = subi(x, subi(y, z))"), "takes it to associate"),
)


def _types(widest: int, widest_float: int) -> list[Type]:
    widths = sorted({*range(1, widest + 1), *_USUAL_WIDTHS})
    floats = [type_ for type_ in map(ScalarType, FLOAT_FORMATS) if type_.width <= widest_float]
    return [*(ScalarType(f"i{width}") for width in widths), *floats, parse_type("!tt.ptr<f32>")]


_ON_FLOATS = ("float", "convert")


class _Formulas:
    """Z3's formulas about some terms, in the meaning that certificates give them."""

    def __init__(self, root: Term) -> None:
        is_float = isinstance(root.head, heads.Scalar) and root.head.op.domain in _ON_FLOATS
        arithmetic = Arithmetic.FLOATS if is_float else Arithmetic.INTEGERS
        self.logic = "QF_FP" if is_float else "QF_BV"
        self._survey = TermSurvey()
        self._elements = ElementWriter(self._survey, lambda _: True, arithmetic)

    def agree(self, pairs: Iterable[tuple[Term, Term, bool]]) -> Formula:
        """Each pair is of a term, what it becomes, and whether the two are said to be equal."""
        statement, goals = SmtQuery(self._elements), []
        for left, right, is_equality in pairs:
            self._survey.add([left, right])
            goals.append(statement.holds(claims.Claim("", left, right, None, is_equality)))
        text = statement.script([], goals) + "(assert @wrong)"
        return z3.Not(z3.parse_smt2_string(text.replace("@", ""))[0])

    def value(self, term: Term, outcome: Outcome) -> int | None:
        """The bits that a term has in a model, or None for poison."""
        value, poison, _ = self._elements.of(term, HERE)
        text = "\n".join(
            [*self._elements.commands, f"(assert {poison})(assert (= {value} {value}))"]
        )
        is_poison, same = z3.parse_smt2_string(text.replace("@", ""))
        if outcome.value(is_poison):
            return None
        if not z3.is_fp(number := same.arg(0)):
            return outcome.value(number)
        is_nan = outcome.value(z3.fpIsNaN(number))
        return _QUIET_NAN if is_nan else outcome.value(z3.fpToIEEEBV(number))


def rule_claims(rewrite: Rewrite, bounds: Bounds) -> Iterator[Proposition]:
    rule = read_rule(rewrite)
    is_hard = rule.left.name in ("mulf", "divf") and len(rule.left.variables()) > 1
    types = _types(
        min(bounds["width"], _NARROW) if is_cast(rule.left) else bounds["width"],
        bounds["product"] if is_hard else 64,
    )
    pairs = [(x.left, x.right, not rule.dropped) for x in Instances(types).of(rule)]
    if rule.dropped:
        pairs += [(x.left, x.right, True) for x in Instances(types, rule.dropped).of(rule)]
    if not pairs:
        yield Proposition(rewrite.text, [z3.BoolVal(False)], z3.BoolVal(True))
        return
    formulas = _Formulas(pairs[0][0])
    yield Proposition(rewrite.text, [], formulas.agree(pairs), logic=formulas.logic)


def _trip_claims() -> Iterator[Proposition]:
    """The simplifier counts the trips between equal bounds, and between constant ones."""
    terms, pairs = Terms(), []
    for width, is_unsigned in product(_USUAL_WIDTHS[1:-1], (False, True)):
        type_, half = ScalarType(f"i{width}"), 1 << width - 1
        edges = [constant(n, type_) for n in (0, 1, 3, 7, half - 1, half, -2, -1)]
        same, step = (terms.input(name, type_) for name in ("bound", "step"))
        head = head_of(heads.Trips, COUNT, is_unsigned)
        for args in ((same, same, step), *product(edges, edges, edges[1:5])):
            pairs.append((claims.Written(head, args), terms.apply(head, args), True))
    formulas = _Formulas(pairs[0][0])
    yield Proposition("the count of a loop's trips", [], formulas.agree(pairs), logic="QF_UFBV")


def claims_of(rewrites: Sequence[Rewrite], bounds: Bounds) -> Iterator[Proposition]:
    for rewrite in rewrites:
        yield from rule_claims(rewrite, bounds)
    yield from _trip_claims()


def _fault_claims(rewrite: Rewrite, _: Bounds) -> Iterator[Proposition]:
    rule = read_rule(rewrite)
    for instance in Instances((I32, F32, I64, I1)).of(rule):
        formulas = _Formulas(instance.left)
        holds = formulas.agree([(instance.left, instance.right, not rule.dropped)])
        example = partial(_example, rewrite, instance, formulas)
        yield Proposition(rewrite.text, [], holds, example=example, logic=formulas.logic)


def _example(rewrite: Rewrite, instance: Instance, formulas: _Formulas, found: Outcome) -> Example:
    values = {term: formulas.value(term, found) for term in instance.bound.values()}
    spelt = (
        f"{name} = {'poison' if values[term] is None else f'{values[term]:#x}'}"
        for name, term in sorted(instance.bound.items())
    )
    # An equality may be used either way round, and only one of them makes poison.
    sides = instance[:2][:: -1 if formulas.value(instance.left, found) is None else 1]
    before, after = (kernel_storing(side, values) for side in sides)
    return Example(f"{rewrite.text}, with {', '.join(sorted(spelt))}", after, before, "ttir")


theorem = Theorem(
    "simplifier",
    "Each rule of the prover's simplifier is an equality, poison included, or the refinement that"
    " it says it is.",
    "integers of up to {width} bits and of 16, 32, 64 and 72; f8E5M2, f16, bf16, f32 and f64, but"
    " a product or a quotient of two unknown floats only up to {product} bits",
    (Bound("width", 8, 1, 72), Bound("product", 32, 16, 64)),
    partial(claims_of, (*REWRITES, *_LAWS)),
    [
        Variant(rewrite.family, f"`{rewrite.text}` {fault}", partial(_fault_claims, rewrite))
        for rewrite, fault in _FAULTS
    ],
)

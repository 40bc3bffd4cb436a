"""States a step of the ring rule as an identity of polynomials, which Z3 expands for itself."""

from __future__ import annotations

from typing import Any

from verifier.core.solver import POLYNOMIALS
from verifier.ops import scalars
from verifier.prover.certificates.claims import Obligation, Script
from verifier.prover.certificates.elements import Arithmetic, ElementWriter
from verifier.prover.certificates.lemmas import Lemmas
from verifier.prover.certificates.scalar_meanings import number
from verifier.prover.certificates.statements import SmtQuery
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.kernel import heads
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.terms import Term, signed_value, stride_of, width_of
from verifier.prover.kernel.theorems import Refines

_OPERATORS = {scalars.ADD: "bvadd", scalars.SUBTRACT: "bvsub", scalars.MULTIPLY: "bvmul"}


def identity_script(
    obligation: Obligation, lemmas: Lemmas, survey: TermSurvey, theorem: Refines
) -> Script:
    """The two sides differ by multiples of the differences that the premises make zero."""
    width, multiples = width_of(theorem.before.head.type), theorem.detail
    elements, sort = ElementWriter(survey, lambda _: False, Arithmetic.LOGIC), f"(_ BitVec {width})"
    known: dict[Term, str] = {}

    def signed(term: Term) -> str:
        """The term's signed value, modulo the size of the claim's type."""
        if term not in known:
            obligation.use(unfolding := lemmas.unfolding(term))
            if unfolding:
                known[term] = signed(unfolding.after)
            else:
                formula = expanded(term) or elements.declared(term, "x", sort)
                known[term] = elements.named(formula, "v", sort)
        return known[term]

    def expanded(term: Term) -> str | None:
        head, args = term.head, term.args
        if isinstance(head, heads.Constant):
            return number(signed_value(term), width)
        if isinstance(head, heads.AddPointer):
            stride = number(stride_of(head.type), width)
            return f"(bvadd {signed(args[0])} (bvmul {signed(args[1])} {stride}))"
        if not isinstance(head, heads.Scalar) or not is_interpreted(term):
            return None
        own, source = width_of(head.type), width_of(args[0].head.type)
        if head.op in (scalars.BITCAST, scalars.ZERO_EXTEND):
            return signed(args[0]) if min(own, source) >= width else None
        if head.op is scalars.SIGN_EXTEND and own >= source:
            return signed(args[0])
        if own < width and not theorem.assumed:  # narrower arithmetic may wrap
            return None
        if head.op in _OPERATORS:
            return f"({_OPERATORS[head.op]} {signed(args[0])} {signed(args[1])})"
        if head.op is scalars.SHIFT_LEFT and (shift := getattr(args[1].head, "bits", own)) < own:
            return f"(bvmul {signed(args[0])} {number(1 << shift, width)})"
        return signed(args[0]) if head.op is scalars.TRUNCATE else None

    def difference(claim: Any) -> str:
        return f"(bvsub {signed(claim.before)} {signed(claim.after)})"

    rest = difference(theorem)
    for lemma, times in multiples if isinstance(multiples, list) else ():
        for atoms, factor in times.items() if lemma in theorem.premises else ():
            factors = " ".join([number(factor, width), *map(signed, atoms), difference(lemma)])
            rest = f"(bvsub {rest} (bvmul {factors}))"
    text = SmtQuery(elements).script([], [f"(= {rest} {number(0, width)})"])
    return Script(text, logic=POLYNOMIALS)

"""Writes an obligation as SMT-LIB, first with as few meanings as may do and at last with all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from verifier.core.solver import AS_CIRCUIT
from verifier.prover.certificates.claims import Claim, Obligation, Script
from verifier.prover.certificates.coordinates import CoordinateElements
from verifier.prover.certificates.elements import Arithmetic, ElementWriter, agree
from verifier.prover.certificates.points import FIRST, HERE, Point, argument_point
from verifier.prover.certificates.survey import TermSurvey
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term, width_of

_DEFINED_BY_ARGUMENTS = (heads.Scalar, heads.Select, heads.AddPointer, heads.View, heads.At)


def all_of(conditions: Sequence[str]) -> str:
    return f"(and {' '.join(conditions)})" if len(conditions) > 1 else "".join(conditions) or "true"


class SmtQuery:
    """Formulas about claims, and the script that says that some of them do not imply the others."""

    def __init__(self, elements: ElementWriter) -> None:
        self.elements = elements

    def is_true(self, fact: Term, point: Point = HERE) -> str:
        value, poison, type_ = self.elements.of(fact, point)
        return f"(and (= {value} (_ bv1 {width_of(type_)})) (not {poison}))"

    def holds(self, claim: Claim, point: Point = HERE) -> str:
        of, count = self.elements.of, self.elements.count
        # A claim says nothing of an iteration before the first.
        guards = [f"(bvsge {count(iteration)} {count(FIRST)})" for _, iteration in point.moved]
        guards += [self.is_true(fact, point) for fact in claim.facts]
        agrees = agree(of(claim.before, point), of(claim.after, point), claim.is_equality)
        return f"(=> {all_of(guards)} {agrees})" if guards else agrees

    def unrolled(self, carried: Term, point: Point) -> str:
        """A carried value is its first value, or the next value of the iteration before."""
        assert isinstance(carried.head, heads.Carried)
        of, count = self.elements.of, self.elements.count
        first, following = (
            agree(of(carried, point), of(arg, argument_point(carried, position, point)), True)
            for position, arg in enumerate(carried.args)
        )
        is_first = f"(= {count(point.iteration(carried.head.level))} {count(FIRST)})"
        return f"(ite {is_first} {first} {following})"

    def extensional(self, first: Term, point: Point, second: Term, is_equality: bool) -> str:
        """Two terms of one head agree, unless their arguments differ at some element.

        The points of the arguments name that element. Two loops can differ only while both run.
        """
        of, premises = self.elements.of, []
        for position, (old, new) in enumerate(zip(first.args, second.args, strict=True)):
            elements = (
                of(old, argument_point(first, position, point)),
                of(new, there := argument_point(second, position, HERE)),
            )
            premises.append(agree(*elements, is_equality))
            if isinstance(first.head, heads.Stops):
                iteration = self.elements.count(there.iteration(first.head.level))
                premises[-1] = f"(or (bvsgt {iteration} {of(first, point).value}) {premises[-1]})"
        return f"(=> {all_of(premises)} {agree(of(first, point), of(second, HERE), is_equality)})"

    def script(self, premises: Sequence[str], goals: Sequence[str]) -> str:
        parts = "\n  ".join([*self.elements.axioms, *premises, f"(not {all_of(goals)})"])
        commands = "\n".join(self.elements.commands)
        return f"{commands}\n(define-fun @wrong () Bool (and true\n  {parts}))\n"


def scripts_of(
    obligation: Obligation, survey: TermSurvey, unfolding: Callable[[Term], Claim | None]
) -> Iterator[Script]:
    """Each of these shows the obligation if it has no model. They may add to its uses."""
    claims = [obligation.claim, *obligation.goals, *[claim for claim, _ in obligation.uses]]
    survey.add([term for claim in claims for term in (claim.before, claim.after, *claim.facts)])
    if obligation.script:
        yield obligation.script
        if survey.has_axes:
            yield obligation.script._replace(logic=AS_CIRCUIT)
    root, arithmetic = obligation.claim.before.head, Arithmetic.LOGIC
    if obligation.is_arithmetic:
        is_float = isinstance(root, heads.Scalar) and root.op.domain in ("float", "convert")
        has_meaning = is_float and root.op.name != "fp_to_fp"  # type: ignore[attr-defined]
        arithmetic = Arithmetic.FLOATS if has_meaning else Arithmetic.INTEGERS
    opened = obligation.opened
    yield _stated(obligation, survey, opened.__contains__, arithmetic)
    if obligation.is_arithmetic:
        for _ in range(2):
            opened = opened.union(*[term.args for term in opened])
        yield _stated(obligation, survey, opened.__contains__, arithmetic)
    else:
        yield _stated(obligation, survey, None, arithmetic, unfolding)
        arithmetic = Arithmetic.INTEGERS
    yield _stated(obligation, survey, None, arithmetic, unfolding)


def _stated(
    obligation: Obligation,
    survey: TermSurvey,
    is_open: Callable[[Term], bool] | None,
    arithmetic: Arithmetic,
    unfolding: Callable[[Term], Claim | None] | None = None,
) -> Script:
    """With no `is_open`, every term is. With `unfolding`, a view is also what it unfolds to."""
    claim, is_whole = obligation.claim, is_open is None
    kind = CoordinateElements if survey.has_axes else ElementWriter
    elements = kind(survey, is_open or (lambda _: True), arithmetic, obligation.has_functions)
    statement = SmtQuery(elements)
    goals = [statement.holds(goal, obligation.goal_point) for goal in obligation.goals]
    premises = [statement.is_true(fact) for fact in claim.facts]
    premises += [statement.holds(*use) for use in obligation.uses]
    premises += [statement.unrolled(*each) for each in obligation.unrolled]
    if obligation.paired and not isinstance(obligation.paired[0].head, _DEFINED_BY_ARGUMENTS):
        premises.append(statement.extensional(*obligation.paired, claim.is_equality))
    while unfolding and obligation.may_unfold and elements.views:
        view, point = elements.views.pop()
        if lemma := unfolding(view):
            survey.add([lemma.after])
            obligation.use(lemma, point)
            premises.append(statement.holds(lemma, point))
    # A step of logic holds whatever the float ops are, and one of arithmetic whatever it is given.
    is_known = not obligation.is_arithmetic or claim.before.head not in elements.unknown_ops
    is_exact = is_whole and arithmetic is not Arithmetic.LOGIC and is_known
    logic = "QF_UFBVFP" if arithmetic is Arithmetic.FLOATS else "QF_UFBV" * is_whole
    return Script(statement.script(premises, goals), is_exact and obligation.is_complete, logic)

"""The rules about iterations.

A claim about a loop may relate any two terms, such as the before's load two iterations ahead and a
value that the after carries. So pipelined, peeled, unrolled and fused loops need no special rule.
"""

from __future__ import annotations

from verifier.core.assumptions import NARROWEST_INDEX, Assumption
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import LESS, is_count
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import (
    NONE,
    TRUE,
    Term,
    are_constants,
    signed_value,
    unsigned_value,
    width_of,
)
from verifier.prover.kernel.theorems import (
    Equals,
    Facts,
    Hypothesis,
    Refines,
    Step,
    facts_of,
    require,
)


def assumed(before: Term, after: Term, facts: Facts, level: int) -> Refines:
    """A claim that rests on itself, as the one hypothesis that it has."""
    require(not any(term.loops >> level + 1 for term in (before, after, *facts)))
    hypotheses = frozenset([Hypothesis(before, after, facts, level)])
    return Refines(Step.ASSUMED, before, after, facts=facts, hypotheses=hypotheses)


def claim_at(
    kernel: Kernel, claim: Refines | Hypothesis, level: int, count: Term
) -> tuple[Term, Term, Facts]:
    """The two sides and the facts of a claim, after `count` iterations."""
    require(is_count(count))
    a, b, *facts = (
        kernel.terms.at(term, level, count)
        for term in (claim.before, claim.after, *sorted(claim.facts, key=lambda f: f.number))
    )
    return a, b, facts_of(kernel.terms, *facts)


def induction(kernel: Kernel, hypothesis: Hypothesis, base: Refines, step: Refines) -> Refines:
    """The claim holds in the first iteration, and in the one after any in which it holds."""
    level, terms = hypothesis.level, kernel.terms
    for theorem, count in ((base, NONE), (step, terms.later(terms.iteration(level)))):
        a, b, facts = claim_at(kernel, hypothesis, level, count)
        require(theorem.before is a and theorem.after is b and theorem.facts <= facts)
    require(hypothesis.proof is None and hypothesis not in base.open_hypotheses())
    rest = frozenset((base.open_hypotheses() | step.open_hypotheses()) - {hypothesis})
    a, b, facts = hypothesis.before, hypothesis.after, hypothesis.facts
    hypothesis.proof = Refines(Step.INDUCTION, a, b, (base, step), facts, hypothesis, (), rest)
    return hypothesis.proof


def instantiated(kernel: Kernel, theorem: Refines, level: int, count: Term) -> Refines:
    """What holds in every iteration holds after `count` of them, if that is not poison."""
    require(theorem.is_free_of(level))
    a, b, facts = claim_at(kernel, theorem, level, count)
    if kernel.poison.reaches(count):
        facts |= {kernel.terms.is_defined(count)}
    return type(theorem)(Step.INSTANTIATED, a, b, (theorem,), facts, (level, count))


def stepped(kernel: Kernel, term: Term, level: int, count: Term) -> Equals:
    """A term after `count + 1` iterations is its next value after `count`."""
    require(is_count(count))
    terms = kernel.terms
    facts = facts_of(terms, *[terms.is_defined(count)] * kernel.poison.reaches(count))
    a = terms.at(term, level, terms.later(count))
    b = terms.at(terms.following(term, level), level, count)
    return Equals(Step.STEPPED, a, b, (), facts, (term, level, count))


def reached(kernel: Kernel, level: int, count: Term) -> Term:
    """The condition that a loop of `count` trips gets to the head of the current iteration."""
    terms = kernel.terms
    return terms.negation(terms.scalar(LESS, count, terms.iteration(level)))


def same_stop(kernel: Kernel, a: Term, b: Term, conditions: Refines) -> Refines:
    """Two loops stop together if their conditions agree until the first of them does."""
    assert isinstance(a.head, heads.Stops)
    level = a.head.level
    require(a.head is b.head and (conditions.before,) == a.args and (conditions.after,) == b.args)
    facts = conditions.facts - {reached(kernel, level, a)}
    require(conditions.is_free_of(level) and not any(f.bits or f.loops >> level for f in facts))
    return Refines(Step.SAME_STOP, a, b, (conditions,), facts)


def never_wraps(kernel: Kernel, condition: Term) -> Equals | None:
    """The counter of a loop whose bounds the pass has derived does not overflow."""
    overflow = Assumption.NO_INDEX_OVERFLOW
    if not isinstance(condition.head, heads.NeverWraps) or overflow not in kernel.granted:
        return None
    # Some input must meet the assumption, so the constants alone may not reach the type's end.
    width = width_of(condition.args[0].head.type)
    value = unsigned_value if condition.head.is_unsigned else signed_value
    reach = sum(value(x) for x in condition.args[1:] if are_constants(x))
    if width < NARROWEST_INDEX or reach > 1 << width - 1:
        return None
    facts = facts_of(kernel.terms, *map(kernel.terms.is_defined, condition.args))
    return Equals(Step.NEVER_WRAPS, TRUE, condition, (), facts, assumed=(overflow,))

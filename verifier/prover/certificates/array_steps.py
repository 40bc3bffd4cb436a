"""The obligations of the steps that only proofs on memrefs take.

What a store, a contraction or a counted loop means is given, as the meaning of an op is. The kernel
words that through the simplifier, so it is worded again here, and each simplification is checked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from verifier.ir.types import I1
from verifier.prover.certificates.claims import Claim, Obligation, Written
from verifier.prover.certificates.lemmas import Lemmas
from verifier.prover.certificates.points import ELSEWHERE, HERE
from verifier.prover.certificates.transcripts import SpaceTranscript
from verifier.prover.kernel import arrays, heads, laws
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.space import subterms
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.kernel.theorems import Refines, Step

# From an obligation that uses nothing yet, its theorem and the claims of that theorem's premises.
ArrayStep: TypeAlias = Callable[[Obligation, Refines, list[Claim | None], Lemmas], list[Obligation]]

_LAWS: dict[Step, Callable[..., Refines]] = {
    Step.CONTRACTED: laws.contracted,
    Step.POISONED: laws.poisoned,
    Step.MISSED: laws.missed,
    Step.COUNTED: laws.counted,
}


def _by_law(obligation: Obligation, theorem: Refines, _: Any, lemmas: Lemmas) -> list[Obligation]:
    space, given = SpaceTranscript(lemmas.terms), theorem.detail
    assert isinstance(given, tuple)
    obligation.use(Claim("a law", TRUE, _LAWS[theorem.step](space, *given).after, None))
    return [obligation, _worded_rightly(obligation.claim, space, lemmas)]


def _by_parts(
    obligation: Obligation, theorem: Refines, premises: list[Claim | None], lemmas: Lemmas
) -> list[Obligation]:
    """Two wholes agree unless a claim on their parts fails somewhere, which `ELSEWHERE` names."""
    space, a, b = SpaceTranscript(lemmas.terms), theorem.before, theorem.after
    is_idle = theorem.step is Step.IDLE
    parts = [arrays.never_happens(space, a)] if is_idle else arrays.all_claims_on(space, a, b)
    whole = Claim("wholes", a, a.args[0] if is_idle else b, None, is_idle, map(_condition, parts))
    for claim in (whole, *premises):
        obligation.use(claim, HERE._replace(index=ELSEWHERE))
    obligation.opened.update(whole.facts)
    obligation.open_logic(*[part.premise for part in parts])
    return [obligation, _worded_rightly(obligation.claim, space, lemmas)]


def _condition(part: arrays.Claim) -> Term:
    def agrees(before: Term, after: Term) -> Term:
        return Written(head_of(heads.Agrees, I1), (before, after))

    arms = agrees(part.before, part.after), TRUE
    return Written(head_of(heads.Select, I1), (agrees(TRUE, part.premise), *arms))


def _worded_rightly(claim: Claim, space: SpaceTranscript, lemmas: Lemmas) -> Obligation:
    """It has no goal, and only brings in the claims on the simplifier's answers."""
    answers = (lemmas.built(*call, *answer) for call, answer in space.answers.items())
    obligation = Obligation(claim, *answers)
    obligation.goals = []
    return obligation


def _placed(
    obligation: Obligation, theorem: Refines, premises: list[Claim | None], _: Lemmas
) -> list[Obligation]:
    place: Any = theorem.detail
    obligation.use(premises[0], HERE.at({axis.head.dim: x for axis, x in place.items()}))
    obligation.opened.update(_scalars_of([theorem, *theorem.premises]))
    obligation.is_arithmetic = True
    return [obligation]


def _scalars_of(theorems: Iterable[Refines]) -> Iterable[Term]:
    return subterms(*[x for each in theorems for x in (each.before, each.after, *each.facts)])


ARRAY_STEPS: dict[Step, ArrayStep] = {
    **dict.fromkeys(_LAWS, _by_law),
    Step.BY_PARTS: _by_parts,
    Step.IDLE: _by_parts,
    Step.PLACED: _placed,
}

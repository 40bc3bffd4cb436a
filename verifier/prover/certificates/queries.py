"""States a step that Z3 took itself, by the query that it was asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import z3

from verifier.core.solver import Formula, commands_of
from verifier.prover.certificates.claims import Obligation, Script
from verifier.prover.certificates.lemmas import Lemmas
from verifier.prover.kernel import heads
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.solving import Theory

_LOGICS = {Theory.INTEGERS: "QF_UFNIA", Theory.LINEAR_BITS: "QF_UFBV", Theory.BITS: "QF_BV"}


def query_script(
    obligation: Obligation,
    lemmas: Lemmas,
    theory: Theory,
    formulas: Callable[[], Sequence[Formula]],
) -> Script:
    """The query speaks of views as what they unfold to, so the obligation uses that they are."""
    claims = [obligation.claim, *[claim for claim, _ in obligation.uses]]
    seen, pending = set(), [term for c in claims for term in (c.before, c.after, *c.facts)]
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if unfolding := lemmas.unfolding(term):
                obligation.use(unfolding)
                pending.append(unfolding.after)
            elif is_interpreted(term) or isinstance(term.head, heads.Select | heads.Trips):
                pending += term.args
    commands = commands_of([z3.And(formulas())]).removesuffix("(check-sat)\n")
    return Script(
        commands.replace("(assert", "(define-fun @wrong () Bool"), logic=_LOGICS.get(theory, "ALL")
    )

"""The two sides as they are written: each op on the written forms of its operands."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from verifier.prover.certificates.claims import Claim, Obligation, Written
from verifier.prover.certificates.lemmas import Lemmas, name_of
from verifier.prover.certificates.transcripts import TableCall, Transcript
from verifier.prover.kernel.terms import Term


class WrittenOp(NamedTuple):
    """An op as one side wrote it.

    `claim` says that the op equals its term, and `operands` say the same of its operands.
    """

    claim: Claim
    operands: list[Claim | None]


class Side:
    """The claims that each op of a transcript equals the term that the table gave for it.

    An op that has a partner in the `other` side is compared with that. Any other op is compared
    with its head on the terms of its operands, of which a lemma says the rest.
    """

    def __init__(self, transcript: Transcript, lemmas: Lemmas, name: str, other: Side | None):
        self.ops: dict[TableCall, WrittenOp] = {}
        self.latest: dict[Term, Claim] = {}
        for call, (result, bits) in transcript.answers.items():
            head, operands = call.head, [self.latest.get(arg) for arg in call.args]
            args = [c.before if c else arg for c, arg in zip(operands, call.args, strict=True)]
            written = Written(head, tuple(args), bits, name)
            if other and (partner := other.ops.get(call)):
                title = f"a {name_of(head)} of the {name} against its partner"
                argue = partial(_against, partner.claim, operands, partner.operands)
            else:
                title = f"a {name_of(head)} of the {name}"
                argue = partial(_against, lemmas.built(*call, result, bits), operands, [])
            claim = Claim(title, written, result, argue)
            self.ops[call] = WrittenOp(claim, operands)
            if result.args:
                self.latest[result] = claim
        hints = [lemmas.at(*asked, result) for asked, result in transcript.moved.items()]
        hints += map(lemmas.unfolding, transcript.unfolded)
        self.claims = [op.claim for op in self.ops.values()] + list(filter(None, hints))

    def written(self, term: Term) -> Term:
        return self.latest[term].before if term in self.latest else term


def _against(
    partner: Claim | None, own: list[Claim | None], others: list[Claim | None], claim: Claim
) -> list[Obligation]:
    if not partner and not any(own):
        return []  # the op is its term, argument for argument
    obligation = Obligation(claim, partner)
    obligation.pair(partner.before if partner else claim.after, claim.before)
    for operands in (own, others):
        obligation.use_on_arguments(claim.before, operands)
    return [obligation]

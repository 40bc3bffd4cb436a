"""With a fault put into the simplifier or the kernel, a wrong merge is proved but not certified."""

import pytest
from concat_kernels import Kernel

from verifier.ir.types import I32
from verifier.prover.kernel import arrays, heads
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import constant, poison
from verifier.prover.kernel.theorems import NO_FACTS, Refines, Step
from verifier.prover.tactics.memref_elements import Elements

STORES_ALL = Kernel(stored_rows="%all")


def takes_poison_for_the_padding(monkeypatch):
    simplified = Space._simplified

    def wrong(space, head, args):
        if isinstance(head, heads.Select) and args[2] is poison(I32):
            return space.select(*args[:2], constant(1, I32))
        return simplified(space, head, args)

    monkeypatch.setattr(Space, "_simplified", wrong)


def needs_no_theorem_on_values(monkeypatch):
    def by_parts(space, a, b, theorems):
        return Refines(Step.BY_PARTS, a, b, theorems, NO_FACTS)

    monkeypatch.setattr(Elements, "_parts", lambda *_: [])
    monkeypatch.setattr(arrays, "by_parts", by_parts)


@pytest.mark.parametrize("fault", [takes_poison_for_the_padding, needs_no_theorem_on_values])
def test_a_wrong_proof_is_not_certified(verify_pair, monkeypatch, fault):
    pair = STORES_ALL.unmerged(), STORES_ALL.merged()
    assert verify_pair(*pair)["verdict"] == "refuted"
    fault(monkeypatch)
    assert verify_pair(*pair)["verdict"] == "proved"
    (run,) = verify_pair(*pair, "--certify")["passes"]
    assert not run.get("certified")

"""What a proof must cover: the after has the outputs of the before, and takes no new risk."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from verifier.prover.kernel.terms import Term
from verifier.prover.kernel.theorems import Refines
from verifier.prover.symbolic.functions import Execution
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.tactics.congruence import classes
from verifier.prover.tactics.hazards import Cover
from verifier.prover.tactics.search import OutOfFuelError, Search

TOO_MANY_WAYS = "the two sides differ in too many ways to search"


class Gap(NamedTuple):
    """Two outputs that were not matched, or a hazard of the after alone."""

    doubt: str = TOO_MANY_WAYS
    old: Term | None = None
    new: Term | None = None


def goals(
    search: Search, new: Execution, harmless: Callable[[Hazard], Refines | None] | None = None
) -> Iterator[Refines | Gap]:
    """For each output and each hazard that only the after has: its theorem, or why it has none."""
    kernel = search.kernel
    olds, news = kernel.before.observed, kernel.after.observed
    hazards = {each.term: each for each in new.hazards if each.term not in kernel.axioms}.values()
    is_plain = not hazards and all(a is b for a, b in zip(olds, news, strict=True))
    leaders = {} if is_plain else classes(kernel.before, kernel.after)
    kernel.accept_classes(leaders)
    names = ["global memory", "shared or tensor memory", *["a returned value"] * len(olds)]
    if kernel.before.hides_stops:
        names[len(olds) - 1] = "the op that ends the program"
    harmless, gap = harmless or Cover(search, leaders).theorem, Gap()
    try:
        for name, a, b in zip(names, olds, news, strict=False):
            gap = Gap(f"{name} could not be shown to end up the same", a, b)
            yield search.refines(a, b) or gap
        for hazard in hazards:
            gap = Gap(hazard.risk.value, None, hazard.term)
            yield harmless(hazard) or gap
    except OutOfFuelError:
        yield gap._replace(doubt=TOO_MANY_WAYS) if gap.old else gap

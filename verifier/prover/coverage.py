"""Shows that the after takes no risk that the before did not take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from verifier.prover.equality import NO_FACTS, Equality, viewed
from verifier.semantics.functions import Behaviour
from verifier.semantics.hazards import Hazard, Risk
from verifier.semantics.terms import TRUE, Kind, Term, signed_value


def uncovered(equality: Equality, old: Behaviour, new: Behaviour) -> Iterator[Risk]:
    """The risk of each hazard of the after that no hazard of the before stands for."""
    known = set(old.hazards)
    news = [h for h in new.hazards if h not in known and not _surely_ends(h, new)]
    if not news:
        return
    partners = equality.partners({hazard.term for hazard in news})
    olds: dict[object, list[Hazard]] = defaultdict(list)
    places: dict[tuple[object, Term], int] = {}
    for hazard in dict.fromkeys(old.hazards):
        sort = _sort(hazard)
        places.setdefault((sort, hazard.term), len(olds[sort]))
        olds[sort].append(hazard)
    expected: dict[object, int] = defaultdict(int)
    for hazard in dict.fromkeys(news):
        sort = _sort(hazard)
        start = places.get((sort, partners.get(hazard.term, hazard.term)), expected[sort])
        place = _find(equality, olds[sort], start, hazard)
        if place is not None:
            expected[sort] = place + 1
        elif not (hazard.risk is Risk.PROMISE and equality.equal(TRUE, hazard.term)):
            yield hazard.risk


def _sort(hazard: Hazard) -> object:
    is_condition = hazard.risk in (Risk.PROMISE, Risk.HANG)
    return hazard.risk, None if is_condition else viewed(hazard.term).head


def _surely_ends(hazard: Hazard, behaviour: Behaviour) -> bool:
    if hazard.term.head.kind is not Kind.COUNTER or behaviour.counters_may_wrap:
        return False
    step = hazard.term.args[2]
    return hazard.risk is Risk.HANG and step.head.kind is Kind.CONSTANT and signed_value(step) > 0


def _find(equality: Equality, olds: Sequence[Hazard], start: int, new: Hazard) -> int | None:
    """Passes keep the order of most ops, so the search begins at `start`."""
    for offset in range(len(olds)):
        if _covers(equality, olds[place := (start + offset) % len(olds)], new):
            return place
    return None


def _covers(equality: Equality, old: Hazard, new: Hazard) -> bool:
    controls = dict(new.controls)
    for level, control in old.controls:
        if level not in controls or not equality.equal(control, controls[level]):
            return False
    if not equality.equal(old.term, new.term) and not (
        new.guard is not TRUE
        and equality.equal(old.term, new.term, equality.given(NO_FACTS, new.guard, True))
    ):
        return False
    return equality.equal(old.guard, new.guard) or equality.equal(
        old.guard, equality.terms.either(old.guard, new.guard)
    )

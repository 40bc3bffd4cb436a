"""What a proof must cover: the after has the outputs of the before, and takes no new risk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from verifier.prover.equality import Equality, OutOfFuelError, viewed
from verifier.prover.facts import NO_FACTS, given, outside
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import (
    TRUE,
    Term,
    poison,
    signed_value,
)
from verifier.prover.symbolic.functions import Behaviour
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.tactics.accesses import with_other

_TOO_MANY_WAYS = "the two sides differ in too many ways to search"
# The term of such a hazard is a condition, and nothing goes wrong where it holds.
_CONDITIONS = (Risk.UNDEFINED, Risk.OVERRUN, Risk.BACKWARD)


class Gap(NamedTuple):
    """Two outputs that were not matched, or a hazard of the after alone."""

    doubt: str = _TOO_MANY_WAYS
    old: Term | None = None
    new: Term | None = None


def gaps(equality: Equality, old: Behaviour, new: Behaviour) -> Iterator[Gap]:
    """What keeps the after from being proved to refine the before."""
    names = ["global memory", "shared or tensor memory", *["a returned value"] * len(old.observed)]
    for name, first, second in zip(names, old.observed, new.observed, strict=False):
        try:
            if not equality.equal(first, second):
                yield Gap(f"{name} could not be shown to end up the same", first, second)
        except OutOfFuelError:
            yield Gap(_TOO_MANY_WAYS, first, second)
            return
    for hazard in _uncovered(equality, old, new):
        yield Gap(hazard.risk.value, None, hazard.term)


def _uncovered(equality: Equality, old: Behaviour, new: Behaviour) -> Iterator[Hazard]:
    """The hazards of the after for which no hazard of the before could be shown to stand."""
    key_of = equality.code.key_of
    known = set(map(key_of, old.hazards))
    news = [h for h in new.hazards if key_of(h) not in known and not _surely_ends(h, new)]
    if not news:
        return
    partners = _partners(equality, {hazard.term for hazard in news})
    olds: dict[object, list[Hazard]] = defaultdict(list)
    places: dict[tuple[object, Term], int] = {}
    for hazard in dict.fromkeys(old.hazards):
        sort = _sort(hazard)
        places.setdefault((sort, hazard.term), len(olds[sort]))
        olds[sort].append(hazard)
    expected: dict[object, int] = defaultdict(int)

    def is_covered(hazard: Hazard) -> bool:
        if hazard.risk in _CONDITIONS:
            return equality.equal(TRUE, hazard.term)
        sort = _sort(hazard)
        shown = partners.get(hazard.term)
        place = places.get((sort, viewed(shown[0]))) if shown else None
        if not (
            shown and place is not None and _covers(equality, olds[sort][place], hazard, shown)
        ):
            start = places.get((sort, hazard.term), expected[sort])
            place = _find(equality, olds[sort], start, hazard)
        if place is None:
            return hazard.risk is Risk.PROMISE and equality.equal(TRUE, hazard.term)
        expected[sort] = place + 1
        return True

    for hazard in dict.fromkeys(news):
        try:
            if not is_covered(hazard):
                yield hazard
        except OutOfFuelError:
            yield hazard
            return


def _partners(equality: Equality, news: set[Term]) -> dict[Term, tuple[Term, Term]]:
    """For each of `news`, a pair that is proved and whose second shows every element of it."""
    return {
        source: (a, b)
        for a, b in equality.proved_pairs()
        if (source := viewed(b)) in news and b.bits.bit_count() == source.bits.bit_count()
    }


def _sort(hazard: Hazard) -> object:
    is_condition = hazard.risk in (Risk.PROMISE, Risk.HANG)
    return hazard.risk, None if is_condition else viewed(hazard.term).head


def _surely_ends(hazard: Hazard, behaviour: Behaviour) -> bool:
    if not isinstance(hazard.term.head, heads.Counter) or behaviour.counters_may_wrap:
        return False
    step = hazard.term.args[2]
    return (
        hazard.risk is Risk.HANG
        and isinstance(step.head, heads.Constant)
        and signed_value(step) > 0
    )


def _find(equality: Equality, olds: Sequence[Hazard], start: int, new: Hazard) -> int | None:
    """Passes keep the order of most ops, so the search begins at `start`."""
    for offset in range(len(olds)):
        old = olds[place := (start + offset) % len(olds)]
        if _covers(equality, old, new, (old.term, new.term)):
            return place
    return None


def _covers(equality: Equality, old: Hazard, new: Hazard, terms: tuple[Term, Term]) -> bool:
    """`terms` are those of the two hazards, or views of them."""

    def equal_where_run(a: Term, b: Term, level: int | None = None) -> bool:
        if equality.equal(a, b):
            return True
        facts = given(equality.terms, new.guard)
        if level is not None:
            facts = outside(level, facts) if level >= 0 else NO_FACTS
        return bool(facts) and equality.equal(a, b, facts)

    controls = dict(new.controls)
    for level, control in old.controls:
        if level not in controls or not equal_where_run(control, controls[level], level):
            return False
    # Two loads are equal only if the second reads no lane that the first does not.
    if isinstance(old.term.head, heads.Load):
        if equality.equal(*terms):
            return True
        lanes_read = with_other(equality.terms, old.term, poison(old.term.head.type))
        return equality.equal(lanes_read, new.term)
    return equal_where_run(*terms) and (
        equality.equal(old.guard, new.guard)
        or equality.equal(old.guard, equality.terms.either(old.guard, new.guard))
    )

"""Recognises a `value-changed` finding in a baseline whose entries name no inputs.

Such an entry's fingerprint has the ops that the report showed, and those depend on the witness that
the search happened to find. So each choice of ops that a report could show is tried. The rest of
the fingerprint, which is every effect that the pass changed, still has to agree.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import islice, product

from verifier.core.findings import Finding
from verifier.driver.baseline.fingerprints import SnapshotDigests, digests_of, fingerprinter

_MOST_GUESSES = 1_000_000


def stored_fingerprint(finding: Finding, stored: Container[str]) -> str | None:
    """The one of `stored` that stands for `finding`, if any."""
    sides = digests_of(finding)
    guesses = _choices(*sides) if len(sides) == 2 else ()
    fingerprints = map(fingerprinter(finding), islice(guesses, _MOST_GUESSES))
    return next((key for key in fingerprints if key in stored), None)


def _choices(after: SnapshotDigests, before: SnapshotDigests) -> Iterator[Sequence[str | None]]:
    """Each list of ops that a report could show. Ops that only one side has come first."""
    pairs = (after, before), (before, after)
    ops = [list(side.meanings) for side, _ in pairs]
    effects = [_ends(side) for side, _ in pairs]
    own_ops = [_unlike(ops[n], *pair) for n, pair in enumerate(pairs)]
    own_effects = [_unlike(effects[n], *pair) for n, pair in enumerate(pairs)]
    yield from product(ops[0])
    yield from _refutations(own_ops, own_effects)
    yield from product(*ops)  # values that a proof could not match
    yield from _refutations(own_ops, effects)
    yield from _refutations([own_ops[0], ops[1]], effects)
    yield from _refutations(ops, effects)


def _refutations(starts: list[list[str]], ends: list[list[str]]) -> Iterator[Sequence[str | None]]:
    """The lists that a refutation shows: each side's first differing op, and then its effect."""
    for new_end, old_end in product(ends[0], [*ends[1], None]):
        for new, old in product([*starts[0], None], [*starts[1], None]):
            yield [op for op in (new or new_end, old, new and new_end, old_end) if op]


def _ends(side: SnapshotDigests) -> list[str]:
    """The ops at which a difference can show: effects, and for a missing effect its function."""
    values = set(side.values.values())
    return [op for op, key in side.meanings.items() if key in side.effects or key not in values]


def _unlike(ops: list[str], side: SnapshotDigests, other: SnapshotDigests) -> list[str]:
    shared = set(other.meanings.values())
    return [op for op in ops if side.meanings[op] not in shared]

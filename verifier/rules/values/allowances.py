"""What a pass may assume, and whether its values must be decided, by the roles that it has."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.targets import Role, roles_of

_EVERY_PASS = None
# The roles that are granted each assumption. A pair has no role.
GRANTED_TO: dict[Assumption, Role | None] = {
    Assumption.DISTINCT_POINTERS: Role.SCHEDULER | Role.PLACES_WAITS,
    Assumption.DISJOINT_STORES: _EVERY_PASS,
    Assumption.NO_SKIPPED_COPIES: _EVERY_PASS,
    Assumption.CLUSTER_PHASES: Role.INSERTS_BARRIERS,
    Assumption.NO_INDEX_OVERFLOW: (
        Role.SPLITS_POINTERS
        | Role.DERIVES_LOOP_BOUNDS
        | Role.SCHEDULER
        | Role.PLACES_WAITS
        | Role.LOWERING
    ),
    Assumption.NONNEGATIVE_ARGUMENTS: _EVERY_PASS,
    Assumption.HARMLESS_DIVISION: Role.SCHEDULER,
    Assumption.HARMLESS_GATHER: _EVERY_PASS,
    Assumption.HARMLESS_HINTS: Role.SCHEDULER,
    Assumption.NO_DOT_OVERFLOW: _EVERY_PASS,
    Assumption.REGROUPED_FLOATS: _EVERY_PASS,
    Assumption.APPROXIMATE_DIVISION: _EVERY_PASS,
    Assumption.FOLDED_FUNCTIONS: _EVERY_PASS,
    Assumption.SCALED_IN_16_BITS: _EVERY_PASS,
    Assumption.SOME_NUMBER: _EVERY_PASS,
    Assumption.ASSOCIATIVE_COMBINERS: _EVERY_PASS,
    Assumption.ELEMENTWISE_CODE: _EVERY_PASS,
    Assumption.SNAPSHOT_TENSORS: _EVERY_PASS,
    Assumption.PLAIN_DESCRIPTORS: _EVERY_PASS,
}


class Allowance(NamedTuple):
    """What the check of one rewrite takes for granted.

    A rewrite that `may_stay_open` is `not-covered` when undecided; any other is `unknown`.
    Only one that `narrows_offsets` may apply `no-index-overflow` to the addresses that it computes.
    Only one that `moves_loads` may apply `distinct-pointers` to more than its pending work.
    One that `may_speculate` is not refuted for a division by zero whose result is unused.
    One that `pipelines` may leave no wait for a later pass to add.
    Only one that `places_waits` may leave the wait of a synchronous MMA to the pipeliner.
    """

    granted: frozenset[Assumption]
    may_stay_open: bool = False
    narrows_offsets: bool = False
    changes_values: bool = False
    moves_loads: bool = False
    may_speculate: bool = False
    pipelines: bool = False
    places_waits: bool = False

    def chosen(self, assume: frozenset[Assumption], no_assume: frozenset[Assumption]) -> Allowance:
        """The allowance once the user has granted and withdrawn these."""
        narrows = self.narrows_offsets or Assumption.NO_INDEX_OVERFLOW in assume
        moves = self.moves_loads or Assumption.DISTINCT_POINTERS in assume
        granted = (self.granted | assume) - no_assume
        harmless = Assumption.HARMLESS_DIVISION
        speculates = (self.may_speculate or harmless in assume) and harmless not in no_assume
        return self._replace(
            granted=granted, narrows_offsets=narrows, moves_loads=moves, may_speculate=speculates
        )


def _allowance(roles: Role, may_stay_open: bool) -> Allowance:
    granted = frozenset(a for a, to in GRANTED_TO.items() if to is _EVERY_PASS or to & roles)
    has = (role in roles for role in (Role.SPLITS_POINTERS, Role.SANITIZER, Role.SCHEDULER))
    allowance = Allowance(granted, may_stay_open, *has)
    return allowance._replace(
        may_speculate=may_stay_open,
        pipelines=Role.PIPELINES in roles,
        places_waits=bool(roles & (Role.SCHEDULER | Role.PLACES_WAITS)),
    )


PAIR = _allowance(Role(0), may_stay_open=False)
LOWERED_PAIR = _allowance(Role.LOWERING, may_stay_open=False)
# A kernel's `.ttir` against its `.ttgir`: a scheduler and the pointer passes may lie between.
WHOLE_STAGE = _allowance(Role.SCHEDULER | Role.SPLITS_POINTERS | Role.PIPELINES, may_stay_open=True)


def allowance_of(pass_name: str | None) -> Allowance:
    """The allowance of a pass, or with no name that of a `--before` and `--after` pair."""
    if pass_name is None:
        return PAIR
    roles = roles_of(pass_name)
    return _allowance(roles, may_stay_open=Role.LAYOUT not in roles)

"""What a pass may assume, and whether its values must be decided, by the roles that it has."""

from __future__ import annotations

from typing import NamedTuple

from verifier.targets import Role, roles_of

_DERIVES_SIZES = Role.SPLITS_POINTERS | Role.DERIVES_LOOP_BOUNDS | Role.SCHEDULER


class Allowance(NamedTuple):
    """What the check of one rewrite takes for granted.

    A rewrite that `may_stay_open` is `not-covered` when undecided; any other is `unknown`. With
    `exact_offsets`, a proof may take address offsets not to wrap. With `modest_sizes`, a witness
    may not have scalars or buffers so large that offsets or derived loop bounds would.
    """

    may_stay_open: bool = False
    distinct_pointers: bool = False
    exact_offsets: bool = False
    modest_sizes: bool = False
    changes_values: bool = False


PAIR = Allowance()
# A kernel's `.ttir` against its `.ttgir`: a scheduler and the pointer passes may lie between.
WHOLE_STAGE = Allowance(
    may_stay_open=True, distinct_pointers=True, exact_offsets=True, modest_sizes=True
)


def allowance_of(pass_name: str | None) -> Allowance:
    """The allowance of a pass, or with no name that of a `--before` and `--after` pair."""
    if pass_name is None:
        return PAIR
    roles = roles_of(pass_name)
    return Allowance(
        may_stay_open=Role.LAYOUT not in roles,
        distinct_pointers=Role.SCHEDULER in roles,
        exact_offsets=Role.SPLITS_POINTERS in roles,
        modest_sizes=bool(roles & _DERIVES_SIZES),
        changes_values=Role.SANITIZER in roles,
    )

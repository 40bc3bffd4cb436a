"""The one table of what each pass may assume, and of whether its values must be decided."""

from __future__ import annotations

from typing import NamedTuple

from verifier.grammar.logs.runs import is_layout_pass

# They move loads past stores by design.
_SCHEDULERS = (
    "pipeline",
    "schedule-loops",
    "prefetch",
    "pingpong",
    "reorder-instructions",
    "move-up-prologue-loads",
    "warp-specialization",
    "partition-loops",
    "lower-aref",
)
# They split addresses into a base and an offset, and narrow the offset.
_POINTER_PASSES = ("canonicalize-pointers", "convert-buffer-ops", "optimize-buffer-op-ptr")
# They derive new bounds for loops.
_LOOP_PASSES = ("fuse-nested-loops", "loop-unroll")
_SANITIZERS = "-sanitizer"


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
    """A pair's rewrite has no name."""
    if pass_name is None:
        return PAIR
    return Allowance(
        may_stay_open=not is_layout_pass(pass_name),
        distinct_pointers=pass_name.endswith(_SCHEDULERS),
        exact_offsets=pass_name.endswith(_POINTER_PASSES),
        modest_sizes=pass_name.endswith(_POINTER_PASSES + _LOOP_PASSES + _SCHEDULERS),
        changes_values=pass_name.endswith(_SANITIZERS),
    )

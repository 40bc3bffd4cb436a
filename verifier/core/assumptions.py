"""What a proof may take for granted about a kernel's inputs and about float rounding.

`rules/values/allowances.py` says which pass has which. A report prints those that a proof used.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum

# In bits. `no-index-overflow` says nothing of a narrower type, in which a kernel may mean to wrap.
NARROWEST_INDEX = 32
# A pass derives bounds with small constants. So small inputs do not overflow, and the assumption
# that none does can be met.
LARGEST_OFFSET = 2**20


class Assumption(StrEnum):
    """The value is the name that `--assume` and `--no-assume` take."""

    DISTINCT_POINTERS = "distinct-pointers"
    DISJOINT_STORES = "disjoint-stores"
    NO_SKIPPED_COPIES = "no-skipped-copies"
    CLUSTER_PHASES = "cluster-phases"
    NO_INDEX_OVERFLOW = "no-index-overflow"
    NONNEGATIVE_ARGUMENTS = "nonnegative-arguments"
    HARMLESS_DIVISION = "harmless-division"
    HARMLESS_GATHER = "harmless-gather"
    HARMLESS_HINTS = "harmless-hints"
    NO_DOT_OVERFLOW = "no-dot-overflow"
    REGROUPED_FLOATS = "regrouped-floats"
    APPROXIMATE_DIVISION = "approximate-division"
    FOLDED_FUNCTIONS = "folded-functions"
    SCALED_IN_16_BITS = "scaled-in-16-bits"
    SOME_NUMBER = "some-number"
    ASSOCIATIVE_COMBINERS = "associative-combiners"
    ELEMENTWISE_CODE = "elementwise-code"
    SNAPSHOT_TENSORS = "snapshot-tensors"
    PLAIN_DESCRIPTORS = "plain-descriptors"

    @property
    def statement(self) -> str:
        return _STATEMENTS[self]


_STATEMENTS = {
    Assumption.DISTINCT_POINTERS: "distinct pointer arguments do not overlap",
    Assumption.DISJOINT_STORES: "asynchronous stores that are in flight together do not overlap",
    Assumption.NO_SKIPPED_COPIES: (
        "no mask turns off all of a warp's lanes in an instruction that a wait counts"
    ),
    Assumption.CLUSTER_PHASES: (
        "in a cluster, the kernel's own waits on mbarriers have the right phases and counts"
    ),
    Assumption.NO_INDEX_OVERFLOW: (
        "offsets, conditions of waits and arithmetic on loop counters and bounds do not overflow"
    ),
    Assumption.NONNEGATIVE_ARGUMENTS: "integer arguments are not negative",
    Assumption.HARMLESS_DIVISION: "an integer division by zero is harmless if its result is unused",
    Assumption.HARMLESS_GATHER: "a gather's index out of range is harmless if its result is unused",
    Assumption.HARMLESS_HINTS: "a false hint on an op is harmless if the op's result is unused",
    Assumption.NO_DOT_OVERFLOW: "integer dots do not overflow their accumulators",
    Assumption.REGROUPED_FLOATS: "float reductions, scans and dots may regroup, and products fuse",
    Assumption.APPROXIMATE_DIVISION: "a float division may be approximate",
    Assumption.FOLDED_FUNCTIONS: (
        "a library function or a float division of constants may become its correctly rounded value"
    ),
    Assumption.SCALED_IN_16_BITS: "a scaled dot may round its scales and scaled factors to 16 bits",
    Assumption.SOME_NUMBER: "no maximum or minimum is taken over NaNs alone",
    Assumption.ASSOCIATIVE_COMBINERS: (
        "the combiner of a reduction or scan is associative, and a reduction's commutative"
    ),
    Assumption.ELEMENTWISE_CODE: (
        "inline assembly, unknown ops, impure calls and packed maps act alike in any thread or pack"
    ),
    Assumption.SNAPSHOT_TENSORS: (
        "to_tensor takes a snapshot of a buffer, which later writes leave alone"
    ),
    Assumption.PLAIN_DESCRIPTORS: (
        "a descriptor argument asks for no NaN padding or tf32 rounding that its fields leave out"
    ),
}


class Assumptions:
    """The assumptions that one pass run is granted, and those that its checks have used."""

    def __init__(self, granted: Iterable[Assumption] = ()) -> None:
        self.granted = frozenset(granted)
        self._used: set[tuple[Assumption, str]] = set()

    def allows(self, assumption: Assumption) -> bool:
        return assumption in self.granted

    def use(self, assumption: Assumption, detail: str = "") -> None:
        """`detail` stands for the general statement, as in "%M is not negative"."""
        self._used.add((assumption, detail or assumption.statement))

    def has_used(self, assumption: Assumption) -> bool:
        return any(used is assumption for used, _ in self._used)

    @property
    def lacking(self) -> list[Assumption]:
        """The assumptions that were used and not granted. A run that has any is not proved."""
        return sorted({assumption for assumption, _ in self._used} - self.granted)

    @property
    def printed(self) -> tuple[str, ...]:
        return tuple(f"{assumption}: {detail}" for assumption, detail in sorted(self._used))

"""The names and pages of the rules on merged buffers. `diagnosis` gives their findings."""

from verifier.rules.registry import rule

VALUES = "concat-values"
FILL_DROPPED = "concat-fill-dropped"
FILL_WIPES_COPY = "concat-fill-wipes-copy"
PADDING_DIFFERS = "concat-padding-differs"
COPY_DIFFERS = "concat-copy-differs"
UNDEFINED = "concat-undefined"
TARGET = "concat-target"
ADVICE = "concat-advice"


@rule(VALUES)
class _Values:
    """A rewrite of memref and tensor IR keeps the bits of every observable element.

    What can be observed is the final contents of the memref arguments, and the results. The claim
    is for all arguments, all memory and all trip counts on which the before is defined. The after
    may put a value where the before has poison, but not the reverse.

    A refutation comes under this name only if no fill or copy is to blame. `unknown` means that the
    two sides could not be matched, and that no replay showed a difference. The usual cause is an op
    that is not modelled: it must be the same on both sides, and see the same values.
    """


@rule(FILL_DROPPED)
class _FillDropped:
    """A fill is dropped only if none of its padding is read.

    A new alloc holds poison, not zero. The finding gives the arguments for which an element that no
    copy covers reaches an output, directly or through arithmetic, a reduction, a matmul or a loop.

    Keep the fill. If it is guarded, make the guard true whenever the copies leave a gap.
    """


@rule(FILL_WIPES_COPY)
class _FillWipesCopy:
    """No fill runs after a copy whose elements are still to be read.

    Two buffers can each be filled just before their own copy. Once they are one buffer, the second
    fill overwrites the first copy.

    Keep only the fill that precedes all copies, or move the one that is kept above them.
    """


@rule(PADDING_DIFFERS)
class _PaddingDiffers:
    """Padding that is read keeps its value.

    Bits are compared, so `0.0` and `-0.0` are different paddings.

    Leave the buffers apart, or fill each part of the shared buffer with its own value.
    """


@rule(COPY_DIFFERS)
class _CopyDiffers:
    """Each element that is read comes from the same copy of the same memory.

    In one buffer, copies that overlap hide each other, and the part of a copy that the concat cut
    off shows. A copy that was shortened, shifted, or moved past a store or a `to_tensor` is
    reported here too.

    Merge only if the source's copies lie inside the inserted box, the dest's lie outside it, and
    all of them come before the `to_tensor` that reads them.
    """


@rule(UNDEFINED)
class _Undefined:
    """The after is defined wherever the before is.

    Each subview and slice must lie in its parent, with no negative size; both sides of a copy must
    have one shape; and no size or condition may be poison. The before is assumed to keep to
    these rules. An argument of unknown size may end where the before's accesses do, so the after
    may not read beyond them.

    Clamp the size that the finding names, as the before does.
    """

"""What a proof may take for granted. A report names each one that was used."""

REGROUPING = "float reductions, scans and dots may regroup"
SOME_NUMBER = "no maximum or minimum is taken over NaNs alone"
APPROXIMATE_DIVISION = "a float division may be approximate"
NO_OFFSET_OVERFLOW = "address offsets do not overflow"
BUFFER_OFFSETS = "the offsets of buffer ops are not negative and stay under 2 GiB"
DISJOINT_ARGUMENTS = "distinct pointer arguments do not overlap"

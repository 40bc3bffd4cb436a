"""Sizes past which an input is refused. Each is far above what real kernels reach."""

SNAPSHOT_CHARACTERS = 64 * 2**20
LOWERED_CHARACTERS = 256 * 2**20  # each line of a struct repeats its type, and 100 MB do occur
LINE_CHARACTERS = 4 * 2**20
TRACE_LINE_CHARACTERS = 128 * 2**20  # it holds every stage of a compile
REGION_NESTING = 200
BRACKET_NESTING = 100
RANK = 32
TENSOR_ELEMENTS = 2**40
ALIAS_CHARACTERS = 4 * 2**20
RESULTS_OF_ONE_OP = 100_000
EXPANSION = 500
FREE_EXPANSION = 2**29  # xz and zstd pack a log that repeats a compile at thousands to 1
REPLAY_BYTES = 2**30
RLIMIT = 2**32 - 1  # Z3 takes an unsigned int

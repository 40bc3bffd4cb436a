"""What an op does to values. The prover and the replay each have one case for each meaning.

A case reads the op's operands by role, so ops of one meaning name theirs alike.
"""

from enum import Enum, auto


class Meaning(Enum):
    CONSTANT = auto()
    POISON = auto()
    RANGE = auto()
    GRID = auto()  # a program id or the grid's size
    ELEMENTWISE = auto()  # detail: a ScalarOp, or a function from attributes to one
    SELECT = auto()
    ADD_POINTER = auto()
    IDENTITY = auto()  # each result is its operand, re-encoded at most
    VIEW = auto()  # detail: a function from the form to an index map for each result
    JOIN = auto()
    CAT = auto()
    REDUCE = auto()
    SCAN = auto()
    MAP = auto()
    GATHER = auto()
    HISTOGRAM = auto()
    UNPACK_FP4 = auto()
    DOT = auto()  # `a` and `b` may be buffers; `c` may be one too, and is then updated in place
    ASSUME = auto()

    LOAD = auto()  # of `ptr`, plus `offsets` if there are any
    STORE = auto()
    ATOMIC_RMW = auto()
    ATOMIC_CAS = auto()
    MAKE_DESCRIPTOR = auto()
    DESCRIPTOR_LOAD = auto()  # of a block at `indices`, or of `rows` from `column` on
    DESCRIPTOR_STORE = auto()

    LOCAL_ALLOC = auto()
    LOCAL_LOAD = auto()
    LOCAL_STORE = auto()
    LOCAL_DEALLOC = auto()
    BUFFER_VIEW = auto()  # detail: as for VIEW
    BUFFER_SLICE = auto()
    COPY_TO_LOCAL = auto()
    FENCE = auto()  # orders accesses and changes no value: a pass may add one, but not drop one

    FUNCTION = auto()
    CALL = auto()
    FOR = auto()
    WHILE = auto()
    IF = auto()
    INLINE_REGION = auto()
    WARP_SPECIALIZE = auto()
    YIELD = auto()  # ends a region or a function
    CONDITION = auto()
    BRANCH = auto()

    __hash__ = object.__hash__  # `Enum` hashes in Python, and meanings are looked up for every op


# These hand their operands on, to a region or as results, and compute nothing from their elements.
FORWARDING = frozenset(
    Meaning[name]
    for name in (
        "IDENTITY", "FOR", "WHILE", "IF", "INLINE_REGION", "YIELD", "CONDITION", "BRANCH", "CALL",
        "WARP_SPECIALIZE",
    )
)  # fmt: skip

"""The pages of the lowering's rules. The check itself is loaded only for a lowered snapshot."""

from __future__ import annotations

from verifier.rules.lowering.faults import ADDRESS_RULE, ELEMENT_RULE, RACE_RULE, VECTOR_RULE
from verifier.rules.registry import rule


@rule(ELEMENT_RULE)
class WrongElement:
    """After the lowering to LLVM, each register holds the element that its layout names.

    The code of each op is run for all threads, with every byte of data as a label. This covers
    conversions, views, ranges, accesses to shared and global memory, reductions, scans, gathers,
    histograms, calls and branches. An elementwise op must compute each register from the same
    register of its operands. Where its code reuses one result for several registers, those
    elements must be equal on every input.

    The finding names the thread, the register, what it got and what it should have got, and the
    instruction that brought it there. This is a bug of the compiler. Another layout for the op, or
    another release, usually avoids it. `layoutcheck reduce` cuts it down to that op.
    """


@rule(VECTOR_RULE)
class VectorWidth:
    """A load, store or atomic takes several elements at once only where that is the same access.

    The lowered code uses the pointer and the mask of a vector's first element for all of it. So on
    every input the mask must be constant over the vector, and where it is on, the addresses must be
    consecutive and the first aligned to the vector. Buffer accesses need no alignment.

    The width comes from Triton's axis analysis, which is wrong for some signed divisions and
    remainders. A proof that needs an argument not to be negative says so; see
    `nonnegative-arguments`. To avoid the fault, compute the offsets from unsigned values.
    """


@rule(ADDRESS_RULE)
class BadAddress:
    """Each access to shared memory in the lowered code is aligned, and stays inside its allocation.

    That is the buffer for a load or a store, the op's scratch for a conversion, a reduction or a
    scan, and the call's part for a callee. Up to Triton 3.8 the IR gives scratch no size, so it may
    reach up to `ttg.shared`, but not over a byte that a buffer still holds.

    A misaligned access stops the kernel on NVIDIA's GPUs. With a padded layout, make each pad a
    multiple of the vector's size.
    """


@rule(RACE_RULE)
class Race:
    """In the lowered code, a barrier orders two threads' accesses to one byte, unless both read.

    This holds within an op, and across ops, loops and calls. Threads of one warp need only a warp
    barrier, and on AMD none. Threads may store copies of one element to one byte, and a thread may
    read a byte that it wrote itself.

    The finding names both threads, the byte and both instructions. Every path through the branches
    counts, as it does for Triton's own analysis. `tl.debug_barrier()` between the ops avoids it.
    """

"""The bugs of Triton 3.9.0 that `layoutcheck hunt` found. Each has a kernel in corpus/hunted/."""

from collections.abc import Callable

from verifier.targets.known_bugs import signs
from verifier.targets.known_bugs.bug import NEWEST_RELEASE, Evidence, KnownBug
from verifier.targets.known_bugs.signs import all_of, says, shows

_ONE_CTA = "launch with `num_ctas=1`"
_UNSPECIALISED = "leave out `warp_specialize=True`"
_ONE_STAGE = "give that loop `num_stages=1`"
_FAILS = "the compile fails"
_LOWERING = "-to-llvm"
_FRONT_END = "none: the front end"
_ELEMENT, _VALUES = "lowering-wrong-element", "value-changed"


def _bug(
    name: str,
    what: str,
    pass_name: str,
    first: str,
    workaround: str,
    *,
    rule: str = "",
    sign: Callable[[Evidence], bool] | None = None,
    complaint: str = "",
    upstream: str = "",
    confirmed: str = "",
    other_passes: tuple[str, ...] = (),
    other_rules: tuple[str, ...] = (),
) -> KnownBug:
    return KnownBug(
        name,
        what,
        pass_name,
        first,
        NEWEST_RELEASE,
        workaround,
        upstream,
        (rule, *other_rules) if rule else (),
        sign,
        f"corpus/hunted/{name}.log.gz",
        needs_no_pass=pass_name == _FRONT_END,
        complaint=complaint,
        other_passes=other_passes,
        confirmed=confirmed or (_FAILS if complaint else "in the IR"),
    )


HUNTED_BUGS = (
    _bug(
        "volatile-dropped",
        "a volatile load becomes a buffer load that is not volatile",
        "convert-buffer-ops",
        "3.6",
        "read with `tl.atomic_add(pointer, 0)`, or set `AMDGCN_USE_BUFFER_OPS=0`",
        rule=_VALUES,
        sign=all_of(says("volatile"), signs.removes("tt.load", "isVolatile")),
        upstream="PR 11223 keeps other loads volatile",
    ),
    _bug(
        "gather-across-ctas",
        "a gather reads only its own CTA's shared memory, though the source is split over the CTAs"
        " and another CTA has the element",
        _LOWERING,
        "3.4",
        _ONE_CTA,
        rule=_ELEMENT,
        sign=all_of(shows("tt.gather"), signs.has_several_ctas),
        confirmed="on an H100 with the code of 3.6.0 and of 3.9.0: 95 of 256 elements are wrong",
    ),
    _bug(
        "gather-layout-ignores-ctas",
        "with several CTAs, the layout that should keep a gather within a warp does not, so the"
        " pass aborts",
        "optimize-thread-locality",
        "3.4",
        _ONE_CTA,
        complaint="isWarpLocal",
        upstream="issue 11600 has the same assertion, with one CTA",
    ),
    _bug(
        "volatile-prefetched",
        "a volatile load is issued trips ahead, past atomics. On AMD it is issued twice",
        "pipeline",
        "3.4",
        _ONE_STAGE,
        rule=_VALUES,
        sign=all_of(says("volatile"), signs.loop_has_a_volatile_load),
    ),
    _bug(
        "copies-not-written",
        "when each CTA has a copy of a buffer and only part of a tensor, a store fills each copy"
        " with that CTA's part alone",
        _LOWERING,
        "3.8",
        "split the buffer over the CTAs as the tensor is; outside Gluon, launch with `num_ctas=1`",
        rule=_ELEMENT,
        sign=all_of(says("of shared memory gets nothing"), signs.has_several_ctas),
        confirmed="on an H100 with the code of 3.9.0: 109 of 256 elements are wrong",
    ),
    _bug(
        "histogram-of-one-cta",
        "on AMD, a histogram of keys that are split over the CTAs counts only those of its own CTA",
        _LOWERING,
        "3.6",
        "give each CTA all keys",
        rule=_ELEMENT,
        sign=all_of(shows("tt.histogram"), says("adds 0"), signs.has_several_ctas),
    ),
    _bug(
        "tma-row-split",
        "a descriptor's tile is split over the CTAs into rows that are too short for TMA",
        "optimize-descriptor-encoding",
        "3.4",
        _ONE_CTA,
        rule="descriptor-encoding",
        sign=all_of(says("a CTA's row"), signs.has_several_ctas),
        confirmed="on an H100 with the code of 3.6.0 and of 3.9.0: an illegal instruction",
    ),
    _bug(
        "descriptor-reduce-not-lowered",
        "on gfx1250 an atomic through a descriptor is neither turned into pointers, as on other"
        " AMD chips, nor lowered, so the compile fails",
        "optimize-descriptor-encoding",
        "3.8",
        "use `tl.atomic_add` on pointers",
        rule="descriptor-encoding",
        sign=says("it cannot reduce"),
        upstream="PR 10871",
        confirmed=_FAILS,
    ),
    _bug(
        "mma-operand-split",
        "an operand of a `tcgen05` MMA that is computed in registers is given a buffer that is"
        " split over the CTAs otherwise than the MMA needs",
        "accelerate-matmul",
        "3.9",
        _ONE_CTA,
        complaint="tc_gen5_mma.* op (.HS CTASplit along K|expected block basis)",
    ),
    _bug(
        "chained-dots-unscheduled",
        "the schedule for two chained dots gives no place to a pipelined load that feeds neither",
        "pipeline",
        "3.6",
        "use another `num_stages` than 4",
        complaint="Op with invalid cluster|'tt.load' op operation destroyed",
        upstream="issue 9815",
    ),
    _bug(
        "specialisation-gives-up",
        "Hopper's warp specialisation dies of a segmentation fault on some loops; Triton catches"
        " the signal, and says only that the pass failed. Some with loads of both kinds fail a cast"
        " instead",
        "nvgpu-warp-specialization",
        "3.4",
        _UNSPECIALISED,
        complaint="^(SIGSEGV)?$|argument of incompatible type",
        upstream="issue 9728 is another failure of this pass on loads through pointers",
    ),
    _bug(
        "reduce-warps-out-of-order",
        "a reduction aborts if the warp bases along its axis are not in ascending order",
        _LOWERING,
        "3.8",
        "list those bases in ascending order",
        complaint="reducedRegLaneLayout",
    ),
    _bug(
        "wgmma-operand-across-ctas",
        "a tile that is an operand twice, of one product or of two, is split over the CTAs so that"
        " `wgmma` would read another CTA's part; the lowering fails",
        _LOWERING,
        "3.7",
        _ONE_CTA,
        complaint=r"MMAHelpers.h: Assertion `(block == 0'|getReps\(ll, shmemTileInv\))"
        r"|failed to find valid wgmma layout.*CGALayout",
    ),
    _bug(
        "pingpong-counts-scaled-dot",
        "a scaled dot is counted as one of two chained dots, and then not found",
        "block-pingpong",
        "3.8",
        "use another `num_stages` than 4",
        complaint=r"dotOps.size\(\) == 2",
        upstream="PR 11208",
    ),
    _bug(
        "cat-across-ctas",
        "a `can_reorder` concatenation is split over the CTAs though its operands are not, so the"
        " compile fails",
        "convert-triton-to-tritongpu",
        "3.4",
        "leave out `can_reorder=True`",
        rule="cat-moves-element",
        sign=signs.has_several_ctas,
        confirmed=_FAILS,
    ),
    _bug(
        "specialised-operand-overwritten",
        "the partition that issues an asynchronous MMA refills an operand that it loads through"
        " pointers, and does not wait for the last trip's MMA to read it",
        "partition-loops",
        "3.4",
        _UNSPECIALISED,
        rule="async-protocol",
        sign=signs.allocation_overwrites_an_operand,
        other_passes=("assign-stage-phase",),
        upstream="perhaps issue 8311, which has the same mix of loads",
    ),
    _bug(
        "running-total-double-buffered",
        "an accumulator that is read in every trip is given two buffers, though each trip adds to"
        " the last, so the MMA adds to the wrong buffer",
        "insert-tmem-aref",
        "3.7",
        "give the loop `disallow_acc_multi_buffer=True`",
        rule=_VALUES,
        sign=signs.multiplies_an_accumulator,
    ),
    _bug(
        "second-reset-lost",
        "when two dots add to one accumulator that the loop resets, the reset becomes a flag of the"
        " first dot, and the second goes on from the old total",
        "optimize-accumulator-init",
        "3.4",
        "leave out `flatten=True`",
        rule=_VALUES,
        sign=signs.two_dots_share_an_accumulator,
    ),
    _bug(
        "aref-without-consumer",
        "the pass aborts on a flattened, specialised loop that loads a descriptor's tile before its"
        " inner loop and uses it after",
        "insert-aref",
        "3.9",
        "leave out `flatten=True` and `warp_specialize=True`",
        complaint="firstOp && lastOp",
    ),
    _bug(
        "tma-tile-through-if",
        "a descriptor's tile gets a mutable buffer, and the `if` that yields it keeps its immutable"
        " type, so the compile fails. Flattening a loop makes such an `if`",
        "tma-lowering",
        "3.6",
        "leave out `flatten=True`",
        rule="type-mismatch",
        sign=all_of(says("mutable"), shows("scf.yield")),
        confirmed=_FAILS,
    ),
    _bug(
        "while-in-specialised-loop",
        "a `while` inside a specialised loop is split wrongly over the partitions, so the pass"
        " aborts",
        "partition-loops",
        "3.9",
        _UNSPECIALISED,
        complaint="'arith.cmpi' op operation destroyed",
    ),
    _bug(
        "empty-range-unrolled",
        "an unrolled loop with a step above 1 may run though its end is below its start, since"
        " its trips are counted by an unsigned division",
        "triton-loop-unroll",
        "3.4",
        "clamp the end, as in `tl.range(start, max(end, start), step)`",
        rule=_VALUES,
        sign=signs.adds("arith.divui"),
        confirmed="on an H200 with 3.6.0: `range(5, 2, 2)` makes one trip if it is unrolled by 2,"
        " and three if by 4",
    ),
    _bug(
        "reused-operand-refilled",
        "a tile that feeds a `wgmma` and has a second use gets one buffer too few, so a copy"
        " refills it while the `wgmma` still reads it",
        "tritongpu-pipeline",
        "3.4",
        _ONE_STAGE,
        rule="async-protocol",
        sign=all_of(says("may overwrite"), signs.wgmma_operand_has_another_use),
        upstream="PR 7110; PR 8554 fixed it for a tile that only `wgmma`s use",
        confirmed="on an H200 with the code of 3.6.0, a 128x256x64 tile and 8 warps: 20 of 20 runs"
        " are wrong, and none with one stage. With the tile above, none was wrong",
    ),
    _bug(
        "conditional-operand-refilled",
        "a tile that feeds one `tcgen05` MMA, and a second under an `if`, gets one buffer too few,"
        " so a copy refills it before the second reads it",
        "tritongpu-pipeline",
        "3.4",
        _ONE_STAGE,
        rule="async-protocol",
        sign=all_of(says("may read before"), signs.refills_above_a_conditional_mma),
        confirmed="in the IR, also of `chunkwise_fwd_kernel` in fla-core 0.6.2's `log_linear_attn`",
    ),
    _bug(
        "tmem-operand-refilled",
        "in a specialised loop, the wait for an MMA comes after the next trip has refilled its"
        " operand, in tensor memory or in shared memory",
        "tritongpu-pipeline",
        "3.7",
        _UNSPECIALISED,
        rule="async-protocol",
        sign=all_of(signs.allocation_overwrites_an_operand, signs.is_specialised),
    ),
    _bug(
        "tdm-row-split",
        "a descriptor's tile is split over the CTAs, and padded after each CTA's row, though that"
        " row is too short for TDM to pad, so the compile fails",
        "optimize-descriptor-encoding",
        "3.8",
        _ONE_CTA,
        rule="descriptor-encoding",
        sign=all_of(says("takes an interval"), signs.has_several_ctas),
        confirmed=_FAILS,
    ),
    _bug(
        "scale-split-otherwise",
        "the second scale of a scaled dot is split over the CTAs otherwise than its operand needs,"
        " so the pass aborts",
        "accelerate-matmul",
        "3.8",
        _ONE_CTA,
        complaint=r"getCGALayout\(bScale",
    ),
    _bug(
        "wmma-tile-split",
        "a product is split over the CTAs into parts with fewer rows than one `wmma`, so the"
        " lowering fails",
        _LOWERING,
        "3.8",
        _ONE_CTA,
        complaint="failed to divide wmma layout",
    ),
    _bug(
        "accumulator-reset-by-where",
        "the condition of a `tl.where` on an accumulator, which is a tensor, is made the scalar"
        " predicate of a store to tensor memory, so the pass aborts",
        "hoist-tmem-alloc",
        "3.4",
        "multiply by the condition, if the accumulator is finite",
        complaint="argument of incompatible type",
    ),
    _bug(
        "pointer-replaced-in-loop",
        "the scheduler aborts if a loop replaces the pointers of a pipelined load by ones that are"
        " computed outside it. On AMD the pipeliner does",
        "schedule-loops",
        "3.4",
        _ONE_STAGE,
        complaint="Invalid index!",
        other_passes=("tritonamdgpu-pipeline",),
    ),
    _bug(
        "carried-pointers-chosen",
        "a `tl.where` on pointers gives one value where the loop or `if` that yields it expects a"
        " base and an offset, so the compile fails",
        "canonicalize-pointers",
        "3.8",
        "choose between offsets, not between pointers",
        rule="type-mismatch",
        sign=signs.yields_chosen_pointers,
        complaint="expected then yield to report fat ptr",
    ),
    _bug(
        "loop-without-partitions",
        "a loop that was given no partitions is still marked as specialised, so a pass that asks"
        " for them aborts. Which one depends on the loop",
        "hoist-tmem-store",
        "3.8",
        _UNSPECIALISED,
        complaint="kPartitionOutputsAttrName|dyn_cast on a non-existent value|`op' failed",
        other_passes=("assign-stage-phase", "insert-tmem-aref"),
    ),
    _bug(
        "inner-loop-in-all-partitions",
        "the result of an inner loop is read by several partitions in one op, so the pass aborts",
        "lower-aref",
        "3.9",
        _UNSPECIALISED,
        complaint=r"partitionIds.size\(\) == 1",
    ),
    _bug(
        "wait-before-its-barrier",
        "an `if` that reads the accumulator ahead of the MMA gets a wait on a barrier and on"
        " operands that are defined after it, so the compile fails. In a specialised loop,"
        " `insert-tmem-aref` aborts on it",
        "tritongpu-pipeline",
        "3.7",
        _ONE_STAGE,
        complaint=r"operand #\d+ does not dominate this use|tokArg.hasOneUse",
        other_passes=("insert-tmem-aref",),
    ),
    _bug(
        "accumulator-not-carried",
        "the pass aborts if a reduction is combined with anything but the carried value itself, as"
        " in a decaying or an unrolled sum",
        "optimize-thread-locality",
        "3.4",
        "reduce a computed value and not the load itself, as in `tl.sum(tile + 0.0, 1)`",
        complaint=r"\(accumOperand\)",
        upstream="PR 11305",
    ),
    _bug(
        "specialised-descriptor-atomic",
        "Hopper's warp specialisation aborts if a loop's result goes to an atomic through a"
        " descriptor, which it does not count as a store",
        "nvgpu-warp-specialization",
        "3.4",
        "store the result, or leave out `warp_specialize=True`",
        complaint="to be contained within the map",
    ),
    _bug(
        "specialised-after-reduction",
        "Hopper's warp specialisation aborts if a dot's input comes from an op that it cannot"
        " split, such as a reduction",
        "nvgpu-warp-specialization",
        "3.4",
        _UNSPECIALISED,
        complaint="Unexpected op.*WSDataPartition",
        upstream="issue 8260",
    ),
    _bug(
        "epilogue-forgets-result",
        "on AMD, the trips that are peeled off a pipelined loop's end do not set a result that"
        " comes from outside the loop, so a short loop leaves its initial value",
        "tritonamdgpu-pipeline",
        "3.4",
        _ONE_STAGE,
        rule=_VALUES,
        sign=all_of(says("what is stored"), signs.stores_an_invariant_loop_result),
        other_passes=("stream-pipeline",),
    ),
    _bug(
        "loop-result-range",
        "on AMD, the result of a loop with a constant trip count gets a range that lacks its true"
        " value, so a comparison is folded wrongly. After a pipelined loop of four trips, that"
        " picks the wrong slot of a buffer",
        "fold-true-cmpi",
        "3.8",
        "unroll the loop with `tl.static_range`; for a pipelined loop, try another `num_stages`",
        rule=_VALUES,
        sign=all_of(signs.removes("arith.cmpi"), signs.compares_a_loop_result),
        other_rules=("async-protocol",),
        upstream="PRs 11312 and 11313 are on other wrong ranges of the same analysis",
    ),
    _bug(
        "mma-in-specialised-if",
        "the pass aborts on a specialised loop whose dot stands in an `if`",
        "lower-aref",
        "3.7",
        _UNSPECIALISED,
        complaint="argument of incompatible type",
        other_passes=("assign-stage-phase",),
    ),
    _bug(
        "scan-in-specialised-loop",
        "the pass aborts on a specialised loop that has a scan",
        "partition-scheduling",
        "3.7",
        _UNSPECIALISED,
        complaint="dyn_cast on a non-existent value",
    ),
    _bug(
        "second-buffer-not-zeroed",
        "an accumulator that is zeroed once, above a specialised loop, is then given two buffers,"
        " and only the first is zeroed. If the inner loop is empty, every second tile is garbage",
        "insert-tmem-aref",
        "3.7",
        "give the outer loop `disallow_acc_multi_buffer=True`",
        rule=_VALUES,
        sign=signs.reads_an_unset_accumulator,
    ),
    _bug(
        "nested-specialised-loops",
        "if a loop and a loop inside it are both specialised, ops are left without a partition,"
        " so the compile fails",
        "VerifyWarpSpecializationPartitions",
        "3.6",
        "specialise only the inner loop",
        complaint="'ttg.local_alloc' op does not have expected attribute ttg.partition",
        other_passes=("insert-aref",),
    ),
    _bug(
        "argmax-in-specialised-loop",
        "the pass aborts on a specialised loop that has a reduction with several results, such as"
        " `tl.argmax`",
        "partition-scheduling",
        "3.7",
        _UNSPECIALISED,
        complaint=r"reduceOp.getResults\(\).size\(\) == 1",
    ),
    _bug(
        "row-numbers-for-one-cta",
        "the row numbers of a descriptor's gather get a layout for one CTA, however many there"
        " are, so the compile fails",
        "convert-tensor-ops",
        "3.8",
        _ONE_CTA,
        rule="layout-thread-count",
        sign=all_of(signs.adds("amdg.async_tdm_gather"), signs.has_several_ctas),
        confirmed=_FAILS,
        other_rules=("descriptor-buffer",),
    ),
    _bug(
        "reshape-of-slice",
        "a reshape of a slice of shared memory is not supported. With a padded or linear layout,"
        " the compiler aborts before it can say so",
        _FRONT_END,
        "3.6",
        "reshape the buffer, and then slice it",
        complaint=r"LinearLayout.cpp: Assertion `getTotalOutDimSize\(\) == std::accumulate"
        r"|Dialect.cpp: Assertion `size == llSize'",
        upstream="PR 10526, which would have allowed it, was closed",
    ),
    _bug(
        "fp4-in-narrowed-partition",
        "when a partition gets fewer warps, its layouts are chosen anew, but not that of a"
        " conversion from fp4, so the compile fails",
        "optimize-partition-warps",
        "3.9",
        _UNSPECIALISED,
        complaint="source and result must both have an encoding",
        upstream="PRs 10640 and 11878 fixed the same for other ops",
    ),
    _bug(
        "fp4-under-four-bytes",
        "the conversion of an fp4 operand aborts if a thread has fewer than four bytes of it",
        _LOWERING,
        "3.4",
        "use fewer warps, or a larger tile",
        complaint=r"Fp4ToFpOpToLLVM.*xVals.size\(\) % 4 == 0",
        upstream="PR 11776",
    ),
    _bug(
        "last-reset-lost",
        "a reset of an accumulator after the dot becomes a flag for the next trip's dot, so a reset"
        " in the last trip is lost, and the loop gives the old total",
        "optimize-accumulator-init",
        "3.4",
        "reset by multiplying with 0, if the accumulator is finite",
        rule=_VALUES,
        sign=signs.uses_a_result_that_was_reset,
    ),
    _bug(
        "wgmma-read-in-if",
        "if a loop waits for one `wgmma`, it gets no wait for a later one whose result an `if`"
        " reads, as a flattened loop's epilogue does",
        "tritongpu-pipeline",
        "3.4",
        _ONE_STAGE,
        rule="async-protocol",
        sign=all_of(says("uses the result of the ttng.warp_group_dot"), signs.stands_in_an_if),
        upstream="PR 8964 added this wait in another case",
        confirmed="in the IR, and by `ptxas`, which reports the read (C7514) and serialises the"
        " kernel's `wgmma`s. So on an H100 with the code of 3.6.0, none of 20 runs was wrong",
    ),
    _bug(
        "layout-does-not-factor",
        "the compiler aborts when it asks how a layout is split over the CTAs, if the split lies in"
        " the middle of an axis. A reshape of a padded buffer makes such a layout; on gfx1250, the"
        " lowering of an atomic asks it of a linear one",
        _FRONT_END,
        "3.9",
        "give the CTAs the highest bits of an axis; here, split the buffer along its first",
        complaint="layout must factor into CTA and CGA layouts",
        other_passes=(_LOWERING,),
    ),
    _bug(
        "mfma-larger-than-tile",
        "the pass divides by zero on a scaled dot with fewer rows than `matrix_instr_nonkdim`",
        "tritonamdgpu-accelerate-matmul",
        "3.8",
        "leave out `matrix_instr_nonkdim`, or keep it within the tile",
        complaint="^SIGFPE$",
    ),
    _bug(
        "specialised-beside-call",
        "Hopper's warp specialisation aborts if the kernel passes an argument to a function that is"
        " not inlined",
        "nvgpu-warp-specialization",
        "3.6",
        "leave out `noinline=True`",
        complaint="Should not have any call operands",
    ),
    _bug(
        "specialised-before-reduction",
        "Hopper's warp specialisation aborts if a loop's result is the last trip's product, and"
        " goes to a reduction: it erases the loop, which a partition still uses",
        "nvgpu-warp-specialization",
        "3.4",
        _UNSPECIALISED,
        complaint="'scf.for' op operation destroyed",
    ),
    _bug(
        "prologue-lacks-a-value",
        "the pipeliner dies of a segmentation fault while it writes the prologue of an inner loop"
        " of a specialised loop, whose two dots are in different stages",
        "tritongpu-pipeline",
        "3.7",
        _UNSPECIALISED,
        complaint="^SIGSEGV$",
    ),
    _bug(
        "filled-operand-refilled",
        "an operand that is loaded with an `other` that is not 0 goes through registers into a"
        " single buffer, which the next trip refills while the asynchronous MMA still reads it",
        "tritongpu-pipeline",
        "3.4",
        "load with `other=0.0`, or give that loop `num_stages=1`",
        rule="async-protocol",
        sign=all_of(signs.allocation_overwrites_an_operand, signs.copies_with_a_fill),
    ),
    _bug(
        "assume-in-specialised-loop",
        "Hopper's warp specialisation gives a `tl.assume` in the loop to no partition, and erases"
        " the constant that its condition uses, so the pass aborts",
        "nvgpu-warp-specialization",
        "3.4",
        "leave out the `tl.assume`",
        complaint="'arith.constant' op operation destroyed",
    ),
    _bug(
        "assume-in-missing-trip",
        "a `tl.assume` in a pipelined loop is copied, unguarded, into a peeled trip that the loop"
        " may not have. On AMD the guards are then folded by it, so an empty loop runs once; also"
        " on `cuda:100`",
        "pipeline",
        "3.4",
        "assume only what holds even if the loop is empty",
        rule=_VALUES,
        sign=all_of(shows("llvm.intr.assume"), signs.adds("llvm.intr.assume")),
        upstream="PR 6162 allowed it in AMD's loops",
    ),
    _bug(
        "slot-read-before-written",
        "a load whose mask comes from a descriptor's tile is staged in shared memory, and each slot"
        " is read before it is written",
        "tritonamdgpu-pipeline",
        "3.9",
        _ONE_STAGE,
        rule=_VALUES,
        sign=signs.loads_a_slot_above_its_store,
    ),
    _bug(
        "accumulator-slot-minus-one",
        "when a flattened loop resets its accumulator to something other than 0, and gives it two"
        " slots, the first value goes into slot 0, and the first MMAs use slot -1",
        "tritongpu-pipeline",
        "3.8",
        "leave out `flatten=True`, or start the accumulator at 0",
        rule=_VALUES,
        sign=signs.misses_the_accumulators_slots,
    ),
    _bug(
        "epilogue-before-its-wait",
        "when a flattened loop resets its accumulator to something other than 0, the epilogue reads"
        " and resets it before the wait for the last MMA",
        "tritongpu-pipeline",
        "3.4",
        "leave out `flatten=True`, or start the accumulator at 0",
        rule="async-protocol",
        sign=all_of(
            says("tmem_load may read before"), signs.stands_in_an_if, signs.loop_resets_by_store
        ),
    ),
)

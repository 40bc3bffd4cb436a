"""Which waits on an mbarrier stand in for a barrier between the CTAs of a cluster."""

import pytest
from buffer_programs import allocate, kernel, load, log_of_membar

BARRIER, CLUSTER = "ttg.barrier local", "ttng.cluster_barrier"
SHARED = "!ttg.memdesc<1xi64, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0], CGALayout = [[0]]}>, #smem, mutable>"
MMA = "#ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16], CGALayout = [[0, 0]]}>"
PRODUCT = f"tensor<64x64xf32, {MMA}>"
TYPES = {"%m": "MBARRIER", "%k": "MBARRIER", "%shared": SHARED}
SET_UP = (
    *(allocate(name, 8192 * n, "STAGE") for n, name in enumerate(("%s", "%t"))),
    *(allocate(name, 16384 + 16 * n, type_) for n, (name, type_) in enumerate(TYPES.items())),
    "%sum = ttng.tmem_alloc {tensor_memory_col_offset = 0 : i32, tensor_memory_row_offset = 0 : i32} : () -> TMEM",
    *(f"ttng.init_barrier {name}, 1 : {type_}" for name, type_ in TYPES.items()),
    CLUSTER,
)
READ = load("%x", "%s", "tile", "STAGE")
DOT = f"""%z = arith.constant dense<0.000000e+00> : {PRODUCT}
%d = ttng.warp_group_dot %s, %s, %z : STAGE * STAGE -> {PRODUCT}"""
SEND = """ttng.async_tma_copy_local_to_global %descriptor[%c0, %c0] %s : DESCRIPTOR, STAGE
ttng.async_tma_store_wait {pendings = 0 : i32}"""
MULTIPLY = "ttng.tc_gen5_mma %s, %s, %sum, %true, %true {is_async} : STAGE, STAGE, TMEM"
TO_ALL, TO_ITSELF = "ttng.tc_gen5_commit %k descs %s : MBARRIER, STAGE", "ttng.tc_gen5_commit %k : MBARRIER"  # fmt: skip


def wait(name):
    return f"ttng.wait_barrier {name}, %c0 : {TYPES[name]}"


def wait_if(predicate):
    return f"ttng.wait_barrier %k, %c0, {predicate} : MBARRIER"


def arrive(name):
    return f"ttng.arrive_barrier {name}, 1 : {TYPES[name]}"


def multicast(buffer, name):
    copy = f"ttng.async_tma_copy_global_to_local %descriptor[%c0, %c0] {buffer}, {name}, %true"
    return f"{BARRIER}\n{copy} {{multicast}} : DESCRIPTOR, MBARRIER -> STAGE"


def in_partitions(handed_back):
    """One partition refills %s on each trip, once the other has read it."""
    loop = "scf.for %i = %c0 to %n step %c1 : i32 {{\n{}\n{}\n{}\n}}".format
    taken = (
        f"%s: STAGE, %m: MBARRIER, {handed_back}: {TYPES[handed_back]}, %n: i32, %c0: i32, %c1: i32"
    )
    reader = f"partition0({taken}) num_warps(4) {{\n{loop(wait('%m'), READ, arrive(handed_back))}"
    return (
        f"ttg.warp_specialize(%s, %m, {handed_back}, %n, %c0, %c1)\ndefault {{",
        loop(wait(handed_back), multicast("%s", "%m"), ""),
        f"ttg.warp_yield\n}}\n{reader.replace('%', '%own_')}\nttg.warp_return",
        f"}} : (STAGE, MBARRIER, {TYPES[handed_back]}, i32, i32, i32) -> ()",
    )


REFILL = multicast("%s", "%m"), wait("%m")
OTHER_COPY = multicast("%t", "%k")
INVALIDATE = f"{BARRIER}\nttng.inval_barrier %shared : {SHARED}"

# Each has a right kernel and a wrong one.
CASES = {
    "the wait is for an earlier copy": ((OTHER_COPY, READ, wait("%k"), CLUSTER, *REFILL), (OTHER_COPY, READ, wait("%k"), *REFILL)),
    "the signal comes before the read": ((arrive("%shared"), READ, wait("%shared"), CLUSTER, *REFILL), (arrive("%shared"), READ, wait("%shared"), *REFILL)),
    "the wait comes before the signal": ((READ, wait("%shared"), arrive("%shared"), CLUSTER, *REFILL), (READ, wait("%shared"), arrive("%shared"), *REFILL)),
    "a product still reads": ((DOT, CLUSTER, *REFILL), (DOT, *REFILL)),
    "a TMA store still reads": ((SEND, CLUSTER, *REFILL), (SEND, *REFILL)),
    "the commit stays in its CTA": ((MULTIPLY, TO_ALL, wait("%k"), *REFILL), (MULTIPLY, TO_ITSELF, wait("%k"), *REFILL)),
    "the commit comes before the MMA": ((MULTIPLY, TO_ALL, wait("%k"), *REFILL), (TO_ALL, MULTIPLY, wait("%k"), *REFILL)),
    "the wait is not for the commit": ((MULTIPLY, TO_ALL, wait("%k"), *REFILL), (MULTIPLY, TO_ALL, wait("%shared"), *REFILL)),
    "the wait may be skipped": ((MULTIPLY, TO_ALL, wait_if("%true"), *REFILL), (MULTIPLY, TO_ALL, wait_if("%flag"), *REFILL)),
    "a copy overtakes the last": ((*REFILL, CLUSTER, *REFILL), (*REFILL, *REFILL)),
    "a signal is still on its way": ((arrive("%shared"), CLUSTER, INVALIDATE), (arrive("%shared"), INVALIDATE)),
    "a buffer is handed back within its CTA": (in_partitions("%shared"), in_partitions("%k")),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_a_wait_orders_only_the_work_that_signals_it(verify_text, case):
    def run(lines):
        module = (
            kernel("\n".join((*SET_UP, *lines, CLUSTER)), target="cuda:100")
            .replace('"ttg.num-ctas" = 1', '"ttg.num-ctas" = 2')
            .replace("order = [1, 0]}", "order = [1, 0], CGALayout = [[0, 0]]}")
            .replace("elementBitWidth = 16}", "elementBitWidth = 16, CGALayout = [[0, 0]]}")
            .replace("order = [0]}", "order = [0], CGALayout = [[1]]}")
            .replace("1xi64, #plain", "2xi64, #plain")
        )
        return verify_text(log_of_membar(module))["passes"][0]

    right, wrong = map(run, CASES[case])
    assert (right["values"], wrong["values"]) == ("proved", "not-covered")
    assert "no cluster barrier" in wrong["reason"]

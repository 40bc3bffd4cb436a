"""Rewrites that keep every value, and break an order or a placement that terms do not show."""

import pytest
from buffer_programs import ALLOCATE, FENCES, MEMBAR, allocate, kernel, load, store
from tiny_logs import under

BARRIER, FENCE = "ttg.barrier local", "ttng.fence_async_shared {bCluster = false}"
CLUSTER = "ttng.cluster_barrier"
WAITS = "triton-nvidia-gpu-tmem-wait-insertion"
IDLE = "%idle = arith.constant 7 : i32"
MMA = "#ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>"
PRODUCT = f"tensor<64x64xf32, {MMA}>"
FROZEN = "!ttg.memdesc<512xf32, #plain, #smem>"
TESTS = """%some = arith.cmpi sgt, %n, %c0 : i32\n%many = arith.cmpi sgt, %n, %c1 : i32
%big = arith.constant 123456789 : i32\n%rare = arith.cmpi eq, %n, %big : i32
%none = arith.cmpi sle, %n, %c0 : i32\n%nearly_none = arith.ori %none, %rare : i1
%no = arith.constant false"""
ROW, STAGE = "%a = ttg.local_alloc : () -> ROW", "%s = ttg.local_alloc : () -> STAGE"
FILL, READ = store("tile", "%s", "STAGE"), load("%x", "%a", "four")
OUTPUT = "tt.store %pointers, %x : POINTERS"
SEND = "ttng.async_tma_copy_local_to_global %descriptor[%c0, %c0] %s : DESCRIPTOR, STAGE\nttng.async_tma_store_wait {pendings = 0 : i32}"


def show(value, type_):
    return f'tt.print "" {{hex = false, isSigned = array<i32: 0>}} : {value} : {type_}'


DOT = f"""%z = arith.constant dense<0.000000e+00> : {PRODUCT}
%d = ttng.warp_group_dot %s, %s, %z : STAGE * STAGE -> {PRODUCT}\n{show("%d", PRODUCT)}"""


def module(*lines, **how):
    return kernel("\n".join((TESTS, *lines)), **how)


def when(condition, *lines):
    return "\n".join((f"scf.if {condition} {{", *lines, "}"))


def twins(before, wrong, *passes):
    """The right twin has dead code, a barrier at its end, and so another walk."""
    right = before.replace("    tt.return", f"    {IDLE}\n    {BARRIER}\n    tt.return", 1)
    return before, right, wrong, passes


def idle_twins(before, wrong, *passes):
    """For a before that cannot be decided: its right twin must have the same walk."""
    return before, before.replace("    tt.return", f"    {IDLE}\n    tt.return", 1), wrong, passes


def two_slots(second):
    return module(
        f"%first = arith.constant 0 : i32\n%second = arith.constant {second} : i32",
        allocate("%r", 0, "RING"),
        "%a = ttg.memdesc_index %r[%first] : RING -> ROW",
        "%b = ttg.memdesc_index %r[%second] : RING -> ROW",
        *(store("one", "%a"), BARRIER, READ, store("two", "%b"), BARRIER),
        *(load("%y", "%b", "four"), OUTPUT, OUTPUT.replace("%x", "%y")),
    )


def overlapping(condition):
    buffers = allocate("%a", 0), allocate("%b", 0), store("four", "%a")
    return module(*buffers, when(condition, store("one", "%b")), when("%some", READ, OUTPUT))


def with_scratch(attributes, offset):
    conversion = f"%v = ttg.convert_layout %one {attributes} : ONE -> FOUR"
    used = OUTPUT.replace("%x", "%v")
    return module(
        allocate("%a", offset), store("four", "%a"), conversion, used, BARRIER, READ, OUTPUT
    )


def scratch(size, offset=0):
    return f"{{allocation.offset = {offset} : i32, allocation.size = {size} : i32}}"


def carrying(reads_first, is_placed):
    """A loop that hands the buffer which it allocates to its next trip."""
    first, second = (f"{{allocation.offset = {n} : i32}}" * is_placed for n in (0, 2048))
    read = f"%x = ttg.local_load %last : {FROZEN} -> FOUR"
    fill = f"%b = ttg.local_alloc %new {second} : (FOUR) -> {FROZEN}"
    return module(
        f"%e = ttg.local_alloc %four {first} : (FOUR) -> {FROZEN}",
        f"%r = scf.for %i = %c0 to %n step %c1 iter_args(%last = %e) -> ({FROZEN}) : i32 {{",
        "%new = tt.load %pointers : POINTERS",
        *((read, fill) if reads_first else (fill, read)),
        f"%y = arith.addf %x, %x : FOUR\ntt.store %pointers, %y : POINTERS\nscf.yield %b : {FROZEN}\n}}",
    )


def on_two_ctas(*lines):
    """Each CTA has all of a FOUR and of a tile, and half of anything else."""
    text = module(*lines).replace("1xi64", "2xi64")
    blocks = {"#one": 1, "#two": 1, "#four": 0, "#plain": 1, "#rows": "0, 0", "#tma": "0, 0"}
    for name in (name for name in blocks if f"{name} = " in text):
        end = text.index("}>", text.index(f"{name} = "))
        text = f"{text[:end]}, CGALayout = [[{blocks[name]}]]{text[end:]}"
    return text.replace('"ttg.num-ctas" = 1', '"ttg.num-ctas" = 2')


def in_a_cluster(*lines):
    """Each CTA stores its half of the buffer, and loads all of it."""
    return on_two_ctas(allocate("%a", 0), store("one", "%a"), BARRIER, *lines, OUTPUT)


def loaded_as(tensor):
    read = load("%x", "%a", tensor), show("%x", tensor.upper())
    return on_two_ctas(allocate("%a", 0), store("one", "%a"), BARRIER, *read)


def summed(barrier):
    """The scratch of a sum over both CTAs is used again."""
    total = f"""%t = "tt.reduce"(%one) <{{axis = 0 : i32}}> ({{\n^bb0(%u: f32, %w: f32):
%z = arith.addf %u, %w : f32\ntt.reduce.return %z : f32\n}}) {scratch(32)} : (ONE) -> f32"""
    reuse = allocate("%a", 0), store("two", "%a"), BARRIER, load("%x", "%a", "two")
    return on_two_ctas(total, barrier, *reuse, show("%x", "TWO"), show("%t", "f32"), CLUSTER)


def fetching(offset, between, attribute=""):
    """TMA fills %s once the threads have read %t, which lies at `offset` or else is %s."""
    name = "%s" if offset is None else "%t"
    return (
        allocate("%s", 0, "STAGE"),
        allocate(name, offset, "STAGE") * (offset is not None),
        allocate("%m", 16384, "MBARRIER"),
        f"ttng.init_barrier %m, 1 : MBARRIER\n{CLUSTER if attribute else ''}",
        *(store("tile", name, "STAGE"), BARRIER, load("%x", name, "tile", "STAGE"), between),
        "ttng.barrier_expect %m, 8192, %true : MBARRIER",
        f"ttng.async_tma_copy_global_to_local %descriptor[%c0, %c0] %s, %m, %true {attribute} : DESCRIPTOR, MBARRIER -> STAGE",
        f"ttng.wait_barrier %m, %c0 : MBARRIER\n{show('%x', 'TILE')}",
    )


def multicast(offset, barrier=BARRIER):
    return on_two_ctas(*fetching(offset, f"{FENCE}\n{barrier}", "{multicast}"), CLUSTER)


def two_in_tensor_memory(column):
    place = "{{tensor_memory_col_offset = {} : i32, tensor_memory_row_offset = 0 : i32}}".format
    return module(
        f"%t = ttng.tmem_alloc {place(0)} : () -> TMEM\n%u = ttng.tmem_alloc {place(column)} : () -> TMEM",
        "ttng.tmem_store %sums, %t, %true : SUMS -> TMEM\nttng.tmem_wait store",
        "%x = ttng.tmem_load %t : TMEM -> SUMS\nttng.tmem_store %sums, %u, %true : SUMS -> TMEM",
        f"ttng.tmem_wait load\nttng.tmem_wait store\n{show('%x', 'SUMS')}",
        target="cuda:100",
        attributes=", ttg.tensor_memory_size = 256 : i32",
    )


def racing(first, second):
    """Two round trips, each with one of these lines between its store and its load."""
    other = ROW.replace("%a", "%b"), store("one", "%b"), second, load("%y", "%b", "four")
    return module(ROW, store("one", "%a"), first, READ, *other, OUTPUT, OUTPUT.replace("%x", "%y"))


def in_tensor_memory(wait):
    return module(
        "%t = ttng.tmem_alloc : () -> TMEM\nttng.tmem_store %sums, %t, %true : SUMS -> TMEM",
        f"{wait}\n%x = ttng.tmem_load %t : TMEM -> SUMS\nttng.tmem_wait load",
        show("%x", "SUMS"),
        target="cuda:100",
    )


FENCED = module(STAGE, FILL, FENCE, DOT)
GUARDED = module(STAGE, FILL, when("%some", FENCE), when("%some", DOT))
SENDS = module(STAGE, FILL, FENCE, BARRIER, SEND)
PLACED = module(allocate("%a", 0), store("four", "%a"), READ, OUTPUT)
ATOMIC = "%o = tt.atomic_rmw fadd, acq_rel, gpu, %pointers, %four : (POINTERS, FOUR) -> FOUR"
OWN_WAIT = f"{allocate('%k', 16400, 'MBARRIER')}\nttng.init_barrier %k, 1 : MBARRIER\n{BARRIER}\nttng.wait_barrier %k, %c1 : MBARRIER"
STORED = allocate("%a", 0), store("one", "%a")


def trip(name, stored, between=""):
    """A round trip through a buffer of its own, whose result is loaded as a FOUR."""
    buffer = f"{name}_buffer"
    return ROW.replace("%a", buffer), store(stored, buffer), between, load(name, buffer, "four")


def trips(*lines):
    return module(*lines, OUTPUT, OUTPUT.replace("%x", "%y"))


def round_a(barrier, functions=""):
    """The before has this between a store and a load, and the wrong after has it below both."""
    first = ROW, store("one", "%a")
    orders = (*first, barrier, READ, OUTPUT), (*first, READ, barrier, OUTPUT)
    return twins(*(module(*lines, functions=functions) for lines in orders))


def in_a_loop(bound):
    loop = f"scf.for %i = %c0 to {bound} step %c1 : i32 {{\n{FENCE}\n}}"
    return module(STAGE, FILL, "%less = arith.subi %n, %c1 : i32", loop, when("%some", DOT))


def carried_guard(step):
    head = "%r = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> (i32) : i32 {"
    test = f"%odd = arith.trunci %k : i32 to i1\n%next = arith.addi %k, {step} : i32"
    body = FILL, when("%odd", FENCE), DOT, "scf.yield %next : i32\n}"
    return module("%unused = arith.addi %c1, %c2 : i32", STAGE, head, test, *body)


def converted(tensor):
    value = f"%v = ttg.convert_layout %four : FOUR -> {tensor.upper()}"
    stored = f"ttg.local_store %v, %a : {tensor.upper()} -> ROW"
    racy = when("%some", store("one", "%b"), load("%y", "%b", "four"), show("%y", "FOUR"))
    return module(allocate("%a", 0), allocate("%b", 2048), racy, value, stored, READ, OUTPUT)


def reused(offset):
    second = allocate("%b", offset), store("one", "%b"), BARRIER, load("%y", "%b", "four")
    return trips(*STORED, BARRIER, READ, *second)


def sent_then_loaded(*lines):
    sent = STAGE, FILL, FENCE, BARRIER, SEND.partition("\n")[0]
    return module(*sent, *lines, "%x = tt.load %pointers : POINTERS", show("%x", "FOUR"))


def copied_then_stored(*lines):
    copy = "%t = ttg.async_copy_global_to_local %pointers, %a : POINTERS -> ROW"
    type_ = "tensor<512x!tt.ptr<f32>, #one>"
    stored = f"%q = ttg.convert_layout %pointers : POINTERS -> {type_}\ntt.store %q, %one : {type_}"
    group = "%g = ttg.async_commit_group tokens %t"
    return module(ROW, copy, group, *lines, stored, BARRIER, READ, show("%x", "FOUR"))


def wait_sinks(kernel_of, wait):
    before, wrong = kernel_of(wait, "gpu.barrier"), kernel_of("gpu.barrier", wait)
    return before, kernel_of(wait, BARRIER, "gpu.barrier"), wrong, ()


ASSEMBLY = '%o = tt.elementwise_inline_asm "bar.sync 0;" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32'
SWITCH = "%at = arith.index_cast %n : i32 to index\nscf.index_switch %at\ndefault {{\n{}\nscf.yield\n}}".format
FILLED = "%s = ttg.local_alloc %tile : (TILE) -> STAGE"
DECOY = (STAGE.replace("%s", "%t"), FILL.replace("%s", "%t"), FENCE, DOT.replace("%s", "%t").replace("%d", "%e").replace("%z", "%w").rpartition("\n")[0])  # fmt: skip
RACY = trip("%y", "one")

# Each has a before, a right after, a wrong after, and the passes up to the one that ran.
CASES = {
    "a scheduler drops a fence": twins(SENDS, SENDS.replace(FENCE, ""), "tritongpu-reorder-instructions"),
    "a scheduler drops a barrier": twins(SENDS, SENDS.replace(BARRIER, ""), "tritongpu-pipeline"),
    "a fence never runs": twins(*(module(STAGE, FILL, when(c, FENCE), DOT) for c in ("%true", "%no"))),
    "a fence gets another guard": idle_twins(GUARDED, GUARDED.replace("if %some", "if %many", 1)),
    "a fence under a guard goes": idle_twins(GUARDED, GUARDED.replace(FENCE, ""), "canonicalize"),
    "a fence goes with its store": twins(FENCED, module("%s = ttg.local_alloc %tile : (TILE) -> STAGE", DOT)),
    "a slot is used again": twins(two_slots(1), two_slots(0)),
    "a doubt becomes a fault": twins(overlapping("%none"), overlapping("%nearly_none")),
    "a load passes an acquire": twins(module(*STORED, ATOMIC, READ, OUTPUT), module(*STORED, READ, ATOMIC, OUTPUT)),
    "scratch shrinks": twins(with_scratch(scratch(2048), 2048), with_scratch(scratch(1024), 1024)),
    "scratch loses its offset": twins(with_scratch(scratch(2048), 2048), with_scratch("", 2048)),
    "scratch is too small": (with_scratch("", 2048).replace(allocate("%a", 2048), ROW), with_scratch(scratch(2048), 2048), with_scratch(scratch(16), 16), (ALLOCATE,)),
    "no size is asked for": (module(ROW, store("four", "%a"), READ, OUTPUT), PLACED, PLACED.replace(", ttg.shared = 32768 : i32", ""), (ALLOCATE,)),
    "the last trip's buffer is overwritten": (carrying(True, False), carrying(True, True), carrying(False, True), (ALLOCATE,)),
    "a remote load rises": twins(in_a_cluster(CLUSTER, READ, CLUSTER), in_a_cluster(READ, CLUSTER, CLUSTER)),
    "a remote load sinks": twins(in_a_cluster(CLUSTER, READ, CLUSTER), in_a_cluster(CLUSTER, CLUSTER, READ), MEMBAR, "cse"),
    "a wait for tensor memory goes": twins(in_tensor_memory("ttng.tmem_wait store"), in_tensor_memory("")),
    "it waits for loads": twins(*(in_tensor_memory(f"ttng.tmem_wait {kind}") for kind in ("store", "load"))),
    "a barrier moves to another race": twins(racing(BARRIER, ""), racing("", BARRIER)),
    "a pass moves it there": twins(racing(BARRIER, ""), racing("", BARRIER), "cse"),
    "a new buffer replaces a fenced one": twins(FENCED, module(STAGE.replace("%s", "%t"), "%s = ttg.local_alloc %tile : (TILE) -> STAGE", DOT)),
    "new offsets need a proxy fence": (*(module(*fetching(at, BARRIER)) for at in (8192, 24576, 0)), ()),
    "new offsets need a cluster barrier": (*map(multicast, (8192, 24576, 0)), ()),
    "they need it after the membar pass": (*map(multicast, (8192, 24576, 0)), (MEMBAR, "cse")),
    "a new layout needs a cluster barrier": (*map(loaded_as, ("one", "two", "four")), (MEMBAR, "cse")),
    "new columns need a wait": (*map(two_in_tensor_memory, (64, 128, 0)), ()),
    "they need it after the waits are inserted": (*map(two_in_tensor_memory, (64, 128, 0)), (WAITS, "cse")),
    "too few waits are inserted": (in_tensor_memory("").replace("ttng.tmem_wait load", ""), in_tensor_memory("ttng.tmem_wait store"), in_tensor_memory(""), (WAITS,)),
    "a wait is inserted below its barrier": (in_tensor_memory(BARRIER), in_tensor_memory(f"ttng.tmem_wait store\n{BARRIER}"), in_tensor_memory(f"{BARRIER}\nttng.tmem_wait store"), (WAITS,)),
    "a multicast overwrites what a CTA still reads": (*(multicast(None, x) for x in ("", CLUSTER, BARRIER)), (MEMBAR,)),
    "a wait within the CTA is taken for a cluster barrier": (*(multicast(None, f"{OWN_WAIT}\n{x}") for x in ("", CLUSTER, BARRIER)), (MEMBAR,)),
    "a sum over CTAs is overwritten": (*map(summed, ("", CLUSTER, BARRIER)), (MEMBAR,)),
    "a round trip takes another's barrier": twins(trips(*trip("%x", "one", BARRIER), *trip("%y", "four")), trips(*trip("%y", "four", BARRIER), *trip("%x", "one"))),
    "a barrier rises, and another is added": twins(trips(*trip("%x", "one", BARRIER), *RACY), trips(BARRIER, *trip("%x", "one"), *trip("%y", "one", BARRIER)), "cse"),
    "a dead copy keeps the fence": twins(FENCED, module(*DECOY, FILLED, DOT), "cse"),
    "a load passes a bare barrier": round_a("rocdl.s.barrier"),
    "a load passes AMD's cluster barrier": round_a("amdg.cluster_barrier_arrive\namdg.cluster_barrier_wait"),
    "a TMA store ends below its barrier": wait_sinks(sent_then_loaded, SEND.partition("\n")[2]),
    "a copy ends below its barrier": wait_sinks(copied_then_stored, "%w = ttg.async_wait {num = 0 : i32}"),
    "a load passes an unknown op": round_a('"made.up"() : () -> ()'),
    "it passes one that also names the buffer": idle_twins(*round_a('"made.up"(%a) : (ROW) -> ()')[::2]),
    "a load passes assembly": round_a(ASSEMBLY),
    "a load passes an external call": round_a("tt.call @sync() : () -> ()", "\ntt.func private @sync()"),
    "a load passes a call": round_a("tt.call @sync() : () -> ()", f"\ntt.func private @sync() {{\n{BARRIER}\ntt.return\n}}"),
    "a load passes a barrier in a switch": idle_twins(*round_a(SWITCH(BARRIER))[::2]),
    "the loop round a fence gets another bound": twins(in_a_loop("%n"), in_a_loop("%less"), "cse"),
    "the guard of a fence gets another step": twins(carried_guard("%c1"), carried_guard("%c2"), "cse"),
    "a race elsewhere excuses a new layout": twins(converted("four"), converted("one")),
    "new offsets in a log that starts with offsets": (*map(reused, (2048, 4096, 0)), ("cse",)),
}  # fmt: skip


@pytest.fixture
def values(verify_pair, verify_text):
    def run(before, after, passes=(), later=()):
        log = "".join(under("Before", name, before) for name in passes)
        log += "".join(under("Before", name, after) for name in (*later, "symbol-dce"))
        report = verify_text(log) if passes else verify_pair(before, after)
        return report["passes"][-1 - len(later)]["values"]

    return run


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(values, case):
    before, right, wrong, passes = CASES[case]
    assert values(before, right, passes) == "proved"
    assert values(before, wrong, passes) in ("refuted", "unknown", "not-covered")


@pytest.mark.parametrize(
    "region",
    [
        "%at = arith.index_cast %n : i32 to index\nscf.index_switch %at\ndefault {{\n{}\nscf.yield\n}}",
        '"ttg.mask"(%some) ({{\n{}\n"ttg.mask.return"() : () -> ()\n}}) : (i1) -> ()',
    ],
)
def test_an_access_in_a_region_that_is_not_walked_leaves_placement_open(values, region):
    def placed(offset, inside):
        buffers = allocate("%a", 0), allocate("%b", offset), store("four", "%a")
        return module(*buffers, region.format(inside), BARRIER, READ, OUTPUT)

    assert values(*(placed(offset, IDLE) for offset in (4096, 0))) == "proved"
    assert values(*(placed(offset, store("one", "%b")) for offset in (4096, 0))) == "unknown"


@pytest.mark.parametrize(("depth", "verdict"), [(2, "refuted"), (13, "unknown")])
def test_a_function_with_too_many_paths_is_not_taken_to_keep_its_fences(values, depth, verdict):
    call = "tt.call @f{}() : () -> ()".format
    bodies = [BARRIER, *(f"{call(n)}\n{call(n)}" for n in range(depth))]
    callees = (f"\ntt.func private @f{n}() {{\n{x}\ntt.return\n}}" for n, x in enumerate(bodies))
    before = module(call(depth), STAGE, FILL, FENCE, DOT, functions="".join(callees))
    assert values(before, before.replace(FENCE, "")) == verdict


@pytest.mark.parametrize(
    "fill",
    [
        "%b = ttg.local_alloc %two : (TWO) -> ROW",
        f"{ROW.replace('%a', '%b')}\n{store('two', '%b')}",
    ],
)
def test_a_pass_is_not_refuted_for_the_accesses_to_a_buffer_that_it_adds(values, fill):
    kept, used = (ROW, store("one", "%a"), BARRIER, READ, OUTPUT), OUTPUT.replace("%x", "%y")
    before = module(*kept, "%y = ttg.convert_layout %two : TWO -> FOUR", used)
    after = module(*kept, fill, load("%y", "%b", "four"), used)
    assert values(before, after, ["cse"]) == "not-covered"
    assert values(before, after, ["cse"], [MEMBAR]) == "proved"
    assert values(before, after) == "unknown"


def test_a_fenced_copy_does_not_excuse_the_buffer_that_lost_its_fence(values):
    copy = (line.replace("%s", "%t") for line in (STAGE, FILL, FENCE))
    filled = "%s = ttg.local_alloc %tile : (TILE) -> STAGE"
    after = module(*copy, "%u = ttg.local_load %t : STAGE -> TILE", filled, DOT)
    assert values(FENCED, after) == "unknown"


def test_a_long_compile_is_not_cut_before_the_pass_that_answers_for_a_fence(
    verify_text, monkeypatch
):
    wrong = GUARDED.replace("if %some", "if %many", 1)
    fixed = wrong.replace("    scf.if", f"{FENCE}\nscf.if", 1)
    start = under("Before", "tritongpu-reorder-instructions", GUARDED)
    start += under("Before", "cse", wrong) + under("Before", FENCES, wrong)
    monkeypatch.setattr("verifier.grammar.logs.compiles._HELD_CHARACTERS", len(GUARDED))
    for last, verdict in ((fixed, "proved"), (wrong, "refuted")):
        text = (start + under("Before", "sccp", last)).replace(
            "tt.return", "tt.return loc(unknown)"
        )
        assert verify_text(text)["verdict"] == verdict


def test_only_a_later_pass_on_the_same_module_answers_for_a_lost_fence(verify_text):
    wrong = GUARDED.replace("if %some", "if %many", 1)
    fixed = wrong.replace("    scf.if", f"{FENCE}\nscf.if", 1)

    def outcome(*later, name="tritongpu-reorder-instructions"):
        log = under("Before", name, GUARDED)
        log += "".join(under("Before", name, text) for name, text in later)
        report = verify_text(log)
        return report["passes"][0]["values"], report["verdict"]

    assert outcome((FENCES, wrong), ("sccp", fixed)) == ("proved", "proved")
    assert outcome((FENCES, wrong), ("sccp", fixed), name="cse") == ("refuted", "refuted")
    assert outcome((FENCES, wrong), ("sccp", wrong))[1] == "refuted"
    assert outcome((FENCES, wrong))[0] == "not-covered"
    assert outcome((MEMBAR, wrong), ("sccp", wrong))[0] == "not-covered"
    next_compile = ("sccp", wrong), ("inline", FENCED), (FENCES, FENCED), ("sccp", FENCED)
    assert outcome(*next_compile)[0] == "not-covered"

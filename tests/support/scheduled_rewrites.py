"""Wrong rewrites about barriers, partitions and pending work, each beside its nearest right twin.

An entry is a pass, its input, a wrong output and a right one.
"""

import re

from protocol_programs import BARRIER, DESCRIPTOR, POINTERS, SLOT, TILE, kernel

PIPELINER, SPECIALISER = "tritongpu-pipeline", "nvgpu-warp-specialization"
PLAIN, AMD = "canonicalize", "hip:gfx950"
PARAMETERS = "%n: i32, %flag: !tt.ptr<i32>, %c: i1, %small: i8"
MASK = "tensor<32x32xi1, #rows>"
RING = "!ttg.memdesc<3x32x32xf32, #shared, #smem, mutable>"
WORDS = "tensor<1xi64, #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>>"


def module(*lines, target="cuda:90", source="!tt.ptr<f32>", callee=""):
    """A kernel that stores %total, or zeros if no line defines that."""
    body = "\n".join(lines)
    spread = [f"%at = tt.splat %source : !tt.ptr<f32> -> {POINTERS}"] * (source != DESCRIPTOR)
    text = kernel("\n".join([*spread, body]), target, source).replace("%n: i32", PARAMETERS)
    text = text.replace("  tt.func public", f"{callee}\n  tt.func public")
    return text if "%total =" in body else text.replace("%total", "%zero")


def forked(default, partition, captures=()):
    """The partition names each capture, a pair of a value and its type, with `.p` appended."""
    names, types = (", ".join(each[n] for each in captures) for n in (0, 1))
    taken = ", ".join(f"{name}.p: {type_}" for name, type_ in captures)
    return (
        f"ttg.warp_specialize({names})\ndefault {{\n{default}\nttg.warp_yield\n}}\n"
        f"partition0({taken}) num_warps(4) {{\n{partition}\nttg.warp_return\n}} : ({types}) -> ()"
    )


def when(condition, *lines):
    return "\n".join([f"scf.if {condition} {{", *lines, "}"])


LOAD = f"%total = tt.load %at : {POINTERS}"
ALLOCATE = f"%slot = ttg.local_alloc : () -> {SLOT}"
COMMIT, WAIT = "%group = ttg.async_commit_group", "%done = ttg.async_wait {num = 0 : i32}"
READ = f"%total = ttg.local_load %slot : {SLOT} -> {TILE}"
MARK = "tt.store %flag, %n : !tt.ptr<i32>"
MEET = "ttg.barrier local"


def copy(operands=""):
    start = f"%copy = ttg.async_copy_global_to_local %at, %slot {operands} : {POINTERS} -> {SLOT}"
    return f"{ALLOCATE}\n{start}\n{COMMIT}"


COPIED = "\n".join([copy(), WAIT, READ])

# Barriers that not all of their threads come to

_IS_FIRST = "%first = arith.cmpi eq, %id, %c0 : i32"
_WARP = "%warp = ttg.warp_id"
_THREAD_IDS = {
    "a warp's number": "%id = ttg.warp_id",
    "a warp's number behind an opaque op": f"{_WARP}\n%id = math.ctpop %warp : i32",
    "assembly": '%id = tt.elementwise_inline_asm "mov.u32 $0, %tid.x;"'
    ' {constraints = "=r", packed_element = 1 : i32, pure = true} -> i32',
}


def _added(name, write, wrong, right):
    return name, write("", ""), write(wrong, ""), write("", right)


def _under(source, rest=""):
    return lambda inside, outside: module(
        source, _IS_FIRST, when("%first", MARK, inside), outside, rest
    )


def _under_a_carried_number(inside, outside):
    loop = "%last = scf.for %k = %c0 to %n step %c1 iter_args(%id = %c0) -> (i32) : i32 {"
    body = _IS_FIRST, when("%first", MARK, inside), outside, _WARP, "scf.yield %warp : i32 }"
    return module(loop, *body)


def _between_halves(inside, outside):
    return module("ttng.cluster_arrive", inside, "ttng.cluster_wait", outside)


def _in_partition(region, target):
    def write(inside, outside):
        regions = [MARK, "%one = arith.constant 1 : i32"]
        regions[region] += f"\n{inside}"
        return module(forked(*regions), outside, target=target)

    return write


_CLUSTER, _WORKGROUP = "ttng.cluster_barrier", "rocdl.s.barrier"
BARRIERS = {
    **{f"under {name}": _added(PLAIN, _under(x), MEET, MEET) for name, x in _THREAD_IDS.items()},
    "under a carried warp's number": _added(PLAIN, _under_a_carried_number, MEET, MEET),
    "under a warp's number, beside a copy": _added(
        PIPELINER, _under("%id = ttg.warp_id", COPIED), MEET, MEET
    ),
    "between a cluster's arrival and its wait": _added(PLAIN, _between_halves, _CLUSTER, _CLUSTER),
    "of a cluster in a partition": _added(PLAIN, _in_partition(1, "cuda:90"), _CLUSTER, _CLUSTER),
    "of a cluster in the default": _added(PLAIN, _in_partition(0, "cuda:90"), _CLUSTER, _CLUSTER),
    "of all warps in a partition": _added(PLAIN, _in_partition(1, AMD), _WORKGROUP, _WORKGROUP),
}


def _skew(leaders):
    """The tests, the barrier that puts all but these threads behind, and the one that ends that."""
    tests = (
        f"%thread = rocdl.workitem.id.x : i32\n%leaders = arith.constant {leaders} : i32\n"
        "%half = arith.divsi %thread, %leaders : i32\n"
        "%leads = arith.cmpi eq, %half, %c0 : i32\n%trails = arith.cmpi ne, %half, %c0 : i32"
    )
    return tests, "amdg.cond_barrier %trails", "amdg.cond_barrier %leads"


def _skewed(leaders):
    return module(*_skew(leaders), target=AMD)


BARRIERS["that one warp takes twice"] = PIPELINER, module(target=AMD), _skewed(48), _skewed(64)

# Ops that order all of memory

_FLAG = "%old = tt.atomic_rmw exch, {}, gpu, %flag, %c1 : (!tt.ptr<i32>, i32) -> i32"
_GATES = {
    "an acquire": _FLAG.format("acquire"),
    "a wait for the last kernel": "tt.grid_dependency_wait",
    "a volatile load": "%old = tt.load %flag {isVolatile = true} : !tt.ptr<i32>",
    "assembly": '%old = tt.elementwise_inline_asm "ld.acquire.gpu.u32 $0, [$1];"'
    ' {constraints = "=r,l", packed_element = 1 : i32, pure = false} %flag : !tt.ptr<i32> -> i32',
    "an assert": 'tt.assert %c, "in range" : i1',
    "a cluster's wait": "ttng.cluster_arrive\nttng.cluster_wait",
}
_POINTER = ("%source", "!tt.ptr<f32>")
_DOUBLE = (
    "%x = tt.load %source : !tt.ptr<f32>\n%y = arith.addf %x, %x : f32\n"
    "tt.store %source, %y : !tt.ptr<f32>"
)
_APART = _DOUBLE.replace("%source", "%source.p")
ORDERS = {
    f"a partition passes {name}": (
        SPECIALISER,
        module(gate, _DOUBLE),
        module(forked(gate, _APART, [_POINTER])),
        module(gate, forked("", _APART, [_POINTER])),
    )
    for name, gate in _GATES.items()
}

_DIVIDE = "%q = arith.divsi %n, %n : i32"
_RELEASE = _FLAG.format("release")
_STORE = f"tt.descriptor_store %source[%c0, %c0], %zero : {DESCRIPTOR}, {TILE}"
_STORED = "ttng.async_tma_store_wait {pendings = 0 : i32}"


def _send(name="%slot", value="%zero"):
    return (
        f"{name} = ttg.local_alloc {value} : ({TILE}) -> {SLOT}\nttng.fence_async_shared {{bCluster = false}}\n"
        f"ttng.async_tma_copy_local_to_global %source[%c0, %c0] {name} : {DESCRIPTOR}, {SLOT}"
    )


def _on_descriptor(*lines, **more):
    return module(*lines, source=DESCRIPTOR, **more)


ORDERS["a store is pending at a release"] = (
    "triton-nvidia-tma-lowering",
    _on_descriptor(_STORE, _RELEASE),
    _on_descriptor(_send(), _RELEASE, _STORED),
    _on_descriptor(_send(), _STORED, _RELEASE),
)


def storing_twice(row, *promises):
    """A pass, its input, and an output that has stores to rows 0 and `row` in flight together."""
    first, second = (text.replace("[%c0,", f"[{row},") for text in (_STORE, _send("%second")))
    return (
        "triton-nvidia-tma-lowering",
        _on_descriptor(*promises, _STORE, first),
        _on_descriptor(*promises, _send(), second, _STORED),
    )


def storing_in_a_loop(row):
    """The same, for one store in each trip. %k counts in steps of a block."""
    loop = "scf.for %k = %c0 to %n step %c32 : i32 {{\n{}\n}}".format
    *fill, store = _send().split("\n")
    store += "\n" + _STORED.replace("= 0", "= 1")
    return (
        "triton-nvidia-tma-lowering",
        _on_descriptor(loop(_STORE.replace("[%c0,", f"[{row},"))),
        _on_descriptor(*fill, loop(store.replace("[%c0,", f"[{row},")), _STORED),
    )


ORDERS["a load is pending at a release"] = (
    PIPELINER,
    module(LOAD, _RELEASE),
    module(copy(), _RELEASE, WAIT, READ),
    module(copy(), WAIT, _RELEASE, READ),
)


def _handing_over(*lines):
    """The partition doubles what the default region has stored, once that has arrived."""
    wait = f"%even = arith.constant 0 : i32\nttng.wait_barrier %bar.p, %even : {BARRIER}"
    return module(
        f"%bar = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %bar, 1 : {BARRIER}",
        "%true = arith.constant true\n%one = arith.constant 1.0 : f32",
        forked("\n".join(lines), f"{wait}\n{_APART}", [_POINTER, ("%bar", BARRIER)]),
    )


_SET, _EXPECT = "tt.store %source, %one : !tt.ptr<f32>", f"ttng.barrier_expect %bar, 0, %true : {BARRIER}"  # fmt: skip
ORDERS["a store sinks below an arrival"] = (
    PLAIN,
    _handing_over(_SET, _EXPECT),
    _handing_over(_EXPECT, _SET),
    _handing_over(_SET, _DIVIDE.replace("divsi", "addi"), _EXPECT),
)


def _in_groups(*lines):
    """The second group reads a buffer that the first fills."""
    take = f"ttng.wait_barrier %bar, %c0 : {BARRIER}\n{READ}\ntt.store %at, %total : {POINTERS}"
    group = "partition{} num_warps(4) {{\n{}\nnvws.warp_group.return\n}}"
    return module(
        f"%bar = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %bar, 1 : {BARRIER}",
        f"{ALLOCATE}\nnvws.warp_group",
        group.format(0, "\n".join(lines)),
        group.format(1, take.replace("%total", "%taken")),
    )


_FILL, _ARRIVE = f"ttg.local_store %zero, %slot : {TILE} -> {SLOT}", f"ttng.arrive_barrier %bar, 1 : {BARRIER}"  # fmt: skip
ORDERS["a buffer is filled after its arrival"] = (
    PLAIN,
    _in_groups(_FILL, _ARRIVE),
    _in_groups(_ARRIVE, _FILL),
    _in_groups(_FILL, _DIVIDE.replace("divsi", "addi"), _ARRIVE),
)

# Functions that are called


def _calling(*lines):
    callee = "\n".join(
        [
            f"tt.func private @put(%source: {DESCRIPTOR}, %zero: {TILE}) attributes {{noinline = true}} {{",
            "%c0 = arith.constant 0 : i32",
            *lines,
            "tt.return\n}",
        ]
    )
    return _on_descriptor(
        f"tt.call @put(%source, %zero) : ({DESCRIPTOR}, {TILE}) -> ()",
        f"%total = tt.descriptor_load %source[%c0, %c0] : {DESCRIPTOR} -> {TILE}",
        callee=callee,
    )


def _passing_one_pointer_twice(*lines):
    callee = "\n".join(
        [
            f"tt.func private @take(%at: {POINTERS}, %to: {POINTERS}, %zero: {TILE}) -> {TILE} {{",
            *lines,
            f"tt.return %total : {TILE}\n}}",
        ]
    )
    call = f"%total = tt.call @take(%at, %at, %zero) : ({POINTERS}, {POINTERS}, {TILE}) -> {TILE}"
    return module(call, callee=callee)


_CLEAR = f"tt.store %to, %zero : {POINTERS}"
CALLS = {
    "a store outlives its function": (
        "triton-nvidia-tma-lowering",
        _calling(_STORE),
        _calling(_send(), _STORED.replace("}", ", read_only}")),
        _calling(_send(), _STORED),
    ),
    "two parameters are one pointer": (
        PIPELINER,
        _passing_one_pointer_twice(LOAD, _CLEAR),
        _passing_one_pointer_twice(copy(), _CLEAR, WAIT, READ),
        _passing_one_pointer_twice(copy(), WAIT, _CLEAR, READ),
    ),
}

# Padding

_MASKED = f"%mask = tt.splat %c : i1 -> {MASK}\n%ones = arith.constant dense<1.0> : {TILE}"


def _padded(other, target, *lines):
    return module(_MASKED, copy(f"mask %mask {other}"), WAIT, *lines, READ, target=target)


_IDLE = "%idle = arith.addi %n, %n : i32"
PADDING = {
    "AMD's copy loses its zeros": (
        PLAIN,
        _padded("other %zero", AMD),
        _padded("", AMD),
        _padded("other %zero", AMD, _IDLE),
    ),
    "NVIDIA's copy pads with something else": (
        PIPELINER,
        _padded("other %ones", "cuda:90"),
        module(
            _MASKED,
            f"%twos = arith.addf %ones, %ones : {TILE}",
            LOAD.replace("%at", "%at, %mask, %twos"),
        ),
        _padded("other %ones", "cuda:90", WAIT.replace("%done", "%again")),
    ),
}

# Sums that wrap


def _waiting_if_larger(value, type_, step):
    return module(
        copy(),
        f"%step = arith.constant {step} : {type_}\n%more = arith.addi {value}, %step : {type_}",
        f"%is_larger = arith.cmpi sgt, %more, {value} : {type_}",
        when("%is_larger", WAIT),
        READ,
    )


def _waiting_in_loop(lower, upper):
    loop = f"scf.for %k = {lower} to {upper} step %c1 : i32 {{"
    return module(copy(), "%more = arith.addi %n, %c1 : i32", loop, WAIT, "}", READ)


def _counting(type_, upper, step, counter="%k"):
    return module(
        *(f"%{name} = arith.constant {n} : {type_}" for name, n in (("low", 0), ("up", upper), ("by", step), ("two", 2))),
        f"scf.for %k = %low to %up step %by : {type_} {{\n%twice = arith.muli %k, %two : {type_}",
        f'tt.print "k" {{hex = false, isSigned = array<i32: 1>}} : {counter} : {type_}\n}}',
    )  # fmt: skip


def _marking_if_larger(test, *lines):
    return module(
        "%x = tt.load %flag : !tt.ptr<i32>\n%more = arith.addi %x, %c1 : i32",
        f"%is_larger = arith.cmpi {test} : i32",
        "%bit = arith.extui %is_larger : i1 to i32\ntt.store %flag, %bit : !tt.ptr<i32>",
        *lines,
    )


_SMALL_SUM = _waiting_if_larger("%n", "i32", 1)
WRAPS = {
    "a wait needs a byte not to wrap": (PIPELINER, module(LOAD), _waiting_if_larger("%small", "i8", 100), _SMALL_SUM),
    "a wait needs a huge sum not to wrap": (PIPELINER, module(LOAD), _waiting_if_larger("%n", "i32", 2**31 - 1), _SMALL_SUM),
    "a loop of waits needs its bound not to wrap": (PLAIN, module(LOAD), _waiting_in_loop("%n", "%more"), _waiting_in_loop("%c0", "%c1")),
    "a counter of a byte always wraps": (PIPELINER, _counting("i8", 64, 1, "%twice"), _counting("i8", 127, 2), _counting("i8", 64, 1, "%twice").replace("%k, %two", "%two, %k")),
    "a counter always wraps": (PIPELINER, _counting("i32", 2**30, 1, "%twice"), _counting("i32", 2**31 - 1, 2), _counting("i32", 2**30, 1, "%twice").replace("%k, %two", "%two, %k")),
    "an empty loop makes data a bound": (
        PIPELINER,
        _marking_if_larger("sgt, %more, %x"),
        _marking_if_larger("eq, %x, %x", "scf.for %k = %c0 to %x step %c1 : i32 {\n}"),
        _marking_if_larger("slt, %x, %more", "scf.for %k = %c0 to %x step %c1 : i32 {\n}"),
    ),
}  # fmt: skip


def _branching_loop(stored):
    """With a step of 0 the loop is defined, if it is never entered."""
    return module(
        "%x = tt.load %flag : !tt.ptr<i32>\n%at_least_one = arith.maxsi %n, %c1 : i32\ncf.br ^head(%c0 : i32)",
        "^head(%k: i32):\n%goes_on = arith.cmpi slt, %k, %x : i32\ncf.cond_br %goes_on, ^body, ^end",
        "^body:\n%next = arith.addi %k, %n : i32\ncf.br ^head(%next : i32)",
        f"^end:\n{stored}",
    )


UNDEFINED = {
    "a loop of branches that is not entered has any step": (
        PLAIN,
        _branching_loop(MARK),
        _branching_loop(MARK.replace("%n", "%at_least_one")),
        _branching_loop(f"{_IDLE}\n{MARK}"),
    )
}


def _reading_a_slot(is_guarded):
    read = f"%slot = ttg.memdesc_index %ring[%n] : {RING} -> {SLOT}\n" + READ.replace("%total", "%tile")  # fmt: skip
    arms = f"{{\n{read}\nscf.yield %tile : {TILE}\n}} else {{\nscf.yield %zero : {TILE}\n}}"
    return module(
        f"%ring = ttg.local_alloc : () -> {RING}\n%is_slot = arith.cmpi ult, %n, %c3 : i32",
        f'"test.fill"(%ring) : ({RING}) -> ()',
        f"%total = scf.if %is_slot -> ({TILE}) {arms}"
        if is_guarded
        else f"{read}\n%total = arith.select %is_slot, %tile, %zero : {TILE}",
    )


UNDEFINED["a read of a slot leaves its guard"] = (
    PLAIN,
    _reading_a_slot(True),
    _reading_a_slot(False),
    _reading_a_slot(True).replace("%is_slot =", f"{_IDLE}\n%is_slot ="),
)


def _transfer(*lines):
    return _on_descriptor(
        f"{ALLOCATE}\n%bar = ttg.local_alloc : () -> {BARRIER}\n%true = arith.constant true",
        f"%words = arith.constant dense<0> : {WORDS}\nttng.init_barrier %bar, 1 : {BARRIER}",
        f"ttng.barrier_expect %bar, 4096, %true : {BARRIER}",
        f"ttng.async_tma_copy_global_to_local %source[%c0, %c0] %slot, %bar, %true : {DESCRIPTOR}, {BARRIER} -> {SLOT}",
        *lines,
        f"ttng.wait_barrier %bar, %c0 : {BARRIER}",
        READ,
    )


_BLOCK = _on_descriptor(f"%total = tt.descriptor_load %source[%c0, %c0] : {DESCRIPTOR} -> {TILE}")
UNDEFINED["a live barrier is overwritten"] = (
    PIPELINER,
    _BLOCK,
    _transfer(f"ttg.local_store %words, %bar : {WORDS} -> {BARRIER}"),
    _transfer(),
)


def _waiting_if(*lines):
    return module(copy(), *lines, when("%p", WAIT), READ)


_ITSELF, _LARGEST = "%p = arith.cmpi eq, %o, %o : i32", "%m = arith.constant 2147483647 : i32"
_POISON, _NEGATIVE = "%o = ub.poison : i32", "%p = arith.cmpi slt, %o, %c0 : i32"
_PEEK = "%o = tt.load %flag, %c : !tt.ptr<i32>"
_PREDICATED = _transfer(_ITSELF).replace("%bar, %c0 :", "%bar, %c0, %p :")
_EMPTY_LOOP = (
    "%a = arith.constant 0 : i8\n%b = arith.constant 127 : i8\n%s = arith.constant {} : i8\n"
    "scf.for %k = %a to %b step %s : i8 {{\n}}"
)
_UNREAD = _BLOCK.replace("%total =", "%unread =").replace("%total", "%zero")
_UNUSED = _transfer().replace(READ, "").replace("%total", "%zero")
UNDEFINED |= {
    "poison decides a wait": (PIPELINER, module(LOAD), _waiting_if(_POISON, _ITSELF), _waiting_if(_IDLE.replace("%idle", "%o"), _ITSELF)),
    "a broken flag decides a wait": (
        PIPELINER,
        module(LOAD),
        _waiting_if(_LARGEST, "%o = arith.addi %m, %c1 overflow<nsw> : i32", _NEGATIVE),
        _waiting_if(_LARGEST, "%o = arith.addi %m, %c1 : i32", _NEGATIVE),
    ),
    "a masked load decides a wait": (
        PIPELINER,
        module(_PEEK, LOAD),
        _waiting_if(_PEEK, _ITSELF),
        _waiting_if(_PEEK.replace("%c :", "%c, %c0 :"), _ITSELF),
    ),
    "poison decides an empty branch": (
        PIPELINER,
        module(LOAD),
        module(COPIED, _POISON, _NEGATIVE, when("%p", _IDLE)),
        module(COPIED, _POISON, _NEGATIVE, when("%c", _IDLE)),
    ),
    "poison is a wait's predicate": (PIPELINER, _BLOCK, _PREDICATED.replace(_ITSELF, f"{_POISON}\n{_ITSELF}"), _PREDICATED.replace("%o, %o", "%n, %n")),
    "an empty loop never ends": (PIPELINER, module(LOAD), module(COPIED, _EMPTY_LOOP.format(2)), module(COPIED, _EMPTY_LOOP.format(1))),
    "TMA outlives its program": (PIPELINER, _UNREAD, re.sub("ttng.wait_barrier.*", "", _UNUSED), _UNUSED),
}  # fmt: skip


def _waiting_either_way(source):
    return module(copy(), source, _IS_FIRST, f"{when('%first', WAIT)} else {{\n{WAIT}\n}}", READ)


BARRIERS["of two waits, which warps take apart"] = (
    PIPELINER,
    module(LOAD),
    _waiting_either_way("%id = ttg.warp_id"),
    _waiting_either_way("%id = tt.get_program_id x : i32"),
)

# Attributes


def _marked(text, op):
    return re.sub(rf"({op}[^:\n]*) :", r"\1 {test.mark} :", text, count=1)


def _counting_bytes(size):
    load = f"nvws.descriptor_load %source[%c0, %c0] {size} %slot : {DESCRIPTOR}, i32, i32, {SLOT}"
    return _on_descriptor(ALLOCATE, load, WAIT, READ)


_SLOTTED = module(COPIED).replace(
    ALLOCATE,
    f"%ring = ttg.local_alloc : () -> {RING}\n%slot = ttg.memdesc_index %ring[%c1] : {RING} -> {SLOT}",
).replace("tt.store", f"ttg.local_dealloc %ring : {RING}\ntt.store")  # fmt: skip
ATTRIBUTES = {
    **{
        f"{op} has an unknown one": (PIPELINER, module(LOAD), _marked(_SLOTTED, op), _SLOTTED)
        for op in ("ttg.local_alloc", "ttg.memdesc_index", "ttg.local_dealloc")
    },
    "a load expects too many bytes": (
        "nvws-insert-aref",
        _BLOCK,
        _counting_bytes(8192),
        _counting_bytes(4096),
    ),
}


def _dot(attributes):
    tensor, result = "tensor<32x32xf8E5M2>", "tensor<32x32xf32>"
    return (
        f"module {{\ntt.func public @f(%a: {tensor}, %c: {result}) -> {result} {{\n"
        f"%d = tt.dot %a, %a, %c {{{attributes}tt.constancy = dense<[1, 2]> : tensor<2xi32>}} : {tensor} * {tensor} -> {result}\n"
        f"tt.return %d : {result}\n}}\n}}\n"
    )


def _hoisted_dot(attributes):
    text = _dot(attributes).replace("%c: tensor", "%g: i1, %c: tensor")
    dot = re.search(r"%d = .*\n", text)[0]
    use = 'tt.print "d" {hex = false, isSigned = array<i32: 0>} : %d : tensor<32x32xf32>\n'
    guarded = f"scf.if %g {{\n{use}}}\n"
    text = text.replace("tt.return %d", "tt.return %c")
    return text.replace(dot, f"scf.if %g {{\n{dot}{use}}}\n"), text.replace(dot, dot + guarded)


ATTRIBUTES["a hinted dot becomes imprecise"] = (
    PLAIN,
    _hoisted_dot("")[0],
    _hoisted_dot("maxNumImpreciseAcc = 32 : i32, ")[1],
    _hoisted_dot("")[1],
)


def looping_mma(is_async, *lines):
    """Each trip multiplies a new tile, in a buffer that the next trip allocates again."""
    memory = "#ttng.tensor_memory_encoding<blockM = 64, blockN = 32, colStride = 1>"
    total = f"!ttg.memdesc<64x32xf32, {memory}, #ttng.tensor_memory, mutable>"
    left, tile = SLOT.replace("32x32", "64x32"), TILE.replace("32x32", "64x32")
    mma = f"ttng.tc_gen5_mma %a, %b, %sum, %true, %true {{{is_async}tt.self_latency = 1 : i32}}"
    return module(
        f"%true = arith.constant true\n%sum = ttng.tmem_alloc : () -> {total}",
        f"%b = ttg.local_alloc %zero : ({TILE}) -> {SLOT}",
        "scf.for %k = %c0 to %n step %c1 : i32 {",
        f"%x = arith.sitofp %k : i32 to f32\n%xs = tt.splat %x : f32 -> {tile}",
        f"%a = ttg.local_alloc %xs : ({tile}) -> {left}\n{mma} : {left}, {SLOT}, {total}\n}}",
        *lines,
        target="cuda:100",
    )


ATTRIBUTES["a pipeliner leaves an MMA to a pipeliner"] = (
    PIPELINER,
    looping_mma(""),
    looping_mma("is_async, "),
    looping_mma("", _IDLE),
)


def _through_aref(stage):
    ring, aref = RING.replace("3x", "2x", 1), "<[" + RING.replace("3x", "2x", 1) + "]>"

    def turn(kind, access, at):
        return (
            f"%{kind}, %{kind}.t = nvws.aref.{kind}.enter %aref[{at}, %c0] : {aref} -> {SLOT}, !ttg.async.token\n"
            + access.replace("%slot", f"%{kind}")
            + f"\nnvws.aref.{kind}.exit %aref[{at}], %{kind}.t [#nvws.async_op<none>] : {aref}, !ttg.async.token"
        )

    return module(
        LOAD.replace("%total", "%tile"),
        f"%ring = ttg.local_alloc : () -> {ring}\n%aref = nvws.aref.create %ring : {aref}",
        turn("put", _FILL.replace("%zero", "%tile"), "%c0"),
        turn("get", READ, stage),
    )


def _getting_twice(first, second):
    """Each partition gets all that was put, so the second get's partition picks its tile."""
    ring = RING.replace("3x", "2x", 1)
    aref = f"<[{ring}]>"

    def turn(kind, name, access, partition):
        mark = f"{{ttg.partition = array<i32: {partition}>}}"
        return (
            f"%{name}, %{name}.t = nvws.aref.{kind}.enter %aref[%c0, %c0] {mark} : {aref} -> {SLOT}, !ttg.async.token\n"
            + access.replace("%slot", f"%{name}")
            + f"\nnvws.aref.{kind}.exit %aref[%c0], %{name}.t [#nvws.async_op<none>] {mark} : {aref}, !ttg.async.token"
        )

    return module(
        LOAD.replace("%total", "%tile"),
        f"%ring = ttg.local_alloc : () -> {ring}\n%aref = nvws.aref.create %ring : {aref}",
        turn("put", "a", _FILL.replace("%zero", "%tile"), 2),
        turn("put", "b", _FILL, 2),
        turn("get", "x", READ.replace("%total", "%early"), first),
        turn("get", "y", READ, second),
    )


ATTRIBUTES["a get moves to another partition"] = (
    PLAIN,
    _getting_twice(0, 0),
    _getting_twice(0, 1),
    _getting_twice(1, 1),
)
ATTRIBUTES["an aref is read at another stage"] = (
    "nvws-assign-stage-phase",
    module(LOAD),
    _through_aref("%c1"),
    _through_aref("%c0"),
)


def _storing_through_a_map(*lines):
    """The tensor map lies where the caller says, and is written anew after the store."""
    create = (
        "ttng.tensormap_create %map, %source, [%c32, %c32], [%c32, {}], [%row], [%c1, %c1]"
        " {{elem_type = 7 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 3 : i32}}"
        " : (!tt.ptr<i8>, !tt.ptr<f32>, i32, i32, i32, i32, i64, i32, i32) -> ()"
    )
    return module(
        "%map = tt.bitcast %flag : !tt.ptr<i32> -> !tt.ptr<i8>\n%row = arith.constant 128 : i64",
        create.format("%c32"),
        "ttng.tensormap_fenceproxy_acquire %map : !tt.ptr<i8>",
        f"%target = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to {DESCRIPTOR}",
        _send().replace("%source", "%target"),
        *(line or create.format("%c1") for line in lines),
    ).replace(f"tt.store %out, %zero : {POINTERS}", "")


ORDERS["a store's tensor map is overwritten"] = (
    "triton-nvidia-tma-lowering",
    _storing_through_a_map(_STORED, ""),
    _storing_through_a_map("", _STORED),
    _storing_through_a_map(_STORED, _IDLE, ""),
)


COLUMNS = TILE.replace(
    "#rows",
    "#ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>",
)


def _transposing(*lines):
    """The conversion moves elements between warps, through scratch and one barrier."""
    turn = (
        f"%tile = tt.load %at : {POINTERS}\n%turned = ttg.convert_layout %tile : {TILE} -> {COLUMNS}\n"
        f"%twice = arith.addf %turned, %turned : {COLUMNS}\n"
        f"%total = ttg.convert_layout %twice : {COLUMNS} -> {TILE}"
    )
    return module(*(line or turn for line in lines), target=AMD)


_HALVES, _BEHIND, _LEVEL = _skew(64)
BARRIERS["of a conversion, with warps a barrier behind"] = (
    PIPELINER,
    _transposing(""),
    _transposing(_HALVES, _BEHIND, "", _LEVEL),
    _transposing(_HALVES, _BEHIND, _LEVEL, ""),
)

_COUNT, _KEEP = _FLAG.format("relaxed"), "tt.store %flag, %old : !tt.ptr<i32>"
BARRIERS["of an atomic's result, with warps a barrier behind"] = (
    PIPELINER,
    module(_COUNT, _KEEP, target=AMD),
    module(_HALVES, _BEHIND, _COUNT, _LEVEL, _KEEP, target=AMD),
    module(_HALVES, _BEHIND, _LEVEL, _COUNT, _KEEP, target=AMD),
)


def _wrapping_offsets(type_, contiguity):
    layout = (
        "#ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>"
    )
    wide, narrow = (f"tensor<512x{each}, {layout}>" for each in ("i32", type_))
    return module(
        f"%i = tt.make_range {{start = 0 : i32, end = 512 : i32}} : {wide}",
        f"%j = arith.trunci %i : {wide} to {narrow}\n%m = arith.trunci %n : i32 to {type_}",
        f"%ms = tt.splat %m : {type_} -> {narrow}\n%sum = arith.addi %j, %ms : {narrow}",
        f"%offsets = arith.extsi %sum : {narrow} to {wide}",
        f"%x = amdg.buffer_load %flag[%offsets] {{contiguity = {contiguity} : i32}} : {wide}",
        f"amdg.buffer_store %x, %flag[%i] : {wide}",
        target=AMD,
    )


WRAPS["a vector needs 16 bits not to wrap"] = (
    PIPELINER,
    _wrapping_offsets("i16", 1),
    _wrapping_offsets("i16", 4),
    _wrapping_offsets("i16", 1).replace("%j, %ms", "%ms, %j"),
)


def _printing(inside, outside):
    show = f'tt.print "x" {{hex = false, isSigned = array<i32: 0>}} : %turned : {COLUMNS}'
    return module(LOAD, "%id = ttg.warp_id", _IS_FIRST, outside, when("%first", inside, show))


_TURN = f"%turned = ttg.convert_layout %total : {TILE} -> {COLUMNS}"
BARRIERS["of a conversion, under a warp's number"] = (
    PLAIN,
    _printing("", _TURN),
    _printing(_TURN, ""),
    _printing(_IDLE, _TURN),
)


def _meeting_in_a_callee(inside, outside):
    callee = f"tt.func private @take(%at: {POINTERS}) {{\n{COPIED}\n{inside}\ntt.store %at, %total : {POINTERS}\ntt.return\n}}"
    call = f"tt.call @take(%at) : ({POINTERS}) -> ()"
    return module("%id = ttg.warp_id", _IS_FIRST, when("%first", call), outside, callee=callee)


BARRIERS["in a function that some warps call"] = _added(PIPELINER, _meeting_in_a_callee, MEET, MEET)


def _hinting(load_hint, read_hint):
    words, slot = TILE.replace("f32", "i32"), SLOT.replace("f32", "i32")
    pointers, hint = POINTERS.replace("f32", "i32"), "{tt.divisibility = dense<16> : tensor<2xi32>}"
    start = (
        f"%from = tt.splat %flag : !tt.ptr<i32> -> {pointers}\n%ns = tt.splat %n : i32 -> {words}"
    )
    first = f"%first = arith.muli %ns, %ns {hint * load_hint} : {words}"
    copied = COPIED.replace("%at", "%from").replace("f32", "i32").replace("%total", "%second")
    if read_hint is None:
        copied = f"%second = tt.load %from : {pointers}"
    elif read_hint:
        copied = copied.replace(f"%slot : {slot} ->", f"%slot {hint} : {slot} ->")
    end = f"%both = arith.addi %first, %second : {words}\ntt.store %from, %both : {pointers}"
    return module(start, first, copied, end)


ATTRIBUTES["a read of a buffer gains a hint"] = (
    PIPELINER,
    _hinting(True, None),
    _hinting(True, True),
    _hinting(True, False),
)


def _marking(line):
    callee = f"tt.func public @mark(%flag: !tt.ptr<i32> {{tt.divisibility = 16 : i32}}, %n: i32) {{\n{MARK}\ntt.return\n}}"
    return module(line, callee=callee)


CALLS["a public function is promised too much"] = (
    PLAIN,
    _marking(MARK),
    _marking("tt.call @mark(%flag, %n) : (!tt.ptr<i32>, i32) -> ()"),
    _marking(f"{_IDLE}\n{MARK}"),
)


def _moving(attributes):
    return _on_descriptor(
        f"{ALLOCATE}\n%moved = amdg.update_tensor_descriptor %source add_offsets = [%c0, %c0] {{clamp_bounds{attributes}}} : {DESCRIPTOR}",
        f"%copy = amdg.async_tdm_copy_global_to_local %moved into %slot : {DESCRIPTOR} -> {SLOT}",
        "%done = amdg.async_tdm_wait %copy {num = 0 : i32}",
        READ,
    )


ATTRIBUTES["a descriptor's move has an unknown one"] = (
    PIPELINER,
    _BLOCK,
    _moving(", test.mark"),
    _moving(""),
)


def _multiplying_exactly(in_tensor_memory, *lines):
    memory = "#ttng.tensor_memory_encoding<blockM = 64, blockN = 32, colStride = 1>"
    total = f"!ttg.memdesc<64x32xf32, {memory}, #ttng.tensor_memory, mutable>"
    left, tall, square = SLOT.replace("32x32", "64x32"), "tensor<64x32xf32>", "tensor<32x32xf32>"
    dot = f"%d = tt.dot %a, %b, %a, inputPrecision = ieee : {tall} * {square} -> {tall}"
    mma = (
        f"%true = arith.constant true\n%x = ttg.local_alloc %a : ({tall}) -> {left}\n"
        f"%y = ttg.local_alloc %b : ({square}) -> {SLOT}\n%sum = ttng.tmem_alloc %a : ({tall}) -> {total}\n"
        f'ttng.tc_gen5_mma %x, %y, %sum, %true, %true {{inputPrecision = "ieee"}} : {left}, {SLOT}, {total}\n'
        f"%d = ttng.tmem_load %sum : {total} -> {tall}"
    )
    body = "\n".join([*lines, mma if in_tensor_memory else dot])
    aliases = "\n".join(module().splitlines()[:4])
    return f"{aliases}\nmodule {{\ntt.func public @f(%a: {tall}, %b: {square}) -> {tall} {{\n{body}\ntt.return %d : {tall}\n}}\n}}\n"


ATTRIBUTES["an MMA claims a precision that it lacks"] = (
    PLAIN,
    _multiplying_exactly(False),
    _multiplying_exactly(True),
    _multiplying_exactly(False, "%idle = arith.constant 1 : i32"),
)

REWRITES = {
    f"{family}: {name}": entry
    for family, entries in {
        "barrier": BARRIERS,
        "order": ORDERS,
        "call": CALLS,
        "padding": PADDING,
        "wrap": WRAPS,
        "undefined": UNDEFINED,
        "attribute": ATTRIBUTES,
    }.items()
    for name, entry in entries.items()
}

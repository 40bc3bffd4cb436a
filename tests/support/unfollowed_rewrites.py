"""Wrong rewrites that hide in what a synchronous form drops, each beside its nearest right twin.

An entry is a pass, its input, a wrong output and a right one.
"""

import re

from protocol_programs import BARRIER, DESCRIPTOR, POINTERS, SLOT, TILE
from scheduled_rewrites import (
    ALLOCATE,
    COPIED,
    LOAD,
    MASK,
    PIPELINER,
    PLAIN,
    READ,
    RING,
    SPECIALISER,
    WAIT,
    copy,
    forked,
    looping_mma,
    module,
    when,
)

REWRITES = {}

# A loop's step is positive only if the run comes to the loop.

_STEPPING = "scf.for %k = %c0 to %c5 step %n : i32 {\n%more = ttg.async_commit_group\n}"


def _sending_before_an_assert(stored, *lines):
    send = (
        f"%value = arith.constant dense<{stored}> : {TILE}",
        f"%slot = ttg.local_alloc %value : ({TILE}) -> {SLOT}",
        "ttng.fence_async_shared {bCluster = false}",
        f"ttng.async_tma_copy_local_to_global %source[%c0, %c0] %slot : {DESCRIPTOR}, {SLOT}",
        "ttng.async_tma_store_wait {pendings = 0 : i32}",
    )
    return module(
        "%is_bad = arith.cmpi sle, %n, %c0 : i32\n%is_good = arith.cmpi sgt, %n, %c0 : i32",
        when("%is_bad", *send),
        'tt.assert %is_good, "the step is positive" : i1',
        _STEPPING,
        *lines,
        source=DESCRIPTOR,
    )


REWRITES["a store changes where an assert guards a step"] = (
    PIPELINER,
    _sending_before_an_assert(1.0),
    _sending_before_an_assert(2.0, WAIT),
    _sending_before_an_assert(1.0, WAIT),
)

# Ops within the region of an op that is not control flow

_TARGET = "%c32.wide = arith.constant 32 : i64\n%c1.wide = arith.constant 1 : i64\n" + (
    "%target = tt.make_tensor_descriptor %source, [%c32, %c32], [%c32.wide, %c1.wide]"
    f" : !tt.ptr<f32>, {DESCRIPTOR}"
)
_STORE = f"tt.descriptor_store %target[%c0, %c0], %zero : {DESCRIPTOR}, {TILE}"
_SEND = (
    f"%slot = ttg.local_alloc %zero : ({TILE}) -> {SLOT}\nttng.fence_async_shared {{bCluster = false}}\n"
    f"ttng.async_tma_copy_local_to_global %target[%c0, %c0] %slot : {DESCRIPTOR}, {SLOT}"
)
_SENT = "ttng.async_tma_store_wait {pendings = 0 : i32}"


def _mapping(inner):
    return (
        f'%total = "tt.map_elementwise"(%zero) <{{pack = 1 : i32}}> ({{\n^bb0(%x: f32):\n{inner}\n'
        f"tt.map_elementwise.return %y : f32\n}}) : ({TILE}) -> {TILE}"
    )


_PEEK = _mapping("%y = tt.load %source : !tt.ptr<f32>")
REWRITES["a load in a map passes a store's wait"] = (
    "triton-nvidia-tma-lowering",
    module(_TARGET, _STORE, _PEEK),
    module(_TARGET, _SEND, _PEEK, _SENT),
    module(_TARGET, _SEND, _SENT, _PEEK),
)
_SCAN = (
    '%sums = "tt.scan"(%zero) <{axis = 0 : i32, reverse = false}> ({\n^bb0(%x: f32, %y: f32):\n'
    "%z = arith.addf %x, %y : f32\ntt.store %source, %z : !tt.ptr<f32>\ntt.scan.return %z : f32\n"
    f"}}) : ({TILE}) -> {TILE}"
)
REWRITES["a store in a scan passes a copy's wait"] = (
    PIPELINER,
    module(LOAD, _SCAN),
    module(copy(), _SCAN, WAIT, READ),
    module(copy(), WAIT, _SCAN, READ),
)
_PICK = (
    f'%picked = "tt.map_elementwise"(%out) <{{pack = 1 : i32}}> ({{\n^bb0(%x: !tt.ptr<f32>):\n'
    f"tt.map_elementwise.return %source : !tt.ptr<f32>\n}}) : ({POINTERS}) -> {POINTERS}\n"
    f"tt.store %picked, %zero : {POINTERS}"
)
REWRITES["a store through a captured pointer passes a copy's wait"] = (
    PIPELINER,
    module(LOAD, _PICK),
    module(copy(), _PICK, WAIT, READ),
    module(copy(), WAIT, _PICK, READ),
)

# Products that are pending

_MMA = "#ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 32, 8]}>"
_SUM, _TALL = f"tensor<64x32xf32, {_MMA}>", SLOT.replace("32x32", "64x32")
_SUMS = _SUM.replace("f32", "!tt.ptr<f32>", 1)


def _dot(result, start, is_async=True):
    flag = ", isAsync = true" * is_async
    return f"{result} = ttng.warp_group_dot %a, %b, {start} {{inputPrecision = 0 : i32{flag}}} : {_TALL} * {SLOT} -> {_SUM}"


def _awaited(result, value):
    return f"{result} = ttng.warp_group_dot_wait {value} {{pendings = 0 : i32}} : {_SUM}"


def _multiplying(*lines):
    tall = TILE.replace("32x32", "64x32")
    return module(
        f"%start = arith.constant dense<1.0> : {_SUM}\n%ones = arith.constant dense<1.0> : {tall}",
        f"%tile = tt.load %at : {POINTERS}\n%to = tt.splat %source : !tt.ptr<f32> -> {_SUMS}",
        f"%a = ttg.local_alloc %ones : ({tall}) -> {_TALL}",
        f"%b = ttg.local_alloc %tile : ({TILE}) -> {SLOT}\nttng.fence_async_shared {{bCluster = false}}",
        *lines,
    )


def _put(value):
    return f"tt.store %to, {value} : {_SUMS}"


def _second_group(*lines):
    group = "partition{} num_warps(4) {{\n{}\nnvws.warp_group.return\n}}"
    return "\n".join(["nvws.warp_group", group.format(0, ""), group.format(1, "\n".join(lines))])


_CHAINED = _second_group(_dot("%e", "%d"), _awaited("%f", "%e"), _put("%f"))
REWRITES["another warp group adds to a pending product"] = (
    SPECIALISER,
    _multiplying(_dot("%d", "%start", False), _dot("%e", "%d", False), _put("%e")),
    _multiplying(_dot("%d", "%start"), _CHAINED, _awaited("%w", "%d")),
    _multiplying(_dot("%early", "%start"), _awaited("%d", "%early"), _CHAINED),
)

# A barrier holds up only its own partition.

_BARRIER = f"%bar = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %bar, 1 : {BARRIER}"
_CLEAR, _MEET = f"tt.store %at, %zero : {POINTERS}", "ttg.barrier global_read|global_write|local"
_TAKE = f"ttng.wait_barrier %bar, %c0 : {BARRIER}"
_GIVE = f"ttng.arrive_barrier %bar.p, 1 : {BARRIER}"
_RELOAD = "%y = tt.load %source : !tt.ptr<f32>\n%z = tt.bitcast %y : f32 -> i32\ntt.store %flag, %z : !tt.ptr<i32>"  # fmt: skip


def _beside(default, partition):
    return module(_BARRIER, forked("\n".join(default), "\n".join(partition), [("%bar", BARRIER)]))


REWRITES["a barrier goes to another partition"] = (
    SPECIALISER,
    module(_CLEAR, _MEET, _RELOAD),
    _beside([_CLEAR, _TAKE, _RELOAD], [_MEET, _GIVE]),
    module(_CLEAR, _MEET, _BARRIER, forked(f"{_TAKE}\n{_RELOAD}", _GIVE, [("%bar", BARRIER)])),
)

# Poison that the explorer has no number for


def _deciding(*lines):
    test = "%p = arith.cmpi eq, %o, %c0 : i32"
    return module(copy(), *lines, test, f"{when('%p', WAIT)} else {{\n{WAIT}\n}}", READ)


_POISONS = {
    "a shift": "%o = arith.shli %c1, %n : i32",
    "an exact division": "%o = arith.divsi %n, %c2 exact : i32",
    "a product that may not wrap": "%o = arith.muli %n, %n overflow<nuw> : i32",
    "a float out of range": "%x = arith.bitcast %n : i32 to f32\n%o = arith.fptosi %x : f32 to i32",
    "a comparison without NaNs": "%x = arith.bitcast %n : i32 to f32\n"
    "%b = arith.cmpf olt, %x, %x fastmath<nnan> : f32\n%o = arith.extui %b : i1 to i32",
}
for _name, _source in _POISONS.items():
    REWRITES[f"{_name} decides a wait"] = (
        PIPELINER,
        module(LOAD),
        _deciding(_source),
        _deciding("%o = arith.shli %n, %c1 : i32"),
    )
_EMPTY = "scf.for %k = %c0 to {} step %c1 : i32 {{\n}}".format
REWRITES["poison bounds an empty loop"] = (
    PIPELINER,
    module(LOAD),
    module(COPIED, "%o = ub.poison : i32", _EMPTY("%o")),
    module(COPIED, _EMPTY("%n")),
)


def _waiting_if_zero(type_):
    narrow = f"%i = arith.index_cast %n : i32 to index\n%o = arith.index_cast %i : index to {type_}"
    tests = (
        f"%none = arith.constant 0 : {type_}\n%p = arith.cmpi eq, %o, %none : {type_}\n"
        "%q = arith.cmpi ne, %n, %c0 : i32\n%true = arith.constant true\n%r = arith.xori %p, %true : i1"
    )
    return module(
        copy(), narrow, tests, f"{when('%q', when('%r', WAIT))} else {{\n{WAIT}\n}}", READ
    )


REWRITES["an index cast narrows"] = (
    PIPELINER,
    module(LOAD),
    _waiting_if_zero("i8"),
    _waiting_if_zero("i64"),
)

# Descriptors that move


def _moving(*offsets):
    names = [f"%at{n}" for n in range(len(offsets))]
    moves = [
        f"{name}.by = arith.constant {offset} : i32\n{name} = amdg.update_tensor_descriptor {old}"
        f" add_offsets = [{name}.by, %c0] {{clamp_bounds}} : {DESCRIPTOR}"
        for name, old, offset in zip(names, ["%source", *names], offsets, strict=False)
    ]
    return module(
        ALLOCATE,
        *moves,
        f"%copy = amdg.async_tdm_copy_global_to_local {names[-1]} into %slot : {DESCRIPTOR} -> {SLOT}",
        "%done = amdg.async_tdm_wait %copy {num = 0 : i32}",
        READ,
        source=DESCRIPTOR,
    )


_BLOCK = module(f"%total = tt.descriptor_load %source[%c1, %c0] : {DESCRIPTOR} -> {TILE}", source=DESCRIPTOR)  # fmt: skip


_PLAIN = "#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"


def _for_tdm(*modules):
    amd = (text.replace("cuda:90", "hip:gfx1250") for text in modules)
    return PIPELINER, *(re.sub("#shared = .*", _PLAIN, text) for text in amd)


REWRITES["a descriptor moves back"] = _for_tdm(_BLOCK, _moving(2, -1), _moving(1, 0))


def _predicated(number):
    return _moving(1).replace("%c0] {clamp", f"%c0] pred = %c{number} {{clamp")


REWRITES["a descriptor's predicate is even"] = _for_tdm(_BLOCK, _predicated(4), _predicated(1))

# Operands and attributes of waits and barriers


def _transfer(count, attributes="", arrive=""):
    return module(
        f"{ALLOCATE}\n%bar = ttg.local_alloc : () -> {BARRIER}\n%true = arith.constant true",
        f"ttng.init_barrier %bar, {count} : {BARRIER}",
        arrive or f"ttng.barrier_expect %bar, 4096 {attributes}, %true : {BARRIER}",
        f"ttng.async_tma_copy_global_to_local %source[%c1, %c0] %slot, %bar, %true : {DESCRIPTOR}, {BARRIER} -> {SLOT}",
        f"ttng.wait_barrier %bar, %c0 : {BARRIER}",
        READ,
        source=DESCRIPTOR,
    )


REWRITES["an expect has a count"] = (
    PIPELINER,
    _BLOCK,
    _transfer(2, "{count = 2 : i32}"),
    _transfer(1),
)
REWRITES["an arrival has a size"] = (
    PIPELINER,
    _BLOCK,
    _transfer(1, arrive=f"ttng.arrive_barrier %bar, 1 {{size = 4096 : i32}} : {BARRIER}"),
    _transfer(1),
)
REWRITES["a parity is 2"] = (
    PIPELINER,
    _BLOCK,
    _transfer(1).replace("wait_barrier %bar, %c0", "wait_barrier %bar, %c2"),
    _transfer(1),
)
REWRITES["a wait's count is negative"] = (
    PIPELINER,
    module(LOAD),
    module(copy(), WAIT.replace("= 0", "= -1"), READ),
    module(COPIED),
)


def _committing(*lines):
    commit, free = f"ttng.tc_gen5_commit %bar : {BARRIER}", f"ttg.local_dealloc %bar : {BARRIER}"
    return module(_BARRIER, commit, *lines, free, COPIED, target="cuda:100")


REWRITES["a barrier is freed before its commit arrives"] = (
    PIPELINER,
    module(LOAD, target="cuda:100"),
    _committing(),
    _committing(_TAKE),
)


def _predicating(source):
    wait = (
        f"{source}\n%p = arith.cmpi eq, %o, %c0 : i32\nttng.wait_barrier %bar, %c0, %p : {BARRIER}"
    )
    return _transfer(1).replace("ttng.wait_barrier", f"{wait}\nttng.wait_barrier")


def _picking(source):
    slot = (
        f"{source}\n%p = arith.cmpi eq, %o, %c0 : i32\n%i = arith.select %p, %c0, %c1 : i32\n"
        f"%ring = ttg.local_alloc : () -> {RING}\n%slot = ttg.memdesc_index %ring[%i] : {RING} -> {SLOT}"
    )
    return module(COPIED.replace(ALLOCATE, slot), f"ttg.local_dealloc %ring : {RING}")


_SHIFTS = _POISONS["a shift"], "%o = arith.shli %n, %c1 : i32"
REWRITES["a shift is a wait's predicate"] = PIPELINER, _BLOCK, *map(_predicating, _SHIFTS)
REWRITES["a shift picks a slot"] = PIPELINER, module(LOAD), *map(_picking, _SHIFTS)

# Loops that are merged


def _square(counter, type_):
    """Stores the upper half of the counter's square, which wraps in 32 bits."""
    wide = "%w = arith.extsi %square : i32 to i64" if type_ == "i32" else ""
    return (
        f"%square = arith.muli {counter}, {counter} : {type_}\n{wide}\n%half = arith.constant 32 : i64\n"
        f"%high = arith.shrui {'%w' if wide else '%square'}, %half : i64\n"
        "%h = arith.trunci %high : i64 to i32\ntt.store %flag, %h : !tt.ptr<i32>"
    )


def _squaring_in_a_partition(type_):
    upper = "%m = arith.extsi %n.p : i32 to i64" if type_ == "i64" else ""
    default = (
        f"scf.for %k = %c0 to %n step %c1 : i32 {{\nttng.arrive_barrier %bar, 1 : {BARRIER}\n"
        f"%odd = arith.andi %k, %c1 : i32\nttng.wait_barrier %back, %odd : {BARRIER}\n}}"
    )
    partition = (
        f"%first = arith.constant 0 : {type_}\n%one = arith.constant 1 : {type_}\n{upper}\n"
        f"scf.for %j = %first to {'%m' if upper else '%n.p'} step %one : {type_} {{",
        f"%bit = arith.andi %j, %one : {type_}",
        "%odd = arith.trunci %bit : i64 to i32" if upper else "",
        f"ttng.wait_barrier %bar.p, {'%odd' if upper else '%bit'} : {BARRIER}",
        _square("%j", type_).replace("%flag", "%flag.p"),
        f"ttng.arrive_barrier %back.p, 1 : {BARRIER}\n}}",
    )
    captures = [("%bar", BARRIER), ("%back", BARRIER), ("%n", "i32"), ("%flag", "!tt.ptr<i32>")]
    barriers = _BARRIER, _BARRIER.replace("%bar", "%back")
    return module(*barriers, forked(default, "\n".join(partition), captures))


REWRITES["a partition counts in a wider type"] = (
    SPECIALISER,
    module("scf.for %k = %c0 to %n step %c1 : i32 {", _square("%k", "i32"), "}"),
    _squaring_in_a_partition("i64"),
    _squaring_in_a_partition("i32"),
)

# AMD's copies

_COUNTER = "tritonamdgpu-update-async-wait-count"
_IN_INSTRUCTIONS = "%done = amdg.async_wait {{num_inst = {} : i32}}".format
_ONE_WARP = "#ttg.blocked<{sizePerThread = [4, 4], threadsPerWarp = [8, 8], warpsPerCTA = [4, 1], order = [1, 0]}>"


def _on_amd(*lines):
    text = module(*lines, target="hip:gfx950").replace('warp" = 32', 'warp" = 64')
    return re.sub("#shared = .*", _PLAIN, text).replace("Warp = [1, 32]", "Warp = [2, 32]")


def _copying_over(number, wait):
    return _on_amd(
        f"%mask = tt.splat %c : i1 -> {MASK}\n%old = arith.constant dense<{number}> : {TILE}",
        copy("mask %mask").replace(ALLOCATE, f"%slot = ttg.local_alloc %old : ({TILE}) -> {SLOT}"),
        wait,
        READ,
    )


REWRITES["a masked copy leaves other contents"] = (
    _COUNTER,
    _copying_over(1.0, WAIT),
    _copying_over(2.0, _IN_INSTRUCTIONS(0)),
    _copying_over(1.0, _IN_INSTRUCTIONS(0)),
)


def _copying_twice(wait, last):
    """One warp has all the addresses of the second copy, so the others skip it."""
    pointers = POINTERS.replace("#rows", _ONE_WARP)
    return _on_amd(
        copy(),
        f"%far = tt.splat %source : !tt.ptr<f32> -> {pointers}\n{ALLOCATE.replace('%slot', '%second')}",
        f"%again = ttg.async_copy_global_to_local %far, %second : {pointers} -> {SLOT}",
        "%later = ttg.async_commit_group",
        wait,
        READ,
        last.replace("%done", "%all"),
    )


REWRITES["a wait counts an instruction that some warps skip"] = (
    _COUNTER,
    _copying_twice(WAIT.replace("= 0", "= 1"), WAIT),
    *(_copying_twice(_IN_INSTRUCTIONS(count), _IN_INSTRUCTIONS(0)) for count in (1, 0)),
)

# Work that nothing waits for

_NEW_BARRIER = f"%bar = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %bar, 1 : {BARRIER}"
_COMMITTED = f"{_NEW_BARRIER}\nttng.tc_gen5_commit %bar : {BARRIER}"
_SEEN = f"ttng.wait_barrier %bar, %c0 : {BARRIER}"
_ENDED = f"ttng.inval_barrier %bar : {BARRIER}\nttg.local_dealloc %bar : {BARRIER}"

for _name, _end in (("stays", ""), ("is invalidated and freed", _ENDED)):
    REWRITES[f"a commit is pending on a barrier that {_name}"] = (
        PIPELINER,
        *(module(_COMMITTED, waits, _end, target="cuda:100") for waits in (_SEEN, "", f"{_SEEN}\n{_SEEN}")),
    )  # fmt: skip


def _copying_in_vain(*lines):
    """The first buffer is never used again, so the second may have its memory."""
    stage = f"%slot = ttg.local_alloc %tile : ({TILE}) -> {SLOT}"
    lost = copy().replace("%slot", "%lost")
    return module(lost, *lines, LOAD.replace("%total", "%tile"), stage, READ)


REWRITES["a copy is never awaited"] = (
    PIPELINER,
    module(LOAD),
    _copying_in_vain(),
    _copying_in_vain(WAIT),
)

_MMA, _MMA_IN_FLIGHT = (looping_mma(each) for each in ("", "is_async, "))
_MMA_AND_MORE = looping_mma("", "%idle = arith.addi %n, %n : i32")
REWRITES["a clean-up leaves an MMA to the pipeliner"] = PLAIN, _MMA, _MMA_IN_FLIGHT, _MMA_AND_MORE
REWRITES["an MMA is never awaited"] = (
    PIPELINER,
    *(
        re.sub(r"(, )?tt.self_latency = 1 : i32", "", each).replace("to %n", "to %c1")
        for each in (_MMA, _MMA_IN_FLIGHT, _MMA_AND_MORE)
    ),
)


def _refilling(is_synced):
    """The barrier between the read and the second copy is one that a synced read does without."""
    read = READ.replace("%slot :", f"%slot {{ttg.amdg.syncedViaAsyncWait = {is_synced}}} :")
    again = f"%again = ttg.async_copy_global_to_local %at, %slot : {POINTERS} -> {SLOT}"
    ends = "%later = ttg.async_commit_group", WAIT.replace("%done", "%all")
    return _on_amd(copy(), WAIT, read if is_synced else READ, again, *ends)


REWRITES["a read becomes synced"] = PLAIN, *map(_refilling, ("", "true", "false"))


def _copying_under_a_mask(wait, last):
    return _on_amd(
        copy(),
        f"%mask = tt.splat %c : i1 -> {MASK}\n{ALLOCATE.replace('%slot', '%second')}",
        f"%again = ttg.async_copy_global_to_local %at, %second mask %mask : {POINTERS} -> {SLOT}",
        "%later = ttg.async_commit_group",
        wait,
        READ,
        last.replace("%done", "%all"),
    )


def counting_a_masked_copy(count):
    """A pass, its input, and an output whose first wait leaves `count` instructions pending."""
    before = _copying_under_a_mask(WAIT.replace("= 0", "= 1"), WAIT)
    return _COUNTER, before, _copying_under_a_mask(_IN_INSTRUCTIONS(count), _IN_INSTRUCTIONS(0))


# Pointers that seem to come from another argument than they do

_ALIASES = {
    "a difference of addresses": """%far = tt.bitcast %flag : !tt.ptr<i32> -> !tt.ptr<f32>
%here = tt.ptr_to_int %source : !tt.ptr<f32> -> i64
%there = tt.ptr_to_int %far : !tt.ptr<f32> -> i64
%bytes = arith.subi %here, %there : i64
%two = arith.constant 2 : i64
%words = arith.shrsi %bytes, %two : i64
%alias = tt.addptr %far, %words : !tt.ptr<f32>, i64""",
    "an unknown op": "%alias = test.view %source : !tt.ptr<f32>",
}
_CLEAR_ALIAS = f"%to = tt.splat %alias : !tt.ptr<f32> -> {POINTERS}\ntt.store %to, %zero : {POINTERS}"  # fmt: skip

for _name, _alias in _ALIASES.items():
    REWRITES[f"a copy's source is overwritten through {_name}"] = (
        PIPELINER,
        module(_alias, LOAD, _CLEAR_ALIAS),
        module(_alias, copy(), _CLEAR_ALIAS, WAIT, READ),
        module(_alias, copy(), WAIT, _CLEAR_ALIAS, READ),
    )

# Poison that steers an op, which the synchronous form drops or merges into another


def _branching(*lines):
    """%p is poison unless %c holds, and an op of the protocol branches on it under %c."""
    test = "%word = tt.load %flag, %c : !tt.ptr<i32>\n%p = arith.cmpi eq, %word, %c0 : i32"
    return module(test, when("%c", when("%p", "%spare = ttg.async_commit_group")), *lines, COPIED)


def _bounded_twice(flags):
    def loop(suffix, flags):
        return f"""%first = arith.constant 0 : i32\n%one = arith.constant 1 : i32
%two = arith.constant 2 : i32\n%upper = arith.muli %n{suffix}, %two {flags} : i32
scf.for %j = %first to %upper step %one : i32 {{
ttng.wait_barrier %bar{suffix}, %one : {BARRIER}\n}}"""

    captures = [("%bar", BARRIER), ("%n", "i32")]
    return module(_BARRIER, forked(loop("", ""), loop(".p", flags), captures))


def _selecting(source):
    view = f"{source}\n%p = arith.cmpi eq, %o, %c0 : i32\n%view = arith.select %p, %slot, %slot : {SLOT}"
    return module(copy(), WAIT, view, READ.replace("%slot", "%view"))


def _multiplying_if(source):
    commit = f"ttng.tc_gen5_commit %bar : {BARRIER}"
    text = looping_mma("is_async", _BARRIER, commit, _TAKE).replace("tt.self_latency = 1 : i32", "")
    text = text.replace("to %n", "to %c1").replace("%true, %true {", "%true, %p {")
    return text.replace("scf.for", f"{source}\n%p = arith.cmpi eq, %o, %c0 : i32\nscf.for")


REWRITES["a branch on poison leaves its guard"] = (
    PIPELINER,
    _branching(),
    _branching(when("%p")),
    _branching(when("%c", when("%p"))),
)
REWRITES["only a partition's bound may be poison"] = (
    SPECIALISER,
    module(),
    *map(_bounded_twice, ("overflow<nuw>", "")),
)
REWRITES["a shift selects a view"] = PIPELINER, module(LOAD), *map(_selecting, _SHIFTS)
REWRITES["a shift is an MMA's predicate"] = (
    PIPELINER,
    module(target="cuda:100"),
    *map(_multiplying_if, _SHIFTS),
)

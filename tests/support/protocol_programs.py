"""Small kernels that sum tiles through a ring of buffers, each with its protocol as parameters."""

TILE, POINTERS = "tensor<32x32xf32, #rows>", "tensor<32x32x!tt.ptr<f32>, #rows>"
SLOT = "!ttg.memdesc<32x32xf32, #shared, #smem, mutable>"
BARRIER = "!ttg.memdesc<1xi64, #flat, #smem, mutable>"
DESCRIPTOR = "!tt.tensordesc<32x32xf32, #shared>"


def kernel(body, target="cuda:90", source="!tt.ptr<f32>"):
    """`body` leaves its sum in %total. %c0 to %c5 are numbers, and %n is the trip count."""
    numbers = "\n".join(f"    %c{n} = arith.constant {n} : i32" for n in (*range(6), 32))
    return f"""\
#rows = #ttg.blocked<{{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}}>
#shared = #ttg.nvmma_shared<{{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}}>
#flat = #ttg.swizzled_shared<{{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}}>
#smem = #ttg.shared_memory
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "{target}", "ttg.threads-per-warp" = 32 : i32}} {{
  tt.func public @sum_tiles(%source: {source}, %out: {POINTERS}, %n: i32) {{
{numbers}
    %zero = arith.constant dense<0.000000e+00> : {TILE}
{body.strip(chr(10))}
    tt.store %out, %total : {POINTERS}
    tt.return
  }}
}}
"""


def log(name, before, after):
    header = "// -----// IR Dump Before X: {} ('builtin.module' operation) //----- //\n"
    return header.format(name) + before + header.format("symbol-dce") + after


def _ring(slots):
    return f"!ttg.memdesc<{slots}x32x32xf32, #shared, #smem, mutable>"


def _barriers(slots):
    return f"!ttg.memdesc<{slots}x1xi64, #flat, #smem, mutable>"


def _address(name, trip):
    return f"""\
    %{name}.base = tt.addptr %source, {trip} : !tt.ptr<f32>, i32
    %{name}.at = tt.splat %{name}.base : !tt.ptr<f32> -> {POINTERS}"""


def _next_slot(name, slot, slots):
    return f"""\
    %{name}.up = arith.addi {slot}, %c1 : i32
    %{name}.wraps = arith.cmpi sge, %{name}.up, %c{slots} : i32
    %{name} = arith.select %{name}.wraps, %c0, %{name}.up : i32"""


def plain_loop(target="cuda:90"):
    return kernel(
        f"""
    %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> ({TILE}) : i32 {{
{_address("tile", "%k")}
    %tile = tt.load %tile.at : {POINTERS}
    %more = arith.addf %sum, %tile : {TILE}
    scf.yield %more : {TILE}
    }}""",
        target,
    )


def copy_ring(slots, ahead, pending, target="cuda:90", opening="", closing="", between=("", "")):
    """Copies run `ahead` trips early. `between` follows a trip's read, and its copy."""

    def copy(name, trip, slot):
        return f"""\
{_address(name, trip)}
    %{name}.runs = arith.cmpi slt, {trip}, %n : i32
    %{name}.mask = tt.splat %{name}.runs : i1 -> tensor<32x32xi1, #rows>
    %{name}.slot = ttg.memdesc_index %ring[{slot}] : {_ring(slots)} -> {SLOT}
    %{name}.copy = ttg.async_copy_global_to_local %{name}.at, %{name}.slot mask %{name}.mask : {POINTERS} -> {SLOT}
    %{name}.group = ttg.async_commit_group tokens %{name}.copy"""

    prologue = "\n".join(copy(f"first{n}", f"%c{n}", f"%c{n % slots}") for n in range(ahead))
    return kernel(
        f"""
    %ring = ttg.local_alloc : () -> {_ring(slots)}
{prologue}
{opening}
    %loop:3 = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero, %get = %c0, %put = %c{ahead % slots}) -> ({TILE}, i32, i32) : i32 {{
    %done = ttg.async_wait {{num = {pending} : i32}}
    %slot = ttg.memdesc_index %ring[%get] : {_ring(slots)} -> {SLOT}
    %tile = ttg.local_load %slot : {SLOT} -> {TILE}
    %more = arith.addf %sum, %tile : {TILE}
{between[0]}
    %early = arith.addi %k, %c{ahead} : i32
{copy("next", "%early", "%put")}
{between[1]}
{_next_slot("get1", "%get", slots)}
{_next_slot("put1", "%put", slots)}
    scf.yield %more, %get1, %put1 : {TILE}, i32, i32
    }}
{closing}
    %all = ttg.async_wait {{num = 0 : i32}}
    ttg.local_dealloc %ring : {_ring(slots)}""".replace("\n\n", "\n"),
        target,
    ).replace("%total", "%loop#0")


def descriptor_loop():
    return kernel(
        f"""
    %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> ({TILE}) : i32 {{
    %row = arith.muli %k, %c32 : i32
    %tile = tt.descriptor_load %source[%row, %c0] : {DESCRIPTOR} -> {TILE}
    %more = arith.addf %sum, %tile : {TILE}
    scf.yield %more : {TILE}
    }}""",
        source=DESCRIPTOR,
    )


def specialised(slots=2, size=4096, first_parity=1, waits_for_room=True, releases_early=False):
    """A partition loads tiles by TMA, and the default one sums them. Barriers hand slots over."""
    ring, barriers = _ring(slots), _barriers(slots)
    setup = "\n".join(
        f"""\
    %{kind}{n} = ttg.memdesc_index %{kind}[%c{n}] : {barriers} -> {BARRIER}
    ttng.init_barrier %{kind}{n}, 1 : {BARRIER}"""
        for kind in ("full", "empty")
        for n in range(slots)
    )

    def views(suffix):
        return f"""\
    %slot = ttg.memdesc_index %ring{suffix}[%at] : {ring} -> {SLOT}
    %filled = ttg.memdesc_index %full{suffix}[%at] : {barriers} -> {BARRIER}
    %emptied = ttg.memdesc_index %empty{suffix}[%at] : {barriers} -> {BARRIER}"""

    advance = f"""\
{_next_slot("at1", "%at", slots)}
    %flipped = arith.xori %parity, %c1 : i32
    %parity1 = arith.select %at1.wraps, %flipped, %parity : i32"""
    read = f"    %tile = ttg.local_load %slot : {SLOT} -> {TILE}"
    release = f"    ttng.arrive_barrier %emptied, 1 : {BARRIER}"
    consume = "\n".join((release, read) if releases_early else (read, release))
    room = f"    ttng.wait_barrier %emptied, %parity : {BARRIER}\n" * waits_for_room
    numbers = "\n".join(f"    %c{n} = arith.constant {n} : i32" for n in (*range(6), 32))
    producer = f"""\
{numbers}
    %true = arith.constant true
    %loop:2 = scf.for %k = %c0 to %n.p step %c1 iter_args(%at = %c0, %parity = %c{first_parity}) -> (i32, i32) : i32 {{
{views(".p")}
{room}    %row = arith.muli %k, %c32 : i32
    ttng.barrier_expect %filled, {size}, %true : {BARRIER}
    ttng.async_tma_copy_global_to_local %source.p[%row, %c0] %slot, %filled, %true : {DESCRIPTOR}, {BARRIER} -> {SLOT}
{advance}
    scf.yield %at1, %parity1 : i32, i32
    }}""".replace("%c", "%p.c")
    types = f"{DESCRIPTOR}, {ring}, {barriers}, {barriers}, i32"
    return kernel(
        f"""
    %ring = ttg.local_alloc : () -> {ring}
    %full = ttg.local_alloc : () -> {barriers}
    %empty = ttg.local_alloc : () -> {barriers}
{setup}
    %total = ttg.warp_specialize(%source, %ring, %full, %empty, %n)
    default {{
    %loop:3 = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero, %at = %c0, %parity = %c0) -> ({TILE}, i32, i32) : i32 {{
{views("")}
    ttng.wait_barrier %filled, %parity : {BARRIER}
{consume}
    %more = arith.addf %sum, %tile : {TILE}
{advance}
    scf.yield %more, %at1, %parity1 : {TILE}, i32, i32
    }}
    ttg.warp_yield %loop#0 : {TILE}
    }}
    partition0(%source.p: {DESCRIPTOR}, %ring.p: {ring}, %full.p: {barriers}, %empty.p: {barriers}, %n.p: i32) num_warps(1) {{
{producer}
    ttg.warp_return
    }} : ({types}) -> {TILE}""",
        source=DESCRIPTOR,
    )

"""Where buffers lie, and how long they live."""

import re

import pytest
from buffer_programs import ALLOCATE, ONLY_THESE, allocate, kernel, load, log, store
from test_unseen_orders import DOT
from tiny_logs import runs


@pytest.fixture
def found(verify_text):
    """The rules that refute the output of an allocation pass."""

    def run(*lines, name=ALLOCATE, **module):
        report = verify_text(log(name, kernel("\n".join(lines), **module)), *ONLY_THESE)
        assert all(finding["verdict"] == "refuted" for finding in report["findings"])
        return sorted({finding["rule"] for finding in report["findings"]})

    return run


def convert(offset, size=", allocation.size = 2048 : i32"):
    return f"%moved = ttg.convert_layout %one {{allocation.offset = {offset} : i32{size}}} : ONE -> FOUR"


KEPT = allocate("%a", 2048), store("one", "%a")
NEEDED = load("%x", "%a", "one")


@pytest.mark.parametrize(
    ("offset", "clashes"), [(0, False), (16, True), (4080, True), (4096, False)]
)
def test_scratch_lies_apart_from_a_live_buffer(found, offset, clashes):
    assert found(*KEPT, convert(offset), NEEDED) == ["buffers-overlap"] * clashes


def test_a_dead_or_rewritten_buffer_may_be_overwritten(found):
    assert found(*KEPT, NEEDED, convert(2048)) == []
    assert found(*KEPT, convert(2048), store("four", "%a"), NEEDED) == []


def test_a_buffer_is_live_round_a_loop(found):
    loop = "scf.for %i = %c0 to %n step %c1 : i32 {", NEEDED, convert(2048), "}"
    assert found(*KEPT, *loop) == ["buffers-overlap"]
    assert found(loop[0], *KEPT, *loop[1:]) == []


def test_a_path_that_no_input_takes_refutes_nothing(found):
    branches = "scf.if %flag {", convert(2048), "}", "scf.if %flag {", "} else {", NEEDED, "}"
    assert found(*KEPT, *branches) == []
    assert found(*KEPT, *branches[:4], NEEDED, "}") == ["buffers-overlap"]


def test_scratch_with_no_printed_size_is_refuted_only_for_the_part_that_it_must_have(verify_pair):
    def outcome(offset):
        before = kernel("\n".join((*KEPT, convert(8192, ""), NEEDED)))
        return verify_pair(before, before.replace("8192", str(offset)))["verdict"]

    assert [outcome(offset) for offset in (0, 1024, 1792)] == ["proved", "unknown", "refuted"]


@pytest.mark.parametrize(("offset", "clashes"), [(2048, True), (4096, False)])
def test_a_callee_starts_at_the_offset_of_its_call(found, offset, clashes):
    callee = f"\n  tt.func private @inner(%one: ONE) {{\n{convert(0)}\ntt.return\n}}"
    call = f"tt.call @inner(%one) {{allocation.offset = {offset} : i32}} : (ONE) -> ()"
    assert found(*KEPT, call, NEEDED, functions=callee) == ["buffers-overlap"] * clashes


def test_a_buffer_stays_live_under_a_pending_copy(found):
    copy = (
        allocate("%s", 0, "STAGE"),
        "ttng.async_tma_copy_local_to_global %descriptor[%c0, %c0] %s : DESCRIPTOR, STAGE",
    )
    wait = "ttng.async_tma_store_wait {{pendings = {} : i32}}".format
    assert found(*copy, wait(0), convert(0)) == []
    assert found(*copy, wait(1), convert(0)) == ["buffers-overlap"]


def fork(first, second, starts="4, 8"):
    regions = [
        f"partition{n}() num_warps(4) {{\n%one = arith.constant dense<1.0> : ONE\n{body}\nttg.warp_return\n}}"
        for n, body in enumerate((first, second))
    ]
    return (
        "\n".join(
            [
                f"ttg.warp_specialize() attributes {{warpGroupStartIds = array<i32: {starts}>}}",
                "default {\nttg.warp_yield\n}",
                *regions,
            ]
        ).replace("%one", "%ones")
        + " : () -> ()"
    )


def test_partitions_share_no_scratch(found):
    assert found(fork(convert(0), convert(1024))) == ["buffers-overlap"]
    assert found(fork(convert(0), convert(2048))) == []


@pytest.mark.parametrize(
    ("starts", "clashes"), [("8, 4", False), ("4, 6", True), ("0, 4", True), ("4, 12", True)]
)
def test_partitions_share_no_warp(found, starts, clashes):
    total = ', "ttg.total-num-warps" = 12 : i32'
    assert found(fork("", "", starts), attributes=total) == ["partition-warps-overlap"] * clashes


@pytest.mark.parametrize(
    ("column", "rules"), [(64, []), (32, ["buffers-overlap"]), (128, ["buffer-misplaced"])]
)
def test_tensor_memory_is_placed_by_columns(found, column, rules):
    made = "%{} = ttng.tmem_alloc %sums {{tensor_memory_col_offset = {} : i32, tensor_memory_row_offset = 0 : i32}} : (SUMS) -> TMEM"
    lines = made.format("a", 0), made.format("b", column), "%x = ttng.tmem_load %a : TMEM -> SUMS"
    size = ", ttg.tensor_memory_size = 128 : i32"
    assert found(*lines, target="cuda:100", attributes=size) == rules


@pytest.mark.parametrize(
    ("offset", "is_wrong"), [(2048, False), (2064, True), (-16, True), (8, True)]
)
def test_a_buffer_lies_within_bounds_and_fits_its_vectors(found, offset, is_wrong):
    lines = allocate("%a", offset), store("four", "%a")
    assert found(*lines, shared=4096) == ["buffer-misplaced"] * is_wrong


@pytest.mark.parametrize(("offset", "is_wrong"), [(1024, False), (512, True)])
def test_a_buffer_of_tma_starts_where_its_swizzle_does(found, offset, is_wrong):
    copy = "ttng.async_tma_copy_local_to_global %descriptor[%c0, %c0] %s : DESCRIPTOR, STAGE"
    assert found(allocate("%s", offset, "STAGE"), copy) == ["buffer-misplaced"] * is_wrong


UNSWIZZLED = "#ttg.nvmma_shared<{swizzlingByteWidth = 0, transposed = false, elementBitWidth = 16}>"
FLAT = f"!ttg.memdesc<64x64xf16, {UNSWIZZLED}, #smem, mutable>"
SENT = f"""%flat = ub.poison : !tt.tensordesc<64x64xf16, {UNSWIZZLED}>
ttng.async_tma_copy_local_to_global %flat[%c0, %c0] %s : !tt.tensordesc<64x64xf16, {UNSWIZZLED}>, {FLAT}"""
MULTIPLIED = DOT.replace("STAGE", FLAT)


@pytest.mark.parametrize(
    ("use", "offset", "is_wrong"), [(SENT, 128, False), (SENT, 64, True), (MULTIPLIED, 16, False)]
)
def test_only_tma_needs_128_bytes_of_an_unswizzled_buffer(found, use, offset, is_wrong):
    assert found(allocate("%s", offset, FLAT), use) == ["buffer-misplaced"] * is_wrong


def test_an_allocation_pass_that_places_nothing_is_refuted(verify_text):
    module = kernel("%a = ttg.local_alloc %one : (ONE) -> ROW")
    assert runs(verify_text(log(ALLOCATE, module))) == [(ALLOCATE, "refuted")]
    assert runs(verify_text(log("cse", module))) == [("cse", "unchanged")]


@pytest.mark.parametrize(("offset", "is_wrong"), [(128, False), (0, True), (64, True), (256, True)])
def test_scratch_in_global_memory_lies_apart_and_within_its_size(verify_text, offset, is_wrong):
    made = "%{} = ttg.global_scratch_alloc {{alignment = 128 : i32, nbytes = 128 : i32, ttg.global_scratch_memory_offset = {} : i32}} : !tt.ptr<i8>"
    lines = made.format("p", 0), made.format("q", offset), "%v = tt.load %p : !tt.ptr<i8>"
    sizes = "ttg.global_scratch_memory_alignment = 128 : i32, ttg.global_scratch_memory_size = 256 : i32"
    text = kernel("\n".join(lines), attributes=f", {sizes}")
    assert text.count("@kernel() {") == 1
    text = text.replace("@kernel() {", f"@kernel() attributes {{{sizes}}} {{")
    assert verify_text(log("cse", text))["verdict"] == ("refuted" if is_wrong else "proved")


MADE, FREE = "%a = ttg.local_alloc : () -> ROW", "ttg.local_dealloc %a : ROW"
LOOP = "scf.for %i = %c0 to %n step %c1 : i32 {"
VIEW = "%v = ttg.memdesc_subslice %a[256] : ROW -> PART"
CARRY = "%v = scf.for %i = %c0 to %n step %c1 iter_args(%b = %a) -> (ROW) : i32 {\nscf.yield %b : ROW\n}"


@pytest.mark.parametrize(
    ("lines", "is_wrong"),
    [
        ((MADE, NEEDED, FREE), False),
        ((MADE, VIEW, FREE, load("%x", "%v", "half", "PART")), True),
        ((MADE, CARRY, FREE, load("%x", "%v", "one")), True),
        ((MADE, CARRY, load("%x", "%v", "one"), FREE), False),
        ((MADE, LOOP, NEEDED, FREE, "}"), True),
        ((LOOP, MADE, NEEDED, FREE, "}"), False),
        ((MADE, "scf.if %flag {", FREE, "}", NEEDED), True),
        ((MADE, "scf.if %flag {", FREE, "} else {", NEEDED, "}"), False),
    ],
)
def test_no_access_follows_a_dealloc(found, lines, is_wrong):
    assert found(*lines, name="cse") == ["use-after-dealloc"] * is_wrong


@pytest.mark.parametrize(("awaited", "values"), [("%m", "proved"), ("%k", "not-covered")])
def test_a_copy_keeps_its_bytes_until_a_wait_on_its_own_barrier(verify_text, awaited, values):
    lines = (
        *(allocate("%m", 16384, "MBARRIER"), allocate("%k", 16392, "MBARRIER")),
        allocate("%s", 0, "STAGE"),
        "ttng.async_tma_copy_global_to_local %descriptor[%c0, %c0] %s, %m, %true : DESCRIPTOR, MBARRIER -> STAGE",
        f"ttng.wait_barrier {awaited}, %c0 : MBARRIER",
        *(allocate("%a", 0), store("one", "%a"), NEEDED),
    )
    after = kernel("\n".join(lines))
    before = re.sub(r" {allocation.offset = \d+ : i32}", "", after)
    report = verify_text(log(ALLOCATE, after, before), "--skip-rule", "async-protocol")
    assert runs(report) == [(ALLOCATE, values)]


@pytest.mark.parametrize(
    ("start", "offset", "values"),
    [(4, 0, "proved"), (4, 1, "not-covered"), (6, 0, "not-covered"), (6, 2, "proved")],
)
def test_a_callee_numbers_its_warps_from_those_of_its_partition(verify_text, start, offset, values):
    def module(attribute):
        callee = f"\n  tt.func private @inner() attributes {{noinline = true{attribute}}} {{\ntt.return\n}}"
        return kernel(fork("tt.call @inner() : () -> ()", "", f"{start}, 12"), functions=callee)

    name, after = (
        "tritongpu-allocate-warp-groups",
        module(f', "ttg.warp-id-offset" = {offset} : i32'),
    )
    assert runs(verify_text(log(name, after, module("")))) == [(name, values)]


def test_a_later_block_cannot_use_a_freed_buffer(found):
    jump, use = ("cf.br ^next", "^next:"), store("one", "%a")
    assert found(MADE, FREE, *jump, use, name="cse") == ["use-after-dealloc"]
    assert found(MADE, *jump, use, FREE, name="cse") == []


def test_a_function_with_too_many_paths_to_walk_is_not_taken_for_well_placed(verify_text):
    def twice(level):
        calls = f"tt.call @level{level + 1}(%one) {{allocation.offset = 0 : i32}} : (ONE) -> ()\n"
        body = calls * 2 if level < 16 else f"{convert(1 << 20)}\n"
        return f"\n  tt.func private @level{level}(%one: ONE) {{\n{body}tt.return\n}}"

    call = "tt.call @level0(%one) {allocation.offset = 0 : i32} : (ONE) -> ()"
    text = log(ALLOCATE, kernel(call, functions="".join(map(twice, range(17)))))
    assert verify_text(text, "--rule", "buffer-misplaced")["verdict"] in ("partial", "unknown")

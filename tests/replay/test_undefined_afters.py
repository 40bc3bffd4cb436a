"""An input on which only the after is undefined is a witness. Each fault has its right twin."""

import pytest
from replay_samples import lanes, module, none, output, reason, witness

from verifier.replay.search import find_witness
from verifier.replay.terms import ReplayTerms

XY = "%x: *f32, %y: *f32"
COPY = lanes("p", "%x", 64, "f32", ", #two") + lanes("q", "%y", 64, "f32", ", #two")
ROW, POINTERS, OFFSETS = "[64xf32, #two]", "[64x*f32, #two]", "[64xi32, #two]"


def test_poison_counts_even_where_its_junk_cancels():
    before = "tt.store %x, %a : *i32"
    after = """
      %p = ub.poison : i32
      %t = arith.addi %a, %p : i32
      %b = arith.subi %t, %p : i32
      tt.store %x, %b : *i32"""
    assert output(witness("%x: *i32, %a: i32", before, after))[2] == "poison"
    none(witness("%x: *i32, %a: i32", after, before))


@pytest.mark.parametrize(
    "use",
    [
        "scf.if %c {\n}",
        "%unused = tt.load %x, %c : *i32",
        "%i = arith.extui %c : i1 to i32\n%at = tt.addptr %x, %i : *i32, i32\n%v = tt.load %at : *i32",
    ],
)
def test_poison_may_not_decide_a_branch_a_mask_or_an_address(use):
    before, after = (f"%c = {c}\n{use}" for c in ("arith.constant true", "ub.poison : i1"))
    assert reason(witness("%x: *i32", before, after)).endswith("depends on poison")


def two_buffers(first="", second="", early=""):
    return f"""{COPY}
      %v = tt.load %p : {POINTERS}
      %w = arith.negf %v : {ROW}
      %one = ttg.local_alloc %v {first} : ({ROW}) -> {{64xf32}}
      {early}
      %two = ttg.local_alloc %w {second} : ({ROW}) -> {{64xf32}}
      %a = ttg.local_load %one : {{64xf32}} -> {ROW}
      %b = ttg.local_load %two : {{64xf32}} -> {ROW}
      %d = arith.subf %a, %b : {ROW}
      tt.store %q, %d : {POINTERS}"""


@pytest.mark.parametrize(
    ("place", "overlapping", "apart"),
    [
        ("{{allocation.offset = {} : i32}}", 252, 256),
        ("{{tensor_memory_col_offset = {} : i32, tensor_memory_row_offset = 0 : i32}}", 0, 1),
    ],
)
def test_buffers_at_one_address_overwrite_each_other(place, overlapping, apart):
    def placed(offset):
        sides = two_buffers(), two_buffers(place.format(0), place.format(offset))
        prefix = "ttng.tmem_" if "tensor_memory" in place else "ttg.local_"
        return witness(XY, *(side.replace("ttg.local_", prefix) for side in sides))

    none(placed(apart))
    assert reason(placed(overlapping)) == "two buffers that are live together overlap"


def test_a_freed_buffer_is_undefined():
    free = "ttg.local_dealloc %one : {64xf32}"
    none(witness(XY, two_buffers(), two_buffers() + f"\n{free}"))
    found = witness(XY, two_buffers(), two_buffers(early=free))
    assert [excerpt.label for excerpt in found.excerpts] == [
        "after: ttg.local_load uses a freed buffer",
        "after: freed here",
    ]


def test_a_hint_that_makes_a_vector_misaligned():
    def body(hint, encoding):
        return f"""%at = tt.addptr %x, %n {hint} : *f32, i32
          {lanes("p", "%at", 64, "f32", encoding)}
          %v = tt.load %p : [64x*f32{encoding}]
          tt.store %p, %v : [64x*f32{encoding}]"""

    def hinted(arguments, encoding):
        return witness(arguments, body("", encoding), body("{tt.divisibility = 8 : i32}", encoding))

    assert "8-byte vector at element [0] is misaligned" in reason(
        hinted("%x: *f32, %n: i32", ", #two")
    )
    none(hinted("%x: *f32, %n: i32", ", #one"))
    none(hinted("%x: *f32, %n: i32 {tt.divisibility = 2 : i32}", ", #two"))


def buffer_load(step, start, claim=""):
    return f"""{COPY}
      %step = arith.constant dense<{step}> : {OFFSETS}
      %start = arith.constant dense<{start}> : {OFFSETS}
      %back = arith.constant {-start} : i32
      %spread = arith.muli %p_i, %step : {OFFSETS}
      %at = arith.addi %spread, %start : {OFFSETS}
      %base = tt.addptr %x, %back : *f32, i32
      %v = amdg.buffer_load %base[%at] {claim} : {ROW}
      tt.store %q, %v : {POINTERS}"""


def test_contiguity_is_held_to_the_addresses_of_each_thread():
    def claimed(step, width):
        return witness(
            XY, buffer_load(step, 0), buffer_load(step, 0, f"{{contiguity = {width} : i32}}")
        )

    none(claimed(1, 2))
    assert reason(claimed(3, 2)).endswith("[0] and [1] share a vector, and are 3 apart, not 1")


def test_a_buffer_offset_is_unsigned_and_counts_bytes_in_32_bits():
    none(witness(XY, buffer_load(1, 0), buffer_load(1, 8)))
    assert output(witness(XY, buffer_load(1, 0), buffer_load(1, -8))) == ("%y[0]", "1.0", "0.0")
    assert output(witness(XY, buffer_load(1, 0), buffer_load(1, 2**29)))[2] == "0.0"


def test_a_load_beyond_all_that_the_before_touches():
    masked = f"""{COPY}
      %ns = tt.splat %n : i32 -> {OFFSETS}
      %live = arith.cmpi slt, %p_i, %ns : {OFFSETS}
      %v = tt.load %p, %live : {POINTERS}
      tt.store %q, %v, %live : {POINTERS}"""
    arguments, whole = f"{XY}, %n: i32", masked.replace("%p, %live", "%p")
    assert reason(witness(arguments, masked, whole)).startswith("tt.load reads %x[1], beyond all")
    none(witness(arguments, whole, masked))


def test_a_division_may_not_pass_its_assertion_even_in_a_pass_that_speculates():
    start = "%zero = arith.constant 0 : i32\n%ok = arith.cmpi ne, %d, %zero : i32\n"
    check, divide = 'tt.assert %ok, "d" : i1\n', "%q = arith.divui %d, %d : i32\n"
    pair = "%d: i32", start + check + divide, start + divide + check
    assert reason(witness(*pair, may_speculate=True)) == "a division by zero"
    hoisted = "%d: i32", f"{start}scf.if %ok {{\n{divide}}}", start + divide
    assert reason(witness(*hoisted)) == "a division by zero"
    none(witness(*hoisted, may_speculate=True))


def test_an_assume_may_not_leave_its_branch_even_in_a_pass_that_speculates():
    start = "%zero = arith.constant 0 : i32\n%some = arith.cmpi sgt, %n, %zero : i32\n"
    assume = "llvm.intr.assume %some : i1\n"
    guarded, hoisted = f"{start}scf.if %some {{\n{assume}}}", start + assume
    found = witness("%n: i32", guarded, hoisted, may_speculate=True)
    assert reason(found) == "an assumption does not hold"
    none(witness("%n: i32", hoisted, guarded, may_speculate=True))


def test_a_pass_that_speculates_may_branch_on_poison_only_to_compute():
    def found(body, **terms):
        sides = (
            f"%c = {c}\nscf.if %c {{\n{body}\n}}"
            for c in ("arith.constant false", "ub.poison : i1")
        )
        return witness("%x: *i32, %a: i32", *sides, **terms)

    computes, loads = "%b = arith.addi %a, %a : i32", "%b = tt.load %x : *i32"
    none(found(computes, may_speculate=True))
    assert reason(found(computes)) == "scf.if depends on poison"
    assert reason(found(loads, may_speculate=True)) == "scf.if depends on poison"


def test_offsets_that_always_overflow_are_not_excused():
    def body(width):
        return f"""%k = arith.constant 4294967296 : i64
          %i = arith.trunci %k : i64 to i{width}
          %at = tt.addptr %x, %i : *f32, i{width}
          %v = tt.load %at : *f32
          tt.store %y, %v : *f32"""

    none(witness(XY, body(48), body(40), may_overflow=False))
    output(witness(XY, body(48), body(32), may_overflow=False))


@pytest.mark.parametrize(
    ("target", "other", "padding"),
    [
        ("cuda:80", "", "0.0"),
        ("cuda:80", "other %seven", "poison"),
        ("hip:gfx950", "other %seven", "7.0"),
        ("hip:gfx950", "", "5.0"),
    ],
)
def test_the_target_decides_what_a_masked_copy_writes(target, other, padding):
    start = f"""{COPY}
      %seven = arith.constant dense<7.0> : {ROW}
      %five = arith.constant dense<5.0> : {ROW}
      %one = arith.constant dense<1.0> : {ROW}
      %off = arith.constant dense<false> : [64xi1, #two]"""
    copy = f"""
      %buffer = ttg.local_alloc %five : ({ROW}) -> {{64xf32}}
      %t = ttg.async_copy_global_to_local %p, %buffer mask %off {other} : {POINTERS} -> {{64xf32}}
      %g = ttg.async_commit_group tokens %t
      %w = ttg.async_wait %g {{num = 0 : i32}}
      %v = ttg.local_load %buffer : {{64xf32}} -> {ROW}
      tt.store %q, %v : {POINTERS}"""
    bodies = f"{start}\ntt.store %q, %one : {POINTERS}", start + copy
    found = find_witness(*(module(XY, body, target=target) for body in bodies), ReplayTerms())
    assert output(found) == ("%y[0]", "1.0", padding)

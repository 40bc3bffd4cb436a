"""Edits that keep the shape of real lowered code and change a flag, a type or an address.

`test_lowerings` proves each log as it was recorded.
"""

import re

import pytest
from lowered_samples import AT, V, constant, edited, log_of, with_edit

HALVES, INTEGERS, FOLDS = "halves-3.9.0", "integers-3.9.0", "float_folds-3.9.0"
ASSEMBLY, CALLS, HISTOGRAM = "asm-i32-90-3.9.0", "calls-fp32-80-3.8.0", "hist-i32-90-3.9.0"
EXTERN, MAPPED, SCAN = "extern-fp32-90-3.9.0", "mapped-3.9.0", "random_scan-3.8.0"
GATHER, SLOTS, SWAP = "gath-fp32-gfx942-3.9.0", "any_slot-3.8.0", "swapped-3.9.0"
NO_BARRIER = (r" *nvvm\.barrier.*\n", "")
NO_NANS = " {fastmathFlags = #llvm.fastmath<nnan>}"


def on_bits(instruction, type_, result):
    """What replaces an instruction on two f16, whose result, operands and location are groups."""
    casts = (rf"%t\1.{n} = llvm.bitcast \{n} : f16 to {type_} \4\n" for n in (2, 3))
    return (
        "".join(casts) + rf"%t\1.4 = {instruction} %t\1.2, %t\1.3 : {type_} \4\n%\1 = {result} \4"
    )


# The log, and edits: what is replaced, by what, and how often; 0 stands for everywhere.
EDITS = {
    # Flags that make a result poison
    "a sum that may not wrap": (INTEGERS, (r"(llvm\.add %11., %1..)", r"\1 overflow<nsw>", 0)),
    "an exact shift": (INTEGERS, (r"llvm\.lshr (%12.)", r"llvm.lshr exact \1", 0)),
    "a disjoint or": (INTEGERS, (r"llvm\.or (%13.)", r"llvm.or disjoint \1", 0)),
    "a pointer in bounds": (INTEGERS, ("getelementptr %arg1", "getelementptr nuw %arg1")),
    "a sum without NaN": (HALVES, (rf"llvm\.fadd {V}, {V}", r"\g<0>" + NO_NANS, 0)),
    "a select without NaN": (HALVES, (r"llvm\.select %10., %1.., %1..", r"\g<0>" + NO_NANS, 0)),
    "a combiner without NaN": (FOLDS, (rf"maxnum\({V}, {V}\)", r"\g<0>" + NO_NANS, 0)),
    "a sign that may not be cut off": ("random_scan-3.9.0", ("overflow<nsw>", "overflow<nuw>", 0)),
    "an index that may not wrap": (
        INTEGERS,
        (
            rf"({V}) = (nvvm\.read\.ptx\.sreg\.tid\.x : i32)",
            rf"%id = \2\n{constant('zero', 0)}%less = llvm.sub %zero, %id overflow<nuw> : i32\n"
            r"\1 = llvm.sub %zero, %less : i32",
        ),
    ),
    "a range for the thread's id": (INTEGERS, (r"tid\.x", "tid.x range <i32, 0, 16>", 0)),
    "a load of memory that never changes": (GATHER, (rf"llvm\.load {V}", r"\g<0> invariant", 0)),
    "a store without side effects": (ASSEMBLY, (r'has_side_effects (.*"st\.global)', r"\1")),
    "a swap that may fail": (SWAP, (r"llvm\.cmpxchg", "llvm.cmpxchg weak")),
    "arguments that may not alias": (
        INTEGERS,
        (r"%arg0: !llvm\.ptr<1> \{", r"\g<0>llvm.noalias, "),
    ),
    "a slot's address that is poison for slot 1": (
        SLOTS,
        (rf"%83( = llvm\.mul %arg2.*){AT}", r"%at\1\2\n%83 = llvm.or disjoint %at, %at : i32 \2"),
    ),
    # One instruction for another
    "a quotient for a sum": (HALVES, (r"llvm\.fadd", "llvm.fdiv", 0)),
    "an unsigned conversion": ("casts-i64-gfx942-3.7.1", (r"llvm\.sitofp", "llvm.uitofp", 0)),
    "floats compared as integers": (
        HALVES,
        (
            rf'%(\d+) = llvm\.fcmp "olt" ({V}), ({V}) : f16 {AT}',
            on_bits('llvm.icmp "slt"', "i16", r"llvm.bitcast %t\1.4 : i1 to i1"),
            0,
        ),
    ),
    "a product for a combiner's quotient": (
        FOLDS,
        (r'llvm\.call_intrinsic "llvm.nvvm.div.full"\((.*?)\) : .* ->', r"llvm.fmul \1 :", 0),
    ),
    "a minimum that loses NaN": (SCAN, ('fcmp "une"', 'fcmp "one"', 0)),
    "a minimum that gives 0 for NaN": (SCAN, ("0x7FC00000", "0.000000e+00", 0)),
    "a maximum that starts at minus infinity": (
        FOLDS,
        (
            rf"({V})( = llvm\.intr\.maxnum.*){AT}",
            constant("low", "0xFF800000", "f32")
            + r"%max\2\3\n\1 = llvm.intr.maxnum(%max, %low) : (f32, f32) -> f32 \3",
        ),
    ),
    "both elements in each sum": (
        HALVES,
        (
            rf"({V})( = llvm\.fadd .*)\n *({V})( = llvm\.fadd .*){AT}",
            r"%p\2\n%q\4\5\n\1 = llvm.fadd %p, %q : f16 \5\n\3 = llvm.fsub %p, %q : f16 \5",
        ),
    ),
    # Types
    "f16 added as bf16": (
        HALVES,
        (
            rf"%(\d+) = llvm\.fadd ({V}), ({V}) : f16 {AT}",
            on_bits("llvm.fadd", "bf16", r"llvm.bitcast %t\1.4 : bf16 to f16"),
            0,
        ),
    ),
    "an atomic on bf16 for f16": (HALVES, (r"v2\.f16", "v2.bf16")),
    "one atomic sum for two": (
        INTEGERS,
        (
            rf'(?m)^.*"red\.global.*"l,r" ({V}), ({V}) .*\n.*"l,r" {V}, ({V}) .*{AT}',
            constant("i", 0) + constant("j", 1) + r"%v = llvm.mlir.undef : vector<2xi32>\n"
            r"%v1 = llvm.insertelement \2, %v[%i : i32] : vector<2xi32> \4\n"
            r"%v2 = llvm.insertelement \3, %v1[%j : i32] : vector<2xi32> \4\n"
            r"%both = llvm.bitcast %v2 : vector<2xi32> to i64 \4\n"
            r"%old = llvm.atomicrmw add \1, %both monotonic : !llvm.ptr<1>, i64 \4",
        ),
    ),
    "a negative offset read as unsigned": (
        INTEGERS,
        (
            rf"({V} = llvm\.getelementptr %arg1)\[{V}\] : \(!llvm\.ptr<1>, i32",
            constant("far", 2**32 - 1, "i64") + r"\1[%far] : (!llvm.ptr<1>, i64",
        ),
    ),
    "a narrower argument": (
        "signs-3.9.0",
        ("%arg2: i32", "%arg2: i16"),
        (r"llvm\.bitcast %arg2 : i32", "llvm.zext %arg2 : i16", 0),
    ),
    "a constant stored, and the data for a cache policy": (
        INTEGERS,
        (
            r"st\.global\.b32 \[ \$1 \+ 0 \], \{ \$0 \}",
            "st.global.L2::cache_hint.b32 [ $1 + 0 ], 7, $1",
        ),
        (r'7, \$1;", "r,l,b" (%\w+)', r'7, $0;", "l,l,b" \1'),
    ),
    "pointers to constant memory": (SWAP, ("ptr<1>", "ptr<4>", 0)),
    "a load from constant memory": (
        INTEGERS,
        (
            rf'({V}) = .*ld\.global.*"=r,=r,l" ({V}) .*{AT}',
            r"%bits = llvm.ptrtoint \2 : !llvm.ptr<1> to i64 \3\n"
            r"%other = llvm.inttoptr %bits : i64 to !llvm.ptr<4> \3\n"
            r"%pair = llvm.load %other : !llvm.ptr<4> -> vector<2xi32> \3\n"
            + constant("i", 0)
            + constant("j", 1)
            + r"%x = llvm.extractelement %pair[%i : i32] : vector<2xi32> \3\n"
            r"%y = llvm.extractelement %pair[%j : i32] : vector<2xi32> \3\n"
            r"%s = llvm.mlir.undef : !llvm.struct<(i32, i32)>\n"
            r"%s1 = llvm.insertvalue %x, %s[0] : !llvm.struct<(i32, i32)> \3\n"
            r"\1 = llvm.insertvalue %y, %s1[1] : !llvm.struct<(i32, i32)> \3",
        ),
    ),
    "a range with high bits": (
        HALVES,
        (r"struct<\(i32, i32\)>", "struct<(i64, i64)>", 0),
        (r"\(!llvm\.ptr<1>, i32\) -> !llvm\.ptr", "(!llvm.ptr<1>, i64) -> !llvm.ptr", 0),
        (r"i32 to f16", "i64 to f16", 0),
        (
            r"(%3[12] = llvm\.insertvalue )%(\d+)",
            constant(r"high\2", 2**32, "i64")
            + r"%low\2 = llvm.zext %\2 : i32 to i64\n"
            + r"%wide\2 = llvm.or %low\2, %high\2 : i64\n\1%wide\2",
            0,
        ),
    ),
    "f16 compared as the low half of f32": (
        "half_maximum-3.9.0",
        (
            rf"%89 = llvm\.intr\.maxnum.*{AT}",
            constant("all", -1) + r"%a = llvm.bitcast %44 : f16 to i16 \1\n"
            r"%b = llvm.zext %a : i16 to i32 \1\n%c = llvm.bitcast %b : i32 to f32 \1\n"
            r"%d = nvvm.redux.sync fmax %c, %all : f32 -> f32 \1\n"
            r"%e = llvm.bitcast %d : f32 to i32 \1\n%f = llvm.trunc %e : i32 to i16 \1\n"
            r"%89 = llvm.bitcast %f : i16 to f16 \1",
        ),
    ),
    # The kernel's own code
    "a region's branches swapped": (
        "branchy-3.9.0",
        (rf"(cond_br {V}, )(\^bb\d+), (\^bb\d+\(.*?\))", r"\1\3, \2", 0),
    ),
    "other assembly": (ASSEMBLY, (r'(asm_dialect = att ")sub\.s32', r"\1add.s32", 0)),
    "other impure assembly": (ASSEMBLY, ("%smid", "%laneid")),
    "assembly left out": (
        ASSEMBLY,
        (rf'llvm\.inline_asm .*"=r,r,r" ({V}).* ->', r"llvm.bitcast \1 : i32 to", 0),
    ),
    "another function of the library": (EXTERN, ("call @__nv_powf", "call @__nv_atan2f", 0)),
    "a region's operands swapped": (MAPPED, (rf"fsub ({V}), ({V})", r"fsub \2, \1", 0)),
    "a region's op left out": (
        MAPPED,
        (rf"llvm\.fmul ({V}), {V} :", r"llvm.bitcast \1 : f32 to", 0),
    ),
    "a library function with a body": (
        EXTERN,
        (
            r" @__nv_erff\(f32\) -> f32.*",
            r" @__nv_erff(%x: f32) -> f32 {\nllvm.intr.trap\nllvm.return %x : f32\n}",
        ),
    ),
    "assembly that leaves the kernel": (
        HALVES,
        (
            rf"{V} = llvm\.fadd .*{AT}",
            r'%no = llvm.inline_asm has_side_effects "\\0Dexit;", "" : () -> !llvm.void \1\n\g<0>',
        ),
    ),
    # Indices and shared memory
    "gathered elements in each other's registers": (
        SWAP,
        ("insertvalue %161, %207", "insertvalue %206, %207"),
        (r"%209( = llvm\.insertvalue )%206, %208(.*)", r"%both\1%206, %208\2\n%209\1%161, %both\2"),
    ),
    "a copy that is stored over junk": (
        "copies-3.8.0",
        NO_BARRIER,
        (
            rf"nvvm\.stmatrix.*{AT}",
            constant("n", 32) + r'%is = llvm.icmp "eq" %62, %n : i32\n'
            r'%no = llvm.inline_asm has_side_effects "@$2 st.shared.b32 [ $0 + 0 ], $1;", "r,r,b"'
            r" %58, %n, %is : (!llvm.ptr<3>, i32, i1) -> !llvm.void \1\n\g<0>",
        ),
    ),
    "a barrier after a load of any slot": (
        SLOTS,
        (r"( *nvvm\.barrier.*\n)((?s:.*)(?:llvm\.load|ld\.shared|ldmatrix).*\n)", r"\2\1"),
    ),
    "a null pointer for shared memory": (
        CALLS,
        (
            r"(%t_146 = llvm\.getelementptr )inbounds %t_105",
            r"%null = llvm.mlir.zero : !llvm.ptr<3>\n\1%null",
        ),
    ),
    "a key cut to a signed byte": (
        HISTOGRAM,
        (
            rf"%(12[04]) = llvm\.getelementptr %107\[({V})\] : \(!llvm\.ptr<3>, i32\)(.*){AT}",
            r"%t\1.0 = llvm.trunc \2 : i32 to i6 \4\n"
            r"%\1 = llvm.getelementptr %107[%t\1.0] : (!llvm.ptr<3>, i6)\3\4",
            0,
        ),
    ),
    "a key shifted by its width": (
        HISTOGRAM,
        (
            rf"%(12[04]) = llvm\.getelementptr %107\[({V})\](.*){AT}",
            r"%t\1.1 = llvm.mlir.constant(32 : i32) : i32\n%t\1.0 = llvm.shl \2, %t\1.1 : i32 \4\n"
            r"%\1 = llvm.getelementptr %107[%t\1.0]\3\4",
            0,
        ),
    ),
}


@pytest.mark.parametrize("what", EDITS)
def test_a_near_miss_is_not_proved(verify_text, what):
    assert verify_text(edited(*EDITS[what]))["verdict"] in ("partial", "refuted")


def test_a_thread_may_read_the_copy_that_it_stored(verify_text):
    assert verify_text(with_edit(log_of("copies-3.8.0"), *NO_BARRIER))["verdict"] == "proved"


def test_code_may_repeat_the_promise_of_its_op(verify_text):
    log = with_edit(log_of("signs-3.9.0"), r"llvm\.add %8., %8.", r"\g<0> overflow<nsw>", 0)
    assert verify_text(log)["verdict"] == "proved"
    assert verify_text(with_edit(log, "<nsw>", "<nuw>", 0))["verdict"] == "partial"


@pytest.mark.parametrize(
    ("start", "size", "words"),
    [(16, 32, None), (16, 16, "more shared memory than its call has"), (2, 32, "misaligns")],
)
def test_a_callee_has_room_and_alignment_where_it_is_placed(verify_text, start, size, words):
    log = with_edit(
        log_of(CALLS),
        r"%([15]) = (llvm\.mlir\.addressof.*)",
        rf"%t\1 = \2\n%\1 = llvm.getelementptr %t\1[{start}] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8",
        0,
    )
    log = re.sub(r"(call @.*allocation.offset = )0", rf"\g<1>{start}", log)
    report = verify_text(log.replace("ttg.shared = 16", f"ttg.shared = {size}"))
    assert report["verdict"] == ("refuted" if words else "proved")
    assert not words or any(words in finding["message"] for finding in report["findings"])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('total-num-warps" = 2', 'total-num-warps" = 4', "the change of ttg.total-num-warps"),
        ("alignment = 16", "alignment = 1", "not aligned to 16 bytes"),
        ("array<0 x i8>", "array<16 x i8>", "a size of its own"),
    ],
)
def test_a_kernel_that_is_launched_otherwise_is_not_proved(verify_text, old, new, words):
    above, _, below = log_of(SLOTS).rpartition(old)
    assert words in verify_text(above + new + below)["passes"][0]["reason"]

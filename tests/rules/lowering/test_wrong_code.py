"""Edits that make real lowered code wrong, one for each thing that a proof rests on.

`test_lowerings` proves each log as it was recorded.
"""

import re

import pytest
from lowered_samples import log_of, with_edit
from lowering_oracle import as_log

from verifier.core import limits
from verifier.grammar.lowered import struct_types
from verifier.rules.lowering.checks import gathers

V = r"%[\w.]+"
LOCATION = r"(loc\(#loc\d*\))"
SHORT_STRUCTS_TOO = re.compile(struct_types._TYPE_OF_A_FIELD_OP.pattern.replace("100", "1"))
FALSE = r"%no = llvm.mlir.constant(false) : i1\n"
ARITH, HISTOGRAM, GATHER = "arith-fp32-90-3.9.0", "hist-i32-90-3.9.0", "gath-fp32-gfx942-3.9.0"

# The log, what is replaced, by what, and how often; 0 stands for everywhere.
NOT_PROVED = {
    "operands swapped": (ARITH, rf"fsub ({V}), ({V})", r"fsub \2, \1", 0),
    "a comparison turned round": (ARITH, 'fcmp "olt"', 'fcmp "ogt"', 0),
    "another instruction": (ARITH, r"llvm\.fsub", "llvm.fadd", 0),
    "another constant": ("grid-fp32-gfx942-3.9.0", r"constant\(1\.5", "constant(2.5", 0),
    "an instruction left out": (
        ARITH,
        rf"llvm\.intr\.fabs\(({V})\) : \(f32\) -> f32",
        r"llvm.bitcast \1 : f32 to f32",
        1,
    ),
    "a constant for a product": (
        GATHER,
        rf"(extractvalue.*\n.* = )llvm\.mul {V}, {V}",
        r"\1llvm.mlir.constant(0 : i32)",
        1,
    ),
    "one register rounded otherwise": (
        "casts-i64-gfx942-3.7.1",
        r"constant\(32767 ",
        "constant(32766 ",
        1,
    ),
    "a neighbour mixed in": (
        "casts-i64-gfx942-3.7.1",
        rf'(?s)(is\.fpclass"\(({V})\).*?is\.fpclass"\(){V}',
        r"\1\2",
        1,
    ),
    "arguments of a function swapped": (
        "extern-fp32-90-3.9.0",
        rf"call @__nv_powf\(({V}), ({V})",
        r"call @__nv_powf(\2, \1",
        0,
    ),
    "a call of another function": ("extern-fp32-90-3.9.0", "call @__nv_powf", "call @other", 0),
    "operands of assembly swapped": (
        "asm-i32-90-3.9.0",
        rf'"=r,r,r" ({V}), ({V})',
        r'"=r,r,r" \2, \1',
        0,
    ),
    "impure assembly run once more": (
        "asm-i32-90-3.9.0",
        rf"{V}( = .*%smid.*\n)",
        r"%more\1\g<0>",
        1,
    ),
    "a moved float rounded": (
        GATHER,
        rf"({V})( = llvm\.bitcast {V} : i32 to f32 ){LOCATION}",
        r"%raw\2\3\n\1 = llvm.intr.trunc(%raw) : (f32) -> f32 \3",
        1,
    ),
    "the size of another axis": (
        "grid-fp32-gfx942-3.9.0",
        rf"({V} = llvm\.call @__ockl_get_num_groups\(){V}",
        r"%z = llvm.mlir.constant(2 : i32) : i32\n\1%z",
        1,
    ),
    "one lane for the whole wave": (
        GATHER,
        rf"({V}) = llvm\.shl ({V}), .*\s*({V} = rocdl\.)ds_bpermute \1, ({V})",
        r"\3readlane \4, \2",
        0,
    ),
    "a loaded value dropped": (
        "arith-fp32-gfx942-3.9.0",
        rf"({V} = llvm\.select )({V})(, {V}, {V} : i1, vector<2xf32> ){LOCATION}",
        FALSE + r"%never = llvm.and \2, %no : i1 \4\n\1%never\3\4",
        1,
    ),
    "another atomic": ("atomics-i32-90-3.9.0", r"\.max\.s32", ".min.s32", 0),
    "an unsigned atomic": ("atomics-i32-90-3.9.0", r"\.max\.s32", ".max.u32", 0),
    "another atomic of LLVM": ("atomics-i32-gfx942-3.9.0", "atomicrmw max", "atomicrmw umax", 0),
    "another buffer atomic": ("atomics-i32-gfx942-3.9.0", r"atomic\.add", "atomic.or", 0),
    "stored data overwritten": (ARITH, r'"(@\$\d+ st\.global)', r'"mov.u32 $0, 0x0; \1', 0),
    "a result handed on under another condition": (
        "ticket-i32-90-3.9.0",
        rf'({V} = .*st\.shared.*"r,r,b" {V}, {V}, )({V})(.*){LOCATION}',
        r"%odd = llvm.trunc %t_22 : i32 to i1 \4\n%if = llvm.and \2, %odd : i1 \4\n\1%if\3\4",
        1,
    ),
    "bins cleared after counting": (
        HISTOGRAM,
        r"( *llvm\.store .*<3>.*\n)(.*barrier.*\n)((?s:.*)barrier.*\n)",
        r"\1\2\3\1\2",
        1,
    ),
    "bins read by no thread": (
        HISTOGRAM,
        rf"({V}) = llvm\.load ({V}) .*<3> -> i32",
        FALSE + r'\1 = llvm.inline_asm "mov.u32 $0, 0x0; @$2 ld.shared.b32 $0, [ $1 + 0 ];",'
        r' "=r,r,b" \2, %no : (!llvm.ptr<3>, i1) -> i32',
        1,
    ),
}
REFUTED = {
    "a barrier after its call": (
        "calls-fp32-80-3.8.0",
        r"( *nvvm\.barrier.*\n)(.*\n.*llvm\.call @.*%O.*\n)",
        r"\2\1",
        1,
    ),
    "another element of a vector gathered": (
        "consthist-i32-80-3.8.0",
        rf"(shfl\.sync +idx {V}, {V}, )({V})",
        r"\1%0",
        0,
    ),
    "a bin that counts the other key": ("two_bins-3.9.0", 'icmp "eq"', 'icmp "ne"', 1),
    "a warp's count left out": ("two_bins-3.9.0", rf"(?s)(.*llvm\.add ({V}), ){V}", r"\1\2", 1),
}


@pytest.mark.parametrize("what", NOT_PROVED)
def test_wrong_code_is_not_proved(verify_text, what):
    name, *edit = NOT_PROVED[what]
    assert verify_text(with_edit(log_of(name), *edit))["verdict"] in ("partial", "refuted")


@pytest.mark.parametrize("what", REFUTED)
def test_wrong_code_is_refuted(verify_text, what):
    name, *edit = REFUTED[what]
    assert verify_text(with_edit(log_of(name), *edit))["verdict"] == "refuted"


def test_a_kernel_that_is_launched_with_less_shared_memory_is_not_proved(verify_text):
    above, _, below = log_of(HISTOGRAM).rpartition("ttg.shared = 256")
    (run, *_) = verify_text(f"{above}ttg.shared = 128{below}")["passes"]
    assert run["reason"] == "not checked: the change of ttg.shared"


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        (ARITH, rf"insertvalue {V}, ({V})\[1\]", r"insertvalue \1, \1[1]"),
        ("calls-fp32-80-3.8.0", r"(shfl\.sync.*-> )\w+", r"\1none"),
        ("ticket-i32-90-3.9.0", rf"llvm\.cond_br {V}", r"%if = llvm.srem\nllvm.cond_br %if"),
    ],
)
def test_ill_typed_code_is_no_internal_fault(verify_text, name, pattern, replacement):
    log = with_edit(log_of(name), pattern, replacement, 0)
    assert verify_text(log)["verdict"] == "partial"


def test_a_value_that_is_not_followed_round_a_loop_is_not_proved(verify_text):
    module = """module attributes {"ttg.num-warps" = 1 : i32} {
  tt.func @k(%a: i32) {
    cf.br ^bb2
  ^bb1:
    cf.br ^bb3(%b : i32)
  ^bb2:
    %b = arith.addi %a, %a : i32
    cf.br ^bb1
  ^bb3(%c: i32):
    tt.return
  }
}"""
    code = re.sub(r"(tt|cf|arith)\.", "llvm.", module).replace("addi", "add")
    code = code.replace("^bb3(%b", "^bb3(%a")
    (run,) = verify_text(as_log(module, code))["passes"]
    assert "%b was not found in the code" in run["reason"]


def test_a_gather_with_too_much_code_is_named(verify_text, monkeypatch):
    monkeypatch.setattr(gathers, "_MOST_STEPS", 1000)
    (run,) = verify_text(log_of(GATHER))["passes"]
    assert "too long to try with every index" in run["reason"]


def test_lowered_code_may_be_larger_than_other_snapshots(verify_text, monkeypatch):
    monkeypatch.setattr(limits, "SNAPSHOT_CHARACTERS", 4 * 2**20)
    log = with_edit(log_of(ARITH), r"\n", "\n" + ("//" + " " * 50_000 + "\n") * 100)
    assert verify_text(log)["verdict"] == "proved"
    monkeypatch.setattr(limits, "LOWERED_CHARACTERS", 2**20)
    assert verify_text(log)["passes"][0]["reason"] == "not checked: its output is too large"


@pytest.mark.parametrize("edit", [("", ""), (r"llvm\.fsub", "llvm.fadd")], ids=["right", "wrong"])
def test_short_struct_types_change_no_verdict(verify_text, monkeypatch, edit):
    log = with_edit(log_of(ARITH), *edit) if edit[0] else log_of(ARITH)
    monkeypatch.setattr(struct_types, "_TYPE_OF_A_FIELD_OP", SHORT_STRUCTS_TOO)
    shortened = struct_types.with_short_structs(log)
    assert len(shortened) < len(log)
    assert verify_text(shortened)["passes"] == verify_text(log)["passes"]

"""What the replay computes, against values worked out by other means."""

from math import inf

import numpy as np
import pytest
from replay_samples import evaluate, lanes

from verifier.ops.meanings import (
    Unmodelled,
    asynchronous,
    control_flow,
    on_memory,
    on_memrefs,
    on_tensors,
)
from verifier.ops.spec import Meaning
from verifier.replay.interpreter import HANDLERS
from verifier.replay.stops import InconclusiveError, NotModelledError, UndefinedError


def test_every_primitive_that_can_run_has_a_handler():
    modules = asynchronous, control_flow, on_memory, on_memrefs, on_tensors
    defined = [Unmodelled, *[value for module in modules for value in vars(module).values()]]
    classes = [value for value in defined if isinstance(value, type)]
    primitives = {each for each in classes if issubclass(each, Meaning)}
    never_run = {Meaning, control_flow.Forwarding, control_flow.Function, control_flow.Container}
    never_run |= {on_memrefs.MemrefMeaning, on_memrefs.OnBox, on_memrefs.OnNest}
    assert primitives - set(HANDLERS) == never_run


def test_constants():
    body = """
      %a = arith.constant dense<[[1, 2], [3, -4]]> : [2x2xi8]
      %b = arith.constant dense<"0x0000803F000000C0"> : [2xf32]
      %c = arith.constant 0xFC00 : f16
      %d = arith.constant 1.000000e-01 : bf16
      %e = arith.constant 255 : i8
      tt.return %a, %b, %c, %d, %e : [2x2xi8], [2xf32], f16, bf16, i8"""
    assert evaluate("", body) == [[[1, 2], [3, -4]], [1, -2], -inf, 0.10009765625, -1]


def test_rounding_modes_and_conversions():
    body = """
      %a = arith.truncf %x : [4xf32] to [4xf16]
      %b = tt.fp_to_fp %x, rounding = rtz : [4xf32] -> [4xf16]
      %c = tt.fp_to_fp %x, rounding = rtne : [4xf32] -> [4xf8E4M3FN]
      %d = arith.fptosi %x : [4xf32] to [4xi16]
      tt.return %a, %b, %c, %d : [4xf16], [4xf16], [4xf8E4M3FN], [4xi16]"""
    assert evaluate("%x: [4xf32]", body, [2051, -2.7, 70000, 17]) == [
        [2052, -2.69921875, inf, 17],
        [2050, -2.69921875, 65504, 17],
        ["unknown", -2.75, "unknown", 16],
        [2051, -2, "poison", 17],
    ]


def test_views():
    body = """
      %t = tt.trans %x {order = array<i32: 2, 0, 1>} : [2x4x2xi32] -> [2x2x4xi32]
      %a, %b = tt.split %x : [2x4x2xi32] -> [2x4xi32]
      %j = tt.join %b, %a : [2x4xi32] -> [2x4x2xi32]
      %e = tt.expand_dims %a {axis = 1 : i32} : [2x4xi32] -> [2x1x4xi32]
      %w = tt.broadcast %e : [2x1x4xi32] -> [2x2x4xi32]
      tt.return %t, %j, %w : [2x2x4xi32], [2x4x2xi32], [2x2x4xi32]"""
    x = np.arange(16).reshape(2, 4, 2)
    expected = [x.transpose(2, 0, 1), x[..., ::-1], x[:, None, :, 0].repeat(2, 1)]
    assert evaluate("%x: [2x4x2xi32]", body, list(range(16))) == [e.tolist() for e in expected]


def test_a_reordering_reshape_keeps_each_element_in_its_register():
    body = "%r = tt.reshape %x allow_reorder : [64xi32, #two] -> [64xi32, #one]\ntt.return %r : [64xi32, #one]"
    assert evaluate("%x: [64xi32, #two]", body, list(range(64))) == [
        [*range(0, 64, 2), *range(1, 64, 2)]
    ]


def test_a_combiner_may_branch_lane_by_lane():
    body = """
      %r:2 = "tt.reduce"(%x, %i) <{axis = 1 : i32}> ({
      ^bb0(%a: f32, %ai: i32, %b: f32, %bi: i32):
        %first = arith.cmpf oge, %a, %b : f32
        %w:2 = scf.if %first -> (f32, i32) { scf.yield %a, %ai : f32, i32 } else { scf.yield %b, %bi : f32, i32 }
        tt.reduce.return %w#0, %w#1 : f32, i32
      }) : ([2x4xf32], [2x4xi32]) -> ([2xf32], [2xi32])
      tt.return %r#0, %r#1 : [2xf32], [2xi32]"""
    assert evaluate(
        "%x: [2x4xf32], %i: [2x4xi32]", body, [1, 5, 2, 3, 0, -1, 7, 7], [0, 1, 2, 3]
    ) == [[5, 7], [1, 2]]


@pytest.mark.parametrize(
    ("reverse", "expected"), [("false", [1, 12, 123, 1234]), ("true", [4321, 432, 43, 4])]
)
def test_a_scan_keeps_the_order_of_its_operands(reverse, expected):
    body = f"""
      %r:2 = "tt.scan"(%x, %ten) <{{axis = 0 : i32, reverse = {reverse}}}> ({{
      ^bb0(%a: i32, %p: i32, %b: i32, %q: i32):
        %s = arith.muli %a, %q : i32
        %t = arith.addi %s, %b : i32
        %u = arith.muli %p, %q : i32
        tt.scan.return %t, %u : i32, i32
      }}) : ([4xi32], [4xi32]) -> ([4xi32], [4xi32])
      tt.return %r#0 : [4xi32]"""
    assert evaluate("%x: [4xi32], %ten: [4xi32]", body, [1, 2, 3, 4], 10) == [expected]


def test_gather_and_histogram():
    body = """
      %g = tt.gather %x[%i] {axis = 0 : i32} : ([4xi32], [4xi32]) -> [4xi32]
      %h = tt.histogram %i, %m : [4xi32] -> [4xi32]
      tt.return %g, %h : [4xi32], [4xi32]"""
    found = evaluate(
        "%x: [4xi32], %i: [4xi32], %m: [4xi1]", body, [10, 11, 12, 13], [3, 3, 0, 5], [1, 1, 0, 1]
    )
    assert found == [[13, 13, 10, "poison"], [0, "unknown", 0, 2]]


def test_dots_in_registers_and_in_buffers():
    body = """
      %d = tt.dot %a, %a, %c : [2x2xf16] * [2x2xf16] -> [2x2xf32]
      %s = ttg.local_alloc %a : ([2x2xf16]) -> {2x2xf16}
      %t = ttg.memdesc_trans %s {order = array<i32: 1, 0>} : {2x2xf16} -> {2x2xf16}
      %acc = ttng.tmem_alloc %c : ([2x2xf32]) -> {2x2xf32}
      %no = arith.constant false
      %yes = arith.constant true
      ttng.tc_gen5_mma %s, %t, %acc, %no, %yes : {2x2xf16}, {2x2xf16}, {2x2xf32}
      ttng.tc_gen5_mma %s, %s, %acc, %yes, %no : {2x2xf16}, {2x2xf16}, {2x2xf32}
      %e = ttng.tmem_load %acc : {2x2xf32} -> [2x2xf32]
      tt.return %d, %e : [2x2xf32], [2x2xf32]"""
    assert evaluate("%a: [2x2xf16], %c: [2x2xf32]", body, [1, 2, 3, 4], 100) == [
        [[107, 110], [115, 122]],
        [[5, 11], [11, 25]],
    ]


def test_scaled_dots_and_fp4():
    body = """
      %u = ttg.fp4_to_fp %b {axis = 0 : i32} : [2x1xi8] -> [4x1xbf16]
      %d = tt.dot_scaled %a scale %s, %b, %c lhs = e4m3 rhs = e2m1 {fastMath = false} : [1x4xf8E4M3FN], [1x2xi8] * [2x1xi8] -> [1x1xf32]
      tt.return %u, %d : [4x1xbf16], [1x1xf32]"""
    found = evaluate(
        "%a: [1x4xf8E4M3FN], %s: [1x2xi8], %b: [2x1xi8], %c: [1x1xf32]",
        body,
        [1, 2, 3, 4],
        [128, 126],
        [0x71, 0x2B],
        0,
    )
    assert found == [[[0.5], [6], [-1.5], [1]], [[2 * (0.5 + 12) + 0.5 * (-4.5 + 4)]]]


def test_masked_lanes_and_fresh_buffers_are_poison():
    body = f"""{lanes("p", "%x", 4, "f32")}
      %a = tt.load %p, %m : [4x*f32]
      %b = tt.load %p, %m, %o : [4x*f32]
      %c = amdg.buffer_load %x[%p_i], %m : [4xf32]
      %s = ttg.local_alloc : () -> {{2x4xf32}}
      %one = arith.constant 1 : i32
      %row = ttg.memdesc_index %s[%one] : {{2x4xf32}} -> {{4xf32}}
      ttg.local_store %b, %row : [4xf32] -> {{4xf32}}
      %d = ttg.local_load %s : {{2x4xf32}} -> [2x4xf32]
      tt.return %a, %c, %d : [4xf32], [4xf32], [2x4xf32]"""
    found = evaluate("%x: *f32, %m: [4xi1], %o: [4xf32]", body, [1, 2, 3], [1, 0, 0, 1], 9)
    assert found == [[1, "poison", "poison", 1], [1, 0, 0, 1], [["poison"] * 4, [1, 9, 9, 1]]]


def test_a_false_mask_hides_an_undefined_lane():
    body = f"""{lanes("p", "%x", 2, "i32")}
      %a = tt.load %p, %m : [2x*i32]
      %c = arith.cmpi sgt, %a, %p_i : [2xi32]
      %both = arith.andi %m, %c : [2xi1]
      %any = arith.ori %m, %c : [2xi1]
      tt.return %both, %any : [2xi1], [2xi1]"""
    assert evaluate("%x: *i32, %m: [2xi1]", body, 5, [1, 0]) == [[True, False], [True, "poison"]]


def test_memory_is_bytes():
    body = f"""
      %b = tt.bitcast %x : *f32 -> *i16
      {lanes("p", "%b", 4, "i16")}
      %two = arith.constant 0x4000 : i16
      %one = arith.constant 1 : i32
      %high = tt.addptr %b, %one : *i16, i32
      tt.store %high, %two : *i16
      %halves = tt.load %p : [4x*i16]
      %whole = tt.load %x : *f32
      tt.return %halves, %whole : [4xi16], f32"""
    assert evaluate("%x: *f32", body, [1, -2]) == [[0, 0x4000, 0, -0x4000], 2]


@pytest.mark.parametrize(
    ("access", "old", "new"),
    [
        (
            "tt.store %q, %v : [4x*i32]\n%old = tt.load %q : [4x*i32]",
            ["unknown", "unknown", 3, "unknown"],
            ["unknown", 3, 30, 40],
        ),
        (
            "%old = tt.atomic_rmw add, relaxed, gpu, %q, %v : ([4x*i32], [4xi32]) -> [4xi32]",
            ["unknown", "unknown", 20, "unknown"],
            [17, 23, 30, 40],
        ),
        (
            "%old = tt.atomic_cas relaxed, gpu, %p, %e, %v : ([4x*i32], [4xi32], [4xi32]) -> [4xi32]",
            [10, 20, 30, 40],
            [10, 2, 30, 40],
        ),
    ],
)
def test_lanes_that_share_an_address(access, old, new):
    body = f"""{lanes("p", "%x", 4, "i32")}
      %q = tt.addptr %p_b, %i : [4x*i32], [4xi32]
      {access}
      %new = tt.load %p : [4x*i32]
      tt.return %old, %new : [4xi32], [4xi32]"""
    assert evaluate(
        "%x: *i32, %i: [4xi32], %v: [4xi32], %e: [4xi32]",
        body,
        [10, 20, 30, 40],
        [0, 0, 1, 0],
        [1, 2, 3, 4],
        20,
    ) == [old, new]


def test_a_descriptor_pads_loads_and_clips_stores():
    body = f"""{lanes("p", "%x", 16, "i32")}
      %c1 = arith.constant 1 : i32
      %c2 = arith.constant 2 : i32
      %c3 = arith.constant 3 : i32
      %pitch = arith.constant 4 : i64
      %unit = arith.constant 1 : i64
      %d = tt.make_tensor_descriptor %x, [%c3, %c3], [%pitch, %unit] : *i32, !tt.tensordesc<2x2xi32>
      %block = tt.descriptor_load %d[%c1, %c2] : !tt.tensordesc<2x2xi32> -> [2x2xi32]
      tt.descriptor_store %d[%c2, %c1], %block : !tt.tensordesc<2x2xi32>, [2x2xi32]
      %all = tt.load %p : [16x*i32]
      tt.return %block, %all : [2x2xi32], [16xi32]"""
    assert evaluate("%x: *i32", body, list(range(16))) == [
        [[6, 0], [10, 0]],
        [*range(9), 6, 0, *range(11, 16)],
    ]


def test_calls_blocks_and_while():
    body = """
      %one = arith.constant 1 : i32
      %r:2 = scf.while (%x = %n, %steps = %one) : (i32, i32) -> (i32, i32) {
        %more = arith.cmpi ne, %x, %one : i32
        scf.condition(%more) %x, %steps : i32, i32
      } do {
      ^bb0(%x: i32, %steps: i32):
        %next = tt.call @collatz(%x, %one) : (i32, i32) -> i32
        %counted = arith.addi %steps, %one : i32
        scf.yield %next, %counted : i32, i32
      }
      tt.return %r#1 : i32"""
    callee = """tt.func private @collatz(%x: i32, %one: i32) -> i32 {
      %odd = arith.trunci %x : i32 to i1
      %half = arith.shrui %x, %one : i32
      cf.cond_br %odd, ^up, ^done(%half : i32)
    ^up:
      %three = arith.constant 3 : i32
      %triple = arith.muli %x, %three : i32
      %up = arith.addi %triple, %one : i32
      cf.br ^done(%up : i32)
    ^done(%result: i32):
      tt.return %result : i32
    }"""
    assert evaluate("%n: i32", body, 27, more=callee) == [112]
    with pytest.raises(InconclusiveError, match="too long"):
        evaluate("%n: i32", "cf.br ^again\n^again:\ncf.br ^again\n^end:\ntt.return", 0)


PARTITIONS = """
  %zero = arith.constant 0 : i32
  %full = ttg.local_alloc : () -> {1xi64}
  %buffer = ttg.local_alloc : () -> {2xi32}
  ttng.init_barrier %full, COUNT : {1xi64}
  %r = ttg.warp_specialize(%full, %buffer) default {
    ttng.wait_barrier %full, %zero : {1xi64}
    %v = ttg.local_load %buffer : {2xi32} -> [2xi32]
    ttg.warp_yield %v : [2xi32]
  } partition0(%f: {1xi64}, %b: {2xi32}) num_warps(1) {
    %seven = arith.constant dense<7> : [2xi32]
    ttg.local_store %seven, %b : [2xi32] -> {2xi32}
    ttng.arrive_barrier %f, 1 : {1xi64}
    ttg.warp_return
  } : ({1xi64}, {2xi32}) -> [2xi32]
  tt.return %r : [2xi32]"""


def test_partitions_wait_for_each_other():
    assert evaluate("", PARTITIONS.replace("COUNT", "1")) == [[7, 7]]
    with pytest.raises(UndefinedError, match="never returns"):
        evaluate("", PARTITIONS.replace("COUNT", "2"))


def test_library_functions_are_run_if_known():
    call = 'tt.extern_elementwise %x {{libname = "", libpath = "", pure = true, symbol = "{}"}} : (f32) -> f32'
    body = f"%a = {call.format('__nv_exp2f')}\n%b = {call.format('__nv_j0f')}\ntt.return %a, %b : f32, f32"
    assert evaluate("%x: f32", body, 3) == [8, "unknown"]


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("%c = arith.cmpi sgt, %n, %n : i32\nllvm.intr.assume %c : i1", UndefinedError),
        ("%m = arith.addi %n, %n {tt.divisibility = dense<4> : [1xi32]} : i32", UndefinedError),
        ("%p = ub.poison : i1\nscf.if %p { }", UndefinedError),
        ("%z = arith.subi %n, %n : i32\nscf.for %i = %z to %n step %z : i32 { }", UndefinedError),
        ("%big = arith.constant dense<1> : [1048576x1048576xi32]", InconclusiveError),
        ("tt.call @f(%n) : (i32) -> ()", NotModelledError),
        ("%r = tt.make_range {end = 4 : i32} : [4xi32]", NotModelledError),
    ],
)
def test_runs_that_stop(body, error):
    with pytest.raises(error):
        evaluate("%n: i32", body, 3)

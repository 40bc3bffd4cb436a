"""The folds and the loop and if patterns that MLIR's greedy driver applies inside a layout pass."""

import pytest
from value_samples import KEPT, LOOP, kernel, reduce

FLOAT = "%f = arith.sitofp %x : $I to $F  %g = arith.sitofp %i : $I to $F "
LOAD = "%y = tt.load %qs : $P "


def floats(body):
    return f"{FLOAT} {body}  %r = arith.bitcast %h : $F to $I"


def flag(body):
    return f"{body}  %r = arith.select %h, %x, %i : $B, $I"


def scalar(body):
    return f"{body}  %r = tt.splat %h : i32 -> $I"


KEPT_FLOAT = f"{FLOAT} %r = arith.bitcast %f : $F to $I"
FOLDS = {
    "(x-y)+y": ("%a = arith.subi %x, %i : $I  %r = arith.addi %a, %i : $I", KEPT),
    "x-(x-y)": ("%a = arith.subi %i, %x : $I  %r = arith.subi %i, %a : $I", KEPT),
    "(x&y)&y": (
        "%a = arith.andi %x, %i : $I  %r = arith.andi %a, %i : $I",
        "%r = arith.andi %x, %i : $I",
    ),
    "x%1": ("%r = arith.remsi %x, %ones : $I", "%r = arith.subi %x, %x : $I"),
    "0/x": ("%r = arith.divsi %zeros, %x : $I", "%r = arith.subi %x, %x : $I"),
    "flagged x+0": ("%r = arith.addi %x, %zeros overflow<nsw> : $I", KEPT),
    "flagged constants": (
        "%r = arith.addi %ones, %ones overflow<nsw> : $I",
        "%r = arith.constant dense<2> : $I",
    ),
    "folded sum under a float op": tuple(
        f"{sum_}  %f = arith.sitofp %b : $I to $F  %h = math.exp %f : $F  %r = arith.bitcast %h : $F to $I"
        for sum_ in (
            "%a = arith.subi %x, %i : $I  %b = arith.addi %a, %i : $I",
            "%b = arith.addi %x, %zeros : $I",
        )
    ),
    "max(x,x)": (floats("%h = arith.maxnumf %f, %f : $F"), KEPT_FLOAT),
    "max(x,-inf)": (
        floats("%low = arith.constant dense<0xFF800000> : $F  %h = arith.maximumf %f, %low : $F"),
        KEPT_FLOAT,
    ),
    "max of constants": (
        floats(
            "%a = arith.constant dense<1.0> : $F  %b = arith.constant dense<2.0> : $F  %h = arith.maxnumf %a, %b : $F"
        ),
        floats("%h = arith.constant dense<2.0> : $F"),
    ),
    "comparison of float constants": (
        flag(
            "%a = arith.constant dense<1.0> : $F  %b = arith.constant dense<2.0> : $F  %h = arith.cmpf olt, %a, %b : $F"
        ),
        KEPT,
    ),
    "comparison with NaN": (
        flag(
            FLOAT + "%a = arith.constant dense<0x7FC00000> : $F  %h = arith.cmpf une, %f, %a : $F"
        ),
        KEPT,
    ),
    "inf-inf": (
        floats("%a = arith.constant dense<0x7F800000> : $F  %h = arith.subf %a, %a : $F"),
        floats("%h = arith.constant dense<0x7FC00000> : $F"),
    ),
    "1/0": (
        floats(
            "%a = arith.constant dense<1.0> : $F  %b = arith.constant dense<0.0> : $F  %h = arith.divf %a, %b : $F"
        ),
        floats("%h = arith.constant dense<0x7F800000> : $F"),
    ),
    "constant to integer": (
        "%a = arith.constant dense<2.5> : $F  %r = arith.fptosi %a : $F to $I",
        "%r = arith.constant dense<2> : $I",
    ),
    "exp(0)": (
        floats("%a = arith.constant dense<0.0> : $F  %h = math.exp %a : $F"),
        floats("%h = arith.constant dense<1.0> : $F"),
    ),
    "sqrt(2)": (
        floats("%a = arith.constant dense<2.0> : $F  %h = math.sqrt %a : $F"),
        floats("%h = arith.constant dense<1.41421354> : $F"),
    ),
    "log(2)": (
        floats("%a = arith.constant dense<2.0> : $F  %h = math.log %a : $F"),
        floats("%h = arith.constant dense<0.693147182> : $F"),
    ),
    "floor": (
        floats("%a = arith.constant dense<2.5> : $F  %h = math.floor %a : $F"),
        floats("%h = arith.constant dense<2.0> : $F"),
    ),
    "zero to fp8": (
        "%a = arith.constant dense<0.0> : $F  %b = tt.fp_to_fp %a, rounding = rtne : $F -> tensor<8xf8E5M2>"
        "  %d = tt.bitcast %b : tensor<8xf8E5M2> -> tensor<8xi8>  %r = arith.extsi %d : tensor<8xi8> to $I",
        "%b = arith.constant dense<0.0> : tensor<8xf8E5M2>  %d = tt.bitcast %b : tensor<8xf8E5M2> -> tensor<8xi8>  %r = arith.extsi %d : tensor<8xi8> to $I",
    ),
    "fp_to_fp of zero": (
        floats(
            "%a = arith.constant dense<0.0> : tensor<8xf8E5M2>  %h = tt.fp_to_fp %a : tensor<8xf8E5M2> -> $F"
        ),
        floats("%h = arith.constant dense<0.0> : $F"),
    ),
    "narrowing a widened float": tuple(
        floats(f"%a = arith.truncf %f : $F to tensor<8xf16>  {body}")
        for body in (
            "%b = arith.extf %a : tensor<8xf16> to tensor<8xf64>  %h = arith.truncf %b : tensor<8xf64> to $F",
            "%h = arith.extf %a : tensor<8xf16> to $F",
        )
    ),
    "select on equality": (
        "%e = arith.cmpi eq, %x, %i : $I  %r = arith.select %e, %i, %x : $B, $I",
        KEPT,
    ),
    "select of poison": (
        floats("%u = ub.poison : $F  %h = arith.select %mask, %f, %u : $B, $F"),
        KEPT_FLOAT,
    ),
    "split of a join": (
        floats(
            "%j = tt.join %f, %g : $F -> tensor<8x2xf32>  %h, %o = tt.split %j : tensor<8x2xf32> -> $F"
        ),
        KEPT_FLOAT,
    ),
    "forwarded through an if": (
        f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ %b = scf.if %c -> ($I) {{ tt.store %ps, %a : $P  scf.yield %a : $I }} else {{ scf.yield %a : $I }}  scf.yield %b : $I }}",
        f"{LOOP} : i32 {{ scf.if %c {{ tt.store %ps, %x : $P }} }}  {KEPT}",
    ),
    "forwarded bound": tuple(
        f"%o, %r = {LOOP} iter_args(%a = %c1, %b = %x) -> (i32, $I) : i32 {{ %d = arith.addi %a, %c0 : i32"
        f"  {inner}  scf.yield %d, %e : i32, $I }}"
        for inner in (
            "%e = scf.for %j = %c0 to %a step %c1 iter_args(%z = %b) -> ($I) : i32 { %s = arith.muli %z, %z : $I  scf.yield %s : $I }",
            "%e = arith.muli %b, %b : $I",
        )
    ),
    "forwarded condition": (
        f"%yes = arith.constant true  %o = {LOOP} iter_args(%a = %yes) -> (i1) : i32 {{ scf.if %a {{ {LOAD} tt.store %ps, %y : $P }}  scf.yield %a : i1 }}  {KEPT}",
        f"{LOOP} : i32 {{ {LOAD} tt.store %ps, %y : $P }}  {KEPT}",
    ),
    "condition used in its branch": (
        f"scf.if %c {{ %a = arith.select %c, %ps, %qs : $P  %y = tt.load %a : $P  %z = arith.divsi %x, %y : $I  tt.store %ps, %z : $P }}  {KEPT}",
        f"scf.if %c {{ %y = tt.load %ps : $P  %z = arith.divsi %x, %y : $I  tt.store %ps, %z : $P }}  {KEPT}",
    ),
    "if on its own condition": (
        f"scf.if %c {{ scf.if %c {{ {LOAD} tt.store %ps, %y : $P }} else {{ tt.store %qs, %i : $P }} }}  {KEPT}",
        f"scf.if %c {{ {LOAD} tt.store %ps, %y : $P }}  {KEPT}",
    ),
    "if on its own condition, in a loop": (
        f"scf.if %c {{ {LOOP} : i32 {{ scf.if %c {{ {LOAD} tt.store %ps, %y : $P }} }} }}  {KEPT}",
        f"scf.if %c {{ {LOOP} : i32 {{ {LOAD} tt.store %ps, %y : $P }} }}  {KEPT}",
    ),
    "nested ifs": (
        f"%d = arith.cmpi eq, %n, %c4 : i32  scf.if %c {{ scf.if %d {{ {LOAD} %z = arith.divsi %x, %y : $I  tt.store %ps, %z : $P }} }}  {KEPT}",
        f"%d = arith.cmpi eq, %n, %c4 : i32  %e = arith.andi %c, %d : i1  scf.if %e {{ {LOAD} %z = arith.divsi %x, %y : $I  tt.store %ps, %z : $P }}  {KEPT}",
    ),
    "nested ifs with results": (
        floats(
            "%d = arith.cmpi eq, %n, %c4 : i32  %h = scf.if %c -> ($F) { %a = scf.if %d -> ($F) { tt.store %ps, %i : $P  %b = math.exp %f : $F  scf.yield %b : $F } else { scf.yield %g : $F }  scf.yield %a : $F } else { scf.yield %g : $F }"
        ),
        floats(
            "%d = arith.cmpi eq, %n, %c4 : i32  %e = arith.andi %c, %d : i1  %h = scf.if %e -> ($F) { tt.store %ps, %i : $P  %b = math.exp %f : $F  scf.yield %b : $F } else { scf.yield %g : $F }"
        ),
    ),
    "opposite ifs with loads": (
        f"%yes = arith.constant true  %d = arith.xori %c, %yes : i1  scf.if %c {{ tt.store %ps, %i : $P }}  scf.if %d {{ {LOAD} tt.store %ps, %y : $P }}  {KEPT}",
        f"scf.if %c {{ tt.store %ps, %i : $P }} else {{ {LOAD} tt.store %ps, %y : $P }}  {KEPT}",
    ),
    "merged ifs around loops": (
        f"%t = scf.if %c -> (i32) {{ tt.store %ps, %i : $P  scf.yield %n : i32 }} else {{ scf.yield %m : i32 }}"
        f"  scf.if %c {{ scf.for %k = %c0 to %t step %c1 : i32 {{ %a = tt.addptr %p, %k : !tt.ptr<i32>, i32  %y = tt.load %a : !tt.ptr<i32>  %z = arith.divsi %y, %t : i32  tt.store %q, %z : !tt.ptr<i32> }} }}  {KEPT}",
        f"scf.if %c {{ tt.store %ps, %i : $P  scf.for %k = %c0 to %n step %c1 : i32 {{ %a = tt.addptr %p, %k : !tt.ptr<i32>, i32  %y = tt.load %a : !tt.ptr<i32>  %z = arith.divsi %y, %n : i32  tt.store %q, %z : !tt.ptr<i32> }} }}  {KEPT}",
    ),
    "merged ifs around a scan": tuple(
        f"%t = scf.if %c -> (i32) {{ scf.yield %n : i32 }} else {{ scf.yield %m : i32 }}  scf.if %c {{ %a = tt.splat {source} : i32 -> $I\n"
        + reduce("%s", "%a", "subi", 0, "($I) -> i32")
        + f"tt.store %p, %s : !tt.ptr<i32> }}  {KEPT}"
        for source in ("%t", "%n")
    ),
    "sum over an axis of one": (
        "%a = tt.reshape %x : $I -> tensor<8x1xi32>\n"
        + reduce("%r", "%a", "addi", 1, "(tensor<8x1xi32>) -> $I"),
        KEPT,
    ),
    "true mask": (
        "%yes = arith.constant dense<true> : $B  %r = tt.load %qs, %yes, %ones : $P",
        "%r = tt.load %qs : $P",
    ),
    "transposed load": (
        "%a = tt.reshape %qs : $P -> tensor<4x2x!tt.ptr<i32>>  %y = tt.load %a : tensor<4x2x!tt.ptr<i32>>"
        "  %t = tt.trans %y {order = array<i32: 1, 0>} : $Q -> tensor<2x4xi32>  %r = tt.reshape %t : tensor<2x4xi32> -> $I",
        "%a = tt.reshape %qs : $P -> tensor<4x2x!tt.ptr<i32>>  %b = tt.trans %a {order = array<i32: 1, 0>} : tensor<4x2x!tt.ptr<i32>> -> tensor<2x4x!tt.ptr<i32>>"
        "  %t = tt.load %b : tensor<2x4x!tt.ptr<i32>>  %r = tt.reshape %t : tensor<2x4xi32> -> $I",
    ),
    "division before its broadcast": (
        "%h = tt.make_range {start = 1 : i32, end = 5 : i32} : tensor<4xi32>  %a = tt.reshape %h : tensor<4xi32> -> tensor<4x1xi32>  %s = tt.splat %m : i32 -> $Q"
        "  %b = tt.broadcast %a : tensor<4x1xi32> -> $Q  %d = arith.divsi %b, %s : $Q  %r = tt.reshape %d : $Q -> $I",
        "%h = tt.make_range {start = 1 : i32, end = 5 : i32} : tensor<4xi32>  %a = tt.reshape %h : tensor<4xi32> -> tensor<4x1xi32>  %s = tt.splat %m : i32 -> tensor<4x1xi32>"
        "  %b = arith.divsi %a, %s : tensor<4x1xi32>  %d = tt.broadcast %b : tensor<4x1xi32> -> $Q  %r = tt.reshape %d : $Q -> $I",
    ),
}


@pytest.mark.parametrize("name", FOLDS)
def test_a_fold_is_proved(verify_pair, name):
    assert verify_pair(*map(kernel, FOLDS[name]))["findings"] == []


@pytest.mark.parametrize(("divisor", "verdict"), [(2, "proved"), (1, "refuted")])
def test_the_smallest_divisibility_is_a_promise(verify_pair, divisor, verdict):
    bodies = "%r = arith.andi %ns, %ones : $I", "%r = arith.subi %ns, %ns : $I"
    sides = (kernel(x).replace("divisibility = 16", f"divisibility = {divisor}") for x in bodies)
    assert verify_pair(*sides)["verdict"] == verdict

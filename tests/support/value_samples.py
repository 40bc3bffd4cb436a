"""A small kernel to put rewrites in, and the rewrites that several tests use."""

import re

TYPES = {
    "I": "tensor<8xi32>",
    "L": "tensor<8xi64>",
    "F": "tensor<8xf32>",
    "B": "tensor<8xi1>",
    "P": "tensor<8x!tt.ptr<i32>>",
    "Q": "tensor<4x2xi32>",
    "S": "!ttg.memdesc<8xi32, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>, #ttg.shared_memory, mutable>",
}


PROLOGUE = """
module attributes {"ttg.num-warps" = 1 : i32} {
tt.func private @twice(%a: $I) -> $I { %b = arith.addi %a, %a : $I  tt.return %b : $I }
tt.func public @f(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>, %n: i32 {tt.divisibility = 16 : i32}, %m: i32) {
%c0 = arith.constant 0 : i32  %c1 = arith.constant 1 : i32  %c4 = arith.constant 4 : i32
%zeros = arith.constant dense<0> : $I  %ones = arith.constant dense<1> : $I
%i = tt.make_range {start = 0 : i32, end = 8 : i32} : $I
%ns = tt.splat %n : i32 -> $I  %ms = tt.splat %m : i32 -> $I
%c = arith.cmpi slt, %n, %m : i32  %mask = arith.cmpi slt, %i, %ms : $I
%pb = tt.splat %p : !tt.ptr<i32> -> $P  %ps = tt.addptr %pb, %i : $P, $I
%qb = tt.splat %q : !tt.ptr<i32> -> $P  %qs = tt.addptr %qb, %i : $P, $I
%x = tt.load %ps : $P
"""
LOOP = "scf.for %k = %c0 to %m step %c1"


def kernel(body):
    """A function that stores `%r`."""
    text = f"{PROLOGUE}{body}\ntt.store %qs, %r : $P\ntt.return\n}}\n}}\n"
    return re.sub(r"\$([A-Z])", lambda name: TYPES[name[1]], text)


def reduce(result, source, combiner, axis, types):
    return (
        f'{result} = "tt.reduce"({source}) <{{axis = {axis} : i32}}> ({{ ^bb0(%u: i32, %v: i32): '
        f"%w = arith.{combiner} %u, %v : i32  tt.reduce.return %w : i32 }}) : {types}\n"
    )


REWRITES = {
    "reassociation": (
        "%a = arith.addi %x, %ns : $I  %r = arith.muli %a, %ms : $I",
        "%a = arith.muli %x, %ms : $I  %b = arith.muli %ms, %ns : $I  %r = arith.addi %b, %a : $I",
        ("arith.addi %b", "arith.subi %b"),
    ),
    "masks": (
        "%a = arith.cmpi sge, %x, %ms : $I  %r = arith.select %a, %x, %ms : $B, $I",
        "%r = arith.maxsi %x, %ms : $I",
        ("maxsi", "maxui"),
    ),
    "divisibility": (
        "%f = tt.splat %c4 : i32 -> $I  %r = arith.remsi %ns, %f : $I",
        "%r = arith.subi %ns, %ns : $I",
        ("%ns, %ns", "%ns, %ms"),
    ),
    "assume": (
        "llvm.intr.assume %c : i1  %r = arith.minsi %ns, %ms : $I",
        "llvm.intr.assume %c : i1  %r = arith.addi %ns, %zeros : $I",
        ("addi %ns", "addi %ms"),
    ),
    "one-in-four-billion": (
        "%r = arith.addi %ms, %zeros : $I",
        "%k = arith.constant dense<123456789> : $I  %e = arith.cmpi eq, %ms, %k : $I  %r = arith.select %e, %k, %ms : $B, $I",
        ("%e, %k", "%e, %ones"),
    ),
    "views": (
        "%a = tt.reshape %x : $I -> $Q  %l, %h = tt.split %a : $Q -> tensor<4xi32>  %j = tt.join %l, %h : tensor<4xi32> -> $Q  %r = tt.reshape %j : $Q -> $I",
        "%a = tt.reshape %x : $I -> $Q  %t = tt.trans %a {order = array<i32: 1, 0>} : $Q -> tensor<2x4xi32>  %j = tt.trans %t {order = array<i32: 1, 0>} : tensor<2x4xi32> -> $Q  %r = tt.reshape %j : $Q -> $I",
        ("%j : $Q -> $I", "%t : tensor<2x4xi32> -> $I"),
    ),
    "loop-arguments": (
        f"%r, %o = {LOOP} iter_args(%a = %x, %b = %i) -> ($I, $I) : i32 {{ %s = arith.addi %a, %b : $I  scf.yield %s, %a : $I, $I }}",
        f"%o:2, %r = {LOOP} iter_args(%b = %i, %d = %x, %a = %x) -> ($I, $I, $I) : i32 {{ %s = arith.addi %d, %b : $I  scf.yield %a, %s, %s : $I, $I, $I }}",
        ("%d = %x", "%d = %i"),
    ),
    "one-trip": (
        "%r = scf.for %k = %c0 to %c1 step %c1 iter_args(%a = %x) -> ($I) : i32 { %s = arith.muli %a, %a : $I  scf.yield %s : $I }",
        "%r = arith.muli %x, %x : $I",
        ("muli", "addi"),
    ),
    "loop-that-runs": (
        "%r = scf.for %k = %c0 to %c4 step %c1 iter_args(%a = %x) -> ($I) : i32 { %s = tt.splat %k : i32 -> $I  scf.yield %s : $I }",
        "%r = scf.for %k = %c0 to %c4 step %c1 iter_args(%a = %i) -> ($I) : i32 { %s = tt.splat %k : i32 -> $I  scf.yield %s : $I }",
        ("to %c4", "to %m"),
    ),
    "carried-pointer": (
        f"%e = {LOOP} iter_args(%a = %ps) -> ($P) : i32 {{ %b = tt.addptr %a, %ones : $P, $I  scf.yield %b : $P }}  %r = tt.load %e : $P",
        f"%e = {LOOP} iter_args(%a = %p) -> (!tt.ptr<i32>) : i32 {{ %b = tt.addptr %a, %c1 : !tt.ptr<i32>, i32  scf.yield %b : !tt.ptr<i32> }}"
        "  %s = tt.splat %e : !tt.ptr<i32> -> $P  %t = tt.addptr %s, %i : $P, $I  %r = tt.load %t : $P",
        ("%a, %c1", "%a, %c4"),
    ),
    "while": (
        "%r, %o = scf.while (%a = %x, %k = %c0) : ($I, i32) -> ($I, i32) { %g = arith.cmpi slt, %k, %m : i32  scf.condition(%g) %a, %k : $I, i32 }"
        " do { ^bb0(%a: $I, %k: i32): %b = arith.addi %a, %i : $I  %j = arith.addi %k, %c1 : i32  scf.yield %b, %j : $I, i32 }",
        "%o, %r = scf.while (%k = %c0, %a = %x) : (i32, $I) -> (i32, $I) { %g = arith.cmpi sgt, %m, %k : i32  scf.condition(%g) %k, %a : i32, $I }"
        " do { ^bb0(%k: i32, %a: $I): %b = arith.addi %i, %a : $I  %j = arith.addi %k, %c1 : i32  scf.yield %j, %b : i32, $I }",
        ("sgt", "sge"),
    ),
    "if-to-select": (
        "%r = scf.if %c -> ($I) { scf.yield %x : $I } else { scf.yield %i : $I }",
        "%r = arith.select %c, %x, %i : $I",
        ("%x, %i", "%i, %x"),
    ),
    "merged-ifs": (
        "%a = scf.if %c -> ($I) { tt.store %ps, %i : $P  scf.yield %x : $I } else { scf.yield %i : $I }"
        "  %r = scf.if %c -> ($I) { tt.store %qs, %a : $P  %b = arith.muli %a, %a : $I  scf.yield %b : $I } else { scf.yield %a : $I }",
        "%r = scf.if %c -> ($I) { tt.store %ps, %i : $P  tt.store %qs, %x : $P  %b = arith.muli %x, %x : $I  scf.yield %b : $I } else { scf.yield %i : $I }",
        ("tt.store %ps, %i : $P", ""),
    ),
    "branches": (
        "%r = arith.select %c, %x, %i : $I",
        "cf.cond_br %c, ^a, ^b(%i : $I)\n^a:\ncf.br ^b(%x : $I)\n^b(%r: $I):",
        ("^b(%x", "^b(%ones"),
    ),
    "loop-of-branches": (
        "cf.br ^h(%c0, %x : i32, $I)\n^h(%k: i32, %r: $I):\n%g = arith.cmpi sgt, %m, %k : i32  cf.cond_br %g, ^b, ^e\n^b:\n%j = arith.addi %k, %c1 : i32  %s = arith.addi %r, %i : $I  cf.br ^h(%j, %s : i32, $I)\n^e:",
        "cf.br ^h(%x, %c0 : $I, i32)\n^h(%r: $I, %k: i32):\n%g = arith.cmpi sge, %k, %m : i32  cf.cond_br %g, ^e, ^b\n^b:\n%j = arith.addi %k, %c1 : i32  %s = arith.addi %r, %i : $I  cf.br ^h(%s, %j : $I, i32)\n^e:",
        ("sge", "sgt"),
    ),
    "loop-lowered-to-branches": (
        f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ scf.if %c {{ tt.store %ps, %a : $P }}  %y = tt.load %qs : $P  %s = arith.addi %a, %y : $I  scf.yield %s : $I }}",
        "cf.br ^h(%c0, %x : i32, $I)\n^h(%k: i32, %r: $I):\n%g = arith.cmpi slt, %k, %m : i32  cf.cond_br %g, ^b, ^e\n^b:\ncf.cond_br %c, ^t, ^j\n^t:\ntt.store %ps, %r : $P  cf.br ^j\n"
        "^j:\n%y = tt.load %qs : $P  %s = arith.addi %r, %y : $I  %j = arith.addi %k, %c1 : i32  cf.br ^h(%j, %s : i32, $I)\n^e:",
        ("^t, ^j", "^j, ^t"),
    ),
    "call": (
        "%r = tt.call @twice(%x) : ($I) -> $I",
        "%r = arith.addi %x, %x : $I",
        ("%x, %x", "%x, %i"),
    ),
    "cloned-load": (
        "tt.store %qs, %i : $P  %r = arith.addi %x, %x : $I",
        "%y = tt.load %ps : $P  tt.store %qs, %i : $P  %r = arith.addi %x, %y : $I",
        (
            "%y = tt.load %ps : $P  tt.store %qs, %i : $P",
            "tt.store %qs, %i : $P  %y = tt.load %ps : $P",
        ),
    ),
    "hoisted-load": (
        f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ %y = tt.load %qs : $P  %s = arith.addi %a, %y : $I  scf.yield %s : $I }}",
        "%g = arith.cmpi slt, %c0, %m : i32  %gs = tt.splat %g : i1 -> $B  %y = tt.load %qs, %gs : $P"
        f"  %r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ %s = arith.addi %a, %y : $I  scf.yield %s : $I }}",
        ("%qs, %gs", "%ps, %gs"),
    ),
    "undefined-lanes": (
        "%y = tt.load %ps, %mask : $P  %r = arith.addi %y, %i : $I",
        "%y = tt.load %ps, %mask, %ones : $P  %r = arith.addi %y, %i : $I",
        ("%y, %i", "%y, %y"),
    ),
    "shared-memory": (
        "%r = arith.addi %x, %i : $I",
        "%s = ttg.local_alloc %i : ($I) -> $S  ttg.local_store %x, %s : $I -> $S  %y = ttg.local_load %s : $S -> $I  %r = arith.addi %y, %i : $I",
        ("ttg.local_store %x, %s : $I -> $S", ""),
    ),
    "reduction-across-a-loop": (
        f"%t = {LOOP} iter_args(%a = %n) -> (i32) : i32 {{ %ks = tt.splat %k : i32 -> $I  %y = arith.xori %x, %ks : $I\n"
        + reduce("%s", "%y", "addi", 0, "($I) -> i32")
        + "%b = arith.addi %a, %s : i32  scf.yield %b : i32 }  %r = tt.splat %t : i32 -> $I",
        f"%t = {LOOP} iter_args(%a = %zeros) -> ($I) : i32 {{ %ks = tt.splat %k : i32 -> $I  %y = arith.xori %x, %ks : $I  %b = arith.addi %a, %y : $I  scf.yield %b : $I }}\n"
        + reduce("%s", "%t", "addi", 0, "($I) -> i32")
        + "%e = arith.addi %n, %s : i32  %r = tt.splat %e : i32 -> $I",
        ("%a = %zeros", "%a = %ones"),
    ),
}


KEPT = "%r = arith.addi %x, %zeros : $I"


def log(name, before, after):
    header = "// -----// IR Dump Before Pass ({}) //----- //"
    return header.format(name) + kernel(before) + header.format("cse") + kernel(after)

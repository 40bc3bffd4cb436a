"""What a proof on memrefs may take from the before: its hazards, its flags and its callers."""

import pytest


def function(*lines, head="@f(%a: $M, %b: $M, %flag: i1, %n: index)"):
    constants = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 6)]
    constants += [f"%i{n} = arith.constant {n} : i32" for n in (0, 1, 2)]
    text = "\n".join([f"func.func {head} {{", *constants, *lines, "return\n}\n"])
    return text.replace("$M", "memref<8xi32>").replace("$T", "tensor<8xi32>")


def tensor(name, source, flags="restrict writable"):
    return f"{name} = bufferization.to_tensor {source} {flags} : $M"


DEAD = "%dead = arith.addi %c0, %c1 : index"
STORE = "memref.store %x, %b[%c1] : $M"
FILLED = "%q = memref.alloc() : $M\nmemref.copy %a, %q : $M to $M"
# Bufferization does this insert in the buffer of a writable tensor.
IN_PLACE = """%u = tensor.insert %i2 into %t[%c0] : $T
bufferization.materialize_in_destination %u in writable %b : ($T, $M) -> ()"""
FROM_SECOND = "%x = tensor.extract %second[%c0] : $T"


def load(source):
    return f"%x = memref.load {source}[%c0] : $M"


def other_alloc():
    return "\n".join([FILLED, load("%q"), tensor("%t", "%q")]).replace("%q", "%r").replace("%x", "%y").replace("%t ", "%s ")  # fmt: skip


FLAGS = {
    "a writable tensor passes a load": (
        [FILLED, load("%q"), tensor("%t", "%q"), IN_PLACE],
        [FILLED, tensor("%t", "%q"), IN_PLACE, load("%q")],
    ),
    "it passes a load of an argument": (
        [load("%a"), tensor("%t", "%a"), IN_PLACE.split("\n")[0]],
        [tensor("%t", "%a"), IN_PLACE.split("\n")[0], load("%a")],
    ),
    "a load becomes a second tensor": (
        [FILLED, load("%q"), tensor("%t", "%q"), IN_PLACE],
        [FILLED, tensor("%second", "%q", "restrict"), tensor("%t", "%q"), IN_PLACE, FROM_SECOND],
    ),
    "an argument has two tensors": (
        [tensor("%t", "%a"), IN_PLACE, FROM_SECOND.replace("%second", "%t")],
        [tensor("%second", "%a"), tensor("%t", "%a"), IN_PLACE, FROM_SECOND],
    ),
    "the before promises it of another alloc": (
        [other_alloc(), FILLED, tensor("%t", "%q", "restrict"), IN_PLACE, load("%q")],
        [FILLED, tensor("%t", "%q"), IN_PLACE, load("%q")],
    ),
}


@pytest.mark.parametrize("case", FLAGS)
def test_the_flags_of_one_tensor_excuse_no_other_read(verify_pair, case):
    old, new = FLAGS[case]
    before = function(*old, STORE)
    assert verify_pair(before, function(*old, STORE, DEAD), "--certify")["verdict"] == "proved"
    assert verify_pair(before, function(*new, STORE))["verdict"] == "unknown"


@pytest.mark.parametrize(("other", "verdict"), [(1, "proved"), (-1, "unknown")])
def test_no_later_hazard_rules_out_a_backward_stride(verify_pair, other, verdict):
    """With -1, the fill covers element 0, so the division is defined."""
    view = "memref<4xi32, strided<[?], offset: 3>>"
    body = f"""%other = arith.constant {other} : index
%q = memref.alloc() : $M
linalg.fill ins(%i0 : i32) outs(%q : $M)
%stride = arith.select %flag, %c1, %other : index
%v = memref.subview %q[3] [4] [%stride] : $M to {view}
linalg.fill ins(%i1 : i32) outs(%v : {view})
%at = arith.select %flag, %c6, %c0 : index
%y = memref.load %q[%at] : $M
%ratio = arith.divui %i1, %y : i32"""
    sides = (
        function(body, f"%x = arith.select %flag, %i1, {x} : i32", STORE) for x in ("%i1", "%i2")
    )
    assert verify_pair(*sides)["verdict"] == verdict


@pytest.mark.parametrize(("taken", "verdict"), [("@h", "proved"), ("@g", "unknown")])
def test_a_function_whose_address_is_taken_may_be_passed_poison(verify_pair, taken, verdict):
    def module(line):
        caller = f"""%p = ub.poison : i32
%callee = func.constant {taken} : ($M, i32) -> ()
func.call_indirect %callee(%b, %p) : ($M, i32) -> ()"""
        callee = function(line, STORE, head="@g(%b: $M, %p: i32)")
        other = function(head="@h(%b: $M, %p: i32)")
        return f"module {{\n{callee}{other}{function(caller)}}}"

    sides = map(module, ["%x = arith.constant 0 : i32", "%x = arith.subi %p, %p : i32"])
    assert verify_pair(*sides)["verdict"] == verdict


CARRYING = """%zeros = arith.constant dense<0> : $T
OUTSIDE
%last = scf.for %i = %c0 to %n step %c1 iter_args(%earlier = %zeros) -> ($T) {
INSIDE
memref.copy %a, %q : $M to $M
%x = tensor.extract %earlier[%c0] : $T
memref.store %x, %a[%c0] : $M
%t = bufferization.to_tensor %q restrict : $M
scf.yield %t : $T
}"""
SLICED = """%t = bufferization.to_tensor %q restrict : $M
%part = tensor.extract_slice %t[0] [4] [1] : $T to tensor<4xi32>
LATE
%x = tensor.extract %part[%c0] : tensor<4xi32>"""
ALLOC, LATE_FILL = FILLED.split("\n")[0], "linalg.fill ins(%i1 : i32) outs(%q : $M)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([CARRYING.replace("INSIDE", ALLOC).replace("OUTSIDE", "")], [CARRYING.replace("OUTSIDE", ALLOC).replace("INSIDE", "")]),
        ([FILLED, SLICED.replace("LATE", ""), STORE], [FILLED, SLICED.replace("LATE", LATE_FILL), STORE]),
    ],
    ids=["a loop carries the tensor", "a slice of it is read"],
)  # fmt: skip
def test_a_tensor_that_outlives_a_write_needs_the_assumption(verify_pair, before, after):
    sides = function(*before), function(*after)
    assert verify_pair(*sides)["verdict"] == "proved"
    assert verify_pair(*sides, "--no-assume", "snapshot-tensors")["verdict"] == "unknown"


def test_nothing_is_proved_until_an_input_is_found(verify_pair):
    """No square is 2 modulo 4."""

    def sides(square):
        promise = f"""%square = arith.muli %n, %n : index
%wanted = arith.constant {square} : index
%holds = arith.cmpi eq, %square, %wanted : index
llvm.intr.assume %holds : i1"""
        return function(FILLED, promise), function(FILLED, promise, DEAD)

    assert verify_pair(*sides(9))["verdict"] == "proved"
    (finding,) = verify_pair(*sides(6), "--rlimit", "1")["findings"]
    assert "an input that defines the before" in finding["message"]

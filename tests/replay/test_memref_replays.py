"""Buffer IR on the one interpreter: right rewrites have no witness, and wrong ones have."""

import pytest

from verifier.grammar import parse_modules
from verifier.replay.steps import UndefinedStep
from verifier.replay.stops import InconclusiveError
from verifier.rules.concat.inputs import ReplayInput
from verifier.rules.concat.witness import FILLINGS, replay


def witness(before, after, size=8, n=0):
    """`$T` is a tensor of `size` integers. `%x` is read from `%a`, and `%r` is written to `%b`."""
    texts = (
        f"""func.func @f(%a: $M, %b: $M, %n: index) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %two = arith.constant dense<2> : $T
          %x = bufferization.to_tensor %a : $M
          {body}
          bufferization.materialize_in_destination %r in writable %b : ($T, $M) -> ()
          return
        }}"""
        for body in (before, after)
    )
    memref, tensor = f"memref<{size}xi32>", f"tensor<{size}xi32>"
    modules = [parse_modules(x.replace("$M", memref).replace("$T", tensor))[0] for x in texts]
    buffers = [[size, number, 0, 1] for number in range(2)]
    return replay(*modules, "f", ReplayInput([*buffers, [n]], {}, ()), FILLINGS[0])


@pytest.mark.parametrize("size", [1, 8, 1000, 2**40])
def test_constants_and_arithmetic_at_any_size(size):
    doubled = "%r = arith.addi %x, %x : $T"
    right = "%four = arith.muli %two, %two : $T\n%y = arith.muli %x, %four : $T\n%r = arith.divsi %y, %two : $T"
    assert witness(doubled, right, size) is None
    assert witness(doubled, "%r = arith.addi %x, %two : $T", size).fault.position == 0


@pytest.mark.parametrize("count", [0, 3])
def test_a_division_by_zero_needs_an_element(count):
    after = """%zero = arith.constant 0 : i32
      %part = tensor.extract_slice %x[0] [%n] [1] : $T to tensor<?xi32>
      %zeros = linalg.fill ins(%zero : i32) outs(%part : tensor<?xi32>) -> tensor<?xi32>
      %q = arith.divsi %zeros, %zeros : tensor<?xi32>
      %p = arith.divsi %part, %zeros : tensor<?xi32>
      %s = arith.divsi %part, %q : tensor<?xi32>
      %t = arith.divsi %part, %p : tensor<?xi32>
      %r = arith.addi %x, %x : $T"""
    found = witness("%r = arith.addi %x, %x : $T", after, n=count)
    assert isinstance(found.fault, UndefinedStep) if count else found is None


def test_a_long_chain_that_is_read_piece_by_piece():
    def body(op):
        return f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> ($T) {{
          %next = arith.{op} %t, %two : $T
          %e = tensor.extract %next[%i] : $T
          scf.yield %next : $T
        }}"""

    assert witness(body("addi"), body("addi"), 1024, n=1024) is None
    assert witness(body("addi"), body("subi"), 1024, n=1024)


def test_poison_behind_an_unknown_condition_is_no_witness():
    """The bits of a NaN are not known, so neither is which operand the select takes."""
    after = """%nan = arith.constant 0x7FC00000 : f32
      %bits = arith.bitcast %nan : f32 to i32
      %zero = arith.constant 0 : i32
      %flag = arith.cmpi ne, %bits, %zero : i32
      %empty = tensor.empty() : $T
      %y = arith.addi %x, %x : $T
      %r = arith.select %flag, %empty, %y : $T"""
    assert witness("%r = arith.addi %x, %x : $T", after) is None


def test_a_run_that_traps_is_not_compared():
    before = '%no = arith.constant false\ntt.assert %no, "stop" : i1\n%r = arith.addi %x, %x : $T'
    with pytest.raises(InconclusiveError, match="an assertion fails"):
        witness(before, "%r = arith.addi %x, %x : $T")


def test_a_copy_may_not_read_beyond_all_that_the_before_touches():
    def copying(count):
        text = f"""func.func @f(%a: memref<?xi32>) {{
          %from = memref.reinterpret_cast %a to offset: [0], sizes: [{count}], strides: [1] : memref<?xi32> to memref<{count}xi32>
          %to = memref.alloc() : memref<{count}xi32>
          memref.copy %from, %to : memref<{count}xi32> to memref<{count}xi32>
          return
        }}"""
        return parse_modules(text)[0]

    given = ReplayInput([[64, 0, 0, 1]], {}, ())
    assert replay(copying(8), copying(4), "f", given, FILLINGS[-1]) is None
    found = replay(copying(4), copying(8), "f", given, FILLINGS[-1])
    assert found.fault.reason.startswith("memref.copy reads element 7 of argument 0")

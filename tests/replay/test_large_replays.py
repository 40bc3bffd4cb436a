"""A wrong rewrite has a witness whatever its size, and a sampled run agrees with a whole one."""

from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from replay_samples import lanes, module

from verifier.core.findings import Finding
from verifier.grammar import parse_modules
from verifier.ops.functions import parameters_of
from verifier.replay import sampling
from verifier.replay.arguments import prepare, smallest_access
from verifier.replay.candidates import CandidateInputs
from verifier.replay.interpreter import ConcreteRun
from verifier.replay.sampling import Sampler
from verifier.replay.search import find_witness
from verifier.replay.stops import InconclusiveError, StopError
from verifier.replay.terms import ReplayTerms
from verifier.replay.trial import Trials
from verifier.tools.hunt.generators.ttgir.modules import kernel


def chain(size, length, wrong_at=None):
    """`%v0` is loaded, and `%v{length}` is what the ops make of it."""
    ops = ["subf" if n == wrong_at else "addf" for n in range(length)]
    steps = [f"%v{n + 1} = arith.{op} %v{n}, %v0 : [{size}xf32]" for n, op in enumerate(ops)]
    load = f"%v0 = tt.load %xs : [{size}x*f32]"
    return "\n".join([lanes("xs", "%x", size, "f32"), lanes("os", "%o", size, "f32"), load, *steps])


def witness_of(body, *arguments):
    before, after = (module("%x: *f32, %o: *f32", body(x)) for x in arguments)
    found = find_witness(before, after, ReplayTerms())
    assert isinstance(found, Finding), found
    return found


@pytest.mark.parametrize("size", [2**14, 2**18])
def test_one_wrong_op_in_a_long_chain_on_a_large_tile(size):
    def body(wrong_at):
        return chain(size, 800, wrong_at) + f"\ntt.store %os, %v800 : [{size}x*f32]"

    output = witness_of(body, None, 400).counterexample["output"]
    assert output == {"element": "%o[0]", "before": "801.0", "after": "799.0"}


def test_a_wrong_op_behind_a_reduction_of_a_large_tile():
    size = 2**18

    def body(wrong_at):
        return f"""{chain(size, 100, wrong_at)}
          %s = "tt.reduce"(%v100) <{{axis = 0 : i32}}> ({{ ^bb0(%a: f32, %b: f32):
            %c = arith.addf %a, %b : f32
            tt.reduce.return %c : f32 }}) : ([{size}xf32]) -> f32
          tt.store %o, %s : *f32"""

    assert witness_of(body, None, 50).counterexample["output"]["element"] == "%o[0]"


def test_one_wrong_store_among_a_thousand():
    def body(wrong_at):
        stores = [
            f"%k{n} = arith.constant dense<{128 * n}> : [128xi32]\n"
            f"%p{n} = tt.addptr %os, %k{n} : [128x*f32], [128xi32]\n"
            f"tt.store %p{n}, %v{n + 1} : [128x*f32]"
            for n in range(1000)
        ]
        return "\n".join([chain(128, 1000, wrong_at), *stores])

    assert witness_of(body, None, 990).counterexample["output"]["element"] == f"%o[{128 * 990}]"


def run(program, given, sampler):
    (function,) = [f for f in program.functions.values() if "private" not in f.form.attributes.values()]  # fmt: skip
    arguments, memory = prepare(parameters_of(function), given, smallest_access(program), True)
    finished = ConcreteRun(program, memory, given.grid, sampler=sampler)
    finished.start(function, arguments)
    return finished.memory


def test_a_sampled_run_stores_what_a_whole_one_does(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ELEMENTS", 2)
    known = unknown = 0
    for seed in range(40):
        (program,) = parse_modules(kernel(seed, 0))
        function = list(program.functions.values())[-1]
        inputs = CandidateInputs([program], function, parameters_of(function), ReplayTerms())
        given = inputs.usual()[0]
        try:
            whole, sampled = run(program, given, None), run(program, given, Sampler(seed))
        except StopError:
            continue
        for write in whole.writes:
            (want, poison, _), (got, got_poison, doubt) = (
                memory.load(write.addresses, write.element).planes() for memory in (whole, sampled)
            )
            is_known = ~np.isinf(doubt)
            np.testing.assert_array_equal(got[is_known], want[is_known])
            np.testing.assert_array_equal(got_poison[is_known], poison[is_known])
            known, unknown = known + is_known.sum(), unknown + (~is_known).sum()
    assert min(known, unknown) > 1000


def test_one_wrong_element_of_a_large_tile():
    size = 2**19

    def body(value):
        return f"""{chain(size, 30)}
          %k = arith.constant dense<{value}> : [{size}xi32]
          %is = arith.cmpi eq, %xs_i, %k : [{size}xi32]
          %r = arith.select %is, %v0, %v30 : [{size}xi1], [{size}xf32]
          tt.store %os, %r : [{size}x*f32]"""

    assert witness_of(body, -1, 123457).counterexample["output"]["element"] == "%o[123457]"


def test_a_long_loop_with_constant_bounds():
    def body(trips):
        return f"""{chain(128, 0)}
          %one = arith.constant 1 : i32
          %n = arith.constant {trips} : i32
          %r = scf.for %i = %one to %n step %one iter_args(%a = %xs_i) -> ([128xi32]) : i32 {{
            %b = arith.addi %a, %xs_i : [128xi32]
            %c = arith.addi %b, %xs_i : [128xi32]
            scf.yield %c : [128xi32]
          }}
          %f = arith.sitofp %r : [128xi32] to [128xf32]
          tt.store %os, %f : [128x*f32]"""

    assert witness_of(body, 4096, 4095).counterexample["output"]["element"] == "%o[1]"


def combined_rows(op, name, source, result, extra="", axis=1):
    return f"""{name} = "tt.{op}"({source}) <{{axis = {axis} : i32{extra}}}> ({{ ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.{op}.return %c : f32 }}) : ([32x32xf32]) -> [{result}xf32]"""


TRANSPOSE = "{} = tt.trans {} {{order = array<i32: 1, 0>}} : [32x32xf32] -> [32x32xf32]\n"
DOT = "{} = tt.dot {}, {}, %zero : [32x32xf32] * [32x32xf32] -> [32x32xf32]\n"
SPREAD = """
  %e = tt.expand_dims %s {axis = 1 : i32} : [32xf32] -> [32x1xf32]
  %r = tt.broadcast %e : [32x1xf32] -> [32x32xf32]"""
# Each pair computes one `%r` from `%m`, by different primitives.
SPELLINGS = {
    "a transposed product": (
        DOT.format("%p", "%m", "%m") + TRANSPOSE.format("%r", "%p"),
        TRANSPOSE.format("%t", "%m") + DOT.format("%r", "%t", "%t"),
    ),
    "sums of rows": (
        combined_rows("reduce", "%s", "%m", "32") + SPREAD,
        DOT.format("%r", "%m", "%one"),
    ),
    "sums of prefixes": (
        combined_rows("scan", "%r", "%m", "32x32", ", reverse = false"),
        TRANSPOSE.format("%t", "%m")
        + combined_rows("scan", "%p", "%t", "32x32", ", reverse = false", axis=0)
        + TRANSPOSE.format("\n%r", "%p"),
    ),
    "a transposition in shared memory": (
        TRANSPOSE.format("%r", "%m"),
        """%b = ttg.local_alloc %m : ([32x32xf32]) -> {32x32xf32}
          %t = ttg.memdesc_trans %b {order = array<i32: 1, 0>} : {32x32xf32} -> {32x32xf32}
          %r = ttg.local_load %t : {32x32xf32} -> [32x32xf32]""",
    ),
}


def sampled_attempts(*bodies):
    frame = f"""{chain(1024, 1)}
      %zero = arith.constant dense<0.0> : [32x32xf32]
      %one = arith.constant dense<1.0> : [32x32xf32]
      %m = tt.reshape %v1 : [1024xf32] -> [32x32xf32]
      BODY
      %flat = tt.reshape %r : [32x32xf32] -> [1024xf32]
      tt.store %os, %flat : [1024x*f32]"""
    modules = [module("%x: *f32, %o: *f32", frame.replace("BODY", body)) for body in bodies]
    trials = Trials(*modules, "f", ReplayTerms())
    inputs = CandidateInputs(modules, modules[0].functions["f"], trials.parameters, ReplayTerms())
    for seed, given in enumerate((*inputs.usual(), *islice(inputs.drawn(), 4))):
        with suppress(InconclusiveError):
            yield trials.attempt(given._replace(sample=seed))


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_sampled_run_refutes_only_the_wrong_rewrite(name):
    before, after = SPELLINGS[name]
    right = list(sampled_attempts(before, after))
    assert len(right) > 3
    assert not any(right)
    assert any(sampled_attempts(before, after.replace("%m", "%one", 1)))


def test_the_sign_of_a_nan_is_no_witness():
    """A lazy op and one that runs at once may give NaNs of different signs."""
    body = """%nan = arith.divf %zero, %zero {} : [32x32xf32]
      %r = math.copysign %one, %nan : [32x32xf32]"""
    at_once = body.format("{tt.constancy = dense<1> : tensor<2xi32>}")
    assert not any(sampled_attempts(body.format(""), at_once))

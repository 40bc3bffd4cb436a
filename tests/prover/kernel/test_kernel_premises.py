"""What a proof may take for granted of grids, loops and arguments ends exactly where it should.

Each case stores a condition before, and `true` after. So it is proved just if the condition holds.
"""

import pytest

from verifier.core.solver import Solver
from verifier.grammar import parse_modules
from verifier.prover.refinement import Prover, Rules

KERNEL = """module {{
tt.func public @f(%p: !tt.ptr<i1>, %n: i32 {{tt.divisibility = 24 : i32}}, %m: i32, %ms: tensor<2xi32> {{tt.divisibility = 8 : i32}}) {{
%true = arith.constant true
%c0 = arith.constant 0 : i32  %c1 = arith.constant 1 : i32  %c2 = arith.constant 2 : i32
%c3 = arith.constant 3 : i32  %c7 = arith.constant 7 : i32  %c15 = arith.constant 15 : i32
%top = arith.constant 2147483647 : i32
%id = tt.get_program_id x : i32  %size = tt.get_num_programs x : i32
%idy = tt.get_program_id y : i32
{}
tt.return
}}
}}
"""
STORE = "tt.store %p, %it : !tt.ptr<i1>"


def is_proved(before, after):
    (old,), (new,) = (parse_modules(KERNEL.format(body)) for body in (before, after))
    return Prover().prove(old, new, {}, Rules(Solver(), frozenset(), False, True)).doubt is None


def in_loop(bounds, comparison, *ops):
    return f"scf.for {bounds} : i32 {{ {' '.join(ops)}\n%it = arith.cmpi {comparison} : i32\n{STORE} }}"


def plainly(comparison, *ops):
    return f"{' '.join(ops)}\n%it = arith.cmpi {comparison} : i32\n{STORE}"


NEXT, LOW = "%l = arith.addi %k, %c1 : i32", "%low = arith.andi {} : i32"
UP_TO_M = "%k = %c0 to %m step %c1"
EDGES = {
    "first program": (plainly("sge, %id, %c0"), plainly("sgt, %id, %c0")),
    "smallest grid": (plainly("sge, %size, %c1"), plainly("sgt, %size, %c1")),
    "two axes": (plainly("eq, %id, %id"), plainly("eq, %id, %idy")),
    "id and size": (plainly("ne, %size, %c0"), plainly("eq, %id, %size")),
    "first iteration": (in_loop(UP_TO_M, "sge, %k, %c0"), in_loop(UP_TO_M, "sgt, %k, %c0")),
    "last iteration": (in_loop(UP_TO_M, "slt, %k, %m"), in_loop(UP_TO_M, "slt, %l, %m", NEXT)),
    "start and step": (
        in_loop("%k = %c1 to %c7 step %c2", "ne, %k, %c2"),
        in_loop("%k = %c1 to %c7 step %c2", "ne, %k, %c3"),
    ),
    "unsigned bound": (
        in_loop(f"unsigned {UP_TO_M}", "ult, %k, %m"),
        in_loop(f"unsigned {UP_TO_M}", "slt, %k, %m"),
    ),
    "divisibility": (
        plainly("eq, %low, %c0", LOW.format("%n, %c7")),
        plainly("eq, %low, %c0", LOW.format("%n, %c15")),
    ),
    "another argument": (
        plainly("eq, %low, %c0", LOW.format("%n, %c1")),
        plainly("eq, %low, %c0", LOW.format("%m, %c1")),
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_a_premise_holds_up_to_its_edge_and_no_further(name):
    verdicts = [is_proved(body, body.replace("%p, %it", "%p, %true")) for body in EDGES[name]]
    assert verdicts == [True, False]


def test_the_divisibility_of_a_tensor_says_nothing_of_each_element():
    body = """%ones = arith.constant dense<1> : tensor<2xi32>  %zeros = arith.constant dense<0> : tensor<2xi32>
        %low = arith.andi %ms, %ones : tensor<2xi32>  %it = arith.cmpi eq, {}, %zeros : tensor<2xi32>
        %ps = tt.splat %p : !tt.ptr<i1> -> tensor<2x!tt.ptr<i1>>  tt.store %ps, %it : tensor<2x!tt.ptr<i1>>"""
    assert not is_proved(body.format("%low"), body.format("%zeros"))


@pytest.mark.parametrize(
    ("bounds", "ends"),
    [
        (UP_TO_M, True),
        ("%k = %c0 to %c7 step %c2", True),
        ("%k = %m to %m step %c2", True),
        ("%k = %c0 to %m step %c2", False),
        ("%k = %c0 to %c7 step %m", False),
        ("%k = %m to %m step %c0", False),
        ("%k = %c0 to %top step %c2", False),
        ("%k = %c1 to %top step %c2", True),
        ("%k = %c3 to %top step %c3", False),
        ("unsigned %k = %c0 to %top step %c2", True),
        ("unsigned %k = %c0 to %last step %c2", False),
        ("unsigned %k = %near to %last step %c2", False),
        ("%k = %c0 to %poison step %c1", False),
    ],
)
def test_a_new_loop_must_end(bounds, ends):
    constants = "%last = arith.constant -1 : i32  %near = arith.constant -2 : i32  %poison = ub.poison : i32"
    assert is_proved("", f"{constants}\nscf.for {bounds} : i32 {{ }}") == ends

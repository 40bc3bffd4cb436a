"""The rules on terms with coordinates give just what follows, and refuse a wrong step."""

from itertools import product

import pytest

from verifier.core.solver import Solver
from verifier.ir.types import I1, I32, I64, ScalarType
from verifier.prover.kernel import arrays, heads, laws
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.solving import Solving, Theory
from verifier.prover.kernel.space import Space, index
from verifier.prover.kernel.terms import FALSE, TRUE, constant, poison
from verifier.prover.kernel.theorems import Behaviour, Refines, RejectedError, facts_of
from verifier.prover.symbolic.boxes import array
from verifier.prover.symbolic.tiles import Tile

ONE, TWO = constant(1, I32), constant(2, I32)


@pytest.fixture
def space():
    return Space()


@pytest.fixture
def kernel(space):
    return Kernel(space, Behaviour([], [], []), Behaviour([], [], []), frozenset())


def below(space, bound):
    return space.compute("ult", space.axis(0), index(bound))


def ones(space, count):
    """Four elements, of which the first `count` are ones."""
    return array(space, Tile((index(4),), space.select(below(space, count), ONE, TWO)))


def store(space, values, guard=TRUE):
    offsets = array(space, Tile((index(4),), space.axis(0)))
    args = space.input("memory", None), guard, space.input("buffer", I64), offsets, values
    return space.make(head_of(heads.Scatter, None, 1, I32), args, 0)


def solved(kernel, a, b, *conditions):
    facts = facts_of(kernel.terms, *conditions)
    found = Solving(kernel, Solver()).solved(a, b, facts, (), Theory.ELEMENTS)
    return found if isinstance(found, Refines) else None


def theorems_on(kernel, a, b, *more):
    claims = arrays.all_claims_on(kernel.terms, a, b)
    return [
        kernel.same(x.before, x.after) or solved(kernel, x.before, x.after, x.premise, *more)
        for x in claims
    ]


@pytest.mark.parametrize("whole", [lambda _, tensor: tensor, store])
def test_wholes_may_differ_only_outside_their_shape(space, kernel, whole):
    a, b, c = (whole(space, ones(space, count)) for count in (4, 9, 3))
    theorems = theorems_on(kernel, a, b)
    assert not arrays.by_parts(space, a, b, theorems).facts
    assert None in theorems_on(kernel, a, c)
    for wrong in (theorems[:-1], theorems, theorems_on(kernel, a, c, below(space, 3))):
        with pytest.raises(RejectedError):
            arrays.by_parts(space, a, c, wrong)


def test_a_store_of_poison_may_be_left_out_but_not_added(space, kernel):
    values = array(space, Tile((index(4),), poison(I32)))
    always, sometimes = store(space, values), store(space, values, space.input("flag", I1))
    assert None not in theorems_on(kernel, always, sometimes)
    assert None in theorems_on(kernel, sometimes, always)


def test_a_store_is_idle_only_where_it_writes_no_element(space, kernel):
    flag = space.input("flag", I1)
    event = store(space, ones(space, 4), flag)
    happens = arrays.happens(space, event)
    theorem = arrays.idle(space, event, solved(kernel, FALSE, happens, space.negation(flag)))
    assert (theorem.after, theorem.facts) == (event.args[0], {space.negation(flag)})
    with pytest.raises(RejectedError):
        arrays.idle(space, event, solved(kernel, FALSE, happens, space.negation(below(space, 4))))


def test_a_theorem_is_placed_together_with_its_facts(space, kernel):
    theorem = solved(kernel, ONE, space.element(ones(space, 3)), below(space, 3))
    inside, outside = (arrays.placed(space, theorem, {space.axis(0): index(n)}) for n in (2, 3))
    assert (inside.after, inside.facts) == (ONE, set())
    assert (outside.after, outside.facts) == (TWO, {FALSE})
    with pytest.raises(RejectedError):
        arrays.placed(space, theorem, {space.input("n", I32): ONE})


def test_a_template_cannot_hide_a_coordinate(space, kernel):
    template = space.make(head_of(heads.Opaque, I1, "f"), (TRUE,))
    theorem = kernel.congruence(template, [kernel.itself(below(space, 3))])
    assert theorem.after.bits == 1


@pytest.mark.parametrize("is_unsigned", [False, True])
def test_the_law_of_counted_loops_holds_for_all_narrow_bounds(space, is_unsigned):
    narrow, head = ScalarType("i3"), head_of(heads.Trips, COUNT, is_unsigned)
    bounds = tuple(space.input(name, narrow) for name in ("lower", "upper", "step"))
    trips, count = space.make(head, bounds), space.iteration(0)
    law = laws.counted(space, trips, count).after
    for *numbers, done in product(range(8), range(8), range(1, 4), range(9)):
        given = tuple(constant(number, narrow) for number in numbers)
        values = {trips: space.apply(head, given), count: constant(done, COUNT)}
        assert space.replaced(law, values | dict(zip(bounds, given, strict=True))) is TRUE
    with pytest.raises(RejectedError):
        laws.counted(space, trips, space.input("any number", COUNT))

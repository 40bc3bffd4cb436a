"""The kernels that a hunt writes and shrinks, without a compiler."""

import ast
from random import Random

import pytest

from verifier.targets.kernel_features import HUNTED
from verifier.tools.capture.stand_ins import known_stand_ins
from verifier.tools.hunt.generators.programs import FAMILIES, MAKERS, generate
from verifier.tools.hunt.shrinking import smaller_kernels
from verifier.tools.hunt.steering import ROUND, Steering


def kernel(seed, weights=None):
    return generate(Random(seed), HUNTED[seed % len(HUNTED)], weights or {})


def unbound_names(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return {name.id for name in names} - bound - {"range"}


def test_a_seed_gives_one_kernel_and_seeds_differ():
    sources = [kernel(seed).source for seed in range(50)]
    assert sources == [kernel(seed).source for seed in range(50)]
    assert len(set(sources)) == 50


def test_every_family_and_maker_is_used():
    traits = set().union(*(kernel(seed).traits for seed in range(600)))
    assert traits == {maker.name for maker in MAKERS} | {each.__name__ for each in FAMILIES}


@pytest.mark.parametrize("target", known_stand_ins())
def test_each_target_gets_python_with_no_unbound_name(target):
    for seed in range(20):
        assert unbound_names(generate(Random(seed), target, {}).source) == set()


def test_no_edit_leaves_a_name_unbound_or_a_while_without_its_step():
    for seed in range(40):
        for smaller in smaller_kernels(kernel(seed)):
            source = smaller.source
            assert unbound_names(source) == set(), source
            assert source.count("while ") == source.count(" += 1\n"), source


def test_shrinking_ends_at_a_few_lines():
    for seed in range(30):
        smallest = kernel(seed)
        for _ in range(500):
            edits = (each for each in smaller_kernels(smallest) if each != smallest)
            smallest = next(edits, None) or smallest
        assert len(smallest.body) <= 5, smallest.source


def test_steering_favours_the_trait_that_gives_rare_work():
    steering = Steering()
    for number in range(2 * ROUND):
        is_rare = number % 8 == 0
        assert steering.weights_for(number) == {}
        steering.learn(["gluon" if is_rare else "tiles"], ["common", *["a", "b"] * is_rare])
    weights = steering.weights_for(2 * ROUND)
    assert weights["gluon"] > 1 > weights["tiles"]
    assert steering.weights_for(4 * ROUND) is None

    def count(weights):
        return sum(kernel(seed, weights).is_gluon for seed in range(150))

    assert count(weights) > count({})

"""The inputs on which a function is run: ordinary ones, seeded random ones, and a solver's."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from random import Random
from typing import NamedTuple

from verifier.core.integers import signed
from verifier.ir.types import PointerType
from verifier.ops.functions import FunctionParameter, parameters_of
from verifier.prover.axes import nodes
from verifier.prover.axes.forms import holds_integers, unit_of
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.nodes import Node, unhinted

BUFFER_BITS = 44  # each pointer argument has this much of the address space to itself
PAGE = 4096
_SIZES = (1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 32, 64, 0)
_LARGE_SIZE = 4096
_PROGRAMS = (0, 0, 0, 1, 1, 2, 3, 5)


class Inputs(NamedTuple):
    """A pointer's entry in `arguments` is its distance in bytes from the start of a page.

    The `n`th integer of each buffer, and of each tensor argument, is `memory + n % 7 * spread`.
    """

    arguments: Mapping[Node, int]
    program: tuple[int, ...] = (0, 0, 0)
    programs: tuple[int, ...] = (1, 1, 1)
    memory: int = 0
    spread: int = 0


def parameters_in(graph: Graph, function: str) -> dict[Node, FunctionParameter]:
    """The parameters of an entry function that are numbers, pointers or tensors of those."""
    op = graph.module.functions[function]
    pairs = zip(op.regions[0][0].arguments, parameters_of(op), strict=True)
    return {unhinted(graph.nodes[value]): each for value, each in pairs if value in graph.nodes}


def address_of(argument: Node, inputs: Inputs) -> int:
    """Where a pointer argument points: in the middle of its own part of the address space."""
    assert isinstance(argument.kind, nodes.Argument)
    return (2 * argument.kind.position + 1 << BUFFER_BITS - 1) + inputs.arguments.get(argument, 0)


def _grain(parameter: FunctionParameter) -> int:
    """What the argument must be a multiple of."""
    return max(parameter.divisor, unit_of(parameter.type))


def ordinary(graph: Graph, function: str, size: int) -> Inputs:
    """The first program, with aligned pointers, and each integer as near `size` as it may be."""
    arguments = {
        node: signed(-(-size // _grain(each)) * _grain(each), node.width)
        * holds_integers(each.type)
        for node, each in parameters_in(graph, function).items()
    }
    return Inputs(arguments, memory=size)


def sampled(graph: Graph, function: str, may_be_negative: bool) -> Iterator[Inputs]:
    """Small inputs, without end. Negative ones, which may be harder to believe, come late."""
    random, parameters = Random(0), parameters_in(graph, function)
    for count in range(2**62):
        scale = (1, 16, 1, 128)[count % 4]

        def number(count: int = count) -> int:
            is_negative = may_be_negative and count > 2 and random.random() < 0.3
            return random.choice(_SIZES) * (-1 if is_negative else 1)

        arguments = {}
        for node, parameter in parameters.items():
            grain = _grain(parameter)
            if isinstance(parameter.type.scalar, PointerType):
                arguments[node] = grain * random.choice((0, 1)) * bool(count) % PAGE
            else:
                size = number() * max(grain, random.choice((1, scale)))
                arguments[node] = signed(size, node.width)
        program = tuple(random.choice(_PROGRAMS) * bool(count) for _ in range(3))
        programs = tuple(each + random.choice((1, 2, 8)) for each in program)
        yield Inputs(arguments, program, programs, number() * scale, random.choice((0, 1)) * scale)


def lopsided(graph: Graph, function: str, tested: Container[Node]) -> Iterator[Inputs]:
    """Inputs that take rarer branches: a later program, and one `tested` size unlike the others."""
    small, large = (ordinary(graph, function, size) for size in (1, _LARGE_SIZE))
    yield large._replace(program=(3, 3, 3), programs=(4, 4, 4), memory=256, spread=256)
    sizes = [
        node
        for node, parameter in reversed(parameters_in(graph, function).items())
        if node in tested and holds_integers(parameter.type)
    ]
    for node in sizes:
        yield small._replace(arguments={**small.arguments, node: 0})
        yield large._replace(arguments={**large.arguments, node: small.arguments[node]})
    yield large


def from_model(graph: Graph, function: str, model: Mapping[Node, int], size: int) -> Inputs:
    """The `ordinary` inputs, but for those that a solver's model gives."""
    inputs = ordinary(graph, function, size)
    arguments, grid = dict(inputs.arguments), [list(inputs.program), list(inputs.programs)]
    parameters = parameters_in(graph, function)
    for node, bits in model.items():
        number = signed(bits, node.width)
        if isinstance(node.kind, nodes.GridValue):
            grid[node.kind.is_size][node.kind.axis] = number
        elif isinstance(node.kind, nodes.Loaded) and node.kind.is_integer:
            inputs = inputs._replace(memory=number)
        elif node in parameters:
            type_ = parameters[node].type
            is_pointer = isinstance(type_.scalar, PointerType)
            arguments[node] = (
                number % PAGE // unit_of(type_) * unit_of(type_) if is_pointer else number
            )
    programs = tuple(max(count, first + 1) for first, count in zip(*grid, strict=True))
    return inputs._replace(arguments=arguments, program=tuple(grid[0]), programs=programs)

"""Moves an input onto the edge of a comparison, where `<` and `<=` differ."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import numpy as np

from verifier.ir.module import Module, Op
from verifier.ops.functions import FunctionParameter
from verifier.replay.arguments import KernelInput
from verifier.replay.dataflow import sources
from verifier.replay.number_formats import float_format
from verifier.replay.steps import ConcreteStep


class Steering:
    """Shifts one argument so that a comparison of the last run gets equal operands.

    It guesses that an operand moves one for one with an argument that it is computed from.
    """

    def __init__(self, module: Module, function: Op, parameters: list[FunctionParameter]) -> None:
        self._module = module
        self._arguments = function.regions[0][0].arguments
        self._parameters = parameters
        self._random = Random(0)
        self._levers: dict[Op, list[tuple[int, int]]] = {}

    def steered(
        self, given: KernelInput, comparisons: Sequence[ConcreteStep]
    ) -> KernelInput | None:
        """`given` with one argument shifted, for one of the `comparisons` made on it."""
        if not comparisons:
            return None
        step = self._random.choice(comparisons)
        first, second = np.broadcast_arrays(
            *(operand.data.ravel() * 1 for operand in step.operands)
        )
        lane = self._random.randrange(first.size)
        gap = first.flat[lane].item() - second.flat[lane].item()
        levers = self._levers_of(step.op)
        if not levers or not 0 < abs(gap) < 2**16:
            return None
        position, sign = self._random.choice(levers)
        if self._parameters[position].is_scalar and gap % self._parameters[position].divisor >= 1:
            return None
        numbers = list(given.numbers)
        numbers[position] = tuple(number + sign * gap for number in numbers[position])
        return given._replace(numbers=tuple(numbers))

    def _levers_of(self, comparison: Op) -> list[tuple[int, int]]:
        """The arguments that feed a comparison, each with the sign of a useful shift.

        A scalar is listed three times, so that it is chosen more often.
        """
        if comparison not in self._levers:
            levers = self._levers[comparison] = []
            for operand, sign in zip(comparison.operands, (-1, 1), strict=True):
                reached = sources(self._module, [operand])
                is_float = float_format(operand.type.scalar) is not None
                for position, parameter in enumerate(self._parameters):
                    is_alike = is_float == (float_format(parameter.element) is not None)
                    if is_alike and self._arguments[position] in reached:
                        levers += [(position, sign)] * (1 + 2 * parameter.is_scalar)
        return self._levers[comparison]

"""A run that skips from the first trips of a long loop to its last, where offsets are largest."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from verifier.core.assumptions import NARROWEST_INDEX
from verifier.ir.module import Op
from verifier.prover.axes.arrays import EXCLUDED, NOT_KNOWN, UNKNOWN, Numbers, known, wrapped
from verifier.prover.axes.runs import EndError, IntegerRun


class SkippingRun(IntegerRun):
    """In a last trip `is_guessing`: what it finds may cast doubt on an input, and no more."""

    most_iterations = 8
    is_guessing = False

    def _skip(self, op: Op, counters: range, history: Sequence[list[Numbers]]) -> list[Numbers]:
        last, arguments = (counters[-1] - counters[0]) // counters.step, op.regions[0][0].arguments
        carried = [
            self._extended(values, last + 1 - len(history), node.width) if node else NOT_KNOWN
            for node, *values in zip(
                map(self.graph.nodes.get, arguments[1:]), *history[-3:], strict=False
            )
        ]
        was = self.is_guessing, self.is_defined
        self.is_guessing, self.iterations[op.line] = True, last
        results: list[Numbers] = []
        with suppress(EndError):
            self._bind(arguments, [known([counters[-1]]), *carried])
            results = self._region(op.regions[0])
        self.is_guessing, self.is_defined = was
        self._left_out(op)
        return results

    def _extended(self, values: Sequence[Numbers], trips: int, width: int) -> Numbers:
        """A carried value so many trips later, in the elements that have moved in equal steps."""
        first, second, third = (each.data for each in values)
        step, states = third - second, values[-1].states
        if not 1 < width <= 64:
            return NOT_KNOWN
        is_short = float(abs(step).max()) * trips < 2**61
        exact = third + (step if is_short else step.astype(object)) * trips
        result = Numbers(wrapped(exact, width), states).marked(step != second - first, UNKNOWN)
        if self._inference.premises.no_overflow and width >= NARROWEST_INDEX:
            return result.marked(result.data != exact, EXCLUDED)
        return result

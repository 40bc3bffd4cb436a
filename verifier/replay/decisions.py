"""The floats on which one side made a decision, such as a comparison or a bit cast.

A decision can turn the least rounding error into a wholly different result. The other side's
decisions tell when that is not what happened.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from verifier.replay.number_formats import Array
from verifier.replay.tensors import Tensor

# The other side's rounding error may be this many times ours: a long sum against a tree, say.
_ERROR_RATIO = 256


def fingerprint(tensor: Tensor) -> Hashable:
    return tensor.data.dtype, tensor.data.tobytes()


class Decisions:
    """The float tensors on which one run made decisions, and whether it made integers of any.

    `are_whole` is false for a sampled run, whose partial tensors have no summary to compare.
    """

    def __init__(self, operands: Iterable[Tensor], are_whole: bool, converts_floats: bool) -> None:
        self.converts_floats = converts_floats
        distinct = {fingerprint(operand): operand for operand in operands}
        self._prints = frozenset(distinct)
        self._summaries = np.array([_summary(x) for x in distinct.values() if are_whole]).reshape(
            -1, 3
        )

    def has(self, operand: Tensor) -> bool:
        """Whether this run decided on the same floats, so that both sides decide alike."""
        return fingerprint(operand) in self._prints

    def are_far_from(self, operand: Tensor) -> bool:
        """Whether `operand` differs from each of these tensors by more than rounding can."""
        _, _, doubt = operand.planes()
        margin = _ERROR_RATIO * doubt[np.isfinite(doubt)].max(initial=0)
        gaps = abs(self._summaries - _summary(operand)).max(axis=1)
        return len(gaps) > 0 and bool((gaps > margin).all())


def _summary(operand: Tensor) -> Array:
    """The least, greatest and mean element, which no transposition or broadcast changes."""
    finite = operand.data[np.isfinite(operand.data)]
    return np.array([finite.min(), finite.max(), finite.mean()]) if len(finite) else np.zeros(3)

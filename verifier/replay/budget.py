"""How much one run may do. Work is counted and not timed, so it is the same on every machine."""

from __future__ import annotations

from verifier.core import limits
from verifier.ir.module import Module
from verifier.replay.stops import TooLongError

# One op's own overhead is about that of a thousand elements.
OP_WORK = 1000
# Both sides may keep every element that they compute, with its poison and doubt.
_MOST_ELEMENTS = limits.REPLAY_BYTES // 96
LARGEST_TILE = 2**20  # that Triton accepts
# A sampled run spends most on addresses, whose elements count four to eight times.
SAMPLED_ALLOWANCE = 4
_MOST_OPS = 10_000
_RUNS_OF_EACH_OP = 12
_MOST_OPS_OF_FIXED_LOOPS = 100_000


class Budget:
    """The limits of one run, with the `elements` that it has computed and the `ops` that ran.

    `most_work` is a limit that only `foresee` applies.
    """

    def __init__(self, most_elements: int, most_ops: int) -> None:
        self._most_elements, self._most_ops = most_elements, most_ops
        self.elements = self.ops = 0
        self.most_work: int | None = None
        self._spare_ops = _MOST_OPS_OF_FIXED_LOOPS

    @staticmethod
    def of(module: Module, is_sampled: bool = False, times: int = 1) -> Budget:
        """The usual budget, `times` over. A long module gets more, so that each op can run."""
        elements = _MOST_ELEMENTS * (SAMPLED_ALLOWANCE if is_sampled else 1)
        return Budget(times * elements, times * (_MOST_OPS + _RUNS_OF_EACH_OP * len(module.ops)))

    @property
    def work(self) -> int:
        return self.elements + OP_WORK * self.ops

    def grant(self, ops: int) -> None:
        """Allow more ops, for a loop that no other input would make shorter."""
        granted = min(max(ops, 0), self._spare_ops)
        self._spare_ops -= granted
        self._most_ops += granted

    def foresee(self, work: int) -> None:
        """Give up on a loop that has this much work left, if the run would then be too long."""
        if self.most_work is not None and self.work + work > self.most_work:
            raise TooLongError("the run is too long", by_size=False)

    def spend(self, elements: int = 0, ops: int = 0) -> None:
        if self.ops + ops > self._most_ops or self.elements + elements > self._most_elements:
            self.afford(elements, ops)
        self.elements += elements
        self.ops += ops

    def afford(self, elements: int = 0, ops: int = 0) -> None:
        """Raise `TooLongError` unless this much more work fits."""
        if self.ops + ops > self._most_ops:
            raise TooLongError("the run is too long", by_size=False)
        if self.elements + elements > self._most_elements:
            raise TooLongError("the run is too large", by_size=True)

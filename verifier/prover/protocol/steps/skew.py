"""The steps of a ping-pong loop, in which half of the warps run one barrier behind the others.

The barriers that later passes add count on warps that run in step. So here two accesses that
conflict need two barriers between them, and the pass that skews the warps must provide those.
"""

from __future__ import annotations

from verifier.ir.module import Op
from verifier.ops.leading_warps import first_warps, is_copied_by_leaders
from verifier.ops.meanings.asynchronous import Fence, Issue, Queue
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.prover.protocol.arithmetic import EQUALITIES
from verifier.prover.protocol.footprints import is_thread_barrier
from verifier.prover.protocol.machine import Skew
from verifier.prover.protocol.program import Step, UndecidedError
from verifier.prover.protocol.stepper import State, Stepper, runs


@runs(Fence)
def _fence(run: Stepper, state: State, step: Step, _: object) -> None:
    if run.follows_skew and is_thread_barrier(step.op.form):
        state.machine.meet(step.agent)


def shift_warps(run: Stepper, state: State, step: Step) -> None:
    """A barrier that some warps skip. The next such barrier must be for the other warps."""
    if not run.follows_skew:
        return
    test = next(map(run.skeleton.program.definitions.get, step.op.operands), None)
    opening = state.machine.skew
    # A warp with threads on both sides of the test would take both barriers.
    splits_warps = any(first_warps(step.op, each.name, run.module) for each in EQUALITIES)
    if (
        test is None
        or step.agent
        or not splits_warps
        or (opening and not _are_opposite(opening.test, test))
    ):
        raise UndecidedError(step.op, "shifts warps in a way that is not modelled")
    state.machine.skew = None if opening else Skew(test, _led_queue(run, step.op))


def _led_queue(run: Stepper, shift: Op) -> Queue | None:
    """TDM's, if only the leading warps copy."""
    issues = ((op, op.form.meaning) for op in run.skeleton.kept)
    copies = (
        op for op, each in issues if isinstance(each, Issue) and each.queue is Queue.TRANSFERS
    )
    is_led = all(is_copied_by_leaders(copy, shift, run.module) for copy in copies)
    return Queue.TRANSFERS if is_led else None


def _are_opposite(first: Op, second: Op) -> bool:
    kinds = {scalar_of(first.form), scalar_of(second.form)}
    return kinds == set(EQUALITIES) and first.operands == second.operands

"""What each primitive does in a run of a control skeleton.

The explorer runs a step on unknowns, and the search for a witness on numbers. A step asks all of
its questions before it changes anything, so that it can be run again with an answer.
"""

from __future__ import annotations

from verifier.ir.module import Op
from verifier.ops.meanings.asynchronous import Await, Issue, Queue, work_of
from verifier.ops.meanings.on_tensors import MatrixProduct, Select
from verifier.ops.spec import Effect
from verifier.prover.protocol.footprints import footprint
from verifier.prover.protocol.program import Step
from verifier.prover.protocol.stepper import ANY_ARGUMENT, GLOBAL, STEPS, Handler, State, Stepper
from verifier.prover.protocol.steps import buffers, scalars, skew, waits
from verifier.prover.protocol.violations import Fault, Violation

__all__ = ["buffers", "handler", "is_harmless", "run", "scalars", "skew", "waits"]


def run(stepper: Stepper, state: State, step: Step) -> None:
    handler(stepper, step)(stepper, state, step, step.op.form.meaning)


def handler(stepper: Stepper, step: Step) -> Handler:
    """The function that runs the step, given its meaning."""
    products = stepper.skeleton.products
    if products and not products.isdisjoint(step.op.operands):
        return _on_products
    return STEPS.get(type(step.op.form.meaning), buffers.any_other)


def _on_products(stepper: Stepper, state: State, step: Step, meaning: object) -> None:
    _use_products(stepper, state, step)
    STEPS.get(type(meaning), buffers.any_other)(stepper, state, step, meaning)


def _use_products(stepper: Stepper, state: State, step: Step) -> None:
    """A pending result may be handed on, or be the accumulator of its warp group's next dot."""
    op, work, products = step.op, work_of(step.op.form), stepper.skeleton.products
    if isinstance(work, Await) or (isinstance(work, Select) and op.results[0] in products):
        return
    chained = work.c if isinstance(work, MatrixProduct) and footprint(op.form) else None
    for position, value in enumerate(op.operands):
        result = state.values.get(value) if value in products else None
        if not result or (position == chained and result.token.agent == step.agent):
            continue
        if state.machine.age(result.token) is not None:
            fault = Violation(Fault.USES_PENDING_RESULT, stepper.actor(step), result.issuer)
            state.machine.violations.append(fault)


def is_harmless(violation: Violation) -> bool:
    """Whether it is work left pending at the end that stores nothing, or stores that overlap.

    Triton takes the stores of one queue not to overlap, which is `disjoint-stores`.
    """
    fault, actor, earlier, extent = violation
    effects = footprint(earlier.op.form) if earlier else None
    if earlier is None or effects is None or extent is None:
        return False
    if fault is Fault.ENDS_PENDING:
        return effects.on_global is not Effect.WRITES_GLOBAL
    queue = _queue_of(actor.op)
    is_one_queue = actor.agent == earlier.agent and queue and queue is _queue_of(earlier.op)
    is_global = extent.allocation in (GLOBAL, ANY_ARGUMENT)
    return fault is Fault.OVERWRITES_PENDING and is_global and bool(is_one_queue)


def _queue_of(op: Op) -> Queue | None:
    return op.form.meaning.queue if isinstance(op.form.meaning, Issue) else None

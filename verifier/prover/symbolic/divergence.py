"""What may differ between threads: the guard of a barrier, or a scalar that meets a tensor."""

from __future__ import annotations

from collections.abc import Collection, Hashable

from verifier.ir.module import Form, Op, Value
from verifier.ir.types import TensorType
from verifier.ops.attributes import unread
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Call
from verifier.ops.meetings import exchanges_between_warps, is_thread_number, run_by
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.state import (
    ALIVE,
    WRITES,
    NotModelledError,
    Run,
    Step,
    shape_of,
    step_of,
)


def note_exchanges(run: Run) -> None:
    """Have the run note those guards and scalars, if the module can tell threads apart."""

    def noting(form: Form) -> Step:
        def step(run: Run, op: Op) -> None:
            if exchanges_between_warps(form):
                run.meet(op)
            # The region of an opaque op may run for each element, in the thread that holds it.
            hides = _hides_its_body(op) and any(map(_has_tensor, run_by([op], run.module)))
            is_spread = run.nesting or hides or _has_tensor(op)
            if is_spread:
                scalars = (run.values.get(x) for x in op.operands if not _is_tensor(x))
                run.spread += [(op, x) for x in filter(None, scalars)]
                run.spread += [(op, run.guard)] * bool(op.successors or hides)
            step_of(form)(run, op)
            if is_spread and form.effect & WRITES:
                _note_writers(run, op)

        return step

    if any(map(is_thread_number, run.module.forms)):
        run.step_of = noting


def _hides_its_body(op: Op) -> bool:
    """Whether the op is opaque, and runs others which know nothing of its guard."""
    meaning = op.form.meaning
    has_body = bool(op.regions) or isinstance(meaning, Call)
    return has_body and (meaning is None or bool(unread(op.form)))


def _note_writers(run: Run, op: Op) -> None:
    """Only the threads that come to an op write their elements, so its layouts may show."""
    if not _depends_on(run.guard, _numbers(run)):
        run.spread.append((op, run.guard))  # the rest of a loop may still make it depend on one
        return
    for cell in written_by(run, op):
        if cell in run.memory and cell != ALIVE:
            run.memory[cell] = run.opaque(_placed(op), [run.memory[cell]], shape_of(cell))


def _placed(op: Op) -> Hashable:
    return op.name, op.form.operand_types, op.form.result_types


def _numbers(run: Run) -> set[Term]:
    return {term for term, form in run.per_thread.items() if is_thread_number(form)}


def _has_tensor(op: Op) -> bool:
    return any(map(_is_tensor, (*op.operands, *op.results)))


def _is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)


def require_meetings(run: Run) -> None:
    """This waits for the end of the run, since a guard is whole only once its loops are closed."""
    numbers = _numbers(run)
    for op, scalar in run.spread if numbers else ():
        if _depends_on(scalar, numbers):
            # What becomes of an element then depends on the layout, which terms leave out.
            raise NotModelledError("an op on tensors depends on the number of a warp or thread", op)
    for op, guard, alive in run.meetings if run.per_thread else ():
        if _depends_on(guard, run.per_thread if isinstance(op.form.meaning, Fence) else numbers):
            # The before's op may have layouts with which it needs no barrier.
            condition = run.permitted(("all threads come", _placed(op)), guard)
            term = run.terms.select(alive, condition, TRUE)
            run.sites.setdefault(term, op)
            run.hazards.append(Hazard(Risk.DIVERGENCE, term, alive, condition, op))


def _depends_on(root: Term, sources: Collection[Term]) -> bool:
    seen, pending = set(), [root]
    while pending:
        if (term := pending.pop()) in sources:
            return True
        if term not in seen:
            seen.add(term)
            pending += term.args
    return False

"""What may differ between threads: the guard of a barrier, or a scalar that meets a tensor."""

from __future__ import annotations

from collections.abc import Collection

from verifier.ir.module import Form, Op, Value
from verifier.ir.types import TensorType
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meetings import exchanges_between_warps, is_thread_number
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.state import WRITES, NotModelledError, Run, Step, step_of


def note_exchanges(run: Run) -> None:
    """Have the run note those guards and scalars, if the module can tell threads apart."""

    def noting(form: Form) -> Step:
        def step(run: Run, op: Op) -> None:
            if exchanges_between_warps(form):
                run.meet(op)
            # The region of an opaque op may run for each element, in the thread that holds it.
            if run.nesting or any(map(_is_tensor, (*op.operands, *op.results))):
                scalars = (run.values.get(x) for x in op.operands if not _is_tensor(x))
                run.spread += [(op, x) for x in filter(None, scalars)]
                # Only the threads that come here pass on or store their elements.
                if op.successors or form.effect & WRITES:
                    run.spread.append((op, run.guard))
            step_of(form)(run, op)

        return step

    if any(map(is_thread_number, run.module.forms)):
        run.step_of = noting


def _is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)


def require_meetings(run: Run) -> None:
    """This waits for the end of the run, since a guard is whole only once its loops are closed."""
    numbers = {term for term, form in run.per_thread.items() if is_thread_number(form)}
    for op, scalar in run.spread if numbers else ():
        if _depends_on(scalar, numbers):
            # What becomes of an element then depends on the layout, which terms leave out.
            raise NotModelledError("an op on tensors depends on the number of a warp or thread", op)
    for op, guard, alive in run.meetings if run.per_thread else ():
        if _depends_on(guard, run.per_thread if isinstance(op.form.meaning, Fence) else numbers):
            # The before's op may have layouts with which it needs no barrier.
            types = op.form.operand_types, op.form.result_types
            condition = run.permitted(("all threads come", op.name, types), guard)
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

"""The hazard of a barrier under a guard that may differ between threads."""

from __future__ import annotations

from collections.abc import Collection

from verifier.ir.module import Form, Op
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meetings import exchanges_between_warps, is_thread_number
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.state import Run, Step, step_of


def note_exchanges(run: Run) -> None:
    """Have the run note the guard of each op that has a barrier inside, if that can matter."""

    def noting(form: Form) -> Step:
        def step(run: Run, op: Op) -> None:
            run.meet(op)
            step_of(form)(run, op)

        return step if exchanges_between_warps(form) else step_of(form)

    if any(map(is_thread_number, run.module.forms)):
        run.step_of = noting


def require_meetings(run: Run) -> None:
    """This waits for the end of the run, since a guard is whole only once its loops are closed."""
    numbers = {term for term, form in run.per_thread.items() if is_thread_number(form)}
    for op, guard, alive in run.meetings if run.per_thread else ():
        if _depends_on(guard, run.per_thread if isinstance(op.form.meaning, Fence) else numbers):
            condition = run.permitted(("all threads come", op.name), guard)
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

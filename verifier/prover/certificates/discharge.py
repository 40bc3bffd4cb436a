"""Has Z3 discharge obligations, many to a query."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.core.solver import Answer, Solver
from verifier.prover.certificates.claims import ContradictionError, Script, UnstatedError

_NAME = "certificate"
_MOST_IN_A_QUERY = 400
_MOST_REMEMBERED = 50_000


class SolverTask(NamedTuple):
    """An obligation as `script`, and the `others` to try in turn if that is not enough."""

    title: str
    script: Script
    others: Iterator[Script]


@remembered()
def _discharged(rlimit: int) -> set[str]:
    """The names in a script are its own, so ops of one kind have one script."""
    return set()


def discharge(tasks: Sequence[SolverTask], solver: Solver) -> None:
    """Raises unless each of the tasks has a script with no model."""
    if len(known := _discharged(solver.rlimit)) > _MOST_REMEMBERED:
        known.clear()
    unstated: list[str] = []
    while tasks:
        fresh = list(tasks)
        if solver.emit_to is None:
            fresh = list({t.script.text: t for t in tasks if t.script.text not in known}.values())
        plain = [task for task in fresh if not task.script.logic]
        batches = [plain[n : n + _MOST_IN_A_QUERY] for n in range(0, len(plain), _MOST_IN_A_QUERY)]
        failed: dict[str, Answer] = {}
        for batch in batches + [[task] for task in fresh if task.script.logic]:
            failed |= _failures(batch, solver)
        known.update(task.script.text for task in fresh if task.script.text not in failed)
        again = []
        for task in tasks:
            if (answer := failed.get(task.script.text)) is None:
                continue
            if answer is Answer.FAILS and task.script.is_exact:
                solver.emit(_NAME, _query([task]), answer)
                raise ContradictionError(f"Z3 has a counterexample to {task.title}")
            if script := next(task.others, None):
                again.append(task._replace(script=script))
            else:
                unstated.append(task.title)
        tasks = again
    if unstated:
        raise UnstatedError(unstated[0])


def _failures(batch: Sequence[SolverTask], solver: Solver) -> dict[str, Answer]:
    """What Z3 answers to each script that it does not refute."""
    answers = list(zip(batch, solver.answers(_query(batch), batch[0].script.logic), strict=True))
    if solver.emit_to and (held := [task for task, answer in answers if answer is Answer.HOLDS]):
        solver.emit(_NAME, _query(held), Answer.HOLDS)
    return {task.script.text: answer for task, answer in answers if answer is not Answer.HOLDS}


def _query(batch: Sequence[SolverTask]) -> str:
    """Has a model if one of the obligations fails."""
    parts = [
        f"; {task.title}\n{task.script.text.replace('@', f'o{number}.')}"
        for number, task in enumerate(batch)
    ]
    wrongs = " ".join(f"o{number}.wrong" for number in range(len(batch)))
    return f"{''.join(parts)}(assert (or false {wrongs}))\n(check-sat)\n"

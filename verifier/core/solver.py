"""The one door to Z3's solver. Z3 is imported on first use, which most logs never reach."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeAlias

Formula: TypeAlias = Any  # Z3's expressions have no type annotations
DEFAULT_RLIMIT = 5_000_000
POLYNOMIALS = "polynomials"  # as a logic: identities that hold once products are multiplied out
AS_CIRCUIT = "circuit"  # as a logic: bit-vectors and unknown functions, all turned into gates
_SEARCHES = {
    "QF_BV": ("bit-blast", "sat"),
    "QF_UFBV": ("smt",),
    "QF_FP": ("fpa2bv", "simplify", "bit-blast", "sat"),
    "QF_UFBVFP": ("fpa2bv", "simplify", "smt"),
    POLYNOMIALS: ("smt",),
    AS_CIRCUIT: ("solve-eqs", "ackermannize_bv", "simplify", "bit-blast", "sat"),
}


class Answer(Enum):
    HOLDS = "unsat"
    FAILS = "sat"
    GAVE_UP = "unknown"


@dataclass(frozen=True)
class Outcome:
    """Z3's answer, with the model of a counterexample or the core of a proof."""

    answer: Answer
    model: Any = None
    core: tuple[Formula, ...] = ()

    def value(self, expression: Formula) -> int:
        """The value in the counterexample: a bit-vector's is unsigned, a Boolean's 0 or 1."""
        found = self.model.eval(expression, model_completion=True)
        return int(found.as_long() if hasattr(found, "as_long") else bool(found))


@dataclass(frozen=True)
class Solver:
    """Work is capped by `rlimit` and not by time, so a verdict does not depend on the machine."""

    rlimit: int = DEFAULT_RLIMIT
    emit_to: Path | None = None

    def refute(
        self, name: str, *facts: Formula, tracked: tuple[Formula, ...] = (), logic: str = ""
    ) -> Outcome:
        """Look for a counterexample: values that meet all `facts`. With none, the claim holds.

        `tracked` are Boolean constants taken as true; the outcome's core names those that mattered.
        A `logic`, "QF_BV" or "QF_UFBV", buys preprocessing for it, at a few milliseconds a query.
        """
        import z3

        # Z3's search follows the numbers of its terms, which in a shared context would depend on
        # all that was asked before.
        return self.refute_in(z3.Context(), name, facts, tracked, logic)

    def refute_in(
        self, own: Any, name: str, facts: Sequence[Formula], tracked: Sequence[Formula], logic: str
    ) -> Outcome:
        import z3

        shared = z3.main_ctx()
        solver = _solver_for(logic, own) if logic else z3.SimpleSolver(ctx=own)
        solver.set(rlimit=self.rlimit, ctrl_c=False)  # or Z3 would take Ctrl-C for itself
        solver.add(*[z3.BoolSort().cast(fact).translate(own) for fact in facts])
        answer = Answer(str(solver.check(*[flag.translate(own) for flag in tracked])))
        if self.emit_to is not None:
            self.emit(name, commands_of((*facts, *tracked)), answer)
        if answer is Answer.FAILS:
            return Outcome(answer, solver.model().translate(shared))
        core = solver.unsat_core() if answer is Answer.HOLDS and tracked else ()
        return Outcome(answer, core=tuple([flag.translate(shared) for flag in core]))

    def settle(self, name: str, fact: Formula) -> Answer:
        """As `refute`, for a query so small that a context of its own would cost the most.

        It gets a hundredth of the limit in the shared context, so what was asked before can
        change only whether it is asked again.
        """
        import z3

        solver = z3.SimpleSolver()
        solver.set(rlimit=self.rlimit // 100 + 1, ctrl_c=False)
        solver.add(fact)
        if self.emit_to is None and (answer := Answer(str(solver.check()))) is not Answer.GAVE_UP:
            return answer
        return self.refute(name, fact).answer

    def answers(self, commands: str, logic: str = "") -> list[Answer]:
        """For SMT-LIB that asserts `(or false A B ...)`: whether A, B... each have a model.

        Z3 is far quicker at many small cases when it takes them one by one.
        """
        import z3

        own = z3.Context()
        solver = _solver_for(logic, own) if logic in _SEARCHES else z3.SimpleSolver(ctx=own)
        solver.set(rlimit=self.rlimit, ctrl_c=False)
        found = []
        for case in z3.parse_smt2_string(commands, ctx=own)[0].children()[1:]:
            solver.push()
            solver.add(case)
            found.append(Answer(str(solver.check())))
            solver.pop()
        return found

    def emit(self, name: str, commands: str, answer: Answer) -> None:
        """Write a query as a file of SMT-LIB, if that was asked for."""
        if self.emit_to is None:
            return
        import hashlib

        script = f"(set-logic ALL)\n(set-info :status {answer.value})\n{commands}"
        digest = hashlib.sha256(script.encode()).hexdigest()[:12]
        self.emit_to.mkdir(parents=True, exist_ok=True)
        (self.emit_to / f"{name}-{digest}.smt2").write_text(
            f"; {name}: unsat means proved\n{script}"
        )


class Session:
    """Many small queries to one solver, which take a tenth of the time of as many new ones.

    Z3's work on each depends on those before it, so a session must serve one proof alone.
    """

    def __init__(self, solver: Solver) -> None:
        import z3

        self._settings, self._context = solver, z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set(rlimit=solver.rlimit, ctrl_c=False)

    def search(self, name: str, *facts: Formula, logic: str) -> Outcome:
        """As `Solver.refute`. It spares only the making of a context, which takes 15 MB."""
        return self._settings.refute_in(self._context, name, facts, (), logic)

    def refute(self, name: str, *facts: Formula) -> Answer:
        """As `Solver.refute`, with no model."""
        import z3

        self._solver.push()
        self._solver.add(z3.And(facts).translate(self._context))
        answer = Answer(str(self._solver.check()))
        self._solver.pop()
        if self._settings.emit_to is not None:
            self._settings.emit(name, commands_of(facts), answer)
        return answer


class Narrowing:
    """A model of some formulas, which more formulas narrow down. Z3 reads the first only once."""

    def __init__(self, solver: Solver, facts: Sequence[Formula], model: Outcome) -> None:
        import z3

        self.best, self._context = model, z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set(rlimit=solver.rlimit, ctrl_c=False)
        self._solver.add(z3.And(facts).translate(self._context))

    def grants(self, wishes: Sequence[Formula]) -> bool:
        """Whether a model meets these too. If so, `best` and all later models do."""
        import z3

        wish = z3.And(wishes)
        self._solver.push()
        self._solver.add(wish.translate(self._context))
        if self.best.value(wish):
            return True
        if self._solver.check() != z3.sat:
            self._solver.pop()
            return False
        self.best = Outcome(Answer.FAILS, self._solver.model().translate(z3.main_ctx()))
        return True


def _solver_for(logic: str, context: Any) -> Any:
    """Z3's own strategy for bit-vectors does other work from one call to the next: it asks how much
    memory the process holds, and solves equations between bits in an order that varies.
    """
    import z3

    as_sums = z3.With("simplify", som=True, pull_cheap_ite=True, ctx=context)
    words: tuple[Any, ...] = (
        "simplify",
        "propagate-values",
        "elim-uncnstr",
        as_sums,
        "max-bv-sharing",
    )
    if logic == POLYNOMIALS:
        words = (z3.With("simplify", som=True, som_blowup=10_000, ctx=context),)
    return z3.Then(*words, *_SEARCHES[logic], ctx=context).solver()


def commands_of(facts: Sequence[Formula]) -> str:
    """The query in SMT-LIB."""
    import z3

    unsolved = z3.Solver()  # a SimpleSolver would rewrite the facts into ops that only Z3 knows
    unsolved.add(*facts)
    return str(unsolved.to_smt2().partition("(set-info :status unknown)\n")[2])

"""Solve a theorem's claims, and find the counterexample of each of its variants."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from time import process_time

import z3

from verifier.core.errors import InputError
from verifier.core.findings import Report, Verdict
from verifier.core.solver import Answer, Formula, Outcome, Solver
from verifier.driver.check import check_rewrite, check_text
from verifier.driver.options import Options
from verifier.grammar import parse_modules
from verifier.tools.theorems.theorem import Bounds, Claims, Example, Proposition, Theorem, Variant


@dataclass(frozen=True)
class Result:
    """What came of a theorem's claims, or of a variant's.

    `problem` says why that is not what was expected. `refuted_by` are the rules of `verify` that
    refute the example, and `witnesses` counts the premises and situations that Z3 could meet.
    """

    name: str
    verdict: Verdict
    problem: str | None = None
    claims: int = 0
    witnesses: int = 0
    example: Example | None = None
    refuted_by: tuple[str, ...] = ()
    seconds: float = 0

    @property
    def files(self) -> dict[str, str]:
        """The example's text, by file name."""
        example = self.example
        if example is None:
            return {}
        sides = {".before": example.before, ".after": example.after}
        texts = sides if example.before else {"": example.after}
        return {
            f"{self.name}{side}.{example.extension}": text or "" for side, text in texts.items()
        }


_Work = Callable[[str, Iterable[Proposition], Solver], Result]


@dataclass(frozen=True)
class Trial:
    """The results for one theorem and for its faulty variants."""

    theorem: Theorem
    bounds: Bounds
    proof: Result
    variants: tuple[tuple[Variant, Result], ...]

    @property
    def results(self) -> list[Result]:
        return [self.proof, *(result for _, result in self.variants)]


def try_theorem(theorem: Theorem, bounds: Bounds, solver: Solver) -> Trial:
    def run(work: _Work, name: str, claims: Claims) -> Result:
        start = process_time()
        result = _verified(work(name, claims(bounds), solver))
        return replace(result, seconds=process_time() - start)

    proof = run(_prove, theorem.name, theorem.claims)
    variants = [(v, run(_break, f"{theorem.name}-{v.name}", v.claims)) for v in theorem.variants]
    return Trial(theorem, bounds, proof, tuple(variants))


def exit_code(trials: Iterable[Trial]) -> int:
    """As for `verify`: 1 for something that is wrong, and 3 for something that is not decided."""
    verdicts = {result.verdict for trial in trials for result in trial.results if result.problem}
    if verdicts - {Verdict.UNKNOWN}:
        return Verdict.REFUTED.exit_code
    return (Verdict.UNKNOWN if verdicts else Verdict.PROVED).exit_code


def _prove(name: str, claims: Iterable[Proposition], solver: Solver) -> Result:
    count = witnesses = 0
    for claim in claims:
        outcome = _attack(name, claim, solver)
        if outcome.answer is Answer.FAILS:
            example = _example(name, claim, outcome, solver)
            return Result(name, Verdict.REFUTED, f"false for {claim.name}", example=example)
        if outcome.answer is Answer.GAVE_UP:
            return _gave_up(name, claim)
        # A situation that can be met shows that the premises can.
        for situation, formula in (claim.situations or {"its premises": z3.BoolVal(True)}).items():
            met = solver.refute(f"{name}-premises", *claim.premises, formula, logic=claim.logic)
            if met.answer is Answer.GAVE_UP:
                return _gave_up(name, claim)
            if met.answer is Answer.HOLDS:
                problem = f"vacuous for {claim.name}: nothing meets {situation}"
                return Result(name, Verdict.UNKNOWN, problem)
            witnesses += 1
        count += 1
    if not count:
        return Result(name, Verdict.UNKNOWN, "vacuous: these bounds leave nothing to prove")
    return Result(name, Verdict.PROVED, claims=count, witnesses=witnesses)


def _break(name: str, claims: Iterable[Proposition], solver: Solver) -> Result:
    result = Result(name, Verdict.PROVED, "Z3 finds no counterexample to a faulty rule")
    for claim in claims:
        outcome = _attack(name, claim, solver)
        if outcome.answer is Answer.FAILS:
            example = _example(name, claim, outcome, solver)
            problem = None if example else "the counterexample cannot be written as IR"
            return Result(name, Verdict.REFUTED, problem, example=example)
        if outcome.answer is Answer.GAVE_UP:
            result = _gave_up(name, claim)
    return result


def _attack(name: str, claim: Proposition, solver: Solver, *more: Formula) -> Outcome:
    return solver.refute(name, *claim.premises, z3.Not(claim.conclusion), *more, logic=claim.logic)


def _example(name: str, claim: Proposition, outcome: Outcome, solver: Solver) -> Example | None:
    kept: list[Formula] = []
    for nicety in claim.niceties:
        if not outcome.value(z3.And(nicety)):
            nicer = _attack(name, claim, solver, *kept, nicety)
            if nicer.answer is not Answer.FAILS:
                continue
            outcome = nicer
        kept.append(nicety)
    return claim.example(outcome) if claim.example else None


def _verified(result: Result) -> Result:
    """Hold the example to `verify`, which shares none of the theorem's formulas."""
    if result.example is None:
        return result
    try:
        report = _report(result.example)
    except InputError as fault:
        return replace(result, problem=f"the counterexample is ill-formed: {fault.message}")
    if report.verdict is not Verdict.REFUTED:
        problem = f"verify calls the counterexample {report.verdict}"
        return replace(result, problem=result.problem or problem)
    rules = {finding.rule for finding in report.findings if finding.verdict is Verdict.REFUTED}
    return replace(result, refuted_by=tuple(sorted(rules)))


def _report(example: Example) -> Report:
    if example.before is None:
        return check_text(example.after, "after", Options())
    for finding in check_text(example.before, "before", Options()).findings:
        if finding.verdict is not Verdict.UNKNOWN:
            raise InputError(f"in its before, {finding.message}")
    (before,), (after,) = parse_modules(example.before), parse_modules(example.after)
    return check_rewrite(before, after, Options())


def _gave_up(name: str, claim: Proposition) -> Result:
    problem = f"Z3 gave up on {claim.name}; raise --rlimit or lower a bound"
    return Result(name, Verdict.UNKNOWN, problem)

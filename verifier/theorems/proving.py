"""Solve a theorem's claims, and find the counterexample of each of its variants."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from time import process_time

import z3

from verifier.findings import Verdict
from verifier.solver import Answer, Outcome, Solver
from verifier.theorems.theorem import Bounds, Claim, Example, Theorem, Variant

Judge = Callable[[Example], tuple[Verdict, tuple[str, ...]]]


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


@dataclass(frozen=True)
class Trial:
    theorem: Theorem
    bounds: Bounds
    proof: Result
    variants: tuple[tuple[Variant, Result], ...]

    @property
    def results(self) -> list[Result]:
        return [self.proof, *(result for _, result in self.variants)]


def try_theorem(theorem: Theorem, bounds: Bounds, solver: Solver, judge: Judge) -> Trial:
    """`judge` gives the verdict of `verify` on an example, with the rules that refute it."""

    def timed(work: Callable[[str, Iterable[Claim], Solver], Result], of: Theorem | Variant) -> Result:
        start = process_time()
        name = theorem.name if of is theorem else f"{theorem.name}-{of.name}"
        result = work(name, of.claims(bounds), solver)
        return replace(_judged(result, judge), seconds=process_time() - start)

    proof = timed(_prove, theorem)
    return Trial(theorem, bounds, proof, tuple((v, timed(_break, v)) for v in theorem.variants))


def _prove(name: str, claims: Iterable[Claim], solver: Solver) -> Result:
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


def _break(name: str, claims: Iterable[Claim], solver: Solver) -> Result:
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


def _attack(name: str, claim: Claim, solver: Solver, *more: z3.BoolRef) -> Outcome:
    return solver.refute(name, *claim.premises, z3.Not(claim.conclusion), *more, logic=claim.logic)


def _example(name: str, claim: Claim, outcome: Outcome, solver: Solver) -> Example | None:
    kept = []
    for nicety in claim.niceties:
        if not outcome.value(z3.And(nicety)):
            nicer = _attack(name, claim, solver, *kept, nicety)
            if nicer.answer is not Answer.FAILS:
                continue
            outcome = nicer
        kept.append(nicety)
    return claim.example(outcome) if claim.example else None


def _judged(result: Result, judge: Judge) -> Result:
    if result.example is None:
        return result
    verdict, rules = judge(result.example)
    if verdict is Verdict.REFUTED:
        return replace(result, refuted_by=rules)
    return replace(result, problem=result.problem or f"verify calls the counterexample {verdict}")


def _gave_up(name: str, claim: Claim) -> Result:
    problem = f"Z3 gave up on {claim.name}; raise --rlimit or lower a bound"
    return Result(name, Verdict.UNKNOWN, problem)

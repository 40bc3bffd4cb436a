"""What `layoutcheck prove` prints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from verifier.core.findings import Table, Verdict
from verifier.core.wording import counted
from verifier.reports.drawing import table_lines
from verifier.reports.json_report import dumps
from verifier.reports.spans import VERDICT_STYLES, Line, wrapped
from verifier.tools.theorems.proving import Result, Trial
from verifier.tools.theorems.theorem import Theorem

SCHEMA = 1


def trial_lines(trial: Trial, folder: Path | None, width: int) -> list[Line]:
    theorem, proof = trial.theorem, trial.proof
    lead = f"{proof.verdict} {theorem.name}: ", VERDICT_STYLES[proof.verdict]
    lines = wrapped(lead, theorem.statement, width, "bold")
    settings = ", ".join(f"{name}={value}" for name, value in trial.bounds.items())
    lines += _field("bound", f"{theorem.scope.format(**trial.bounds)} ({settings})", width)
    if not proof.problem:
        work = (
            f"{counted(proof.claims, 'claim')}, whose premises Z3 met in"
            f" {counted(proof.witnesses, 'situation')}; {proof.seconds:.1f} s"
        )
        lines += _field("proof", work, width)
    lines += _details(proof, folder, width)
    for variant, result in trial.variants:
        word, style = ("missed", "refuted") if result.problem else ("caught", "proved")
        lines += wrapped(
            (f"  {word} {variant.name}: ", VERDICT_STYLES[style]), variant.fault, width
        )
        lines += [[("  ", ""), *line] for line in _details(result, folder, width - 2)]
    return [*lines, []]


def _details(result: Result, folder: Path | None, width: int) -> list[Line]:
    lines = _field("problem", result.problem or "", width)
    lines += _field("example", result.example.summary if result.example else "", width)
    lines += _field("refuted by", ", ".join(result.refuted_by), width)
    return lines + _field("written to", " ".join(_paths(result, folder)), width)


def _field(name: str, text: str, width: int) -> list[Line]:
    return wrapped((f"  {name}: ", "dim"), text, width)


def _paths(result: Result, folder: Path | None) -> list[str]:
    return [str(folder / name) for name in result.files] if folder else []


def closing_lines(trials: Sequence[Trial], folder: Path | None, width: int) -> list[Line]:
    variants = [result for trial in trials for _, result in trial.variants]
    proved = sum(trial.proof.verdict is Verdict.PROVED for trial in trials)
    caught = sum(not result.problem for result in variants)
    totals = (
        f"{proved} of {counted(len(trials), 'theorem')} proved,"
        f" {caught} of {counted(len(variants), 'faulty variant')} caught"
    )
    settings = (f"{t.theorem.name}.{name}={n}" for t in trials for name, n in t.bounds.items())
    hint = "" if folder else "--emit DIR writes the counterexamples as IR"
    return [
        *wrapped(("", ""), totals, width, "bold"),
        *wrapped(("within the bounds ", ""), ", ".join(settings), width),
        *wrapped(("", ""), hint, width, "dim"),
    ]


def listing_lines(theorems: Sequence[Theorem], width: int) -> list[Line]:
    lines: list[Line] = []
    for theorem in theorems:
        lines += wrapped((f"{theorem.name}: ", "bold"), theorem.statement, width)
        lines += _field("bound", theorem.scope.format(**theorem.default_bounds), width)
        lines += _field("variants", ", ".join(v.name for v in theorem.variants), width)
    rows = tuple(
        (f"{theorem.name}.{bound.name}", *map(str, (bound.default, bound.least, bound.most)))
        for theorem in theorems
        for bound in theorem.bounds
    )
    return [*lines, [], *table_lines(Table(("--bound", "default", "least", "most"), rows), width)]


def listing_json(theorems: Sequence[Theorem]) -> str:
    listed = [
        {
            "name": theorem.name,
            "statement": theorem.statement,
            "bounds": list(map(asdict, theorem.bounds)),
            "variants": [variant.name for variant in theorem.variants],
        }
        for theorem in theorems
    ]
    return dumps({"schema": SCHEMA, "theorems": listed})


def trials_json(trials: Sequence[Trial], folder: Path | None) -> str:
    theorems = [
        _result(trial.proof, folder)
        | {
            "statement": trial.theorem.statement,
            "bounds": dict(trial.bounds),
            "scope": trial.theorem.scope.format(**trial.bounds),
            "claims": trial.proof.claims,
            "situations": trial.proof.witnesses,
            "variants": [_result(r, folder) | {"fault": v.fault} for v, r in trial.variants],
        }
        for trial in trials
    ]
    as_expected = not any(result.problem for trial in trials for result in trial.results)
    return dumps({"schema": SCHEMA, "as_expected": as_expected, "theorems": theorems})


def _result(result: Result, folder: Path | None) -> dict[str, Any]:
    return {
        "name": result.name,
        "verdict": result.verdict,
        "problem": result.problem,
        "example": result.example.summary if result.example else None,
        "refuted_by": result.refuted_by,
        "files": _paths(result, folder),
        "seconds": round(result.seconds, 2),
    }

"""A report's pass runs, compile by compile."""

from __future__ import annotations

from itertools import groupby, pairwise

from verifier.core.findings import PassRun
from verifier.targets import Role, roles_of


def by_compile(runs: list[PassRun]) -> list[list[PassRun]]:
    """A kernel is compiled again where the passes up to the one that assigns layouts start over."""
    compiles: list[list[PassRun]] = []
    for _, group in groupby(runs, lambda run: (run.file, run.kernel)):
        of_kernel = list(group)
        marks = [
            at for at, run in enumerate(of_kernel) if Role.ASSIGNS_LAYOUTS in roles_of(run.name)
        ]
        starts = [0, *(max(at - marks[0], earlier + 1) for earlier, at in pairwise(marks))]
        compiles += [of_kernel[start:end] for start, end in pairwise([*starts, len(of_kernel)])]
    return compiles

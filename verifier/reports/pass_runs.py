"""A report's pass runs, compile by compile."""

from __future__ import annotations

from itertools import accumulate, groupby, pairwise

from verifier.core.findings import PassRun
from verifier.targets import Role, roles_of


def by_compile(runs: list[PassRun]) -> list[list[PassRun]]:
    """A kernel is compiled again after a lowering, or where its first passes start over."""
    compiles: list[list[PassRun]] = []
    lowerings_above = accumulate((Role.LOWERING in roles_of(run.name) for run in runs), initial=0)
    for _, group in groupby(runs, lambda run: (run.file, run.kernel, next(lowerings_above))):
        of_kernel = list(group)
        marks = [
            at for at, run in enumerate(of_kernel) if Role.ASSIGNS_LAYOUTS in roles_of(run.name)
        ]
        starts = [0, *(max(at - marks[0], earlier + 1) for earlier, at in pairwise(marks))]
        compiles += [of_kernel[start:end] for start, end in pairwise([*starts, len(of_kernel)])]
    return compiles

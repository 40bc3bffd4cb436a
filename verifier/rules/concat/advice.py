"""For each concat of a module: the strongest merge that is right, and why no stronger one is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from verifier.core.findings import Excerpt, Finding, Values, Verdict
from verifier.ir.module import Module
from verifier.rules.comparison import Comparison
from verifier.rules.concat import pages as rules
from verifier.rules.concat.comparing import compare_functions
from verifier.rules.concat.merging import Concat, Kept, concats_in, merged, ways_to_keep
from verifier.rules.registry import Context

_MOST_CONCATS = 32


def advice_on(module: Module, context: Context) -> Iterator[Finding]:
    concats = (
        (name, concat)
        for name, function in module.functions.items()
        if len(function.regions[0]) == 1
        for concat in concats_in(function)
    )
    for name, concat in islice(concats, _MOST_CONCATS):
        yield _advice(module, name, concat, context)
    if next(concats, None):
        context.skipped[f"advice on a module's concats past the first {_MOST_CONCATS}"] += 1


def _advice(module: Module, name: str, concat: Concat, context: Context) -> Finding:
    def tried(kept: Kept | None) -> Comparison:
        return compare_functions(module, merged(module, concat, kept), name, context.solver)

    def advice(choice: str, message: str, proof: Comparison | None, *marks: Excerpt) -> Finding:
        buffers = ", ".join(alloc.results[0].name for alloc in concat.allocs)
        return Finding(
            rules.ADVICE,
            Verdict.PROVED,
            message,
            (module.excerpt(concat.insert, f"joins {buffers}"), *marks),
            notes=tuple(f"this assumes that {each}" for each in proof.assumptions) if proof else (),
            counterexample={"choice": choice},
            function=name,
        )

    leave = "leave-alone", "leave this concat alone"
    if not concat.has_one_type:
        note = "its buffers and its result differ in shape, so no one buffer can stand for them"
        return replace(advice(*leave, None), notes=(note,))
    without_fills = tried(None)
    if without_fills.values is Values.PROVED:
        fills = {0: "", 1: " and its fill dropped", 2: " and both fills dropped"}
        dropped = fills.get(len(concat.fills), " and all its fills dropped")
        return advice("drop-fills", f"this concat may be merged{dropped}", without_fills)
    failures = []
    for kept in ways_to_keep(module, concat):
        with_one = tried(kept)
        if with_one.values is Values.PROVED:
            how = ", unguarded and right after the first alloc" * kept.is_hoisted
            mark = module.excerpt(kept.fill, f"keep this fill{how}")
            keep = advice(
                "keep-one-fill", "this concat may be merged, with one fill kept", with_one, mark
            )
            return _against(keep, "with no fill", without_fills)
        failures.append(with_one)
    if not failures:
        return _against(advice(*leave, None), "merged", without_fills)
    # A hoisted fill comes last: what is wrong even with that is what no order can mend.
    undecided = (each for each in (without_fills, *failures) if each.values is Values.UNKNOWN)
    strongest = next(undecided, failures[-1])
    how = "merged with no fill" if strongest is without_fills else "merged with one fill"
    return _against(advice(*leave, None), how, strongest)


def _against(advice: Finding, how: str, stronger: Comparison) -> Finding:
    """The advice with the witness against the next stronger choice, which it calls `after`."""
    (fault,) = stronger.findings
    if stronger.values is Values.UNKNOWN:
        note = f"{how}, it could be neither proved nor refuted: {fault.message}"
        return replace(advice, notes=(*advice.notes, note))
    return replace(
        advice,
        excerpts=(*advice.excerpts, *fault.excerpts),
        tables=fault.tables,
        grids=fault.grids,
        notes=(*advice.notes, f'{how} ("after" above), {fault.message}', *fault.notes),
        counterexample={**advice.counterexample, "rule": fault.rule, **fault.counterexample},
    )

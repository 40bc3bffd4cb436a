"""Leaves a proof open if the kernel's own constants or assumes rule out what it assumes."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.core.assumptions import Assumption, Assumptions
from verifier.core.findings import Finding, Values, Verdict
from verifier.ir.module import Module
from verifier.ir.types import PointerType
from verifier.ops.meanings.control_flow import Assume
from verifier.ops.meanings.on_tensors import Reduce, Scan
from verifier.rules.comparison import VALUE_RULE, Comparison
from verifier.rules.registry import Context

_OF_THE_AFTER = Assumption.DISJOINT_STORES, Assumption.NO_SKIPPED_COPIES, Assumption.NO_DOT_OVERFLOW


def unless_vacuous(
    comparison: Comparison, before: Module, after: Module, context: Context
) -> Comparison:
    """The comparison, unless it is a proof under an assumption that no input is found to meet."""
    if comparison.values is not Values.PROVED:
        return comparison
    for assumption, module in _at_risk(before, after, context.assumptions):
        if not all(_is_met(assumption, part, context) for part in _parts_of(module)):
            message = f"the proof needs {assumption}, and no input was found that meets it"
            finding = Finding(VALUE_RULE, Verdict.UNKNOWN, message, notes=(assumption.statement,))
            return Comparison(Values.UNKNOWN, (finding,))
    return comparison


def _at_risk(
    before: Module, after: Module, assumptions: Assumptions
) -> Iterator[tuple[Assumption, Module]]:
    """The assumptions that were used, each with a side that may contradict it."""
    for assumption in (*_OF_THE_AFTER, Assumption.ASSOCIATIVE_COMBINERS, Assumption.SOME_NUMBER):
        if assumptions.has_used(assumption):
            yield assumption, after
    if assumptions.has_used(Assumption.SOME_NUMBER):
        yield Assumption.SOME_NUMBER, before
    if assumptions.has_used(Assumption.DISTINCT_POINTERS) and _may_assume_of_addresses(before):
        yield Assumption.DISTINCT_POINTERS, before


def _is_met(assumption: Assumption, module: Module, context: Context) -> bool:
    if assumption is Assumption.DISJOINT_STORES:
        from verifier.rules.claims.overlapping_stores import may_always_overlap

        if not may_always_overlap(module, context.solver):
            return True
    if assumption is not Assumption.ASSOCIATIVE_COMBINERS:
        from verifier.replay.meeting import is_met

        return is_met(assumption, module)
    from verifier.replay.combiners import breaks_its_laws
    from verifier.replay.handlers.collectives import plain_combiner

    folds = [op for op in module.region_ops if isinstance(op.form.meaning, Reduce | Scan)]
    return not any(breaks_its_laws(module, op) for op in folds if not plain_combiner(op.regions[0]))


def _parts_of(module: Module) -> list[Module]:
    return [inner for part in module.parts for inner in _parts_of(part)] or [module]


def _may_assume_of_addresses(module: Module) -> bool:
    """Whether the module has an assume, and an op that makes a number of an address."""
    return any(isinstance(form.meaning, Assume) for form in module.forms) and any(
        not form.effect
        and any(isinstance(each.scalar, PointerType) for each in form.operand_types[:1])
        and any(each.scalar.is_integer for each in form.result_types[:1])
        and not form.spec.has_regions
        for form in module.forms
    )

"""The descriptor rules over one module. Each distinct fault is reported at its first op."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from verifier.core.caches import remembered
from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ir.types import DescriptorType, MemDescType
from verifier.rules.descriptors import checks
from verifier.rules.descriptors.starts import misaligned_start
from verifier.rules.registry import Context
from verifier.targets import TARGETS, Role, roles_of
from verifier.targets.copy_engines.access import (
    DescriptorAccess,
    accesses_of,
    stays_in_buffer,
    tile_fault,
)
from verifier.targets.copy_engines.engine import CopyEngine

_UNSURE = (
    "Triton lowers this copy, and it stays inside the buffer. It moves another amount than one of"
    " the two types says, and the module does not show which is meant."
)


@remembered(2)
def _accesses(module: Module) -> list[tuple[DescriptorAccess, Op]]:
    """The module's accesses. Copies come first: they say more of a descriptor than a creation."""
    forms = filter(accesses_of, module.forms)
    found = [(access, module.forms[form]) for form in forms for access in accesses_of(form)]
    return sorted(found, key=lambda pair: (pair[0].tile is None, pair[1].line))


def _assigned(
    module: Module,
) -> Iterator[tuple[DescriptorAccess, Op, CopyEngine | None, int | None]]:
    ctas = module.attributes.get("ttg.num-ctas")
    for access, op in _accesses(module):
        if checks.deciding_encoding(access) is not None and not tile_fault(access):
            engine = checks.engine_for(access, module)
            yield access, op, engine, ctas if isinstance(ctas, int) else None


def tile_findings(module: Module, context: Context) -> Iterator[Finding]:
    for access, op in _accesses(module):
        if reason := tile_fault(access):
            finding = Finding(
                "descriptor-tile",
                Verdict.REFUTED,
                f"this {access.kind} does not fit {access.descriptor.erased}: {reason}",
                help="change the descriptor's block together with the tile",
                counterexample={"block": list(access.descriptor.shape), "tile": list(access.shape)},
            )
            if stays_in_buffer(access):
                finding = replace(finding, verdict=Verdict.UNKNOWN, notes=(_UNSURE,))
            yield _placed(finding, module, op)
        else:
            context.proved["descriptor-tile"] += 1


def encoding_findings(module: Module, context: Context) -> Iterator[Finding]:
    reported = set()
    for access, op, engine, ctas in _assigned(module):
        if engine is None:
            known = sorted(t.prefix.rstrip(":") for t in TARGETS if t.prefix and t.copy_engine)
            context.skipped[f"descriptors for a target that is neither {' nor '.join(known)}"] += 1
        elif (finding := checks.check_encoding(access, engine, ctas)) is None:
            context.proved[checks.ENCODING_RULE] += 1
        elif access.descriptor not in reported:
            reported.add(access.descriptor)
            yield _placed(finding, module, op)


def buffer_findings(module: Module, context: Context) -> Iterator[Finding]:
    for access, op, engine, ctas in _assigned(module):
        is_explicit = isinstance(access.tile, MemDescType)
        if is_explicit and engine and not checks.check_encoding(access, engine, ctas):
            if finding := checks.check_buffer(access, engine, context.solver):
                yield _placed(finding, module, op)
            elif doubt := misaligned_start(module, op, access, engine):
                yield doubt
            else:
                context.proved[checks.BUFFER_RULE] += 1


def unassigned_findings(module: Module, context: Context) -> Iterator[Finding]:
    before = context.before
    if before is None:
        return
    accesses = _accesses(module)
    missing = {
        access.descriptor: op
        for access, op in reversed(accesses)
        if access.tile and checks.deciding_encoding(access) is None
    }
    if Role.ASSIGNS_DESCRIPTORS in roles_of(context.pass_name or ""):
        is_due = True
    elif missing:
        old, new = _descriptors(before), _descriptors(module)
        were_all_assigned = bool(old) and all(each.encoding is not None for each in old)
        assigns_some = any(each.encoding is not None for each in new - old)
        is_due = were_all_assigned or (assigns_some and context.pass_name is None)
    else:
        return
    for descriptor, op in missing.items() if is_due else ():
        finding = Finding(
            "descriptor-unassigned",
            Verdict.REFUTED,
            f"the descriptor of this {op.name} is left without an encoding",
            help="assign an encoding to every descriptor that is accessed",
            counterexample={"descriptor": str(descriptor)},
        )
        yield _placed(finding, module, op)
    context.proved["descriptor-unassigned"] += not missing


def _descriptors(module: Module) -> set[DescriptorType]:
    return {access.descriptor for access, _ in _accesses(module)}


def _placed(finding: Finding, module: Module, op: Op) -> Finding:
    excerpts = {op.line: module.excerpt(op)}
    for value in op.operands:
        if isinstance(value.type, DescriptorType):
            label = "the descriptor is defined here"
            excerpts.setdefault(value.line, module.excerpt(value, label))
    return replace(finding, excerpts=tuple(excerpts.values()))

"""Whether each use of a value gets the type that it needs."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.core.caches import remembered
from verifier.core.findings import Finding
from verifier.ir.module import Form, Module, Op
from verifier.ops.meanings.control_flow import Call
from verifier.rules.registry import Context, module_rule
from verifier.rules.structure.conflict_findings import (
    ConflictReporter,
    fitting,
    miscounted,
    missing_callee,
)
from verifier.rules.structure.conflict_flow import Handover, call_handovers, region_handovers
from verifier.rules.structure.conflict_ops import unmet_demand, with_encoding_of
from verifier.rules.structure.conflict_types import Conflict, Demand, same_type


@module_rule("encoding-conflict")
def uses_have_their_types(module: Module, context: Context) -> Iterator[Finding]:
    """Each use of a value gets the encoding that it needs.

    A value has one encoding, so two users that need different ones need a `ttg.convert_layout`
    between them. The demands come from these places:

    - the type that is written at the use;
    - the op: operands of arithmetic, loads, stores, joins and scans share one encoding, and those
      of `tt.dot` are `dot_op` encodings over the accumulator's, with one `kWidth`, which beside a
      factor in shared memory is that of 32 bits;
    - control flow: all that enters, goes round and leaves a loop, an `scf.if`, a branch, a call or
      a `ttg.warp_specialize` in one position has one type. That holds for descriptors too.

    Encodings are compared as Triton compares them: as attributes, whatever their alias or the
    spelling of their defaults. A `linear` that maps like a `blocked` still conflicts with it.

    To fix it, convert the value for one of its users, or give each user its own clone. A descriptor
    cannot be converted: give one encoding to all descriptors that meet.

    An unknown op is checked only against the types that are written at it.
    """
    reporter, found = ConflictReporter(module), False
    special = set(filter(_needs_a_look, module.forms))
    ops = [op for op in module.ops if op.form in special] if special else []
    handovers = [each for op in module.region_ops for each in region_handovers(op)]
    conflicts = _miswritten_uses(module, reporter)
    for op in ops:
        if not op.form.spec.types_all_of(op.form):
            context.skipped[f"ops that are not modelled: {op.name}"] += 1
        elif demand := unmet_demand(op.form):
            conflicts.append(_within_op(op, demand, reporter))
        elif op.form.attributes.get("callee") in module.functions:
            handovers += call_handovers(op, module.functions)
        elif _is_one_function_of_a_log(module, context):
            context.skipped["calls in a function that was printed without its module"] += 1
        else:
            found = True
            yield missing_callee(module, op)
    for handover in handovers:
        _, _, given, wanted, _, _ = handover
        if len(given) != len(wanted):
            found = True
            yield miscounted(module, handover)
        elif given != wanted:
            conflicts += _mismatches(handover)
    # One wrong type can break several demands.
    for conflict in {(c.value, c.wanted): c for c in reversed(conflicts)}.values():
        found = True
        yield reporter.finding(conflict)
    context.proved["encoding-conflict"] += not found


def _is_one_function_of_a_log(module: Module, context: Context) -> bool:
    sizes = {len(each.functions) for each in (module, context.before or module)}
    return module.is_implied and not context.standalone and sizes == {1}


@remembered(50_000)
def _needs_a_look(form: Form) -> bool:
    is_typed = form.spec.types_all_of(form)
    return not is_typed or isinstance(form.meaning, Call) or bool(unmet_demand(form))


def _miswritten_uses(module: Module, reporter: ConflictReporter) -> list[Conflict]:
    ops = module.ops
    defined = [value.type for op in ops for value in op.operands]
    if defined == [type_ for op in ops for type_ in op.form.operand_types]:
        return []
    return [
        Conflict(op, value, value.type, written, *reporter.origin(op, written))
        for op in ops
        for value, written in zip(op.operands, op.form.operand_types, strict=True)
        if value.type is not written and not same_type(value.type, written)
    ]


def _within_op(op: Op, demand: Demand, reporter: ConflictReporter) -> Conflict:
    values, types = op.operands + op.results, op.form.operand_types + op.form.result_types
    position, wanted, because, is_mutual = demand
    if because is None:
        return Conflict(op, values[position], types[position], wanted, "", op.line)
    # Of two operands that disagree, blame the operand that has another user: it needs two types.
    if is_mutual and max(position, because) < len(op.operands):
        is_shared = [reporter.other_use(values[n], op) is not None for n in (position, because)]
        if is_shared == [False, True] and wanted.erased is types[position].erased:
            position, because = because, position
            wanted = with_encoding_of(types[position], types[because])
    return Conflict(op, values[position], types[position], wanted, *fitting(values[because]))


def _mismatches(handover: Handover) -> Iterator[Conflict]:
    op, values, given, wanted, becomes, line = handover
    for number, (value, found, needed) in enumerate(zip(values, given, wanted, strict=True)):
        if not same_type(found, needed):
            yield Conflict(op, value, found, needed, becomes.format(number), line)

"""Whether each allocation lies within the memory that the module asks for, and is aligned."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from verifier.core.caches import remembered
from verifier.core.findings import Finding, Verdict
from verifier.encodings import NoLayoutError, encoding_of, gf2, layout_of
from verifier.encodings.layout import flatten, unflatten
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import MemDescType, TensorType
from verifier.ops.attributes import significant
from verifier.ops.conduct import RESULT, Agent, Use
from verifier.ops.meanings.control_flow import Fork, Function
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.spec import integer
from verifier.rules.registry import Context
from verifier.rules.shared_memory.allocations import (
    ROW,
    SIZE,
    crosses_warps,
    has_scratch,
    least_scratch,
)
from verifier.rules.shared_memory.analysis import analysis_of
from verifier.rules.shared_memory.events import Access, events_of
from verifier.rules.shared_memory.extents import (
    BOTH_HALVES,
    HALF_ROW,
    ROWS,
    UNBOUNDED,
    Allocation,
    Memory,
    element_bytes,
)
from verifier.rules.shared_memory.obligations import doubt_at, not_walked
from verifier.rules.shared_memory.rule import PLACEMENT, SHARED_BYTES, TENSOR_COLUMNS
from verifier.targets import Role

_PLACED_BY = {Memory.SHARED: Role.PLACES_SHARED_MEMORY, Memory.TENSOR: Role.PLACES_TENSOR_MEMORY}
_VECTOR_BYTES, _MBARRIER_BYTES, _COLUMN_STEP = 16, 8, 4
_SWIZZLED_ROWS, _TMA_BYTES = 8, 128


def placement_findings(module: Module, context: Context) -> Iterator[Finding]:
    """A refutation or a doubt for each allocation that has one."""
    analysis = analysis_of(module, False)
    uses: dict[Allocation, list[Access]] = {}
    for function in analysis.entries:
        if (stages := analysis.stages(function)) is None:
            yield not_walked(module, PLACEMENT, function)
        for event in events_of(stages or []):
            for access in event.accesses:
                uses.setdefault(access.view.allocation, []).append(access)
    if Role.PLACES_SHARED_MEMORY & context.established or SHARED_BYTES in module.attributes:
        yield from _short_of_scratch(module, context)
    placed = {allocation.memory for allocation in uses if allocation.is_placed}
    reported = set[Op]()
    for allocation, accesses in uses.items():
        is_due = bool(_PLACED_BY[allocation.memory] & context.established)
        if allocation.is_placed:
            fault = _outside(allocation, module, is_due) or _misaligned(allocation, accesses)
        elif isinstance(allocation.op.form.meaning, Allocate) and (
            is_due or allocation.memory in placed
        ):
            fault = Verdict.REFUTED if is_due else Verdict.UNKNOWN, "has no offset"
        else:
            continue
        if fault is None:
            context.proved[PLACEMENT] += 1
        elif allocation.op not in reported:
            reported.add(allocation.op)
            excerpt = module.excerpt(allocation.op)
            witness = {
                "memory": str(allocation.memory),
                "start": allocation.start,
                "size": allocation.size,
            }
            message = f"{allocation.name} {fault[1]}"
            yield Finding(
                PLACEMENT,
                fault[0],
                message,
                (excerpt,),
                counterexample=witness if allocation.is_placed else {},
            )


def _short_of_scratch(module: Module, context: Context) -> Iterator[Finding]:
    """A doubt for each op whose scratch is missing or too small, or smaller than it was.

    The lowering picks the true size, and its own check holds it to the size that is printed.
    """
    before = context.before.forms if context.before else {}
    sizes = {_work(form): size for form in before if (size := _scratch_size(form))}
    is_due = bool(Role.PLACES_SHARED_MEMORY & context.established)
    placed = {_work(form) for form in before if has_scratch(form)}
    for form, op in module.forms.items():
        if not has_scratch(form):
            needs_scratch = crosses_warps(form)
            may_need = needs_scratch or form not in before
            if (needs_scratch and is_due) or (placed and may_need and _work(form) in placed):
                yield doubt_at(module, PLACEMENT, op, f"this {op.name} has no offset for scratch")
        elif size := _scratch_size(form):
            had = 0 if form in before else sizes.get(_work(form), 0)
            if size < (need := max(least_scratch(form), had)):
                doubt = f"this {op.name} has {size} bytes of scratch, and may need {need}"
                yield doubt_at(module, PLACEMENT, op, doubt)


def _scratch_size(form: Form) -> int | None:
    return integer(form, SIZE) if has_scratch(form) and form.operand_types else None


def _work(form: Form) -> Hashable:
    return form.name, form.operand_types, form.result_types, significant(form)


def _outside(allocation: Allocation, module: Module, is_due: bool) -> tuple[Verdict, str] | None:
    start, end = allocation.start, allocation.start + allocation.size
    if allocation.size == UNBOUNDED:
        return Verdict.UNKNOWN, "comes from an op that is not modelled, and may name any buffer"
    unit, key = "bytes", SHARED_BYTES
    if allocation.memory is Memory.TENSOR:
        start, end, unit, key = start // ROWS, end // ROWS, "columns", TENSOR_COLUMNS
        row = integer(allocation.op.form, ROW) or 0
        if row and allocation.is_sized and (row != HALF_ROW or allocation.halves == BOTH_HALVES):
            return Verdict.REFUTED, f"starts at row {row}, and so takes rows of another warp"
    limit = module.attributes.get(key)
    if start < 0 or (isinstance(limit, int) and end > limit):
        has = f"the module has {limit}" if start >= 0 else "the memory starts at 0"
        return (
            Verdict.REFUTED,
            f"takes {unit} {start} to {end - 1} of {allocation.memory}, and {has}",
        )
    if is_due and not isinstance(limit, int):
        return Verdict.UNKNOWN, f"lies in {allocation.memory}, and the module has no {key}"
    if not allocation.is_sized and not allocation.is_scratch:
        return Verdict.UNKNOWN, "has an encoding whose size is not known"
    return None


def _misaligned(allocation: Allocation, accesses: list[Access]) -> tuple[Verdict, str] | None:
    start, form = allocation.start, allocation.op.form
    if allocation.memory is Memory.TENSOR:
        if start // ROWS % _COLUMN_STEP == 0:
            return None
        return Verdict.UNKNOWN, f"starts at column {start // ROWS}, which is no multiple of 4"
    needs = [(integer(form, "alignment") or 1, "it asks for")]
    needs += [(_needed(access), f"its {access.op.name} needs") for access in accesses]
    for need, who in needs:
        if start % need:
            return Verdict.REFUTED, f"starts at byte {start}, and {who} a multiple of {need}"
    is_small = isinstance(form.meaning, Fork | Function) or allocation.size < _VECTOR_BYTES
    if start % _VECTOR_BYTES and not is_small and not all(a.use.is_mbarrier for a in accesses):
        return Verdict.UNKNOWN, f"starts at byte {start}, which the lowering's vectors may not fit"
    return None


def _needed(access: Access) -> int:
    """What the start of the allocation must be a multiple of, for this access."""
    form, use = access.op.form, access.use
    if access.view.allocation.is_scratch:
        return min(map(element_bytes, form.result_types), default=1) if not access.op.regions else 1
    type_ = form.result_types[0] if use.position == RESULT else form.operand_types[use.position]
    need = _alignment(type_, use) if isinstance(type_, MemDescType) else 1
    is_tma = use.agent is Agent.ENGINE and form.spec.descriptor_use
    # TMA asks that of the address which it is given, and a view may make up for the offset.
    return max(need, _TMA_BYTES) if is_tma and access.view.start % _TMA_BYTES else need


@remembered()
def _alignment(buffer: MemDescType, use: Use) -> int:
    if use.is_mbarrier:
        return _MBARRIER_BYTES
    try:
        if use.agent is Agent.ENGINE:
            # An engine swizzles by the bits of the address, and the threads by those of the offset.
            swizzle = getattr(encoding_of(buffer.encoding), "swizzle", None)
            return _VECTOR_BYTES if swizzle is None else _SWIZZLED_ROWS * swizzle or _VECTOR_BYTES
        if (
            isinstance(use.tensor, TensorType)
            and use.tensor.shape == buffer.shape
            and not use.queue
        ):
            return _vector_bytes(buffer, use.tensor)
    except NoLayoutError:
        pass
    return element_bytes(buffer)


def _vector_bytes(buffer: MemDescType, tensor: TensorType) -> int:
    """How many neighbouring bytes of the buffer one thread holds, and so moves at once."""
    shared, held = layout_of(buffer), layout_of(tensor)
    size, pads = element_bytes(buffer), getattr(encoding_of(buffer.encoding), "padding", ())
    if len(shared.shape) != len(held.shape) or pads:
        return size
    offsets = {
        name: [
            shared.span.solve(flatten(unflatten(each, held.shape), shared.shape)) or 0
            for each in bases
        ]
        for name, bases in held.inputs
    }
    others = [offset for name, found in offsets.items() if name != "register" for offset in found]
    for step in gf2.identity(gf2.log2(_VECTOR_BYTES // size)):
        rest = [offset for offset in offsets["register"] if offset != step] + others
        if step not in offsets["register"] or any(offset & step for offset in rest):
            break
        size *= 2
    return size

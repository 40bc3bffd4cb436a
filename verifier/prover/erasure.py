"""What is assumed where a pass changes encodings or placement, which terms leave out."""

from __future__ import annotations

from collections import Counter

from verifier.ir.module import Module, Op
from verifier.ops.families.scalar import ELEMENTWISE_ASSEMBLY
from verifier.ops.meanings import (
    Exchange,
    Function,
    MatrixProduct,
    Pointers,
    Read,
    Reduce,
    Scan,
    Update,
    Write,
    scalar_of,
    work_of,
)
from verifier.ops.spec import Meaning
from verifier.prover import assumptions
from verifier.prover.interfaces import raised_expectation
from verifier.prover.symbolic.elements import holds_floats

_BY_ATTRIBUTE = {
    "allocation.offset": assumptions.PLACEMENT,
    "tensor_memory_col_offset": assumptions.PLACEMENT,
    "contiguity": assumptions.DERIVED_HINTS,
}


def assumed_by_erasure(before: Module, after: Module) -> set[str]:
    used, combining, buffer_ops = set(), set(), set()
    keys: set[str] = set()
    for form in after.forms.keys() - before.forms.keys():
        meaning, attributes = work_of(form), form.attributes
        if isinstance(meaning, Reduce | Scan):
            combining.add(form)
        elif isinstance(meaning, MatrixProduct) and any(map(holds_floats, form.operand_types)):
            used.add(assumptions.REGROUPING)
        elif form.spec is ELEMENTWISE_ASSEMBLY or attributes.get("pack", 1) != 1:
            used.add(assumptions.ELEMENTWISE_CODE)
        elif _has_buffer_offsets(meaning):
            buffer_ops.add(form.name)
        elif isinstance(meaning, Function):
            old = before.functions.get(attributes.get("sym_name", ""))
            if old and raised_expectation(old, after.forms[form]) is not None:
                used.add(assumptions.DERIVED_HINTS)
        keys |= _BY_ATTRIBUTE.keys() & attributes.keys()
    used.update(_BY_ATTRIBUTE[key] for key in keys if _values(after, key) - _values(before, key))
    if buffer_ops and (_names(after) - _names(before)).keys() & buffer_ops:
        used.add(assumptions.BUFFER_OFFSETS)
    for op in after.region_ops if combining else ():
        if op.form in combining:
            used.update(_assumed_by_grouping(op))
    return used


def _has_buffer_offsets(meaning: Meaning | None) -> bool:
    """Whether the op addresses global memory by a base and offsets, as AMD's buffer ops do."""
    if not isinstance(meaning, Read | Write | Update | Exchange):
        return False
    if isinstance(meaning.place, Pointers):
        return meaning.place.offsets is not None
    source = meaning.value if isinstance(meaning, Write) else None
    return isinstance(source, Read) and _has_buffer_offsets(source)


def _names(module: Module) -> Counter[str]:
    return Counter([op.form.name for op in module.ops])


def _values(module: Module, key: str) -> set[tuple[str, object]]:
    return {(form.name, form.attributes[key]) for form in module.forms if key in form.attributes}


def _assumed_by_grouping(op: Op) -> list[str]:
    """A form does not hold its op's combiner, so each op is looked at."""
    inner = [scalar_of(part.form) for part in op.walk()][1:-1]
    combiner = inner[0] if len(inner) == 1 else None
    used = [] if getattr(combiner, "identity", None) else [assumptions.COMBINERS]
    if any(map(holds_floats, op.form.operand_types)) and not getattr(combiner, "idempotent", False):
        used.append(assumptions.REGROUPING)
    return used

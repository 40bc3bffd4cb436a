"""What is assumed where a pass changes encodings, which terms leave out."""

from __future__ import annotations

from verifier.core.assumptions import Assumption
from verifier.ir.module import Module, Op
from verifier.ops.attributes import may_contract
from verifier.ops.families.scalar import ELEMENTWISE_ASSEMBLY
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.on_tensors import MatrixProduct, Reduce, Scan, scalar_of
from verifier.prover.symbolic.elements import holds_floats


def assumed_by_erasure(before: Module, after: Module) -> set[Assumption]:
    used, combining = set(), set()
    # Terms wrap, and `mma.sync` saturates.
    if any(
        getattr(work_of(form), "overflow", None) == "saturates"
        and not holds_floats(form.result_types[0])
        for form in after.forms
    ):
        used.add(Assumption.NO_DOT_OVERFLOW)
    for form in after.forms.keys() - before.forms.keys():
        meaning = work_of(form)
        if isinstance(meaning, Reduce | Scan):
            combining.add(form)
        elif (
            isinstance(meaning, MatrixProduct) and any(map(holds_floats, form.operand_types))
        ) or may_contract(form):
            used.add(Assumption.REGROUPED_FLOATS)
        elif form.spec is ELEMENTWISE_ASSEMBLY or form.attributes.get("pack", 1) != 1:
            used.add(Assumption.ELEMENTWISE_CODE)
    for op in after.region_ops if combining else ():
        if op.form in combining:
            used.update(_assumed_by_grouping(op))
    return used


def _assumed_by_grouping(op: Op) -> list[Assumption]:
    """A form does not hold its op's combiner, so each op is looked at."""
    inner = [scalar_of(part.form) for part in op.walk()][1:-1]
    combiner = inner[0] if len(inner) == 1 else None
    used = [] if getattr(combiner, "identity", None) else [Assumption.ASSOCIATIVE_COMBINERS]
    if any(map(holds_floats, op.form.operand_types)) and not getattr(combiner, "idempotent", False):
        used.append(Assumption.REGROUPED_FLOATS)
    return used

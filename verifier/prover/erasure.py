"""What is assumed where a pass changes encodings, which terms leave out."""

from __future__ import annotations

from collections import defaultdict
from math import prod

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import shape_of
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
    for form in _maybe_new(before, after):
        meaning = work_of(form)
        if isinstance(meaning, Reduce | Scan):
            combining.add(form)
        elif (
            isinstance(meaning, MatrixProduct) and any(map(holds_floats, form.operand_types))
        ) or may_contract(form):
            used.add(Assumption.REGROUPED_FLOATS)
        elif _is_code(form):
            used.add(Assumption.ELEMENTWISE_CODE)
    for op in after.region_ops if combining else ():
        if op.form in combining:
            used.update(_assumed_by_grouping(op))
    return used


def _is_code(form: Form) -> bool:
    return form.spec is ELEMENTWISE_ASSEMBLY or form.attributes.get("pack", 1) != 1


def _maybe_new(before: Module, after: Module) -> set[Form]:
    """The forms that some op may have gained. One op may take the encodings that another had."""
    encodings: dict[object, set[object]] = defaultdict(set)
    for form in before.forms:
        if work := _work(form):
            encodings[work].add(tuple(getattr(t, "encoding", None) for t in form.operand_types))
    mixed = {work for work, each in encodings.items() if len(each) > 1}
    shared = {form for form in after.forms if _work(form) in mixed} if mixed else set()
    return (after.forms.keys() - before.forms.keys()) | shared


@remembered(50_000)
def _work(form: Form) -> object:
    """What a new encoding leaves alone of an op whose result may depend on it. None for others."""
    meaning = work_of(form)
    if not (isinstance(meaning, Reduce | Scan | MatrixProduct) or _is_code(form)):
        return None
    return type(meaning), frozenset(map(prod, filter(None, map(shape_of, form.operand_types))))


def _assumed_by_grouping(op: Op) -> list[Assumption]:
    """A form does not hold its op's combiner, so each op is looked at."""
    inner = [scalar_of(part.form) for part in op.walk()][1:-1]
    combiner = inner[0] if len(inner) == 1 else None
    used = [] if getattr(combiner, "identity", None) else [Assumption.ASSOCIATIVE_COMBINERS]
    if any(map(holds_floats, op.form.operand_types)) and not getattr(combiner, "idempotent", False):
        used.append(Assumption.REGROUPED_FLOATS)
    return used

"""What is assumed where a pass changes encodings, which terms leave out."""

from __future__ import annotations

from collections import defaultdict
from math import prod

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import Shape, TensorType, shape_of
from verifier.ops.attributes import may_contract, unread
from verifier.ops.families.scalar import ELEMENTWISE_ASSEMBLY, EXTERNAL_CALL
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.on_tensors import MatrixProduct, Reduce, Scan, scalar_of
from verifier.ops.meetings import is_thread_number, may_name_thread
from verifier.ops.scalars import ScalarOp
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
    # Terms leave out the flag, so nothing shows which ops had it before.
    if any(map(may_contract, after.forms)) or any(map(_is_float_dot, before.forms | after.forms)):
        used.add(Assumption.REGROUPED_FLOATS)
    # A tensor that is made from such a scalar has the number of whichever thread holds an element.
    if any(map(_may_read_thread, after.forms)) and any(map(_has_layout, after.forms)):
        used.add(Assumption.ELEMENTWISE_CODE)
    for form in _maybe_new(before, after):
        meaning = work_of(form)
        if isinstance(meaning, Reduce | Scan):
            combining.add(form)
        elif _is_code(form):
            used.add(Assumption.ELEMENTWISE_CODE)
    for op in after.region_ops if combining else ():
        if op.form in combining:
            used.update(_assumed_by_grouping(op))
    return used


def _may_read_thread(form: Form) -> bool:
    """Whether assembly or an unknown op gives a scalar. The run follows those of known ops."""
    return may_name_thread(form) and not is_thread_number(form)


def _has_layout(form: Form) -> bool:
    return any(isinstance(t, TensorType) and t.encoding for t in form.result_types)


def _is_float_dot(form: Form) -> bool:
    """Its term is its accumulator plus a sum of products, which other ops may give as well.

    A dot rounds in its own way, and no term shows whether it came from one.
    """
    is_dot = isinstance(work_of(form), MatrixProduct)
    return is_dot and any(map(holds_floats, form.operand_types))


def _is_code(form: Form) -> bool:
    """Whether the op runs code that may tell which thread has an element, or how many have it."""
    has_effects = form.spec is EXTERNAL_CALL and bool(form.effect)
    return form.spec is ELEMENTWISE_ASSEMBLY or has_effects or form.attributes.get("pack", 1) != 1


def _maybe_new(before: Module, after: Module) -> set[Form]:
    """The forms that some op may have gained. One op may take the encodings that another had."""
    encodings: dict[object, set[object]] = defaultdict(set)
    for form in before.forms:
        if work := _work(form):
            own = tuple(getattr(t, "encoding", None) for t in form.operand_types)
            encodings[work].add((own, _folded_axis(form)))
    mixed = {work for work, each in encodings.items() if len(each) > 1}
    shared = {form for form in after.forms if _work(form) in mixed} if mixed else set()
    return (after.forms.keys() - before.forms.keys()) | shared


@remembered(50_000)
def _work(form: Form) -> object:
    """What a new encoding leaves alone of an op whose result may depend on it. None for others."""
    meaning = work_of(form)
    if not (isinstance(meaning, Reduce | Scan) or _is_code(form)):
        return None
    sizes = frozenset(map(prod, filter(None, map(shape_of, form.operand_types))))
    shape, axis = _folded_axis(form)
    return type(meaning), sizes, shape[axis : axis + 1]


def _folded_axis(form: Form) -> tuple[Shape, int]:
    """The shape and the axis of a reduction or a scan, on which its grouping depends too."""
    if isinstance(form.meaning, Reduce | Scan) and form.operand_types:
        return shape_of(form.operand_types[0]), form.meaning.axis
    return (), 0


def _plain_combiner(op: Op) -> ScalarOp | None:
    """The op without flags that the region applies to its two arguments, if it does no more."""
    blocks = list(op.blocks)
    if len(blocks) != 1 or len(blocks[0].ops) != 2:
        return None
    arguments, (inner, last) = blocks[0].arguments, blocks[0].ops
    is_plain = len(arguments) == 2 and set(inner.operands) == set(arguments)
    has_flags = unread(inner.form) and not may_contract(inner.form)
    is_returned = last.operands == inner.results
    return scalar_of(inner.form) if is_plain and is_returned and not has_flags else None


def _assumed_by_grouping(op: Op) -> list[Assumption]:
    """A form does not hold its op's combiner, so each op is looked at."""
    combiner = _plain_combiner(op)
    used = [] if getattr(combiner, "identity", None) else [Assumption.ASSOCIATIVE_COMBINERS]
    if any(map(holds_floats, op.form.operand_types)) and not getattr(combiner, "idempotent", False):
        used.append(Assumption.REGROUPED_FLOATS)
    return used

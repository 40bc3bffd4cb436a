"""The ops that may end the program. What the IR promises after one holds only where it passed.

The guards of a graph miss an assert on a tensor, in a region or in a callee, and any unknown op.
"""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op
from verifier.ops.meanings.control_flow import Call
from verifier.ops.meetings import run_by
from verifier.ops.spec import Effect


@remembered(4)
def stops_in(module: Module) -> frozenset[Op]:
    forms = {form for form in module.forms if _may_stop(form, module)}
    return frozenset(op for op in module.ops if op.form in forms) if forms else frozenset()


def _may_stop(form: Form, module: Module) -> bool:
    if isinstance(form.meaning, Call):
        callee = module.functions.get(form.meaning.callee)
        return not (callee and callee.regions[0])
    return form.spec.may_stop or (form.spec.may_be_pure and form.effect != Effect.PURE)


def stops_above(op: Op, module: Module) -> int:
    """How many stops stand above the op in the text, or in a function that is called there."""
    return _counts(module)[op] if stops_in(module) else 0


@remembered(4)
def _counts(module: Module) -> dict[Op, int]:
    stops, passed, counts = stops_in(module), set[Op](), {}
    for op in module.ops:
        counts[op] = len(passed)
        passed |= stops & (run_by([op], module) if isinstance(op.form.meaning, Call) else {op})
    return counts

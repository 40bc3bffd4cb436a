"""The rules on ops that Triton lowers to a renaming of registers.

Each such op has a layout rule of its own. Its name, page and obligation are in the op's definition
(`verifier.ops.register_view`), and the steps of the check are here.
"""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.core.findings import Finding, Verdict
from verifier.core.solver import Answer, Solver
from verifier.encodings import (
    IllegalEncodingError,
    UnassignedError,
    UnknownEncodingError,
    layout_of,
)
from verifier.encodings.lookup import layout_in_37
from verifier.encodings.obligations import Obligation
from verifier.encodings.views import Unmatched
from verifier.ir.module import Form
from verifier.ir.types import TensorType
from verifier.ops.register_view import RegisterView
from verifier.ops.spec import SPECS
from verifier.rules.registry import FORM_RULES, Context, form_rule, rule
from verifier.rules.views import findings
from verifier.rules.views.findings import ViewOp


def _view_of(form: Form) -> RegisterView:
    assert form.spec.view is not None
    return form.spec.view(form)


@form_rule("view-shape", lambda spec: spec.view)
def view_shape(form: Form, context: Context) -> Finding | None:
    """The result of a view op has the shape and the element type that the op gives it.

    A reshape keeps the number of elements, a transpose permutes the sizes, a split takes a last
    dimension of 2, and so on. This is checked whether or not the tensors have encodings yet. Triton
    rejects such an op, so look for the pass that built the type by hand instead of inferring it.
    """
    if reason := _view_of(form).shape_fault():
        return Finding("view-shape", Verdict.REFUTED, f"the types do not fit {form.name}: {reason}")
    return None


def view_moves_nothing(form: Form, context: Context) -> Finding | None:
    view = _view_of(form)
    if view.shape_fault():
        context.skipped["layouts of view ops whose shapes do not fit"] += 1
        return None
    solves = view.is_always_solved or context.solve_all_views or context.solver.emit_to is not None
    for source, result in view.pairs():
        if isinstance(source, TensorType) and isinstance(result, TensorType):
            op = ViewOp(view, source, result)
            if finding := check_pair(op, context, context.solver if solves else None):
                return finding
    return None


for _spec in SPECS.values():
    if _spec.view:
        rule(_spec.view.rule)(_spec.view)
        FORM_RULES[_spec.name].append((_spec.view.rule, view_moves_nothing))


def check_pair(op: ViewOp, context: Context, solver: Solver | None = None) -> Finding | None:
    """The finding for one operand and one result. With a `solver`, Z3 confirms a proof."""
    try:
        layouts = layout_of(op.source).distinct, layout_of(op.result).distinct
    except UnassignedError:
        context.skipped["layouts of view ops that have no encodings yet"] += 1
        return None
    except IllegalEncodingError:
        context.skipped["layouts of view ops with an illegal encoding"] += 1
        return None
    except UnknownEncodingError as error:
        return findings.undecided(op, str(error))
    obligation = op.view.obligation(*layouts)
    fault, remark = obligation.fault(), None
    if fault:
        older = op.view.obligation(
            layout_in_37(op.source).distinct, layout_in_37(op.result).distinct
        )
        if not older.fault():
            obligation, fault, remark = older, None, findings.valid_in_37(op)
    # Z3 is asked about locations that both sides have, so it has no say on one that a side lacks.
    if solver and not isinstance(fault, Unmatched):
        answer = _solve(op.view.rule, obligation, solver)
        if answer is Answer.GAVE_UP and not fault:
            return findings.undecided(op, "Z3 reached its work limit")
        if answer is (Answer.HOLDS if fault else Answer.FAILS):
            raise AssertionError(f"Z3 and elimination disagree on {op.source} -> {op.result}")
    if fault:
        return findings.refutation(op, fault)
    if objection := op.view.objection(op.source, op.result):
        return findings.rejected(op, objection)
    if not all(layout.is_surjective for layout in layouts):
        return findings.undecided(op, "some elements of the tensor are held by no thread")
    return remark


@remembered()
def _solve(rule: str, obligation: Obligation, solver: Solver) -> Answer:
    return solver.settle(rule, obligation.violation())

"""The steps that every view rule takes: shapes, layouts, elimination, Z3, spelling."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from verifier.core.findings import Finding
from verifier.core.solver import Answer, Solver
from verifier.encodings import (
    IllegalEncodingError,
    LinearLayout,
    UnassignedError,
    UnknownEncodingError,
    encoding_of,
    layout_of,
)
from verifier.encodings.distributed import Slice
from verifier.encodings.lookup import layout_in_37
from verifier.encodings.obligations import Obligation
from verifier.encodings.views import Unmatched
from verifier.ir.module import Form
from verifier.ir.types import TensorType
from verifier.rules.registry import Context
from verifier.rules.views import findings
from verifier.rules.views.findings import ViewOp
from verifier.rules.views.shapes import operand_result_pairs, shape_fault

Statement = Callable[[LinearLayout, LinearLayout], Obligation]


def check_view(
    rule: str, form: Form, context: Context, state: Statement, always_solve: bool = False
) -> Finding | None:
    if shape_fault(form):
        context.skipped["layouts of view ops whose shapes do not fit"] += 1
        return None
    solves = always_solve or context.solve_all_views or context.solver.emit_to is not None
    for source, result in operand_result_pairs(form):
        if isinstance(source, TensorType) and isinstance(result, TensorType):
            op = ViewOp(rule, form, source, result)
            if finding := _check_pair(op, context, state, context.solver if solves else None):
                return finding
    return None


def _check_pair(
    op: ViewOp, context: Context, state: Statement, solver: Solver | None
) -> Finding | None:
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
    obligation = state(*layouts)
    fault, remark = obligation.fault(), None
    if fault:
        older = state(layout_in_37(op.source).distinct, layout_in_37(op.result).distinct)
        if not older.fault():
            obligation, fault, remark = older, None, findings.valid_in_37(op)
    # Z3 is asked about locations that both sides have, so it has no say on one that a side lacks.
    if solver and not isinstance(fault, Unmatched):
        answer = _solve(op.rule, obligation, solver)
        if answer is Answer.GAVE_UP and not fault:
            return findings.undecided(op, "Z3 reached its work limit")
        if answer is (Answer.HOLDS if fault else Answer.FAILS):
            raise AssertionError(f"Z3 and elimination disagree on {op.source} -> {op.result}")
    if fault:
        return findings.refutation(op, fault)
    if objection := _tritons_objection(op, obligation):
        return findings.rejected(op, objection)
    if not all(layout.is_surjective for layout in layouts):
        return findings.undecided(op, "some elements of the tensor are held by no thread")
    return remark


@cache
def _solve(rule: str, obligation: Obligation, solver: Solver) -> Answer:
    return solver.refute(rule, obligation.violation()).answer


def _tritons_objection(op: ViewOp, obligation: Obligation) -> str | None:
    """Why every release rejects an op that moves nothing."""
    source, result = encoding_of(op.source.encoding), encoding_of(op.result.encoding)
    axis = op.form.attributes.get("axis")
    match op.form.name:
        case "tt.expand_dims" if source is not Slice(source.rank, axis, result):
            return "the source of this expand_dims is not written as the slice of its result"
        case "tt.reduce" if result is not Slice(result.rank, axis, source):
            return "the result of this reduce is not written as the slice of its source"
        case "tt.broadcast" if source is not result:
            needs, holds, _ = obligation.claims[0]
            if tuple(filter(None, needs.common["register"])) != holds.common["register"]:
                return "the two sides of this broadcast order their registers differently"
    return None

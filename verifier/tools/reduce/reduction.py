"""Takes a fault as far down as it will go."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from verifier.driver.options import Options
from verifier.grammar.logs.compiles import has_layouts
from verifier.ir.module import Module
from verifier.ops.families.control import TRITON_FUNC
from verifier.tools.reduce.cases import Case, cases_like, needs_its_log
from verifier.tools.reduce.compilers import Compiler
from verifier.tools.reduce.crashes import CrashReducer, crash_case
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.faults import FaultToReduce
from verifier.tools.reduce.shrinking import Shrinker, real_case, shrink_input
from verifier.tools.reduce.slicing import Slicer


class Reduction(NamedTuple):
    """A fault's `whole` case, and the smallest `case` that was found.

    `compiler` is set if its pass made the after of `case` from the before.
    """

    fault: FaultToReduce
    whole: Case
    case: Case
    compiler: Compiler | None = None
    warning: str | None = None
    was_interrupted: bool = False


def reduce(fault: FaultToReduce, compiler: Compiler | None, options: Options) -> Reduction:
    """Ctrl-C gives the smallest case so far."""
    if fault.is_crash:
        return _reduce_crash(fault, compiler, options)
    if fault.finding.lowered:
        return _reduce_lowering(fault, compiler, options)
    whole, warning = _whole_case(fault, options), None
    method: Shrinker | Slicer
    if compiler and (real := real_case(whole, compiler, options)):
        method = Shrinker(real, compiler, options)
    else:
        warning = _not_shown_by(compiler) if compiler else None
        method, compiler = Slicer(whole, fault.modules, options), None
    was_interrupted = _is_interrupted(method.run)
    return Reduction(fault, whole, method.reducer.case, compiler, warning, was_interrupted)


def _reduce_lowering(
    fault: FaultToReduce, compiler: Compiler | None, options: Options
) -> Reduction:
    from verifier.tools.reduce.lowerings import LoweringReducer

    reducer = LoweringReducer(fault.finding, fault.modules[0], side_names(fault), options)
    was_interrupted = _is_interrupted(lambda: reducer.run(compiler))
    warning = _not_shown_by(compiler) if compiler and not reducer.compiler else None
    return Reduction(fault, reducer.whole, reducer.case, reducer.compiler, warning, was_interrupted)


def _reduce_crash(fault: FaultToReduce, compiler: Compiler | None, options: Options) -> Reduction:
    whole = crash_case(fault.finding, Draft.of(fault.modules[0], side_names(fault)[0]))
    if compiler is None:
        return Reduction(fault, whole, whole)
    reducer = CrashReducer(whole, compiler, options)
    if not reducer.cases_of(whole.sides):
        return Reduction(fault, whole, whole, None, _not_shown_by(compiler))
    was_interrupted = _is_interrupted(lambda: shrink_input(reducer))
    return Reduction(fault, whole, reducer.case, compiler, None, was_interrupted)


def _is_interrupted(work: Callable[[], None]) -> bool:
    try:
        work()
    except KeyboardInterrupt:
        return True
    return False


def _not_shown_by(compiler: Compiler) -> str:
    why = f" ({compiler.complaint})" if compiler.complaint else ""
    return f"The pass of {compiler.version} does not show this fault{why}."


def side_names(fault: FaultToReduce) -> list[str]:
    if fault.finding.lowered:
        return ["before.ttgir", "after.mlir"]
    if fault.is_crash:
        return ["before" + ir_suffix(fault.modules[0])]
    stems = ("before", "after") if len(fault.modules) == 2 else ("module",)
    return [stem + ir_suffix(module) for stem, module in zip(stems, fault.modules, strict=True)]


def _whole_case(fault: FaultToReduce, options: Options) -> Case:
    sides = tuple(map(Draft.of, fault.modules, side_names(fault)))
    cases = cases_like(fault.finding, sides, options)
    if not cases:
        raise needs_its_log()
    line = fault.finding.line
    at_line = (c for c in cases if any(side.lines[n].origin == line for side, n in c.marked[:1]))
    return next(at_line, cases[0])


def ir_suffix(module: Module) -> str:
    if not any(op.form.spec is TRITON_FUNC for op in module.region_ops):
        return ".mlir"
    return ".ttgir" if has_layouts(module.source.text) else ".ttir"

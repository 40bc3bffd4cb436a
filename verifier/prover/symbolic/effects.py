"""Which memories and private buffers an op touches."""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op
from verifier.ops.attributes import is_volatile
from verifier.ops.conduct import conduct_of
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.control_flow import Call, Fork, ForkInScope
from verifier.ops.meanings.on_memory import Allocate, Free, LocalBuffer, Write
from verifier.ops.meanings.on_tensors import MatrixProduct
from verifier.ops.spec import Effect
from verifier.prover.symbolic.state import ALIVE, GLOBAL, LOCAL, Cell, Run

_ANYTHING = GLOBAL, LOCAL, ALIVE


def _memories(form: Form, in_global: Effect, in_local: Effect) -> tuple[str, ...]:
    effect = form.effect
    is_global = effect & in_global or is_volatile(form)
    return (GLOBAL,) * bool(is_global) + (LOCAL,) * bool(effect & in_local)


def memories_touched(form: Form) -> tuple[str, ...]:
    """The memories that the op itself reads or writes, without its regions."""
    return _memories(form, Effect.GLOBAL, Effect.LOCAL)


@remembered(50_000)
def _memories_written(form: Form) -> tuple[str, ...]:
    cells = _memories(form, Effect.WRITES_GLOBAL, Effect.WRITES_LOCAL) if form.spec.effect else ()
    # Waits count asynchronous ops, so even one that only reads keeps its place among them.
    is_queued = isinstance(form.meaning, Issue) and LOCAL not in cells
    # Code outside the IR may end the program, unless it is declared pure.
    may_stop = form.spec.may_stop or (form.spec.may_be_pure and bool(cells))
    return cells + (LOCAL,) * is_queued + (ALIVE,) * may_stop


def written_by(run: Run, op: Op) -> dict[Cell, None]:
    """The cells that the op, or any op within it, may write; in an order that does not vary."""
    if op in run.written:
        return run.written[op]
    run.written[op] = dict.fromkeys(_ANYTHING)  # for a recursive call, which comes back here
    cells = _written_directly(run, op)
    for region in op.regions:
        for block in region:
            for inner in block.ops:
                if inner.regions or _memories_written(inner.form):
                    cells |= written_by(run, inner)
    run.written[op] = cells
    return cells


def _written_directly(run: Run, op: Op) -> dict[Cell, None]:
    match op.form.meaning:
        case Call(name) if (callee := run.module.functions.get(name)) and callee.regions[0]:
            return dict(written_by(run, callee))
        case Call():
            return dict.fromkeys(_ANYTHING)
        case Allocate() if op.results[0] in run.private or op.results[0] in run.immutable:
            return {}
        case Free() if op.operands[0] in run.private:
            return {}
        case Write(LocalBuffer(buffer)) | MatrixProduct(c=buffer) if (
            op.operands[buffer] in run.private
        ):
            return {run.private[op.operands[buffer]].alloc: None}
    cells = _memories_written(op.form)
    # Another partition that waits for an arrival sees all accesses before it, global ones too.
    publishes = bool(cells) and _arrives(op.form) and _has_partitions(run.module)
    return dict.fromkeys((GLOBAL,) * publishes + cells)


def _arrives(form: Form) -> bool:
    return any(use.is_mbarrier and use.is_atomic and use.writes for use in conduct_of(form).uses)


@remembered(4)
def _has_partitions(module: Module) -> bool:
    return any(isinstance(form.meaning, Fork | ForkInScope) for form in module.forms)

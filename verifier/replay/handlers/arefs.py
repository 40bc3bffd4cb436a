"""The primitives of arefs. `verifier.prover.protocol.arefs` says which slot each op gets."""

from __future__ import annotations

from typing import Any, NamedTuple

from verifier.ir.types import MemDescType
from verifier.ops.meanings.asynchronous import CreateAref, EnterAref, ExitAref, ViewAref
from verifier.prover.protocol.arefs import Aref
from verifier.replay.allocations import BufferView
from verifier.replay.handlers.partitions import wait_until
from verifier.replay.interpreter import runs
from verifier.replay.pending import pending_in
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import InconclusiveError


class ArefValue(NamedTuple):
    """An aref, with the rings that it hands out. Its tokens are the numbers of slots."""

    queue: Aref
    rings: list[BufferView]


@runs(CreateAref)
def _create(step: ConcreteStep, _: CreateAref) -> list[ArefValue]:
    pending, queue = pending_in(step.run), Aref.made_by(step.op, step.run.module)
    queue.create(pending.machine, pending.actor(step))
    return [ArefValue(queue, step.operands)]


@runs(EnterAref)
def _enter(step: ConcreteStep, enter: EnterAref) -> list[Any]:
    pending, queue = pending_in(step.run), step.operands[0].queue
    wait_until(step, lambda: queue.can_enter(pending.machine, enter))
    slot = queue.enter(pending.machine, pending.actor(step), enter)
    views = _views(step, slot)
    return [*views, *[slot] * (len(step.op.results) - len(views))]


@runs(ViewAref)
def _view(step: ConcreteStep, view: ViewAref) -> list[BufferView]:
    return _views(step, _slot(step[view.token]))


@runs(ExitAref)
def _exit(step: ConcreteStep, exit_: ExitAref) -> list[None]:
    pending, slot = pending_in(step.run), _slot(step[exit_.token])
    step.operands[0].queue.exit(pending.machine, pending.actor(step), exit_, slot)
    return []


def _slot(token: object) -> int:
    if type(token) is not int:
        raise InconclusiveError("an aref's token names no slot")
    return token


def _views(step: ConcreteStep, slot: int) -> list[BufferView]:
    types = [type_ for type_ in step.op.form.result_types if isinstance(type_, MemDescType)]
    return [
        ring if ring.shape == type_.shape else ring.sliced([slot], type_.shape)
        for ring, type_ in zip(step.operands[0].rings, types, strict=True)
    ]

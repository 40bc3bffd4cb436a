"""One run's asynchronous work, as `verifier.prover.protocol.machine` follows it.

The replay does all work when it is issued, and the machine says who may rely on it yet. A read of
what is pending gives poison. A write that races with pending work, or a free under it, is a fault.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.module import Module
from verifier.ops.meanings.asynchronous import Issue
from verifier.prover.protocol import footprints, violations
from verifier.prover.protocol.machine import Protocol, Token
from verifier.prover.protocol.violations import Actor, Extent
from verifier.replay.interpreter import ConcreteRun
from verifier.replay.number_formats import Array
from verifier.replay.steps import ConcreteStep, UndefinedStep
from verifier.replay.tensors import Tensor

_RACES = (
    violations.Fault.OVERWRITES_SOURCE,
    violations.Fault.OVERWRITES_PENDING,
    violations.Fault.FREES_PENDING,
)
# After these the machine takes less to be complete than may be.
_LOST_TRACK = (violations.Fault.PASSES_EARLY, violations.Fault.UNINITIALISED)


class InFlight(Tensor):
    """The result of an asynchronous dot. It is poison until a wait covers `token`."""

    __slots__ = ("issue", "token", "value")

    def __init__(self, value: Tensor, token: Token, issue: ConcreteStep) -> None:
        super().__init__(value.data, True, value.doubt)
        self.value, self.token, self.issue = value, token, issue

    def reshaped(self, shape: tuple[int, ...]) -> Tensor:
        """What a store takes now, which no later wait mends."""
        return Tensor(self.data, self.poison, self.doubt).reshaped(shape)


class Pending:
    """The protocol's machine, with the warp group that runs now.

    agents:   how many other warp groups have been started
    is_exact: the machine sees all that arrives at a barrier, so what it finds wrong is wrong
    unready:  what the latest step read too early
    issued:   the token of the latest asynchronous op, if it joined a queue
    fetches:  the copies from global memory that may be pending, with the addresses that they read
    """

    def __init__(self, is_exact: bool) -> None:
        self.machine = Protocol()
        self.agent = self.agents = 0
        self.is_exact = is_exact
        self.unready: list[Extent] = []
        self.in_flight: list[InFlight] = []
        self.issued: Token | None = None
        self.fetches: list[tuple[Token, Array, ConcreteStep]] = []

    def actor(self, step: ConcreteStep) -> Actor:
        return Actor(self.agent, step.op, step)

    def access(self, step: ConcreteStep, reads: Sequence[Extent], writes: Sequence[Extent]) -> None:
        """Tell the machine of a step that is complete when it ends."""
        self.machine.access(self.actor(step), reads, writes)
        self.settle(step)

    def settle(self, step: ConcreteStep) -> None:
        """Act on what the machine found wrong with `step`."""
        self.unready = []
        for kind, _, earlier, extent in self.machine.violations:
            self.is_exact &= kind not in _LOST_TRACK
            if not (self.is_exact and earlier and extent):
                continue
            other: Any = earlier.tag
            reason = f"{step.op.name} {kind.value.format(earlier.op.name)}"
            cause = other, "no wait has completed this"
            if kind in _RACES:
                step.run.undefined(reason, cause)
            elif kind is violations.Fault.READS_PENDING:
                self.unready.append(extent)
                step.run.spoiled[step] = UndefinedStep(step, reason, (cause,))
        self.machine.violations.clear()

    def overwrite(self, step: ConcreteStep, addresses: Array) -> None:
        """A store to global memory races with each pending copy that reads one of its addresses."""
        self.fetches = [each for each in self.fetches if self.machine.age(each[0]) is not None]
        for _, sources, copy in self.fetches:
            if self.is_exact and np.isin(addresses, sources).any():
                reason = f"{step.op.name} may overwrite memory that {copy.op.name} still reads"
                step.run.undefined(reason, (copy, "no wait has completed this"))

    def land_results(self) -> None:
        """Give each dot that is now complete its value."""
        results, self.in_flight = self.in_flight, []
        for result in results:
            if self.machine.age(result.token) is None:
                result.poison = result.value.poison
            else:
                self.in_flight.append(result)


def pending_in(run: ConcreteRun) -> Pending:
    run.pending = run.pending or Pending(_is_followed_exactly(run.module))
    return run.pending


@remembered(4)
def is_asynchronous(module: Module) -> bool:
    """Whether the order of the module's accesses to buffers is anything but that of its ops."""
    return any(map(footprints.is_asynchronous, module.forms))


@remembered(4)
def _is_followed_exactly(module: Module) -> bool:
    """Other CTAs arrive at a cluster's barriers too, and a run is that of one."""
    issues = [form.meaning for form in module.forms if isinstance(form.meaning, Issue)]
    are_modelled = all(issue.queue or issue.barrier is not None for issue in issues)
    return are_modelled and module.attributes.get("ttg.num-ctas", 1) == 1

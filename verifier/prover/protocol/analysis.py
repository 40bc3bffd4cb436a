"""Decides whether a function's protocol is sound, for all arguments and under every schedule."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.ir.module import Module, Op
from verifier.ir.types import MemDescType
from verifier.ops.attributes import unread
from verifier.ops.meanings.control_flow import ForkInScope
from verifier.prover.protocol.early_returns import structured
from verifier.prover.protocol.explorer import LEAVES_ARRIVAL, Explorer, ViolatedError
from verifier.prover.protocol.fingerprint import Fingerprint
from verifier.prover.protocol.footprints import only_orders
from verifier.prover.protocol.heads import Precision
from verifier.prover.protocol.merging import Delays, arrival_after, merged
from verifier.prover.protocol.program import Node, UndecidedError
from verifier.prover.protocol.rings import Site
from verifier.prover.protocol.skeleton import Skeleton
from verifier.prover.protocol.stepper import Stepper
from verifier.prover.protocol.violations import Violation
from verifier.targets.target import waits_obey_tokens

# Most protocols hold whatever trip a loop is in, and the first is far cheaper.
_PRECISIONS = Precision(first_trips=0, last_trips=8), Precision(first_trips=6, last_trips=64)
_MOST_DELAYS = 64


class Doubt(NamedTuple):
    """Why a protocol is not shown sound. `reason` is a clause whose subject is `op`."""

    op: Op
    reason: str
    is_violation: bool = False

    @staticmethod
    def of(violation: Violation) -> Doubt:
        earlier = f"an earlier {violation.earlier.op.name}" if violation.earlier else "an op"
        return Doubt(violation.actor.op, violation.fault.value.format(earlier), True)

    def spelt(self, module: Module) -> str:
        return f"{self.op.name} on line {module.source.first_line + self.op.line} {self.reason}"


class Sound(NamedTuple):
    """No access to a buffer races and no wait hangs, if the partitions keep to `delays` or not.

    `obstacle` says why the function may still not do what it would with no asynchrony.
    If it `awaits_pipeliner`, it is sound only once that pass has run.
    """

    skeleton: Skeleton
    delays: Delays
    sites: dict[tuple[Op, int], Site]
    assumptions: frozenset[Assumption]
    obstacle: Doubt | None
    awaits_pipeliner: bool


@remembered(4)
def skeleton_of(module: Module, function: Op) -> Skeleton | Doubt:
    forks = (op for op in module.region_ops if _leaves_default_warps(op, module))
    if fork := next((op for op in forks if op in function.walk()), None):
        return Doubt(fork, "runs its first group on other warps than the ops around it")
    try:
        return Skeleton(structured(function), waits_obey_tokens(module))
    except UndecidedError as error:
        return Doubt(error.op, error.reason)


def _leaves_default_warps(op: Op, module: Module) -> bool:
    """The first group becomes the default region only if it has the module's number of warps."""
    if not isinstance(op.form.meaning, ForkInScope):
        return False
    warps = op.form.attributes.get("numWarps")
    return not isinstance(warps, tuple) or warps[:1] != (module.attributes.get("ttg.num-warps"),)


@remembered(4)
def analyse(module: Module, function: Op) -> Sound | Doubt:
    skeleton = skeleton_of(module, function)
    if isinstance(skeleton, Doubt):
        return skeleton
    for step in skeleton.program.steps:
        if only_orders(step.op.form) and (attributes := unread(step.op.form)):
            return Doubt(step.op, f"has the attribute {attributes[0][0]}, which is not modelled")
    if buffers := [v for v in function.regions[0][0].arguments if isinstance(v.type, MemDescType)]:
        return Doubt(function, f"takes the buffer {buffers[0].name}, whose state is not known")
    own = Fingerprint(module, skeleton)
    explored, outcome = _explored(own)
    return outcome if explored is own else _translated(outcome, explored.twins_in(own), skeleton)


@remembered(4)
def _explored(function: Fingerprint) -> tuple[Fingerprint, Sound | Doubt]:
    """The outcome, with the function that it speaks of. Most passes keep the fingerprint."""
    delays: Delays = {}
    for precision in _PRECISIONS:
        try:
            return function, _in_some_order(function.module, function.skeleton, precision, delays)
        except ViolatedError as error:
            doubt = Doubt.of(error.violation)
        except UndecidedError as error:
            return function, Doubt(error.op, error.reason)
    return function, doubt


def _translated(outcome: Sound | Doubt, twins: dict[Any, Any], skeleton: Skeleton) -> Sound | Doubt:
    """The outcome for another function, which has `twins` for the ops and values that it names."""
    if isinstance(outcome, Doubt):
        return outcome._replace(op=twins[outcome.op])
    obstacle = outcome.obstacle
    return outcome._replace(
        skeleton=skeleton,
        delays={twins[op]: {twins[x] for x in first} for op, first in outcome.delays.items()},
        sites={
            (twins[op], operand): replace(site, view=site.view.translated(twins))
            for (op, operand), site in outcome.sites.items()
        },
        obstacle=obstacle and obstacle._replace(op=twins[obstacle.op]),
    )


def _in_some_order(
    module: Module, skeleton: Skeleton, precision: Precision, delays: Delays
) -> Sound:
    """An op whose wait hangs in one order of the partitions is put after the next arrival."""
    # Most hangs show in the first trips, which are quick to try.
    for most_trips in (1, inf)[not skeleton.has_partitions :]:
        while True:
            body = merged(skeleton.program.body, delays)
            explorer = Explorer(module, skeleton, precision, most_trips)
            try:
                explorer.explore(body)
                break
            except ViolatedError as error:
                if not _delay(error, body, skeleton, delays):
                    raise
    _check_ops_act_as_run(explorer.run)
    used = {
        Assumption.DISTINCT_POINTERS: explorer.needs_distinct_arguments,
        Assumption.NO_INDEX_OVERFLOW: explorer.needs_no_overflow,
        Assumption.DISJOINT_STORES: explorer.needs_disjoint_stores,
        Assumption.NO_SKIPPED_COPIES: explorer.needs_no_skipped_copies,
    }
    run, assumptions = explorer.run, frozenset(a for a in used if used[a])
    obstacle = _obstacle(explorer, body[-1].op)
    return Sound(skeleton, delays, run.sites, assumptions, obstacle, run.awaits_pipeliner)


def _check_ops_act_as_run(run: Stepper) -> None:
    """A run goes on past such an op, since a violation further on is more worth knowing."""
    with_barriers = {barrier.allocation for barrier in run.barriers}
    for (op, _), site in run.sites.items():
        if site.view.allocation in with_barriers:
            raise UndecidedError(op, "accesses a buffer that also holds barriers")
    if run.misread:
        raise UndecidedError(*run.misread)


def _obstacle(explorer: Explorer, end: Op) -> Doubt | None:
    if explorer.leaves_arrival:
        return Doubt(end, LEAVES_ARRIVAL)
    if explorer.skewed_exchange:
        return Doubt(explorer.skewed_exchange, "needs warps that are a barrier behind")
    return explorer.global_race and Doubt.of(explorer.global_race)


def _delay(error: ViolatedError, body: list[Node], skeleton: Skeleton, delays: Delays) -> bool:
    """Adds a delay that may get past the error, and says whether there was one."""
    if error.blocked is None or sum(map(len, delays.values())) > _MOST_DELAYS:
        return False
    arrival = arrival_after(body, error.blocked, error.violation.actor.op, skeleton.origins)
    if arrival is None or arrival in delays.get(error.blocked, ()):
        return False
    delays.setdefault(error.blocked, set()).add(arrival)
    return True

"""Looks for scalar arguments with which a protocol goes wrong, and it matters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ir.types import I1, contents_of
from verifier.ops import scalars
from verifier.ops.functions import parameters_of
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.control_flow import Call
from verifier.ops.meanings.on_memory import Pointers, Read, Write
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.ops.spec import Effect
from verifier.prover.protocol.arithmetic import wrapped
from verifier.prover.protocol.footprints import footprint
from verifier.prover.protocol.program import Loop, Partitions, walk
from verifier.prover.protocol.skeleton import Skeleton, constant_of_form
from verifier.prover.protocol.steps import is_harmless
from verifier.prover.protocol.violations import Fault, Violation
from verifier.rules.protocol.runs import ProtocolRun

_TRIPS = 1, 2, 3, 4, 0, 5, 6, 8, 13
_ORDINARY = 64  # an argument on which no loop depends, such as a size in a mask
_ON_BUFFERS = Fault.READS_PENDING, Fault.OVERWRITES_PENDING, Fault.USES_RELEASED_SLOT
_ALWAYS_WRONG = Fault.HANGS, Fault.FREES_PENDING, Fault.ENDS_PENDING


class ProtocolWitness(NamedTuple):
    """A run in which the protocol goes wrong, and how."""

    run: ProtocolRun
    violation: Violation


def find_witness(module: Module, skeleton: Skeleton, most_steps: int) -> ProtocolWitness | None:
    """An op that is not known, or a function that is called, may be a wait: then there is none."""
    program = skeleton.program
    forms = {step.op.form for step in program.steps}
    if any(not form.spec.known or isinstance(form.meaning, Call) for form in forms):
        return None
    has_partitions = any(isinstance(node, Partitions) for node in walk(program.body))
    for number, arguments in enumerate(_arguments(skeleton)):
        run = ProtocolRun(
            module, skeleton, arguments, is_reversed=has_partitions and number % 2 == 1
        )
        is_whole = run.is_defined and all(
            v.fault is not Fault.UNINITIALISED for v in run.violations
        )
        shown = (v for v in run.violations if is_whole and _matters(v, run, skeleton))
        if violation := next(shown, None):
            return ProtocolWitness(run, violation)
        if (most_steps := most_steps - run.steps) < 0:
            break
    return None


def _matters(violation: Violation, run: ProtocolRun, skeleton: Skeleton) -> bool:
    fault, actor, earlier, extent = violation
    if is_harmless(violation):
        return False
    # Addresses in global memory are not computed, and a caller may wait for its own buffers.
    if extent and extent.allocation not in skeleton.program.definitions:
        return False
    events = [
        run.events[each.tag] for each in (actor, earlier) if each and isinstance(each.tag, int)
    ]
    if not all(view.is_exact for event in events for view, _ in event.touched):
        return False
    written = (view.extent for event in run.events for view, writes in event.touched if writes)
    if fault is Fault.ENDS_PENDING and not (extent and any(map(extent.overlaps, written))):
        return False
    if fault in _ALWAYS_WRONG:
        # A function that stores nothing is a fragment, such as a test of one pass.
        effects = filter(None, (footprint(step.op.form) for step in skeleton.program.steps))
        return any(each.on_global is Effect.WRITES_GLOBAL for each in effects)
    if fault is Fault.OVERWRITES_PENDING and all(_may_skip_lanes(event.op) for event in events):
        return False
    spoilt = earlier if fault is Fault.OVERWRITES_SOURCE else actor
    is_race = fault in (*_ON_BUFFERS, Fault.OVERWRITES_SOURCE, Fault.USES_PENDING_RESULT)
    tag = spoilt.tag if spoilt and is_race else None
    return isinstance(tag, int) and bool(run.dependences.outputs >> tag & 1)


def _may_skip_lanes(op: Op) -> bool:
    """Two masked copies may fill different lanes of one buffer."""
    match work_of(op.form):
        case Write(value=Read(Pointers(mask=int()))):
            return True
    return False


def _arguments(skeleton: Skeleton) -> Iterator[dict[Value, int]]:
    """Arguments that give the loops few trips first. Each is a multiple of what the IR promises."""
    function = skeleton.program.function
    parameters = zip(function.regions[0][0].arguments, parameters_of(function), strict=True)
    units = {value: each.divisor for value, each in parameters if value.type.is_integer}
    scales, starts = _scales(skeleton)
    base = {
        value: 0 if value in starts else 1 if value in skeleton.needed else _ORDINARY
        for value in units
    }
    varied = [
        value
        for value in units
        if value in scales or (value in skeleton.needed and value not in starts)
    ]
    seen = []
    for trips in _TRIPS:
        for others in (0, 2):
            for chosen in [*varied, None][: len(varied) or 1]:
                wanted = base | {value: max(others * scales.get(value, 1), 1) for value in varied}
                wanted |= {chosen: trips * scales.get(chosen, 1)} if chosen else {}
                arguments = {value: _fitted(n, units[value], value) for value, n in wanted.items()}
                if arguments not in seen:
                    seen.append(arguments)
                    yield arguments


def _fitted(number: int, unit: int, value: Value) -> int:
    width = getattr(contents_of(value.type), "width", 64)
    return min(number, 1) if value.type is I1 else wrapped(-(-number // unit) * unit, width)


def _scales(skeleton: Skeleton) -> tuple[dict[Value, int], set[Value]]:
    """By how much each value must grow to add a trip to a loop, and the values that start loops."""
    program = skeleton.program
    loops = [n.op for n in walk(program.body) if isinstance(n, Loop) and n.op in skeleton.kept]

    def constant(value: Value) -> int:
        op = program.definitions.get(value)
        return max((constant_of_form(op.form) if op else 1) or 1, 1)

    def upstream(pending: list[tuple[Value, int]]) -> dict[Value, int]:
        found: dict[Value, int] = {}
        for value, scale in pending:
            if value not in found:
                found[value], op = scale, program.definitions.get(value)
                if op and scalar_of(op.form) in scalars.DIVISIONS:
                    scale *= constant(op.operands[1])
                given = program.sources.get(value, op.operands if op else [])
                pending += [(source, scale) for source in given]
        return found

    scales = upstream([(loop.operands[1], constant(loop.operands[2])) for loop in loops])
    starts = upstream([(loop.operands[0], 1) for loop in loops]).keys() - scales.keys()
    return scales, starts

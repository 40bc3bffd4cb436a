"""All that can be observed of a function, as terms of its arguments and of memory."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ops import scalars
from verifier.ops.functions import called_functions, is_private, parameters_of
from verifier.ops.meetings import stranded_barriers
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, CaptureError, Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import Term, constant, is_integer
from verifier.prover.kernel.theorems import Behaviour
from verifier.prover.symbolic import control, counted_loops, memory, products, tensors
from verifier.prover.symbolic.branches import run_region
from verifier.prover.symbolic.divergence import note_exchanges, require_meetings
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.named_functions import named_among
from verifier.prover.symbolic.private_buffers import (
    has_other_local_effects,
    immutable_buffers,
    private_buffers,
    turns,
)
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Grouping, NotModelledError, Run

__all__ = [
    "Execution",
    "Privacy",
    "control",
    "counted_loops",
    "execution_in",
    "execution_of",
    "memory",
    "products",
    "tensors",
]


class Privacy(Enum):
    """Which allocations are followed element by element. The others lie in one opaque memory.

    A proof tries each in turn, since a buffer that is followed on one side alone matches nothing.
    """

    WHOLE = auto()  # those that plain accesses name directly
    NONE = auto()
    VIEWED = auto()  # those that plain accesses name directly or through views


class Execution(NamedTuple):
    """A function's `behaviour`, with what the search and its findings need to know besides."""

    behaviour: Behaviour
    arguments: list[Term]
    hazards: list[Hazard]
    has_private_buffers: bool
    values: dict[Value, Term]
    sites: dict[Term, Op]
    inexact: frozenset[Term]
    unmodelled: dict[heads.Head, Op]
    permuted: list[Term]

    def with_hazards(self, hazards: list[Hazard]) -> Execution:
        behaviour = self.behaviour._replace(conditions=[hazard.term for hazard in hazards])
        return self._replace(behaviour=behaviour, hazards=hazards)


class Reading(NamedTuple):
    """The choices in running one side: see `Run`."""

    orders: Mapping[Op, Hashable]
    privacy: Privacy
    left_out: frozenset[Op] = frozenset()
    grouping: Grouping = Grouping.WRITTEN
    names_in_order: bool = False
    hints_spoil: bool = False
    counts_all: bool = False
    unfolded: frozenset[Term] | None = None
    partners: tuple[int, ...] = ()


def execution_of(function: Op, module: Module, terms: Terms, reading: Reading) -> Execution:
    run = Run(module, terms, reading.orders)
    run.immutable, run.left_out = immutable_buffers(module), reading.left_out
    run.left_out -= stranded_barriers(module) if run.left_out else set()
    if reading.privacy is not Privacy.NONE:
        run.private = private_buffers(module, reading.privacy is Privacy.VIEWED)
    run.turns = turns(module, run.immutable | run.private.keys())
    run.uses_local = bool(run.turns) or has_other_local_effects(module)
    run.grouping, run.names_in_order = reading.grouping, reading.names_in_order
    run.hints_spoil, run.counts_all = reading.hints_spoil, reading.counts_all
    run.unfolded, run.partners = reading.unfolded, reading.partners
    note_exchanges(run)
    arguments, is_called = [], module.is_excerpt or _is_called_unseen(function, module)
    for position, argument in enumerate(function.regions[0][0].arguments):
        bits = bits_of(argument.type)
        head = head_of(heads.Argument, element_of(argument.type), position, bits)
        if is_called:  # a caller, unlike a launch, may pass poison
            arguments.append(run.parameter(("of a callee", position), argument))
        else:
            arguments.append(terms.make(head, (), bits))
    return execution_in(run, function, arguments)


def _is_called_unseen(function: Op, module: Module) -> bool:
    name = function.form.attributes["sym_name"]
    is_callable = is_private(function) or name in called_functions(module)
    return is_callable and bool(named_among(module, {name}))


def execution_in(run: Run, function: Op, arguments: list[Term]) -> Execution:
    """Run the function on the arguments."""
    run.calls.append(function)
    run.op = function
    for parameter, argument in zip(parameters_of(function), arguments, strict=True):
        run.require(*_divisibility(run.terms, argument, parameter.divisor), risk=Risk.PROMISE)
    try:
        returned = run_region(run, function.regions[0], arguments)
    except (LookupError, ValueError):
        # The single-module rules say what is wrong, unless the user turned them off.
        raise NotModelledError("it is ill-formed", run.op) from None
    except CaptureError:
        raise NotModelledError(
            "a buffer is allocated in a loop and used after it", run.op
        ) from None
    except NotModelledError as reason:
        reason.op = reason.op or run.op
        raise
    require_meetings(run)
    observed = [run.memory[GLOBAL], run.memory[LOCAL], *returned]
    hazards = run.hazards
    behaviour = Behaviour(
        observed, [hazard.term for hazard in hazards], list(run.counts), run.terms, run.most_trips
    )
    return Execution(
        behaviour,
        arguments,
        hazards,
        bool(run.private),
        run.values,
        run.sites,
        frozenset(run.inexact),
        run.unmodelled,
        run.permuted,
    )


def _divisibility(terms: Terms, argument: Term, divisor: int) -> list[Term]:
    """What the caller promises of an integer or an address, as far as its low bits tell."""
    type_ = argument.head.type
    if argument.bits or not is_integer(type_) or divisor < 2:
        return []
    low_bits = terms.scalar(scalars.AND, argument, constant((divisor & -divisor) - 1, type_))
    return [terms.scalar(EQUAL, low_bits, constant(0, type_))]

"""All that can be observed of a function, as terms of its arguments and of memory."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import Term
from verifier.prover.symbolic import buffers, control, memory, tensors
from verifier.prover.symbolic.branches import run_region
from verifier.prover.symbolic.buffer_views import LocalView
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.symbolic.state import GLOBAL, LOCAL, NotModelledError, Run

__all__ = ["Behaviour", "Privacy", "behaviour_in", "behaviour_of", "control", "memory", "tensors"]


class Privacy(Enum):
    """Which allocations are followed element by element. The others lie in one opaque memory.

    A proof tries each in turn, since a buffer that is followed on one side alone matches nothing.
    """

    WHOLE = auto()  # those that plain accesses name directly
    NONE = auto()
    VIEWED = auto()  # those that plain accesses name directly or through views


class Behaviour(NamedTuple):
    """`observed` are the two memories at the end, and then the returned values."""

    arguments: list[Term]
    observed: list[Term]
    promises: list[Term]
    hazards: list[Hazard]
    fences: int
    counters_may_wrap: bool
    has_private_buffers: bool
    values: dict[Value, Term]
    sites: dict[Term, Op]


def behaviour_of(
    function: Op, module: Module, terms: Terms, orders: Mapping[Op, Hashable], privacy: Privacy
) -> Behaviour:
    run = Run(module, terms, orders)
    run.immutable, private = buffers.simple_buffers(module)
    if privacy is not Privacy.NONE:
        run.private = {alloc: LocalView(alloc) for alloc in private}
    if privacy is Privacy.VIEWED:
        run.private |= buffers.viewed_buffers(module)
    arguments = []
    for position, argument in enumerate(function.regions[0][0].arguments):
        bits = bits_of(argument.type)
        head = head_of(heads.Argument, element_of(argument.type), position, bits)
        arguments.append(terms.make(head, (), bits))
    return behaviour_in(run, function, arguments)


def behaviour_in(run: Run, function: Op, arguments: list[Term]) -> Behaviour:
    """Run the function on the arguments."""
    run.calls.append(function)
    try:
        returned = run_region(run, function.regions[0], arguments)
    except (LookupError, ValueError):
        # The single-module rules say what is wrong, unless the user turned them off.
        raise NotModelledError("it is ill-formed", run.op) from None
    except NotModelledError as reason:
        reason.op = reason.op or run.op
        raise
    observed = [run.memory[GLOBAL], run.memory[LOCAL], *returned]
    return Behaviour(
        arguments,
        observed,
        run.promises,
        run.hazards,
        len(run.fences),
        run.counters_may_wrap,
        bool(run.private),
        run.values,
        run.sites,
    )

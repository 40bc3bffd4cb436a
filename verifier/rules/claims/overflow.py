"""Checks that some input meets `no-index-overflow`, where a proof of addresses rests on it."""

from __future__ import annotations

from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.prover.axes.feasibility import Feasibility, Unmet
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.inputs import BUFFER_BITS, Inputs, address_of
from verifier.prover.axes.requirements import Question
from verifier.rules.claims.buffer_offsets import SMALL_BUFFER, small_buffers
from verifier.rules.claims.checker import checkers
from verifier.rules.claims.rules import OFFSET_RULE
from verifier.rules.registry import Context


def unavoidable_overflow(after: Module, context: Context) -> Finding | None:
    """A finding on an address that the pass changed, if no input computes it without overflow.

    The finding is a refutation if no input does, and the two sides then access other addresses.
    """
    for checker in checkers(OFFSET_RULE, after, context):
        for side, other in ((checker.new, checker.old), (checker.old, checker.new)):
            unchanged = {access.addresses for access in other.accesses.values()}
            changed = [
                op
                for op, access in side.accesses.items()
                if access.addresses not in unchanged
                or not checker.means_the_same([access.addresses])
            ]
            for op, unmet in Feasibility(side, context.solver).overflowing(changed).items():
                return _finding(op, unmet, side, other, checker.old)
    return None


def _finding(op: Op, unmet: Unmet | None, side: Graph, other: Graph, before: Graph) -> Finding:
    from verifier.prover.axes.witnesses import accessed_addresses, witness_of

    excerpts = (side.module.excerpt(op),)
    message = "no input was found on which the offsets of this access do not overflow"
    doubt = Finding(OFFSET_RULE, Verdict.UNKNOWN, message, excerpts)
    if unmet is None:
        return doubt
    address = unmet.breach.violation.values[0]
    is_shared = unmet.function in other.entries
    others = accessed_addresses(other, unmet.function, unmet.inputs) if is_shared else None
    olds = accessed_addresses(before, unmet.function, unmet.inputs) if is_shared else None
    is_apart = unmet.is_certain and others is not None and address not in others
    if not (is_apart and olds is not None and _keeps_ranges(olds, before, unmet.inputs)):
        return doubt
    question = Question(op, (), side.accesses[op].shape)
    witness = witness_of(question, unmet.breach, side, unmet.function, unmet.inputs)
    name = "after" if side is before else "before"
    message = f"an offset overflows on every input, to an address that the {name} does not access"
    notes, counterexample = witness.notes(), witness.as_json()
    return Finding(
        OFFSET_RULE, Verdict.REFUTED, message, excerpts, notes=notes, counterexample=counterexample
    )


def _keeps_ranges(addresses: set[int], graph: Graph, inputs: Inputs) -> bool:
    """Whether the addresses lie within the small buffers that the arguments promise."""
    starts = [address_of(node, inputs) for node in small_buffers(graph)]
    return all(
        0 <= address - start < SMALL_BUFFER
        for start in starts
        for address in addresses
        if address >> BUFFER_BITS == start >> BUFFER_BITS
    )

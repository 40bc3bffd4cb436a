"""The finding for a conflict between two accesses."""

from __future__ import annotations

from typing import Any

from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module
from verifier.ops.conduct import Agent
from verifier.rules.shared_memory.events import Access, Conflict
from verifier.rules.shared_memory.extents import spell_address
from verifier.rules.shared_memory.numbers import Inputs
from verifier.rules.shared_memory.rule import DEALLOC, OVERLAP, PROXY, RACE
from verifier.rules.shared_memory.threads import thread_at

_HELP = {
    OVERLAP: "place the two apart, or finish with one before the other is written",
    DEALLOC: "free the buffer after its last access",
    RACE: "put a barrier between the two",
    PROXY: "put a proxy fence between the two",
}
_PICKED = "The lowering picks the threads of one of the two accesses, and may pick these."


def conflict_finding(
    module: Module, rule: str, conflict: Conflict, inputs: Inputs | None
) -> Finding:
    """A refutation, given the `inputs` of a run that has the conflict; and else a doubt."""
    first, second, reader = conflict.first, conflict.second, conflict.reader
    allocation = second.view.allocation
    where = f"{spell_address(allocation.memory, conflict.address)} of "
    where += allocation.memory if allocation.is_placed else allocation.name
    threads = _threads(conflict) if rule == RACE else (None, None)
    labelled = [
        (second, f"{_doer(second, threads[1])}{_verb(second)} {where}"),
        (first, f"{_doer(first, threads[0])}{_verb(first)} it"),
    ]
    if rule == DEALLOC:
        labelled = [(second, f"{_verb(second)} {allocation.name}"), (first, "freed here")]
    if reader is not None:
        labelled.append((reader, "and needs it here"))
    excerpts = tuple(module.excerpt(access.op, label) for access, label in labelled)
    message = _message(rule, conflict, excerpts[1].line)
    if inputs is None:
        named = message.replace("this ", f"on line {excerpts[0].line} the ", 1)
        doubt = f"could not rule out that {named}"
        return Finding(rule, Verdict.UNKNOWN, doubt, excerpts, help=_HELP[rule])
    witness: dict[str, Any] = {"inputs": inputs.chosen, "memory": str(allocation.memory)}
    witness["byte" if where.startswith("byte") else "cell"] = conflict.address
    for key, access, thread, excerpt in zip(
        ("first", "second"), (first, second), threads, excerpts[1::-1], strict=True
    ):
        witness[key] = {"op": access.op.name, "line": excerpt.line, "writes": access.use.writes}
        witness[key] |= {"warp": thread[0], "lane": thread[1]} if thread else {}
    notes = [_PICKED] if rule == RACE and not conflict.threads else []
    notes += _run_notes(inputs)
    return Finding(
        rule,
        Verdict.REFUTED,
        message,
        excerpts,
        notes=tuple(notes),
        help=_HELP[rule],
        counterexample=witness,
    )


def _message(rule: str, conflict: Conflict, first_line: int) -> str:
    first, second = conflict.first, conflict.second
    this, that = f"this {second.op.name}", f"the {first.op.name} on line {first_line}"
    name = first.view.allocation.name
    if rule == DEALLOC:
        return f"{this} uses {name} after it is freed"
    if rule == RACE:
        return f"{this} races with {that}: no barrier stands between them"
    if rule == PROXY:
        return f"{this} follows {that} with no proxy fence between them"
    if conflict.reader is not None:
        return f"{this} overwrites {name}, which is still live"
    if first.partition != second.partition:
        return f"{this} overlaps {name}, which another partition uses"
    return f"{this} overlaps {name} while {that} uses it"


def _threads(conflict: Conflict) -> tuple[tuple[int, int], tuple[int, int]]:
    """The two threads; where the lowering picks one, a thread of another warp than the other's."""
    if conflict.threads:
        return conflict.threads
    first, second = (thread_at(each, conflict.address) for each in conflict[:2])
    first = first or (int(second is None or second[0] == 0), 0)
    return first, second or (int(first[0] == 0), 0)


def _doer(access: Access, thread: tuple[int, int] | None) -> str:
    if access.use.agent is Agent.ENGINE:
        return "an engine "
    return f"warp {thread[0]}, lane {thread[1]} " if thread else ""


def _verb(access: Access) -> str:
    return "writes" if access.use.writes else "reads"


def _run_notes(inputs: Inputs) -> list[str]:
    chosen = ", ".join(f"{name} = {value}" for name, value in inputs.chosen.items())
    notes = [f"It happens with {chosen}."] if chosen else []
    if inputs.has_data:
        notes.append("The path also depends on numbers that the kernel loads or computes.")
    return notes

"""Arefs, as the two rings of barriers that they are lowered to.

A put waits for a slot's "empty" barrier and arrives at its "full" one, and a get does the reverse.
The producers count slots together, and each consuming partition counts them alone.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from verifier.ir.module import Module, Op
from verifier.ir.types import shape_of
from verifier.ops.families.asynchronous import holds_scales
from verifier.ops.meanings.asynchronous import EnterAref, ExitAref
from verifier.prover.protocol.machine import Protocol
from verifier.prover.protocol.violations import Actor

_MOST_SLOTS = 64


class Aref(NamedTuple):
    """One aref.

    `creation` is the op that made it, and `consumers` the partitions that get from it.

    A get outside the partitions' loop belongs to the first of them.
    """

    creation: Op
    slots: int
    consumers: tuple[int, ...]

    @staticmethod
    def made_by(op: Op, module: Module) -> Aref:
        exits = (user.form.meaning for user in module.ops if user.operands[:1] == op.results)
        marked = {
            each.partition for each in exits if isinstance(each, ExitAref) and not each.is_put
        }
        is_ring = op.operands and not holds_scales(op.operands[0].type)
        slots = (*shape_of(op.operands[0].type), 1)[0] if is_ring else 1
        consumers = sorted(partition for partition in marked if partition is not None)
        return Aref(op, max(1, min(slots, _MOST_SLOTS)), tuple(consumers) or (0,))

    def create(self, machine: Protocol, actor: Actor) -> None:
        for slot in range(self.slots):
            machine.init_barrier(actor, self._barrier(slot, is_empty=True), len(self.consumers))
            machine.init_barrier(actor, self._barrier(slot, is_empty=False), 1)
        machine.turns = {key: n for key, n in machine.turns.items() if key[0] is not self.creation}

    def can_enter(self, machine: Protocol, enter: EnterAref) -> bool:
        lap, slot = divmod(machine.turns.get(self._party(enter), 0), self.slots)
        return machine.can_pass(self._barrier(slot, enter.is_put), lap ^ enter.is_put)

    def enter(self, machine: Protocol, actor: Actor, enter: EnterAref) -> int:
        """Ends an enter that `can_enter`, and returns its slot."""
        turn = machine.turns.get(self._party(enter), 0)
        machine.turns[self._party(enter)] = (turn + 1) % (2 * self.slots)
        machine.pass_barrier(actor, self._barrier(turn % self.slots, enter.is_put))
        return turn % self.slots

    def exit(self, machine: Protocol, actor: Actor, exit_: ExitAref, slot: int) -> None:
        machine.arrive(actor, self._barrier(slot, not exit_.is_put), after=exit_.after)

    def _party(self, enter: EnterAref) -> tuple[Op, int]:
        consumer = self.consumers[0] if enter.partition is None else enter.partition
        return self.creation, -1 if enter.is_put else consumer

    def _barrier(self, slot: int, is_empty: bool) -> Hashable:
        return self.creation, slot, is_empty

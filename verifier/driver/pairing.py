"""Finds, for ops and values in a pass's output, the ones in its input that they come from.

A pass renames, re-encodes, moves and clones, so no one key matches the two sides. Several keys are
tried, from the surest to the weakest, each on what is still unmatched. Ops without a fault are
matched too: otherwise a second op that the pass broke would look like a clone of the faulty one.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import product

from verifier.core.source import PythonLine
from verifier.ir.module import Op, Value

OpOrValue = Op | Value


@dataclass(eq=False)
class Traits:
    """What matching knows of one op or value. Value names and IR lines change, and are left out.

    `kind` is the op's name and its types without encodings. `identity` adds digests of what the
    item is computed from. An item `has_common_operands` if all of its operands are computed on
    both sides of the pass. `faults` counts its findings of the rule at hand.
    """

    item: OpOrValue
    op_name: str
    kind: Hashable
    types: Hashable
    identity: Hashable
    function: str | None
    python: PythonLine | None
    has_common_operands: bool
    faults: int


Key = Callable[[Traits], Hashable]  # items match on equal keys, and None matches nothing


def origins(old: list[Traits], new: list[Traits]) -> dict[Traits, Traits]:
    """Maps items of the output, `new`, to the items of the input, `old`, that they come from."""
    pairing = _Pairing(old, new)
    # Ops that the pass left alone, moved or copied.
    pairing.pair(_same_op_on_same_line)
    pairing.pair(_same_computation)
    pairing.clone(_same_computation)
    # Ops that it gave other operands.
    pairing.pair(_same_kind_on_same_line)
    pairing.pair(_same_types_and_line, if_operands_changed=True)
    pairing.pair(_same_kind_in_same_function, if_operands_changed=True)
    pairing.clone(_same_name_on_same_line, if_operands_changed=True)
    pairing.clone(_same_types_and_line, if_operands_changed=True)
    # Ops that it replaced.
    pairing.pair(_faulty_on_same_line)
    pairing.clone_inlined()
    pairing.pair_lowered()
    return pairing.origins


def _same_op_on_same_line(traits: Traits) -> Hashable:
    return (traits.function, traits.identity, traits.python) if type(traits.item) is Op else None


def _same_computation(traits: Traits) -> Hashable:
    return traits.function, traits.identity


def _same_kind_on_same_line(traits: Traits) -> Hashable:
    return traits.python and (traits.python, traits.kind)


def _same_types_and_line(traits: Traits) -> Hashable:
    return traits.kind, traits.types, traits.python


def _same_kind_in_same_function(traits: Traits) -> Hashable:
    return traits.function, traits.kind


def _same_name_on_same_line(traits: Traits) -> Hashable:
    return traits.python and (traits.python, traits.op_name)


def _faulty_on_same_line(traits: Traits) -> Hashable:
    return traits.python if traits.faults else None


class _Pairing:
    """The matches found so far, and the ways to find more.

    With `if_operands_changed`, one of two matching items must have an operand that the pass made
    or removed. Items whose operands all exist on both sides, and differ, are different ops.
    """

    def __init__(self, old: list[Traits], new: list[Traits]) -> None:
        self.origins: dict[Traits, Traits] = {}
        self._old, self._new = old, new
        self._taken: set[Traits] = set()

    def pair(self, key_of: Key, if_operands_changed: bool = False) -> None:
        """Match one to one. Among equal keys, items that are both faulty or both not go first."""
        for equally_faulty in (True, False):
            free: dict[Hashable, deque[Traits]] = defaultdict(deque)
            for traits in self._old:
                if traits not in self._taken and (key := key_of(traits)):
                    free[key, bool(traits.faults), traits.has_common_operands].append(traits)
            for traits in self._unpaired():
                was_faulty = bool(traits.faults) == equally_faulty
                choices = _allowed_for_origin(traits, if_operands_changed)
                queues = (free[key_of(traits), was_faulty, common] for common in choices)
                if queue := next(filter(None, queues), None):
                    self._take(traits, queue.popleft())

    def clone(self, key_of: Key, if_operands_changed: bool = False) -> None:
        """Match the faulty items that are left as clones: several may have one origin."""
        faulty = {
            (key_of(traits), traits.has_common_operands): traits
            for traits in self._old
            if traits.faults
        }
        for traits in self._unpaired():
            if traits.faults and (key := key_of(traits)):
                choices = _allowed_for_origin(traits, if_operands_changed)
                found = (faulty.get((key, common)) for common in choices)
                if origin := next(filter(None, found), None):
                    self._take(traits, origin)

    def clone_inlined(self) -> None:
        """Match inlined ops, which have a new function, new operands and the call's location."""
        faulty = {(traits.kind, traits.types): traits for traits in self._old if traits.faults}
        for traits in self._unpaired():
            origin = faulty.get((traits.kind, traits.types))
            if traits.faults and origin and origin.function != traits.function:
                self._take(traits, origin)

    def pair_lowered(self) -> None:
        """In a log without locations, match a faulty op that is gone to one of another name."""
        faulty = [traits for traits in self._new if traits.faults and traits not in self.origins]
        gone = [traits for traits in self._old if traits.faults and traits not in self._taken]
        names = (sorted({traits.op_name for traits in group}) for group in (gone, faulty))
        for old_name, new_name in product(*names):
            if old_name != new_name:
                self._pair_faulty_ops(old_name, new_name)

    def _pair_faulty_ops(self, old_name: str, new_name: str) -> None:
        old = set(self._old)

        def key_of(traits: Traits) -> Hashable:
            is_named = traits.op_name == (old_name if traits in old else new_name)
            return (traits.function,) if traits.faults and is_named and not traits.python else None

        self.pair(key_of, if_operands_changed=True)

    def _unpaired(self) -> list[Traits]:
        return [traits for traits in self._new if traits not in self.origins]

    def _take(self, traits: Traits, origin: Traits) -> None:
        self.origins[traits] = origin
        self._taken.add(origin)


def _allowed_for_origin(traits: Traits, if_operands_changed: bool) -> tuple[bool, ...]:
    """The values of `has_common_operands` that the origin of `traits` may have."""
    return (False,) if if_operands_changed and traits.has_common_operands else (False, True)

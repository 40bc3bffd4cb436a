"""Tries a few concrete values before Z3 is asked: most pairs that differ do so everywhere."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from verifier.ops.index_maps import ONE
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.folding import fold
from verifier.prover.kernel.terms import (
    Term,
    constant,
    signed_value,
    stride_of,
    unsigned_value,
)


class Sample:
    """The constant that each term is at one element; None where it is not defined.

    `atom_of` gives the one term that stands for an atom's class, and the step between its values.
    """

    def __init__(
        self, terms: Terms, atom_of: Callable[[Term], tuple[Term, int]], seed: int
    ) -> None:
        self._terms, self._atom_of, self._random = terms, atom_of, Random(seed)
        self._index = self._random.getrandbits(128)
        self._is_small = seed % 2 == 1
        self.values: dict[Term, Term | None] = {}

    def value(self, term: Term) -> Term | None:
        if term not in self.values:
            self.values[term] = self._value(self._terms.unfold(term))
        return self.values[term]

    def _value(self, term: Term) -> Term | None:
        head = term.head
        if not is_interpreted(term) and not isinstance(head, heads.Select):
            return self._choose(term)
        if isinstance(head, (heads.Index, heads.View)):
            wires = range(head.width) if isinstance(head, heads.Index) else head.wiring
            bits = [self._index >> wire & 1 if wire >= 0 else wire == ONE for wire in wires]
            return constant(sum(bit << n for n, bit in enumerate(bits)), head.type)
        if isinstance(head, heads.Select):
            condition = self.value(term.args[0])
            return condition and self.value(term.args[1 if unsigned_value(condition) else 2])
        args = tuple([value for arg in term.args if (value := self.value(arg))])
        if isinstance(head, heads.Poison) or len(args) < len(term.args):
            return None
        if isinstance(head, heads.AddPointer):
            return constant(
                unsigned_value(args[0]) + signed_value(args[1]) * stride_of(head.type), head.type
            )
        if isinstance(head, heads.Scalar):
            return None if head.attributes else fold(head.op, head.type, args)
        return term

    def _choose(self, term: Term) -> Term | None:
        atom, step = self._atom_of(term)
        if atom is not term:
            return self.value(atom)
        # Facts such as `x == 0` hold in few samples of larger values.
        if self._is_small and not isinstance(
            term.head, (heads.Counter, heads.Input, heads.Argument, heads.Grid)
        ):
            return constant(self._random.randrange(-1, 2), term.head.type)
        if not isinstance(term.head, heads.Counter):
            return constant(step * self._random.randrange(1, 40), term.head.type)
        lower, upper = self.value(term.args[0]), self.value(term.args[1])
        is_entered = lower and upper and signed_value(lower) < signed_value(upper)
        return lower if is_entered else None

"""Terms with coordinates as Z3 bit-vectors and unknown functions. Importing this imports Z3."""

from __future__ import annotations

from collections.abc import Callable

import z3

from verifier.core.solver import Formula
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.bitvectors import Bits, Translator, any_of
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.poison import is_source
from verifier.prover.kernel.space import scalar_arguments, source_of
from verifier.prover.kernel.terms import TRUE, Term, width_of


class ElementTranslator(Translator):
    """An op on floats is a function of its operands, and an unknown tensor of its coordinates."""

    def __init__(self, terms: Terms, may_be_poison: Callable[[Term], bool]) -> None:
        super().__init__(terms, may_be_poison)
        self._names: dict[tuple[Head, Term | None, int], str] = {}
        self._divergences: dict[tuple[Term, Term], Formula] = {}

    def diverges(self, before: Term, after: Term) -> Formula:
        if (before, after) not in self._divergences:
            self._divergences[before, after] = (
                z3.Not(self.holds(after)) if before is TRUE else super().diverges(before, after)
            )
        return self._divergences[before, after]

    def variable(self, term: Term, name: str) -> Formula:
        if term.head.type is not heads.COUNT:
            return super().variable(term, name)
        return z3.ZeroExt(4, z3.BitVec(name, heads.COUNT.width - 4))  # so that no sum wraps

    def atom(self, term: Term) -> Bits:
        head, source = term.head, source_of(term)
        if isinstance(head, heads.Agrees):
            return Bits(z3.If(self.diverges(*term.args), self.number(0, 1), self.number(1, 1)))
        if not head.is_pointwise:
            return super().atom(term)
        args = [self.__call__(arg) for arg in scalar_arguments(term)]
        values, faults = [arg.value for arg in args], [arg.poison for arg in args]
        sorts = [value.sort() for value in values]
        name = f"{type((source or term).head).__name__.lower()}_{len(self._names)}"
        name = self._names.setdefault((head, source, len(args)), name)
        function = z3.Function(name, *sorts, z3.BitVecSort(width_of(head.type)))
        if is_source(term) or (source and self._may_be_poison(source)):
            faults.append(z3.Function(f"{name}_poison", *sorts, z3.BoolSort())(*values))
        if isinstance(head, heads.Scalar) and head.op.commutative:
            # Operands are in the order of their age, which need not be the same on both sides.
            self.known[term].append(function(*values) == function(*values[::-1]))
        return Bits(function(*values), any_of(*faults))

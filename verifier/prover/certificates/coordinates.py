"""The meaning in SMT-LIB of the terms of memref IR, whose index is a coordinate for each axis.

A whole tensor, memref or state of memory is a number that names it. An element of an `Array` is its
first argument, looked at where the coordinates say: no term is substituted into.
"""

from __future__ import annotations

from verifier.ir.types import I1
from verifier.prover.certificates.claims import UnstatedError, Written
from verifier.prover.certificates.elements import NEVER, ElementWriter, SmtElement, agree, any_of
from verifier.prover.certificates.points import Counted, Point
from verifier.prover.certificates.scalar_meanings import resized
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.space import PROJECTIONS
from verifier.prover.kernel.terms import Term, poison, width_of


class CoordinateElements(ElementWriter):
    index_width = 65  # a coordinate may stand for a count of iterations

    def _coordinate(self, name: str | Counted) -> str:
        if isinstance(name, str):
            return super()._coordinate(name)
        value, _, type_ = self.of(*name)
        return resized(value, width_of(type_), self.index_width)

    def _defined(self, term: Term, point: Point) -> SmtElement | None:
        head = term.head
        if isinstance(head, heads.Coordinate):
            if head.dim >= len(point.index):
                raise UnstatedError("a claim on so many coordinates")
            value = self._coordinate(point.bit(head.dim))
            return SmtElement(
                resized(value, self.index_width, width_of(head.type)), NEVER, head.type
            )
        if isinstance(head, heads.Agrees):
            old, new = (self.of(arg, point) for arg in term.args)
            return SmtElement(f"(ite {agree(old, new, False)} #b1 #b0)", NEVER, I1)
        if isinstance(head, PROJECTIONS) and self._is_open(term):
            return self._projected(head, term.args[0], term.args[1:], point)
        return super()._defined(term, point)

    def _projected(
        self, head: heads.Head, whole: Term, place: tuple[Term, ...], point: Point
    ) -> SmtElement:
        if isinstance(whole.head, heads.Poison):
            return self.of(poison(head.type), point)
        if isinstance(whole.head, heads.Select):
            arms = [self._projected(head, arm, place, point) for arm in whole.args[1:]]
            choice = Written(head_of(heads.Select, head.type), ())
            value, fault = self._computed(choice, [self.of(whole.args[0], point), *arms])
        elif isinstance(whole.head, heads.Array | heads.Window):
            if isinstance(head, heads.Part):
                return self.of(whole.args[head.number], point)
            value, fault, _ = self.of(whole.args[0], point.at(dict(enumerate(place))))
            for coordinate, size in zip(place, whole.args[1:], strict=True):
                at, bound = self.of(coordinate, point), self.of(size, point)
                fault = any_of(fault, at.poison, bound.poison, f"(bvuge {at.value} {bound.value})")
        else:
            args = (whole, *place)
            value, fault = self._computed(Written(head, args), [self.of(x, point) for x in args])
        value = self.named(value, "v", self.sort_of(head.type))
        return SmtElement(value, self.named(fault or NEVER, "poison", "Bool"), head.type)

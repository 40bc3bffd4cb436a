"""A record of what the run of one side asked of the term table."""

from __future__ import annotations

from typing import NamedTuple

from verifier.ops.index_maps import IndexMap
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import Term


class TableCall(NamedTuple):
    """What an op asked the table for."""

    head: Head
    args: tuple[Term, ...]


class Transcript(Terms):
    """Stands in for a table during the run of one side, and notes each answer that it gives.

    `answers` has each term with the index bits that were asked for; `moved` has each substitution.
    """

    def __init__(self, table: Terms) -> None:
        super().__init__()
        self.table = table
        self.answers: dict[TableCall, tuple[Term, int]] = {}
        self.unfolded: dict[Term, None] = {}
        self.moved: dict[tuple[Term, int, Term], Term] = {}

    def _noted(self, head: Head, args: tuple[Term, ...], bits: int | None, result: Term) -> Term:
        if args:
            self.answers[TableCall(head, args)] = result, result.bits if bits is None else bits
        return result

    def make(
        self, head: Head, args: tuple[Term, ...], bits: int | None = None, loops: int = 0
    ) -> Term:
        return self._noted(head, args, bits, self.table.make(head, args, bits, loops))

    def apply(self, head: Head, args: tuple[Term, ...], bits: int | None = None) -> Term:
        return self._noted(head, args, bits, self.table.apply(head, args, bits))

    def view(self, source: Term, wiring: IndexMap) -> Term:
        head = head_of(heads.View, source.head.type, wiring)
        return self._noted(head, (source,), None, self.table.view(source, wiring))

    def fresh(self, head: Head, args: tuple[Term, ...], bits: int, loops: int) -> Term:
        return self.table.fresh(head, args, bits, loops)

    def unfold(self, term: Term) -> Term:
        self.unfolded[term] = None
        return self.table.unfold(term)

    def at(self, term: Term, level: int, count: Term) -> Term:
        result = self.moved[term, level, count] = self.table.at(term, level, count)
        return result


class SpaceTranscript(Transcript, Space):
    """The transcript of a table whose terms have coordinates."""

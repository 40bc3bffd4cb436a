"""Tactics for loads that have moved: out of a branch or a loop, or past a store elsewhere."""

from __future__ import annotations

from verifier.core.assumptions import Assumption
from verifier.prover.equality import Equality
from verifier.prover.facts import Facts, given, uniform
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.terms import TRUE, Term

_FOLLOWED = (heads.AddPointer, heads.View)


class Accesses:
    def __init__(self, equality: Equality, may_overlap: bool) -> None:
        self._equality, self._may_overlap = equality, may_overlap

    def tactic(self, a: Term, b: Term, facts: Facts) -> bool:
        if isinstance(a.head, heads.Select) and isinstance(b.head, heads.Load):
            return self._selected_by_its_mask(a, b, facts)
        if a.head is not b.head:
            return False
        if isinstance(a.head, heads.Read):
            return self._equality.equal(a.args[0], b.args[0], facts) and self._sees_the_same(
                a, b, 1, facts
            )
        return isinstance(a.head, heads.Load) and self._same_load(a, b)

    def _selected_by_its_mask(self, select: Term, load: Term, facts: Facts) -> bool:
        """`select(mask, load(p, mask), other)` is `load(p, mask, other)`."""
        terms, (condition, then, otherwise) = self._equality.terms, select.args
        then = terms.unfold(then)
        if then.head is not load.head or then.args[1] is not condition:
            return False
        # Loads are compared only where they run, and the select also decides where they do not.
        equal, other = self._equality.equal, load.args[2]
        return equal(otherwise, other, facts) and equal(with_other(terms, then, other), load, facts)

    def _same_load(self, a: Term, b: Term) -> bool:
        """The same value wherever the before's load runs, and no lane read that it did not read."""
        equality, terms = self._equality, self._equality.terms
        (pointer, mask, other, _, guard), (new_pointer, new_mask, new_other, _, new_guard) = (
            a.args,
            b.args,
        )
        running = given(equality.terms, guard)
        if not (
            self._sees_the_same(a, b, 3, running)
            and equality.equal(pointer, new_pointer, running)
            and equality.equal(mask, new_mask, running)
            and (TRUE in (mask, new_mask) or equality.equal(other, new_other, running))
        ):
            return False
        # With equal masks under the old guard, a new lane can only be one outside that guard.
        return equality.equal(guard, new_guard) or equality.equal(
            guard, terms.either(guard, terms.both(new_guard, new_mask))
        )

    def _sees_the_same(self, a: Term, b: Term, position: int, facts: Facts) -> bool:
        equality, old, new = self._equality, a.args[position], b.args[position]
        if equality.equal(old, new, uniform(facts)):
            return True
        is_global = isinstance(a.head, heads.Load)
        if is_global and self._may_overlap:
            return False
        if not equality.equal(
            self._relevant(old, origin(a.args[0])),
            self._relevant(new, origin(b.args[0])),
            uniform(facts),
        ):
            return False
        if is_global:
            equality.assumptions.add(Assumption.DISTINCT_POINTERS)
        return True

    def _relevant(
        self, memory: Term, source: Term | None, open_loops: tuple[Term, ...] = ()
    ) -> Term:
        """The memory without its latest stores to other arguments or allocations than `source`."""
        while source is not None and memory not in open_loops:
            self._equality.spend(1)
            head, args = memory.head, memory.args
            if (isinstance(head, heads.Store) and _are_apart(origin(args[1]), source)) or (
                isinstance(head, heads.Carried)
                and self._relevant(args[1], source, (*open_loops, memory)) is memory
            ):
                memory = args[0]
            elif (
                isinstance(head, heads.Exit)
                and not (inner := self._relevant(args[1], source, open_loops)).loops >> head.level
            ):
                return inner
            elif isinstance(head, heads.Select) and (
                arm := self._relevant(args[1], source, open_loops)
            ) is self._relevant(args[2], source, open_loops):
                return arm
            else:
                break
        return memory


def with_other(terms: Terms, load: Term, other: Term) -> Term:
    """The load, with another value for its masked lanes."""
    return terms.make(load.head, (*load.args[:2], other, *load.args[3:]))


def _are_apart(first: Term | None, second: Term) -> bool:
    if first is None or first is second:
        return False
    # Two buffer arguments may be views of one allocation; two pointer arguments are assumed apart.
    return heads.Buffer in (type(first.head), type(second.head)) or hasattr(
        first.head.type, "pointee"
    )


def origin(address: Term, open_loops: tuple[Term, ...] = ()) -> Term | None:
    """The argument or allocation that an address lies in, if that is plain."""
    while True:
        head, args = address.head, address.args
        if (
            isinstance(head, heads.Buffer)
            or (isinstance(head, heads.Argument) and not address.bits)
            or address in open_loops
        ):
            return address
        if isinstance(head, _FOLLOWED):
            address = args[0]
        elif isinstance(head, heads.Exit):
            address = args[1]
        elif isinstance(head, heads.Carried) and origin(args[1], (*open_loops, address)) is address:
            address = args[0]
        elif (
            isinstance(head, heads.Opaque)
            and len(args) == 1
            and isinstance(args[0].head, heads.Slicing)
        ):
            address = args[0].args[0]
        else:
            return None

"""When Triton's backward slice is accepted, on plain integers or on Z3 terms.

`verifier.remat.removal` decides it for one conversion, and `verifier.theorems.remat` proves it for
all graphs, so nothing here branches on a value. Encodings are given as numbers.

Triton works through a list of (use, wanted encoding) and fails at the first clash. The order of
that list does not matter: it succeeds exactly if the `conditions` can all be met, and what it
records is then their least solution.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from verifier.encodings.either import Number, Truth, all_of, choose, implies, negation


class Want(NamedTuple):
    """Under the condition `when`, the value numbered `value` is wanted in `encoding`."""

    value: int
    encoding: Number
    when: Truth = True


class Node(NamedTuple):
    """A value that has the encoding `own`. If it is `recorded`, the slice wants it in `layout`.

    The rest is what follows from `layout`: whether a copy of the value `has_copy` in it already,
    whether its op is `clonable` in it, and what that clone `wants`.
    """

    own: Number
    recorded: Truth
    layout: Number
    has_copy: Truth
    clonable: Truth
    wants: Sequence[Want]

    @property
    def is_replaced(self) -> Truth:
        return all_of([self.recorded, self.layout != self.own])

    @property
    def is_cloned(self) -> Truth:
        return all_of([self.is_replaced, negation(self.has_copy)])

    @property
    def supplied(self) -> Number:
        """The encoding in which every clone gets this value: the rewrite has one map for all."""
        return choose(self.is_replaced, self.layout, self.own)


class Condition(NamedTuple):
    """That `user` may be cloned, or gets its `want`th wish. The conversion is the user None."""

    user: int | None
    want: int | None
    holds: Truth


def conditions(nodes: Sequence[Node], roots: Sequence[Want]) -> Iterator[Condition]:
    """`roots` is what the conversion wants: its operand, in its result's encoding."""

    def is_met(want: Want) -> Truth:
        node = nodes[want.value]
        return implies(want.when, all_of([node.recorded, node.layout == want.encoding]))

    for position, want in enumerate(roots):
        yield Condition(None, position, is_met(want))
    for user, node in enumerate(nodes):
        is_cloned = node.is_cloned
        yield Condition(user, None, implies(is_cloned, node.clonable))
        for position, want in enumerate(node.wants):
            yield Condition(user, position, implies(is_cloned, is_met(want)))

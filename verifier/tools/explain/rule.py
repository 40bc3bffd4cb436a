"""When Triton's backward slice is accepted, on plain integers or on Z3 terms.

`removal.py` decides this for one conversion, and `verifier.tools.theorems.remat` proves it for all
graphs, so nothing here branches on a value. Encodings are given as numbers.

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


class SliceValue(NamedTuple):
    """A value that has the encoding `own`. If it is `recorded`, the slice wants it in `layout`.

    has_copy: an earlier conversion already gives the value in `layout`
    clonable: the value's op can be cloned to give `layout`
    wants:    the encodings that such a clone needs of its inputs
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


class SliceCondition(NamedTuple):
    """One requirement of the slice: that the op of the value numbered `user` can be cloned.

    With a `want`, it is instead that this request of the clone is met. A `user` of None stands for
    the conversion that is to be removed.
    """

    user: int | None
    want: int | None
    holds: Truth


def conditions(nodes: Sequence[SliceValue], roots: Sequence[Want]) -> Iterator[SliceCondition]:
    """`roots` is what the conversion wants: its operand, in its result's encoding."""

    def is_met(want: Want) -> Truth:
        node = nodes[want.value]
        return implies(want.when, all_of([node.recorded, node.layout == want.encoding]))

    for position, want in enumerate(roots):
        yield SliceCondition(None, position, is_met(want))
    for user, node in enumerate(nodes):
        is_cloned = node.is_cloned
        yield SliceCondition(user, None, implies(is_cloned, node.clonable))
        for position, want in enumerate(node.wants):
            yield SliceCondition(user, position, implies(is_cloned, is_met(want)))

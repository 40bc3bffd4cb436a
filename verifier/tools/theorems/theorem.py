"""What a theorem is made of. A theorem only states formulas; `proving.py` solves.

A new theorem is a module that exports `theorem`, and one line in the package's `THEOREMS`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from verifier.core.solver import Formula, Outcome

Bounds: TypeAlias = Mapping[str, int]


@dataclass(frozen=True)
class Bound:
    """A size that the user may set. From `least` on, every variant has a counterexample."""

    name: str
    default: int
    least: int
    most: int


@dataclass(frozen=True)
class Example:
    """A counterexample as real IR: the module `after`, or the rewrite of `before` into it."""

    summary: str
    after: str
    before: str | None = None
    extension: str = "ttgir"


@dataclass(frozen=True)
class Proposition:
    """One query: wherever all `premises` hold, `conclusion` does.

    The premises must be satisfiable, and so must each of `situations` together with them: these
    name the cases that would make the claim hollow if the model left them out by mistake.
    `example` turns a model that breaks the claim into IR. Z3 is asked for a model that meets
    `niceties` too, each in turn for as long as one exists, so that the IR is small or can be run.
    """

    name: str
    premises: Sequence[Formula]
    conclusion: Formula
    situations: Mapping[str, Formula] = field(default_factory=dict)
    example: Callable[[Outcome], Example] | None = None
    niceties: Sequence[Formula] = ()
    logic: str = ""


Claims: TypeAlias = Callable[[Bounds], Iterable[Proposition]]


@dataclass(frozen=True)
class Variant:
    """The rule with a known fault, which `fault` names in one line. One of its claims must fail.

    `name` is that of its counterexample's files, after the theorem's.
    """

    name: str
    fault: str
    claims: Claims


@dataclass(frozen=True)
class Theorem:
    """A rewrite rule that `prove` can prove.

    `statement` is the claim in one sentence; `scope` words the bounds, as in "up to {rank}".
    """

    name: str
    statement: str
    scope: str
    bounds: Sequence[Bound]
    claims: Claims
    variants: Sequence[Variant]

    @property
    def default_bounds(self) -> dict[str, int]:
        return {bound.name: bound.default for bound in self.bounds}

"""What the kernel's rules take and give.

A theorem holds for all arguments and memory on which the before is defined, at every element and in
every iteration at which its `facts` are true. An iteration is a number for each level of nesting.
A theorem with `hypotheses` needs each of them at all elements of that iteration, and of every
iteration that comes before it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Final, NamedTuple, TypeAlias

from verifier.core.assumptions import Assumption
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, op_of
from verifier.prover.kernel.terms import FALSE, TRUE, Term

Facts: TypeAlias = frozenset[Term]  # conditions that are true, and so not poison
NO_FACTS: Facts = frozenset()


class RejectedError(Exception):
    """A tactic gave a rule premises that do not fit it."""


def require(condition: object) -> None:
    if not condition:
        raise RejectedError


class Step(Enum):
    """The rule that gave a theorem. Each is named after its function in this package."""

    SAME = auto()
    SAME_CODE = auto()
    POISON = auto()
    AXIOM = auto()
    GIVEN = auto()
    EQUATED = auto()
    REVERSED = auto()
    CHAIN = auto()
    CUT = auto()
    ABSURD = auto()
    CASES = auto()
    HALVES = auto()
    CONGRUENCE = auto()
    VIEWED = auto()
    UNFOLDED = auto()
    REWRITTEN = auto()
    ASSUMED = auto()
    INDUCTION = auto()
    INSTANTIATED = auto()
    STEPPED = auto()
    SAME_STOP = auto()
    NEVER_WRAPS = auto()
    RING = auto()
    SOLVED = auto()
    REGROUPED = auto()
    FRAMED = auto()
    APPROXIMATED = auto()
    EMULATED = auto()
    BY_PARTS = auto()
    IDLE = auto()
    PLACED = auto()
    AS_CONDITION = auto()
    CONTRACTED = auto()
    POISONED = auto()
    MISSED = auto()
    COUNTED = auto()


class Hypothesis:
    """A claim that an induction on the loop at `level` assumes, until it has a `proof`."""

    def __init__(self, before: Term, after: Term, facts: Facts, level: int) -> None:
        self.before: Final = before
        self.after: Final = after
        self.facts: Final = facts
        self.level: Final = level
        self.proof: Refines | None = None


class Refines:
    """A theorem about two terms.

    `after` has the value of `before`, unless `before` is poison.

    `step`, `premises` and `detail` say how it was derived, so that `--certify` can check it again.
    """

    __slots__ = ("after", "assumed", "before", "detail", "facts", "hypotheses", "premises", "step")

    def __init__(
        self,
        step: Step,
        before: Term,
        after: Term,
        premises: Sequence[Refines] = (),
        facts: Facts | None = None,
        detail: object = None,
        assumed: Sequence[Assumption] = (),
        hypotheses: frozenset[Hypothesis] | None = None,
    ) -> None:
        """Unless they are given, the facts and the hypotheses are all those of the premises."""
        if hypotheses is None:
            hypotheses = NO_HYPOTHESES.union(*[premise.hypotheses for premise in premises])
        if facts is None:
            facts = NO_FACTS.union(*[premise.facts for premise in premises])
        self.step: Final = step
        self.before: Final = before
        self.after: Final = after
        self.premises: Final = premises
        self.facts: Final[Facts] = facts
        self.hypotheses: Final[frozenset[Hypothesis]] = hypotheses
        self.detail: Final = detail
        self.assumed: Final = assumed

    def open_hypotheses(self) -> set[Hypothesis]:
        """Those that it rests on and that have no proof yet."""
        found, pending = set(), list(self.hypotheses)
        while pending:
            if (hypothesis := pending.pop()) not in found:
                found.add(hypothesis)
                pending += hypothesis.proof.hypotheses if hypothesis.proof else ()
        return {hypothesis for hypothesis in found if hypothesis.proof is None}

    def is_free_of(self, level: int) -> bool:
        """Whether it needs no hypothesis on the loops from `level` inwards."""
        return all(hypothesis.level < level for hypothesis in self.open_hypotheses())


class Equals(Refines):
    """The two have the same value, or both are poison. Only this may be used backwards."""

    __slots__ = ()


NO_HYPOTHESES: frozenset[Hypothesis] = frozenset()


def kind_of(premises: Iterable[Refines]) -> type[Refines]:
    """What follows from these by a rule that keeps equality."""
    return Equals if all(type(premise) is Equals for premise in premises) else Refines


class Behaviour(NamedTuple):
    """What a function does. It is defined where all `conditions` are true, in every iteration.

    observed: the memories at its end, and the values that it returns
    counts:   the `Trips` of its loops
    terms:    the table that its run asked for each term
    most_trips: how often its longest loop with constant bounds runs
    alive:    that no op, such as an assert, ends the program
    hides_stops: where one does, a later branch on poison may make all of `observed` poison
    """

    observed: Sequence[Term]
    conditions: Sequence[Term]
    counts: Sequence[Term]
    terms: Terms | None = None
    most_trips: int = 0
    alive: Term = TRUE
    hides_stops: bool = False


class Proof(NamedTuple):
    """The after refines the before. `theorems` has one for each output and each new condition."""

    terms: Terms
    before: Behaviour
    after: Behaviour
    theorems: Sequence[Refines]
    assumed: frozenset[Assumption]


def facts_of(terms: Terms, *conditions: Term) -> Facts:
    """The smallest parts of some conditions. All of them are true just if all conditions are."""
    found, seen, pending = set(), {TRUE}, list(conditions)
    while pending:
        if (condition := terms.unfold(pending.pop())) in seen:
            continue
        seen.add(condition)
        op, args = op_of(condition), condition.args
        denied = terms.unfold(args[0]) if op is scalars.XOR and args[1] is TRUE else None
        if op is scalars.AND or (isinstance(condition.head, heads.Select) and args[2] is FALSE):
            pending += args[:2]
        elif denied and op_of(denied) is scalars.OR:
            pending += map(terms.negation, denied.args)
        elif denied and isinstance(denied.head, heads.Select) and denied.args[1] is TRUE:
            pending += map(terms.negation, denied.args[::2])
        elif denied and denied is not args[0]:
            pending.append(terms.negation(denied))
        else:
            found.add(condition)
    return frozenset(found)

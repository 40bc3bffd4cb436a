"""What a certificate is made of: claims about terms, and for each the obligations that show it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from verifier.ir.types import I1
from verifier.prover.certificates.points import HERE, Point, Substituted, argument_point
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import Head, head_of
from verifier.prover.kernel.terms import Term

_COMPUTED = (heads.Scalar, heads.Select, heads.AddPointer, heads.Function, heads.Trips, heads.At)


class UnstatedError(Exception):
    """A step of the proof has no obligation that Z3 discharges. The message names the step."""


class ContradictionError(Exception):
    """A step of the proof is wrong. The message names the step."""


class Written(Term):
    """A head on its arguments, just so: it is in no table, and nothing has simplified it."""

    __slots__ = ("side",)

    def __init__(self, head: Head, args: tuple[Term, ...], bits: int = 0, side: str = "op") -> None:
        loops = 0
        for arg in args:
            loops |= arg.loops
        if isinstance(head, heads.View):
            used = (w for n, w in enumerate(head.wiring) if w >= 0 and args[0].bits >> n & 1)
            bits = sum(1 << wire for wire in set(used))
        elif isinstance(head, heads.Fold):
            bits = args[0].bits >> head.width
        elif head.is_pointwise or isinstance(head, heads.At | Substituted):
            for arg in args:
                bits |= arg.bits
        if isinstance(head, heads.At | Substituted):
            loops = args[0].loops | args[1].loops & ~(1 << head.level)
        elif isinstance(head, heads.Stops):
            loops &= ~(1 << head.level)
        super().__init__(head, args, bits, loops, 0)
        self.side = side


def substituted(term: Term, level: int, count: Term) -> Written:
    return Written(head_of(Substituted, term.head.type, level), (count, term))


class Claim:
    """At every point where its `facts` are true, `after` refines `before`, or is equal to it.

    `argue` gives the obligations that show it. It is None once they are discharged.
    """

    __slots__ = ("after", "argue", "before", "facts", "is_equality", "title")

    def __init__(
        self,
        title: str,
        before: Term,
        after: Term,
        argue: Callable[[Claim], Sequence[Obligation]] | None,
        is_equality: bool = True,
        facts: Iterable[Term] = (),
    ) -> None:
        self.title, self.before, self.after, self.argue = title, before, after, argue
        self.is_equality = is_equality
        self.facts = sorted(facts, key=lambda fact: fact.number)


class Script(NamedTuple):
    """SMT-LIB commands that define `@wrong`: that an obligation fails. Each name starts with @.

    If it `is_exact`, a model contradicts the claim. With a `logic`, it is solved alone.
    """

    text: str
    is_exact: bool = False
    logic: str = ""


class Obligation:
    """The `uses` of other claims, and the meanings of terms, imply the `goals` at `goal_point`.

    The facts of `claim` are given at `HERE`.

    opened:         the terms whose meanings are expected to matter; the others start as unknowns
    paired:         a term at a point, and another of its head `HERE`: they agree if arguments do
    is_arithmetic:  whether the values of scalar ops are expected to matter
    is_complete:    whether a right step always follows from what is stated
    has_functions:  whether it matters that a term is the same at two points that are equal
    may_unfold:     whether it may use that views are what they unfold to
    script:         a statement to try first, which has the same uses
    """

    def __init__(self, claim: Claim, *uses: Claim | None) -> None:
        self.claim, self.goals, self.goal_point = claim, [claim], HERE
        self.uses = [(each, HERE) for each in uses if each]
        self.opened: set[Term] = set()
        self.paired: tuple[Term, Point, Term] | None = None
        self.unrolled: list[tuple[Term, Point]] = []
        self.is_arithmetic = self.has_functions = self.may_unfold = False
        self.is_complete = True
        self.script: Script | None = None

    def use(self, claim: Claim | None, point: Point = HERE) -> None:
        if claim:
            self.uses.append((claim, point))

    def pair(self, first: Term, second: Term, point: Point = HERE) -> None:
        """Compare two terms of one head by their arguments. The first is taken at `point`."""
        if isinstance(first.head, heads.Carried):
            self.unrolled += [(first, point), (second, HERE)]
        else:
            self.opened |= {first, second}
            self.paired = first, point, second

    def use_on_arguments(self, term: Term, claims: Iterable[Claim | None]) -> None:
        """A claim for each argument of the term, taken where the term depends on that argument."""
        for position, claim in enumerate(claims):
            if claim:
                self.uses.append((claim, argument_point(term, position, HERE)))

    def open_logic(self, *roots: Term) -> None:
        """Open the terms down to their conditions, and to the sources of their poison."""
        seen, pending = set(), list(roots)
        while pending:
            if (term := pending.pop()) not in seen:
                seen.add(term)
                matters = term.may_be_poison or term.head.type is I1
                if isinstance(term.head, heads.View) or (
                    matters and isinstance(term.head, _COMPUTED)
                ):
                    self.opened.add(term)
                    pending += term.args

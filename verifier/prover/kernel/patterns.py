"""Reads the text of the rules in `rewrites`, and matches their left sides against terms."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias, TypeVar

from verifier.core.caches import remembered
from verifier.ir.types import Type
from verifier.ops.scalars import SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.folding import identity_of, number
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.rewrites import REWRITES, Rewrite
from verifier.prover.kernel.terms import FALSE, TRUE, Term

Bindings: TypeAlias = dict[str, Term]
_Operand = TypeVar("_Operand", Head, Term)
NAMED_HEADS = {"select": heads.Select, "addptr": heads.AddPointer}
_NAMES = {kind: name for name, kind in NAMED_HEADS.items()}


class Pattern(NamedTuple):
    """An op on its operands. With none, `name` is a variable's letter or a literal."""

    name: str
    operands: tuple[Pattern, ...] = ()

    @property
    def is_variable(self) -> bool:
        return len(self.name) == 1 and self.name.isalpha()

    def variables(self) -> set[str]:
        inner = (name for operand in self.operands for name in operand.variables())
        return {self.name} if self.is_variable else set(inner)


class Rule(NamedTuple):
    """A `Rewrite` that has been read. It is an equality unless one of `dropped` is poison."""

    rewrite: Rewrite
    left: Pattern
    right: Pattern
    dropped: tuple[str, ...]


def read_rule(rewrite: Rewrite) -> Rule:
    tokens = re.findall(r"=>?|[(),]|[^\s(),=]+", rewrite.text)[::-1]

    def pattern() -> Pattern:
        name, operands = tokens.pop(), []
        if tokens and tokens[-1] == "(":
            while tokens.pop() != ")":
                operands.append(pattern())
        return Pattern(name, tuple(operands))

    left, is_equality, right = pattern(), tokens.pop() == "=", pattern()
    dropped = () if is_equality else sorted(left.variables() - right.variables())
    return Rule(rewrite, left, right, tuple(dropped))


RULES: dict[str, list[Rule]] = defaultdict(list)
for _rule in map(read_rule, REWRITES):
    RULES[_rule.left.name].append(_rule)


def literal(name: str, type_: Type | None, op: str = "") -> Term | None:
    """The constant that `name` is in an operand of `op`; None if the type has no such constant."""
    if name == "identity":
        return identity_of(SCALARS[op], type_)
    if name in ("true", "false"):
        return TRUE if name == "true" else FALSE
    return number(int(name) if name.lstrip("-").isdigit() else float(name), type_)


def matches(head: Head, args: tuple[Term, ...]) -> Iterator[tuple[Rule, Bindings]]:
    """The rules whose left side is this head on these arguments, in the order of the table."""
    for rule in _candidates(head, *[arg.head for arg in args]) if head.is_pointwise else ():
        when = rule.rewrite.when
        for bound in _match_operands(rule.left, head, args, {}):
            if when is None or when(head.type, bound["x"].head.type):
                yield rule, bound


@remembered(20_000)
def _candidates(head: Head, *operands: Head) -> list[Rule]:
    """Most terms match no rule, which the heads of their operands are enough to tell."""
    return [
        rule
        for rule in RULES.get(_name_of(head), ())
        if any(_all_fit(rule.left, order) for order in _orders(head, operands))
    ]


def _orders(head: Head, operands: tuple[_Operand, ...]) -> list[tuple[_Operand, ...]]:
    commutes = isinstance(head, heads.Scalar) and head.op.commutative
    return [operands, operands[::-1]] if commutes else [operands]


def _all_fit(pattern: Pattern, operands: tuple[Head, ...]) -> bool:
    """A variable that stands twice needs one head in both places."""
    first: dict[Pattern, Head] = {}
    return all(
        _fits(part, head, pattern.name)
        and (not part.is_variable or first.setdefault(part, head) is head)
        for part, head in zip(pattern.operands, operands, strict=True)
    )


def _name_of(head: Head) -> str:
    if isinstance(head, heads.Scalar):
        return "" if head.attributes else head.op.name
    return _NAMES.get(type(head), "")


def _fits(pattern: Pattern, head: Head, op: str) -> bool:
    if pattern.operands:
        return _name_of(head) == pattern.name
    if pattern.is_variable and pattern.name not in "cd":
        return True
    if not isinstance(head, heads.Constant):
        return False
    return pattern.is_variable or getattr(literal(pattern.name, head.type, op), "head", 0) is head


def _match_operands(
    pattern: Pattern, head: Head, args: tuple[Term, ...], bound: Bindings
) -> Iterator[Bindings]:
    for order in _orders(head, args):
        ways = [bound]
        for part, term in zip(pattern.operands, order, strict=True):
            ways = [way for known in ways for way in _match(part, term, pattern.name, known)]
        yield from ways


def _match(pattern: Pattern, term: Term, op: str, bound: Bindings) -> Iterator[Bindings]:
    if not _fits(pattern, term.head, op):
        return
    if pattern.operands:
        yield from _match_operands(pattern, term.head, term.args, bound)
    elif not pattern.is_variable:
        yield bound
    elif bound.get(pattern.name, term) is term:
        yield bound | {pattern.name: term}

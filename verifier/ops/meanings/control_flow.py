"""The primitives of functions, branches and loops, and of what a program says of itself."""

from __future__ import annotations

from dataclasses import dataclass

from verifier.ir.attributes import Attribute
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning


class Assume(Meaning):
    """The program is undefined unless the operand is true."""


@dataclass(eq=False)
class Assert(Meaning):
    """Stops the program with `message` unless every element of the operand is true."""

    message: str


@dataclass(eq=False)
class Print(Meaning):
    """Prints the operands after `prefix`."""

    prefix: str


class Container(Meaning):
    """A module: it holds functions, and never runs."""

    regions = None


class Function(Meaning):
    """A function, whose region is empty if it is only declared."""

    regions = 1


class Forwarding(Meaning):
    """Hands its operands on, to a region or as results, and reads none of their elements."""


class Identity(Forwarding):
    """The result is the operand, in another encoding at most."""


@dataclass(eq=False)
class Call(Forwarding):
    """Runs a function on the operands."""

    callee: str


@dataclass(eq=False)
class For(Forwarding):
    """A counted loop. The operands are the two bounds, the step and the first carried values."""

    regions = 1
    is_unsigned: bool


class While(Forwarding):
    """Runs the first region, and then the second and the first again until a `Condition` fails."""

    regions = 2


class If(Forwarding):
    """Runs the first region if the operand is true, and else the second, which may be empty."""

    regions = 2


class Inline(Forwarding):
    """Runs its region once."""

    regions = 1


@dataclass(eq=False)
class Fork(Forwarding):
    """Runs its regions side by side. The first gives the results.

    The others take the operands, and each runs on its number of `warps`.
    """

    regions = None
    warps: Attribute | None


class ForkInScope(Forwarding):
    """As `Fork`, but the regions take no operands and see the values around the op."""

    regions = None


class Yield(Forwarding):
    """Leaves a region or a function with the operands."""


class Condition(Yield):
    """Leaves the first region of a `While`. The first operand says whether the loop goes on."""


@dataclass(eq=False)
class Branch(Forwarding):
    """Goes to the first successor, or the second if `condition` is false, with its `arguments`."""

    condition: Operand | None
    arguments: tuple[tuple[Operand, ...], ...]

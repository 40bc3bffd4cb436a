"""Interned terms. A term stands for one element of a tensor, as a function of its flat index.

So a scalar and its splat are one term, a reshape is nothing at all, and no term grows with the size
of a tensor. Terms in a loop are also functions of the iteration, with one `Iteration` for each
level of nesting. A carried value is a term to which its next value, its second argument, refers.
"""

from __future__ import annotations

from collections.abc import Hashable

from verifier.ir.types import I1, PointerType, ScalarType, Type
from verifier.ops.index_maps import ONE, ZERO, IndexMap
from verifier.ops.scalars import DIVISIONS
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import Head, head_of


class Term:
    """A head applied to arguments.

    `bits` and `loops` mask the index bits and the loop levels that the term may depend on.

    Unless `may_be_poison`, no element of the term is poison on any input.
    """

    __slots__ = ("args", "bits", "head", "loops", "may_be_poison", "number")

    def __init__(
        self, head: Head, args: tuple[Term, ...], bits: int, loops: int, number: int
    ) -> None:
        self.head, self.args, self.bits, self.loops, self.number = head, args, bits, loops, number
        self.may_be_poison = makes_poison(head, args)
        for arg in args:
            self.may_be_poison |= arg.may_be_poison


# A carried value counts, since its next value is not known when it is made.
_POISONOUS = frozenset(
    [
        heads.Poison,
        heads.Parameter,
        heads.Read,
        heads.Opaque,
        heads.Carried,
        heads.Element,
        heads.Event,
    ]
)


def makes_poison(head: Head, args: tuple[Term, ...]) -> bool:
    """Whether the head may give poison on arguments that are not.

    A division by zero gives some value: that it must not happen is a condition of its own.
    """
    if not isinstance(head, heads.Scalar):
        return type(head) in _POISONOUS
    if head.op.name in ("fptosi", "fptoui"):  # the float may be out of range
        return True
    if head.attributes or not head.op.defined or head.op in DIVISIONS:
        return bool(head.attributes)
    return not (are_constants(args[1]) and 0 <= signed_value(args[1]) < width_of(head.type))


# Constants and poison, which all term tables share. Like the heads, they are never dropped.
_LEAVES: dict[Head, Term] = {}
_CONSTANTS: set[Term] = set()


def width_of(type_: Type | None) -> int:
    return type_.width if isinstance(type_, ScalarType) else 64


def is_integer(type_: Type | None) -> bool:
    """Pointers count: they are 64-bit addresses."""
    return isinstance(type_, PointerType) or (isinstance(type_, ScalarType) and not type_.is_float)


def stride_of(pointer: Type | None) -> int:
    """The bytes that one step of an offset moves the pointer. LLVM pads to a power of two."""
    width = width_of(pointer.pointee) if isinstance(pointer, PointerType) else 8
    return 1 << ((width - 1) // 8).bit_length()


def constant(bits: int, type_: Type | None) -> Term:
    return _leaf(head_of(heads.Constant, type_, bits & (1 << width_of(type_)) - 1))


def poison(type_: Type | None) -> Term:
    return _leaf(head_of(heads.Poison, type_))


def viewed(term: Term) -> Term:
    """What the term is a view of, or else the term itself."""
    return term.args[0] if isinstance(term.head, heads.View) else term


def are_constants(*terms: Term) -> bool:
    return _CONSTANTS.issuperset(terms)


def unsigned_value(term: Term) -> int:
    """The bits of a term that is known to be a constant."""
    assert isinstance(term.head, heads.Constant)
    return term.head.bits


def signed_value(term: Term) -> int:
    bits, width = unsigned_value(term), width_of(term.head.type)
    return bits - (bits >> width - 1 << width)


def _leaf(head: Head) -> Term:
    term = _LEAVES.get(head)
    if term is None:
        term = _LEAVES[head] = Term(head, (), 0, 0, 0)
        if isinstance(head, heads.Constant):
            _CONSTANTS.add(term)
    return term


TRUE, FALSE = constant(1, I1), constant(0, I1)
NONE, ONCE = constant(0, heads.COUNT), constant(1, heads.COUNT)


class TermTable:
    """Makes terms, so that equal ones are one object.

    `known` maps a head and arguments to their term, simplified where a subclass did that.
    """

    def __init__(self) -> None:
        self.known: dict[tuple[object, object], Term] = {}
        self.count = 0

    def make(
        self, head: Head, args: tuple[Term, ...], bits: int | None = None, loops: int = 0
    ) -> Term:
        """The term as written. Without `bits`, it depends on the index as its arguments do."""
        key = (head, args)
        term = self.known.get(key)
        if term is None:
            lanes = 0
            for arg in args:
                lanes |= arg.bits
                loops |= arg.loops
            if isinstance(head, heads.Stops):
                loops &= ~(1 << head.level)
            elif isinstance(head, heads.At):
                loops = args[0].loops | args[1].loops & ~(1 << head.level)
            term = self.known[key] = self.fresh(head, args, lanes if bits is None else bits, loops)
        return term

    def fresh(self, head: Head, args: tuple[Term, ...], bits: int, loops: int) -> Term:
        self.count += 1
        return Term(head, args, bits, loops, self.count)

    def input(self, name: Hashable, type_: Type | None, bits: int = 0) -> Term:
        return self.make(head_of(heads.Input, type_, name, bits), (), bits)

    def view(self, source: Term, wiring: IndexMap) -> Term:
        if not source.bits:
            return source
        key = (source, wiring)
        term = self.known.get(key)
        if term is None:
            term = self.known[key] = self._view(source, wiring)
        return term

    def _view(self, source: Term, wiring: IndexMap) -> Term:
        used = range(source.bits.bit_length())
        # Only a value of unprinted type is taken to have more bits than its view wires up.
        wires = [wiring[n] if source.bits >> n & 1 and n < len(wiring) else ZERO for n in used]
        if isinstance(source.head, heads.View):
            return self.view(
                source.args[0], tuple(w if w < 0 else wires[w] for w in source.head.wiring)
            )
        if isinstance(source.head, heads.Frozen):
            return self.make(source.head, (self.view(source.args[0], wiring),))
        if all(wire == n for n, wire in enumerate(wires) if source.bits >> n & 1):
            return source
        bits = sum(1 << wire for wire in set(wires) if wire >= 0)
        if isinstance(source.head, heads.Index) and not bits:
            return constant(sum(1 << n for n, w in enumerate(wires) if w == ONE), source.head.type)
        return self.make(head_of(heads.View, source.head.type, tuple(wires)), (source,), bits)

"""Small terms for tests of the kernel, and their values by an evaluator that shares no code with it."""

import operator
import zlib
from functools import reduce

from verifier.core.assumptions import Assumption
from verifier.ir.types import I1, I32, ScalarType
from verifier.ops.index_maps import ONE
from verifier.ops.scalars import COMPARISONS, SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms, scalar_head
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term, constant, width_of
from verifier.prover.kernel.theorems import Behaviour, Refines, Step

I3 = ScalarType("i3")
NOTHING = Behaviour([], [], [])


class Table(Terms):
    """`x`, `y` and `z` are scalars, `xs` and `ys` tensors of 4, and `risky` may be poison."""

    def __init__(self, type_=I32):
        super().__init__()
        self.type = type_
        self.x, self.y, self.z = (self.input(name, type_) for name in "xyz")
        self.xs, self.ys = (self.input(name, type_, 0b11) for name in ("xs", "ys"))
        self.c, self.d = (self.input(name, I1) for name in "cd")
        self.lanes = self.input("lanes", I1, 0b11)
        self.risky, self.doubt = self.parameter("risky", type_), self.parameter("doubt", I1)
        self.k, self.j = self.iteration(0), self.iteration(1)

    def kernel(self, before=NOTHING, after=NOTHING, granted=frozenset(Assumption), exact=False):
        return Kernel(self, before, after, frozenset(granted), exact)

    def parameter(self, name, type_):
        return self.make(head_of(heads.Parameter, type_, name, 0), ())

    def op(self, name, *args, to=None, flag=None, as_written=False):
        """A Python integer stands for a constant of the type of the first term."""
        type_ = next(arg for arg in args if isinstance(arg, Term)).head.type
        args = tuple(constant(arg, type_) if isinstance(arg, int) else arg for arg in args)
        result = I1 if SCALARS[name] in COMPARISONS else to or type_
        head = scalar_head(SCALARS[name], result, (("overflow", (flag,)),) if flag else ())
        return (self.make if as_written else self.apply)(head, args)

    def term(self, kind, type_, *args, fields=(), bits=None):
        return self.make(head_of(kind, type_, *fields), args, bits)

    def carried(self, first, following, level=0, bits=0):
        head = head_of(heads.Carried, first.head.type, level)
        term = self.fresh(head, (first,), bits, (2 << level) - 1)
        term.args += (following(term),)
        return term

    def trips(self, upper, lower=0, step=1, is_unsigned=False):
        bounds = [
            x if isinstance(x, Term) else constant(x, self.type) for x in (lower, upper, step)
        ]
        return self.apply(head_of(heads.Trips, COUNT, is_unsigned), tuple(bounds))


def granted(before, after, *facts, kind=Refines):
    """A premise that the test takes as shown."""
    return kind(Step.SOLVED, before, after, facts=frozenset(facts))


def signed(value, width):
    return value - (value >> width - 1 << width)


_ON_SIGNED = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "maxsi": max,
    "minsi": min,
    "absi": abs,
    "divsi": lambda a, b: int(a / b),
    "remsi": lambda a, b: a - int(a / b) * b,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "shrsi": operator.rshift,
    **dict.fromkeys(("extsi", "trunci", "bitcast"), int),
    **{name: getattr(operator, name) for name in ("eq", "ne")},
    **{f"s{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
_ON_UNSIGNED = {
    "maxui": max,
    "minui": min,
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": lambda a, b: -(-a // b),
    "shli": operator.lshift,
    "shrui": operator.rshift,
    "extui": int,
    **{f"u{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
INTEGER_OPS = (*_ON_SIGNED, *_ON_UNSIGNED, "mulhiui")


def computed(name, values, source, width, flag=None):
    """The unsigned result of an op on unsigned values, or None for poison."""
    if name.startswith("sh") and values[1] >= source:
        return None
    if name == "mulhiui":
        return values[0] * values[1] >> source
    function = _ON_SIGNED.get(name) or _ON_UNSIGNED[name]
    numbers = [signed(value, source) for value in values]
    result = int(function(*(numbers if name in _ON_SIGNED else values))) % (1 << width)
    if flag == "nsw" and function(*numbers) != signed(result, width):
        return None
    return None if flag == "nuw" and function(*values) != result else result


def value_of(term, seed, index=0, iterations=(0, 0)):
    """One element in one iteration, or None for poison. `seed` chooses the inputs."""
    head, args, width = term.head, term.args, width_of(term.head.type)

    def of(arg, index=index, iterations=iterations):
        return value_of(arg, seed, index, iterations)

    def after(count):
        return (*iterations[: head.level], count, *iterations[head.level + 1 :])

    match head:
        case heads.Constant():
            return head.bits
        case heads.Poison():
            return None
        case heads.Input():
            chance = zlib.crc32(repr((head.name, seed, index & head.index_bits)).encode()) >> 8
            is_poison = isinstance(head, heads.Parameter) and chance % 3 == 0
            return None if is_poison else chance % (1 << width)
        case heads.Index():
            return index % (1 << min(head.width, width))
        case heads.Iteration():
            return iterations[head.level]
        case heads.View():
            bits = [wire == ONE if wire < 0 else index >> wire & 1 for wire in head.wiring]
            return of(args[0], sum(bit << n for n, bit in enumerate(bits)))
        case heads.Select():
            return None if (condition := of(args[0])) is None else of(args[1 if condition else 2])
        case heads.Carried():
            count = iterations[head.level]
            return of(args[1], iterations=after(count - 1)) if count else of(args[0])
        case heads.At():
            return None if (count := of(args[0])) is None else of(args[1], iterations=after(count))
        case heads.Fold():
            values = [of(args[0], index << head.width | n) for n in range(1 << head.width)]
            if None in values:
                return None
            return reduce(lambda *pair: computed(head.op.name, pair, width, width), values)
    values, source = list(map(of, args)), width_of(args[0].head.type)
    if None in values:
        return None
    if isinstance(head, heads.Trips):
        lower, upper = (x if head.is_unsigned else signed(x, source) for x in values[:2])
        return len(range(lower, upper, values[2]))
    return computed(head.op.name, values, source, width, *head.overflow_flags)

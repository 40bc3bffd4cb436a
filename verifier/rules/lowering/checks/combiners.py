"""Recognises a reduction's or a scan's region in the lowered code, backwards from each result."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from verifier.ir.module import Op, Value
from verifier.ir.types import ScalarType
from verifier.ops.literals import literal_bits
from verifier.ops.meanings.control_flow import Yield
from verifier.ops.meanings.on_tensors import Constant, scalar_of
from verifier.ops.scalars import ScalarOp
from verifier.rules.lowering.checks.constants import constant_bits
from verifier.rules.lowering.checks.elementwise import usual_instruction
from verifier.rules.lowering.labels import Labeller
from verifier.rules.lowering.segments import Bound
from verifier.rules.lowering.values import (
    Computed,
    Content,
    Moved,
    Piece,
    Symbol,
    UncheckedError,
    WarpWide,
    is_same,
)

_MOST_STEPS = 2000  # of one match
_WITHOUT_NAN = {"minimum": "minnum", "maximum": "maxnum"}
_Bindings = dict[Value, Content]


def _sole_input(value: Content) -> Content | None:
    """The symbol below `value` that all of it is computed from, if there is one."""
    frontier = {value: None}
    while True:
        latest = max(frontier, key=lambda symbol: (symbol.line, type(symbol) is Piece))
        if type(latest) is Piece and not latest.offset:
            inputs = [latest.whole]
        elif type(latest) is Computed:
            inputs = [argument for argument in latest.arguments if type(argument) is not int]
        else:
            return None
        del frontier[latest]
        if not all(isinstance(argument, Symbol) for argument in inputs):
            return None
        frontier |= dict.fromkeys(inputs)
        if len(frontier) not in (2, 3):
            return next(iter(frontier)) if len(frontier) == 1 else None


class Combiner:
    """A region with a first and a second argument for each of its `count` results."""

    def __init__(self, op: Op, captured: Mapping[Value, Bound]) -> None:
        if len(op.regions[0]) != 1 or any(inner.regions for inner in op.regions[0][0].ops):
            raise UncheckedError("its combiner branches")
        block, self.count = op.regions[0][0], len(op.operands)
        self._arguments, self._captured = block.arguments, captured
        self._definitions = {value: inner for inner in block.ops for value in inner.results}
        self._names = {inner: usual_instruction(inner) for inner in block.ops}
        self._results = block.ops[-1].operands if block.ops else []
        is_whole = block.ops and isinstance(block.ops[-1].form.meaning, Yield)
        if not is_whole or not len(self._arguments) == 2 * len(self._results) == 2 * self.count:
            raise UncheckedError("its combiner does not fit its operands")
        if any(inner.form.effect for inner in block.ops):
            raise UncheckedError("its combiner has an effect")
        if not all(map(self._combines, self._results)):
            raise UncheckedError("a result of its combiner does not take from both sides")
        self.plain = [self._plain(n) for n in range(self.count)]
        self._steps = 0

    def _combines(self, result: Value) -> bool:
        """Whether a result depends on both sides. Otherwise no code may show that it was made."""
        sources = [result]
        for value in sources:
            op = self._definitions.get(value)
            sources += [operand for operand in op.operands if operand not in sources] if op else []
        halves = self._arguments[: self.count], self._arguments[self.count :]
        return all(set(half) & set(sources) for half in halves)

    def _plain(self, n: int) -> ScalarOp | None:
        """The associative op that gives result `n` from its own two arguments, if one does."""
        op = self._definitions.get(self._results[n])
        scalar = scalar_of(op.form) if op else None
        own = {self._arguments[n], self._arguments[n + self.count]}
        return scalar if op and scalar and scalar.identity and set(op.operands) == own else None

    def is_neutral(self, n: int, bits: int, width: int) -> bool:
        """Whether a constant of `width` bits leaves result `n` as it is."""
        scalar, type_ = self.plain[n], self._results[n].type
        if not scalar or not isinstance(type_, ScalarType):
            return False
        if not type_.is_float:
            return scalar.identity is not None and bits == int(scalar.identity(width)) % (
                1 << width
            )
        neutral = {"add": ("0.0", "-0.0"), "mul": ("1.0",), "max": ("-inf",), "min": ("inf",)}
        texts = (*neutral.get(scalar.name[:3], ()), *("nan",) * scalar.name.endswith("numf"))
        return any(bits == literal_bits(text, type_) for text in texts)

    def sides(self, n: int, value: Computed) -> list[list[tuple[int, Content]]] | None:
        """If `value` is result `n` of the combiner: its first and its second arguments.

        Each comes with the number of the operand that it stands for.
        """
        self._steps = 0
        bindings = self._match(self._results[n], value, {})
        if bindings is None:
            return None
        halves = self._arguments[: self.count], self._arguments[self.count :]
        sides = [[(k, bindings[a]) for k, a in enumerate(half) if a in bindings] for half in halves]
        return sides if all(sides) else None

    def _match(self, wanted: Value, value: Content, bindings: _Bindings) -> _Bindings | None:
        self._steps += 1
        if wanted in bindings:
            return bindings if is_same(bindings[wanted], value) else None
        if wanted in self._arguments:
            return bindings | {wanted: value}
        op = self._definitions.get(wanted)
        if op is None:
            bound = self._captured.get(wanted)
            return bindings if bound and is_same(bound.content, value) else None
        if isinstance(op.form.meaning, Constant):
            return bindings if type(value) is int and value == constant_bits(op) else None
        if (scalar := scalar_of(op.form)) and scalar.domain == "bits":
            found = self._match(op.operands[0], value, bindings)
        else:
            found = self._match_op(op, value, bindings) if self._steps < _MOST_STEPS else None
        return None if found is None else found | {wanted: value}

    def _match_op(self, op: Op, value: Content, bindings: _Bindings) -> _Bindings | None:
        if not isinstance(value, Symbol):
            return None
        name, scalar = self._names[op], scalar_of(op.form)
        if name in _WITHOUT_NAN and (plain := _unless_nan(value, _WITHOUT_NAN[name])):
            value, name = plain, plain.name
        # Where a target has no instruction for bf16, it widens the operands and rounds the result.
        is_widened = str(op.operands[0].type) == "bf16" if op.operands else False
        fits = type(value) is Computed and len(value.arguments) == len(op.operands)
        if type(value) is Computed and fits and value.name == (name or value.name):
            is_commutative = scalar and scalar.commutative
            for arguments in (value.arguments, value.arguments[::-1])[: 2 if is_commutative else 1]:
                found: _Bindings | None = bindings
                for operand, argument in zip(op.operands, arguments, strict=True):
                    if is_widened and getattr(argument, "bits", 16) > 16:
                        argument = _narrow_source(argument)
                    found = None if found is None else self._match(operand, argument, found)
                if found is not None and (
                    name or len(arguments) > 1 or _is_final(op, arguments[0])
                ):
                    return found
        # An op without an instruction of its own may take several, which all start from one value.
        inner = _sole_input(value) if is_widened or not name else None
        if inner is None:
            return None
        is_operand = len(op.operands) == 1 and _is_final(op, inner)
        found = self._match(op.operands[0], inner, bindings) if is_operand else None
        return self._match_op(op, inner, bindings) if found is None else found


def _unless_nan(value: Content, name: str) -> Computed | None:
    """The instruction `name`, if `value` is its result unless one of its operands is NaN."""
    match value:
        case Computed(name="select", arguments=(Computed(name="or") as test, int(), Computed())):
            plain: Computed = value.arguments[2]
            tested = [getattr(part, "arguments", ()) for part in test.arguments]
            are_own = is_same(tuple(tested), tuple((x, x) for x in plain.arguments))
            return plain if plain.name == name and are_own else None
    return None


def _is_final(op: Op, value: Content) -> bool:
    """Whether a value is as wide as the op's operand."""
    type_ = op.operands[0].type
    return not isinstance(value, Symbol) or value.bits == getattr(type_, "width", value.bits)


def _narrow_source(value: Content) -> Content:
    while isinstance(value, Symbol) and value.bits > 16 and (inner := _sole_input(value)):
        value = inner
    return value


def sum_in_parts(value: Computed, labels: Labeller) -> WarpWide | None:
    """The warp's sum of 64 bits that `value` puts together from sums of 32, if it does.

    Each sum takes some bytes of the addend. It must have room for its carries, or be the highest.
    """
    terms, parts = [value], {}
    for term in terms:
        if type(term) is Computed and term.name == "add" and len(terms) < 8:
            terms += term.arguments
            continue
        is_shifted = type(term) is Computed and term.name == "shl"
        term, shift = term.arguments if is_shifted else (term, 0)
        fold = term.arguments[0] if type(term) is Computed and term.name == "zext" else None
        if type(fold) is not WarpWide or fold.name != "add" or type(shift) is not int:
            return None
        if shift % 8 or shift >= 64 or shift // 8 in parts or type(fold.members) is not int:
            return None
        parts[shift // 8] = fold
    starts, pieces = sorted(parts), []
    for start, end in pairwise([*starts, 8]):
        found = labels.of(parts[start].argument, 4)
        if (end - start > 3 and (start, end) != (4, 8)) or found[:, end - start :].any():
            return None
        pieces.append(found[:, : end - start])
    if starts[0] or len({fold.members for fold in parts.values()}) > 1:
        return None
    return WarpWide(
        64, value.line, "add", Moved(64, value.line, np.hstack(pieces)), parts[0].members
    )

"""Recognises a region of scalar ops in the lowered code, backwards from each of its results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import inf
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.ir.module import Op, Region, Value
from verifier.ir.types import ScalarType
from verifier.ops.literals import literal_bits
from verifier.ops.meanings.control_flow import Branch, Yield
from verifier.ops.meanings.on_tensors import Constant, scalar_of
from verifier.rules.lowering.checks.constants import constant_bits
from verifier.rules.lowering.checks.op_instructions import (
    foreign_name,
    may_stand_for,
    usual_instruction,
)
from verifier.rules.lowering.machine import Path, are_opposite
from verifier.rules.lowering.segments import Segment
from verifier.rules.lowering.threads import bits_of
from verifier.rules.lowering.values import (
    Computed,
    Content,
    Piece,
    Symbol,
    UncheckedError,
    is_same,
    lanes_of,
)
from verifier.targets.instructions.spelling import HALF_FLOATS, unqualified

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


class _Choice(NamedTuple):
    """What a value is after two branches have joined."""

    condition: Value
    then: Value
    otherwise: Value


class ScalarRegion:
    """An op's region, which messages call its `noun`. Its branches must be nested."""

    def __init__(self, segment: Segment, noun: str) -> None:
        op = segment.op
        ops = [inner for block in op.regions[0] for inner in block.ops]
        if any(inner.regions or inner.form.effect for inner in ops):
            raise UncheckedError(f"its {noun} has an effect or a region")
        self.arguments = op.regions[0][0].arguments
        self.definitions = {value: inner for inner in ops for value in inner.results}
        self._passed: dict[Value, Value | _Choice] = {}
        self.results = self._follow(op.regions[0], noun)
        self._names = {inner: usual_instruction(inner) or foreign_name(inner) for inner in ops}
        self._captured, self._labels = segment.captured, segment.machine.labels
        self._stands_for = cache(may_stand_for)
        self._steps = 0

    def _follow(self, region: Region, noun: str) -> Sequence[Value | _Choice]:
        """Note what the arguments of each block are, and return what the region yields."""
        arrivals: dict[str | None, list[tuple[Path, Sequence[Value]]]] = {}

        def enter(label: str | None) -> tuple[Path, Sequence[Value | _Choice]]:
            match arrivals.pop(label, []):
                case [arrival]:
                    return arrival
                case [(path, first), (other, second)] if are_opposite(path, other):
                    condition, holds = path[-1]
                    pairs = zip(*((first, second) if holds else (second, first)), strict=False)
                    return path[:-1], [_Choice(condition, a, b) for a, b in pairs]
            raise UncheckedError(f"its {noun} has branches that are not nested")

        for block in region:
            path, passed = ((), ()) if block is region[0] else enter(block.label)
            self._passed.update(zip(block.arguments, passed, strict=False))
            last = block.ops[-1] if block.ops else None
            if last and isinstance(last.form.meaning, Yield):
                arrivals.setdefault(None, []).append((path, last.operands))
            elif last and isinstance(branch := last.form.meaning, Branch):
                for n, (label, given) in enumerate(
                    zip(last.successors, branch.arguments, strict=False)
                ):
                    turn = (
                        ()
                        if branch.condition is None
                        else ((last.operands[branch.condition], not n),)
                    )
                    values = [last.operands[position] for position in given]
                    arrivals.setdefault(label, []).append(((*path, *turn), values))
        path, results = enter(None)
        if path or arrivals:
            raise UncheckedError(f"its {noun} has branches that are not nested")
        return results

    def match(self, n: int, value: Content, bindings: _Bindings) -> _Bindings | None:
        """If `value` is result `n`: `bindings`, and what stands for the values behind it."""
        self._steps = 0
        return self._match(self.results[n], value, bindings)

    def _match(
        self, wanted: Value | _Choice, value: Content, bindings: _Bindings
    ) -> _Bindings | None:
        self._steps += 1
        if isinstance(wanted, _Choice):
            is_choice = type(value) is Computed and value.name == "select"
            return self._match_all(wanted, value.arguments, bindings) if is_choice else None
        if wanted in self._passed:
            return self._match(self._passed[wanted], value, bindings)
        if wanted in bindings:
            return bindings if is_same(bindings[wanted], value) else None
        if wanted in self.arguments:
            return bindings | {wanted: value}
        op = self.definitions.get(wanted)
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

    def _match_all(
        self, wanted: Sequence[Value], values: Sequence[Content], bindings: _Bindings
    ) -> _Bindings | None:
        found: _Bindings | None = bindings
        for one, value in zip(wanted, values, strict=True):
            found = None if found is None else self._match(one, value, found)
        return found

    def _match_op(self, op: Op, value: Content, bindings: _Bindings) -> _Bindings | None:
        if not isinstance(value, Symbol):
            return None
        name, scalar = self._names[op], scalar_of(op.form)
        if name in _WITHOUT_NAN and (plain := _unless_nan(op, value, _WITHOUT_NAN[name])):
            value, is_own = plain, True
        else:
            is_own = type(value) is Computed and self._stands_for(op, value.name)
        # Where a target has no instruction for bf16, it widens the operands and rounds the result.
        is_widened = str(op.operands[0].type) == "bf16" if op.operands else False
        is_own &= is_widened or value.bits == bits_of(op.results[0].type)
        fits = type(value) is Computed and len(value.arguments) == len(op.operands)
        if type(value) is Computed and fits and is_own:
            is_commutative = scalar and scalar.commutative
            for arguments in (value.arguments, value.arguments[::-1])[: 2 if is_commutative else 1]:
                given = [*map(self._narrow_source, arguments)] if is_widened else arguments
                found = self._match_all(op.operands, given, bindings)
                if found is not None and (
                    name or len(arguments) > 1 or _is_final(op, arguments[0])
                ):
                    return found
        # An op without an instruction of its own may take several, which all start from one value.
        inner = _sole_input(value) if is_widened or not name else None
        if inner is None or (is_widened and self._is_low_half(op, value)):
            return None
        is_one_step = type(value) is Computed and is_same(value.arguments, (inner,))
        is_operand = len(op.operands) == 1 and _is_final(op, inner) and (is_own or not is_one_step)
        found = self._match(op.operands[0], inner, bindings) if is_operand else None
        return self._match_op(op, inner, bindings) if found is None else found

    def _is_low_half(self, op: Op, value: Symbol) -> bool:
        """Whether the op's bf16 result is cut from a wider value, and is not its upper half."""
        is_result = value.bits == 16 and str(op.results[0].type) == "bf16"
        return is_result and not self._labels.are_whole(self._labels.of(value, 2)).all()

    def _narrow_source(self, wide: Content) -> Content:
        """The bf16 that `wide` is made from, unless that only fills its low half."""
        value = wide
        while isinstance(value, Symbol) and value.bits > 16 and (inner := _sole_input(value)):
            value = inner
        if value is wide or value.bits != 16:
            return value
        low = self._labels.of(wide, wide.bits // 8)[..., :2]
        return wide if (low == self._labels.of(value, 2)).all() else value


def _unless_nan(op: Op, value: Content, name: str) -> Computed | None:
    """The instruction `name`, if `value` is its result, and NaN where one of its operands is."""
    type_ = op.results[0].type
    match value:
        case Computed(
            name="select", arguments=(Computed(name="or") as test, int(nan), Computed() as plain)
        ) if isinstance(type_, ScalarType):
            half = {type_.name} & HALF_FLOATS
            tests = [(getattr(t, "name", ""), getattr(t, "arguments", ())) for t in test.arguments]
            are_own = is_same(tuple(a for _, a in tests), tuple((x, x) for x in plain.arguments))
            are_own &= all(unqualified(n) == ("fcmp une", half) for n, _ in tests)
            is_nan = nan % (1 << type_.width - 1) > (literal_bits("inf", type_) or inf)
            return plain if are_own and is_nan and unqualified(plain.name) == (name, half) else None
    return None


def _is_final(op: Op, value: Content) -> bool:
    """Whether a value is as wide as the op's operand."""
    type_ = op.operands[0].type
    return not isinstance(value, Symbol) or value.bits == getattr(type_, "width", value.bits)


def check_mapped_region(segment: Segment) -> None:
    """Each run of the region takes a pack of neighbouring registers of each operand."""
    op = segment.op
    region = ScalarRegion(segment, "region")
    columns = [segment.bound(n).registers for n in range(len(op.operands))]
    pack, rest = divmod(len(region.arguments), len(columns) or 1)
    if rest or not pack or len(region.results) != pack * len(op.results):
        raise UncheckedError("its region does not fit its operands")
    for n, content in enumerate(segment.results):
        registers = () if content is None else lanes_of(content, 1)
        if registers and (len(registers) % pack or set(map(len, columns)) != {len(registers)}):
            raise UncheckedError("its operands have other registers than its result")
        for index, register in enumerate(registers):
            first = index - index % pack
            given = (r for column in columns for r in column[first : first + pack])
            bindings = dict(zip(region.arguments, given, strict=True))
            if region.match(n * pack + index % pack, register, bindings) is None:
                raise UncheckedError("its code does not look like its region")
    if pack > 1:
        segment.assumed.append(Assumption.ELEMENTWISE_CODE)

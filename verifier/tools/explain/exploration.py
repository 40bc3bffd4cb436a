"""Walks back from a conversion as Triton's slice does, and gives what it finds to `rule.py`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verifier.encodings.either import Number, Truth, all_of, any_of
from verifier.ir.attributes import Attribute
from verifier.ir.module import Op, Value
from verifier.ir.types import TensorType
from verifier.rules.structure.conflict_types import encoding_identity
from verifier.tools.explain.clones import Needs, needs_of
from verifier.tools.explain.dataflow import Dataflow, Use
from verifier.tools.explain.rule import SliceValue, Want


class Request(NamedTuple):
    """A wish for a value in an encoding.

    `user` wants `value` in `encoding`. There is no `use` if the two are results of one op.
    """

    value: Value
    encoding: Attribute | None
    user: Op
    use: Use | None


@dataclass
class Option:
    """How a value could be had in one encoding: from an earlier conversion, or by a clone.

    `copy` is that conversion. A clone has `needs`, and so makes `requests` of its own inputs.
    """

    encoding: Attribute | None
    needs: Needs = field(default_factory=Needs)
    copy: Op | None = None
    requests: list[Request] = field(default_factory=list)


class Exploration:
    """The values that a conversion depends on, each with the encodings in which it is wanted.

    The search is breadth first. It stops at the first level where an op cannot be cloned, or a
    value is wanted in two encodings.
    """

    def __init__(self, flow: Dataflow, conversion: Op) -> None:
        self.flow, self.conversion = flow, conversion
        (source,), (target,) = conversion.operands, conversion.form.result_types
        self.root = Request(
            source, getattr(target, "encoding", None), conversion, Use(conversion, 0)
        )
        self._numbers: dict[object, int] = {}
        self._unusable: set[Op] = set()
        self.options: dict[Value, dict[int, Option]] = {}
        self.depth = 0
        while not self._explore():
            self.options.clear()
        self.values = list(self.options)
        self._positions = {value: position for position, value in enumerate(self.values)}

    def number(self, encoding: Attribute | None) -> int:
        return self._numbers.setdefault(encoding_identity(encoding), len(self._numbers))

    def own(self, value: Value) -> int:
        return self.number(getattr(value.type, "encoding", None))

    def want(self, request: Request, when: Truth = True) -> Want:
        return Want(self._positions[request.value], self.number(request.encoding), when)

    def requests(self, value: Value) -> list[tuple[int, Request]]:
        """The requests of the value's clones, with their options' numbers, in `wants` order."""
        return [
            (number, request)
            for number, option in self.options[value].items()
            for request in option.requests
            if self.number(request.encoding) in self.options.get(request.value, ())
        ]

    def nodes(self, recorded: Sequence[Truth], layouts: Sequence[Number]) -> list[SliceValue]:
        nodes = []
        for value, is_recorded, layout in zip(self.values, recorded, layouts, strict=True):
            options = self.options[value].items()
            has_copy = any_of(layout == number for number, option in options if option.copy)
            clonable = all_of(layout != number for number, o in options if o.needs.refusal)
            wants = [self.want(request, layout == n) for n, request in self.requests(value)]
            nodes.append(
                SliceValue(self.own(value), is_recorded, layout, has_copy, clonable, wants)
            )
        return nodes

    def _explore(self) -> bool:
        """Run the search, and return whether it is complete.

        An earlier conversion that fails to dominate one of its users cannot be reused for any. It
        is then ruled out, and the search must start again.
        """
        level, is_stuck, self.depth = [self.root], False, 0
        while level and not is_stuck:
            requests, level = level, []
            self.depth += 1
            for request in requests:
                options = self.options.setdefault(request.value, {})
                number = self.number(request.encoding)
                if number not in options:
                    options[number] = self._option(request)
                    level += options[number].requests
                option = options[number]
                if option.copy and not self.flow.dominates(option.copy, request.user):
                    self._unusable.add(option.copy)
                    return False
                is_stuck |= len(options) > 1 or option.needs.refusal is not None
        return True

    def _option(self, request: Request) -> Option:
        value, encoding = request.value, request.encoding
        if self.number(encoding) == self.own(value):
            return Option(encoding)
        if copy := self._copy(request):
            return Option(encoding, copy=copy)
        op, inputs, siblings, refusal = self.flow.definition(value)
        if refusal:
            return Option(encoding, Needs(refusal=refusal))
        needs = needs_of(op.form, value.type.replace(encoding=encoding))
        if needs.refusal or needs.doubt:
            return Option(encoding, needs)
        requests = [
            Request(use.value, wanted, use.op, use)
            for use, wanted in zip(inputs, needs.inputs, strict=False)
            if wanted is not None
        ]
        requests += [Request(sibling, encoding, op, None) for sibling in siblings]
        tensors = [each for each in requests if isinstance(each.value.type, TensorType)]
        return Option(encoding, needs, requests=tensors)

    def _copy(self, request: Request) -> Op | None:
        """An earlier conversion of the value to the wanted encoding."""
        order, wanted = self.flow.order, self.number(request.encoding)
        for op in self.flow.conversions.get(request.value, ()):
            if order[op] >= order[self.conversion]:
                break
            if self.own(op.results[0]) == wanted and op not in self._unusable:
                return op
        return None

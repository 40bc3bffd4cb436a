"""Builds ops, for a module that is derived from another and never printed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from verifier.core.caches import remembered
from verifier.encodings import TensorMemory
from verifier.ir.attributes import NO_ENTRIES, Named, Real
from verifier.ir.module import Block, Form, Module, Op, Value
from verifier.ir.types import I1, TensorType, Type
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.on_memory import DescriptorBlock, Read, Write
from verifier.ops.spec import SPECS

Operands: TypeAlias = Mapping[str, Sequence[Value]]

_OF_ASYNCHRONY = ("is_async", "isAsync", "txCount", "contiguity", "warp_used_hint")


@remembered(20_000)
def _form(
    name: str,
    attributes: tuple[tuple[str, Any], ...],
    operands: tuple[tuple[str, tuple[Type, ...]], ...],
    results: tuple[Type, ...],
) -> Form:
    roles: dict[str, range] = {}
    types: list[Type] = []
    for role, given in operands:
        roles[role] = range(len(types), len(types) + len(given))
        types += given
    return Form(name, SPECS[name], dict(attributes), tuple(types), results, roles)


def operands_by_role(op: Op) -> dict[str, Sequence[Value]]:
    return {role: op.operands_in(role) for role in op.form.roles}


def rewritten(module: Module, rewrite: Callable[[Op], Sequence[Op]]) -> Module:
    """The module with the ops that `rewrite` gives for each op, once its regions are done."""

    def block(old: Block) -> Block:
        return replace(old, ops=[new for op in old.ops for new in rewrite(within(op))])

    def within(op: Op) -> Op:
        return (
            replace(op, regions=tuple([*map(block, r)] for r in op.regions)) if op.regions else op
        )

    root = within(module.root)
    return Module(root, module.source, list(root.walk()), [], module.is_implied)


class Builder:
    """Appends to `ops`. Each op gets the `line` of the op that it stands for."""

    def __init__(self, line: int = 0) -> None:
        self.ops: list[Op] = []
        self.line = line

    def value(self, type_: Type, name: str = "%_") -> Value:
        return Value(name, type_, self.line)

    def add(
        self,
        name: str,
        operands: Operands,
        results: Sequence[Value] = (),
        attributes: Mapping[str, Any] | None = None,
        blocks: Sequence[Block] = (),
    ) -> Op:
        """The op takes those of `operands` for which it has a role."""
        signature = SPECS[name].signature
        roles = [slot.role for slot in signature.operands] if signature else []
        types = tuple([(role, tuple([v.type for v in operands.get(role, ())])) for role in roles])
        form = _form(name, (*(attributes or {}).items(),), types, (*[v.type for v in results],))
        used = [value for role in roles for value in operands.get(role, ())]
        self.ops.append(Op(form, used, list(results), self.line, tuple([b] for b in blocks)))
        return self.ops[-1]

    def _one(self, name: str, type_: Type, operands: Operands, **attributes: Any) -> Value:
        return self.add(name, operands, [self.value(type_)], attributes).results[0]

    def apply(self, name: str, type_: Type, *operands: Value, **attributes: Any) -> Value:
        """The one result of an op whose first roles take one operand each."""
        slots = getattr(SPECS[name].signature, "operands", ())
        by_role = {slot.role: [value] for slot, value in zip(slots, operands, strict=False)}
        return self._one(name, type_, by_role, **attributes)

    def at_once(
        self, op: Op, operands: Operands, results: Sequence[Value], counts_bytes: bool = False
    ) -> None:
        """`op` on other operands, through registers if it copies, and complete when it ends.

        With `counts_bytes`, a column of fp4 is known to count what that of a plain load does.
        """
        attributes = {k: v for k, v in op.form.attributes.items() if k not in _OF_ASYNCHRONY}
        match work_of(op.form):
            case Write(value=Read(DescriptorBlock(has_unknown_unit=True))) if not counts_bytes:
                attributes["counts_as_a_copy"] = True  # so that it equals no plain load
        self.add(op.form.spec.through_registers or op.name, operands, results, attributes)

    def poison(self, type_: Type) -> Value:
        return self._one("ub.poison", type_, {})

    def unknown_function(self, value: Value) -> Value:
        """A value of the same type, which equals only that of an equal `value`."""
        return self._one("builtin.unrealized_conversion_cast", value.type, {"inputs": [value]})

    def integer(self, number: int, type_: Type) -> Value:
        return self._one("arith.constant", type_, {}, value=bool(number) if type_ is I1 else number)

    def zeros(self, type_: TensorType) -> Value:
        dense = Named("dense", (Real("0.000000e+00") if type_.element.is_float else 0,), NO_ENTRIES)
        return self._one("arith.constant", type_, {}, value=dense)

    def sum(self, left: Value, right: Value) -> Value:
        return self._one("arith.addi", left.type, {"lhs": [left], "rhs": [right]})

    def times(self, left: Value, right: int) -> Value:
        return self.apply("arith.muli", left.type, left, self.integer(right, left.type))

    def descriptor(self, result: Value, operands: Operands, pads_with_nan: bool) -> None:
        attributes = {"padding": "nan"} if pads_with_nan else {}
        self.add("tt.make_tensor_descriptor", operands, [result], attributes)

    def is_nonzero(self, number: Value) -> Value:
        operands = {"lhs": [number], "rhs": [self.integer(0, number.type)]}
        return self._one("arith.cmpi", I1, operands, predicate="ne")

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        operands = {"condition": [condition], "then": [then], "otherwise": [otherwise]}
        return self._one("arith.select", then.type, operands)

    def convert(
        self, source: Value, result: Value, hints: Mapping[str, Any] | None = None
    ) -> Value:
        return self.add("ttg.convert_layout", {"source": [source]}, [result], hints).results[0]

    def allocate(self, like: Op, type_: Type, contents: Value | None) -> Value:
        """A buffer in the memory in which `like` allocates."""
        return self._one(like.name, type_, {"value": [contents] if contents else []})

    def load(self, like: Op, buffer: Value, type_: Type) -> Value:
        name = "ttng.tmem_load" if like.form.spec.memory is TensorMemory else "ttg.local_load"
        return self._one(name, type_, {"buffer": [buffer]})

    def store(self, like: Op, buffer: Value, value: Value) -> None:
        operands = {"buffer": [buffer], "value": [value], "predicate": [self.integer(1, I1)]}
        is_tensor_memory = like.form.spec.memory is TensorMemory
        self.add("ttng.tmem_store" if is_tensor_memory else "ttg.local_store", operands)

    def block(self, arguments: Sequence[Value], yielded: Sequence[Value]) -> Block:
        """The ops so far, as a block that yields."""
        self.add("scf.yield", {"values": yielded})
        return Block("", list(arguments), self.ops)

    def choice(self, condition: Value, results: Sequence[Value], *branches: Block) -> None:
        self.add("scf.if", {"condition": [condition]}, results, None, branches)

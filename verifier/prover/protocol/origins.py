"""Which argument or allocation each pointer, descriptor and view may come from."""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Form, Value
from verifier.ir.types import UNPRINTED, DescriptorType, MemDescType, PointerType, Type
from verifier.ops.meanings.asynchronous import CreateAref, EnterAref, ViewAref
from verifier.ops.meanings.on_memory import Allocate, AllocateScratch, WriteTensorMap
from verifier.ops.meanings.on_tensors import Poison
from verifier.ops.spec import Effect
from verifier.prover.protocol.program import Program

_ANYWHERE = Value("", UNPRINTED, 0)


def is_address(type_: Type) -> bool:
    """Whether a value of this type names global memory."""
    return isinstance(type_.scalar, PointerType | DescriptorType)


@remembered(50_000)
def _related(form: Form) -> tuple[list[int], bool]:
    """The positions, in operands and then results, that have one origin; and if it is unknown."""
    types, meaning = (*form.operand_types, *form.result_types), form.meaning
    if isinstance(meaning, CreateAref):
        return list(range(len(types))), False
    buffers = [n for n, type_ in enumerate(types) if isinstance(type_, MemDescType)]
    if isinstance(meaning, EnterAref | ViewAref):
        return [0, *buffers], False
    if any(isinstance(type_, MemDescType) for type_ in form.result_types):
        return buffers * (not form.spec.effect), False
    addresses = [n for n, type_ in enumerate(types) if is_address(type_)]
    if isinstance(meaning, WriteTensorMap):
        return addresses, False
    if not any(map(is_address, form.result_types)) or isinstance(
        meaning, Allocate | AllocateScratch | Poison
    ):
        return [], False
    is_derived = form.spec.effect is Effect.PURE and any(map(is_address, form.operand_types))
    return addresses, not is_derived


class Origins:
    """Two values that may have one origin have one `root`."""

    def __init__(self, program: Program) -> None:
        self._parents: dict[Value, Value] = {}
        self._poisons = {v for v, op in program.definitions.items() if _is_poison(op.form)}
        measured = _made_from_addresses(program)
        for step in program.steps:
            positions, is_unknown = _related(step.op.form)
            is_unknown |= bool(step.op.regions)  # a region may give any address in its scope
            is_unknown |= not measured.isdisjoint(step.op.operands)
            self._unite([_ANYWHERE, *(x for x in step.op.results if x.type is UNPRINTED)])
            if positions:
                values = step.op.operands + step.op.results
                self._unite([values[n] for n in positions] + [_ANYWHERE] * is_unknown)
        for target, sources in program.sources.items():
            if is_address(target.type) or isinstance(target.type, MemDescType):
                self._unite([target, *sources])

    def root(self, value: Value) -> Value:
        while (parent := self._parents.get(value, value)) is not value:
            self._parents[value] = self._parents.get(parent, parent)
            value = parent
        return value

    def is_known(self, value: Value) -> bool:
        """False for an address that was loaded, or made from an integer or by an unknown op."""
        return self.root(value) is not self.root(_ANYWHERE)

    def _unite(self, values: list[Value]) -> None:
        roots = [self.root(value) for value in values if value not in self._poisons]
        for root in roots[1:]:
            if root is not roots[0]:
                self._parents[root] = roots[0]


def _made_from_addresses(program: Program) -> set[Value]:
    """The numbers that come from an address. As an offset, one may lead to another argument."""
    ops = [step.op for step in program.steps]
    found = [value for op in ops if _measures_address(op.form) for value in op.results]
    users: dict[Value, list[Value]] = {}
    for target, sources in program.sources.items() if found else ():
        for source in sources:
            users.setdefault(source, []).append(target)
    for op in ops if found else ():
        for source in (value for inner in op.walk() for value in inner.operands):
            users.setdefault(source, []).extend(x for x in op.results if not is_address(x.type))
    for value in found:
        found += users.pop(value, ())
    return set(found)


@remembered(50_000)
def _measures_address(form: Form) -> bool:
    gives_number = any(type_.scalar.is_integer for type_ in form.result_types)
    return gives_number and not form.spec.effect and any(map(is_address, form.operand_types))


def _is_poison(form: Form) -> bool:
    return isinstance(form.meaning, Poison)

"""Whether two modules take the same paths through the same accesses, which spares a walk."""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Value
from verifier.ir.types import MemDescType, TensorType
from verifier.ops.declared_attributes import InertAttribute, declaration_of
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Forwarding
from verifier.ops.signature import TOKEN
from verifier.rules.shared_memory.rule import OFFSETS

_GLOBAL_SCRATCH = "ttg.global_scratch_memory_"
_THREADS = ("ttg.num-warps", "ttg.num-ctas", "ttg.threads-per-warp", "ttg.target")


def have_same_threads(before: Module, after: Module) -> bool:
    return all(before.attributes.get(key) == after.attributes.get(key) for key in _THREADS)


def walk_alike(before: Module, after: Module, with_fences: bool = True) -> bool:
    """Whether the two have the same accesses, branches and fences, on the same scalars."""
    if not have_same_threads(before, after):
        return False
    return _skeleton(before, with_fences) == _skeleton(after, with_fences)


@remembered(50_000)
def identity_of(form: Form, ignored: frozenset[str] = frozenset()) -> object:
    """The form without its inert attributes and its global scratch, which no walk reads."""
    kept = {
        key: value
        for key, value in form.attributes.items()
        if not isinstance(declaration_of(key, form.spec), InertAttribute)
        and not key.startswith(_GLOBAL_SCRATCH)
        and key not in ignored
    }
    return form.name, form.operand_types, form.result_types, form.roles, kept


@remembered(50_000)
def _only_computes(form: Form) -> bool:
    if form.spec.effect or OFFSETS[0] in form.attributes or not form.result_types:
        return False
    return type(form.result_types[0]) is not MemDescType


@remembered(50_000)
def _reads_tensor(form: Form) -> bool:
    has_tensor = any(type(each) is TensorType for each in form.operand_types)
    return has_tensor and not isinstance(form.meaning, Forwarding)


@remembered(4)
def _skeleton(module: Module, with_fences: bool) -> list[object]:
    return _outline(module, with_fences, False) or _outline(module, with_fences, True)


def _outline(module: Module, with_fences: bool, with_tensors: bool) -> list[object]:
    """The ops that may access memory, order accesses or branch, and how their operands are made.

    Unless `with_tensors`, it follows only scalars, and is empty if one of them comes from a tensor.
    """
    sources = module.definitions
    numbers: dict[Value, int] = {}
    found: list[object] = [with_tensors]
    for op in module.ops[1:]:
        if _only_computes(op.form) and not op.regions:
            continue
        if not with_fences and isinstance(op.form.meaning, Fence):
            continue
        found += identity_of(op.form), op.successors
        for block in op.blocks if op.regions else ():
            found += block.label, [numbers.setdefault(x, len(numbers)) for x in block.arguments]
        found += [numbers.setdefault(value, len(numbers)) for value in op.results]
        for value in (pending := list(op.operands)):
            kind, source = type(value.type), sources.get(value)
            if source and (with_tensors or kind is not TensorType):
                is_number = kind is not MemDescType and value.type is not TOKEN
                if is_number and not with_tensors and _reads_tensor(source.form):
                    return []
                if value not in numbers and value in source.results:
                    found += source.form, source.results.index(value)
                    pending += source.operands
            found.append(numbers.setdefault(value, len(numbers)))
    return found

"""A module whose tensor maps are plain descriptors again.

Lowering writes a descriptor to scratch memory, acquires it, and reads the address as a descriptor.
The three ops act as one `make_tensor_descriptor` if each use finds that map still in place.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from verifier.ir.module import Block, Module, Op, Value
from verifier.ir.types import I64, DescriptorType, PointerType
from verifier.ops import scalars
from verifier.ops.attributes import significant, unread
from verifier.ops.builder import Builder, rewritten
from verifier.ops.families.descriptors import TENSORMAP_ACQUIRE, is_plain_map
from verifier.ops.functions import called_functions
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.control_flow import If
from verifier.ops.meanings.on_memory import AllocateScratch, ReadTensorMap, WriteTensorMap
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.prover.descriptors.lifetimes import MapLifetimes
from verifier.prover.protocol.analysis import Doubt
from verifier.prover.protocol.program import UndecidedError
from verifier.prover.protocol.skeleton import constant_of_form


def without_tensor_maps(module: Module, synchronous: Module) -> Module | Doubt:
    """The synchronous form of a module, with no tensor map that the kernel itself writes."""
    meanings = [form.meaning for form in module.forms]
    if not any(isinstance(meaning, WriteTensorMap) for meaning in meanings):
        return synchronous
    # Only the module shows when a store is complete, and only its form shows that of a load.
    loads_are_late = any(isinstance(each, Issue) and each.barrier is not None for each in meanings)
    try:
        _checked(module, loads_are_late=False)
        creations, scratch = _checked(synchronous, loads_are_late)

        def rewrite(op: Op) -> Sequence[Op]:
            out = Builder(op.line)
            if op in creations:
                _describe(out, synchronous, creations[op], op)
            elif op not in scratch:
                return [op]
            elif op.results:
                out.poison(op.results[0].type)
                out.ops[-1].results = op.results
            return out.ops

        return rewritten(synchronous, rewrite)
    except UndecidedError as error:
        return Doubt(error.op, error.reason)


def _checked(module: Module, loads_are_late: bool) -> tuple[dict[Op, Op], set[Op]]:
    """The write of the map that each op reads; and the ops that only serve those maps."""
    creations: dict[Op, Op] = {}
    scratch: set[Op] = set()
    for name, function in module.functions.items():
        ops = list(function.walk())
        writes = [op for op in ops if isinstance(op.form.meaning, WriteTensorMap)]
        if not writes:
            continue
        if name in called_functions(module):
            raise UndecidedError(writes[0], "writes a tensor map in a function that is called")
        own = dict(pair for op in ops for b in op.blocks for pair in _pairs(b))
        lifetimes = MapLifetimes(function, own, loads_are_late)
        lifetimes.check()
        creations |= own
        scratch.update(writes, (op for op in ops if op.form.spec is TENSORMAP_ACQUIRE))
        scratch.update(op for op in lifetimes.slice if isinstance(op.form.meaning, AllocateScratch))
    for op in sorted(scratch, key=lambda op: op.line):
        is_write = isinstance(op.form.meaning, WriteTensorMap)
        if not is_write and (others := significant(op.form, "alignment", "nbytes")):
            raise UndecidedError(op, f"has the attribute {others[0][0]}, which is not modelled")
    return creations, scratch


def _pairs(block: Block) -> Iterator[tuple[Op, Op]]:
    """Each read of a map, with the last write to its address earlier in the block.

    A pipeliner puts the write alone under a predicate.
    """
    last: dict[Value, Op] = {}
    for op in block.ops:
        guarded = op.regions[0][0].ops if isinstance(op.form.meaning, If) else [op]
        inside = {value for inner in guarded for value in inner.results}
        for inner in guarded:
            if isinstance(inner.form.meaning, WriteTensorMap) and inside.isdisjoint(inner.operands):
                last[inner.operands[0]] = inner
        if isinstance(op.form.meaning, ReadTensorMap) and op.operands[0] in last:
            yield op, last[op.operands[0]]


def _describe(out: Builder, module: Module, creation: Op, reader: Op) -> None:
    """Add the op that gives the reader's descriptor at once."""
    write, read, result = creation.form.meaning, reader.form.meaning, reader.results[0]
    assert isinstance(write, WriteTensorMap)
    assert isinstance(read, ReadTensorMap)
    base, type_ = creation.operands[write.base], result.type
    shape, strides, steps = (
        [creation.operands[n] for n in positions]
        for positions in (write.shape, write.strides, write.element_strides)
    )
    size = getattr(base.type.pointee, "width", 0) // 8 if isinstance(base.type, PointerType) else 0
    if not (
        isinstance(type_, DescriptorType)
        and type_.encoding is not None
        and is_plain_map(creation.form, type_)
        and 0 < 8 * size == getattr(type_.element, "width", 0)
        and len(type_.shape) == len(shape) == len(strides) + 1 == len(steps)
        and all(_number(module, step) == 1 for step in steps)
        and not unread(reader.form)
    ):
        raise UndecidedError(creation, "writes a tensor map that is not that of its descriptor")

    def divided(value: Value, divisor: int) -> Value:
        if (quotient := _quotient(out, module, value, divisor)) is None:
            raise UndecidedError(creation, f"needs {value.name} to be a multiple of {divisor}")
        return quotient

    shape[-1] = divided(shape[-1], 1 + read.counts_half_bytes)
    strides = [*(divided(stride, size) for stride in strides), out.integer(1, I64)]
    operands = {"base": [base], "shape": shape, "strides": strides}
    out.descriptor(result, operands, write.pads_with_nan)


def _number(module: Module, value: Value) -> int | None:
    return constant_of_form(module.definitions[value].form)


def _quotient(out: Builder, module: Module, value: Value, divisor: int) -> Value | None:
    """The exact quotient of a constant, or of a product with a constant; otherwise None."""
    if divisor == 1:
        return value
    if (number := _number(module, value)) is not None:
        return None if number % divisor else out.integer(number // divisor, value.type)
    op = module.definitions[value]
    if scalar_of(op.form) is scalars.MULTIPLY and not unread(op.form):
        for first, second in (op.operands, op.operands[::-1]):
            if (number := _number(module, second)) and not number % divisor:
                return out.times(first, number // divisor)
    return None

"""Whether the buffer of an explicit copy starts at an address that its engine accepts."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from verifier.core.findings import Finding, Verdict
from verifier.encodings import NoLayoutError, encoding_of
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import MemDescType, shape_of
from verifier.ops.meanings.on_memory import Allocate, Slice
from verifier.ops.meanings.on_tensors import Reindex
from verifier.prover.protocol.skeleton import constant_of_form
from verifier.rules.descriptors.checks import BUFFER_RULE
from verifier.targets.copy_engines.access import DescriptorAccess, element_bits
from verifier.targets.copy_engines.engine import CopyEngine, share


def misaligned_start(
    module: Module, first: Op, access: DescriptorAccess, engine: CopyEngine
) -> Finding | None:
    """A doubt on the copies that have the form of `first`, whose buffers pass `check_buffer`.

    Such a buffer starts at a multiple of its size in its allocation, so only small ones count.
    """
    if not _is_small(access.tile, engine):
        return None
    for op in (op for op in module.ops if op.form is first.form):
        for buffer in op.operands_in("buffer"):
            for cut in _cuts(module, buffer):
                if _is_small(cut.results[0].type, engine) and not _is_aligned(module, cut, engine):
                    return Finding(
                        BUFFER_RULE,
                        Verdict.UNKNOWN,
                        f"{engine.name} needs a buffer at a multiple of {engine.alignment} bytes,"
                        " and this one may start elsewhere",
                        (module.excerpt(op), module.excerpt(cut, "this cuts a smaller part")),
                        help="give the copy an allocation of its own",
                    )
    return None


def _bytes(buffer: MemDescType) -> int:
    return prod(share(buffer.shape, encoding_of(buffer.encoding))) * element_bits(buffer) // 8


def _is_small(type_: object, engine: CopyEngine) -> bool:
    try:
        if not isinstance(type_, MemDescType):
            return False
        is_usable = isinstance(encoding_of(type_.encoding), engine.buffers)
        return is_usable and _bytes(type_) % engine.alignment != 0
    except NoLayoutError:
        return False


def _cuts(module: Module, buffer: Value) -> Iterator[Op]:
    """The slices that the buffer may come through. Past a loop, a call or a choice, that is any."""
    seen = set()
    while (op := module.definitions.get(buffer)) and buffer in op.results and op not in seen:
        seen.add(op)
        if isinstance(op.form.meaning, Allocate):
            return
        if isinstance(op.form.meaning, Slice):
            yield op
        if isinstance(op.form.meaning, Slice | Reindex):
            buffer = op.operands[0]
    yield from (op for op in module.ops if isinstance(op.form.meaning, Slice))


def _is_aligned(module: Module, cut: Op, engine: CopyEngine) -> bool:
    """Whether the slice starts at its source's first element, or in a slot that is aligned."""
    meaning, part = cut.form.meaning, cut.results[0].type
    assert isinstance(meaning, Slice)
    assert isinstance(part, MemDescType)
    sources = (module.definitions.get(cut.operands[n], cut) for n in meaning.indices)
    starts = [constant_of_form(source.form) for source in sources]
    if starts and shape_of(cut.operands[0].type)[1:] == part.shape:
        slot, slots = starts.pop(0), shape_of(cut.operands[0].type)[0]
        if slots > 1 and (slot is None or slot * _bytes(part) % engine.alignment):
            return False
    return all(start == 0 for start in (*starts, *meaning.offsets))

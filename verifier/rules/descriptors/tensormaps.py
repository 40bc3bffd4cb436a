"""A descriptor that a kernel builds is described twice: by `tensormap_create`, and by its type."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.core.wording import spell_shape
from verifier.encodings import NoLayoutError, encoding_of
from verifier.encodings.shared import NvmmaShared
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import DescriptorType, Type
from verifier.ops.families.descriptors import TENSORMAP_CREATE
from verifier.ops.functions import entry_functions
from verifier.ops.meanings.on_memory import ReadTensorMap
from verifier.ops.meanings.on_tensors import Constant
from verifier.rules.structure.conflict_types import same_type
from verifier.targets.copy_engines.access import DescriptorAccess, element_bits
from verifier.targets.copy_engines.tma import TMA, box_of

_RULE = "tensormap-mismatch"
_SWIZZLES = {0: 0, 1: 32, 2: 64, 3: 128}
# By `elem_type`, as PTX's `tensormap.replace` numbers them.
_ELEMENT_BITS = dict(enumerate((8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 32, 32)))
_PADDED_FP4 = 14


def tensormap_findings(module: Module) -> Iterator[Finding | None]:
    """For each descriptor that is made from a tensor map, a finding, or None if the two agree."""
    if all(form.spec is not TENSORMAP_CREATE for form in module.forms):
        return
    creations, constants = defaultdict(list), {}
    for op in module.ops:
        if isinstance(op.form.meaning, Constant):
            constants[op.results[0]] = op.form.attributes.get("value")
        elif op.form.spec is TENSORMAP_CREATE:
            creations[op.operands[0]].append(op)
    latest = _latest_creations(module) if any(len(ops) > 1 for ops in creations.values()) else {}
    for reader in _readers(module):
        descriptor = reader.results[0].type
        candidates = [latest[reader]] if reader in latest else creations.get(reader.operands[0])
        is_paired = bool(candidates)
        if not candidates and _kernel_argument(module, reader) is None:
            candidates = [op for ops in creations.values() for op in ops]
        if candidates and isinstance(descriptor, DescriptorType):
            faults = [(op, _fault(op, descriptor, constants)) for op in candidates]
            wrong = [(op, fault) for op, fault in faults if fault]
            if not wrong:
                yield None
                continue
            creation, (is_certain, reason) = wrong[0]
            # Which of several writes reaches the reader is not worked out.
            is_certain &= is_paired and len(wrong) == len(candidates)
            yield _finding(module, creation, reader, reason, is_certain)


def retyped_maps(before: Module, after: Module) -> Iterator[Finding]:
    """A doubt for each map that the kernel does not write, and that may have a new encoding.

    The host built it for the encoding that the before has.
    """
    written = {op.operands[0] for op in after.ops if op.form.spec is TENSORMAP_CREATE}
    olds = [(_kernel_argument(before, op), op.results[0].type) for op in _readers(before)]
    for reader in (op for op in _readers(after) if op.operands[0] not in written):
        source, type_ = _kernel_argument(after, reader), reader.results[0].type
        if any(
            old.erased is type_.erased and not same_type(_as_built(old), _as_built(type_))
            for old_source, old in olds
            if None in (source, old_source) or source == old_source
        ):
            yield Finding(
                _RULE,
                Verdict.UNKNOWN,
                "this tensor map is built elsewhere, and may be read with a new encoding",
                (after.excerpt(reader),),
                help="keep the encoding for which the map was built",
            )


def _as_built(type_: Type) -> Type:
    """A map whose type has no encoding yet is built for the fallback."""
    if not isinstance(type_, DescriptorType) or type_.encoding is not None or not type_.shape:
        return type_
    return type_.replace(encoding=TMA.fallback(DescriptorAccess(TENSORMAP_CREATE.name, type_), ()))


def _readers(module: Module) -> list[Op]:
    forms = {form for form in module.forms if isinstance(form.meaning, ReadTensorMap)}
    return [op for op in module.ops if op.form in forms] if forms else []


def _kernel_argument(module: Module, reader: Op) -> tuple[str, int] | None:
    """The kernel and the position of the argument that the op reads as a map, if it is one."""
    for name in entry_functions(module):
        if reader.operands[0] in (arguments := module.functions[name].regions[0][0].arguments):
            return name, arguments.index(reader.operands[0])
    return None


def _latest_creations(module: Module) -> dict[Op, Op]:
    """For each op, the last `tensormap_create` of its first operand since any region."""
    found = {}
    for block in (b for holder in module.region_ops for b in holder.blocks):
        last: dict[Value, Op] = {}
        for op in block.ops:
            if op.regions:
                last.clear()
            elif op.name == TENSORMAP_CREATE.name and op.operands:
                last[op.operands[0]] = op
            elif op.operands and op.operands[0] in last:
                found[op] = last[op.operands[0]]
    return found


def _fault(
    creation: Op, descriptor: DescriptorType, constants: Mapping[Value, object]
) -> tuple[bool, str] | None:
    """Whether the fault is certain, and what it is."""
    try:
        encoding = encoding_of(descriptor.encoding)
    except NoLayoutError:
        return None
    if not isinstance(encoding, NvmmaShared) or not descriptor.shape:
        return None  # no copy can use it
    attributes = creation.form.attributes
    mode, kind = attributes.get("swizzle_mode", -1), attributes.get("elem_type", -1)
    if _SWIZZLES.get(mode) != encoding.swizzle:
        right = next(number for number, width in _SWIZZLES.items() if width == encoding.swizzle)
        return True, f"swizzle_mode is {mode}, and a {encoding.swizzle}-byte swizzle needs {right}"
    bits = max(element_bits(descriptor), 8)
    if kind != _PADDED_FP4 if encoding.fp4_padded else _ELEMENT_BITS.get(kind) != bits:
        padded = "padded fp4" if encoding.fp4_padded else descriptor.element
        return True, f"elem_type {kind} does not stand for {padded} elements"
    sizes = [constants.get(value) for value in reversed(creation.operands_in("box"))]
    box = tuple(size for size in sizes if isinstance(size, int))
    wanted = box_of(descriptor.shape, encoding)
    if len(box) < len(sizes):
        return False, "its box is not made of constants"
    if box != wanted:
        return True, f"its box is {spell_shape(box)}, and the type needs {spell_shape(wanted)}"
    return None


def _finding(module: Module, creation: Op, reader: Op, reason: str, is_certain: bool) -> Finding:
    verb = "contradicts" if is_certain else "may contradict"
    return Finding(
        _RULE,
        Verdict.REFUTED if is_certain else Verdict.UNKNOWN,
        f"this tensor map {verb} its descriptor's type: {reason}",
        (
            module.excerpt(creation, f"{TMA.name} follows this"),
            Excerpt.of(module.source, reader.line, "buffers and copies follow this type"),
        ),
        help="build the tensor map again after changing the descriptor's type",
        counterexample={"descriptor": str(reader.results[0].type)},
    )

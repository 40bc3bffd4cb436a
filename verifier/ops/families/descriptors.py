"""Tensor descriptors, their loads and stores, and the TMA and TDM copies that those become."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from verifier.ir.attributes import Named
from verifier.ir.module import Form, Module
from verifier.ir.types import DescriptorType, MemDescType, Type, contents_of
from verifier.ops.attributes import significant
from verifier.ops.conduct import BARRIER, Conduct
from verifier.ops.families.local import local_buffer
from verifier.ops.families.memory import combiner
from verifier.ops.families.syntax import CAST
from verifier.ops.meanings import Unmodelled
from verifier.ops.meanings.asynchronous import Await, Issue, Queue, Signal
from verifier.ops.meanings.on_memory import (
    AllocateScratch,
    DescriptorBlock,
    MakeDescriptor,
    MoveDescriptor,
    Read,
    ReadTensorMap,
    Update,
    Write,
    WriteTensorMap,
)
from verifier.ops.signature import Operand, operand, operands, optional
from verifier.ops.spec import Effect, integer, keywords, op

_REDUCE_KINDS = {"kind": keywords("add min max inc dec and or xor", 1)}
# The `elem_type` of a tensor map, as PTX's `tensormap.replace` numbers them
_MAP_TYPES = {"si32": 3, "si64": 5, "f16": 6, "f32": 7, "f64": 9, "bf16": 10}
_UNSIGNED, _PADDED_FP4 = {8: 0, 16: 1, 32: 2, 64: 4}, 14


def _pads_fp4(descriptor: Type) -> bool:
    encoding = descriptor.encoding if isinstance(descriptor, DescriptorType) else None
    return isinstance(encoding, Named) and encoding.fields.get("fp4Padded") is True


def columns_count_bytes(module: Module) -> bool:
    """Whether the module spells its descriptors as Triton does from 3.8 on."""
    return re.search(r"tensordesc\w*<\s*(tensor<|!)", module.source.text) is None


def _make(form: Form) -> MakeDescriptor:
    shape, strides = operands(form, "shape"), operands(form, "strides")
    return MakeDescriptor(
        operand(form, "base"), shape, strides, form.attributes.get("padding") == "nan"
    )


def _scratch(form: Form) -> AllocateScratch:
    return AllocateScratch(integer(form, "nbytes") or 0, integer(form, "alignment") or 1)


def _create_tensor_map(form: Form) -> WriteTensorMap:
    """The op lists the innermost axis first."""
    return WriteTensorMap(
        operand(form, "tensormap"),
        operand(form, "base"),
        operands(form, "shape")[::-1],
        operands(form, "strides")[::-1],
        operands(form, "element_strides")[::-1],
        pads_with_nan=form.attributes.get("fill_mode") == 1,
    )


def is_plain_map(creation: Form, descriptor: DescriptorType) -> bool:
    """Whether a tensor map's attributes ask for nothing but the elements of its descriptor's type.

    Another `elem_type` of the same width may round, pad or reduce otherwise. The rule
    `tensormap-mismatch` checks the swizzle and the box.
    """
    element, attributes = str(descriptor.element), dict(significant(creation))
    bits = getattr(descriptor.element, "width", 0)
    kind = _PADDED_FP4 if _pads_fp4(descriptor) else _MAP_TYPES.get(element, _UNSIGNED.get(bits))
    attributes.pop("swizzle_mode", None)
    is_known_fill = attributes.pop("fill_mode", None) in (0, 1)
    return is_known_fill and attributes == {"elem_type": kind, "interleave_layout": 0}


def _move(form: Form) -> MoveDescriptor | Unmodelled:
    offsets = operands(form, "offsets")
    if operands(form, "bounds") or (offsets and not form.attributes.get("clamp_bounds")):
        return Unmodelled("a descriptor whose bounds move")
    return MoveDescriptor(operand(form, "descriptor"), offsets, optional(form, "predicate"))


op(
    "tt.make_tensor_descriptor",
    "base:P shape*:i32 strides*:i64 -> D",
    "$base [ $shape* ] [ $strides* ] : P D",
    meaning=_make,
    segments=lambda types: (1, len(types) // 2, len(types) // 2),
    enums={"padding": keywords("zero nan", 1)},
    defaults={"padding": "zero"},
    descriptor_use="creation",
)
op("ttg.global_scratch_alloc", "-> P", ": P", meaning=_scratch, effect=Effect.GLOBAL)
TENSORMAP_CREATE = op(
    "ttng.tensormap_create",
    "tensormap:_ base:_ box*:i32 shape*:i32 strides*:i64 element_strides*:i32 ->",
    "$tensormap $base [ $box* ] [ $shape* ] [ $strides* ] [ $element_strides* ] : FUNCTION",
    meaning=_create_tensor_map,
    effect=Effect.GLOBAL,
    conduct=Conduct(has_warp_scratch=True),
)
TENSORMAP_ACQUIRE = op(
    "ttng.tensormap_fenceproxy_acquire",
    "tensormap:P ->",
    "$tensormap : P",
    meaning=Await(),
    effect=Effect.GLOBAL,
    conduct=BARRIER,
)
op(
    "ttng.reinterpret_tensor_descriptor",
    *CAST,
    meaning=lambda form: ReadTensorMap(_pads_fp4(form.result_types[0])),
)
op(
    "amdg.update_tensor_descriptor",
    "descriptor:D offsets*:i32 bounds*:i32 predicate?:i32 -> D",
    "$descriptor < add_offsets = [ $offsets* ] > < set_bounds = [ $bounds* ] >"
    " < pred = $predicate > : D",
    meaning=_move,
)


def _block(form: Form) -> DescriptorBlock:
    indices = operands(form, "indices") + operands(form, "column")
    return DescriptorBlock(operand(form, "descriptor"), indices, optional(form, "rows"))


def _load(form: Form) -> Read:
    return Read(_block(form))


def _put(form: Form, value: Operand | Read) -> Write | Update:
    """A write of `value` to the block, or an atomic update if the op has a `kind`."""
    if "kind" not in form.attributes:
        return Write(_block(form), value)
    kind, element = str(form.attributes["kind"]), contents_of(form.type_of("descriptor"))
    if kind in ("min", "max") and str(element).startswith("ui"):
        kind = f"u{kind}"
    return Update(_block(form), value, kind, combiner(kind, element))


def _store(form: Form) -> Write | Update:
    return _put(form, operand(form, "value"))


def _load_to_local(form: Form) -> Write:
    # A column of fp4 counts half-bytes up to Triton 3.6, and bytes since. The op shows no release.
    block = _block(form)._replace(has_unknown_unit=_pads_fp4(form.type_of("descriptor")))
    return Write(local_buffer(form), Read(block))


def _copy_in(form: Form) -> Issue:
    barrier = operand(form, "barrier")
    return Issue(_load_to_local(form), optional(form, "predicate"), barrier=barrier)


def _copy_out(form: Form) -> Issue:
    return Issue(_put(form, Read(local_buffer(form))), queue=Queue.STORES)


def _transfer(form: Form, work: Write | Update) -> Issue:
    """A TDM copy. How it arrives at a barrier is not modelled."""
    queue = None if operands(form, "barrier") else Queue.TRANSFERS
    return Issue(work, optional(form, "predicate"), queue=queue)


def _transfer_in(form: Form) -> Issue:
    return _transfer(form, _load_to_local(form))


def _transfer_out(form: Form) -> Issue:
    return _transfer(form, _put(form, Read(local_buffer(form))))


op(
    "tt.descriptor_load",
    "descriptor:D indices*:i32 -> R",
    "$descriptor [ $indices* ] : D -> R",
    meaning=_load,
    effect=Effect.READS_GLOBAL,
    descriptor_use="load",
)
op(
    "tt.descriptor_gather",
    "descriptor:_ rows:_ column:i32 -> _",
    "$descriptor [ $rows $column ] : FUNCTION",
    meaning=_load,
    effect=Effect.READS_GLOBAL,
    descriptor_use="gather",
)
_STORE = ("descriptor:D value:T indices*:i32 ->", "@kind? $descriptor [ $indices* ] $value : D T")
_STORES: dict[str, Any] = {"meaning": _store, "effect": Effect.GLOBAL, "enums": _REDUCE_KINDS}
op("tt.descriptor_store", *_STORE, **_STORES, descriptor_use="store")
op("tt.descriptor_reduce", *_STORE, **_STORES, descriptor_use="reduction")
op(
    "tt.descriptor_scatter",
    "descriptor:D rows:X column:i32 value:T ->",
    "$descriptor [ $rows $column ] $value : D X I T",
    meaning=_store,
    effect=Effect.GLOBAL,
    descriptor_use="scatter",
)

_TO_LOCAL = Effect.READS_GLOBAL | Effect.LOCAL
_TO_GLOBAL = Effect.GLOBAL | Effect.LOCAL
op(
    "ttng.async_tma_copy_global_to_local",
    "descriptor:D indices*:i32 offsets*:i16 barrier:B buffer:M predicate:i1 ->",
    "$descriptor [ $indices* ] < offsets = [ $offsets* ] > $buffer $barrier $predicate : D B -> M",
    meaning=_copy_in,
    effect=_TO_LOCAL,
    defaults={"isVolatile": False},
    descriptor_use="load",
    through_registers="tt.descriptor_load",
)
_COPY_OUT = (
    "descriptor:D indices*:i32 buffer:M ->",
    "@kind? $descriptor [ $indices* ] $buffer : D M",
)
_COPIES_OUT: dict[str, Any] = {"meaning": _copy_out, "effect": _TO_GLOBAL, "enums": _REDUCE_KINDS}
op(
    "ttng.async_tma_copy_local_to_global",
    *_COPY_OUT,
    through_registers="tt.descriptor_store",
    **_COPIES_OUT,
    descriptor_use="store",
)
op(
    "ttng.async_tma_reduce",
    *_COPY_OUT,
    through_registers="tt.descriptor_reduce",
    **_COPIES_OUT,
    descriptor_use="reduction",
)
op(
    "ttng.async_tma_gather",
    "descriptor:D rows:X column:i32 barrier:B buffer:M predicate:i1 ->",
    "$descriptor [ $rows $column ] $buffer $barrier $predicate : D X I B M K",
    meaning=_copy_in,
    effect=_TO_LOCAL,
    descriptor_use="gather",
    through_registers="tt.descriptor_gather",
)
op(
    "ttng.async_tma_scatter",
    "descriptor:D rows:X column:i32 buffer:M ->",
    "$descriptor [ $rows $column ] $buffer : D X I M",
    meaning=_copy_out,
    effect=_TO_GLOBAL,
    descriptor_use="scatter",
    through_registers="tt.descriptor_scatter",
)
op(
    "nvws.descriptor_load",
    "descriptor:D indices*:I buffer:M ->",
    "$descriptor [ $indices* ] @txCount $buffer : D I* M",
    meaning=lambda form: Write(local_buffer(form), _load(form)),
    effect=_TO_LOCAL,
    descriptor_use="load",
    through_registers="tt.descriptor_load",
)
op(
    "nvws.descriptor_gather",
    "descriptor:D rows:X column:i32 buffer:M ->",
    "$descriptor [ $rows $column ] @txCount $buffer : D X I M",
    meaning=lambda form: Write(local_buffer(form), _load(form)),
    effect=_TO_LOCAL,
    descriptor_use="gather",
    through_registers="tt.descriptor_gather",
)


def _around_buffer(leading: int, has_predicate: bool) -> Callable[[Sequence[Type]], list[int]]:
    """How many operands each role of a TDM copy has, given their types.

    Offsets and predicates moved to `update_tensor_descriptor` in 3.8, and generic text stopped
    counting the operands. The types still tell: offsets stand before the buffer, a barrier last.
    """

    def segments(types: Sequence[Type]) -> list[int]:
        buffer, *barriers = [n for n, t in enumerate(types) if isinstance(t, MemDescType)] or [0]
        predicates = [len(types) - buffer - 1 - len(barriers)] * has_predicate
        return [*[1] * leading, buffer - leading, 1, *predicates, len(barriers)]

    return segments


_BARRIER = "< barrier = $barrier >"
_PREDICATE = "< < pred = > $predicate >"
op(
    "amdg.async_tdm_copy_global_to_local",
    "descriptor:D indices*:i32 buffer:M predicate?:_ barrier?:B -> tok?",
    f"$descriptor < [ $indices* ] > into $buffer {_PREDICATE} {_BARRIER} : D B? -> M",
    meaning=_transfer_in,
    effect=Effect.READS_GLOBAL | Effect.LOCAL,
    segments=_around_buffer(1, has_predicate=True),
    descriptor_use="load",
    through_registers="tt.descriptor_load",
)
op(
    "amdg.async_tdm_copy_local_to_global",
    "descriptor:D indices*:i32 buffer:M barrier?:B -> tok?",
    f"$descriptor < [ $indices* ] > from $buffer {_BARRIER} : M B? -> D",
    meaning=_transfer_out,
    effect=Effect.ANY,
    segments=_around_buffer(1, has_predicate=False),
    descriptor_use="store",
    through_registers="tt.descriptor_store",
)
_BY_ROWS = (
    "descriptor:D rows:X column?:i32 buffer:M predicate?:_ barrier?:B -> tok?",
    f"$descriptor [ $rows $column? ] to $buffer {_PREDICATE} {_BARRIER} : X M B? -> D",
    f"$descriptor [ $rows $column? ] from $buffer {_PREDICATE} {_BARRIER} : X M B? -> D",
)
_ROW_SEGMENTS = _around_buffer(2, has_predicate=True)
op(
    "amdg.async_tdm_gather",
    *_BY_ROWS,
    meaning=_transfer_in,
    effect=Effect.ANY,
    segments=_ROW_SEGMENTS,
    descriptor_use="gather",
    through_registers="tt.descriptor_gather",
)
op(
    "amdg.async_tdm_scatter",
    *_BY_ROWS,
    meaning=_transfer_out,
    effect=Effect.ANY,
    segments=_ROW_SEGMENTS,
    descriptor_use="scatter",
    through_registers="tt.descriptor_scatter",
)
op(
    "amdg.async_tdm_fused_copy_global_to_local",
    "descriptors*:D buffers*:M -> tok?",
    "$descriptors* into $buffers* : D* -> M*",
    effect=Effect.READS_GLOBAL | Effect.LOCAL,
    segments=lambda types: [len(types) // 2] * 2,
    descriptor_use="load",
)
op(
    "amdg.tdm_prefetch",
    "descriptor:D indices*:i32 predicate:i1 -> R?",
    "$descriptor [ $indices* ] $predicate : D < -> R >",
    meaning=Signal(),
    effect=Effect.READS_GLOBAL,
    placed=True,
)

"""The meaning of each op in `memref`, read off its types and attributes.

An op has a meaning only as triton-ascend writes it. Any other form of it equals only itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

from verifier.ir.attributes import Named, Parenthesized, Phrase
from verifier.ir.module import Form
from verifier.ir.types import (
    DYNAMIC,
    MemRefType,
    ScalarType,
    ShapedType,
    TensorType,
    Type,
    contents_of,
    shape_of,
)
from verifier.ops.attributes import significant
from verifier.ops.meanings.on_memrefs import (
    Access,
    Alloc,
    Box,
    Cast,
    Contraction,
    Copy,
    Empty,
    Fill,
    Generic,
    Get,
    Insert,
    Matmul,
    MemrefMeaning,
    Nest,
    Position,
    Reinterpret,
    Reshape,
    Set,
    Snapshot,
    Spread,
    Subview,
    strides_of,
)
from verifier.ops.signature import DYNAMIC_ENTRY, Operand, operands, optional
from verifier.ops.spec import integer

Reader: TypeAlias = Callable[[Form], MemrefMeaning | None]
_UNDERSTOOD = """attrs dim dimensions permutation reassociation restrict static_offsets
static_output_shape static_sizes static_strides writable""".split()  # noqa: SIM905
# These say that a `linalg.generic` gives a range, which triton-ascend's analysis then trusts.
_RANGE_CLAIMS = ("tt.from_make_range", "tt.make_range_offset", "tt.make_range_size")


def _if_well_formed(read: Reader) -> Reader:
    """`read` for an op on numbers. It may raise where a type or an attribute does not fit."""

    def meaning(form: Form) -> MemrefMeaning | None:
        types = (*form.operand_types, *form.result_types)
        if not all(isinstance(contents_of(type_), ScalarType) for type_ in types):
            return None
        try:
            return read(form)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None

    return meaning


def _if_understood(read: Reader, *also: str) -> Reader:
    """As `_if_well_formed`, for an op that has no unknown attribute but those `also` named.

    Reductions and products may have any, because two of them are compared with all attributes.
    """

    def meaning(form: Form) -> MemrefMeaning | None:
        nested = getattr(form.attributes.get("attrs"), "fields", {})
        whole = replace(form, attributes={**form.attributes, **nested}) if nested else form
        return None if significant(whole, *_UNDERSTOOD, *also) else read(form)

    return _if_well_formed(meaning)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("the op is not written as it is modelled")


def _shaped(form: Form) -> list[ShapedType]:
    """The tensors and memrefs among the operands and results, which must have one element type."""
    shaped = [t for t in (*form.operand_types, *form.result_types) if isinstance(t, ShapedType)]
    _require(len({type_.element for type_ in shaped}) == 1)
    return shaped


def _source_and_target(form: Form) -> tuple[ShapedType, ShapedType]:
    source, target = _shaped(form)
    _require(len(source.shape) == len(target.shape))
    return source, target


def _is_new(form: Form, kind: type[ShapedType]) -> bool:
    """Whether the result is of that kind and contiguous, and the operands are its dynamic sizes."""
    result = _shaped(form)[0]
    counts = {len(form.operand_types), len(form.roles["sizes"]), result.shape.count(DYNAMIC)}
    return isinstance(form.result_types[0], kind) and result.encoding is None and len(counts) == 1


def _alloc(form: Form) -> Alloc | None:
    return Alloc() if _is_new(form, MemRefType) else None


# Only code that is given the address can tell its alignment. On an access, that is a promise.
alloc = _if_understood(_alloc, "alignment")


@_if_understood
def empty(form: Form) -> Empty | None:
    return Empty() if _is_new(form, TensorType) else None


def _promises_no_stride(source: Type, target: Type) -> bool:
    """A cast to a static stride or offset is undefined unless the memref has it."""
    if not (isinstance(source, MemRefType) and isinstance(target, MemRefType)):
        return True
    had, claimed = strides_of(source), strides_of(target)
    if had is None or claimed is None:
        return False
    pairs = zip((had.offset, *had.steps), (claimed.offset, *claimed.steps), strict=True)
    return all(new in (None, old) for old, new in pairs)


@_if_understood
def cast(form: Form) -> Cast | None:
    source, target = _source_and_target(form)
    return Cast() if type(source) is type(target) and _promises_no_stride(source, target) else None


def _flags(form: Form) -> set[str]:
    return {*form.attributes, *getattr(form.attributes.get("attrs"), "fields", {})}


@_if_understood
def copy(form: Form) -> Copy | None:
    _, target = _source_and_target(form)
    # Here `restrict` lets bufferization compute the source in the target, which is not modelled.
    is_plain = not form.result_types and "restrict" not in _flags(form)
    return Copy() if isinstance(target, MemRefType) and is_plain else None


@_if_understood
def snapshot(form: Form) -> Snapshot | None:
    source, target = _source_and_target(form)
    fits = isinstance(source, MemRefType) and source.shape == target.shape
    return Snapshot("restrict" in _flags(form), "writable" in _flags(form)) if fits else None


@_if_understood
def fill(form: Form) -> Fill | None:
    target = _shaped(form)[0]
    results = () if isinstance(target, MemRefType) else (target,)
    fits = form.operand_types == (target.element, target) and form.result_types == results
    return Fill() if fits else None


@_if_understood
def reshape(form: Form) -> Reshape | None:
    source, target = form.operand_types[0], form.result_types[0]
    if not (isinstance(source, TensorType) and isinstance(target, TensorType)):
        return None
    _require(not operands(form, "output_shape"))
    is_static = all(size > 0 for size in (*source.shape, *target.shape))
    fits = (source.size, source.element) == (target.size, target.element)
    return Reshape(optional(form, "shape")) if is_static and fits else None


def _entries(form: Form, role: str) -> tuple[int, ...]:
    """One list of a box, with an operand in the place of each dynamic entry."""
    entries, given = form.attributes[f"static_{role}"], list(operands(form, role))
    _require(
        all(isinstance(n, int) for n in entries) and entries.count(DYNAMIC_ENTRY) == len(given)
    )
    return tuple(given.pop(0) if entry == DYNAMIC_ENTRY else entry for entry in entries)


def _box(form: Form, part: Type) -> Box:
    """The op's box, which must have the shape of `part` but for dimensions of size 1."""
    _require(len(set(map(type, _shaped(form)))) == 1)
    offsets, sizes, strides = (_entries(form, role) for role in ("offsets", "sizes", "strides"))
    shape, kept = shape_of(part), list[int]()
    for dim, entry in enumerate(sizes):
        size = DYNAMIC if isinstance(entry, Operand) else entry
        if shape[len(kept) : len(kept) + 1] == (size,):
            kept.append(dim)
        else:
            _require(size == 1)
    _require(len(kept) == len(shape))
    return Box(offsets, sizes, strides, tuple(kept))


def _box_within(form: Form, part: Type, whole: Type) -> Box:
    box = _box(form, part)
    _require(len(box.offsets) == len(box.sizes) == len(box.strides) == len(shape_of(whole)))
    _require(all(isinstance(stride, Operand) or stride > 0 for stride in box.strides))
    return box


def _element(form: Form) -> Box:
    """The box of the one element at the op's indices."""
    indices = operands(form, "indices")
    _require(len(indices) == len(_shaped(form)[0].shape))
    return Box(indices, (1,) * len(indices), (1,) * len(indices), kept=())


def _static(entry: int) -> int | None:
    return None if isinstance(entry, Operand) else entry


def _times(entry: int, step: int | None) -> int | None:
    first = _static(entry)
    return 0 if first == 0 else None if first is None or step is None else first * step


def _require_layout(form: Form, offset: int | None, *steps: int | None) -> None:
    """The lowering takes a view's static offset and strides from its type, so they must be true."""
    result = form.result_types[0]
    claimed = strides_of(result) if isinstance(result, MemRefType) else None
    if claimed is None:
        raise ValueError("the view has no strides")
    strides = zip(claimed.steps, steps, shape_of(result), strict=True)
    _require(claimed.offset in (None, offset))
    _require(all(size == 1 or written in (None, step) for written, step, size in strides))


@_if_understood
def reinterpret(form: Form) -> Reinterpret:
    box = _box(form, form.result_types[0])
    fits = len(box.offsets) == 1 and len(box.sizes) == len(box.strides) == len(box.kept)
    _require(fits and isinstance(form.type_of("source"), MemRefType))
    _require_layout(form, *map(_static, (*box.offsets, *box.strides)))
    return Reinterpret(box)


@_if_understood
def subview(form: Form) -> Subview:
    source = form.type_of("source")
    box = _box_within(form, form.result_types[0], source)
    if isinstance(source, MemRefType) and (outer := strides_of(source)):
        starts = [outer.offset, *map(_times, box.offsets, outer.steps)]
        offset = None if None in starts else sum(filter(None, starts))
        _require_layout(form, offset, *[_times(box.strides[d], outer.steps[d]) for d in box.kept])
    return Subview(box)


@_if_understood
def insert(form: Form) -> Insert | None:
    source, target = form.type_of("source"), form.type_of("target")
    return Insert(_box_within(form, source, target)) if isinstance(target, TensorType) else None


@_if_understood
def get(form: Form) -> Get:
    return Get(_element(form))


@_if_understood
def set_(form: Form) -> Set | None:
    keeps_type = form.result_types == form.operand_types[1:2]
    is_tensor = isinstance(_shaped(form)[0], TensorType)
    return Set(_element(form)) if keeps_type or not is_tensor else None


def _access(affine_map: Named) -> Access:
    match affine_map.params:
        case (Phrase((Parenthesized(loops), _, Parenthesized(indices))),):
            return tuple(None if index == 0 else loops.index(index) for index in indices)
    raise ValueError("the map does not only pick loops")


def _mapped(form: Form) -> list[Access]:
    return [_access(each) for each in form.attributes["indexing_maps"]]


def _nest(form: Form, accesses: Sequence[Access]) -> Nest:
    """The loops of a linalg op on tensors."""
    types, results = form.operand_types, form.result_types
    inputs, shapes = len(types) - len(results), [shape_of(type_) for type_ in types]
    _require(results == types[inputs:] and all(isinstance(t, TensorType) for t in results))
    _require(not any(isinstance(type_, MemRefType) for type_ in types))
    _require(list(map(len, accesses)) == list(map(len, shapes)))
    # All results are indexed alike, by distinct loops.
    result = accesses[-1]
    _require(all(access == result for access in accesses[inputs:]))
    _require(None not in result and len(set(result)) == len(result))
    # A dimension that is indexed by 0 must not be empty.
    sized = zip(chain(*accesses), chain(*shapes), strict=True)
    _require(all(loop is not None or size > 0 for loop, size in sized))
    order = [loop for loop in dict.fromkeys(chain(result, *accesses)) if loop is not None]
    renumbered = [tuple(None if n is None else order.index(n) for n in each) for each in accesses]
    return Nest(len(result), len(order), tuple(renumbered), inputs)


def _dimensions(form: Form) -> tuple[Access, Access]:
    """The dimensions of the operand of highest rank: all, and those not in `dimensions`."""
    every = tuple(range(max(len(shape_of(form.operand_types[n])) for n in (0, -1))))
    return every, tuple(dim for dim in every if dim not in form.attributes["dimensions"])


def _spread(form: Form, accesses: Sequence[Access]) -> Spread | None:
    _shaped(form)
    nest = _nest(form, accesses)
    return Spread(nest) if len(form.operand_types) == 2 and nest.loops == nest.rank else None


@_if_understood
def broadcast(form: Form) -> Spread | None:
    return _spread(form, _dimensions(form)[::-1])


@_if_understood
def transpose(form: Form) -> Spread | None:
    every = tuple(range(len(shape_of(form.operand_types[-1]))))
    return _spread(form, [every, form.attributes["permutation"]])


def _generic(form: Form) -> Generic | None:
    # `linalg.index` numbers the loops as they are written, so they must not be renumbered.
    accesses = _mapped(form)
    is_in_order = accesses[-1] == tuple(range(len(form.attributes["iterator_types"])))
    is_claimed = not _flags(form).isdisjoint(_RANGE_CLAIMS)
    return Generic(_nest(form, accesses), is_claimed) if is_in_order else None


generic = _if_understood(_generic, "indexing_maps", "iterator_types", *_RANGE_CLAIMS)


@_if_understood
def position(form: Form) -> Position | None:
    loop = integer(form, "dim")
    return None if loop is None else Position(loop)


@_if_well_formed
def reduce(form: Form) -> Contraction:
    def implied() -> list[Access]:
        (every, kept), results = _dimensions(form), len(form.result_types)
        return [every] * (len(form.operand_types) - results) + [kept] * results

    return Contraction(_nest(form, implied()))


@_if_well_formed
def matmul(form: Form) -> Matmul | None:
    def implied() -> list[Access]:
        *batch, row, column, inner = range(len(shape_of(form.operand_types[-1])) + 1)
        return [(*batch, row, inner), (*batch, inner, column), (*batch, row, column)]

    nest = _nest(form, _mapped(form) if "indexing_maps" in form.attributes else implied())
    return Matmul(nest) if len(nest.accesses) == 3 and nest.loops == nest.rank + 1 else None
